"""Transforms that learn from the development rows: scaling, orthogonal polynomials and splines, as in R."""

import numpy as np
from scipy.interpolate import BSpline

from regdiag.errors import InputError
from regdiag.formula.tree import Node


def width(node: Node) -> int:
    options = node.options
    return int(options.get("df") or options["degree"])


def learn(node: Node, x: np.ndarray) -> list[float]:
    needed = 2 if node.calls("scale", "center") else width(node) + 1
    if len(np.unique(x[:10_000])) < needed and len(np.unique(x)) < needed:
        raise InputError(f"{node.source} needs at least {needed} different values in the development rows.")
    if node.calls("scale", "center"):
        return [float(x.mean()), float(x.std(ddof=1)) if node.calls("scale") else 1.0]
    if node.calls("poly"):
        return [] if node.options["raw"] else _recurrence(x, width(node))
    inner = width(node) - (node.options["degree"] if node.calls("bs") else 1)
    knots = np.quantile(x, np.linspace(0, 1, inner + 2))
    if np.any(np.diff(knots) == 0):
        raise InputError(f"{node.source} has too many tied values for that many knots. Lower df.")
    return list(knots.tolist())


def apply(node: Node, state: list[float], x: np.ndarray) -> np.ndarray:
    """A basis has its columns along a new last axis."""
    if node.calls("scale", "center"):
        return (x - state[0]) / state[1]
    if node.calls("poly"):
        return x[..., None] ** np.arange(1, width(node) + 1) if node.options["raw"] else _polynomials(x, state)
    degree = node.options.get("degree", 3)
    knots = np.pad(state, degree, mode="edge")
    weights = np.eye(len(knots) - degree - 1)[:, 1:]
    if node.calls("bs"):
        return np.asarray(BSpline(knots, weights, degree)(x))
    curvature_at_ends = BSpline(knots, weights, 3)([state[0], state[-1]], nu=2)
    natural = BSpline(knots, weights @ np.linalg.qr(curvature_at_ends.T, mode="complete").Q[:, 2:], 3)
    inside = np.clip(x, state[0], state[-1])
    return np.asarray(natural(inside) + (x - inside)[..., None] * natural(inside, nu=1))


def _recurrence(x: np.ndarray, degree: int) -> list[float]:
    """The first norm, then a centre and a norm for each degree."""
    state = [float(np.sqrt(len(x)))]
    before, current = np.zeros_like(x), np.full_like(x, 1 / state[0])
    for _ in range(degree):
        centre = float(x @ current**2)
        following = (x - centre) * current - state[-1] * before
        state += [centre, float(np.linalg.norm(following))]
        before, current = current, following / state[-1]
    return state


def _polynomials(x: np.ndarray, state: list[float]) -> np.ndarray:
    columns = [np.zeros_like(x), np.full_like(x, 1 / state[0])]
    for last_norm, centre, norm in zip(state[:-1:2], state[1::2], state[2::2], strict=True):
        columns.append(((x - centre) * columns[-1] - last_norm * columns[-2]) / norm)
    return np.stack(columns[2:], axis=-1)
