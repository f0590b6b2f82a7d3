"""Opening a data source: a path, standard input or a DataFrame."""

import codecs
import gzip
import hashlib
import io
import logging
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit

from regdiag.data.delimited import DelimitedTable
from regdiag.data.table import Table, TypedTable
from regdiag.errors import InputError, suggest
from regdiag.files import GIB, STANDARD_INPUT, read_bytes
from regdiag.records.plan import DataSettings

Source: TypeAlias = str | Path | pd.DataFrame
logging.getLogger("bs4").addHandler(logging.NullHandler())
MAX_DATA_BYTES = 4 * GIB
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_table(source: Source, settings: DataSettings, expected: Collection[str] = ()) -> Table:
    """`expected` holds names that the header should have; they help to find it under a title."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, settings)
    if not isinstance(source, str | Path):
        raise InputError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    name = "standard input" if str(source) == "-" else str(source)
    content = read_bytes(STANDARD_INPUT if str(source) == "-" else source, "data file", MAX_DATA_BYTES)
    sha256 = hashlib.sha256(content).hexdigest()
    suffixes = name.lower()
    if suffixes.endswith(".gz"):
        content, suffixes = _unzipped(content, name), suffixes.removesuffix(".gz")
    if suffixes.endswith((".parquet", ".pq")):
        return _from_parquet(content, name, sha256, settings)
    if suffixes.endswith(WORKBOOKS):
        content, how = _sheet_as_csv(content, name, settings.sheet)
        return DelimitedTable(content, name, sha256, settings, expected, how, from_workbook=True)
    content, how = as_utf8(content, settings.encoding)
    return DelimitedTable(content, name, sha256, settings, expected, how)


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    try:
        known = [codecs.lookup(encoding).name] if encoding else []
    except LookupError:
        raise InputError(f"The encoding '{encoding}' is unknown. Try utf-8, utf-16 or cp1252.") from None
    decoded = UnicodeDammit(content, known_definite_encodings=known, user_encodings=["utf-8", "cp1252"])
    same = decoded.original_encoding == "utf-8" and not decoded.contains_replacement_characters
    return decoded.markup if same else (
        decoded.unicode_markup or ""
    ).encode(), f"Text in {decoded.original_encoding} (setting: encoding)."


def _unzipped(content: bytes, name: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as file:
            # Measured before it is kept, so that a tiny archive cannot fill the memory.
            if file.seek(MAX_DATA_BYTES + 1) > MAX_DATA_BYTES:
                raise InputError(f"'{name}' unpacks to more than the limit of {MAX_DATA_BYTES // GIB} GiB.")
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"'{name}' is not a whole gzip file: {error}.") from None


def _sheet_as_csv(content: bytes, name: str, sheet: str | int | None) -> tuple[bytes, str]:
    """A sheet has the same titles, notes and stray text as its CSV export, so it takes the same route."""
    try:
        with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
            names = [str(each) for each in book.sheet_names]
            by_number = dict(enumerate(names, 1))
            chosen = sheet if isinstance(sheet, str) else by_number.get(sheet or 1, str(sheet))
            cells = pd.read_excel(book, chosen, header=None, dtype=object, na_filter=False) if chosen in names else None
    except Exception as error:  # the workbook library has no common base for its errors
        raise InputError(f"'{name}' cannot be read as a workbook: {error}.") from None
    if cells is None:
        raise InputError(f"'{name}' has no sheet '{chosen}'. {suggest(chosen, names)}")
    one_line_each = cells.replace(r"[\r\n]+", " ", regex=True)
    how = f"Sheet '{chosen}' of {len(names)} in the workbook (setting: sheet)."
    return one_line_each.to_csv(header=False, index=False).encode(), how


def _from_parquet(content: bytes, name: str, sha256: str, settings: DataSettings) -> Table:
    from pyarrow import parquet

    try:
        columns = parquet.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"'{name}' cannot be read as Parquet: {error}") from None
    return TypedTable(name, sha256, settings, columns.column_names, columns.num_rows, columns.column, "A Parquet file.")


def _from_frame(frame: pd.DataFrame, settings: DataSettings) -> Table:
    series = [column for _, column in frame.items()]
    series += [frame.index.get_level_values(name) for name in frame.index.names if name and name not in frame.columns]

    def cells(position: int) -> pa.Array:
        try:
            return pa.array(series[position], from_pandas=True)
        except (pa.ArrowException, OverflowError):  # a column of mixed types is read as its text
            return pa.array(series[position].astype("str"), from_pandas=True)

    names = [str(column.name) for column in series]
    periods = [at for at, column in enumerate(series) if isinstance(column.dtype, pd.PeriodDtype)]
    for at in periods:
        series[at] = pd.PeriodIndex(series[at]).to_timestamp()
    return TypedTable("DataFrame", "", settings, names, len(frame), cells, "A DataFrame; rows are counted from 1.")
