"""The fit without some rows, in closed form."""

from dataclasses import dataclass, replace

import numpy as np

from regdiag.model.fit import Fit
from regdiag.model.windows import estimates_from
from regdiag.stats.linear import take_rows
from regdiag.stats.tails import two_sided


@dataclass(frozen=True)
class Refit:
    coefficients: np.ndarray
    p_values: np.ndarray
    n: int
    sigma: float
    r_squared: float


def refit_without(fit: Fit, rows: np.ndarray) -> Refit | None:
    """Under the configured covariance. Whitening stays as it was estimated on all rows."""
    moments = fit.moments - fit.moments_of(rows)
    if (refit := estimates_from(fit, moments)) is None:
        return None
    convention, errors = fit.convention, refit.std_errors
    if convention.robust:
        kept = np.setdiff1d(np.arange(fit.n), rows, assume_unique=True)
        shift, root, _ = moments.solve()
        basis = take_rows(fit.basis, kept) @ root
        groups = None if convention.groups is None else convention.groups[kept]
        if convention.name == "cluster":
            groups = np.unique(np.asarray(groups), return_inverse=True)[1]
        convention = replace(convention, groups=groups)
        if convention.df(refit.df) == 0:
            return None
        residuals, leverage = (fit.residuals - fit.basis @ shift)[kept], np.einsum("ij,ij->i", basis, basis)
        bread = fit.unmixing @ root
        covariance = convention.of_basis(basis, residuals, leverage, moments.n - refit.df)
        errors = np.sqrt(np.maximum(np.einsum("ij,ij->i", bread @ covariance, bread), 0))
    sse = refit.sigma**2 * refit.df
    # The response is Q x effects + e, so its sums of squares follow from the same moments.
    projected = moments.gram @ fit.effects + moments.score
    total = fit.effects @ (projected + moments.score) + moments.squares
    total -= projected[0] ** 2 / moments.gram[0, 0] if fit.intercept else 0
    p_values = two_sided(refit.known / np.where(errors > 0, errors, np.nan), convention.df(refit.df))
    return Refit(refit.known, p_values, moments.n, refit.sigma, float(1 - sse / total) if total > 0 else np.nan)


def shifts_without_each(fit: Fit, starts: np.ndarray) -> np.ndarray:
    """How the coefficients move when each run of rows, from one start to the next, is left out."""
    sizes = np.diff(starts, append=fit.n)
    shifts = np.empty((len(starts), fit.k))
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for groups in np.array_split(alike, 1 + len(alike) * size * fit.k // 2**20):
            rows = (starts[groups, None] + np.arange(size)).ravel()
            q, e = take_rows(fit.basis, rows).reshape(-1, size, fit.k), fit.residuals[rows].reshape(-1, size, 1)
            across = q.transpose(0, 2, 1)
            # The same answer from whichever system is smaller. The ridge covers a group's own dummy.
            if size < fit.k:
                shifts[groups] = -(across @ np.linalg.solve((1 + 1e-10) * np.eye(size) - q @ across, e))[:, :, 0]
            else:
                shifts[groups] = -np.linalg.solve((1 + 1e-10) * np.eye(fit.k) - across @ q, across @ e)[:, :, 0]
    return np.asarray(shifts @ fit.unmixing.T)
