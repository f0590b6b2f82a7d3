"""From time labels to moments: years, quarters, months and dates, as the world writes them."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.data import shorthand
from regdiag.data.cells import MISSING, Locate, bare_numbers
from regdiag.data.table import as_text
from regdiag.errors import InputError
from regdiag.records.frozen import Calendar

DAY = 86_400
_CLOCK = (
    r"(?:[ t:,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_SEP = r"[-/._:, ]*"
_NAME = r"(?P<name>\pL{3,10})"
_YEAR = r"'?(?P<year>\d{4}|\d\d)"
# Each form with the number of months that one of its labels spans; 0 for a day or less.
FORMS = [
    (0, rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_CLOCK}"),
    (0, rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<other>\d\d?)[-/.] ?{_YEAR}{_CLOCK}"),
    (0, rf"(?:\pL+, )?(?P<day>\d\d?)(?:st|nd|rd|th)?{_SEP}{_NAME}{_SEP}{_YEAR}{_CLOCK}"),
    (0, rf"(?:\pL+, )?{_NAME}{_SEP}(?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+{_YEAR}{_CLOCK}"),
    (0, rf"(?P<year>\d{{4}}){_SEP}{_NAME}{_SEP}(?P<day>\d\d?)"),
    (0, r"(?P<year>(?:1[89]|2[01])\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)"),
    (0, rf"(?P<year>\d{{4}}){_SEP}w(?P<week>\d\d?)"),
    (3, rf"(?:fy)?{_YEAR}{_SEP}[qtk](?P<part>[1-4])"),
    (3, rf"[qtk](?P<part>[1-4]){_SEP}(?:fy)?{_YEAR}"),
    (3, rf"(?P<part>[1-4])[qt]{_SEP}{_YEAR}"),
    (6, rf"(?P<year>\d{{4}}){_SEP}[hs](?P<part>[12])"),
    (6, rf"[hs](?P<part>[12]){_SEP}(?P<year>\d{{4}})"),
    (1, r"(?P<year>\d{4})(?:[-/_:]|[- ]?m)(?P<month>\d\d?)"),
    (1, r"(?P<year>(?:1[89]|2[01])\d\d)\.?(?P<month>0[1-9]|1[0-2])"),
    (1, r"(?P<month>\d\d?)[-/.](?P<year>(?:1[89]|2[01])\d\d)"),
    (1, rf"(?P<year>\d{{4}}){_SEP}{_NAME}"),
    (1, rf"{_NAME}{_SEP}{_YEAR}"),
    (12, r"(?:fy ?)?(?P<year>(?:1[5-9]|2[0-2])\d\d)(?:\.0+)?"),
]
# How month names begin in English, German, French, Spanish, Italian, Dutch and Portuguese.
MONTH_STEMS = [
    "jan|ene|gen", "feb|fev", "mar|mae|mrz|mrt|maa", "apr|avr|abr", "may|mai|mag|mei", "jun|juin|giu",
    "jul|juil|lug", "aug|aou|ago", "sep|set", "oct|okt|ott|out", "nov", "dec|dez|dic",
]  # fmt: skip
SPAN_NAMES = {0: "dates", 1: "months", 3: "quarters", 6: "half-years", 12: "years"}


@dataclass(frozen=True)
class Times:
    """Seconds from 1970 if `dated`, and otherwise the numbers as given. NaN where the cell is empty."""

    stamps: np.ndarray
    dated: bool
    months: int = 0
    note: str = ""


def month_stamps(months: np.ndarray) -> np.ndarray:
    """The start of each month, counted from January 1970."""
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(float)


def months_of(stamps: np.ndarray) -> np.ndarray:
    return np.floor(stamps).astype("int64").astype("datetime64[s]").astype("datetime64[M]").astype("int64")


def read_times(
    cells: pa.Array, name: str, date_format: str | None, locate: Locate, calendar: Calendar | None = None
) -> Times:
    """`calendar` is given when the labels must continue one that already exists."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Times(_seconds(pd.to_datetime(cells.to_pandas())), True)
    text = as_text(cells, name)
    numbers = None if date_format else _as_numbers(text)
    # Numbers are dates only if all of them are, and the two ends show at once that most counters are not.
    if numbers is not None and ((calendar and not calendar.dated) or not _ends_may_be_dates(numbers)):
        return Times(numbers, False)
    encoded = pc.dictionary_encode(pc.fill_null(text, ""))
    rows = encoded.indices.to_numpy()
    labels = pc.utf8_lower(pc.utf8_trim(pc.utf8_trim_whitespace(encoded.dictionary), "\"'"))
    present = ~pc.is_in(labels, pa.array([*MISSING, "nat"])).to_numpy(zero_copy_only=False)
    note = ""
    if not date_format and len(labels) <= shorthand.MAX_LABELS:
        given = labels.filter(present).to_pylist()
        if clearer := shorthand.respelled(given, calendar is not None and calendar.frequency == "quarterly"):
            labels = pc.replace_with_mask(labels, pa.array(present), pa.array(clearer))
            note = f"In {name}, read '{given[-1]}' as {clearer[-1].upper()} (setting: date_format)."

    def cite(label: int) -> str:
        return f"{locate(int(np.argmax(rows == label)))} has '{encoded.dictionary[int(label)].as_py()[:40]}'"

    if date_format:
        times = Times(_formatted(encoded.dictionary, date_format), True)
    else:
        times = _recognised(labels, name, cite, strict=numbers is None or bool(note))
    if (unread := present & np.isnan(times.stamps)).any():
        if numbers is not None:
            return Times(numbers, False)
        if not date_format and (counts := _as_numbers(pc.if_else(present, labels, None))) is not None:
            return Times(counts[rows], False)
        raise InputError(
            f"The time column '{name}' cannot be read: {cite(int(unread.argmax()))}. Use a form such as 2024, 2024Q1, "
            '2024-01 or 2024-01-31, or describe yours in [data] date_format, such as "%d/%m/%Y".'
        )
    return Times(times.stamps[rows], True, times.months, times.note or note)


def _as_numbers(text: pa.Array) -> np.ndarray | None:
    numbers = bare_numbers(text)
    numbers = bare_numbers(pc.replace_substring(text, ",", ".")) if numbers is None else numbers
    return None if numbers is None or np.any(np.abs(numbers) > 1e18) else numbers


def _ends_may_be_dates(numbers: np.ndarray) -> bool:
    return not np.isnan(numbers).all() and bool(np.nanmin(numbers) >= 1500 and np.nanmax(numbers) < 1e8)


def _seconds(moments: pd.Series) -> np.ndarray:
    if moments.dt.tz is not None:  # local days stay days; hours keep their order through a clock change
        local = moments.dt.tz_localize(None)
        moments = local if local.dropna().dt.hour.nunique() <= 1 else moments.dt.tz_convert(None)
    return np.asarray((moments - pd.Timestamp(0).as_unit("s")).dt.total_seconds(), dtype=float)


def _formatted(labels: pa.Array, date_format: str) -> np.ndarray:
    try:
        return _seconds(pd.to_datetime(labels.to_pandas().str.strip(), format=date_format, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise InputError(f"[data] date_format is not valid: {error}.") from None


def _recognised(labels: pa.Array, name: str, cite: Locate, strict: bool) -> Times:
    stamps = np.full(len(labels), np.nan)
    waiting = np.arange(len(labels))
    spans: dict[int, int] = {}
    note = ""
    for months, form in FORMS:
        if not len(waiting):
            break
        parts = pc.extract_regex(labels.take(waiting), f"^{form}$")
        matched = parts.is_valid().to_numpy(zero_copy_only=False)
        if not matched.any():
            continue
        at, waiting = waiting[matched], waiting[~matched]
        parts = parts.filter(matched)
        fields = {field.name: parts.field(field.name) for field in parts.type}
        if "first" in fields:
            stamps[at], note = _day_or_month_first(fields, name, lambda row, at=at: cite(at[row]))  # type: ignore[misc]
        else:
            stamps[at] = _compose(fields, months)
        if not np.isnan(stamps[at]).all():
            spans.setdefault(months, int(at[0]))
    if len(spans) > 1:
        if not strict:
            return Times(stamps * np.nan, True)
        (one, here), (other, there) = list(spans.items())[:2]
        raise InputError(
            f"The time column '{name}' mixes {SPAN_NAMES[one]} and {SPAN_NAMES[other]}: {cite(here)} and "
            f"{cite(there)}. Keep the rows of one frequency."
        )
    return Times(stamps, True, next(iter(spans), 0), note)


def _day_or_month_first(fields: dict[str, pa.Array], name: str, cite: Locate) -> tuple[np.ndarray, str]:
    readings = {
        "day": _compose({**fields, "day": fields["first"], "month": fields["other"]}, 0),
        "month": _compose({**fields, "day": fields["other"], "month": fields["first"]}, 0),
    }
    failures = {first: np.isnan(stamps) for first, stamps in readings.items()}
    possible = [first for first in readings if not failures[first].any()]
    if not possible and not (failures["day"] & failures["month"]).any():
        raise InputError(
            f"The time column '{name}' mixes day-first and month-first dates: {cite(int(failures['month'].argmax()))} "
            f"and {cite(int(failures['day'].argmax()))}. Write them all one way."
        )
    if len(possible) == 2 and not np.array_equal(readings["day"], readings["month"]):
        # 01/02, 01/03, 01/04 are the firsts of months: nobody samples the first twelve days of each January.
        possible = [
            first for first in readings if not np.any(readings[first] - month_stamps(months_of(readings[first])))
        ]
        possible = possible or ["day"] * (fields["mark"][0].as_py() == ".")  # as everyone who writes dots means it
        if len(possible) != 1:
            raise InputError(
                f"The dates in '{name}' could be day-first or month-first: "
                f"{cite(int(np.argmax(readings['day'] != readings['month'])))}. "
                'Set [data] date_format (or --date-format) to "%d/%m/%Y" or "%m/%d/%Y".'
            )
    first = possible[0] if possible else min(readings, key=lambda each: failures[each].sum())
    return readings[first], f"Dates in {name} read with the {first} first (setting: date_format)."


def _compose(fields: dict[str, pa.Array], months: int) -> np.ndarray:
    def part(key: str, default: float = 0) -> np.ndarray:
        if key not in fields or not pc.max(pc.binary_length(fields[key])).as_py():
            return np.full(len(fields["year"]), float(default))
        return np.asarray(pc.cast(pc.if_else(pc.equal(fields[key], ""), str(default), fields[key]), pa.float64()))

    year = _with_century(part("year"))
    month = _month_numbers(fields["name"]) if "name" in fields else part("month", 1) + (part("part", 1) - 1) * months
    index = ((year - 1970) * 12 + month - 1).astype("int64")
    start, day, hour = month_stamps(index), part("day", 1), part("hour")
    if "week" in fields:  # ISO week 1 holds 4 January, and 1 January 1970 was a Thursday
        return start + (3 - (start / DAY + 6) % 7 + 7 * (part("week") - 1)) * DAY
    if "half" in fields:
        half = pc.fill_null(pc.index_in(fields["half"], pa.array(["am", "pm"])), -1).to_numpy()
        hour = np.where(half < 0, hour, hour % 12 + 12 * half)
    clock = hour * 3600 + part("minute") * 60 + part("second")
    if np.ptp(clock):
        clock -= part("zone") * 3600 + np.copysign(part("zone_minute"), part("zone")) * 60
    midnight = start + (day - 1) * DAY
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (midnight < month_stamps(index + 1)) & (hour <= 24)
    return np.where(valid, midnight + clock, np.nan)


def _with_century(years: np.ndarray) -> np.ndarray:
    """Two-digit years make one unbroken run, which ends by 2068."""
    short = years < 100
    if not short.any():
        return years
    seen = np.unique(years[short])
    last = seen[np.argmax(np.diff(seen, append=seen[0] + 100))]
    return np.where(short, years - 100 * (years > last) + (2000 if last <= 68 else 1900), years)


def _month_numbers(names: pa.Array) -> np.ndarray:
    encoded = pc.dictionary_encode(names)
    plain = [unicodedata.normalize("NFKD", name).encode("ascii", "ignore") for name in encoded.dictionary.to_pylist()]
    numbers = [next((m for m, stem in enumerate(MONTH_STEMS, 1) if re.match(stem, p.decode())), 0) for p in plain]
    return np.array(numbers, dtype=float)[encoded.indices.to_numpy()]
