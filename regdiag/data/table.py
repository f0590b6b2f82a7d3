"""A source of named columns, each converted when it is first asked for."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.data.cells import Labels, NumberReader, Values, fold, labels_of_numbers, tidy, to_labels
from regdiag.errors import InputError, suggest
from regdiag.records.plan import DataSettings

# "auto" takes what the column mostly holds. "labels" takes numbers as they are if the column has nothing else.
Kind = Literal["auto", "numbers", "labels"]
MANY_ROWS = 50_000


class Table:
    unit = "row"
    delimiter = ","
    decimal: str | None = "."
    lines: np.ndarray  # where each row stands in the source; known once any cells have been fetched

    def __init__(self, source: str, sha256: str, settings: DataSettings, names: list[str], notes: list[str]) -> None:
        self.source = source
        self.settings = settings
        self.names = [tidy(name) for name in names]
        self.notes = notes
        self.called_totals: list[int] = []  # rows whose first cell has the word
        self._sha256 = sha256
        self._converted: dict[tuple[str, Kind], Values] = {}

    def cells(self, positions: list[int]) -> list[pa.Array]:
        raise NotImplementedError

    def first_cells(self, position: int) -> pa.Array:
        """Enough of a column to tell what it holds."""
        raise NotImplementedError

    def locate(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def matching(self, name: str) -> list[str]:
        same = [each for each in self.names if each == tidy(name)]
        return same or [each for each in self.names if each and fold(each) == fold(name)]

    def resolve(self, name: str) -> str:
        """The column that `name` means: itself, or the only one that differs by case or spacing."""
        found = self.matching(name)
        if not found:
            raise InputError(f"There is no column '{name}' in {self.source}. {suggest(name, self.names)}")
        if len(set(found)) > 1:
            raise InputError(f"'{name}' could mean any of the columns {', '.join(found)}. Spell it exactly.")
        if len(found) > 1:
            raise InputError(f"The column name '{name}' appears more than once in the header. Rename one of them.")
        return found[0]

    def read(self, kinds: dict[str, Kind], raw: Iterable[str] = ()) -> tuple[dict[str, Values], dict[str, pa.Array]]:
        """Converted columns, and others as they stand, from one pass over the source."""
        new = [name for name, kind in kinds.items() if (name, kind) not in self._converted]
        raw = list(raw)
        names = list(dict.fromkeys(new + raw))
        cells = dict(zip(names, self.cells([self.names.index(self.resolve(name)) for name in names]), strict=True))
        with ThreadPoolExecutor(2) as pool:
            each = pool.map if len(self.lines) > MANY_ROWS else map
            for name, (values, notes) in zip(
                new, each(lambda n: self.convert(cells[n], n, kinds[n]), new), strict=True
            ):
                self._converted[name, kinds[name]] = values
                self.notes += [note for note in notes if note not in self.notes]
        return {name: self._converted[name, kind] for name, kind in kinds.items()}, {
            name: whole_array(cells[name]) for name in raw
        }

    def convert(self, cells: pa.Array, name: str, kind: Kind) -> tuple[Values, list[str]]:
        cells = whole_array(cells)
        if pa.types.is_dictionary(cells.type) and kind != "numbers":  # a Categorical keeps its declared order
            labels, notes = to_labels(as_text(cells, name), name, self.settings)
            declared = [tidy(level or "") for level in as_text(cells.dictionary, name).to_pylist()]
            levels = list(dict.fromkeys(filter(set(labels.levels).__contains__, declared)))
            return Labels(labels.codes_among(levels), levels), notes
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        if _is_numeric(cells.type) or (pa.types.is_boolean(cells.type) and kind == "numbers"):
            return self._finite(pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False), name), []
        text = as_text(cells, name)
        try:
            read = NumberReader(name, self.settings, self.decimal, self.locate).read(text, insist=kind == "numbers")
        except InputError:
            if kind != "labels":
                raise
            read = None
        if read is None or (kind == "labels" and _would_run_together(text, read[0])):
            return to_labels(text, name, self.settings)
        return self._finite(read[0], name), read[1]

    def _finite(self, numbers: np.ndarray, name: str) -> np.ndarray:
        if (huge := np.abs(numbers) > 1e100).any():
            row = int(huge.argmax())
            raise InputError(
                f"Column '{name}' has {numbers[row]:g} at {self.locate(row)}, which is infinite or beyond the "
                "limit of 1e100. Correct the cell or leave it blank."
            )
        return numbers

    def to_frame(self) -> pd.DataFrame:
        """Every column: as numbers where it holds numbers, and otherwise as it stands."""
        columns = []
        for name, cells in zip(self.names, self.cells(list(range(len(self.names)))), strict=True):
            values = None
            with suppress(InputError):
                values = self.convert(cells, name, "auto")[0]
            columns.append(pd.Series(values if isinstance(values, np.ndarray) else cells.to_pandas(), name=name))
        return pd.concat(columns, axis=1)

    def sha256(self, columns: dict[str, Values]) -> str:
        """Of the file or, for a DataFrame, of the columns in use."""
        if self._sha256:
            return self._sha256
        digest = hashlib.sha256()
        for name, values in sorted(columns.items()):
            digest.update(repr((name, values.levels if isinstance(values, Labels) else None)).encode())
            digest.update(np.ascontiguousarray(values.codes if isinstance(values, Labels) else values).data)
        return digest.hexdigest()


class TypedTable(Table):
    """Columns that already have types: a Parquet file or a DataFrame."""

    def __init__(
        self,
        source: str,
        sha256: str,
        settings: DataSettings,
        names: list[str],
        rows: int,
        fetch: Callable[[int], pa.Array],
        how: str,
    ) -> None:
        super().__init__(source, sha256, settings, names, [how])
        if not rows:
            raise InputError(f"{source} has no rows.")
        self.decimal = settings.decimal or "."
        self.lines = np.arange(1, rows + 1)
        self._fetch = fetch

    def cells(self, positions: list[int]) -> list[pa.Array]:
        return [whole_array(self._fetch(position)) for position in positions]

    def first_cells(self, position: int) -> pa.Array:
        return self.cells([position])[0][:300]


def _would_run_together(text: pa.Array, numbers: np.ndarray) -> bool:
    """Whether codes such as 1.1 and 1.10, or ids too long for a float, are different but equal as numbers."""
    known = ~np.isnan(numbers)
    spellings = pc.replace_substring_regex(pc.utf8_trim_whitespace(pc.unique(text.filter(known))), r"[.,]0*$", "")
    return len(pc.unique(spellings)) > len(np.unique(numbers[known])) or bool(np.any(np.abs(numbers) >= 1e15))


def whole_array(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def as_text(cells: pa.Array, name: str) -> pa.Array:
    try:
        return pc.cast(cells, pa.string())
    except pa.ArrowException:
        raise InputError(f"Column '{name}' holds {cells.type}, which is neither numbers, text nor dates.") from None


def as_labels(values: Values) -> Labels:
    return values if isinstance(values, Labels) else labels_of_numbers(values)


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
