"""What the deciding checks share: each tries many things, and reports the strongest with how many were tried."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from regdiag.errors import NotApplicable
from regdiag.model.fit import Fit
from regdiag.model.profile import tempered
from regdiag.records.measurement import Measurement
from regdiag.records.rules import OVERWHELMING_P

SMALL_SAMPLE_DF = 100
# About the t statistic that a scan needs to fail a model four times in five.
DETECTABLE_T = 4.2
FEW_CLUSTERS = "The covariance has too little rank for a joint test, as happens with few clusters."
SHARE = "share of residual variance"


class Candidate(Struct, frozen=True):
    family: str
    statistic: float
    p: float
    effect: float
    values: dict[str, Any] = {}
    columns: Callable[[], np.ndarray] | None = None  # the whitened columns that it would add
    stands_for: int = 1  # how many like it were screened
    tried: float = 1

    @property
    def rank(self) -> tuple[float, float]:
        """Smallest adjusted p first; among the overwhelming, the largest."""
        return max(self.p * self.tried, OVERWHELMING_P), -self.effect


def ranked(candidates: Sequence[Candidate], shares: Mapping[str, float], nothing: str) -> list[Candidate]:
    """Weighted Bonferroni: each family gets its share of the allowance, split evenly among its members."""
    sizes: Counter[str] = Counter()
    for candidate in candidates:
        sizes[candidate.family] += candidate.stands_for
    total = sum(shares[family] for family in sizes)
    weighted = [replace(c, tried=round(sizes[c.family] * total / shares[c.family], 1)) for c in candidates]
    found = sorted((c for c in weighted if math.isfinite(c.p)), key=lambda candidate: candidate.rank)
    if not found:
        raise NotApplicable(nothing)
    return found


def confirmed(fit: Fit, candidate: Candidate) -> Candidate | None:
    """The exact test of a screened candidate. Under a robust covariance it must hold in both forms."""
    assert candidate.columns is not None
    if (tests := fit.addition(candidate.columns(), tempered(fit))) is None:
        return None
    test = max(tests, key=lambda each: 0 if math.isnan(each.p) else each.p)
    return replace(candidate, statistic=test.f, p=test.p, effect=test.share)


def measured(best: Candidate, summary: str, variant: str, blind_spot: str = "") -> Measurement:
    return Measurement(
        best.statistic, best.p, best.effect, summary, best.values, variant, tried=best.tried, blind_spot=blind_spot
    )


def if_small(fit: Fit, describe: Callable[[float], str], df: int | None = None) -> str:
    """`describe` is given the smallest correlation that a sample of this size would usually show."""
    df = fit.df_resid if df is None else df
    if df >= SMALL_SAMPLE_DF:
        return ""
    return f"{fit.n} rows would reliably show only {describe(DETECTABLE_T / math.hypot(DETECTABLE_T, math.sqrt(df)))}"


def robust_form(fit: Fit) -> str:
    return f"; Wald form with {fit.convention.name} errors" if fit.convention.robust else ""


def classical_only(fit: Fit) -> str:
    """Why a test with no robust form is shown but not judged."""
    return f"It assumes classical errors, and {fit.convention.name} errors were declared." * fit.convention.robust


def longest_series(fit: Fit) -> int:
    return int(np.diff(fit.timeline.starts, append=fit.n).max())


def serial_lags(fit: Fit, cycles: int = 1, otherwise: int = 4) -> int:
    """Whole seasonal cycles where the data has them, but no more than a fifth of the series."""
    season = fit.timeline.season
    wanted = (
        cycles * season
        if season > 1
        else 1
        if fit.timeline.calendar.frequency == "annual" and cycles == 1
        else otherwise
    )
    return max(min(wanted, longest_series(fit) // 5), 1)


def testable(errors: np.ndarray) -> np.ndarray:
    """The recursive residuals given, if there are enough of them to test."""
    if len(errors) < 4 or not errors.std() > 0:
        raise NotApplicable("Too few rows remain after the first that identify every coefficient.")
    return errors
