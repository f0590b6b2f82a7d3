"""New rows joined to the history that their lags need."""

from typing import Any

import numpy as np

from regdiag.data.cells import Labels
from regdiag.data.dates import Times
from regdiag.data.frame import Frame, Part, assemble, read_part
from regdiag.data.table import Kind, Table, as_labels
from regdiag.formula.evaluate import Scope
from regdiag.formula.expressions import parse_expression
from regdiag.formula.tree import CLOCK
from regdiag.model.prediction import Predictor
from regdiag.records.frozen import Calendar, Distribution
from regdiag.records.plan import DataSettings

TIME_KEY = "(time)"


def reach(predictor: Predictor) -> int:
    """How many periods back a prediction looks."""
    longest = max(lag for _, lag in predictor.blueprint.formula.reads)
    return longest + predictor.equation.ar_lag * (predictor.equation.rho != 0)


def needs_calendar(predictor: Predictor) -> bool:
    return any(lag or column == CLOCK for column, lag in predictor.blueprint.formula.reads)


def recent_rows(predictor: Predictor, frame: Frame, last: float, entity: str | None) -> dict[str, list[Any]]:
    """The rows up to the time `last` that later rows can look back to, as plain lists."""
    timeline = frame.timeline
    if timeline is None or not (timeline.stamps <= last).any():
        return {}
    end = timeline.periods[timeline.stamps <= last].max()
    rows = np.flatnonzero((timeline.periods <= end) & (timeline.periods > end - max(reach(predictor), 1)))
    # With no lags, only the calendar needs an anchor, and no data need be kept.
    rows, names = (rows, list(predictor.encoding.kinds)) if reach(predictor) else (rows[-1:], [])
    lists: dict[str, list[Any]] = {TIME_KEY: timeline.stamps[rows].tolist()}
    for name in filter(None, [*names, entity]):
        values = frame.columns[name][rows]
        lists[name] = [values.text(at) for at in range(len(rows))] if isinstance(values, Labels) else values.tolist()
    return lists


def read_new_rows(
    table: Table, predictor: Predictor, settings: DataSettings, calendar: Calendar | None, outcome: bool = False
) -> Part:
    """The response and the weights may be absent, unless the `outcome` is needed."""
    formula = predictor.blueprint.formula
    needed = {column for atom in formula.atoms for column in atom.columns} - formula.response.columns
    needed |= formula.response.columns if outcome else set()
    kinds: dict[str, Kind] = {
        name: "labels" if kind == "labels" else "numbers"
        for name, kind in predictor.encoding.kinds.items()
        if name in needed or table.matching(name)
    }
    kinds |= {
        name: "labels"
        for name in (settings.entity, settings.id)
        if name and name not in kinds and (name == settings.entity or table.matching(name))
    }
    part = read_part(table, kinds, settings, calendar, named=True)
    blank = {name: np.full(len(part.lines), np.nan) for name in predictor.encoding.kinds}
    return Part(blank | part.columns, part.times, part.lines, part.where)


def continued(history: dict[str, list[Any]], new: Part, settings: DataSettings, calendar: Calendar | None) -> Frame:
    """The new rows are part 0 of the frame. History fills in only the periods that they lack."""
    alone = assemble([new], settings, calendar)
    if not history or calendar is None or alone.timeline is None:
        return alone
    stamps = np.array(history[TIME_KEY], dtype=float)
    columns = {name: _column(values) for name, values in history.items() if name != TIME_KEY}
    overlap = np.flatnonzero(np.isin(alone.timeline.stamps, stamps))
    if settings.entity and alone.timeline.entities:
        entities = as_labels(columns[settings.entity]).codes_among(alone.timeline.entities.levels)
        taken = set(
            zip(alone.timeline.entities.codes[overlap].tolist(), alone.timeline.stamps[overlap].tolist(), strict=True)
        )
        kept = np.array([key not in taken for key in zip(entities.tolist(), stamps.tolist(), strict=True)])
    else:
        kept = ~np.isin(stamps, alone.timeline.stamps[overlap])
    if not kept.any():
        return alone
    earlier = Part(
        {name: values[kept] for name, values in columns.items()},
        Times(stamps[kept], calendar.dated),
        np.flatnonzero(kept) + 1,
        "row {} of the model's own history",
    )
    return assemble([new, earlier], settings, calendar)


def _column(values: list[Any]) -> np.ndarray | Labels:
    if not any(isinstance(value, str) for value in values):
        return np.array(values, dtype=float)
    places = {level: at for at, level in enumerate(sorted({str(value) for value in values if value}))}
    return Labels(np.array([places.get(value, -1) for value in values], dtype=np.int32), list(places))


def predictor_values(
    predictor: Predictor, ranges: dict[str, Distribution], frame: Frame, rows: np.ndarray
) -> list[tuple[str, np.ndarray, Distribution]]:
    """Each numeric predictor's label and values on these rows, with its development distribution."""
    scope = Scope(frame, predictor.encoding.transforms, rows)
    nodes = {source: parse_expression(source, str) for source in ranges}
    return [(node.label, scope.numbers(node), ranges[source]) for source, node in nodes.items()]


def overshoot(values: np.ndarray, seen: Distribution) -> np.ndarray:
    """How far outside the development range each value lies, in development standard deviations."""
    beyond = np.fmax(np.fmax(seen.low - values, values - seen.high), 0) / (seen.sd or 1.0)
    return np.where(beyond > 1e-9, beyond, 0)
