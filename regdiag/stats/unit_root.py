"""Dickey-Fuller regressions. statsmodels' adfuller builds the whole lag matrix, and cannot skip a gap."""

from functools import lru_cache

import numpy as np
from statsmodels.tsa.adfvalues import mackinnoncrit, mackinnonp

from regdiag.stats.linear import blocks, explained

MAX_TABLED_SERIES = 6


def lag_gram(series: np.ndarray, lags: int, usable: np.ndarray, extra: list[np.ndarray]) -> tuple[np.ndarray, int]:
    """The Gram matrix of the `extra` columns and lags `lags` down to 0 of `series`, over the usable rows."""
    windows = np.lib.stride_tricks.sliding_window_view(series, lags + 1)
    width = len(extra) + lags + 1
    gram = np.zeros((width, width))
    for block in blocks(len(windows), width):
        columns = np.vstack([*(column[lags:][block] for column in extra), windows[block].T])
        columns = columns if usable[block].all() else columns * usable[block]
        gram += columns @ columns.T
    return gram, int(usable.sum())


def runs_unbroken(follows: np.ndarray, steps: int) -> np.ndarray:
    """For each row from `steps` on, whether the `steps` rows before it are its consecutive predecessors."""
    breaks = np.append(0, np.cumsum(~follows))
    return np.asarray(breaks[steps:] == breaks[: len(breaks) - steps])


def dickey_fuller(series: np.ndarray, follows: np.ndarray, lags: int, constant: bool) -> float:
    """The t statistic of the lagged level; NaN if the series leaves nothing to estimate it from."""
    level = series - series.mean() if constant else series
    level = level / (np.abs(level).max() or 1.0)
    if len(level) < 2 * lags + 6:
        return np.nan
    extra = [level[:-1], np.broadcast_to(1.0, len(level) - 1)][: 1 + constant]
    gram, n = lag_gram(np.diff(level), lags, runs_unbroken(follows, lags + 1), extra)
    sizes = np.sqrt(gram.diagonal())
    if n <= len(gram) or not sizes.all():
        return np.nan
    gram = gram / np.outer(sizes, sizes)
    full, rank = explained(gram[:-1, :-1], gram[:-1, -1])
    if rank < len(gram) - 1 or full > 1 - 1e-12:
        return np.nan
    inverse = np.linalg.inv(gram[:-1, :-1])
    return float(inverse[0] @ gram[:-1, -1] / np.sqrt(inverse[0, 0] * (1 - full) / (n - rank)))


@lru_cache(maxsize=256)
def unit_root_p(t: float, series: int = 1) -> float:
    """MacKinnon's asymptotic p-value; `series` counts the variables in a cointegrating regression."""
    return float(mackinnonp(t, "c", series))


def critical_values(series: int, n: int) -> dict[str, float]:
    return dict(zip(("1%", "5%", "10%"), mackinnoncrit(series, "c", n - 1).tolist(), strict=True))
