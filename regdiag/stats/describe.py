"""Small summaries of one array."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh_tridiagonal

from regdiag.stats.tails import f_ratio, f_tail

BINS = 100


@dataclass(frozen=True)
class Bins:
    """Up to a hundred groups of near-equal size, in rising order. Equal values share a group."""

    codes: np.ndarray
    counts: np.ndarray
    tops: np.ndarray  # the largest value in each
    low: float
    quartiles: np.ndarray

    @staticmethod
    def of(x: np.ndarray) -> "Bins":
        order, keys = stable_order(x)
        n = len(x)
        ends = np.unique(
            np.searchsorted(keys, keys[np.ceil(np.arange(1, BINS + 1) * n / BINS).astype(int) - 1], "right")
        )
        counts = np.diff(ends, prepend=0)
        codes = np.empty(n, dtype=np.uint8)
        codes[order] = np.repeat(np.arange(len(ends), dtype=np.uint8), counts)
        tops = np.append(x[order[ends[:-1] - 1]], x.max())
        at = np.array([0.25, 0.5, 0.75]) * (n - 1)
        below, above = x[order[np.floor(at).astype(int)]], x[order[np.ceil(at).astype(int)]]
        return Bins(codes, counts, tops, float(x.min()), below + at % 1 * (above - below))

    @property
    def ranks(self) -> np.ndarray:
        """The middle of each group, as a share of the rows."""
        return np.asarray((np.cumsum(self.counts) - self.counts / 2) / self.counts.sum())

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values, len(self.counts))

    def coarse(self, groups: int) -> np.ndarray:
        """For each group, which of `groups` wider ones it falls in."""
        return np.unique((self.ranks * groups).astype(int), return_inverse=True)[1]


def stable_order(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorting order, with ties in their given order, and keys in that order that are equal for equal values.

    Each position rides in the last bits of its value, since sorting integers is several times faster than argsort.
    That costs a million rows their digits after the ninth.
    """
    mask = (1 << len(x).bit_length()) - 1
    keys = (x - float(np.median(x[:: len(x) // 100 + 1])) + 0.0).view(np.int64)
    keys ^= (keys >> 63) & (2**63 - 1)  # negative floats count down
    keys &= ~mask
    keys |= np.arange(len(x))
    keys.sort()
    order = keys & mask
    keys &= ~mask
    return order, keys


def sorted_quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    at = shares * (len(ordered) - 1)
    below = np.floor(at).astype(int)
    return np.asarray(ordered[below] + (at - below) * (ordered[np.ceil(at).astype(int)] - ordered[below]))


def shape(x: np.ndarray) -> tuple[float, float]:
    """Skewness and excess kurtosis, with moments divided by n."""
    centred = x - x.mean()
    centred /= np.abs(centred).max() or 1.0
    squares = centred * centred
    variance = squares.mean() or 1.0
    return float(squares @ centred / len(x) / variance**1.5), float(squares @ squares / len(x) / variance**2 - 3)


def between_groups(sums: np.ndarray, counts: np.ndarray, squares: float, spent: int = 0) -> tuple[float, float, float]:
    """One-way analysis of variance from group totals: F, its p-value, and the correlation within groups.

    `spent` counts the degrees of freedom that a model has already taken from within the groups.
    """
    sums, counts = sums[counts > 0], counts[counts > 0]
    n, groups = int(counts.sum()), len(counts)
    if groups < 2 or n <= groups + spent:
        return 0.0, 1.0, 0.0
    fitted = float(np.sum(sums**2 / counts))
    f = f_ratio(fitted - sums.sum() ** 2 / n, groups - 1, squares - fitted, n - groups - spent)
    size = (n - counts @ counts / n) / (groups - 1)
    return f, f_tail(f, groups - 1, n - groups - spent), float((f - 1) / (f + size - 1)) if f + size > 1 else 0.0


def quadrature(x: np.ndarray, points: int = 12) -> tuple[np.ndarray, np.ndarray]:
    """A few nodes and weights with the same first 2 x `points` - 1 moments as the sample (Golub and Welsch)."""
    before, current = np.zeros_like(x), np.full_like(x, len(x) ** -0.5)
    centres: list[float] = []
    links = [0.0]
    while len(centres) < min(points, len(x)):
        centres.append(float(x @ current**2))
        following = (x - centres[-1]) * current - links[-1] * before
        links.append(float(np.linalg.norm(following)))
        if links[-1] < 1e-7:
            break
        before, current = current, following / links[-1]
    nodes, vectors = eigh_tridiagonal(np.array(centres), np.array(links[1:-1]))
    return nodes, vectors[0] ** 2


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest values, largest first."""
    top = np.argpartition(values, -count)[-count:] if 0 < count < len(values) else np.arange(min(count, len(values)))
    return top[np.argsort(-values[top], kind="stable")]


def runs_z(signs: np.ndarray, linked: np.ndarray) -> tuple[float, int, float] | None:
    """z, the number of runs and its expectation, where only `linked` adjacent values can continue a run.

    For one unbroken sequence this is the usual runs test; statsmodels has no other form.
    """
    n, up = len(signs), int(signs.sum())
    links, chained = int(linked.sum()), int(np.sum(linked[1:] & linked[:-1]))
    if min(up, n - up) < 2 or links < 2:
        return None
    differ = 2 * up * (n - up) / (n * (n - 1))
    both_differ = differ * 2 * (up - 1) * (n - up - 1) / ((n - 2) * (n - 3))
    variance = differ * (links + chained) + both_differ * (links * (links - 1) - 2 * chained) - (links * differ) ** 2
    changes = int(np.sum((signs[1:] != signs[:-1]) & linked))
    return float((changes - links * differ) / np.sqrt(variance)), changes + n - links, links * differ + n - links
