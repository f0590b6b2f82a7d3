"""Figures of the data and the fitted model."""

from collections.abc import Callable, Iterator

import numpy as np

from regdiag.model.collinearity import correlations, own_inflation
from regdiag.model.fit import Fit, shared
from regdiag.records.charts import Chart, Layer, Panel
from regdiag.records.results import Results
from regdiag.records.wording import count, number
from regdiag.stats.describe import largest
from regdiag.workflows.charts import marks

Builder = Callable[[Fit, Results], Iterator[Chart]]
MAX_SERIES = 6


@shared
def time_axis(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    return marks.by_period(fit.timeline.stamps)


def shown_of(shown: int, total: int, which: str) -> str:
    return f" These are the {shown} of {total:,} {which}." * (shown < total)


def actual_against_fitted(fit: Fit) -> Panel:
    y, response = fit.design.y, fit.design.blueprint.formula.response.label
    if np.ptp(fit.fitted) <= 1e-12 * np.ptp(y):
        places = np.arange(1.0, fit.n + 1)
        return Panel([*marks.cloud(places, y, False), Layer("h", y=fit.fitted[:1], tone="model")], "Row", response)
    ends = [fit.fitted.min(), fit.fitted.max()]
    layers = [*marks.cloud(fit.fitted, y, False), Layer("line", ends, ends, "model")]
    layers += [] if fit.exact else [marks.notable(fit.fitted, y, np.abs(y - fit.fitted), fit.design.label)]
    return Panel(layers, f"Fitted {response}", "Actual")


def _series(fit: Fit, results: Results) -> Iterator[Chart]:
    if (timeline := fit.design.timeline) is None or np.ptp(timeline.stamps) == 0:
        return
    named = [
        (results.model.response, fit.design.y),
        *((x.label, x.values) for x in fit.design.numeric if x.node.columns),
    ]
    panels = [
        Panel(marks.series(timeline, time_axis(fit), values), title=label, x_dates=timeline.calendar.dated)
        for label, values in named[:MAX_SERIES]
    ]
    caption = f"From {results.data.first_period} to {results.data.last_period}."
    caption += " Lines are means, and bands the range." * (len(time_axis(fit)[1]) < fit.n)
    caption += shown_of(len(panels), len(named), "series that come first in the formula")
    healthy = "No jump, gap or drift that the model does not allow for."
    yield Chart("series", "data", "The series over time", caption, panels, healthy, marks.columns_for(len(panels)), 1.3)


def _estimates(fit: Fit, results: Results) -> Iterator[Chart]:
    blueprint, slopes = fit.design.blueprint, np.arange(fit.intercept, fit.k)
    r_squared = f"R² is {number(results.model.r_squared)}, and the residual standard error {number(fit.sigma)}."
    fitted = actual_against_fitted(fit)
    panels = [
        Panel(fitted.layers, fitted.x_label, fitted.y_label, "Actual against fitted", "Points lie close to the line.")
    ]
    if not len(slopes) or fit.exact or blueprint.formula.curve:
        yield Chart("estimates", "model", "", r_squared, panels, panel_height=1.9)
        return
    # Slopes are put on one scale. A dummy's coefficient already is a change in the response.
    spreads = np.linalg.norm(fit.triangle[int(fit.intercept) :], axis=0) * np.sqrt(
        fit.whitening.typical_variance / fit.n
    )
    dummies = np.array([all(piece.atom.source in blueprint.levels for piece in pieces) for pieces in blueprint.pieces])
    scales = np.where(dummies, 1, spreads)
    shown = np.sort(slopes[largest(np.nan_to_num(np.abs(fit.t_values[slopes])), 16)])
    effects, margins = (fit.coefficients * scales)[shown], (fit.margins * scales)[shown]
    ranges = Layer("ranges", effects, np.arange(len(shown)), low=effects - margins, high=effects + margins)
    intervals = Panel(
        [Layer("v", x=[0], tone="guide"), ranges],
        "Effect of one standard deviation" + ", or level" * bool(dummies[shown].any()),
        title="Coefficients with 95% intervals",
        healthy="Intervals stay clear of zero.",
        y_names=[blueprint.labels[at] for at in shown],
    )
    clear = int(np.sum(fit.p_values[slopes] < 0.05))
    caption = f"{clear:,} of {count(len(slopes), 'interval')} exclude{'s' * (clear == 1)} zero."
    caption += f"{shown_of(len(shown), len(slopes), 'with the largest t')} {r_squared}"
    yield Chart("estimates", "model", "", caption, [intervals, *panels], "", 2, max(1.9, 0.6 + 0.14 * len(shown)))


def _overlap(fit: Fit, results: Results) -> Iterator[Chart]:
    blueprint = fit.design.blueprint
    columns, matrix = correlations(fit)
    if len(blueprint.terms) < 2 or len(columns) < 2 or blueprint.formula.curve:
        return
    chosen = np.sort(largest(np.abs(matrix - np.eye(len(matrix))).max(axis=1), 14))
    heat = Panel(
        [Layer("heat", grid=matrix[np.ix_(chosen, chosen)])],
        title="Correlations",
        healthy="Pale away from the diagonal. Columns are numbered as the rows are.",
        x_names=[str(place + 1) for place in range(len(chosen))],
        y_names=[f"{place}. {blueprint.labels[at]}" for place, at in enumerate(columns[chosen], 1)],
    )
    factors = np.array(own_inflation(fit))
    worst = largest(factors, 14)
    bars = Panel(
        [Layer("hbars", factors[worst], np.arange(len(worst))), Layer("v", x=[5], tone="alert")],
        "VIF against other variables",
        title="Variance inflation",
        healthy="Bars stop short of the line at 5.",
        y_names=[blueprint.terms[at].label for at in worst],
    )
    caption = marks.said(results, "correlation", "vif") + shown_of(len(chosen), len(columns), "most correlated columns")
    yield Chart("overlap", "multicollinearity", "", caption, [heat, bars], "", 2, max(1.2, 0.6 + 0.15 * len(chosen)))


BUILDERS: list[tuple[str, Builder]] = [("data", _series), ("model", _estimates), ("multicollinearity", _overlap)]
