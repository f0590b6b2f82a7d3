"""A short commented config that fits a data file."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from regdiag.checks.data import SENTINELS
from regdiag.data.cells import Labels, Values, is_missing
from regdiag.data.frame import assemble, read_part
from regdiag.data.table import Table, as_labels
from regdiag.errors import InputError
from regdiag.formula.tree import quoted
from regdiag.records.wording import listing, toml_value
from regdiag.stats.linear import new_directions, standardised
from regdiag.workflows.summaries import date_columns

PLACEHOLDER = "RESPONSE"
MAX_LEVELS = 30
MAX_PREDICTORS = 30
ID_NAMES = r"(?i)(^|[\W_])(id|no|key|index|row)$"


@dataclass
class _Survey:
    time: str | None = None
    entity: str | None = None
    id: str | None = None
    notes: list[str] = field(default_factory=list)


def starter_config(table: Table, path: str, response: str | None) -> str:
    """`path` is how the config should refer to the data."""
    response = response and table.resolve(response)
    survey, columns = _Survey(), {}
    dates = date_columns(table)
    names = [name for name in table.names if name and name not in dates and table.names.count(name) == 1][:200]
    _, cells = table.read({}, names)
    for name in names:
        try:
            columns[name] = table.convert(cells[name], name, "auto")[0]
        except InputError as error:
            survey.notes.append(f"Left out: {error}")
    if dates:
        _find_calendar(table, dates[0], columns, survey)
    usable = _usable({name: values for name, values in columns.items() if name != survey.entity}, survey, response)
    unused = [
        name
        for name in dict.fromkeys(table.names)
        if name and name not in (*usable, survey.time, survey.entity, survey.id, response)
    ]
    # The dot stands for every other column, so the formula holds whichever one is made the response.
    right = " + ".join(quoted(name) for name in usable if name != response) or "1"
    right = (
        right
        if response
        else " - ".join([".", *map(quoted, unused)])
        if all(table.names.count(n) == 1 for n in unused) and len(unused) < 50
        else right
    )
    numeric = {name: values for name, values in columns.items() if not isinstance(values, Labels)}
    codes = sorted(
        {float(end(v)) for v in numeric.values() for end in (np.nanmin,) if not np.isnan(v).all()}
        & {c for c in SENTINELS if c <= -99}
    )
    given = {
        key: getattr(table.settings, key)
        for key in ("delimiter", "decimal", "encoding", "date_format", "sheet", "header_line")
    }
    data = {"path": path, "time": survey.time, "entity": survey.entity, "id": survey.id, **given}
    lines = [
        "# Run with: regdiag validate --config THIS_FILE -o report.html",
        *(f"# {note}" for note in survey.notes),
        "",
        "[data]",
        *(f"{key} = {toml_value(value)}" for key, value in data.items() if value is not None),
        *['# time = "date"          # the column that orders the rows, if there is one'] * (survey.time is None),
        f"# missing = {toml_value(codes or [-999])}       # codes that mean "
        f"'unknown'{': these occur in the file' * bool(codes)}",
        "",
        "[model]",
        *[f"# Replace {PLACEHOLDER} by one of: {listing([quoted(n) for n in usable if n in numeric], 12)}."]
        * (not response),
        f"formula = {toml_value(f'{quoted(response) if response else PLACEHOLDER} ~ {right}')}",
        '# covariance = "HC3"      # or HAC, cluster',
        '# signs = { x = "+" }     # the direction that each driver should act in',
        *["", "# [sample]", '# train_end = "..."       # later rows become the holdout'] * bool(survey.time),
        "",
        "[report]",
        '# title = ""',
        '# model_id = ""',
    ]
    return "\n".join(re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in lines) + "\n"


def _find_calendar(table: Table, time: str, columns: dict[str, Values], survey: _Survey) -> None:
    settings = replace(table.settings, time=time)
    try:
        timeline = assemble([read_part(table, {}, settings)], settings).timeline
    except InputError as error:
        survey.notes.append(f"{time} is not used as the time column. {error}")
        return
    survey.time = time
    if timeline and timeline.repeats:
        periods = len(np.unique(timeline.periods))
        for name in sorted(columns, key=lambda name: not isinstance(columns[name], Labels)):
            if len(as_labels(columns[name]).levels) <= 3 * len(timeline) / periods:
                with suppress(InputError):
                    assemble([read_part(table, {name: "labels"}, settings)], replace(settings, entity=name))
                    survey.entity = name
                    return


def _usable(columns: dict[str, Values], survey: _Survey, response: str | None) -> list[str]:
    """Columns that can stand together in one design: no ids, constants, mostly empty or redundant ones."""
    n = max((len(is_missing(values)) for values in columns.values()), default=0)
    rows = np.unique(np.linspace(0, n - 1, min(n, 5000)).astype(int))
    basis, complete = np.full((len(rows), 1), max(len(rows), 1) ** -0.5), np.ones(n, dtype=bool)
    usable: list[str] = []
    for name, values in columns.items():
        distinct = len(as_labels(values[rows]).observed().levels)
        if distinct == len(rows) and (isinstance(values, Labels) or re.search(ID_NAMES, name)):
            survey.id = survey.id or name
            continue
        too_many = isinstance(values, Labels) and len(values.levels) > min(MAX_LEVELS, n / 4)
        if (
            name == response
            or too_many
            or np.mean(complete & ~is_missing(values)) < 0.6
            or len(usable) >= MAX_PREDICTORS
        ):
            continue
        if isinstance(values, Labels):
            block = np.eye(len(values.levels) + 1)[values.codes[rows]][:, 1:-1]
        else:
            block = standardised(np.nan_to_num(values[rows], nan=float(np.nanmean(values))))[:, None]
        added = new_directions(basis, block) if distinct > 1 else block[:, :0]
        if 0 < added.shape[1] == block.shape[1] and basis.shape[1] + added.shape[1] < len(rows) / 2:
            basis, complete = np.hstack([basis, added]), complete & ~is_missing(values)
            usable.append(name)
    return usable
