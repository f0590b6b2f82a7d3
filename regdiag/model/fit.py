"""A fitted model. Every estimator gives the same thing: least squares on a whitened design, with its QR factors."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from scipy.linalg import lapack

from regdiag.data.timeline import Timeline
from regdiag.model.covariance import FULL_LEVERAGE, Convention, wald
from regdiag.model.design import Design
from regdiag.model.whitening import Whitening
from regdiag.records.plan import Plan
from regdiag.stats.linear import Moments, new_directions
from regdiag.stats.tails import critical_t, f_ratio, f_tail, two_sided

Result = TypeVar("Result")


def shared(compute: Callable[["Fit"], Result]) -> Callable[["Fit"], Result]:
    """Compute once for each fit, however many checks ask and from whichever thread."""

    @wraps(compute)
    def cached(fit: "Fit") -> Result:
        if compute not in fit.memo:
            with fit.locks.setdefault(compute, threading.Lock()):
                if compute not in fit.memo:
                    fit.memo[compute] = compute(fit)
        return fit.memo[compute]

    return cached


@dataclass(frozen=True)
class Addition:
    """The F test for adding columns, and the share of the residual variance that they explain beyond chance."""

    f: float
    p: float
    df: int
    share: float


@dataclass(frozen=True, eq=False)
class Fit:
    design: Design
    whitening: Whitening
    convention: Convention
    coefficients: np.ndarray
    basis: np.ndarray  # Q, with whitened design = Q R
    triangle: np.ndarray  # R
    effects: np.ndarray  # the coefficients on Q
    residuals: np.ndarray  # whitened
    fitted: np.ndarray  # on the scale of the formula's left side
    sse: float
    log_likelihood: float | None
    memo: dict[Any, Any] = field(default_factory=dict)
    locks: dict[Any, threading.Lock] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return int(self.basis.shape[0])

    @property
    def k(self) -> int:
        return int(self.basis.shape[1])

    @property
    def df_resid(self) -> int:
        return self.n - self.k

    @property
    def df(self) -> int | None:
        """For inference: None means normal."""
        return self.convention.df(self.df_resid)

    @property
    def plan(self) -> Plan:
        return self.design.plan

    @property
    def timeline(self) -> Timeline:
        assert self.design.timeline is not None, "declare time order among the check's needs"
        return self.design.timeline

    @property
    def intercept(self) -> bool:
        return self.design.blueprint.formula.intercept

    @property
    def exact(self) -> bool:
        return self.sse == 0

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.sse / self.df_resid))

    @property
    def ssr(self) -> float:
        if self.design.blueprint.formula.curve:
            return float(np.sum((self.design.y - self.design.y.mean()) ** 2)) - self.sse
        return float(np.sum(self.effects[self.intercept :] ** 2))

    @property
    def centred(self) -> bool:
        return self.intercept or self.design.blueprint.formula.curve is not None

    def r_squared(self, sse: float | None = None) -> float:
        return 1 - (self.sse if sse is None else sse) / (self.ssr + self.sse)

    def adjusted_r_squared(self, sse: float | None = None, k: int | None = None) -> float:
        return 1 - (1 - self.r_squared(sse)) * (self.n - self.centred) / (self.n - (self.k if k is None else k))

    def criteria(self, sse: float | None = None, k: int | None = None) -> tuple[float | None, float | None]:
        """AIC and BIC, of this model or of one on the same rows with another SSE and size."""
        if self.log_likelihood is None or sse == 0:
            return None, None
        deviance = -2 * self.log_likelihood + self.n * float(np.log((sse or self.sse) / self.sse))
        size = self.k if k is None else k
        return deviance + 2 * size, deviance + size * float(np.log(self.n))

    @property
    def moments(self) -> Moments:
        return Moments(np.eye(self.k), np.zeros(self.k), self.sse, self.n)

    def moments_of(self, rows: np.ndarray | slice) -> Moments:
        return Moments.of(self.basis, self.residuals, rows)

    @property
    @shared
    def unmixing(self) -> np.ndarray:
        """R⁻¹, which turns coefficients on the basis into the model's."""
        return np.asarray(lapack.dtrtri(self.triangle)[0])

    @property
    @shared
    def leverage(self) -> np.ndarray:
        return np.asarray(np.minimum(np.einsum("ij,ij->i", self.basis, self.basis), 1))

    @property
    @shared
    def room(self) -> np.ndarray:
        """1 - h. It is infinite for a row fitted by its own dummy, which gives that row's ratios the value 0."""
        return np.where(self.leverage < FULL_LEVERAGE, 1 - self.leverage, np.inf)

    @property
    @shared
    def standardised(self) -> np.ndarray:
        return np.asarray(self.residuals / ((self.sigma or 1.0) * np.sqrt(self.room)))

    @property
    @shared
    def studentised(self) -> np.ndarray:
        """Against the fit without the row. A closed form: statsmodels refits for each row."""
        left = np.maximum(self.df_resid - self.standardised**2, 1e-14)
        return np.asarray(self.standardised * np.sqrt(max(self.df_resid - 1, 1) / left))

    @property
    @shared
    def cooks(self) -> np.ndarray:
        return np.asarray(self.standardised**2 * self.leverage / self.room / self.k)

    @property
    @shared
    def basis_covariance(self) -> np.ndarray:
        return self.convention.of_basis(self.basis, self.residuals, self.leverage, self.k)

    @property
    @shared
    def covariance_root(self) -> np.ndarray:
        spread, axes = np.linalg.eigh(self.basis_covariance)
        return np.asarray(self.unmixing @ (axes * np.sqrt(np.maximum(spread, 0))))

    @property
    @shared
    def std_errors(self) -> np.ndarray:
        return np.asarray(np.linalg.norm(self.covariance_root, axis=1))

    @property
    def t_values(self) -> np.ndarray:
        return np.asarray(self.coefficients / np.where(self.std_errors > 0, self.std_errors, np.nan))

    @property
    def p_values(self) -> np.ndarray:
        return np.asarray(two_sided(self.t_values, self.df))

    @property
    def margins(self) -> np.ndarray:
        return critical_t(self.df) * self.std_errors

    def directions(self, columns: slice | list[int]) -> np.ndarray:
        """In the basis, an orthonormal set spanning what these columns add to all the others."""
        if isinstance(columns, slice) and columns.stop in (None, self.k):  # exact, however ill-conditioned the design
            return np.eye(self.k)[:, columns]
        return np.asarray(np.linalg.qr(self.unmixing[columns].T).Q)

    def joint_test(self, columns: slice | list[int]) -> tuple[float, float] | None:
        """The Wald F that these coefficients are all zero, under the configured covariance."""
        directions = self.directions(columns)
        return wald(self.effects @ directions, directions.T @ self.basis_covariance @ directions, self.df)

    def addition(self, columns: np.ndarray, residuals: np.ndarray | None = None) -> tuple[Addition, Addition] | None:
        """The classical test for adding whitened columns, and the test under the configured covariance."""
        e = self.residuals if residuals is None else residuals
        added = new_directions(self.basis, columns.reshape(self.n, -1))
        q = added.shape[1]
        df = self.df_resid - q
        if q == 0 or df < 1:
            return None
        effects, total = e @ added, float(e @ e)
        gain = float(effects @ effects)
        f = f_ratio(gain, q, total - gain, df)
        classical = Addition(f, f_tail(f, q, df), q, max(gain - q * (total - gain) / df, 0) / total)
        if not self.convention.robust:
            return classical, classical
        leverage = self.leverage + np.einsum("ij,ij->i", added, added)
        covariance = self.convention.of_basis(added, e - added @ effects, leverage, self.k + q)
        f, p = wald(effects, covariance, self.convention.df(df)) or (np.nan, np.nan)
        return classical, Addition(f, p, q, classical.share)
