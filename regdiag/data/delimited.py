"""Delimited text: pyarrow parses the body that the layout found."""

import re
from collections.abc import Collection
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from regdiag.data.cells import decimal_marks
from regdiag.data.layout import DELIMITERS, find_layout, rows_of
from regdiag.data.table import Table
from regdiag.errors import InputError
from regdiag.records.plan import DataSettings
from regdiag.records.wording import count

TOTAL_WORD = r"(total|totals|totale|totaal|sum|summe|gesamt|ergebnis|average|mean)"
_MIXED = re.compile(r"(?s)(?=.*\n-?\d{3}\n)(?=.*\n-?\d+\.\d{3}\n)")


class DelimitedTable(Table):
    unit = "line"

    def __init__(
        self,
        content: bytes,
        source: str,
        sha256: str,
        settings: DataSettings,
        expected: Collection[str],
        how: str,
        from_workbook: bool = False,
    ) -> None:
        layout = find_layout(content, "," if from_workbook else settings.delimiter, settings.header_line, expected)
        if any(layout.header[layout.width :]):
            raise InputError(
                f"The header on line {layout.header_line} of {source} has {len(layout.header)} fields, but the rows "
                f"from line {layout.first_line} have {layout.width}. Give every line the same fields."
            )
        super().__init__(source, sha256, settings, layout.header[: layout.width], [how])
        self._layout = layout
        self._body = memoryview(content)[layout.body]
        self.delimiter = layout.delimiter
        if layout.delimiter == " ":  # columns lined up with runs of spaces
            self._body = memoryview(re.sub(rb'(?m)^ +| +(?=\r?$)|("[^"]*")| +(?= )', rb"\1", bytes(self._body)))
        self._quoted = content.find(b'"', layout.body.start, layout.body.stop) >= 0
        breaks = content.count(b"\n", layout.body.start, layout.body.stop - 1)
        self._line_count = 1 + (breaks or content.count(b"\r", layout.body.start, layout.body.stop - 2))
        self._kept: np.ndarray | None = None
        self._examined = False
        self.decimal = settings.decimal or self._decimal_mark()
        if not from_workbook:
            mark = " and decimal commas" if self.decimal == "," else ""
            delimiters = DELIMITERS.get(layout.delimiter, f"'{layout.delimiter}'")
            self.notes.append(f"Fields separated by {delimiters}{mark} (settings: delimiter, decimal).")
        if layout.first_line > 2:
            where = f"Header on line {layout.header_line}, data from line {layout.first_line}"
            self.notes.append(f"{where} (setting: header_line).")
        if layout.notes_below:
            self.notes.append(f"Skipped {count(layout.notes_below, 'line')} of notes below the data.")

    def _decimal_mark(self) -> str | None:
        marks = decimal_marks({cell for cells in self._layout.sample[:30] for cell in cells})
        if len(marks) == 1:
            return marks.pop()
        # Three digits after a point prove nothing, but beside bare hundreds they suggest thousands.
        columns = zip_longest(*self._layout.sample, fillvalue="")
        doubtful = any("," in "".join(cells) or _MIXED.match("\n".join(("", *cells, ""))) for cells in columns)
        return "." if self.delimiter == "," or (self.delimiter != ";" and not doubtful) else None

    def first_cells(self, position: int) -> pa.Array:
        rows = [cells for cells in self._layout.sample if len(cells) == self._layout.width]
        return pa.array(
            [cells[position] for cells in rows[: len(rows) - self._layout.notes_below or None]], pa.string()
        )

    def cells(self, positions: list[int]) -> list[pa.Array]:
        if self._examined:
            columns = self._parse(positions) if positions else {}
        else:
            # The first column holds any "Total" label, and anything past the header must be empty.
            columns = self._parse([*positions, 0, *range(len(self.names), self._layout.width)])
            self._examine(columns)
        return [columns[at] if self._kept is None else columns[at].filter(self._kept) for at in positions]

    def _parse(self, positions: list[int]) -> dict[int, pa.ChunkedArray]:
        wanted = [str(position) for position in dict.fromkeys(positions)]
        try:
            parsed = arrow_csv.read_csv(
                # pyarrow needs the last line to end when it is also the first.
                pa.BufferReader(self._body if self._line_count > 1 else bytes(self._body).rstrip() + b"\n"),
                arrow_csv.ReadOptions(column_names=[str(at) for at in range(self._layout.width)], block_size=2**23),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=self._quoted,
                    invalid_row_handler=lambda row: "skip" if self._is_filler(row.text) else "error",
                ),
                arrow_csv.ConvertOptions(
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            self._record_lines()
            raise InputError(f"{self.source} cannot be read as a table: {str(error)[:200]}") from None
        return {int(name): parsed[name] for name in wanted}

    def _is_filler(self, line: str) -> bool:
        return not line.strip(f" \t{self.delimiter}") or line.startswith("# ")

    def _record_lines(self) -> np.ndarray:
        """The line that each row starts on, where blank lines or cells of several lines break the count."""
        text, width = bytes(self._body).decode(), self._layout.width
        lines = []
        for line, cells in rows_of(text, self.delimiter, self._layout.first_line):
            if len(cells) == width and (width > 1 or any(cells)):
                lines.append(line)
            elif not self._is_filler(self.delimiter.join(cells)):
                raise self._ragged(line, len(cells), width)
        return np.array(lines)

    def _ragged(self, line: int, found: int, width: int) -> InputError:
        cure = "Put quotes round any value that holds the delimiter" if found > width else "Complete or delete it"
        return InputError(f"Line {line} of {self.source} has {count(found, 'field')}, not {width}. {cure}.")

    def _examine(self, columns: dict[int, pa.ChunkedArray]) -> None:
        """Number the rows, leave out the empty ones, and refuse any that is not an observation."""
        rows = len(columns[0])
        self.lines = np.arange(rows) + self._layout.first_line if rows == self._line_count else self._record_lines()
        if len(self.lines) != rows:
            raise InputError(f"The quotes in {self.source} do not pair up. Look for a stray quote in a cell.")
        for position in range(len(self.names), self._layout.width):
            if (row := pc.index(pc.match_substring_regex(columns[position], r"\S"), True).as_py()) >= 0:
                raise self._ragged(self.lines[row], position + 1, len(self.names))
        first = columns[0]
        if all(column.null_count for column in columns.values()) and _all_empty(columns).any():
            self._kept = ~_all_empty(self._parse(list(range(self._layout.width))))
            self.lines, first = self.lines[self._kept], first.filter(self._kept)
        self._note_summary_rows(first)
        self._examined = True

    def _note_summary_rows(self, first: pa.ChunkedArray) -> None:
        """A label alone decides only for the last row: Total is also a firm, and Average a category."""
        if not len(first):
            raise InputError(f"{self.source} has no rows.")
        named = pc.match_substring_regex(first, rf"{TOTAL_WORD}\b", ignore_case=True)
        self.called_totals = pc.indices_nonzero(named).to_pylist()
        label = (first[len(first) - 1].as_py() or "").strip()
        alone = pc.sum(pc.equal(first.take(self.called_totals or [0]), first[len(first) - 1])).as_py() == 1
        if alone and re.fullmatch(rf"(?i)\W*(grand |sub-? ?|ins)?{TOTAL_WORD}\W*", label):
            raise InputError(
                f"Line {self.lines[-1]} of {self.source} is labelled '{label}': it sums up other rows and is not "
                "an observation. Delete that line, or rename it if it is one."
            )


def _all_empty(columns: dict[int, pa.ChunkedArray]) -> np.ndarray:
    return np.asarray(np.logical_and.reduce([column.is_null().to_numpy() for column in columns.values()]))
