"""What a check reports, before any threshold is applied."""

from typing import Any, Literal

from msgspec import Struct

from regdiag.records.rules import CheckInfo

Kind = Literal["text", "number", "precise", "count", "p", "percent"]
Bound = Literal["", "<", ">"]
MAX_TABLE_ROWS = 60


class Column(Struct, frozen=True):
    key: str
    label: str
    kind: Kind = "number"


class Table(Struct, frozen=True):
    id: str
    title: str
    columns: list[Column]
    rows: list[dict[str, Any]]
    note: str = ""


def table(id: str, title: str, columns: dict[str, str], rows: list[Any], note: str = "") -> Table:
    """`columns` maps "key" or "key:kind" to a heading; each row lists its cells in that order."""
    heads = [Column(*(key.split(":")[0], label, *key.split(":")[1:])) for key, label in columns.items()]  # type: ignore[arg-type]
    if len(rows) > MAX_TABLE_ROWS:
        note = f"The first {MAX_TABLE_ROWS} of {len(rows):,} rows. {note}".strip()
    keys = [head.key for head in heads]
    return Table(id, title, heads, [dict(zip(keys, row, strict=True)) for row in rows[:MAX_TABLE_ROWS]], note)


class Measurement(Struct, frozen=True):
    statistic: float | None
    p_value: float | None = None
    effect: float | None = None
    summary: str = ""  # the result in plain words, as a clause
    values: dict[str, Any] = {}
    variant: str = ""
    tables: list[Table] = []
    tried: float = 1  # the p-value is the smallest of this many
    p_bound: Bound = ""
    limited: float | None = None  # what warn_above and its kin compare, where that is not the statistic
    informational: str = ""  # why the number cannot be judged for this model
    doubt: str = ""  # why the number can at most warn
    blind_spot: str = ""  # what a sample this small could not have shown


class Outcome(Struct, frozen=True):
    """One check's measurement, or the reason that it has none."""

    check: CheckInfo
    measurement: Measurement | None = None
    skipped: str = ""
    error: str = ""
