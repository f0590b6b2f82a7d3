"""Covariance conventions, written once against an orthonormal basis."""

from dataclasses import dataclass

import numpy as np
from statsmodels.stats.sandwich_covariance import S_crosssection, S_hac_simple, S_white_simple

from regdiag.errors import InputError
from regdiag.model.design import Design, groups_of
from regdiag.records.plan import Covariance
from regdiag.stats.linear import blocks
from regdiag.stats.tails import f_tail

MIN_DEFAULT_CLUSTERS = 20
FULL_LEVERAGE = 1 - 1e-8
HC_WEIGHTS = {"HC0": "1", "HC1": "n/(n−k)", "HC2": "1/(1−h)", "HC3": "1/(1−h)²"}


@dataclass(frozen=True, eq=False)
class Convention:
    name: Covariance
    likelihood: bool = False
    lags: int = 0
    groups: np.ndarray | None = None  # cluster codes or, for HAC, each row's place on the calendar
    cluster: str = ""

    @property
    def robust(self) -> bool:
        return self.name != "classical"

    @property
    def clusters(self) -> int:
        return int(np.max(self.groups)) + 1  # type: ignore[arg-type]

    def df(self, df_resid: int) -> int | None:
        return self.clusters - 1 if self.name == "cluster" else None if self.likelihood else df_resid

    def describe(self, df_resid: int) -> list[str]:
        if self.name == "cluster":
            errors = f"clustered by {self.cluster} ({self.clusters:,} clusters), times G/(G−1) × (n−1)/(n−k)"
        elif self.name == "HAC":
            errors = f"Newey-West with {self.lags} lags, Bartlett weights, no prewhitening, times n/(n−k)"
        elif self.robust:
            errors = f"{self.name}, with squared residuals scaled by {HC_WEIGHTS[self.name]}"
        else:
            errors = f"classical, from SSE/{'n' if self.likelihood else '(n−k)'}"
        df = self.df(df_resid)
        distribution = "the normal distribution (z)" if df is None else f"t with {df:,} degrees of freedom"
        return [f"Standard errors: {errors}.", f"P-values and 95% intervals use {distribution}."]

    def of_basis(self, basis: np.ndarray, residuals: np.ndarray, leverage: np.ndarray, k: int) -> np.ndarray:
        """The covariance of the coefficients on some orthonormal columns of a model with k coefficients."""
        n, width = basis.shape
        if not self.robust:
            return np.eye(width) * float(residuals @ residuals) / (n if self.likelihood else n - k)
        if self.name == "cluster":
            factor = self.clusters / (self.clusters - 1) * (n - 1) / (n - k)
            return np.asarray(S_crosssection(basis * residuals[:, None], self.groups) * factor)
        if self.name == "HAC":
            # Gaps and the ends of entities become rows of zeros, so that no lag reaches across them.
            scores = np.zeros((int(np.max(self.groups)) + 1, width))  # type: ignore[arg-type]
            for block in blocks(n, width):
                scores[np.asarray(self.groups)[block]] = basis[block] * residuals[block, None]
            return np.asarray(S_hac_simple(scores, self.lags) * n / (n - k))
        room = np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.inf)
        scaled = residuals / {"HC0": 1, "HC1": np.sqrt((n - k) / n), "HC2": np.sqrt(room), "HC3": room}[self.name]
        return np.asarray(sum(S_white_simple(basis[b] * scaled[b, None]) for b in blocks(n, width)))


def convention_of(design: Design) -> Convention:
    model, timeline, n = design.plan.model, design.timeline, len(design.y)
    name, cluster = model.covariance, model.cluster or design.plan.data.entity or ""
    if name is None:
        name = "cluster" if cluster and len(groups_of(design, cluster).levels) >= MIN_DEFAULT_CLUSTERS else "classical"
    likelihood = model.estimator == "mle"
    if name == "cluster":
        groups = groups_of(design, cluster)
        if len(groups.levels) < 2:
            raise InputError(f"Clustered errors need at least two clusters, and {cluster} has one value.")
        return Convention(name, likelihood, groups=groups.codes, cluster=cluster)
    if name != "HAC":
        return Convention(name, likelihood)
    design.scope.timeline("HAC covariance", serial=True)
    assert timeline is not None
    length = n / len(timeline.starts)
    lags = int(4 * (length / 100) ** (2 / 9)) if model.hac_lags is None else model.hac_lags
    if lags >= n:
        raise InputError(f"hac_lags is {lags}, but there are only {n} rows.")
    places = np.append(0, np.cumsum(np.minimum(np.diff(timeline.positions), lags + 1)))
    return Convention(name, likelihood, lags, places)


def wald(estimates: np.ndarray, covariance: np.ndarray, df: int | None) -> tuple[float, float] | None:
    """F and its p-value; None where the covariance has too little rank, as with few clusters."""
    spread, axes = np.linalg.eigh(covariance)
    if not len(spread) or spread[0] <= 1e-12 * spread[-1]:
        return None
    f = float(np.sum((estimates @ axes) ** 2 / spread)) / len(spread)
    return f, f_tail(f, len(spread), df)
