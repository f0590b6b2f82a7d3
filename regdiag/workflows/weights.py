"""Weights that even out the residuals' spread, written as an expression in the model's own columns."""

import math

import numpy as np

from regdiag.data.cells import Labels
from regdiag.formula.expressions import parse_expression
from regdiag.formula.tree import literal, quoted
from regdiag.model.fit import Fit
from regdiag.stats.describe import Bins

MAX_PARTS = 25


def constant(value: float, scale: float) -> str:
    """`value` to about a hundredth of `scale`."""
    return f"{round(value, 2 - math.floor(math.log10(scale or 1))) + 0.0:.12g}"


def weights_for(fit: Fit, source: str) -> tuple[str, int] | None:
    """The expression, and how many parameters went into it. `source` is the variable that the spread follows."""
    squares = fit.standardised**2
    factors = {
        atom.source: (atom.operands[0].source if atom.calls("C") else atom.source, labels)
        for atom, labels in fit.design.factors.items()
    }
    if source == "(entity)" and fit.timeline.entities:
        return _by_group(quoted(fit.plan.data.entity or ""), fit.timeline.entities.observed(), squares)
    if source in factors:
        return _by_group(*factors[source], squares)
    if source == "(fitted)":
        text, x = _fitted_text(fit), fit.fitted
    elif source == "trend()":
        text, x = source, fit.timeline.periods + 1.0
    else:
        text, x = source, fit.design.scope.numbers(parse_expression(source, str))
    return _by_number(text, x, squares) if text else None


def _by_group(text: str, groups: Labels, squares: np.ndarray) -> tuple[str, int] | None:
    if len(groups.levels) > MAX_PARTS:
        return None
    # Two imaginary rows of average variance keep a tiny group from getting an extreme weight.
    variances = (np.bincount(groups.codes, squares) + 2) / (np.bincount(groups.codes) + 2)
    parts = [
        f"{variance:.3g} * ({text} == {literal(level)})"
        for level, variance in zip(groups.levels, variances, strict=True)
    ]
    return f"1 / ({' + '.join(parts)})", len(parts) - 1


def _fitted_text(fit: Fit) -> str:
    blueprint, parts = fit.design.blueprint, []
    for coefficient, pieces in zip(fit.coefficients, blueprint.pieces, strict=True):
        factors = [f"{coefficient:.5g}"]
        for piece in pieces:
            atom = piece.atom
            if piece.index is None:
                factors.append(atom.source)
            elif atom.source in blueprint.levels:
                factors.append(f"({atom.source} == {literal(blueprint.levels[atom.source][piece.index])})")
            else:
                return ""
        parts.append(" * ".join(factors))
    return f"({' + '.join(parts).replace('+ -', '- ')})" if len(parts) <= MAX_PARTS else ""


def _by_number(text: str, x: np.ndarray, squares: np.ndarray) -> tuple[str, int]:
    """The best by BIC of a few shapes for the log variance, each fitted to the binned squared residuals."""
    bins, scale = Bins.of(x), float(x.std())
    at, variances = bins.sums(x) / bins.counts, np.maximum(bins.sums(squares) / bins.counts, 1e-6)
    low, *inner, high = (constant(value, scale) for value in np.quantile(x, [0.05, 0.2, 0.4, 0.5, 0.6, 0.8, 0.95]))
    held, within, middle = np.clip(at, float(low), float(high)), f"pmin(pmax({text}, {low}), {high})", inner.pop(2)

    def less(name: str) -> str:
        return f"({name} - {middle})".replace("- -", "+ ")

    shapes: list[dict[str, np.ndarray]] = [
        {less(text): at - float(middle)},
        {less(within): held - float(middle)},
        {less(within): held - float(middle), f"abs{less(within)}": np.abs(held - float(middle))},
        {f"({text} > {cut})": 1.0 * (at > float(cut)) for cut in dict.fromkeys(inner)},
        {
            f"({text} > {cut})": 1.0 * (at > float(cut))
            for cut in dict.fromkeys(constant(v, scale) for v in np.quantile(x, np.arange(1, 10) / 10))
        },
    ]
    if bins.low > 0 and float(middle) > 0:
        shapes.append({f"log({text} / {middle})": np.log(at / float(middle))})
    fits = [_log_variance(np.column_stack(list(shape.values())), variances, bins.counts) for shape in shapes]
    best = int(np.argmin([deviance + len(slopes) * np.log(len(x)) for slopes, deviance in fits]))
    exponent = " + ".join(f"{-slope:.3g} * {name}" for slope, name in zip(fits[best][0], shapes[best], strict=True))
    return f"exp({exponent.replace('+ -', '- ')})", len(shapes[best])


def _log_variance(columns: np.ndarray, variances: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Gaussian maximum likelihood by Fisher scoring: the slopes, and minus twice the log-likelihood."""
    scales = np.where(np.ptp(columns, axis=0) > 0, np.ptp(columns, axis=0), 1)
    design, roots = np.column_stack([np.ones(len(counts)), columns / scales]), np.sqrt(counts)
    solver, coefficients = np.linalg.pinv(design * roots[:, None]) * roots, np.zeros(design.shape[1])
    for _ in range(25):
        step = solver @ (variances * np.exp(-design @ coefficients) - 1)
        coefficients += step / max(1, np.abs(design @ step).max())
    logs = design @ coefficients
    return coefficients[1:] / scales, float(counts @ (logs + variances * np.exp(-logs)))
