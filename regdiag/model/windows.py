"""Refits on stretches of time, from running totals that one pass over the rows provides."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from regdiag.model.fit import Fit, shared
from regdiag.stats.linear import Moments

PARTS = 20
ROLLING_PARTS = 8


@dataclass(frozen=True)
class Windows:
    """The rows in date order, cut at each twentieth without splitting a date. `before[i]` sums up to `cuts[i]`."""

    order: np.ndarray
    cuts: np.ndarray
    before: list[Moments]

    def rows(self, first: int, last: int) -> np.ndarray:
        return np.sort(self.order[self.cuts[first] : self.cuts[last]])


@dataclass(frozen=True)
class Estimates:
    """A refit's coefficients, with classical errors. Those that its rows cannot identify are NaN."""

    coefficients: np.ndarray
    root: np.ndarray
    sigma: float
    df: int
    identified: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return np.where(self.identified, self.coefficients, np.nan)

    @property
    def std_errors(self) -> np.ndarray:
        return np.where(self.identified, np.linalg.norm(self.root, axis=1), np.nan)


def estimates_from(fit: Fit, moments: Moments) -> Estimates | None:
    if moments.n - fit.k < 3:
        return None
    shift, root, sse = moments.solve()
    df = moments.n - int(np.sum(np.abs(root.diagonal()) < 1e4))  # only the directions that the rows identify
    root = fit.unmixing @ root
    identified = np.linalg.norm(root, axis=1) < 1e3 * np.linalg.norm(fit.unmixing, axis=1)
    sigma = float(np.sqrt(sse / df))
    return Estimates(fit.coefficients + fit.unmixing @ shift, root * sigma, sigma, df, identified)


@shared
def windows(fit: Fit) -> Windows:
    timeline = fit.timeline
    order = np.arange(fit.n)[timeline.chronology]
    periods = timeline.periods[order]
    cuts = np.append(np.searchsorted(periods, periods[np.arange(PARTS) * fit.n // PARTS]), fit.n)
    parts = [slice(a, b) if timeline.entities is None else np.sort(order[a:b]) for a, b in pairwise(cuts)]
    return Windows(order, cuts, list(accumulate(map(fit.moments_of, parts), initial=fit.moments_of(slice(0)))))


@shared
def coefficient_paths(fit: Fit) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For rolling and for expanding windows: the last row of each, the coefficients and their standard errors."""
    stretch = windows(fit)
    paths = {}
    for name, reach in (("rolling", ROLLING_PARTS), ("recursive", PARTS)):
        ends = range(ROLLING_PARTS, PARTS + 1)
        refits = {
            int(stretch.order[stretch.cuts[end] - 1]): estimates_from(
                fit, stretch.before[end] - stretch.before[max(end - reach, 0)]
            )
            for end in ends
        }
        found = [(row, refit.known, refit.std_errors) for row, refit in refits.items() if refit]
        if len(found) > 1:
            rows, coefficients, errors = map(np.array, zip(*found, strict=True))
            paths[name] = rows, coefficients, errors
    return paths
