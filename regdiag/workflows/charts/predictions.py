"""Figures of predictions against outcomes: backtests, scenarios, challengers, monitoring and its history."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regdiag.data.frame import Frame
from regdiag.model.backtest import backtest, root_mean_square
from regdiag.model.fit import Fit
from regdiag.model.prediction import Forecast, predictor_of
from regdiag.model.scenarios import projections
from regdiag.model.watch import Watch
from regdiag.model.windows import coefficient_paths
from regdiag.records.charts import Chart, Layer, Panel, Tone
from regdiag.records.results import Results
from regdiag.records.wording import number, percent, sentence
from regdiag.stats.describe import largest
from regdiag.workflows.charts import marks
from regdiag.workflows.charts.overview import Builder, actual_against_fitted, shown_of, time_axis
from regdiag.workflows.compare import Contest

SERIES: list[Tone] = ["series1", "series2", "series3", "series4", "series5", "muted"]
INSIDE = "Outcomes follow the prediction, inside its 95% band."
MAX_PATHS = 6


def _over_time(frame: Frame, rows: np.ndarray) -> bool:
    return frame.timeline is not None and np.ptp(frame.timeline.stamps[rows]) > 0


def _path(frame: Frame, forecast: Forecast, name: str, tone: Tone = "model", band: bool = True) -> list[Layer]:
    """Where a step has several rows, the band of one row would mislead, so their mean has none."""
    assert frame.timeline is not None
    steps, times = marks.by_period(frame.timeline.stamps[forecast.rows])
    line = Layer("line", times, marks.means(steps, forecast.prediction), tone, name=name)
    banded = band and len(times) == len(forecast)
    return [Layer("band", times, low=forecast.pi_low, high=forecast.pi_high, tone=tone)] * banded + [line]


def _outcomes(frame: Frame, rows: np.ndarray, actual: np.ndarray) -> Layer:
    assert frame.timeline is not None
    known = np.isfinite(actual)
    steps, times = marks.by_period(frame.timeline.stamps[rows[known]])
    return Layer(
        "line",
        times,
        marks.means(steps, actual[known]),
        name="Actual" + ", averaged" * (len(times) < known.sum().item()),
    )


def _recent_actuals(fit: Fit, forecast: Forecast, context: int) -> Layer:
    """The forecast's outcomes, after `context` periods of development."""
    earlier = fit.timeline.periods > fit.timeline.periods.max() - context
    earlier &= ~np.isin(fit.design.rows, forecast.rows)
    target = fit.design.scope.numbers(predictor_of(fit).inverse.target)
    return _outcomes(
        fit.design.frame, np.r_[fit.design.rows[earlier], forecast.rows], np.r_[target[earlier], forecast.actual]
    )


def _against_outcomes(frame: Frame, forecast: Forecast, units: str) -> Panel:
    if _over_time(frame, forecast.rows):
        layers = [*_path(frame, forecast, "Predicted one step ahead"), _outcomes(frame, forecast.rows, forecast.actual)]
        return Panel(layers, y_label=units, x_dates=frame.timeline.calendar.dated)  # type: ignore[union-attr]
    order = np.argsort(forecast.prediction)[np.linspace(0, len(forecast) - 1, 25).astype(int)]
    x = forecast.prediction[order]
    band = Layer("band", x, low=forecast.pi_low[order], high=forecast.pi_high[order], tone="model")
    return Panel(
        [band, *marks.cloud(forecast.prediction, forecast.actual, False), Layer("line", x, x, "model")],
        f"Predicted {units}",
        "Actual",
    )


def _front(fit: Fit, results: Results) -> Iterator[Chart]:
    trial, frame = backtest(fit) if results.backtest else None, fit.design.frame
    height = 2.8 - 0.33 * min(len(results.findings), 3)  # what the findings leave of page one
    if trial and trial.held_out and results.backtest:
        units, dynamic = results.backtest.units, trial.dynamic if predictor_of(fit).recursive else None
        forecast = dynamic or trial.one_step
        panel = _against_outcomes(frame, forecast, units)
        if _over_time(frame, forecast.rows):
            name = "Projected from the end of development" if dynamic else "Predicted"
            context = max(2 * int(np.ptp(frame.timeline.periods[forecast.rows])), 12)  # type: ignore[union-attr]
            cut = Layer("v", x=[fit.timeline.stamps.max()], tone="guide")
            panel = replace(panel, layers=[*_path(frame, forecast, name), _recent_actuals(fit, forecast, context), cut])
        yield Chart("front", "front", f"Backtest of {units} on the holdout", "", [panel], INSIDE, 1, height)
    elif _over_time(frame, fit.design.rows) and len(time_axis(fit)[1]) == fit.n:
        actual = marks.series(fit.timeline, time_axis(fit), fit.design.y)[-1]
        fitted = marks.series(fit.timeline, time_axis(fit), fit.fitted, "model")[-1]
        layers = [replace(actual, name="Actual"), replace(fitted, name="Fitted")]
        panel = Panel(layers, y_label=results.model.response, x_dates=fit.timeline.calendar.dated)
        yield Chart(
            "front",
            "front",
            "Actual and fitted values",
            "",
            [panel],
            "The lines cross often and stay close.",
            1,
            height,
        )
    else:
        yield Chart(
            "front",
            "front",
            "Actual against fitted values",
            "",
            [actual_against_fitted(fit)],
            "Points lie evenly about the line.",
            1,
            height,
        )


def _errors_caption(results: Results) -> str:
    assert results.backtest is not None
    errors = results.backtest.one_step
    return (
        f"{results.backtest.description}. The RMSE is {number(errors.rmse)}, "
        f"and {percent(errors.coverage)} of outcomes fall inside their interval."
    )


def _backtest(fit: Fit, results: Results) -> Iterator[Chart]:
    if results.backtest and (trial := backtest(fit)):
        panel = _against_outcomes(fit.design.frame, trial.one_step, results.backtest.units)
        yield Chart(
            "backtest",
            "performance",
            "Predicted against actual, out of sample",
            _errors_caption(results),
            [panel],
            INSIDE,
            1,
            1.7,
        )


def _coefficients(fit: Fit, results: Results) -> Iterator[Chart]:
    paths = coefficient_paths(fit) if fit.design.timeline and not fit.exact else {}
    if len(paths) < 2:
        return
    known = np.flatnonzero(np.isfinite(paths["rolling"][1]).sum(axis=0) > 1)
    known = known[known >= fit.intercept] if fit.k > 1 else known
    panels = []
    for at in np.sort(known[largest(np.nan_to_num(np.abs(fit.t_values[known])), MAX_PATHS)]):
        layers = [Layer("h", y=fit.coefficients[at : at + 1], tone="guide")]
        for name, tone in (("rolling", "model"), ("recursive", "data")):
            rows, estimates, errors = paths[name]
            x, y, margin = fit.timeline.stamps[rows], estimates[:, at], 2 * errors[:, at]
            layers += [Layer("band", x, low=y - margin, high=y + margin, tone=tone), Layer("line", x, y, tone)]  # type: ignore[arg-type]
        panels.append(Panel(layers, title=fit.design.blueprint.labels[at], x_dates=fit.timeline.calendar.dated))
    if panels:
        caption = (
            "Orange: rolling windows of 40% of the rows. Blue: all rows to date. Bands are two "
            f"standard errors. {marks.said(results, 'sign_stability')}"
        )
        caption += shown_of(len(panels), len(known), "with the largest t")
        healthy = "The bands contain the dashed full-sample estimate."
        yield Chart(
            "paths",
            "performance",
            "Coefficients over time",
            caption,
            panels,
            healthy,
            marks.columns_for(len(panels)),
            1.35,
        )


def _scenarios(fit: Fit, results: Results) -> Iterator[Chart]:
    if not results.scenarios:
        return
    frame, predictor, layers = fit.design.frame, predictor_of(fit), []
    shown = projections(fit)[: len(SERIES)]
    for each, tone in zip(shown, SERIES, strict=False):
        path = each.path
        layers += [Layer("band", each.stamps, low=path.pi_low, high=path.pi_high, tone=tone)] * (
            None not in path.pi_low
        )
        layers.append(Layer("line", each.stamps, path.prediction, tone, name=path.name))
    if frame.timeline:
        before = frame.timeline.periods[frame.timeline.stamps < min(each.stamps[0] for each in shown)]
        rows = np.flatnonzero(np.isin(frame.timeline.periods, np.unique(before)[-20:]))
        actual = replace(fit.design.scope, rows=rows).numbers(predictor.inverse.target)
        layers += [_outcomes(frame, rows, actual)] if np.isfinite(actual).any() else []
    panel = Panel(
        layers, y_label=predictor.inverse.target.label, x_dates=bool(frame.timeline and frame.timeline.calendar.dated)
    )
    caption = marks.said(results, "scenario_order", "scenario_range") + shown_of(
        len(shown), len(results.scenarios), "scenarios"
    )
    yield Chart(
        "scenarios",
        "performance",
        "Projections by scenario",
        caption,
        [panel],
        "More severe scenarios give worse paths. Bands are 95%.",
        1,
        2.1,
    )


BUILDERS: list[tuple[str, Builder]] = [
    ("front", _front),
    ("performance", _backtest),
    ("performance", _coefficients),
    ("model", _scenarios),
]


def comparison_charts(contest: Contest) -> list[Chart]:
    champion, forecasts = contest.assessments[0], contest.forecasts
    frame, summary = champion.fit.design.frame, champion.results.backtest
    if not forecasts or summary is None:
        return list(_front(champion.fit, champion.results))
    first = forecasts["A"]
    errors = np.array([root_mean_square(each.errors) for each in forecasts.values()])
    names = [f"Model {name}" for name in forecasts]
    bars = Panel([Layer("hbars", errors, np.arange(len(errors)))], f"RMSE of {summary.units}", y_names=names)
    panels = [
        replace(_against_outcomes(frame, each, summary.units), title=name)
        for name, each in zip(names, forecasts.values(), strict=True)
    ]
    if _over_time(frame, first.rows):
        lines = [
            _path(frame, each, name, tone, band=False)[0]
            for name, each, tone in zip(names, forecasts.values(), SERIES, strict=False)
        ]
        front = Panel(
            [*lines, _outcomes(frame, first.rows, first.actual)], y_label=summary.units, x_dates=panels[0].x_dates
        )
        lead = Chart(
            "front",
            "front",
            "Predictions out of sample",
            "",
            [front],
            "The better model stays closer to the outcomes.",
            1,
            1.9,
        )
    else:
        lead = Chart(
            "front", "front", "Error out of sample", "", [bars], "Shorter is better.", 1, 0.7 + 0.2 * len(names)
        )
    return [
        lead,
        Chart(
            "each",
            "performance",
            "Each model against the outcomes",
            sentence(summary.description),
            panels,
            INSIDE,
            2,
            1.7,
        ),
    ]


def monitoring_charts(watch: Watch, results: Results) -> list[Chart]:
    scored, charts = watch.forecast.scored(), []
    if len(scored) and results.backtest:
        panel = _against_outcomes(watch.frame, scored, results.backtest.units)
        charts.append(
            Chart("front", "front", "The frozen model against outcomes since development", "", [panel], INSIDE, 1, 1.9)
        )
    return charts + history_charts(results)


def history_charts(results: Results) -> list[Chart]:
    runs = [run for run in results.history.runs if run.error is None] if results.history else []
    panels = []
    for key, title in (("rmse", "Out-of-sample RMSE"), ("bias", "Bias"), ("r_squared", "R²")):
        values = np.array([run.metrics.get(key) for run in runs], dtype=float)
        if np.isfinite(values).sum() > 1:
            places, flagged = np.arange(len(runs)), np.array([run.verdict != "pass" for run in runs])
            layers = [
                Layer("line", places, values),
                Layer("points", places, values),
                Layer("labels", places[flagged], values[flagged], "alert"),
            ]
            panels.append(
                Panel(
                    layers + [marks.ZERO] * (key == "bias"),
                    title=title,
                    x_names=[run.period or run.as_of for run in runs],
                )
            )
    caption = "One point for each run. Red marks a run that did not pass."
    return [Chart("trend", "history", "", caption, panels, "", len(panels), 1.4)] if panels else []
