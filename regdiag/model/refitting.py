"""What the coefficients would become if later rows were added, without needing the development rows again."""

from dataclasses import dataclass

import numpy as np

from regdiag.data.frame import Frame
from regdiag.formula.evaluate import Scope
from regdiag.model.prediction import Predictor
from regdiag.stats.linear import blocks, explained


@dataclass(frozen=True)
class Shift:
    labels: list[str]
    before: np.ndarray
    std_errors: np.ndarray
    pooled: np.ndarray
    alone: np.ndarray | None  # from the later rows only, where they are enough


def coefficient_shift(predictor: Predictor, design_root: np.ndarray, frame: Frame, rows: np.ndarray) -> Shift:
    """`design_root` times its transpose is the inverse of the development rows' X'X."""
    equation, k = predictor.equation, len(design_root)
    gram, score = np.zeros((k, k)), np.zeros(k)
    for block in blocks(len(rows), k):
        scope = Scope(frame, predictor.encoding.transforms, rows[block])
        mean, gradient, variance = predictor.linearised(scope)
        errors = scope.numbers(predictor.blueprint.formula.response) - mean
        usable = np.isfinite(errors)
        weights = usable * equation.sigma / np.sqrt(variance)
        columns = gradient @ design_root * weights[:, None]
        gram += columns.T @ columns
        score += np.where(usable, errors, 0) * weights @ columns
    before = np.asarray(equation.coefficients)
    enough = len(rows) >= 3 * k and explained(gram, score)[1] == k
    return Shift(
        predictor.blueprint.labels,
        before,
        np.linalg.norm(equation.covariance_root, axis=1),
        before + design_root @ np.linalg.solve(np.eye(k) + gram, score),
        before + design_root @ np.linalg.solve(gram, score) if enough else None,
    )
