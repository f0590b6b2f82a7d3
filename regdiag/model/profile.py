"""What several checks and figures need to know about the predictors and residuals."""

import numpy as np

from regdiag.data.cells import Labels
from regdiag.formula.invert import Inverse
from regdiag.model.design import Variable, groups_of
from regdiag.model.fit import Fit, shared
from regdiag.records.frozen import Distribution
from regdiag.stats.describe import Bins, stable_order
from regdiag.stats.recursive import recursive_residuals

TEMPER = 3.0


@shared
def binned(fit: Fit) -> list[tuple[Variable, Bins]]:
    return [(variable, Bins.of(variable.values)) for variable in fit.design.numeric]


@shared
def rounded_fitted(fit: Fit) -> np.ndarray:
    """Fitted values on a scale of their own, rounded so that rows with equal predictors tie exactly."""
    span = np.ptp(fit.fitted)
    return np.round((fit.fitted - fit.fitted.min()) / span, 12) if span > 0 else np.zeros(fit.n)


@shared
def fitted_bins(fit: Fit) -> Bins:
    return Bins.of(rounded_fitted(fit))


@shared
def fitted_order(fit: Fit) -> np.ndarray:
    return stable_order(rounded_fitted(fit))[0]


@shared
def sorted_residuals(fit: Fit) -> np.ndarray:
    return np.sort(fit.residuals)


@shared
def tempered(fit: Fit) -> np.ndarray:
    """Residuals with the wildest pulled in, so that a few rows of a long tail cannot pass for a pattern."""
    ordered = sorted_residuals(fit)
    low, lower, middle, upper, high = ordered[(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * fit.n).astype(int)]
    reach = TEMPER * (upper - lower) / 1.349
    clipped = np.clip(fit.residuals, min(middle - reach, low), max(middle + reach, high))
    clipped -= fit.basis @ (clipped @ fit.basis)
    return np.asarray(clipped) if clipped @ clipped > 1e-12 * fit.sse else fit.residuals


@shared
def recursive_in_time(fit: Fit) -> np.ndarray:
    return recursive_residuals(fit.basis, fit.residuals, np.arange(fit.n))


@shared
def has_lagged_response(fit: Fit) -> bool:
    """By the formula, or by a column that turns out to be the response shifted."""
    design, timeline = fit.design, fit.design.timeline
    formula = design.blueprint.formula
    target = Inverse(formula.response).target
    if any(column in target.columns and lag for atom in formula.atoms for column, lag in atom.reads):
        return True
    if timeline is None or timeline.repeats:
        return False
    head = np.arange(min(fit.n, 200))
    responses = [design.y[head], design.scope.numbers(target)[head]]
    for lag in {1, 2, 3, 4, timeline.season}:
        before = timeline.earlier(lag, head)
        later, before = head[before >= 0], before[before >= 0]
        for response in responses if len(later) > 4 else []:
            tolerance = 1e-3 * response.std()
            if any(np.abs(x.values[later] - response[before]).max() < tolerance for x in design.numeric):
                return True
    return False


@shared
def distributions(fit: Fit) -> dict[str, Distribution]:
    """Each numeric predictor over the development rows. The calendar's own terms always leave their range."""
    found = {}
    for variable, bins in binned(fit):
        if variable.node.columns:
            tenths = bins.coarse(10)
            found[variable.node.source] = Distribution(
                low=bins.low,
                high=float(bins.tops[-1]),
                mean=float(variable.values.mean()),
                sd=float(variable.values.std(ddof=1)),
                cuts=bins.tops[np.flatnonzero(np.diff(tenths))].tolist(),
                shares=(np.bincount(tenths, bins.counts) / fit.n).tolist(),
            )
    return found


def autocorrelations(fit: Fit, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the residuals at lags 1 to `lags`, between true neighbours only, and the number of pairs at each."""
    e = fit.residuals - fit.residuals.mean()
    products = [
        (e[later] @ e[earlier], len(e[later])) for later, earlier in map(fit.timeline.pairs, range(1, lags + 1))
    ]
    sums, pairs = np.array(products).T
    return sums / (e @ e), pairs


@shared
def orderings(fit: Fit) -> dict[str, np.ndarray | Labels]:
    """For each `order_by` column: the rows in its order or, if it is categorical or coarse, its groups."""
    found: dict[str, np.ndarray | Labels] = {}
    for name in fit.plan.data.order_by:
        values = fit.design.column(name)
        if isinstance(values, Labels) or len(np.unique(values)) <= min(12, fit.n / 4):
            found[name] = groups_of(fit.design, name)
        else:
            # Ties are broken at random: the file's own order could carry some other pattern.
            shuffled = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))
            found[name] = shuffled[np.argsort(values[shuffled], kind="stable")]
    return found
