"""The distribution of the Durbin-Watson statistic, which statsmodels lacks."""

from functools import lru_cache

import numpy as np
from scipy import optimize, special

from regdiag.stats.linear import blocks

EXACT_ROWS = 3000
EXACT_BOUND_ROWS = 100


def probability_below(d: float, basis: np.ndarray, follows: np.ndarray) -> tuple[float, float]:
    """P(D < d) and P(D > d) under independent normal errors. `follows` says which adjacent rows are neighbours."""
    n, k = basis.shape
    if n > EXACT_ROWS:
        return _from_moments(d, *_moments(basis, follows), n - k)
    # D is a ratio of quadratic forms in M A M. The design's own directions are moved to -1, below all the rest.
    pulled = _difference_form(basis, follows)
    half = pulled - basis @ (basis.T @ pulled - np.eye(k)) / 2
    matrix = _difference_form(np.eye(n), follows) - half @ basis.T - basis @ half.T
    return _negative_probability(np.linalg.eigvalsh(matrix)[k:] - d)


@lru_cache(maxsize=64)
def bounds(n: int, k: int, level: float = 0.05) -> tuple[float, float]:
    """dL and dU for an unbroken series and a model of k coefficients with an intercept."""
    roots = 2 - 2 * np.cos(np.pi * np.arange(1, n) / n)

    def quantile(chosen: np.ndarray) -> float:
        a, b = _beta_shapes(chosen.sum(), chosen @ chosen, len(chosen))
        near = 4 * float(special.betaincinv(a, b, level))
        if n > EXACT_BOUND_ROWS:
            return near
        return float(optimize.brentq(lambda d: _negative_probability(chosen - d)[0] - level, 0, 4, xtol=1e-5))

    return quantile(roots[: n - k]), quantile(roots[k - 1 :])


def _difference_form(columns: np.ndarray, follows: np.ndarray) -> np.ndarray:
    steps = np.diff(columns, axis=0) * follows[:, None]
    result = np.zeros_like(columns)
    result[1:] += steps
    result[:-1] -= steps
    return result


def _moments(basis: np.ndarray, follows: np.ndarray) -> tuple[float, float]:
    """The traces of MA and of its square."""
    k = basis.shape[1]
    inner, chained = np.zeros((k, k)), 0.0
    for block in blocks(len(follows), k):
        steps = np.diff(basis[block.start : block.stop + 2], axis=0) * follows[block.start : block.stop + 1, None]
        own = steps[: block.stop - block.start]
        inner += own.T @ own
        chained += np.einsum("ij,ij->", steps[1:], steps[:-1])
    pairs, triples = follows.sum(), np.sum(follows[1:] & follows[:-1])
    trace = np.trace(inner)
    return 2 * pairs - trace, 4 * pairs + 2 * triples - 4 * (trace - chained) + np.sum(inner**2)


def _beta_shapes(trace: float, trace_of_square: float, df: int) -> tuple[float, float]:
    mean = trace / df / 4
    variance = 2 * (trace_of_square - trace**2 / df) / (df * (df + 2)) / 16
    size = mean * (1 - mean) / variance - 1
    return mean * size, (1 - mean) * size


def _from_moments(d: float, trace: float, trace_of_square: float, df: int) -> tuple[float, float]:
    a, b = _beta_shapes(trace, trace_of_square, df)
    return float(special.betainc(a, b, d / 4)), float(special.betaincc(a, b, d / 4))


def _negative_probability(weights: np.ndarray) -> tuple[float, float]:
    """P(Σ w χ²₁ < 0) and its complement, by Laplace inversion along the line through the saddle point."""
    if weights.sum() < 0:
        return _negative_probability(-weights)[::-1]
    if weights.min() > -1e-12:
        return 0.0, 1.0
    pole = -0.5 / weights.min()
    saddle = optimize.brentq(lambda s: np.sum(weights / (1 + 2 * s * weights)) + 1 / s, pole * 1e-12, pole * (1 - 1e-9))
    rates = 2 * weights / (1 + 2 * saddle * weights)
    width = 1 / np.sqrt(rates @ rates / 2 + 1 / saddle**2)
    # Substituting sinh makes the integrand die away fast, and the trapezoid rule is then exact to rounding.
    step = 0.1
    nodes = np.arange(0, 4 + 60 / min(len(weights), 60), step)
    heights = width * np.sinh(nodes)
    turns = np.outer(heights, np.append(rates, [1 / saddle, 1 / saddle]))
    integrand = np.exp(-np.log1p(turns**2).sum(axis=1) / 4) * np.cos(np.arctan(turns).sum(axis=1) / 2) * np.cosh(nodes)
    scale = np.exp(-np.log1p(2 * saddle * weights).sum() / 2) * width / saddle / np.pi
    below = float(np.clip(scale * step * (integrand.sum() - integrand[0] / 2), 0, 1))
    return below, 1 - below
