"""Rows in order of entity and time, and who is whose neighbour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regdiag.data.calendar import SEASONS, period_label, span_of
from regdiag.data.cells import Labels
from regdiag.records.frozen import Calendar
from regdiag.records.plan import When

Rows = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class Timeline:
    calendar: Calendar
    stamps: np.ndarray
    periods: np.ndarray
    entities: Labels | None = None

    def __getitem__(self, rows: Rows) -> "Timeline":
        entities = None if self.entities is None else self.entities[rows]
        return Timeline(self.calendar, self.stamps[rows], self.periods[rows], entities)

    def __len__(self) -> int:
        return len(self.stamps)

    @cached_property
    def positions(self) -> np.ndarray:
        """Periods on one long axis, with the entities too far apart for any lag to cross."""
        if self.entities is None:
            return self.periods
        return self.periods + self.entities.codes.astype("int64") * (2 * int(self.periods.max()) + 10**6)

    @cached_property
    def follows(self) -> np.ndarray:
        """For each row after the first, whether it is the period right after the row before."""
        return np.asarray(np.diff(self.positions) == 1)

    @cached_property
    def unbroken(self) -> bool:
        return bool(self.follows.all())

    @cached_property
    def repeats(self) -> bool:
        """Whether some period has several rows that no entity tells apart."""
        return bool(np.any(np.diff(self.positions) == 0))

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each entity."""
        if self.entities is None:
            return np.zeros(1, dtype="int64")
        return np.flatnonzero(np.diff(self.entities.codes, prepend=-1))

    @cached_property
    def chronology(self) -> Rows:
        """The rows by date, whatever their entity."""
        return slice(None) if self.entities is None else np.argsort(self.periods, kind="stable")

    @property
    def gaps(self) -> np.ndarray:
        """The rows that come after missing periods."""
        return np.setdiff1d(np.flatnonzero(np.diff(self.positions) > 1) + 1, self.starts)

    @property
    def season(self) -> int:
        return SEASONS.get(self.calendar.frequency, 1)

    def earlier(self, lag: int, rows: Rows = slice(None)) -> np.ndarray:
        """For each of `rows`, the row `lag` periods before it in the same entity, or -1."""
        wanted = self.positions[rows] - lag
        if self.unbroken:
            return np.maximum(wanted - self.positions[0], -1)
        found = np.searchsorted(self.positions, wanted)
        return np.where(self.positions[found] == wanted, found, -1)

    def lagged(self, values: np.ndarray, lag: int, fill: float = 0.0) -> np.ndarray:
        return np.append(values, fill)[self.earlier(lag)]

    def pairs(self, lag: int) -> tuple[Rows, Rows]:
        """The rows that have a row `lag` periods before them, and those earlier rows."""
        if self.unbroken:
            return slice(lag, None), slice(0, max(len(self) - lag, 0))
        before = self.earlier(lag)
        later = np.flatnonzero(before >= 0)
        return later, before[later]

    def label(self, row: int | np.integer) -> str:
        return period_label(self.calendar, self.stamps[row])

    def between(self, start: When | None, end: When | None, setting: str) -> np.ndarray:
        first = -np.inf if start is None else span_of(self.calendar, start, setting)[0]
        last = np.inf if end is None else span_of(self.calendar, end, setting)[1]
        return np.asarray((self.stamps >= first) & (self.stamps <= last))
