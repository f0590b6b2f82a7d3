"""Predictions for new rows, beside the columns that came in."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from regdiag.data.frame import Frame
from regdiag.data.source import Source, open_table
from regdiag.data.table import Table
from regdiag.errors import InputError
from regdiag.model.continuation import continued, needs_calendar, overshoot, predictor_values, read_new_rows
from regdiag.model.prediction import Forecast, Predictor, horizons_of
from regdiag.model.specification import for_other_files
from regdiag.records.frozen import FrozenModel
from regdiag.records.plan import DataSettings

FIGURES = ("prediction", "se_fit", "ci_low", "ci_high", "pi_low", "pi_high")


@dataclass(frozen=True, eq=False)
class Predictions:
    table: Table
    units: str  # what the figures are stated in, where that is not simply a column
    figures: dict[str, np.ndarray]
    extrapolation: np.ndarray  # for each row, the predictors outside their development range


def predict(model: FrozenModel, predictor: Predictor, source: Source, settings: DataSettings) -> Predictions:
    table = open_table(source, settings, predictor.encoding.kinds)
    if taken := {*FIGURES, "extrapolation"} & set(table.names):
        raise InputError(f"{table.source} already has a column '{min(taken)}', which predict would add. Rename it.")
    timed = needs_calendar(predictor) or bool(predictor.equation.rho and table.matching(settings.time or ""))
    if not timed:
        settings = structs.replace(settings, time=None, entity=None)
        predictor = replace(predictor, equation=structs.replace(predictor.equation, rho=0.0))
    part = read_new_rows(table, predictor, for_other_files(settings), model.calendar)
    frame = continued(model.recent_rows, part, settings, model.calendar)
    rows = np.flatnonzero(frame.parts == 0)
    predictor.refuse_unseen(frame, rows)
    ahead = _beyond_last_outcome(predictor, frame, rows)
    forecast = Forecast.joined([predictor.one_step(frame, rows[~ahead]), predictor.dynamic(frame, rows[ahead])])
    known = np.isfinite(forecast.prediction)
    if not known.any():
        lags = ", or they do not follow on from the development sample and lack the periods that the lags need" * timed
        raise InputError(f"No row of {table.source} can be predicted: predictors are missing or undefined{lags}.")
    places = frame.places[forecast.rows[known]]
    figures = {name: np.full(len(table.lines), np.nan) for name in FIGURES}
    for name, values in figures.items():
        values[places] = getattr(forecast, name)[known]
    outside = np.full(len(table.lines), "", dtype=object)
    for label, values, seen in predictor_values(predictor, model.ranges, frame, forecast.rows[known]):
        at = places[overshoot(values, seen) > 0]
        outside[at] = [f"{names}; {label}" if names else label for names in outside[at]]
    target = predictor.inverse.target
    return Predictions(table, "" if target.kind == "column" else target.label, figures, outside)


def _beyond_last_outcome(predictor: Predictor, frame: Frame, rows: np.ndarray) -> np.ndarray:
    """The rows, in each entity, that come after its last known response. They must feed on predictions."""
    if not predictor.recursive:
        return np.zeros(len(rows), dtype=bool)
    known = np.cumsum(~np.isnan(np.asarray(frame.columns[predictor.inverse.target.value])[rows]))
    entity = np.cumsum(horizons_of(frame, rows) == 1) - 1
    last = np.flatnonzero(np.diff(entity, append=-1))
    return np.asarray((known == known[last][entity]) & (np.diff(known, prepend=0) == 0))
