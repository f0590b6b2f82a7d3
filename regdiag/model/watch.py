"""A frozen model beside today's data: which rows are new, how they score, and what happened to the old ones."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from regdiag.data.calendar import period_label, period_length, span_of
from regdiag.data.dates import DAY
from regdiag.data.frame import Frame
from regdiag.model.frozen import fingerprints_of
from regdiag.model.prediction import Forecast, Predictor
from regdiag.records.frozen import FrozenModel
from regdiag.records.plan import MonitorSettings


@dataclass(frozen=True, eq=False)
class Watch:
    model: FrozenModel
    predictor: Predictor
    frame: Frame
    forecast: Forecast  # every new row
    window: Forecast  # the recent ones that could be scored
    recent: np.ndarray  # the window's rows, and any after them
    history_compared: bool
    revisions: list[tuple[str, list[str]]]  # when, and which columns
    age: tuple[int, int, str] | None  # days since the last outcome, days allowed, and its period


def watch(model: FrozenModel, predictor: Predictor, frame: Frame, settings: MonitorSettings, today: date) -> Watch:
    timeline, own = frame.timeline, frame.parts == 0
    keys = timeline.stamps if timeline else frame.places
    covered = [each for each in model.fingerprints if keys[own].min() <= each.first and each.last <= keys[own].max()]
    found = fingerprints_of(frame, model.encoding.kinds, [(each.first, each.last) for each in covered])
    changed = [
        [n for n in now.digests if now.digests[n] != old.digests.get(n)]
        for old, now in zip(covered, found, strict=True)
    ]
    if timeline:
        names = [
            " to ".join(dict.fromkeys(period_label(timeline.calendar, at) for at in (each.first, each.last)))
            for each in covered
        ]
        rows = np.flatnonzero(own & (keys > model.development_end))
    else:
        # With no time column, a file either starts with the development rows or holds only new ones.
        appended = bool(covered) and len(changed[0]) < len(model.encoding.kinds)
        covered, changed, names = (covered, changed, ["the development rows"]) if appended else ([], [], [])
        rows = np.flatnonzero(keys > (covered[0].last if appended else -1))
    forecast = predictor.one_step(frame, rows)
    window, recent = forecast.scored(), rows
    if timeline and len(rows):
        known = forecast.rows[~np.isnan(forecast.actual)]
        start = np.unique(timeline.periods[known if len(known) else rows])[-settings.window :][0]
        window, recent = window[timeline.periods[window.rows] >= start], rows[timeline.periods[rows] >= start]
    revisions = [(when, columns) for when, columns in zip(names, changed, strict=True) if columns]
    return Watch(
        model,
        predictor,
        frame,
        forecast,
        window,
        recent,
        bool(covered),
        revisions,
        _age(predictor, frame, settings, today),
    )


def _age(predictor: Predictor, frame: Frame, settings: MonitorSettings, today: date) -> tuple[int, int, str] | None:
    timeline = frame.timeline
    if timeline is None or not timeline.calendar.dated:
        return None
    known = np.all([~np.isnan(np.asarray(frame.columns[name])) for name in predictor.inverse.target.columns], axis=0)
    last = float(timeline.stamps[known].max() if known.any() else timeline.stamps.min())
    length = period_length(timeline.calendar)
    days = (today - date(1970, 1, 1)).days - round(
        span_of(timeline.calendar, period_label(timeline.calendar, last), "")[1] / DAY
    )
    allowed = max(round(2 * length / DAY), 7) if settings.max_age_days is None else settings.max_age_days
    return max(days, 0), allowed, period_label(timeline.calendar, last)
