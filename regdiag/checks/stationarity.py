"""Is the relation real, or do the series merely drift together?"""

import numpy as np
from statsmodels.tsa import stattools

from regdiag.checks.declare import LagsFromZero, check, one_series, residuals
from regdiag.errors import NotApplicable
from regdiag.model.design import Variable
from regdiag.model.fit import Fit, shared
from regdiag.model.profile import autocorrelations, binned
from regdiag.records.measurement import Bound, Measurement, table
from regdiag.records.rules import AT_ALPHA, deciding, supporting
from regdiag.records.wording import count, listing, number
from regdiag.stats.linear import blocks, explained, inverse_root, standardised
from regdiag.stats.tails import f_ratio, f_tail
from regdiag.stats.unit_root import MAX_TABLED_SERIES, critical_values, dickey_fuller, unit_root_p

ADVICE = "Model the differences, or find the missing driver that makes the series cointegrate."
TOO_SHORT = "The series is too short or too regular for a unit-root test with these lags."
ROWS_TO_TELL = 50
LEVEL = 0.05


def _default_lags(fit: Fit) -> int:
    return min(int((fit.n - 1) ** (1 / 3)), max(min(fit.timeline.season, 12), 4), fit.n // 20)


def _kpss(series: np.ndarray, lags: int | None = None) -> Measurement:
    lags = min(int(4 * (len(series) / 100) ** 0.25), 24) if lags is None else lags
    test = stattools.kpss(standardised(series), "c", lags, result_object=True)
    bound: Bound = "<" if test.pvalue <= 0.01 else ">" if test.pvalue >= 0.1 else ""
    summary = f"the statistic is {number(test.statistic)}, against a 5% critical value of 0.463"
    return Measurement(
        test.statistic, test.pvalue, None, summary, {"lags": lags}, f"level, {count(lags, 'lag')}", p_bound=bound
    )


def _stochastic(fit: Fit) -> list[Variable]:
    return [variable for variable, bins in binned(fit) if len(bins.counts) > 4 and variable.node.columns]


@shared
def _orders(fit: Fit) -> list[tuple[str, np.ndarray, float, int]]:
    """The response, then each continuous predictor: its label, values, Dickey-Fuller t and order of integration."""
    follows, lags = fit.timeline.follows, _default_lags(fit)
    found = []
    named = [
        (fit.design.blueprint.formula.response.label, fit.design.y),
        *((v.label, v.values) for v in _stochastic(fit)),
    ]
    for label, series in named:
        t, order = dickey_fuller(series, follows, lags, True), 0
        if np.isfinite(t) and unit_root_p(t) > LEVEL:
            changes = dickey_fuller(
                np.diff(series)[follows], follows[1:][follows[:-1]][: follows.sum() - 1], lags, True
            )
            order = 2 if np.isfinite(changes) and unit_root_p(changes) > LEVEL else 1
        found.append((label, series, t, order))
    return found


def _in_differences(fit: Fit) -> tuple[float, np.ndarray]:
    """The p-value of the same regression on differences, and what its coefficients leave unexplained in levels."""
    follows, slopes = fit.timeline.follows, fit.basis[:, int(fit.intercept) :]
    y = fit.basis @ fit.effects + fit.residuals
    gram = np.zeros((slopes.shape[1] + 2,) * 2)
    for block in blocks(fit.n - 1, fit.k):
        rows = slice(block.start, block.stop + 1)
        steps = np.column_stack([np.ones(block.stop - block.start), np.diff(slopes[rows], axis=0), np.diff(y[rows])])
        gram += steps[follows[block]].T @ steps[follows[block]]
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    scale = np.trace(gram[1:-1, 1:-1]) or 1.0
    gain, rank = explained(centred[:-1, :-1] / scale, centred[:-1, -1] / np.sqrt(scale))
    df = int(gram[0, 0]) - rank - 1
    if not rank or df < 2:
        return 1.0, fit.residuals
    root = inverse_root(centred[:-1, :-1] / scale)
    coefficients = root @ (centred[:-1, -1] @ root) / scale
    return f_tail(f_ratio(gain, rank, centred[-1, -1] - gain, df), rank, df), y - slopes @ coefficients


@check(
    "stationarity",
    "Spurious regression",
    asks="Are the series stationary, or cointegrated, or is the regression spurious?",
    advice=ADVICE,
    needs=[residuals, one_series],
    calibrated=deciding(warn_effect=0.4, fail_effect=0.5),
    textbook=supporting(),
    has_p=False,
    effect="autocorrelation of drifting residuals",
    r="urca::ur.df on the series and on y - X coef(lm(diff(y) ~ diff(X)))",
    reference="Granger and Newbold (1974); Engle and Granger (1987)",
)
def spurious_regression(fit: Fit) -> Measurement:
    """The statistic is the residuals' first autocorrelation. It is also the effect if they drift: the response has a
    unit root, Engle-Granger finds no cointegration, and the coefficients from the regression in differences leave
    a unit root too. The evidence asked for is stronger where the relation survives differencing, and stronger
    again where some predictor is stationary.
    """
    if fit.n < 15:
        raise NotApplicable("It needs at least 15 periods.")
    rho, orders = float(autocorrelations(fit, 1)[0][0]), _orders(fit)
    integrated = [label for label, _, _, order in orders if order]
    drifts, survives = False, True
    if rho > 0.4 and np.isfinite(orders[0][2]) and unit_root_p(orders[0][2]) > 0.001:
        follows, series = fit.timeline.follows, min(len(orders), MAX_TABLED_SERIES)
        cointegration = unit_root_p(np.nan_to_num(dickey_fuller(fit.residuals, follows, 1, False)), series)
        p_differences, left = _in_differences(fit)
        unit_root = unit_root_p(np.nan_to_num(dickey_fuller(left, follows, 1, True)))
        survives = p_differences < 0.001 and len(orders) > 1
        if not survives:
            drifts = cointegration > 0.001 and unit_root > (0.001 if len(orders) > 1 else LEVEL)
        else:
            wandering = all(unit_root_p(np.nan_to_num(t)) > 0.01 for _, _, t, _ in orders)
            drifts = cointegration > 0.01 and unit_root > (LEVEL if wandering else 0.4)
    short = drifts and survives and fit.n < ROWS_TO_TELL
    if short:
        conclusion, summary = "inconclusive", "the series trend, and cointegration is not shown"
    elif drifts:
        conclusion = "spurious"
        summary = f"the response wanders and the residuals do not return to zero (autocorrelation {number(rho, 2)})"
    elif orders[0][3] and len(integrated) > 1:
        conclusion, summary = "cointegrated", "the series wander but the residuals do not, so they are cointegrated"
    else:
        conclusion = "stationary"
        summary = "the residuals are stationary" + (
            f", though a unit root is not ruled out in {listing(integrated)}"
            if integrated
            else ", as are all the series"
        )
    doubt = f"{fit.n} periods cannot tell a unit root from persistent errors, and the relation survives differencing."
    return Measurement(
        rho, None, rho if drifts else 0, summary, {"conclusion": conclusion}, doubt=doubt if short else ""
    )


@check(
    "stationarity",
    "Orders of integration",
    asks="How many of the response and the predictors have a unit root?",
    advice="Integrated series are safe to regress only if they are cointegrated.",
    needs=[one_series],
    has_p=False,
    r='urca::ur.df(x, "drift", lags); urca::ur.kpss(x, "mu")',
)
def integration_orders(fit: Fit) -> Measurement:
    """ADF and KPSS on each series. The order is how often it must be differenced for ADF to reject at 5%."""
    rows = []
    for label, series, t, order in _orders(fit):
        if np.isfinite(t):
            level = _kpss(series)
            agreed = "agrees" if (level.p_value < LEVEL) == (order > 0) else "disagrees"  # type: ignore[operator]
            rows.append((label, t, unit_root_p(t), level.statistic, ["I(0)", "I(1)", "I(2) or more"][order], agreed))
    if not rows:
        raise NotApplicable(TOO_SHORT)
    integrated = sum(row[4] != "I(0)" for row in rows)
    columns = {
        "series:text": "Series",
        "adf": "ADF",
        "adf_p:p": "ADF p",
        "kpss": "KPSS",
        "order:text": "Order",
        "kpss_agrees:text": "KPSS at 5%",
    }
    lags = _default_lags(fit)
    note = f"ADF has a constant and {count(lags, 'lag')}. KPSS rejects stationarity above 0.463."
    return Measurement(
        integrated,
        summary=f"a unit root is not rejected in {integrated} of {len(rows)} series",
        values={"lags": lags},
        tables=[table("orders", "Orders of integration", columns, rows, note)],
    )


def _residual_t(fit: Fit, lags: int | None, constant: bool) -> tuple[float, int]:
    lags = _default_lags(fit) if lags is None else lags
    t = dickey_fuller(fit.residuals, fit.timeline.follows, lags, constant)
    if np.isnan(t):
        raise NotApplicable(TOO_SHORT)
    return t, lags


@check(
    "stationarity",
    "Augmented Dickey-Fuller",
    asks="Can a unit root in the residuals be rejected?",
    advice=ADVICE,
    needs=[residuals, one_series],
    calibrated=supporting(),
    textbook=AT_ALPHA,
    wants_rejection=True,
    r='urca::ur.df(e, "drift", lags)',
    reference="Dickey and Fuller (1979); MacKinnon (1994)",
)
def adf(fit: Fit, *, lags: LagsFromZero | None = None) -> Measurement:
    """The t of the lagged level, with a constant. Its p-value treats the residuals as an observed series, so it
    is no test of cointegration.
    """
    t, lags = _residual_t(fit, lags, constant=True)
    critical = critical_values(1, fit.n)
    summary = f"the statistic is {number(t)}, against a 5% critical value of {number(critical['5%'])}"
    return Measurement(
        t, unit_root_p(t), None, summary, {"lags": lags, "critical": critical}, f"constant, {count(lags, 'lag')}"
    )


@check(
    "stationarity",
    "KPSS",
    asks="Are the residuals stationary about a constant level?",
    advice=ADVICE,
    needs=[residuals, one_series],
    calibrated=supporting(),
    textbook=AT_ALPHA,
    r='urca::ur.kpss(e, "mu", use.lag = lags)',
    reference="Kwiatkowski, Phillips, Schmidt and Shin (1992)",
)
def kpss(fit: Fit, *, lags: LagsFromZero | None = None) -> Measurement:
    """The level statistic with Bartlett weights. Its table runs only from 0.01 to 0.10; beyond, p is a bound."""
    if (lags or 0) >= fit.n:
        raise NotApplicable(TOO_SHORT)
    return _kpss(fit.residuals, lags)


@check(
    "stationarity",
    "Engle-Granger",
    asks="Are the response and the predictors cointegrated?",
    advice=ADVICE,
    needs=[residuals, one_series],
    calibrated=supporting(),
    textbook=AT_ALPHA,
    wants_rejection=True,
    r='urca::ur.df(e, "none", lags)',
    reference="Engle and Granger (1987); MacKinnon (1994, 2010)",
)
def engle_granger(fit: Fit, *, lags: LagsFromZero | None = None) -> Measurement:
    """Dickey-Fuller on the residuals with no constant, against critical values for this number of series."""
    t, lags = _residual_t(fit, lags, constant=False)
    series = len(_orders(fit))
    values: dict[str, object] = {"lags": lags, "series": series}
    summary = f"the statistic is {number(t)}"
    if series <= 12:
        values["critical"] = critical = critical_values(series, fit.n)
        summary += f", against a 5% critical value of {number(critical['5%'])}"
    untabled = f"P-values are tabled for up to {MAX_TABLED_SERIES} series." * (series > MAX_TABLED_SERIES)
    moot = "The response is stationary, so cointegration does not arise." * (_orders(fit)[0][3] == 0)
    p = None if untabled else unit_root_p(t, series)
    return Measurement(
        t, p, None, summary, values, f"{series} series, {count(lags, 'lag')}", informational=untabled or moot
    )
