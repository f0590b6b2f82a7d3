"""The columns in use, typed and in order, with each row's place in its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from regdiag.data.calendar import infer_calendar, period_numbers, period_starts
from regdiag.data.cells import Labels, Values, is_missing
from regdiag.data.dates import Times, read_times
from regdiag.data.table import Kind, Table, as_labels
from regdiag.data.timeline import Rows, Timeline
from regdiag.errors import InputError
from regdiag.records.frozen import Calendar
from regdiag.records.plan import DataSettings


@dataclass(frozen=True)
class Part:
    """The rows that one source contributes, in its own order."""

    columns: dict[str, Values]
    times: Times | None
    lines: np.ndarray
    where: str = "row {}"


@dataclass(frozen=True, eq=False)
class Frame:
    columns: dict[str, Values]
    timeline: Timeline | None
    lines: np.ndarray
    parts: np.ndarray  # which source each row came from
    places: np.ndarray  # each row's position among the sources laid end to end
    wheres: list[str]
    id: str | None = None
    unplaced: int = 0  # rows left out for having no time or entity
    coded_missing: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def locate(self, row: int | np.integer) -> str:
        return self.wheres[self.parts[row]].replace("{}", str(self.lines[row]), 1)

    def label(self, row: int | np.integer) -> str:
        """A row as a reader knows it: by id, by entity and date, or by line."""
        if self.id and (name := as_labels(self.columns[self.id][row : row + 1]).text(0)):
            return name
        if self.timeline is None or self.timeline.repeats:
            return self.locate(row)
        entity = "" if self.timeline.entities is None else self.timeline.entities.text(int(row))
        period = self.timeline.label(row)
        return f"{entity} {period}" if entity else period if self.timeline.calendar.dated else f"time {period}"


def read_part(
    table: Table,
    kinds: Mapping[str, Kind],
    settings: DataSettings,
    calendar: Calendar | None = None,
    named: bool = False,
) -> Part:
    columns, raw = table.read(dict(kinds), [settings.time] if settings.time else [])
    times = None
    if settings.time:
        times = read_times(raw[settings.time], settings.time, settings.date_format, table.locate, calendar)
        if calendar and times.dated != calendar.dated:
            held = "dates" if calendar.dated else "plain numbers"
            raise InputError(
                f"The time column '{settings.time}' of {table.source} should hold {held}, as the model's does."
            )
        table.notes += [times.note] if times.note and times.note not in table.notes else []
    del raw
    pa.default_memory_pool().release_unused()
    _refuse_total_row(table, columns)
    return Part(columns, times, table.lines, f"{table.unit} {{}}" + (f" of {table.source}" if named else ""))


def _refuse_total_row(table: Table, columns: dict[str, Values]) -> None:
    """A first or last row that is the sum of the rest, or a row called a total that sums those just above it."""
    numbers = [values for values in columns.values() if not isinstance(values, Labels)]
    n, suspects = len(table.lines), table.called_totals[:20]
    groups = [(0, slice(1, n)), (n - 1, slice(0, n - 1))] if n > 8 else []
    groups += [(row, slice(last + 1, row)) for last, row in pairwise([-1, *suspects]) if row - last > 2]
    for row, others in groups:
        summed = [
            values
            for values in numbers
            if abs(np.sum(values[others], where=~np.isnan(values[others])) - values[row]) < 1e-4 * abs(values[row])
            and (row in suspects or np.nanmax(np.abs(values[others])) < abs(values[row]) / 2)
        ]
        if len(summed) >= min(2, len(numbers)) > 0:
            raise InputError(
                f"The values at {table.locate(row)} of {table.source} are the total of other rows, "
                "not an observation. Delete that row, and any like it."
            )


def assemble(parts: Sequence[Part], settings: DataSettings, calendar: Calendar | None = None) -> Frame:
    """Lay the parts end to end, blank the declared special values, and sort by entity and time."""
    sizes = [len(part.lines) for part in parts]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = {name: _joined([part.columns.get(name) for part in parts], sizes) for name in names}
    coded = {}
    if codes := [code for code in settings.missing if not isinstance(code, str)]:
        for name, values in columns.items():
            if not isinstance(values, Labels) and name not in (settings.time, settings.entity, settings.id):
                special = np.isin(values, codes)
                columns[name], coded[name] = np.where(special, np.nan, values), int(special.sum())
    order: Rows = slice(None)
    timeline = None
    if timed := [part.times for part in parts if part.times is not None]:
        times = Times(np.concatenate([each.stamps for each in timed]), timed[0].dated, timed[0].months)
        if any(each.dated != times.dated for each in timed):
            raise InputError(f"The time column '{settings.time}' holds dates in one file and plain numbers in another.")
        entities = as_labels(columns[settings.entity]) if settings.entity else None
        order, timeline = _ordered(times, entities, calendar, settings)
    frame = Frame(
        columns={name: values[order] for name, values in columns.items()},
        timeline=timeline,
        lines=np.concatenate([part.lines for part in parts])[order],
        parts=np.repeat(np.arange(len(parts), dtype=np.int8), sizes)[order],
        places=np.arange(sum(sizes))[order],
        wheres=[part.where for part in parts],
        id=settings.id if settings.id in columns else None,
        unplaced=sum(sizes) - len(timeline) if timeline else 0,
        coded_missing=coded,
    )
    if timeline and timeline.entities is not None and timeline.repeats:
        row = int(np.argmin(np.diff(timeline.positions)))
        raise InputError(
            f"'{timeline.entities.text(row)}' has two rows for {timeline.label(row)}: {frame.locate(row)} and "
            f"{frame.locate(row + 1)}. A panel has one row for each entity and period."
        )
    return frame


def _ordered(
    times: Times, entities: Labels | None, calendar: Calendar | None, settings: DataSettings
) -> tuple[Rows, Timeline]:
    placed = ~np.isnan(times.stamps) if entities is None else ~np.isnan(times.stamps) & ~is_missing(entities)
    if not placed.any():
        raise InputError(f"No row has a value in the time column '{settings.time}'{' and an entity' * bool(entities)}.")
    calendar = calendar or infer_calendar(times, settings.frequency)
    stamps = period_starts(calendar, times.stamps[placed])
    timeline = Timeline(calendar, stamps, period_numbers(calendar, stamps), entities and entities[placed])
    if placed.all() and np.all(np.diff(timeline.positions) >= 0):
        return slice(None), timeline
    order = np.argsort(timeline.positions, kind="stable")
    return np.flatnonzero(placed)[order], timeline[order]


def _joined(pieces: list[Values | None], sizes: list[int]) -> Values:
    """One column from several parts; a part without it has missing values there."""
    if len(pieces) == 1 and pieces[0] is not None:
        return pieces[0]
    filled = [np.full(size, np.nan) if piece is None else piece for piece, size in zip(pieces, sizes, strict=True)]
    if not any(isinstance(piece, Labels) for piece in filled):
        return np.concatenate(filled)  # type: ignore[arg-type]
    levels: list[str] = []
    codes = []
    for labels in map(as_labels, filled):
        known = Labels(np.arange(len(labels.levels)), labels.levels).codes_among(levels)
        levels += [level for level, code in zip(labels.levels, known, strict=True) if code < 0]
        codes.append(labels.codes_among(levels))
    joined = Labels(np.concatenate(codes), levels)
    return Labels(joined.codes_among(sorted(levels)), sorted(levels))
