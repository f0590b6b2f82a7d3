"""Transformations that make the errors independent with equal variance, so that one fit serves every estimator."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from regdiag.data.timeline import Timeline
from regdiag.errors import InputError
from regdiag.files import read_bytes
from regdiag.model.design import Design
from regdiag.stats.linear import blocks, explained, take_rows

MAX_OMEGA_ROWS = 5000


@dataclass(frozen=True)
class Whitening:
    """`apply` works on a vector or on each column of a matrix. The log-likelihood gains `log_jacobian`."""

    apply: Callable[[np.ndarray], np.ndarray]
    log_jacobian: float = 0.0
    typical_variance: float = 1.0
    rho: float | None = None


UNCHANGED = Whitening(lambda values: values)


def weighted(weights: np.ndarray) -> Whitening:
    roots = np.sqrt(weights)
    return Whitening(lambda values: (values.T * roots).T, float(np.log(roots).sum()), float(np.mean(1 / weights)))


def from_omega(path: str, design: Design) -> Whitening:
    """The file has a row and a column for each row of the data file, in that order, or for each row used."""
    read = len(design.specification.table.lines)
    if len(design.rows) > MAX_OMEGA_ROWS:
        raise InputError(f"A full error covariance is limited to {MAX_OMEGA_ROWS:,} rows. Use wls or ar1 instead.")
    omega = _read_matrix(path)
    places = design.frame.places[design.rows]
    if len(omega) not in (read, len(places)):
        raise InputError(f"The matrix in '{path}' has {len(omega):,} rows, but the data has {read:,}.")
    places = places if len(omega) == read else np.argsort(np.argsort(places))
    omega = omega[np.ix_(places, places)]
    try:
        if not np.allclose(omega, omega.T, rtol=1e-6, atol=1e-9 * np.abs(omega).max()):
            raise ValueError
        root = linalg.cholesky(omega, lower=True)
    except ValueError:
        raise InputError(
            f"The matrix in '{path}' is not symmetric and positive definite, as a covariance is."
        ) from None
    return Whitening(
        lambda values: linalg.solve_triangular(root, values, lower=True, check_finite=False),
        -float(np.log(root.diagonal()).sum()),
        float(omega.diagonal().mean()),
    )


def _read_matrix(path: str) -> np.ndarray:
    lines = [
        line.strip(b" ,;\t")
        for line in read_bytes(path, "omega file", 2**30).removeprefix(b"\xef\xbb\xbf").splitlines()
    ]
    # Semicolons between the numbers mean that commas are decimal marks.
    rows = [re.split(rb"[\s,;]+", line.replace(b",", b".") if b";" in line else line) for line in lines if line]
    size = len(rows[-1]) if rows else 0
    labelled = len(rows) == size + 1 or (size > 1 and (len(rows[0]) < size or rows[0][0] == b'""'))
    try:
        matrix = np.array([np.array(row[len(row) - len(rows) + labelled :], dtype=float) for row in rows[labelled:]])
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or size - len(matrix) > labelled:
        raise InputError(f"'{path}' should hold a square matrix of numbers, one row to a line.")
    return matrix


def autoregressive(timeline: Timeline, lag: int, basis: np.ndarray, residuals: np.ndarray) -> Whitening:
    """AR(1) errors by exact maximum likelihood, from the OLS fit. statsmodels' GLSAR is not ML, and loses a row."""
    before, distance = _predecessors(timeline, lag)
    n, k = basis.shape
    unit = residuals / np.linalg.norm(residuals)
    distances, counts = np.unique(distance, return_counts=True)
    moments = np.zeros((len(distances), 3, k + 1, k + 1))
    for group, each in zip(moments, distances, strict=True):
        rows = np.flatnonzero(distance == each)
        for block in blocks(len(rows), k):
            now, then = (np.column_stack([take_rows(basis, at), unit[at]]) for at in (rows[block], before[rows[block]]))
            group += [now.T @ now, now.T @ then + then.T @ now, then.T @ then]

    def weights(rho: float, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        carried = np.where(steps > 0, rho**steps, 0)
        return carried, (1 - rho**2) / (1 - carried**2)

    def deviance(rho: float) -> float:
        carried, precision = weights(rho, distances)
        gram = np.einsum("gp,gpij->ij", precision[:, None] * (-carried[:, None]) ** np.arange(3), moments)
        squares = gram[k, k] - explained(gram[:k, :k], gram[:k, k])[0]
        return float(n * np.log(max(squares, 1e-300)) - counts @ np.log(precision))

    grid = np.tanh(np.linspace(-7, 7, 29))
    best = int(np.argmin([deviance(rho) for rho in grid]))
    if distances.max() == 0 or best in (0, len(grid) - 1):
        raise InputError("The AR(1) fit did not converge to a correlation between -1 and 1. Model differences instead.")
    rho = float(optimize.minimize_scalar(deviance, bounds=grid[[best - 1, best + 1]], options={"xatol": 1e-11}).x)
    carried, precision = weights(rho, distance)
    roots = np.sqrt(precision)

    def apply(values: np.ndarray) -> np.ndarray:
        if values.ndim == 2:
            return np.stack([apply(column) for column in values.T]).T
        return np.asarray((values - carried * values[before]) * roots)

    return Whitening(apply, float(np.log(roots).sum()), 1 / (1 - rho**2), rho)


def _predecessors(timeline: Timeline, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the latest one a whole number of lags before it, and how many lags that is (0 for none)."""
    entity = 0 if timeline.entities is None else timeline.entities.codes.astype("int64")
    chain = entity * lag + timeline.periods % lag
    order = np.argsort(chain, kind="stable")
    linked = np.diff(chain[order]) == 0
    before = np.arange(len(order))
    before[order[1:][linked]] = order[:-1][linked]
    return before, (timeline.periods - timeline.periods[before]) // lag
