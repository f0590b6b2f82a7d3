"""The coefficients that a model's developer submitted, matched to ours whichever program named them."""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import permutations

import pyarrow.compute as pc
from msgspec.structs import replace

from regdiag.data.cells import fold
from regdiag.data.source import open_table
from regdiag.data.table import Table, as_text
from regdiag.errors import InputError
from regdiag.model.fit import Fit
from regdiag.model.specification import for_other_files

NAME_HEADINGS = ("term", "name", "variable", "parameter", "predictor")
ESTIMATE_HEADINGS = ("estimate", "coefficient", "coef", "coef.", "coeff", "value", "beta", "b", "params")
ERROR_HEADINGS = ("stderror", "std.error", "stderr", "std.err.", "std.err", "standarderror", "se", "bse")
INTERCEPTS = ("intercept", "const", "constant", "cons")


@dataclass(frozen=True)
class Printed:
    """A number, and half a unit in the last place that was printed."""

    value: float
    slack: float

    def matches(self, ours: float) -> bool:
        return abs(ours - self.value) <= self.slack * 1.0001 + 1e-7 * abs(self.value)


@dataclass(frozen=True)
class Submitted:
    name: str
    column: int | None  # ours, if the model has it
    estimate: Printed
    std_error: Printed | None


def read_submission(path: str, fit: Fit) -> list[Submitted]:
    settings = replace(for_other_files(fit.plan.data), delimiter=None, decimal=None)
    table = open_table(path, settings, (*NAME_HEADINGS, *ESTIMATE_HEADINGS, *ERROR_HEADINGS))
    headings = [fold(name) for name in table.names]

    def position(choices: tuple[str, ...]) -> int | None:
        return next((headings.index(choice) for choice in choices if choice in headings), None)

    estimate, error = position(ESTIMATE_HEADINGS), position(ERROR_HEADINGS)
    if estimate is None:
        raise InputError(f"'{path}' needs columns named term and estimate, and may have std_error.")
    names = as_text(table.cells([position(NAME_HEADINGS) or 0])[0], "term").to_pylist()
    errors = [None] * len(names) if error is None else _printed(table, error)
    columns = _columns_by_key(fit)
    submitted, estimates = [], _printed(table, estimate)
    finest = min((each.slack for each in estimates if each), default=0.0)
    for row, (name, value, std_error) in enumerate(zip(names, estimates, errors, strict=True)):
        if not name or value is None:
            raise InputError(f"In '{path}', {table.locate(row)} needs both a term and an estimate.")
        column = columns.get(name.strip(), columns.get(_key(name)))
        if column is not None and value.slack > fit.std_errors[column]:
            value = Printed(value.value, finest)  # a bare 0 or 2 has lost its trailing zeros, and would match anything
        if column is not None or value.value != 0:  # SAS and Stata print a factor's base level as 0
            submitted.append(Submitted(name.strip(), column, value, std_error))
    return submitted


def _printed(table: Table, position: int) -> list[Printed | None]:
    name = table.names[position]
    cells = pc.utf8_rtrim(as_text(table.cells([position])[0], name), "* ")  # significance stars
    values, _ = table.convert(cells, name, "numbers")
    return [
        Printed(value, _half_unit(text, value)) if value == value else None
        for text, value in zip(cells.to_pylist(), values.tolist(), strict=True)  # type: ignore[union-attr]
    ]


def _half_unit(text: str, value: float) -> float:
    """From the count of printed digits, which no separator or sign can disturb."""
    mantissa = re.split("[eE]", text)[0]
    digits = re.sub(r"\D", "", mantissa)
    try:
        last = Decimal(repr(value)).adjusted() - len(digits.lstrip("0")) + 1 if value else 1 - len(digits)
    except InvalidOperation:
        last = 0
    return float(0.5 * 10.0**last)


def _key(name: str) -> str:
    """What R's, statsmodels' and our names for a coefficient have in common."""
    name = re.sub(r",\s*(ref\w*\s*=[^)]*|(contr\.t|T)reatment\([^)]*\))", "", name)
    name = re.sub(r"\b(np\.|(as\.)?factor\(|relevel\(|[CIQ]\()|\[T\.", "", name).replace("**", "^")
    key = re.sub(r"[^\w^*/+<>=-]|_", "", name.casefold())
    return "intercept" if key in INTERCEPTS else key


def _columns_by_key(fit: Fit) -> dict[str, int]:
    blueprint = fit.design.blueprint
    keys = {_key(name): at for at, name in enumerate(blueprint.names)}
    for at, pieces in enumerate(blueprint.pieces):
        for order in permutations(pieces) if len(pieces) < 5 else [pieces]:
            keys.setdefault(_key(":".join(piece.name for piece in order)), at)
            keys.setdefault(_key(":".join(piece.label for piece in order)), at)
    return keys | {name: at for at, name in enumerate(blueprint.names)}
