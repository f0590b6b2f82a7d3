"""Axis limits, and ticks that people can read."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
from matplotlib import dates, ticker

from regdiag.records.charts import Panel
from regdiag.records.wording import shorten

Range = tuple[float, float]
Ticks = dict[float, str]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MULTIPLES = [(1e12, "T"), (1e9, "bn"), (1e6, "M")]


def limits(panel: Panel) -> tuple[Range, Range]:
    xs, ys, bands = [], [], []
    for layer in panel.layers:
        sideways = layer.kind in ("ranges", "bars")
        xs += [layer.x, *((layer.low, layer.high) if sideways else ()), [0] * (layer.kind == "hbars")]
        ys += [layer.y, layer.grid if layer.kind == "boxes" else (), [0] * (layer.kind == "stems")]
        bands += [] if sideways else [layer.low, layer.high]
    (left, right), (bottom, top) = _extent(xs), _extent(ys)
    # A band may be wide where little is known; it is not allowed to flatten the rest.
    low, high = _extent([*ys, *bands])
    if not any(layer.kind == "band" and layer.tone in ("data", "muted") for layer in panel.layers):
        low, high = max(low, 2 * bottom - top), min(high, 2 * top - bottom)
    x_pad, y_pad = 0.03 * (right - left), 0.07 * (high - low)
    x = (
        (-0.5, len(panel.x_names) - 0.5)
        if panel.x_names
        else (left - x_pad * (left != 0 or not panel.y_names), right + x_pad)
    )
    y = (
        (len(panel.y_names) - 0.5, -0.5)
        if panel.y_names
        else (low - y_pad if panel.y_floor is None else panel.y_floor, high + y_pad)
    )
    return x, y


def _extent(arrays: list[object]) -> Range:
    values = np.concatenate([np.asarray(each, dtype=float).ravel() for each in arrays])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    pad = (0.05 * abs(low) or 1.0) * (high - low <= 1e-11 * abs(low))
    return low - pad, high + pad


def number_ticks(low: float, high: float, most: int) -> Ticks:
    values = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=min(most, 3)).tick_values(low, high)
    step, size = float(values[1] - values[0]), max(abs(low), abs(high))
    unit, suffix = next(
        ((unit, suffix) for unit, suffix in MULTIPLES if unit <= size < 1e15 and step >= unit / 100), (1.0, "")
    )
    places = max(-math.floor(math.log10(step / unit) + 1e-9), 0)

    def text(value: float) -> str:
        if abs(value) < step / 2:
            return "0"
        if size >= 1e15 or size < 1e-4:
            return f"{value:.6g}".replace("e-0", "e-").replace("e+", "e")
        return f"{value / unit:,.{places}f}{suffix}"

    return {float(value): text(value).replace("-", "−") for value in values if low <= value <= high}


def _date_ticks(low: float, high: float, most: int) -> Ticks:
    start, end = (EPOCH + timedelta(seconds=max(min(value, 2e11), -6e10)) for value in (low, high))
    locator = dates.AutoDateLocator(minticks=2, maxticks=most + 2)
    moments = [moment for moment in dates.num2date(locator.tick_values(start, end)) if start <= moment <= end]
    if all(moment.timetuple().tm_yday == 1 and not moment.hour for moment in moments):
        form = "%Y"
    elif all(moment.day == 1 and not moment.hour for moment in moments):
        form = "%Y-%m"
    else:
        form = "%m-%d %H:%M" if any(moment.hour or moment.minute for moment in moments) else "%Y-%m-%d"
    return {(moment - EPOCH).total_seconds(): moment.strftime(form) for moment in moments}


def x_ticks(panel: Panel, low: float, high: float, room: float) -> tuple[Ticks, bool]:
    """Ticks that fit into `room` characters, and whether their labels must stand on end."""
    if panel.x_names:
        ticks: Ticks = dict(enumerate(panel.x_names))
        if any(layer.kind != "line" for layer in panel.layers[:1]):
            each = int(room / len(ticks)) - 1
            upright = each < min(max(map(len, panel.x_names)), 8)
            return {at: shorten(name, 12 if upright else max(each, 2)) for at, name in ticks.items()}, upright
    else:
        ticks = (_date_ticks if panel.x_dates else number_ticks)(low, high, int(np.clip(room / 9, 3, 8)))
    needed = len(ticks) * (max(map(len, ticks.values()), default=0) + 2)
    return dict(list(ticks.items())[:: max(math.ceil(needed / room), 1)]), False
