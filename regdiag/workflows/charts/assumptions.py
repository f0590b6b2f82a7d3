"""Figures of the residuals."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from regdiag.data.cells import Labels
from regdiag.model.fit import Fit
from regdiag.model.profile import autocorrelations, orderings, recursive_in_time, sorted_residuals
from regdiag.records.charts import Chart, Layer, Panel
from regdiag.records.results import Results
from regdiag.stats.describe import largest, sorted_quantiles
from regdiag.workflows.charts import marks
from regdiag.workflows.charts.marks import ZERO, cloud, notable, said
from regdiag.workflows.charts.overview import Builder, shown_of, time_axis

MAX_PREDICTORS = 12
MAX_FACTORS = 4
MAX_ADDED = 6
CUSUM_LINE = 0.948  # the 5% boundary


def _influence(fit: Fit, results: Results) -> Iterator[Chart]:
    timeline, label = fit.design.timeline, fit.design.label
    x = timeline.stamps if timeline else fit.design.frame.lines[fit.design.rows] * 1.0
    top = np.sort(largest(fit.cooks, marks.MAX_STEPS))
    by_row = Panel(
        [
            Layer("stems", x[top], fit.cooks[top]),
            Layer("h", y=[4 / fit.n], tone="guide"),
            notable(x, fit.cooks, fit.cooks, label),
        ],
        "" if timeline else fit.design.specification.table.unit.title(),
        "Cook's distance",
        "Cook's distance by row",
        "No stem towers over the rest. The dashed line is 4/n.",
        y_floor=0,
        x_dates=bool(timeline and timeline.calendar.dated),
    )
    layers = [
        *cloud(fit.leverage, fit.standardised, False),
        ZERO,
        notable(fit.leverage, fit.standardised, fit.cooks, label),
    ]
    leverage = Panel(
        layers,
        "Leverage",
        "Standardised residual",
        "Residuals against leverage",
        "No point is both far right and far from zero.",
    )
    caption = said(results, "cooks_distance", "leverage") + shown_of(len(top), fit.n, "largest distances")
    yield Chart(
        "influence",
        "influence",
        "",
        caption,
        [by_row, leverage][: 1 + bool(fit.k > fit.intercept)],
        columns=1 + bool(fit.k > fit.intercept),
        panel_height=1.7,
    )


def _by_predictor(fit: Fit, results: Results) -> Iterator[Chart]:
    design = fit.design
    implicated = {
        source
        for check in results.checks
        if check.status in ("warn", "fail")
        for source in (*check.values.get("variables", ()), check.values.get("variable"))
    }
    variables = (
        sorted(design.numeric, key=lambda each: each.node.source not in implicated)
        if len(design.numeric) > MAX_PREDICTORS
        else design.numeric
    )
    which = shown_of(MAX_PREDICTORS, len(variables), "predictors; any that a check names comes first")
    response, variables = results.model.response, variables[:MAX_PREDICTORS]
    outcome = [Panel(cloud(x.values, design.y), title=x.label, y_label=response) for x in variables]
    residual = [Panel([*cloud(x.values, fit.residuals), ZERO], title=x.label, y_label="Residual") for x in variables]
    healthy = "The smoother stays flat along zero, and the spread stays even."
    columns = marks.columns_for(len(variables))
    if len(variables) == 1:
        panels = [Panel(each.layers, each.title, each.y_label) for each in outcome + residual]
        yield Chart(
            "residuals",
            "linearity",
            "The response and the residuals against the predictor",
            said(results, "curvature"),
            panels,
            healthy,
            2,
            1.7,
        )
    elif variables:
        caption = f"Each panel ignores the other predictors.{which}"
        yield Chart(
            "response",
            "linearity",
            "The response against each predictor",
            caption,
            outcome,
            "The smoother is close to straight.",
            columns,
            1.35,
        )
        yield Chart(
            "residuals",
            "linearity",
            "Residuals against each predictor",
            said(results, "curvature") + which,
            residual,
            healthy,
            columns,
            1.35,
        )
    panels = []
    for atom, groups in list(design.factors.items())[:MAX_FACTORS]:
        for name, values, guide in ((response, design.y, []), ("Residual", fit.residuals, [ZERO])):
            layers, names = marks.boxes(groups, values)
            title = (
                f"{name} by {atom.label}"
                f"{shown_of(len(names), len(groups.levels), 'most extreme').replace(' These are the', ':')}"
            )
            panels.append(Panel(layers + guide, title=title.removesuffix("."), x_names=names))
    if panels:
        caption = "Boxes span the quartiles, whiskers the middle 90%, and dots mark the extremes."
        caption += shown_of(MAX_FACTORS, len(design.factors), "factors")
        yield Chart(
            "groups",
            "linearity",
            "By category",
            caption,
            panels,
            "The residual boxes are centred on zero and equally tall.",
            2,
            1.6,
        )


def _added_variables(fit: Fit, results: Results) -> Iterator[Chart]:
    blueprint = fit.design.blueprint
    terms = [term for term in blueprint.terms if term.width == 1 and not set(term.atoms) & set(fit.design.factors)]
    if len(blueprint.terms) < 2 or not terms:
        return
    panels = []
    for place in np.sort(
        largest(np.nan_to_num(np.abs(fit.t_values[[term.columns.start for term in terms]])), MAX_ADDED)
    ):
        at = terms[place].columns.start
        x = fit.basis @ (fit.unmixing[at] / (fit.unmixing[at] @ fit.unmixing[at]))
        y, ends = fit.residuals + fit.coefficients[at] * x, np.array([x.min(), x.max()])
        layers = [*cloud(x, y, False), Layer("line", ends, fit.coefficients[at] * ends, "model")]
        panels.append(
            Panel([*layers, notable(x, y, np.abs(x * fit.residuals), fit.design.label, 1)], title=terms[place].label)
        )
    caption = (
        f"{results.model.response} against each term, both net of the other terms. The line's slope is the coefficient."
    )
    caption += shown_of(len(panels), len(terms), "terms with the largest t")
    healthy = "The line follows the whole cloud, not a few points."
    yield Chart(
        "added",
        "influence",
        "Added-variable plots",
        caption,
        panels,
        healthy,
        marks.columns_for(len(panels)),
        1.35,
    )


def _cusum(fit: Fit, results: Results) -> Iterator[Chart]:
    if not said(results, "cusum"):
        return
    errors, timeline = recursive_in_time(fit), fit.timeline
    kept = np.unique(np.linspace(0, len(errors) - 1, marks.MAX_STEPS).astype(int))
    x, path = timeline.stamps[-len(errors) :][kept], np.cumsum(errors)[kept] / errors.std(ddof=1) / np.sqrt(len(errors))
    limit = CUSUM_LINE * (1 + 2 * (kept + 1) / len(errors))
    layers = [Layer("band", x, low=-limit, high=limit, tone="muted"), ZERO, Layer("line", x, path)]
    caption = (
        f"The path {'leaves' if np.any(np.abs(path) > limit) else 'stays inside'} "
        f"its 5% band. {said(results, 'break_scan')}"
    )
    panel = Panel(layers, y_label="Cumulated error", x_dates=timeline.calendar.dated)
    yield Chart(
        "cusum",
        "stability",
        "CUSUM of recursive residuals",
        caption,
        [panel],
        "The path stays inside the band.",
        1,
        1.4,
    )


def _spread(fit: Fit, results: Results) -> Iterator[Chart]:
    if np.ptp(fit.fitted) <= 1e-12 * np.ptp(fit.design.y):
        return
    x, sizes = fit.fitted, np.abs(fit.standardised)
    layers = [*cloud(x, fit.residuals), ZERO, notable(x, fit.residuals, sizes, fit.design.label)]
    panels = [
        Panel(
            layers,
            "Fitted value",
            "Residual",
            "Residuals against fitted values",
            "An even band about zero, with no funnel.",
        ),
        Panel(
            cloud(x, np.sqrt(sizes)),
            "Fitted value",
            "√|standardised residual|",
            "Scale-location",
            "The smoother is flat.",
            y_floor=0,
        ),
    ]
    yield Chart("spread", "heteroscedasticity", "", said(results, "spread_scan"), panels, columns=2, panel_height=1.7)


def _serial(fit: Fit, results: Results) -> Iterator[Chart]:
    timeline = fit.design.timeline
    if timeline is None or timeline.repeats or not timeline.follows.any():
        return
    single = timeline.entities is None and fit.n <= marks.MAX_STEPS
    layers = (
        marks.runs(timeline.stamps, fit.residuals)
        if single
        else [*marks.series(timeline, time_axis(fit), fit.residuals), ZERO]
    )
    healthy = (
        "The colours alternate at random, with no long runs."
        if single
        else "The mean stays at zero, and the range stays even."
    )
    longest = int(np.diff(timeline.starts, append=fit.n).max())
    rho, pairs = autocorrelations(fit, max(min(24, longest // 2), 1))
    lags, limit = np.arange(1, len(rho) + 1), 1.96 * np.sqrt(pairs) / fit.n
    band = Layer(
        "band",
        np.r_[0.5, lags, lags[-1] + 0.5],
        low=-np.pad(limit, 1, "edge"),
        high=np.pad(limit, 1, "edge"),
        tone="muted",
    )
    panels = [
        Panel(layers, "", "Residual", "Residuals over time", healthy, x_dates=timeline.calendar.dated),
        Panel(
            [band, Layer("stems", lags, rho), ZERO],
            "Lag",
            "Autocorrelation",
            "Autocorrelation of the residuals",
            "Nearly all stems stay inside the 95% band.",
        ),
    ]
    yield Chart(
        "serial", "independence", "", said(results, "runs", "durbin_watson"), panels, columns=2, panel_height=1.7
    )


def _dimensions(fit: Fit, results: Results) -> Iterator[Chart]:
    panels = []
    for name, order in list(orderings(fit).items())[:MAX_PREDICTORS]:
        if isinstance(order, Labels) and order.levels:
            layers, names = marks.boxes(order, fit.residuals)
            panels.append(Panel([*layers, ZERO], y_label="Residual", title=f"By {name}", x_names=names))
        elif not isinstance(order, Labels) and len(order):
            panels.append(
                Panel(
                    marks.runs(np.arange(1.0, len(order) + 1), fit.residuals[order]),
                    "Rank",
                    "Residual",
                    f"In order of {name}",
                )
            )
    if panels:
        caption, healthy = (
            said(results, "ordered_dependence", "group_correlation"),
            "No long runs, and boxes centred on zero.",
        )
        yield Chart(
            "dimensions",
            "independence",
            "Residuals along each dimension",
            caption,
            panels,
            healthy,
            min(len(panels), 2),
            1.7,
        )


def _normality(fit: Fit, results: Results) -> Iterator[Chart]:
    ordered, n = sorted_residuals(fit) / fit.sigma, fit.n
    # Evenly spaced on the normal scale, and every row at the two ends.
    spaced = (special.ndtr(np.linspace(-5, 5, 500)) * n).astype(int)
    ranks = np.unique(np.r_[np.arange(min(n, 200)), spaced, np.arange(max(n - 200, 0), n)].clip(0, n - 1))
    offset = 0.375 if n <= 10 else 0.5
    shares = (ranks + 1 - offset) / (n + 1 - 2 * offset)
    x, y = special.ndtri(shares), ordered[ranks]
    lower, upper = sorted_quantiles(ordered, np.array([0.25, 0.75]))
    line = (lower + upper) / 2 + (upper - lower) / 1.349 * x
    margin = 1.96 * (upper - lower) / 1.349 * np.sqrt(shares * (1 - shares) / n) * np.sqrt(2 * np.pi) * np.exp(x**2 / 2)
    ends = np.array([fit.residuals.argmin(), fit.residuals.argmax()])
    layers = [
        Layer("band", x, low=line - margin, high=line + margin, tone="model"),
        Layer("line", x, line, "model"),
        Layer("points", x, y),
        Layer("labels", x[[0, -1]], y[[0, -1]], "alert", texts=[fit.design.label(row) for row in ends]),
    ]
    edges = np.linspace(ordered[0], ordered[-1], int(np.clip(2 * n ** (1 / 3), 6, 60)) + 1)
    heights = np.diff(np.r_[0, np.searchsorted(ordered, edges[1:], "right")]) / n / np.diff(edges)
    at = np.linspace(min(edges[0], -3), max(edges[-1], 3), 200)
    curve = np.exp(-(((at - ordered.mean()) / ordered.std()) ** 2) / 2) / ordered.std() / np.sqrt(2 * np.pi)
    histogram = [Layer("bars", low=edges[:-1], high=edges[1:], y=heights), Layer("line", at, curve, "model")]
    panels = [
        Panel(
            layers,
            "Normal quantile",
            "Residual, in standard errors",
            "Normal Q-Q",
            "Points follow the quartile line, inside the band.",
        ),
        Panel(
            histogram,
            "Residual, in standard errors",
            "Density",
            "Histogram",
            "The bars follow the normal curve.",
            y_floor=0,
        ),
    ]
    yield Chart("normality", "normality", "", said(results, "error_shape"), panels, columns=2, panel_height=1.7)


BUILDERS: list[tuple[str, Builder]] = [
    ("linearity", _by_predictor),
    ("influence", _influence),
    ("influence", _added_variables),
    ("stability", _cusum),
    ("heteroscedasticity", _spread),
    ("independence", _serial),
    ("independence", _dimensions),
    ("normality", _normality),
]
