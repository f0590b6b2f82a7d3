"""Recursive residuals in linear time. statsmodels loops over the rows in Python, and fails on a late dummy."""

import numpy as np
from scipy.linalg import lapack

from regdiag.stats.linear import take_rows, triangle_of

STAGE_CELLS = 2**16


def recursive_residuals(basis: np.ndarray, residuals: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The standardised one-step errors of the rows in `order`, from the first prefix of full rank onwards."""
    n, k = basis.shape

    def rows(start: int, stop: int) -> np.ndarray:
        return np.column_stack([take_rows(basis, order[start:stop]), residuals[order[start:stop]]])

    def absorb(triangle: np.ndarray, more: np.ndarray) -> np.ndarray:
        return triangle_of(np.vstack([triangle, more]))

    # Gallop, then bisect, to the last prefix that is still short of full rank.
    largest = max(STAGE_CELLS // k, 4 * k)
    triangle, seen, size, growing = absorb(np.zeros((k + 1, k + 1)), rows(0, k - 1)), k - 1, 1, True
    while size and seen < n:
        longer = absorb(triangle, rows(seen, seen + size))
        if lapack.dtrcon(longer[:k, :k])[0] > 1e-11:
            size, growing = size // 2, False
        else:
            triangle, seen = longer, seen + size
            size = min(2 * size, largest) if growing else size
    if seen >= n:
        return np.empty(0)
    triangle, seen = absorb(triangle, rows(seen, seen + 1)), seen + 1

    # Stages double in length, so that each is well conditioned against the rows before it.
    start, found = seen, [np.empty(0)]
    while seen < n:
        stage = rows(seen, seen + min(max(seen - start, 1), largest))
        scaled = stage[:, :k] @ lapack.dtrtri(triangle[:k, :k])[0]
        errors = stage[:, k] - scaled @ triangle[:k, k]
        found.append(_within_stage(scaled, errors))
        update = np.linalg.cholesky(np.eye(k) + scaled.T @ scaled)
        triangle[:k, k] = update.T @ triangle[:k, k] + lapack.dtrtrs(update, errors @ scaled, lower=1)[0]
        triangle[:k, :k] = update.T @ triangle[:k, :k]
        seen += len(stage)
    return np.concatenate(found)


def _within_stage(scaled: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """In a block, recursive residuals are the prediction errors whitened by the Cholesky factor of their covariance."""
    n, k = scaled.shape
    size = min(max(24, k), n)
    padding = -n % size
    z = np.concatenate([scaled, np.zeros((padding, k))]).reshape(-1, size, k)
    u = np.concatenate([errors, np.zeros(padding)]).reshape(-1, size, 1)
    across = np.ascontiguousarray(z.transpose(0, 2, 1))
    grams, scores = across @ z, across @ u
    gains = z @ np.linalg.inv(np.cumsum(grams, axis=0) - grams + np.eye(k))
    surprises = (u - gains @ (np.cumsum(scores, axis=0) - scores))[:, :, 0]
    # Bordering the covariance with the errors makes the factor's last row the answer.
    bordered = np.zeros((len(z), size + 1, size + 1))
    bordered[:, :size, :size] = gains @ across + np.eye(size)
    bordered[:, size, :size] = surprises
    bordered[:, size, size] = 1 + 2 * np.einsum("ij,ij->i", surprises, surprises)
    return np.asarray(np.linalg.cholesky(bordered)[:, size, :size].ravel()[:n])
