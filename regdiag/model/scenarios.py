"""Paths of the predictors, joined to history and projected."""

from dataclasses import dataclass, replace

import numpy as np

from regdiag.data.cells import Labels
from regdiag.data.dates import Times
from regdiag.data.frame import Frame, Part, assemble
from regdiag.data.source import open_table
from regdiag.data.table import as_labels
from regdiag.errors import InputError, suggest
from regdiag.formula.tree import Node
from regdiag.model.continuation import TIME_KEY, continued, overshoot, predictor_values, read_new_rows, recent_rows
from regdiag.model.fit import Fit, shared
from regdiag.model.prediction import Forecast, predictor_of
from regdiag.model.profile import distributions
from regdiag.model.specification import for_other_files
from regdiag.records.results import ScenarioPath
from regdiag.records.wording import listing

MAX_SCENARIOS = 100
MAX_PERIODS = 1000
SHOCK_PERIODS = 8


@dataclass(frozen=True)
class Projection:
    path: ScenarioPath
    stamps: np.ndarray


@shared
def projections(fit: Fit) -> list[Projection]:
    settings, design = fit.plan.scenarios, fit.design
    if not settings.path:
        return []
    calendar = design.frame.timeline and design.frame.timeline.calendar
    table = open_table(settings.path, for_other_files(fit.plan.data), design.encoding.kinds)
    part = read_new_rows(table, predictor_of(fit), fit.plan.data, calendar or None)
    named = [name for name in (settings.column, "scenario name") if table.matching(name)] or [settings.column]
    names = as_labels(table.read({named[0]: "labels"})[0][named[0]])
    if (names.codes < 0).any() or len(names.levels) > MAX_SCENARIOS:
        raise InputError(
            f"Each row of {table.source} must name one of at most {MAX_SCENARIOS} scenarios in '{named[0]}'."
        )
    declared = Labels(np.arange(len(settings.order)), list(settings.order)).codes_among(names.levels).tolist()
    for name, code in zip(settings.order, declared, strict=True):
        if code < 0:
            raise InputError(
                f"[scenarios] order names '{name}', which is not in the file. {suggest(name, names.levels)}"
            )
    in_file_order = names.codes[np.sort(np.unique(names.codes, return_index=True)[1])].tolist()
    return [
        _project(fit, names.levels[code], _rows_of(part, names.codes == code))
        for code in dict.fromkeys(declared + in_file_order)
    ]


def _rows_of(part: Part, rows: np.ndarray) -> Part:
    times = part.times and Times(part.times.stamps[rows], part.times.dated)
    return Part({name: values[rows] for name, values in part.columns.items()}, times, part.lines[rows], part.where)


def _project(fit: Fit, name: str, part: Part) -> Projection:
    predictor, known, data = predictor_of(fit), fit.design.frame, fit.plan.data
    calendar, history = None, {}
    if known.timeline:
        calendar = known.timeline.calendar
        start = assemble([part], data, calendar).timeline.stamps.min()  # type: ignore[union-attr]
        history = recent_rows(predictor, known, start - 1e-3, data.entity)
        # trend() counts from the last development date, so that date must be on the calendar too.
        anchor = predictor.encoding.transforms.get("trend()", [])[:1]
        if anchor and history and anchor[0] not in history[TIME_KEY]:
            history = {key: [*values, anchor[0] if key == TIME_KEY else values[-1]] for key, values in history.items()}
    frame = continued(history, part, data, calendar)
    rows = np.flatnonzero(frame.parts == 0)
    predictor.refuse_unseen(frame, rows)
    forecast = predictor.dynamic(frame, rows)
    if (failed := ~np.isfinite(forecast.prediction)).any():
        raise InputError(
            f"Scenario '{name}' cannot be projected at {frame.locate(rows[failed.argmax()])}: "
            "a predictor is missing or "
            "undefined there, or the scenario does not follow on from the data without a gap."
        )
    values = predictor_values(predictor, distributions(fit), frame, rows)
    outside = [label for label, x, seen in values if overshoot(x, seen).any()]
    return _by_period(name, frame, forecast, outside)


def _by_period(name: str, frame: Frame, forecast: Forecast, outside: list[str]) -> Projection:
    """Where a period has several rows, the path is their mean, which has no band."""
    keys = frame.timeline.stamps[forecast.rows] if frame.timeline else np.arange(1.0, len(forecast) + 1)
    stamps, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    if len(stamps) > MAX_PERIODS:
        raise InputError(f"Scenario '{name}' has more than {MAX_PERIODS:,} periods, which is the limit. Use predict.")
    rows, single = forecast.rows[firsts], len(stamps) == len(keys)
    path = ScenarioPath(
        name=name,
        periods=[frame.timeline.label(row) if frame.timeline else f"case {at}" for at, row in enumerate(rows, 1)],
        prediction=(np.bincount(groups, forecast.prediction) / np.bincount(groups)).tolist(),
        pi_low=forecast.pi_low[firsts].tolist() if single else [None] * len(stamps),
        pi_high=forecast.pi_high[firsts].tolist() if single else [None] * len(stamps),
        outside_range=outside,
    )
    return Projection(path, stamps)


def shock_effects(fit: Fit) -> list[tuple[str, float, float, float]]:
    """For each driver: its shock, and the effect on the first and last of the final development periods.

    The shock is one standard deviation of the driver or, if it enters only as a difference, of its change.
    """
    design, predictor = fit.design, predictor_of(fit)
    frame, formula, timeline = design.frame, design.blueprint.formula, design.timeline
    serial = timeline is not None and not timeline.repeats
    periods = timeline.periods if timeline and serial else np.zeros(fit.n, dtype=int)
    recent = periods > periods.max() - SHOCK_PERIODS
    rows, periods = design.rows[recent], periods[recent]
    base = predictor.dynamic(frame, rows).prediction
    categorical = {column for atom in design.factors for column in atom.columns}
    effects = []
    for name in sorted({c for atom in formula.atoms for c in atom.columns} - formula.response.columns - categorical):
        values, used = frame.columns[name], design.column(name)
        if isinstance(values, Labels) or isinstance(used, Labels):
            continue
        differenced = all(_only_differences(atom, name) for atom in formula.atoms)
        size = float(np.nanstd(used - timeline.lagged(used, 1, np.nan) if differenced and timeline else used, ddof=1))
        shocked = values.copy()
        shocked[rows] += size
        change = predictor.dynamic(replace(frame, columns={**frame.columns, name: shocked}), rows).prediction - base
        effects.append((name, size, *(float(change[periods == end].mean()) for end in (periods.min(), periods.max()))))
    return effects  # type: ignore[return-value]


def _only_differences(node: Node, column: str) -> bool:
    if node.kind == "column":
        return bool(node.value != column)
    return node.calls("diff") or all(_only_differences(operand, column) for operand in node.operands)


def outside_clause(paths: list[ScenarioPath]) -> str:
    return "; ".join(f"{listing(path.outside_range)} in '{path.name}'" for path in paths if path.outside_range)
