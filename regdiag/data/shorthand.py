"""Time labels that mean nothing alone, but have one reading as a column: 2000:4, 1975/76, 2001.1, 43831."""

import re
from collections.abc import Callable
from datetime import date, timedelta

MAX_LABELS = 20_000
SPREADSHEET_EPOCH = date(1899, 12, 30)
Respelling = Callable[[list[str], bool], list[str] | None]


def respelled(labels: list[str], quarterly: bool) -> list[str] | None:
    """The same distinct labels in a form that is clear one at a time, if a rule fits them all.

    `quarterly` says that they continue a quarterly calendar.
    """
    return next(filter(None, (rule(labels, quarterly) for rule in RULES)), None)


def _matches(pattern: str, labels: list[str]) -> list[tuple[str, ...]] | None:
    found = []
    for label in labels:
        if not (match := re.fullmatch(pattern, label, re.ASCII)):
            return None
        found.append(match.groups())
    return found


def _fiscal_years(labels: list[str], _: bool) -> list[str] | None:
    found = _matches(r"(?:fy ?)?(\d{4}) ?[-/–] ?(?:\d\d)?(\d\d)", labels)
    if not found or any((int(year) + 1) % 100 != int(end) for year, end in found):
        return None
    return [year for year, _ in found] if len(found) > 1 or not 1 <= int(found[0][1]) <= 12 else None


def _numbered_quarters(labels: list[str], quarterly: bool) -> list[str] | None:
    """Nobody keeps January to April of each year, so periods that stop at 4 are quarters."""
    found = _matches(r"((?:1[5-9]|2[0-2])\d\d)[-/_:. ]?(0?)([1-4])", labels)
    if not found:
        return None
    parts, years = {part for _, _, part in found}, {year for year, _, _ in found}
    clear = len(years) > 1 and len(parts) == 4
    if clear or (quarterly and (not any(zero for _, zero, _ in found) or len(parts - {"4"}) > 1)):
        return [f"{year}q{part}" for year, _, part in found]
    return [f"{year}h{part}" for year, _, part in found] if parts == {"1", "2"} and len(years) > 2 else None


def _months_stored_as_decimals(labels: list[str], _: bool) -> list[str] | None:
    """October's 2001.10 has lost its zero."""
    found = _matches(r"(\d{4})\.(0[1-9]|1[012]?)", labels)
    if not found or not any(month[0] == "0" for _, month in found):
        return None
    return [f"{year}-{month:0<2}" for year, month in found]


def _run_together(labels: list[str], _: bool) -> list[str] | None:
    """Month and year, or day, month and year, with no separator and perhaps no leading zero."""
    if found := _matches(r"(0?[1-9]|1[0-2])((?:19|20)\d\d)", labels):
        return [f"{year}-{month}" for month, year in found] if len({month for month, _ in found}) > 1 else None
    found = _matches(r"([0-3]?\d)([0-3]\d)((?:19|20)\d\d)", labels)
    return ["/".join(parts) for parts in found] if found and len({each[:2] for each in found}) > 1 else None


def _spreadsheet_days(labels: list[str], _: bool) -> list[str] | None:
    """Day numbers are known by all falling on the first, or all on the last, of a month."""
    if not _matches(r"[1-7]\d{4}", labels):
        return None
    days = [SPREADSHEET_EPOCH + timedelta(int(label)) for label in labels]
    aligned = any(all((day + timedelta(shift)).day == 1 for day in days) for shift in (0, 1))
    return [day.isoformat() for day in days] if aligned else None


RULES: list[Respelling] = [
    _fiscal_years,
    _numbered_quarters,
    _months_stored_as_decimals,
    _spreadsheet_days,
    _run_together,
]
