"""Are the errors independent over time?"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from statsmodels.tsa.stattools import q_stat

from regdiag.checks.declare import Lags, check, neighbours, residuals
from regdiag.checks.scan import Candidate, if_small, longest_series, measured, ranked, serial_lags
from regdiag.errors import NotApplicable
from regdiag.model.fit import Fit
from regdiag.model.profile import autocorrelations, has_lagged_response, sorted_residuals, tempered
from regdiag.records.measurement import Measurement
from regdiag.records.rules import AT_ALPHA, deciding, supporting
from regdiag.records.wording import count, number
from regdiag.stats import durbin_watson as distribution
from regdiag.stats.describe import runs_z, sorted_quantiles
from regdiag.stats.linear import blocks, explained
from regdiag.stats.tails import chi2_tail, f_ratio, f_tail, two_sided

ADVICE = "Add the missing dynamics, fit AR(1) errors, or declare HAC standard errors."
SHARES = {"first": 0.6, "season": 0.15, "other": 0.3}
CORRELATION = "autocorrelation"
Alternative = Annotated[
    Literal["two-sided", "two.sided", "greater", "less"],
    Meta(description='"greater" tests for positive autocorrelation.'),
]
P_FLOOR = 1e-10


@check(
    "independence",
    "Serial correlation",
    asks="Does an earlier error, at any one lag, predict the next?",
    advice=ADVICE,
    needs=[residuals, neighbours],
    calibrated=deciding(warn_p=0.02, warn_effect=0.1, fail_p=0.005, fail_effect=0.2),
    textbook=supporting(),
    effect=CORRELATION,
    r="anova(m, update(m, . ~ . + lagged residual))",
    reference="Breusch (1978); Godfrey (1978)",
)
def serial_scan(fit: Fit) -> Measurement:
    """Breusch-Godfrey F tests on one lag at a time, up to 12 or a season, on clipped residuals. The negative
    correlation that fitting itself causes, which is large in short panels, is taken out first.
    """
    timeline, e = fit.timeline, tempered(fit)
    total, season = float(e @ e), timeline.season
    reach = max(min(12, fit.n // 5, longest_series(fit) // 2), 1)
    lags = sorted({*range(1, reach + 1), season if 3 * season <= longest_series(fit) else 1})
    screened = []
    for start in range(0, len(lags), 4):
        earlier = np.stack([timeline.lagged(e, lag) for lag in lags[start : start + 4]])
        sizes = np.einsum("ij,ij->i", earlier, earlier)
        rooms = sizes - np.sum((earlier @ fit.basis) ** 2, axis=1)
        for lag, size, room, score in zip(lags[start : start + 4], sizes, rooms, earlier @ e, strict=True):
            if room > 1e-6 * total:
                plain, score = score, score + total / fit.df_resid * _design_autocovariance(fit, lag)
                f = f_ratio(score**2 / room, 1, total - score**2 / room, fit.df_resid - 1)
                family = "first" if lag == 1 else "season" if lag == season else "other"
                # A lagged response or a mean for each entity hides part of the correlation, which the test recovers.
                hidden = has_lagged_response(fit)
                rho = score / room if hidden else score / size if timeline.entities else plain / total
                rho = float(np.clip(rho, -0.99, 0.99))
                screened.append(
                    Candidate(family, f, f_tail(f, 1, fit.df_resid - 1), abs(rho), {"lag": lag, "rho": rho})
                )
    best, *others = ranked(screened, SHARES, "Too few rows follow one another in time.")
    # Persistence shows at every multiple of its lag, and the shortest is then the one to name.
    alike = [each for each in others if each.p * each.tried < 0.005 and each.effect > 0.7 * best.effect]
    divisors = [each for each in alike if best.values["lag"] % each.values["lag"] == 0 and each.family != "other"]
    best = min([best, *divisors], key=lambda each: each.values["lag"])
    lag = best.values["lag"]
    apart = "successive errors" if lag == 1 else f"errors {lag} periods apart"
    return measured(
        best,
        f"{apart} have a correlation of {number(best.values['rho'], 2)}",
        f"strongest of {count(len(lags), 'lag')}",
        if_small(fit, lambda r: f"an autocorrelation of {number(0.9 * r, 1)}"),
    )


def _design_autocovariance(fit: Fit, lag: int) -> float:
    """The trace of Q'LQ. It is at most k, so beside the √n of sampling noise it vanishes in long samples."""
    if fit.k < 0.05 * np.sqrt(fit.n):
        return 0.0
    later, earlier = fit.timeline.pairs(lag)
    return float(sum(column[later] @ column[earlier] for column in fit.basis.T))


@check(
    "independence",
    "Durbin-Watson",
    asks="Are successive errors correlated?",
    advice=ADVICE,
    needs=[residuals, neighbours],
    calibrated=supporting(material=0.2),
    textbook=AT_ALPHA,
    effect=CORRELATION,
    r='lmtest::dwtest(m, exact = TRUE, alternative = "two.sided")',
    reference="Durbin and Watson (1950, 1951, 1971)",
)
def durbin_watson(fit: Fit, *, alternative: Alternative = "two-sided") -> Measurement:
    """Squared differences between neighbours over SSE. The p-value is exact given the design up to 3,000 rows, and
    a beta approximation from the exact moments beyond. With a lagged response it yields to Breusch-Godfrey.
    """
    follows = fit.timeline.follows
    d = float(np.sum(np.diff(fit.residuals) ** 2 * follows) / fit.sse)
    below, above = distribution.probability_below(d, fit.basis, follows)
    p = {"greater": below, "less": above}.get(alternative, min(2 * min(below, above), 1))
    rho = 1 - d / 2 * fit.n / (follows.sum() + 1)
    method = "exact p-value" if fit.n <= distribution.EXACT_ROWS else "beta approximation from the exact moments"
    values, summary = {}, f"the statistic is {number(d, 3)}, which implies an autocorrelation of {number(rho, 2)}"
    if fit.intercept and fit.timeline.unbroken:
        values = dict(zip(("d_lower", "d_upper"), distribution.bounds(fit.n, fit.k), strict=True))
        summary += f"; its 5% bounds are dL {number(values['d_lower'])} and dU {number(values['d_upper'])}"
    lagged = "A lag of the response is a predictor, which biases it towards 2; see Breusch-Godfrey."
    return Measurement(
        d,
        max(p, P_FLOOR),
        min(abs(rho), 1),
        summary,
        values,
        f"{alternative.replace('.', '-')}, {method}",
        p_bound="<" if p < P_FLOOR else "",
        informational=lagged if has_lagged_response(fit) else "",
    )


@check(
    "independence",
    "Breusch-Godfrey",
    asks="Do the last few errors together predict the next?",
    advice=ADVICE,
    needs=[residuals, neighbours],
    calibrated=supporting(material=0.2),
    textbook=AT_ALPHA,
    effect="multiple correlation",
    r="lmtest::bgtest(m, order = lags)",
    reference="Breusch (1978); Godfrey (1978)",
)
def breusch_godfrey(fit: Fit, *, lags: Lags | None = None) -> Measurement:
    """nR² of the residuals on the design and their own lags, with missing lags set to zero."""
    lags = lags or serial_lags(fit)
    if lags >= fit.df_resid - 1:
        raise NotApplicable(f"{lags} lags need more rows.")
    e = np.append(fit.residuals / np.sqrt(fit.sse), 0)
    gram, overlap, score = np.zeros((lags, lags)), np.zeros((lags, fit.k)), np.zeros(lags)
    for block in blocks(fit.n, lags):
        earlier = np.stack([e[fit.timeline.earlier(lag, block)] for lag in range(1, lags + 1)])
        gram += earlier @ earlier.T
        overlap += earlier @ fit.basis[block]
        score += earlier @ e[block]
    share, rank = explained(gram - overlap @ overlap.T, score)
    if not rank:
        raise NotApplicable("Too few rows follow one another in time.")
    strength = np.sqrt(max(share - rank / fit.n, 0))
    summary = (
        "the multiple correlation with the errors of the last "
        f"{count(lags, 'period').removeprefix('1 ')} is {number(strength, 2)}"
    )
    return Measurement(
        fit.n * share, chi2_tail(fit.n * share, rank), strength, summary, {"lags": lags}, count(lags, "lag")
    )


@check(
    "independence",
    "Ljung-Box",
    asks="Are the first autocorrelations of the residuals all zero?",
    advice=ADVICE,
    needs=[residuals, neighbours],
    calibrated=supporting(material=0.2),
    textbook=AT_ALPHA,
    effect=CORRELATION,
    r='Box.test(e, lags, "Ljung-Box")',
    reference="Ljung and Box (1978)",
)
def ljung_box(fit: Fit, *, lags: Lags | None = None) -> Measurement:
    """Q over the first L lags. Across gaps and entities, each lag counts only the pairs that exist."""
    lags = lags or serial_lags(fit, cycles=2, otherwise=10)
    rho, pairs = autocorrelations(fit, lags)
    if pairs.min() < 1:
        raise NotApplicable(f"No two rows are {int(pairs.argmin()) + 1} periods apart.")
    test = q_stat(rho * np.sqrt((fit.n - np.arange(1, lags + 1)) / pairs), fit.n)
    top = int(np.abs(rho).argmax())
    summary = f"the largest autocorrelation is {number(rho[top], 2)}, at lag {top + 1}"
    return Measurement(
        test[0][-1],
        test[1][-1],
        abs(rho[top]),
        summary,
        {"lags": lags},
        count(lags, "lag"),
        informational=_short_panel(fit),
    )


def _short_panel(fit: Fit) -> str:
    fixed = any(fit.plan.data.entity in atom.columns for atom in fit.design.factors)
    return "Fitting a mean to each entity makes its residuals correlate, which this test does not allow for." * fixed


@check(
    "independence",
    "Runs",
    asks="Do the residuals cross their median as often as chance would have them?",
    advice=ADVICE,
    needs=[residuals, neighbours],
    calibrated=supporting(material=0.2),
    textbook=AT_ALPHA,
    effect="correlation of signs",
    r="tseries::runs.test(factor(e > median(e)))",
    reference="Wald and Wolfowitz (1940)",
)
def runs(fit: Fit) -> Measurement:
    """The z of the number of runs about the median, with no continuity correction. Ties with the median are dropped."""
    median = sorted_quantiles(sorted_residuals(fit), np.array([0.5]))[0]
    kept = np.abs(fit.residuals - median) > 1e-11 * fit.sigma
    stretch = np.append(0, np.cumsum(~fit.timeline.follows))[kept]
    if (test := runs_z(fit.residuals[kept] > median, np.diff(stretch) == 0)) is None:
        raise NotApplicable("Too few residuals lie on each side of the median.")
    z, found, expected = test
    summary = f"there are {count(found, 'run')}, where chance would give {expected:,.0f}"
    values = {"runs": found, "expected": expected}
    return Measurement(
        z, two_sided(z), abs(1 - found / expected), summary, values, "about the median", informational=_short_panel(fit)
    )


@check(
    "independence",
    "Difference-sign",
    asks="Do the residuals rise as often as they fall?",
    advice="Add the missing trend. The test is blind to cycles, so a pass says little.",
    needs=[residuals, neighbours],
    calibrated=supporting(),
    textbook=AT_ALPHA,
    r="randtests::difference.sign.test(e)",
    reference="Moore and Wallis (1943)",
)
def difference_sign(fit: Fit) -> Measurement:
    """The z of the number of rises between neighbours."""
    follows = fit.timeline.follows
    steps = np.diff(fit.residuals)[follows]
    steps = steps[np.abs(steps) > 1e-11 * fit.sigma]
    rises, stretches = int(np.sum(steps > 0)), int(np.sum(np.diff(follows.astype(np.int8), prepend=0) == 1))
    z = (rises - len(steps) / 2) / np.sqrt((len(steps) + 2 * stretches) / 12)
    return Measurement(z, two_sided(z), summary=f"the residuals rise in {rises:,} of {len(steps):,} steps")
