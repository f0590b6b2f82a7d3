"""Frequencies: which moments are consecutive periods, and what each is called."""

import numpy as np
import pyarrow as pa

from regdiag.data.dates import DAY, Times, month_stamps, months_of, read_times
from regdiag.errors import InputError
from regdiag.records.frozen import Calendar
from regdiag.records.plan import Frequency, When
from regdiag.records.wording import exact

MONTHS: dict[Frequency, int] = {"annual": 12, "half-yearly": 6, "quarterly": 3, "monthly": 1}
SEASONS = {"half-yearly": 2, "quarterly": 4, "monthly": 12, "weekly": 52, "business-daily": 5, "daily": 7}
YEAR = 365.25 * DAY
LONGEST_HOLIDAY = 2  # weekdays


def infer_calendar(times: Times, frequency: Frequency | None) -> Calendar:
    moments = np.unique(times.stamps[~np.isnan(times.stamps)])
    steps = np.diff(moments)
    if frequency not in (None, "regular", "irregular") and not times.dated:
        raise InputError(f'[data] frequency = "{frequency}" needs dates, but the time column holds plain numbers.')
    if times.dated and (frequency := frequency or _dated_frequency(moments, times.months)) not in (None, "regular"):
        return Calendar(frequency=frequency or "irregular", dated=True)
    step = float(np.median(steps)) if len(steps) else 1.0
    # Loose enough for months written as 2020.083, tight enough to tell them from 28 to 31 days.
    regular = frequency == "regular" or bool(np.all(np.abs(steps / step - np.round(steps / step)) < 0.02))
    regular = regular and frequency != "irregular" and bool(np.all(steps > step / 2))
    return Calendar(frequency="regular" if regular else "irregular", dated=times.dated, step=step)


def _dated_frequency(moments: np.ndarray, months: int) -> Frequency | None:
    by_months = {span: name for name, span in MONTHS.items()}
    if len(moments) < 2:
        return by_months.get(months, "irregular")
    month_steps = np.diff(months_of(moments))
    if month_steps.min() > 0:
        span = int(np.gcd.reduce(month_steps))
        return by_months[span] if span in by_months and np.mean(month_steps == span) >= 0.5 else "irregular"
    days = np.floor(moments / DAY)
    steps = np.diff(days)
    if steps.min() == 0:
        return None
    if np.median(steps) == 7 and np.diff(_weeks(days)).min() > 0:
        return "weekly"
    if np.mean(steps == 1) < 0.6:
        return None
    return "business-daily" if np.all(_weekday(days) < 5) and np.ptp(days) > 5 else "daily"


def _weekday(days: np.ndarray) -> np.ndarray:
    return (days + 3) % 7


def _weeks(days: np.ndarray) -> np.ndarray:
    return (days + 3) // 7


def period_starts(calendar: Calendar, stamps: np.ndarray) -> np.ndarray:
    """31 March and 1 January are the same quarter, so each moment stands for the start of its period."""
    if span := MONTHS.get(calendar.frequency):
        return month_stamps(months_of(stamps) // span * span)
    return np.floor(stamps / DAY) * DAY if calendar.frequency in SEASONS else stamps


def period_numbers(calendar: Calendar, stamps: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 that rise by one from each period to the next."""
    moments, rows = np.unique(stamps, return_inverse=True)
    days = np.floor(moments / DAY)
    if span := MONTHS.get(calendar.frequency):
        steps = np.diff(months_of(moments) // span)
    elif calendar.frequency == "business-daily":
        steps = np.diff(_weeks(days) * 5 + np.minimum(_weekday(days), 4))
        steps[steps <= 1 + LONGEST_HOLIDAY] = 1
    elif calendar.frequency in ("weekly", "daily"):
        steps = np.diff(_weeks(days) if calendar.frequency == "weekly" else days)
    elif calendar.frequency == "regular":
        steps = np.clip(np.round(np.diff(moments) / calendar.step), 1, 2**20)
    else:
        steps = np.ones(len(moments) - 1)
    return np.concatenate([[0], np.cumsum(steps)]).astype("int64")[rows]


def period_length(calendar: Calendar) -> float:
    days = {"weekly": 7, "daily": 1, "business-daily": 1}.get(calendar.frequency)
    return (
        MONTHS[calendar.frequency] * YEAR / 12
        if calendar.frequency in MONTHS
        else days * DAY
        if days
        else calendar.step
    )


def seasons_of(calendar: Calendar, stamps: np.ndarray) -> tuple[np.ndarray, list[str]]:
    if calendar.frequency in ("daily", "business-daily"):
        return _weekday(np.floor(stamps / DAY)), ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    if not calendar.dated or calendar.frequency == "annual":
        raise InputError("season() needs dates more frequent than years. Give the length of the cycle: season(4).")
    span = MONTHS.get(calendar.frequency, 1)
    months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
    return months_of(stamps) % 12 // span, {6: ["H1", "H2"], 3: ["Q1", "Q2", "Q3", "Q4"], 1: months}[span]


def period_label(calendar: Calendar, stamp: float) -> str:
    if not calendar.dated:
        return exact(stamp)
    text = str(np.datetime64(int(stamp), "s"))
    year, month = text[:4], int(text[5:7]) - 1
    names = {"annual": year, "half-yearly": f"{year}H{month // 6 + 1}", "quarterly": f"{year}Q{month // 3 + 1}"}
    return {**names, "monthly": text[:7]}.get(calendar.frequency) or text.replace("T", " ").removesuffix(" 00:00:00")


def span_of(calendar: Calendar, when: When, setting: str) -> tuple[float, float]:
    """The first and last moment that a label such as 2019 or 2019Q4 covers, on this calendar."""
    label = when if isinstance(when, str) else exact(when)
    try:
        times = read_times(pa.array([label]), setting, None, lambda _: "it", calendar)
    except InputError:
        times = None
    if times is None or times.dated != calendar.dated or np.isnan(times.stamps[0]):
        like = "a date or period such as 2019, 2019Q4, 2019-12 or 2019-12-31" if calendar.dated else "a number"
        raise InputError(f"{setting} is '{label}', which is not a time of this data. Write {like}.")
    first = last = float(times.stamps[0])
    if times.months:
        last = float(month_stamps(months_of(times.stamps) + times.months)[0]) - 1e-3
    elif times.dated and ":" not in label:
        last += DAY - 1e-3
    return float(period_starts(calendar, np.array([first]))[0]), last
