"""Does the formula have the right shape?"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Annotated

import numpy as np
from msgspec import Meta

from regdiag.checks.declare import check, predictors, residuals
from regdiag.checks.scan import (
    SHARE,
    Candidate,
    classical_only,
    confirmed,
    if_small,
    measured,
    ranked,
    robust_form,
    testable,
)
from regdiag.data.cells import Labels
from regdiag.errors import NotApplicable
from regdiag.formula.tree import Node
from regdiag.model.design import Variable
from regdiag.model.fit import Fit
from regdiag.model.profile import binned, fitted_bins, fitted_order, tempered
from regdiag.records.measurement import Measurement
from regdiag.records.rules import AT_ALPHA, deciding, supporting
from regdiag.records.wording import number, percent
from regdiag.stats.describe import Bins, between_groups, largest
from regdiag.stats.linear import blocks, standardised
from regdiag.stats.recursive import recursive_residuals
from regdiag.stats.tails import chi2_tail, f_ratio, f_tail, two_sided

ADVICE = "Add the missing curve or interaction, or transform the predictor or the response."
SHARES = {"square": 0.42, "product": 0.40, "cube": 0.08, "fitted": 0.06, "steps": 0.04}
ROWS_FOR_SHAPES = 200
MAX_CELLS = 200
Powers = Annotated[
    tuple[Annotated[int, Meta(ge=2, le=6)], ...],
    Meta(min_length=1, max_length=5, description="Powers of the fitted values to add."),
]


@check(
    "linearity",
    "Missing curve or interaction",
    asks="Would a curve in one predictor, or a product of two, explain part of the residuals?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=deciding(warn_p=0.02, warn_effect=0.01, fail_p=0.01, fail_effect=0.02),
    textbook=supporting(),
    effect=SHARE,
    r="anova(m, update(m, . ~ . + term))",
)
def curvature(fit: Fit) -> Measurement:
    """F tests for adding, one at a time, each square, cube and pairwise product, the squared fitted value and,
    from 200 rows, a step at each decile of a predictor. Residuals are first clipped at three robust standard errors.
    """
    e = tempered(fit)
    screened = [*_powers(fit, e), *_products(fit, e), *_group_products(fit, e), *_steps(fit, e)]
    first, *others = ranked(screened, SHARES, "No curve or interaction can be added to these predictors.")
    tests = [confirmed(fit, each) for each in [first, *(each for each in others[:4] if each.p * each.tried < 0.5)]]
    if not any(tests):
        raise NotApplicable("No curve or interaction can be added to these predictors.")
    best = min(filter(None, tests), key=lambda candidate: candidate.rank)
    return measured(
        best,
        f"{best.values['shape']} would explain {percent(best.effect)} of the residual variance",
        f"strongest of the added terms{robust_form(fit)}",
        if_small(fit, lambda r: f"a curve holding {percent(r**2)} of the residual variance"),
    )


def _described(family: str, shape: str, *nodes: Node) -> dict[str, object]:
    return {
        "kind": family,
        "shape": shape.format(*(node.label for node in nodes)),
        "variables": [n.source for n in nodes],
    }


def _power(fit: Fit, x: np.ndarray, degree: int) -> np.ndarray:
    z = standardised(x)
    z *= z if degree == 2 else z * z
    return fit.whitening.apply(z)


def _powers(fit: Fit, e: np.ndarray) -> Iterator[Candidate]:
    wanted = [
        (family, _described(family, shape, variable.node), partial(_power, fit, variable.values, degree))
        for variable, bins in binned(fit)
        for family, shape, degree in (("square", "a curve in {}", 2), ("cube", "an S-shaped curve in {}", 3))
        if len(bins.counts) > degree
    ]
    if len(fit.design.blueprint.terms) > 1 and len(fitted_bins(fit).counts) > 2:
        wanted.append(
            ("fitted", _described("fitted", "a curve in the fitted value"), partial(_power, fit, fit.fitted, 2))
        )
    total, together = float(e @ e), max(4, fit.k // 4)
    for start in range(0, len(wanted), together):
        batch = wanted[start : start + together]
        columns = np.empty((len(batch), fit.n))
        for column, (_, _, build) in zip(columns, batch, strict=True):
            column[:] = build()
        sizes = np.einsum("ij,ij->i", columns, columns)
        fresh = sizes - np.sum((columns @ fit.basis) ** 2, axis=1)
        for (family, values, build), size, room, score in zip(batch, sizes, fresh, columns @ e, strict=True):
            if room > 1e-10 * size:
                f = f_ratio(score**2 / room, 1, total - score**2 / room, fit.df_resid - 1)
                yield Candidate(family, f, f_tail(f, 1, fit.df_resid - 1), score**2 / room / total, values, build)


def _screened(fit: Fit, gain: float, df: int, e: np.ndarray) -> tuple[float, float, float]:
    """A rough test, good enough to choose what to test exactly."""
    total = float(e @ e)
    return gain, chi2_tail(gain / total * fit.df_resid, df), gain / total


def _products(fit: Fit, e: np.ndarray) -> Iterator[Candidate]:
    """All pairs at once from X'diag(e)X; only the strongest go on."""
    variables = fit.design.numeric
    if len(variables) < 2:
        return
    means, scales = (np.array([f(variable.values) for variable in variables])[:, None] for f in (np.mean, np.std))
    scores, cross, fourth = np.zeros((3, len(variables), len(variables)))
    pull = fit.whitening.apply(e) * np.sqrt(fit.whitening.typical_variance if fit.design.weights is not None else 1)
    for block in blocks(fit.n, len(variables)):
        z = (np.stack([variable.values[block] for variable in variables]) - means) / np.where(scales > 0, scales, 1)
        scores += (z * pull[block]) @ z.T
        cross += z @ z.T
        z *= z
        fourth += z @ z.T
    one, other = np.triu_indices(len(variables), 1)
    gains = (scores**2 / np.maximum(fourth - cross**2 / fit.n, 1e-9))[one, other]
    top = largest(gains, 3)

    def build(a: Variable, b: Variable) -> np.ndarray:
        return fit.whitening.apply(standardised(a.values) * standardised(b.values))

    for place, pair in enumerate(top):
        a, b = variables[one[pair]], variables[other[pair]]
        values = _described("product", "an interaction of {} and {}", a.node, b.node)
        others = (len(gains) - len(top)) * (place == 0)
        yield Candidate("product", *_screened(fit, gains[pair], 1, e), values, partial(build, a, b), 1 + others)


def _dummies(fit: Fit, codes: np.ndarray, x: np.ndarray | None = None) -> np.ndarray:
    columns = np.zeros((fit.n, int(codes.max()) + 1), order="F")
    columns[np.arange(fit.n), codes] = 1 if x is None else standardised(x)
    return fit.whitening.apply(columns)


def _group_products(fit: Fit, e: np.ndarray) -> Iterator[Candidate]:
    """A slope for each level of a factor, and a mean for each cell of two. A panel's own entities are left out."""
    factors: dict[Node, Labels] = {
        atom: labels
        for atom, labels in fit.design.factors.items()
        if fit.plan.data.entity not in atom.columns and len(labels.levels) <= min(MAX_CELLS, fit.df_resid / 4)
    }
    for atom, labels in factors.items():
        codes, counts = labels.codes.astype(np.intp), np.bincount(labels.codes)
        for variable in fit.design.numeric:
            x = variable.values - (np.bincount(codes, variable.values) / counts)[codes]
            spread = np.bincount(codes, x * x)
            gain = np.sum(np.bincount(codes, x * e) ** 2 / np.where(spread > 1e-12 * spread.sum(), spread, np.inf))
            values = _described("product", "a different slope on {} for each {}", variable.node, atom)
            build = partial(_dummies, fit, labels.codes, variable.values)
            yield Candidate("product", *_screened(fit, gain, len(counts) - 1, e), values, build)
    for (one, first), (other, second) in combinations(factors.items(), 2):
        if len(first.levels) * len(second.levels) <= min(MAX_CELLS, fit.df_resid / 4):
            cells = first.codes * len(second.levels) + second.codes
            gain = np.sum(np.bincount(cells, e) ** 2 / np.maximum(np.bincount(cells), 1))
            df = (len(first.levels) - 1) * (len(second.levels) - 1)
            values = _described("product", "an interaction of {} and {}", one, other)
            yield Candidate("product", *_screened(fit, gain, df, e), values, partial(_dummies, fit, cells))


def _steps(fit: Fit, e: np.ndarray) -> Iterator[Candidate]:
    def build(bins: Bins) -> np.ndarray:
        return _dummies(fit, bins.coarse(10)[bins.codes])

    for variable, bins in binned(fit) if fit.df_resid >= ROWS_FOR_SHAPES else []:
        if (tenths := bins.coarse(10)).max() >= 4:
            f, p, _ = between_groups(np.bincount(tenths, bins.sums(e)), np.bincount(tenths, bins.counts), float(e @ e))
            values = _described("steps", "a flexible curve in {}", variable.node)
            yield Candidate("steps", f, p, (f - 1) * tenths.max() / fit.n, values, partial(build, bins))


@check(
    "linearity",
    "Bend in a tail",
    asks="Does the model miss where a predictor is at its highest or lowest?",
    advice="Add a hinge or a spline, or do not use the model in that part of the range.",
    needs=[residuals, predictors],
    calibrated=deciding(warn_p=0.002, warn_effect=0.35, fail_p=0.001, fail_effect=0.5),
    textbook=supporting(),
    effect="mean miss, in residual standard errors",
    r="anova(m, update(m, . ~ . + I(x > quantile(x, 0.98))))",
)
def tail_bend(fit: Fit) -> Measurement:
    """F tests for a shift in the top and the bottom 2% of each predictor (at least ten rows), on clipped residuals.
    A miss there is lost in any average over the whole sample, yet that is where stress scenarios go.
    """
    if fit.df_resid < ROWS_FOR_SHAPES:
        raise NotApplicable(f"Tails are examined from {ROWS_FOR_SHAPES} degrees of freedom.")
    e, screened = tempered(fit), []
    sigma, least = np.sqrt(e @ e / fit.df_resid), max(10, 0.0199 * fit.n)

    def build(bins: Bins, chosen: np.ndarray) -> np.ndarray:
        return fit.whitening.apply(np.isin(np.arange(len(bins.counts)), chosen)[bins.codes] * 1.0)

    for variable, bins in binned(fit):
        sums, places = bins.sums(e), np.arange(len(bins.counts))
        for side, inwards in (("lowest", places), ("highest", places[::-1])) if len(places) > 4 else ():
            chosen = inwards[: np.searchsorted(np.cumsum(bins.counts[inwards]), least) + 1]
            if (rows := bins.counts[chosen].sum()) <= 0.1 * fit.n:
                miss = sums[chosen].sum() / rows
                values = {
                    "variables": [variable.node.source],
                    "label": variable.label,
                    "side": side,
                    "share": rows / fit.n,
                    "miss": miss / sigma,
                }
                p = two_sided(miss * np.sqrt(rows) / sigma)
                screened.append(Candidate("tail", 0, p, abs(miss) / sigma, values, partial(build, bins, chosen)))
    nothing = "The model has no continuous predictor."
    if (best := confirmed(fit, ranked(screened, {"tail": 1}, nothing)[0])) is None:
        raise NotApplicable(nothing)
    found = best.values
    summary = (
        f"in the {found['side']} {percent(found['share'])} of {found['label']}, the model "
        f"{'under' if found['miss'] > 0 else 'over'}-predicts by {number(abs(found['miss']), 2)} standard errors"
    )
    return Measurement(
        best.statistic, best.p, abs(found["miss"]), summary, found, robust_form(fit)[2:], tried=best.tried
    )


@check(
    "linearity",
    "RESET",
    asks="Do powers of the fitted values explain part of the residuals?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=supporting(material=0.02),
    textbook=AT_ALPHA,
    effect=SHARE,
    r="lmtest::resettest(m, power = 2)",
    reference="Ramsey (1969)",
)
def reset(fit: Fit, *, powers: Powers = (2,)) -> Measurement:
    """The F for adding powers of the fitted values; the Wald form under a robust covariance."""
    if not fit.design.numeric:
        raise NotApplicable("The model has only categorical predictors.")
    # Centring changes nothing if the lower powers are in the model, and it keeps the digits that statsmodels loses.
    centred = fit.intercept and sorted(powers) == list(range(2, len(powers) + 2))
    z = standardised(fit.fitted) if centred else fit.fitted / np.abs(fit.fitted).max()
    tests = fit.addition(fit.whitening.apply(np.stack([z**power for power in powers]).T))
    if tests is None or np.isnan(tests[1].p):
        raise NotApplicable("Powers of the fitted values add nothing to these predictors.")
    test = tests[1]
    summary = f"a curve in the fitted value would explain {percent(test.share)} of the residual variance"
    return Measurement(
        test.f, test.p, test.share, summary, variant=f"powers {', '.join(map(str, powers))}{robust_form(fit)}"
    )


@check(
    "linearity",
    "Rainbow",
    asks="Does the model fit the middle of its range better than the whole?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=supporting(material=1.5),
    textbook=AT_ALPHA,
    effect="variance ratio",
    r="lmtest::raintest(m, order.by = fitted(m))",
    reference="Utts (1982)",
)
def rainbow(fit: Fit) -> Measurement:
    """Refits on the middle half of the rows, in order of fitted value."""
    start, size = -(-(fit.n + 3) // 4) - 1, fit.n // 2
    sse, rank = fit.moments_of(np.sort(fitted_order(fit)[start : start + size])).refit()
    if size - rank < 2:
        raise NotApplicable("Half of the rows are too few to refit the model.")
    df = fit.df_resid - (size - rank)
    f = f_ratio(fit.sse - sse, df, sse, size - rank)
    summary = f"the residual variance at the ends of the range is {number(f, 2)} times that in the middle"
    return Measurement(
        f, f_tail(f, df, size - rank), f, summary, variant="fitted order", informational=classical_only(fit)
    )


@check(
    "linearity",
    "Harvey-Collier",
    asks="Do prediction errors lean one way as the fitted value rises?",
    advice=ADVICE,
    needs=[residuals, predictors],
    calibrated=supporting(material=0.2),
    textbook=AT_ALPHA,
    effect="mean error, in standard deviations",
    r="lmtest::harvtest(m, order.by = fitted(m))",
    reference="Harvey and Collier (1977)",
)
def harvey_collier(fit: Fit) -> Measurement:
    """The t test that the recursive residuals, in order of fitted value, have mean zero."""
    errors = testable(recursive_residuals(fit.basis, fit.residuals, fitted_order(fit)))
    lean = abs(errors.mean()) / errors.std(ddof=1)
    t = lean * np.sqrt(len(errors))
    summary = f"the recursive residuals average {number(lean, 2)} standard deviations from zero"
    return Measurement(
        t, two_sided(t, len(errors) - 1), lean, summary, variant="fitted order", informational=classical_only(fit)
    )
