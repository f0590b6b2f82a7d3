"""From a column of text to numbers or labels."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.errors import InputError
from regdiag.records.plan import DataSettings
from regdiag.records.wording import exact, listing

ERROR_CELLS = ["", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#spill!", "#calc!"]
MISSING = [
    *ERROR_CELLS,
    "na",
    "n/a",
    "n.a.",
    "nan",
    "<na>",
    "null",
    "none",
    "\\n",
    ".",
    "..",
    "...",
    ":",
    "-",
    "–",
    "—",
]
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CAD|AUD|kr\.?|zł)"
_DECORATION = rf"{_CURRENCY}|[%()\s\xa0{chr(0x202F)}'’]"
_GAP = f"[ \xa0{chr(0x202F)}]"


def _pattern(point: str) -> str:
    """A whole cell that is a number, with `point` as its decimal mark."""
    group = f"(?:[{',' if point == '.' else '.'}'’]|{_GAP})"
    digits = rf"(?:(?:[1-9]\d{{0,2}}(?:{group}\d\d)*(?:{group}\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+)"
    unit = rf"(?:{_GAP}*(?:%|{_CURRENCY}))?"
    money = rf"(?:{_CURRENCY}{_GAP}*)?"
    body = rf"{money}{digits}(?:[eE][-+]?\d+)?{unit}"
    return rf"^(?:{money}(?:[-+−–]?{body}|\({_GAP}*{body}{_GAP}*\){unit}|{body}-)|{money}-)$"


NUMBER = {point: _pattern(point) for point in ".,"}
_MATCHERS = {point: re.compile(pattern).match for point, pattern in NUMBER.items()}
Locate = Callable[[int], str]


@dataclass(frozen=True)
class Labels:
    """A column of categories. Missing values have the code -1."""

    codes: np.ndarray
    levels: list[str]

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.levels)

    def text(self, row: int) -> str:
        return self.levels[self.codes[row]] if self.codes[row] >= 0 else ""

    def codes_among(self, levels: list[str], unseen: int = -2) -> np.ndarray:
        """The codes under another list of levels, where a different case or spacing still matches."""
        places = {_label_key(level): at for at, level in enumerate(levels)}
        exactly = {level: at for at, level in enumerate(levels)}
        recode = [exactly.get(level, places.get(_label_key(level), unseen)) for level in self.levels]
        return np.array([*recode, -1], dtype=np.int32)[self.codes]

    def observed(self) -> "Labels":
        """The same column without the levels that no row has."""
        seen = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        recode = np.append(np.cumsum(seen) - 1, -1).astype(np.int32)
        return Labels(recode[self.codes], [level for level, kept in zip(self.levels, seen, strict=True) if kept])


Values = np.ndarray | Labels


def is_missing(values: Values) -> np.ndarray:
    return values.codes == -1 if isinstance(values, Labels) else np.isnan(values)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """What is left of a name when case and spacing are ignored."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def _label_key(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".") or label


def is_number(cell: str, or_missing: bool = False) -> bool:
    if cell.casefold() in MISSING:
        return or_missing
    return len(cell) < 80 and bool(_MATCHERS["."](cell) or _MATCHERS[","](cell))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves, by being a number under that mark alone."""
    fits = ({point for point in ".," if _MATCHERS[point](cell)} for cell in cells if len(cell) < 80)
    return {point for each in fits if len(each) == 1 for point in each}


def bare_numbers(text: pa.Array) -> np.ndarray | None:
    """None unless every cell is an undecorated number."""
    try:
        pc.cast(text[:200], pa.float64())  # failing costs ten times more than succeeding, for each cell
        return np.asarray(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def labels_of_numbers(numbers: np.ndarray) -> Labels:
    present = ~np.isnan(numbers)
    levels, codes = np.unique(numbers[present], return_inverse=True)
    all_codes = np.full(len(numbers), -1, dtype=np.int32)
    all_codes[present] = codes
    return Labels(all_codes, [exact(level + 0.0) for level in levels.tolist()])


def to_labels(text: pa.Array, name: str, settings: DataSettings) -> tuple[Labels, list[str]]:
    """Levels in sorted order. Spellings that differ only by case or spaces take the commonest one."""
    encoded = pc.dictionary_encode(pc.fill_null(text, ""))
    codes = encoded.indices.to_numpy()
    spellings = [tidy(each) for each in encoded.dictionary.to_pylist()]
    counts = np.bincount(codes, minlength=len(spellings)).tolist()
    absent = {*ERROR_CELLS, *(m.casefold() if isinstance(m, str) else exact(m) for m in settings.missing)}
    keys = [_label_key(each) if settings.merge_labels else each for each in spellings]
    chosen: dict[str, str] = {}
    for at in sorted(range(len(keys)), key=lambda at: (-counts[at], spellings[at])):
        if spellings[at].casefold() not in absent:
            chosen.setdefault(keys[at], spellings[at])
    levels = sorted(chosen.values())
    places = {level: at for at, level in enumerate(levels)}
    recode = np.array([places[chosen[key]] if key in chosen else -1 for key in keys], dtype=np.int32)
    merged = sorted({f"'{s}' as '{chosen[k]}'" for s, k in zip(spellings, keys, strict=True) if chosen.get(k, s) != s})
    notes = [f"In {name}, read {listing(merged)} (setting: merge_labels)."] if merged else []
    return Labels(recode[codes], levels), notes


@dataclass(frozen=True)
class NumberReader:
    """Reads one column. `decimal` is the mark that the rest of the file points to, if it points to one."""

    name: str
    settings: DataSettings
    decimal: str | None
    locate: Locate

    def read(self, text: pa.Array, insist: bool) -> tuple[np.ndarray, list[str]] | None:
        """The numbers and notes on how they were read, or None for a column of words."""
        declared = [each.casefold() for each in self.settings.missing if isinstance(each, str)]
        if not declared and (plain := self._plain(text)) is not None:
            return plain, []
        if not insist and text[:2000].null_count < min(len(text), 2000) / 2 and _only_words(text[:2000], declared):
            return None
        text = pc.utf8_trim(pc.utf8_trim_whitespace(text), "\"'")
        absent = pc.is_in(pc.utf8_lower(text), pa.array([*MISSING, *declared]))
        text = pc.if_else(absent, pa.scalar(None, text.type), text)
        if (plain := self._plain(text)) is not None:
            return None if text.null_count == len(text) and not insist else (plain, [])
        fits = {point: pc.match_substring_regex(text, NUMBER[point]) for point in ".,"}
        stray = np.flatnonzero(_flags(pc.invert(pc.or_(fits["."], fits[","]))))
        if len(stray) > (len(text) - text.null_count) / 2 and not insist:
            return None
        if len(stray):
            return self._booleans(text, stray), [f"In {self.name}, read true as 1 and false as 0."]
        return self._decorated(text, self._mark(text, {point: _flags(fit) for point, fit in fits.items()}))

    def _plain(self, text: pa.Array) -> np.ndarray | None:
        """Bare numbers under the file's decimal mark, which is all that most columns hold."""
        if self.decimal != "." and pc.any(pc.match_substring(text, ".")).as_py():
            return None
        return bare_numbers(pc.replace_substring(text, ",", ".") if self.decimal == "," else text)

    def _booleans(self, text: pa.Array, stray: np.ndarray) -> np.ndarray:
        truth = pc.index_in(pc.utf8_lower(text), pa.array(["false", "true"]))
        if truth.null_count == text.null_count:
            return np.asarray(pc.cast(truth, pa.float64()).to_numpy(zero_copy_only=False))
        others = f" (and {len(stray) - 1:,} more)" if len(stray) > 1 else ""
        raise InputError(
            f"Column '{self.name}' should hold numbers, but {self._cite(text, stray[0])}{others}. Correct the cell, "
            f"list its text under [data] missing, or write C({self.name}) if the column holds categories."
        )

    def _cite(self, text: pa.Array, row: int) -> str:
        return f"{self.locate(int(row))} has '{text[int(row)].as_py()[:40]}'"

    def _mark(self, text: pa.Array, fits: dict[str, np.ndarray]) -> str:
        proof = {point: np.flatnonzero(fits[point] & ~fits[other]) for point, other in (".,", ",.")}
        proven = [point for point in ".," if len(proof[point])]
        if self.settings.decimal and proven not in ([], [self.settings.decimal]):
            against = proof["," if self.settings.decimal == "." else "."][0]
            raise InputError(
                f"In column '{self.name}', {self._cite(text, against)}, "
                f'which does not fit [data] decimal = "{self.settings.decimal}". Correct the cell or the setting.'
            )
        if len(proven) == 2:
            raise InputError(
                f"Column '{self.name}' mixes decimal marks: {self._cite(text, proof['.'][0])} and "
                f"{self._cite(text, proof[','][0])}. Use one of them throughout."
            )
        marked = np.flatnonzero(_flags(pc.match_substring_regex(text, "[.,]")))
        if not proven and not self.decimal and len(marked):
            raise InputError(
                f"In column '{self.name}', {self._cite(text, marked[0])}, where the mark could be a decimal mark or "
                'a thousands separator. Set [data] decimal = "." or "," (or use --decimal).'
            )
        return proven[0] if proven else self.decimal or "."

    def _decorated(self, text: pa.Array, point: str) -> tuple[np.ndarray, list[str]]:
        negative = _flags(pc.match_substring_regex(text, r"^[^\d]*[-−–(]|-$"))
        bare = pc.replace_substring_regex(text, rf"{_DECORATION}|[{',' if point == '.' else '.'}]", "")
        bare = pc.utf8_trim(pc.replace_substring(bare, ",", "."), "-+−–")
        # A currency sign with only a dash is the accounting format's zero.
        sizes = pc.cast(pc.if_else(pc.equal(bare, ""), "0", bare), pa.float64()).to_numpy(zero_copy_only=False)
        numbers = np.where(negative, -sizes, sizes)
        units = pc.struct_field(pc.extract_regex(text, f"(?P<unit>%|{_CURRENCY})"), "unit")
        seen = pc.unique(units).drop_null().to_pylist()
        percent = _flags(pc.equal(units, "%"))
        if len(seen) > 1 or (percent.any() and np.any(~percent & (sizes > 0))):
            first = _flags(pc.equal(units, seen[0]))
            other = ~first & (sizes > 0 if len(seen) == 1 else _flags(pc.is_valid(units)))
            raise InputError(
                f"Column '{self.name}' mixes units: {self._cite(text, int(first.argmax()))} and "
                f"{self._cite(text, int(other.argmax()))}. Use one unit throughout."
            )
        scaled = percent.any() and self.settings.percent == "fraction"
        numbers = numbers / 100 if scaled else numbers
        row = int(np.nanargmax(pc.utf8_length(text).to_numpy(zero_copy_only=False)))
        setting = "percent" if percent.any() else "decimal"
        return numbers, [f"In {self.name}, read '{text[row].as_py()}' as {exact(numbers[row])} (setting: {setting})."]


def _only_words(cells: pa.Array, declared: list[str]) -> bool:
    distinct = [cell.strip().strip("\"'") for cell in pc.unique(cells).drop_null().to_pylist()]
    words = [cell for cell in distinct if cell.casefold() not in (*MISSING, *declared)]
    return len(words) > 1 and not any(map(is_number, words))


def _flags(mask: pa.Array) -> np.ndarray:
    return np.asarray(pc.fill_null(mask, False).to_numpy(zero_copy_only=False))
