"""Break statistics and their distributions, which statsmodels lacks."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import eigh_tridiagonal

from regdiag.stats.linear import Moments, blocks, inverse_root

# Each range searched costs about k³. Past this total, which only hundreds of columns reach, the search turns greedy.
SEARCH_BUDGET = 1e10


@dataclass(frozen=True)
class Split:
    first: Moments
    second: Moments
    exhaustive: bool


def best_split(basis: np.ndarray, residuals: np.ndarray, edge: int) -> Split:
    """The split, with at least `edge` rows on each side, at which two fits gain most over one.

    Exact, by branch and bound: within a range of splits, each side has at least the rows that it has at that
    side's end of the range, which bounds the gain from above.
    """
    n, k = basis.shape
    whole = Moments(np.eye(k), np.zeros(k), float(residuals @ residuals), n)

    def bounded(low: Moments, high: Moments) -> tuple[float, int, Moments, Moments]:
        first, second = inverse_root(low.gram), inverse_root(whole.gram - high.gram)
        form = first @ first.T + second @ second.T
        score = low.score
        bound = float(score @ form @ score)
        for block in blocks(high.n - low.n, k):
            rows = slice(low.n + block.start, low.n + block.stop)
            scores = np.cumsum(basis[rows].T * residuals[rows], axis=1) + score[:, None]
            bound, score = max(bound, float(np.einsum("ij,ij->j", form @ scores, scores).max())), scores[:, -1]
        return -bound, low.n, low, high

    def extended(moments: Moments, size: int) -> Moments:
        return moments + Moments.of(basis, residuals, slice(moments.n, size))

    def pieces(low: Moments, last: int, count: int) -> list[tuple[float, int, Moments, Moments]]:
        starts = np.unique(np.linspace(low.n, last + 1, count + 1).astype(int))
        found = []
        for start, following in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
            low = extended(low, start)
            found.append(bounded(low, high := extended(low, following - 1)))
            low = high
        return found

    queue = pieces(Moments.of(basis, residuals, slice(0, edge)), n - edge, 12)
    heapq.heapify(queue)
    searched, exhaustive = len(queue), True
    while True:
        _, _, low, high = heapq.heappop(queue)
        if low.n == high.n:
            return Split(low, whole - low, exhaustive)
        if (searched := searched + 4) * k**3 > SEARCH_BUDGET:
            queue, exhaustive = [], False
        for piece in pieces(low, high.n, 4):
            heapq.heappush(queue, piece)


def sup_wald_tail(statistic: float, df: int, trim: float) -> float:
    """Andrews's limit: the chance that a squared radial Ornstein-Uhlenbeck process ever reaches `statistic`."""
    duration = 2 * np.log((1 - trim) / trim)
    # The published tables watch the process at 1,000 dates, which acts like a slightly higher barrier.
    barrier = np.sqrt(max(statistic, 1e-6)) + 0.5826 * np.sqrt(duration / 700)
    beyond = float(special.chdtrc(df, barrier**2))
    if beyond > 0.9:
        return 1.0
    if beyond < 1e-6:
        density = np.exp(df * np.log(barrier) - barrier**2 / 2 - df / 2 * np.log(2) - special.gammaln(df / 2))
        return float(density * ((1 - df / barrier**2) * duration + 4 / barrier**2))
    edges = np.linspace(max(np.sqrt(df) - 4, 0), barrier, 101)
    step = edges[1] - edges[0]
    mass = -np.diff(special.chdtrc(df, edges**2))
    mass[0] = np.diff(special.chdtr(df, edges[:2] ** 2))[0]
    log_density = (df - 1) * np.log(edges[1:]) - edges[1:] ** 2 / 2 - (df / 2 - 1) * np.log(2) - special.gammaln(df / 2)
    mass = np.maximum(mass, np.exp(log_density) * step / 1e3)
    flow = np.exp(log_density) / (2 * step)
    flow[-1] *= 2
    rates, modes = eigh_tridiagonal((flow + np.append(0, flow[:-1])) / mass, -flow[:-1] / np.sqrt(mass[1:] * mass[:-1]))
    return float(np.clip(beyond - np.expm1(-duration * rates) @ (np.sqrt(mass) @ modes) ** 2, 0, 1))


def cusum_tail(statistic: float) -> float:
    """The chance that Brownian motion on [0, 1] leaves the lines ±statistic x (1 + 2t), by the method of images."""
    j = np.arange(1, 60)
    inside = special.ndtr((2 * j + 3) * statistic) - special.ndtr((2 * j - 3) * statistic)
    images = (-1.0) ** (j + 1) * np.exp(-4 * j**2 * statistic**2) * inside
    return 1.0 if statistic < 0.1 else float(np.clip(2 * (special.ndtr(-3 * statistic) + images.sum()), 0, 1))
