"""Drawing panels as PNG. Each is its own image, so that pages can reflow them, and titles stay real text."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context, rcParamsDefault
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from regdiag.records.charts import Chart, Layer, Panel
from regdiag.records.wording import shorten
from regdiag.report import layers, scales
from regdiag.report.layers import COLOURS, INK, TEXT_SIZE
from regdiag.workers import CAN_FORK, Worker

PAGE_WIDTH = 7.0  # inches
GUTTER = 0.12
DPI = 180
CHARACTER = 0.6 * TEXT_SIZE / 72  # a generous average width, in inches
FONTS = ["Helvetica Neue", "Arial", "Liberation Sans"]
OTHER_SCRIPTS = [
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Droid Sans Fallback",
    "PingFang SC",
    "Microsoft YaHei",
    "Arial Unicode MS",
]
Job = tuple[Panel, float, float]


@dataclass(frozen=True)
class Drawn:
    chart: Chart
    images: list[str]  # a data URI for each panel
    missing_glyphs: bool


def draw_all(charts: Sequence[Chart], parallel: bool = False) -> list[Drawn]:
    jobs = [
        (panel, (PAGE_WIDTH + GUTTER) / chart.columns - GUTTER, chart.panel_height)
        for chart in charts
        for panel in chart.panels
    ]
    if parallel and CAN_FORK and len(jobs) > 4:
        with Worker() as helper:
            helper.start(_draw, jobs[1::2])
            halves = _draw(jobs[::2]), helper.result()
        images = [halves[at % 2][at // 2] for at in range(len(jobs))]
    else:
        images = _draw(jobs)
    drawn = []
    for chart in charts:
        own, images = images[: len(chart.panels)], images[len(chart.panels) :]
        drawn.append(Drawn(chart, [image for image, _ in own], any(missing for _, missing in own)))
    return drawn


def warm_up() -> None:
    marks = [Layer("line", [0, 1], [0, 1], name="a"), Layer("points", [0], [1])]
    _draw([(Panel(marks, "x", "y"), 2, 1)])


@cache
def _style() -> dict[Any, Any]:
    # Of two files for one font the first wins, and matplotlib lists them in an order that changes from run to run.
    font_manager.fontManager.ttflist.sort(key=lambda font: str(font.fname))
    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = [name for name in FONTS if name in installed][:1] + [name for name in OTHER_SCRIPTS if name in installed]
    return {
        "font.family": families,
        "font.size": TEXT_SIZE,
        "text.parse_math": False,
        "text.color": INK,
        "text.hinting": "no_hinting",
    }


def _draw(jobs: list[Job]) -> list[tuple[str, bool]]:
    # The user's own matplotlibrc must not change a report, or reach for LaTeX.
    with rc_context({**rcParamsDefault, **_style(), "backend": "agg"}):
        easel = _Easel()
        return [easel.draw(*job) for job in jobs]


class _Easel:
    """One set of axes, used again for every panel: making axes and their ticks costs more than drawing them."""

    def __init__(self) -> None:
        self.figure = Figure(dpi=DPI)
        self.canvas = FigureCanvasAgg(self.figure)
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.axes.set_autoscale_on(False)

    def draw(self, panel: Panel, width: float, height: float) -> tuple[str, bool]:
        axes = self.axes
        self.figure.set_size_inches(width, height)
        with warnings.catch_warnings(record=True, action="always") as raised:
            self._frame(panel, width, height)
            for layer in panel.layers:
                layers.add(axes, layer)
            self.canvas.draw()
        for artist in [
            *axes.lines,
            *axes.collections,
            *axes.images,
            *axes.texts,
            *self.figure.texts,
            *self.figure.artists,
        ]:
            artist.remove()
        image = Image.frombuffer("RGBA", self.canvas.get_width_height(), self.canvas.buffer_rgba()).convert("RGB")
        content = io.BytesIO()
        image.quantize(palette=layers.palette(), dither=Image.Dither.NONE).save(content, "PNG", compress_level=4)
        missing = any("missing from font" in str(warning.message) for warning in raised or [])
        return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}", missing

    def _frame(self, panel: Panel, width: float, height: float) -> None:
        """Set the limits and margins, and draw the grid, the tick labels and the legend."""
        figure, axes = self.figure, self.axes
        (left, right), (bottom, top) = scales.limits(panel)
        if panel.y_names:
            y_ticks: scales.Ticks = {
                at: shorten(name, int(0.5 * width / CHARACTER)) for at, name in enumerate(panel.y_names)
            }
        else:
            y_ticks = scales.number_ticks(bottom, top, 4)
        margin = max(map(len, y_ticks.values()), default=1) * CHARACTER + 0.08 + 0.16 * bool(panel.y_label)
        across = width - margin - 0.1
        x_ticks, slanted = scales.x_ticks(panel, left, right, across / CHARACTER)
        legend = [layer for layer in panel.layers if layer.name]
        below = (
            0.17
            + 0.15 * bool(panel.x_label)
            + slanted * (max(map(len, x_ticks.values()), default=0) * CHARACTER - 0.08)
        )
        up = height - below - 0.06 - 0.16 * bool(legend)
        axes.set_position((margin / width, below / height, across / width, up / height))
        axes.set(xlim=(left, right), ylim=(bottom, top))

        def write(x: float, y: float, text: str, **style: Any) -> None:
            figure.text(x / width, y / height, text, color=COLOURS["label"], **style)

        for value, text in y_ticks.items():
            write(margin - 0.05, below + up * (value - bottom) / (top - bottom) - 0.035, text, ha="right")
        for value, text in x_ticks.items():
            x = margin + across * (value - left) / (right - left)
            if slanted:
                write(x, below - 0.04, text, ha="center", va="top", rotation=90)
            else:
                write(min(x, width - len(text) * CHARACTER / 2), below - 0.135, text, ha="center")
        if panel.x_label:
            text = shorten(panel.x_label, int(width / CHARACTER) - 2)
            write(min(margin + across / 2, width - len(text) * CHARACTER / 2), 0.035, text, ha="center")
        if panel.y_label:
            write(
                0.01,
                below + up / 2,
                shorten(panel.y_label, int(1.15 * (up + 0.12) / CHARACTER)),
                va="center",
                rotation=90,
            )
        if not any(layer.kind == "heat" for layer in panel.layers):
            layers.grid(axes, [] if panel.x_names else list(x_ticks), [] if panel.y_names else list(y_ticks))
        x = margin
        for layer in legend:
            name = shorten(layer.name, max(int(across / len(legend) / CHARACTER) - 5, 12) if len(legend) > 2 else 40)
            layers.key(figure, np.array([x, x + 0.18]) / width, (height - 0.08) / height, layer)
            write(x + 0.23, height - 0.115, name)
            x += 0.36 + len(name) * CHARACTER * 0.85
