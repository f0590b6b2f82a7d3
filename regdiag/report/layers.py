"""How each kind of mark looks."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from regdiag.records.charts import Layer
from regdiag.records.wording import shorten

TEXT_SIZE = 7.0
INK = "#1d2733"
# After Okabe and Ito, whose colours stay apart under the common kinds of colour blindness.
COLOURS = {
    "data": "#1f5c8b",
    "model": "#d9820b",
    "alert": "#b3261e",
    "guide": "#66707c",
    "muted": "#8a94a0",
    "label": "#48525e",
    "grid": "#e4e8ec",
    "series1": "#009e73",
    "series2": "#d9820b",
    "series3": "#b3261e",
    "series4": "#56b4e9",
    "series5": "#cc79a7",
}
DASHES = {"series2": (4, 1.2), "series3": (1.5, 1), "series4": (5, 1, 1, 1), "series5": (2.5, 2)}
DENSITY = LinearSegmentedColormap.from_list("density", ["#e2ebf2", COLOURS["data"]])
HEAT = LinearSegmentedColormap.from_list("heat", [COLOURS["model"], "#ffffff", COLOURS["data"]])


@cache
def palette() -> Image.Image:
    """Each colour faded to white, and the main ones mixed: a fixed palette is far quicker than finding one."""
    white, tones = np.ones(3), [np.array(to_rgb(colour)) for colour in dict.fromkeys([*COLOURS.values(), INK])]
    pale = [tone * 0.16 + white * 0.84 for tone in tones[:2]]
    mixes = [(tones[0], white, 40), (tones[1], white, 28), *((tone, white, 13) for tone in tones[2:])]
    mixes += [(tones[0], tones[1], 10), (tones[0], pale[1], 14), (tones[1], pale[0], 12), (pale[0] * pale[1], white, 6)]
    colours = np.vstack([np.linspace(one, other, steps, endpoint=False) for one, other, steps in mixes])
    # The quantiser looks colours up by their top six bits, so nothing may be nearer to that white than white is.
    colours = np.vstack([white, colours[colours.min(axis=1) < 0.965]])[:256]
    image = Image.new("P", (1, 1))
    image.putpalette(np.round(colours * 255).astype(np.uint8).tobytes())
    return image


def add(axes: Axes, layer: Layer) -> None:
    DRAWERS[layer.kind](axes, layer, COLOURS[layer.tone])


def grid(axes: Axes, xs: list[float], ys: list[float]) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    lines = [[(x, bottom), (x, top)] for x in xs] + [[(left, y), (right, y)] for y in ys]
    _segments(axes, lines, COLOURS["grid"], 0.5, zorder=0)
    _segments(axes, [[(left, bottom), (right, bottom)]], COLOURS["muted"], 0.6, clip_on=False)


def key(figure: Figure, x: np.ndarray, y: float, layer: Layer) -> None:
    figure.add_artist(Line2D(x, [y, y], color=COLOURS[layer.tone], linewidth=1.4, dashes=DASHES.get(layer.tone, ())))


def _segments(axes: Axes, lines: Any, colour: str, width: float, **style: Any) -> None:
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, **style), autolim=False)


def _between(x0: Any, y0: Any, x1: Any, y1: Any) -> np.ndarray:
    return np.stack(np.broadcast_arrays(x0, y0, x1, y1), axis=-1).reshape(-1, 2, 2)


def _rectangles(axes: Axes, x0: Any, y0: Any, x1: Any, y1: Any, fill: Any, edge: str) -> None:
    corners = np.concatenate([_between(x0, y0, x1, y0), _between(x1, y1, x0, y1)], axis=1)
    axes.add_collection(
        PolyCollection(list(corners), facecolors=[fill], edgecolors=edge, linewidths=0.6), autolim=False
    )


def _dots(axes: Axes, x: Any, y: Any, colour: str, size: float, alpha: float = 1.0) -> None:
    axes.add_line(Line2D(x, y, linestyle="", marker="o", markersize=size, markeredgewidth=0, color=colour, alpha=alpha))


def _points(axes: Axes, layer: Layer, colour: str) -> None:
    size, alpha = (
        (1.8, 0.6)
        if axes.images
        else (3.2, 0.8)
        if len(layer.x) <= 80
        else (2.4, 0.55)
        if len(layer.x) <= 600
        else (1.8, 0.35)
    )
    _dots(axes, layer.x, layer.y, colour, size, alpha)


def _line(axes: Axes, layer: Layer, colour: str) -> None:
    width = 1.3 if len(layer.x) <= 120 else 0.8
    marker = "o" if layer.name and len(layer.x) <= 12 else ""
    axes.add_line(
        Line2D(
            layer.x,
            layer.y,
            color=colour,
            linewidth=width,
            marker=marker,
            markersize=2.5,
            dashes=DASHES.get(layer.tone, ()),
            zorder=3,
        )
    )


def _band(axes: Axes, layer: Layer, colour: str) -> None:
    x, low, high = (np.asarray(each, dtype=float) for each in (layer.x, layer.low, layer.high))
    known, (bottom, top) = ~np.isnan(low + high), axes.get_ylim()
    outline = np.c_[
        np.r_[x[known], x[known][::-1]], np.r_[low[known], high[known][::-1]].clip(2 * bottom - top, 2 * top - bottom)
    ]
    axes.add_collection(PolyCollection([outline], facecolors=colour, alpha=0.16, linewidths=0, zorder=1), autolim=False)


def _stems(axes: Axes, layer: Layer, colour: str) -> None:
    few = len(layer.x) <= 40
    _segments(axes, _between(layer.x, 0, layer.x, layer.y), colour, 1.1 if few else 0.6, zorder=2)
    _dots(axes, layer.x, layer.y, colour, 3 if few else 1.4)


def _ranges(axes: Axes, layer: Layer, colour: str) -> None:
    _segments(axes, _between(layer.low, layer.y, layer.high, layer.y), colour, 1.3, zorder=2)
    _dots(axes, layer.x, layer.y, colour, 4)


def _boxes(axes: Axes, layer: Layer, colour: str) -> None:
    x, (low, lower, middle, upper, high) = np.asarray(layer.x), layer.grid.T
    _segments(axes, np.r_[_between(x, low, x, lower), _between(x, upper, x, high)], colour, 0.7)
    _rectangles(axes, x - 0.28, lower, x + 0.28, upper, (colour, 0.2), colour)
    _segments(axes, _between(x - 0.28, middle, x + 0.28, middle), colour, 1.4, zorder=3)


def _density(axes: Axes, layer: Layer, _: str) -> None:
    shades = np.where(layer.grid > 1, layer.grid, np.nan) ** 0.35
    extent = (layer.x[0], layer.x[1], layer.y[0], layer.y[1])
    axes.imshow(
        DENSITY(shades / np.nanmax(shades), bytes=True),
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=0.5,
    )


def _heat(axes: Axes, layer: Layer, _: str) -> None:
    axes.imshow(HEAT((layer.grid + 1) / 2, bytes=True), aspect="auto", interpolation="nearest")
    for (row, column), value in np.ndenumerate(layer.grid) if len(layer.grid) <= 6 else ():
        text = f"{value:.2f}".replace("-", "−")
        axes.text(
            column, row, text, ha="center", va="center", color="white" if value > 0.6 else INK, size=TEXT_SIZE - 0.5
        )


def _labels(axes: Axes, layer: Layer, colour: str) -> None:
    """Each label takes the first place beside its point that is inside the panel and free; otherwise it is left out."""
    _dots(axes, layer.x, layer.y, colour, 3.6)
    frame, size = axes.bbox, TEXT_SIZE - 0.5
    em, taken = size * axes.figure.dpi / 72, list[tuple[float, float, float]]()
    for (x, y), text in zip(axes.transData.transform(np.c_[layer.x, layer.y]), layer.texts, strict=False):
        text = shorten(text, 20)
        width = 0.58 * em * len(text)
        for left, base in [
            (left, y + rise * em) for rise in (-0.35, 0.5, -1.3) for left in (x + 0.5 * em, x - 0.5 * em - width)
        ]:
            inside = frame.x0 <= left and left + width <= frame.x1 and frame.y0 <= base <= frame.y1 - 0.5 * em
            if inside and all(abs(base - b) > 1.1 * em or left > a + w or a > left + width for a, b, w in taken):
                taken.append((left, base, width))
                anchor, side = (left, "left") if left > x else (left + width, "right")
                axes.text(anchor, base, text, transform=None, ha=side, color=colour, size=size, zorder=5)
                break


def _rule(axes: Axes, layer: Layer, colour: str) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    lines = _between(left, layer.y, right, layer.y) if layer.kind == "h" else _between(layer.x, bottom, layer.x, top)
    _segments(axes, lines, colour, 0.7, linestyles=[(0, (4, 3))], zorder=2.5)


DRAWERS: dict[str, Callable[[Axes, Layer, str], None]] = {
    "points": _points,
    "line": _line,
    "band": _band,
    "stems": _stems,
    "ranges": _ranges,
    "boxes": _boxes,
    "density": _density,
    "heat": _heat,
    "labels": _labels,
    "h": _rule,
    "v": _rule,
    "bars": lambda axes, bars, colour: _rectangles(axes, bars.low, 0, bars.high, bars.y, (colour, 0.45), "white"),
    "hbars": lambda axes, bars, colour: _rectangles(axes, 0, bars.y - 0.3, bars.x, bars.y + 0.3, (colour, 0.8), "none"),
}
