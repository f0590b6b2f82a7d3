"""Finding the table in a text file: its delimiter, its header, and where its rows end."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from regdiag.data.cells import fold, is_number
from regdiag.errors import InputError

# On a tie the earlier one wins: a semicolon file is full of commas, and a comma file of spaces.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
HEAD_ROWS = 300
EDGE_BYTES = 2**20
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    header_line: int
    first_line: int
    width: int
    body: slice
    sample: list[list[str]]
    notes_below: int


def rows_of(text: str, delimiter: str, first_line: int = 1) -> Iterator[Row]:
    """Each record with the line that it starts on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(f"Line {line} starts a cell that never ends. Look there for an unclosed quote.") from None


def find_layout(content: bytes, delimiter: str | None, header_line: int | None, expected: Collection[str]) -> Layout:
    lines = content[:EDGE_BYTES].splitlines(keepends=True)
    lines = lines[: min(HEAD_ROWS, len(lines) - (len(content) > EDGE_BYTES))]
    head = b"".join(lines).decode()
    if "\0" in head:
        raise InputError("The file is not text. Name it .xlsx, .parquet or .gz if it is one, or set [data] encoding.")
    wanted = {fold(name) for name in expected}
    readings = {each: list(rows_of(head, each)) for each in ([delimiter] if delimiter else DELIMITERS) if each in head}
    readings = readings or {delimiter or ",": list(rows_of(head, ","))}
    if not any(any(cells) for rows in readings.values() for _, cells in rows):
        raise InputError("The file has no header and no rows.")
    delimiter = max(readings, key=lambda each: _regularity(readings[each], wanted, each))
    rows = readings[delimiter]
    at = _header_at(rows, wanted, header_line)
    header_line, header = rows[at]
    below = [row for row in rows[at + 1 :] if any(row[1])]
    if len(below) > 2 and _is_units(below[0][1], below[1][1]):
        below = below[1:]
    if not below:
        raise InputError(f"The file has no rows under its header on line {header_line}.")
    start = sum(map(len, lines[: below[0][0] - 1]))
    sample = [cells for _, cells in below]
    width = _usual_width([cells for cells in sample[:100] if any(map(is_number, cells))] or sample)
    end, notes = _body_end(content, start, delimiter, width, sample)
    return Layout(delimiter, header, header_line, below[0][0], width, slice(start, end), sample, notes)


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _named(cells: list[str], wanted: set[str]) -> int:
    return len(wanted.intersection(map(fold, cells)))


def _regularity(rows: list[Row], wanted: set[str], delimiter: str) -> tuple[bool, int, bool, float]:
    """The right delimiter splits nearly all lines alike, a header among them, and frees the expected names."""
    filled = [cells for _, cells in rows if any(cells)]
    width = _usual_width([cells for cells in filled if len(cells) > 1])
    alike = [cells for cells in filled if 0 <= width - len(cells) <= (len(cells) > 1)]
    worded = [cells for at, cells in enumerate(filled) if at < 5 or not is_number(cells[-1])]
    named = max((_named(cells, wanted) for cells in worded[:60]), default=0)
    has_header = any(not any(map(is_number, cells)) for cells in alike[:20])
    return named > 0 and (delimiter != " " or len(alike) > len(filled) / 2), named, has_header, round(len(alike), -1)


def _header_at(rows: list[Row], wanted: set[str], header_line: int | None) -> int:
    if header_line:
        for at, (line, cells) in enumerate(rows):
            if line == header_line and any(cells):
                return at
        raise InputError(f"[data] header_line is {header_line}, but that line is empty or past the end.")
    numeric = [any(map(is_number, cells)) for _, cells in rows]

    def likeness(at: int) -> tuple[int, bool, int, bool]:
        cells = rows[at][1]
        after_blank = at > 0 and not any(rows[at - 1][1])
        return _named(cells, wanted), not numeric[at] and any(cells) and at < data_start, _filled(cells), after_blank

    # Deep inside a run of rows with numbers, none can be the header.
    data_start = next((at for at in range(len(rows) - 1) if numeric[at] and numeric[at + 1]), len(rows))
    return max(
        (at for at in range(len(rows)) if not (numeric[at] and at > 1 and numeric[at - 1] and numeric[at - 2])),
        key=likeness,
    )


def _is_units(first: list[str], second: list[str]) -> bool:
    """A line of units under the header has words, and no digit of its own, where the next line has numbers."""
    over_numbers = [above for above, below in zip(first, second, strict=False) if is_number(below) and above]
    words = [cell for cell in over_numbers if not is_number(cell, or_missing=True)]
    return len(words) >= 2 and len(words) == len(over_numbers) and not any(map(is_number, first))


def _body_end(content: bytes, start: int, delimiter: str, width: int, sample: list[list[str]]) -> tuple[int, int]:
    """Where the rows end, and how many lines of notes follow them."""
    lines = content[max(start, len(content) - EDGE_BYTES) :].splitlines(keepends=True)
    usual = max(map(_filled, islice(sample, 20)))
    end, notes = len(content), 0
    for line in reversed(lines[1:]):
        cells = next(rows_of(line.decode().strip("\x1a"), delimiter), (0, []))[1]
        if any(cells) and not _is_note(cells, width, usual):
            break
        end, notes = end - len(line), notes + any(cells)
    return end, notes


def _is_note(cells: list[str], width: int, usual: int) -> bool:
    """Prose, as against an observation whose values are missing."""
    first = next(filter(None, cells))
    if re.match(r"[#*(\[]|\D+:", first) and not is_number(first, or_missing=True) and _filled(cells) < max(usual, 3):
        return True
    if any(is_number(cell, or_missing=True) for cell in cells if cell):
        return False
    return len(cells) != width or (_filled(cells) < usual and bool(re.search(r"[^\W\d]{2}.* .*\w|:", " ".join(cells))))
