"""Reducing any number of rows to a bounded set of marks, keeping the extremes."""

from collections.abc import Callable

import numpy as np

from regdiag.data.cells import Labels
from regdiag.data.timeline import Timeline
from regdiag.records.charts import Layer, Tone
from regdiag.records.results import Results
from regdiag.stats.describe import largest, sorted_quantiles

MAX_POINTS = 2500
GRID = (80, 48)
MAX_STRAYS = 250
MAX_STEPS = 400
MAX_BOXES = 24
ZERO = Layer("h", y=[0], tone="guide")


def said(results: Results, *ids: str) -> str:
    """What those checks found, for a caption."""
    # A passing scan's own summary describes the strongest of its non-findings, so its area speaks for it.
    wording = {check.id: check.summary for check in results.checks if check.summary}
    wording |= {area.decided_by: area.evidence for area in results.areas if area.decided_by and area.status == "pass"}
    return " ".join(wording[id] for id in ids if id in wording)


def _cells(values: np.ndarray, count: int) -> tuple[np.ndarray, float, float]:
    low, high = float(values.min()), float(values.max())
    scaled = values - low
    scaled *= count * (1 - 1e-9) / ((high - low) or 1)
    return scaled.astype(np.intp), low, high


def cloud(x: np.ndarray, y: np.ndarray, smooth: bool = True) -> list[Layer]:
    """Points or, when there are many, their density with the strays as points; then a smoother with its band."""
    if len(x) <= MAX_POINTS:
        layers, summary = [Layer("points", x, y)], (x, y, np.ones(len(x)))
    else:
        (across, left, right), (up, bottom, top) = _cells(x, GRID[0]), _cells(y, GRID[1])
        cells = up * GRID[0] + across
        counts = np.bincount(cells, minlength=GRID[0] * GRID[1])
        strays = np.flatnonzero((counts == 1)[cells])
        strays = strays[largest(np.abs(up[strays] - np.median(up[:: len(x) // 1000])), MAX_STRAYS)]
        counts = counts.reshape(GRID[::-1])
        layers = [Layer("density", [left, right], [bottom, top], grid=counts), Layer("points", x[strays], y[strays])]
        sizes = counts.sum(axis=0)
        centres, sums = left + (np.arange(GRID[0]) + 0.5) * (right - left) / GRID[0], np.bincount(across, y, GRID[0])
        summary = (centres[sizes > 0], sums[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0])
    return layers + (_smoother(*summary, float(y.var())) if smooth and len(x) >= 12 else [])


def _smoother(x: np.ndarray, y: np.ndarray, counts: np.ndarray, variance: float) -> list[Layer]:
    """Local linear regression on rows, or on the means of bins that hold `counts` rows."""
    if len(np.unique(x)) < 5:
        return []
    n, order = counts.sum(), np.argsort(x)
    ends = x[order][np.searchsorted(np.cumsum(counts[order]), [2, n - 1] if n < 500 else [0.001 * n, 0.999 * n])]
    at = np.linspace(ends[0], ends[1], 40)
    offsets = (x - at[:, None]) / np.ptp(x)
    nearest = np.sort(np.abs(offsets), axis=1)
    span = np.clip(2.2 * n**-0.25, 0.15, 0.8)
    reach = np.maximum(nearest[:, int(span * (len(x) - 1))], span / 2)[:, None] * 1.001
    weights = np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 3 * counts
    s0, s1, s2 = ((weights * offsets**power).sum(axis=1, keepdims=True) for power in range(3))
    s2 = s2 + 1e-6 * s0
    kernel = weights * (s2 - s1 * offsets) / (s0 * s2 - s1**2)
    curve = kernel @ y
    left = max(variance - float(np.cov(np.interp(x, at, curve), aweights=counts, ddof=0)), 0.02 * variance)
    margin = 2 * np.sqrt(left * (kernel**2 / counts).sum(axis=1))
    return [Layer("band", at, low=curve - margin, high=curve + margin, tone="model"), Layer("line", at, curve, "model")]


def notable(x: np.ndarray, y: np.ndarray, sizes: np.ndarray, name: Callable[[int], str], count: int = 3) -> Layer:
    rows = largest(sizes, count)
    return Layer("labels", x[rows], y[rows], "alert", texts=[name(row) for row in rows])


def boxes(groups: Labels, y: np.ndarray) -> tuple[list[Layer], list[str]]:
    """Of many groups, those with the highest and the lowest means. Whiskers reach the 5th and 95th percentiles."""
    codes = groups.codes[groups.codes >= 0]
    y = y[groups.codes >= 0]
    counts = np.bincount(codes)
    shown = np.flatnonzero(counts)
    if len(shown) > MAX_BOXES:
        ranked = shown[np.argsort(np.bincount(codes, y)[shown] / counts[shown])]
        shown = np.r_[ranked[: MAX_BOXES // 2], ranked[-MAX_BOXES // 2 :]]
    shares = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    figures = np.array([sorted_quantiles(np.sort(y[codes == code]), shares) for code in shown])
    places = np.arange(len(shown))
    extremes = Layer("points", np.repeat(places, 2), figures[:, [0, -1]].ravel(), "muted")
    return [Layer("boxes", places, grid=figures[:, 1:-1]), extremes], [groups.levels[code] for code in shown]


def by_period(stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's step on a time axis of bounded length, and the time of each step."""
    steps = _cells(stamps, MAX_STEPS)[0] if len(stamps) > 20 * MAX_STEPS else np.unique(stamps, return_inverse=True)[1]
    steps = steps * MAX_STEPS // (steps.max() + 1) if steps.max() >= MAX_STEPS else steps
    counts = np.bincount(steps)
    return (np.cumsum(counts > 0) - 1)[steps], np.bincount(steps, stamps)[counts > 0] / counts[counts > 0]


def means(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(np.bincount(steps, values) / np.bincount(steps))


def series(
    timeline: Timeline, axis: tuple[np.ndarray, np.ndarray], values: np.ndarray, tone: Tone = "data"
) -> list[Layer]:
    """A line, broken at gaps. Where a step holds several rows, their mean within the band of their range."""
    steps, times = axis
    if len(times) == len(values) and timeline.entities is None:
        gaps = timeline.gaps
        return [Layer("line", np.insert(timeline.stamps, gaps, np.nan), np.insert(values, gaps, np.nan), tone)]
    low, high = np.full(len(times), np.inf), np.full(len(times), -np.inf)
    np.minimum.at(low, steps, values)
    np.maximum.at(high, steps, values)
    return [Layer("band", times, low=low, high=high, tone=tone), Layer("line", times, means(steps, values), tone)]


def runs(x: np.ndarray, e: np.ndarray) -> list[Layer]:
    """Stems coloured by side, so that runs show as blocks of one colour."""
    if len(x) > MAX_STEPS:
        return [*cloud(x, e), ZERO]
    return [Layer("stems", x[e > 0], e[e > 0]), Layer("stems", x[e <= 0], e[e <= 0], "model"), ZERO]


def columns_for(panels: int) -> int:
    return 2 if panels in (2, 4) else 1 if panels == 1 else 3
