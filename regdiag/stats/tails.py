"""Tail probabilities straight from scipy.special: scipy.stats costs a hundred times more for each call."""

import math
from typing import Any

import numpy as np
from scipy import special


def f_tail(f: float, df1: float, df2: float | None) -> float:
    f = max(f, 0.0)
    return chi2_tail(f * df1, df1) if df2 is None else float(special.fdtrc(df1, df2, f))


def chi2_tail(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0.0)))


def two_sided(t: Any, df: float | None = None) -> Any:
    """On t with `df` degrees of freedom, or on the normal without."""
    return 2 * (special.ndtr(-np.abs(t)) if df is None else special.stdtr(df, -np.abs(t)))


def critical_t(df: float | None) -> float:
    """The multiplier of a 95% interval."""
    return float(special.ndtri(0.975) if df is None else special.stdtrit(df, 0.975))


def f_ratio(gain: float, df1: float, rest: float, df2: float) -> float:
    """The F statistic, which stays finite when nothing is left to explain."""
    return max(gain, 0.0) / df1 / (max(rest, 1e-16 * gain, math.ulp(0) * 1e20) / df2)
