"""Is the spread of the errors the same everywhere?"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from regdiag.checks.declare import Lags, check, neighbours, predictors, residuals
from regdiag.checks.scan import Candidate, if_small, measured, ranked, serial_lags
from regdiag.errors import NotApplicable
from regdiag.model.fit import Fit, shared
from regdiag.model.profile import binned, fitted_bins, fitted_order, tempered
from regdiag.records.measurement import Measurement
from regdiag.records.rules import AT_ALPHA, deciding, supporting
from regdiag.records.wording import number, percent
from regdiag.stats.describe import Bins, between_groups
from regdiag.stats.linear import blocks, explained, standardised
from regdiag.stats.tails import chi2_tail, f_ratio, f_tail
from regdiag.stats.unit_root import lag_gram, runs_unbroken

ADVICE = "Weight the rows, transform the response, or declare robust (HC3) standard errors."
SHARES = {"trend": 0.76, "ends": 0.16, "steps": 0.08}
RATIO = "spread ratio"
# White's regression costs rows x products², and past this the fitted-value form takes over.
WHITE_BUDGET = 3e10
WHITE_PRODUCTS = 1500


def _differs(ratio: float) -> str:
    return f"by {percent(ratio - 1)}" if ratio < 1.95 else f"by a factor of {number(ratio, 2)}"


@check(
    "heteroscedasticity",
    "Changing spread",
    asks="Does the size of the errors change with a predictor, the fitted value, time or a group?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=deciding(warn_p=0.02, warn_effect=1.25, fail_p=0.005, fail_effect=1.5),
    textbook=supporting(),
    effect=RATIO,
    r="anova(lm(abs(e) - mean(sign(e)) * e ~ rank(x)))",
    reference="Glejser (1969), corrected for skewness as in Im (2000)",
)
def spread_scan(fit: Fit) -> Measurement:
    """F tests of the absolute clipped residuals against the rank of each variable, its distance from the middle
    rank and, from 200 rows, its deciles; and between the groups of each factor. The effect is the ratio of mean
    absolute residuals between the widest and the narrowest part.
    """
    e = tempered(fit) / np.sqrt(fit.room)
    pinned = np.isinf(fit.room)
    score, sizes = np.abs(e) - np.sign(e).mean() * e, np.abs(fit.standardised)
    score[pinned], sizes[pinned] = score.mean(), sizes.mean()
    score = standardised(score)
    axes = [(variable.node.source, variable.label, bins) for variable, bins in binned(fit)]
    axes += [("(fitted)", "the fitted value", fitted_bins(fit))] * (len(fit.design.blueprint.terms) > 1)
    timeline, groups = (
        fit.design.timeline,
        {(atom.source, atom.label): labels for atom, labels in fit.design.factors.items()},
    )
    if timeline:
        axes.append(("trend()", "time", Bins.of(timeline.periods)))
        if timeline.entities and not any(label == fit.plan.data.entity for _, label in groups):
            groups["(entity)", str(fit.plan.data.entity)] = timeline.entities
    screened = [each for axis in axes for each in _along(fit, *axis, score, sizes)]
    for (source, label), labels in groups.items():
        counts = np.bincount(labels.codes)
        f, p, _ = between_groups(np.bincount(labels.codes, score), counts, float(score @ score))
        values = {"kind": "groups", "variable": source, "label": label, "where": f"between the groups of {label}"}
        screened.append(Candidate("trend", f, p, _group_ratio(np.bincount(labels.codes, sizes), counts, sizes), values))
    best = ranked(screened, SHARES, "The model has nothing along which the spread could change.")[0]
    return measured(
        best,
        f"the spread of the errors differs {_differs(best.effect)} {best.values['where']}",
        "strongest of the variables and shapes",
        if_small(fit, lambda r: f"a spread that changes by a factor of {number(np.exp(2.2 * r), 2)}"),
    )


def _along(fit: Fit, source: str, label: str, bins: Bins, score: np.ndarray, sizes: np.ndarray) -> Iterator[Candidate]:
    if len(bins.counts) < 2:
        return
    sums, spread, ranks, counts = bins.sums(score), bins.sums(sizes), bins.ranks, bins.counts
    quarters = bins.coarse(4)
    ends = (quarters == 0) | (quarters == quarters.max())
    shapes = [("trend", ranks, quarters == 0, quarters == quarters.max(), f"between low and high values of {label}")]
    if quarters.max() >= 2:
        shapes.append(("ends", (ranks - 0.5) ** 2, ends, ~ends, f"between the middle and the ends of {label}"))
    strongest = 0.0
    for family, pattern, one, other, where in shapes:
        pattern = pattern - pattern @ counts / fit.n
        gain = (pattern @ sums) ** 2 / (pattern**2 @ counts)
        f, strongest = f_ratio(gain, 1, fit.n - gain, fit.n - 2), max(strongest, gain)
        low, high = sorted(max(spread[part].sum() / counts[part].sum(), 1e-6) for part in (one, other))
        where = "between the early and the late periods" if (family, label) == ("trend", "time") else where
        yield Candidate(
            family,
            f,
            f_tail(f, 1, fit.df_resid),
            high / low,
            {"kind": family, "variable": source, "label": label, "where": where},
        )
    if fit.df_resid >= 200 and (tenths := bins.coarse(10)).max() >= 4:
        counts = np.bincount(tenths, counts)
        f, p, _ = between_groups(np.bincount(tenths, sums), counts, fit.n)
        simpler_will_do = strongest > 0.7 * np.sum(np.bincount(tenths, sums) ** 2 / counts)
        values = {"kind": "steps", "variable": source, "label": label, "where": f"across the range of {label}"}
        yield Candidate(
            "steps", f, 1 if simpler_will_do else p, _group_ratio(np.bincount(tenths, spread), counts, sizes), values
        )


def _group_ratio(sums: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> float:
    """Widest over narrowest, after shrinking small groups towards the mean and ignoring the outer 2% of rows."""
    means, counts = sums[counts > 0] / counts[counts > 0], counts[counts > 0]
    overall, n = float(means @ counts / counts.sum()), counts.sum()
    between = counts @ (means - overall) ** 2
    noise = max(sizes @ sizes - n * overall**2 - between, 0) / max(n - len(counts), 1)
    real = max(between - noise * (len(counts) - 1), 0) / n
    shrunk = overall + (means - overall) * real / np.maximum(real + noise / counts, 1e-300)
    order = np.argsort(shrunk)
    low, high = shrunk[order][np.searchsorted(np.cumsum(counts[order]), [0.02 * n, 0.98 * n])]
    return float(high / max(low, 1e-6))


@shared
def _squares(fit: Fit) -> np.ndarray:
    """Squared residuals over their mean, less one."""
    return np.asarray(fit.residuals**2 / (fit.sse / fit.n) - 1)


def _variance_test(gain: float, total: float, n: int, df: int, variant: str, studentize: bool = True) -> Measurement:
    """The effect is the ratio of spreads between the top and bottom quarter that the explained variance implies."""
    if df < 1 or total < 1e-12:
        raise NotApplicable("The predictors leave nothing for the variance to depend on.")
    statistic = n * gain / total if studentize else gain / 2
    ratio = float(np.exp(1.27 * np.sqrt(np.log1p(max(gain - df * total / n, 0) / n))))
    return Measurement(
        statistic, chi2_tail(statistic, df), ratio, f"the spread differs {_differs(ratio)}", {"df": df}, variant
    )


@check(
    "heteroscedasticity",
    "Breusch-Pagan",
    asks="Is the error variance a linear function of the predictors?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=supporting(material=1.5),
    textbook=AT_ALPHA,
    effect=RATIO,
    r="lmtest::bptest(m)",
    reference="Breusch and Pagan (1979); Koenker (1981)",
)
def breusch_pagan(
    fit: Fit,
    *,
    studentize: Annotated[
        bool, Meta(description="false gives the original form, half the explained sum of squares.")
    ] = True,
) -> Measurement:
    """nR² of the squared residuals on a constant and the design. It sees only linear patterns."""
    # The model's own basis serves; statsmodels would factorise the design again.
    squares, means = _squares(fit), fit.basis.sum(axis=0) / np.sqrt(fit.n)
    gain, rank = explained(np.eye(fit.k) - np.outer(means, means), squares @ fit.basis)
    variant = "Koenker's studentised form" if studentize else "original form, ESS/2"
    return _variance_test(gain, float(squares @ squares), fit.n, rank, variant, studentize)


@check(
    "heteroscedasticity",
    "White",
    asks="Does the error variance depend on the predictors, their squares or their products?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=supporting(material=1.5),
    textbook=AT_ALPHA,
    effect=RATIO,
    r="lmtest::bptest(m, ~ squares and products)",
    reference="White (1980)",
)
def white(fit: Fit) -> Measurement:
    """nR² of the squared residuals on the design, its squares and its products. If those would use half the rows,
    number over 1,500, or make rows × products² exceed 3e10, the fitted value and its square stand in.
    """
    squares = _squares(fit)
    constant = np.ptp(fit.basis[:, 0]) < 1e-9 * abs(fit.basis[0, 0])
    columns = fit.basis[:, int(constant) :]
    products = (columns.shape[1] + 1) * (columns.shape[1] + 2) // 2
    if products <= WHITE_PRODUCTS and fit.n * products**2 <= WHITE_BUDGET:
        gain, df = _quadratic_regression(columns, squares)
        if df < fit.n / 2:
            return _variance_test(gain, float(squares @ squares), fit.n, df, "all squares and products")
    gain, df = _quadratic_regression(standardised(fit.fitted)[:, None] / np.sqrt(fit.n), squares)
    return _variance_test(
        gain, float(squares @ squares), fit.n, df, "fitted-value form: too many products for this sample"
    )


def _quadratic_regression(columns: np.ndarray, centred: np.ndarray) -> tuple[float, int]:
    """The sum of squares that a full quadratic in unit-length columns explains, by blocks of rows."""
    n, width = len(columns), columns.shape[1] + 1
    size = width * (width + 1) // 2
    gram = np.zeros((size + 1, size + 1))
    for block in blocks(n, size):
        terms = np.empty((size + 1, block.stop - block.start))
        terms[0], terms[1:width], terms[size] = 1, columns[block].T * np.sqrt(n), centred[block]
        start = width
        for first in range(1, width):
            np.multiply(terms[first], terms[first:width], out=terms[start : start + width - first])
            start += width - first
        gram += terms @ terms.T
    scales = np.sqrt(np.maximum(gram.diagonal()[:size], 1e-9 * n))
    gain, rank = explained(gram[:size, :size] / np.outer(scales, scales), gram[:size, size] / scales)
    return gain, rank - 1


@check(
    "heteroscedasticity",
    "Goldfeld-Quandt",
    asks="Is the error variance the same at low and at high fitted values?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=supporting(material=1.5),
    textbook=AT_ALPHA,
    effect=RATIO,
    r='lmtest::gqtest(m, fraction = 0.2, order.by = fitted(m), alternative = "two.sided")',
    reference="Goldfeld and Quandt (1965)",
)
def goldfeld_quandt(fit: Fit) -> Measurement:
    """Refits on the lowest and the highest 40% of fitted values, and compares the residual variances, two-sided."""
    order = fitted_order(fit)
    low, high = (fit.moments_of(np.sort(rows)) for rows in (order[: 2 * fit.n // 5], order[3 * fit.n // 5 :]))
    (sse_low, rank_low), (sse_high, rank_high) = low.refit(), high.refit()
    df_low, df_high = low.n - rank_low, high.n - rank_high
    if min(df_low, df_high) < 1 or min(sse_low, sse_high) < 1e-12 * fit.sse:
        raise NotApplicable("The two ends have too few rows, or too little variation, to refit the model.")
    f = sse_high / df_high / (sse_low / df_low)
    ratio = np.sqrt(max(f, 1 / f))
    p = 2 * min(f_tail(f, df_high, df_low), f_tail(1 / f, df_low, df_high))
    summary = f"the spread differs {_differs(ratio)} between low and high fitted values"
    return Measurement(f, p, ratio, summary, variant="fitted order, two-sided")


@check(
    "heteroscedasticity",
    "ARCH",
    asks="Do large errors cluster in time?",
    advice="Declare robust standard errors, and treat prediction intervals as too narrow in turbulent periods.",
    needs=[residuals, neighbours],
    calibrated=supporting(material=1.5),
    textbook=AT_ALPHA,
    effect=RATIO,
    r="lm on embed(e^2, lags + 1)",
    reference="Engle (1982)",
)
def arch_lm(fit: Fit, *, lags: Lags | None = None) -> Measurement:
    """(n − L)R² of the squared residuals on L of their own lags."""
    lags = lags or serial_lags(fit)
    if fit.n <= lags or (usable := runs_unbroken(fit.timeline.follows, lags)).sum() < lags + 4:
        raise NotApplicable(f"Too few unbroken stretches are long enough for {lags} lags.")
    gram, n = lag_gram(_squares(fit), lags, usable, [np.broadcast_to(1.0, fit.n)])
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / n
    gain, rank = explained(centred[:-1, :-1] / n, centred[:-1, -1] / np.sqrt(n))
    return _variance_test(gain, centred[-1, -1], n, rank, f"{lags} lags")
