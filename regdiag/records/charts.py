"""Figures as bounded data. Workflows decide what to show; the report decides how it looks."""

from dataclasses import dataclass, field
from typing import Any, Literal

Tone = Literal["data", "model", "guide", "alert", "muted", "series1", "series2", "series3", "series4", "series5"]


@dataclass(frozen=True)
class Layer:
    """One set of marks. `low` and `high` bound bands and ranges; `grid` holds densities, boxes and heat maps."""

    kind: Literal[
        "points", "line", "band", "bars", "stems", "hbars", "ranges", "boxes", "density", "heat", "labels", "h", "v"
    ]
    x: Any = ()
    y: Any = ()
    tone: Tone = "data"
    low: Any = ()
    high: Any = ()
    grid: Any = ()
    texts: list[str] = field(default_factory=list)
    name: str = ""


@dataclass(frozen=True)
class Panel:
    layers: list[Layer]
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    healthy: str = ""
    y_floor: float | None = None
    x_dates: bool = False  # x counts seconds from 1970
    x_names: list[str] = field(default_factory=list)
    y_names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Chart:
    id: str
    section: str
    title: str
    caption: str
    panels: list[Panel]
    healthy: str = ""
    columns: int = 1
    panel_height: float = 2.0  # inches
