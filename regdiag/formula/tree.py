"""Parsed formulas, and the fixed vocabulary that they may use."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

PRECEDENCE = {"|": 1, "&": 2, **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 3), "+": 4, "-": 4, "*": 5, "/": 5}
NEGATION, POWER = 6, 7
NAME = r"(?:[^\W\d]|\.[^\W\d])[\w.\u0300-\u036f]*"
CONSTANTS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
REQUIRED = object()


@dataclass(frozen=True)
class Signature:
    """`operands` are expressions; `options` are literals, with their defaults."""

    operands: tuple[str, ...] = ("x",)
    options: dict[str, Any] = field(default_factory=dict)


FUNCTIONS = {
    **dict.fromkeys(["I", "exp", "sqrt", "abs", "log10", "log2", "log1p", "logit", "sin", "cos"], Signature()),
    **dict.fromkeys(["qnorm", "pnorm", "scale", "center"], Signature()),
    **dict.fromkeys(["pmax", "pmin"], Signature(("x", "y"))),
    "log": Signature(options={"base": None}),
    "ifelse": Signature(("test", "yes", "no")),
    "C": Signature(options={"ref": None}),
    "poly": Signature(options={"degree": 1, "raw": 0}),
    "bs": Signature(options={"df": None, "degree": 3}),
    "ns": Signature(options={"df": 1}),
    "lag": Signature(options={"k": 1}),
    "diff": Signature(options={"k": 1}),
    "trend": Signature(()),
    "season": Signature((), {"period": None}),
    "during": Signature((), {"from": REQUIRED, "to": None}),
}
ALIASES = {
    **dict.fromkeys(["factor", "as.factor", "relevel"], "C"),
    **{f"np.{name}": name for name in ("log", "exp", "sqrt", "abs", "log10", "log2", "log1p", "sin", "cos")},
    "np.maximum": "pmax",
    "np.minimum": "pmin",
    "np.where": "ifelse",
    "as.numeric": "I",
    "ln": "log",
    "qlogis": "logit",
    "probit": "qnorm",
    "standardize": "scale",
}
OPTION_ALIASES = {"reference": "ref", "lag": "k", "n": "k", "start": "from", "end": "to"}
OPTION_RANGES = {"k": (0, 1000), "degree": (1, 12), "df": (1, 50), "period": (2, 366), "raw": (0, 1)}
BASES = ("poly", "bs", "ns")
CLOCKS = ("trend", "season", "during")
CLOCK = ""  # stands for the calendar among the columns that an expression reads


@dataclass(frozen=True, eq=False)
class Node:
    """`source` is the canonical text, which parses back to the same node."""

    kind: Literal["column", "parameter", "number", "text", "call", "operator"]
    value: Any
    source: str
    operands: tuple["Node", ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    precedence: int = 9

    @property
    def name(self) -> str:
        return str(self.value) if self.kind == "column" and self.value != "Intercept" else self.source

    @property
    def label(self) -> str:
        """As people write it: no C(), I() or backticks."""
        if self.calls("C", "I"):
            return self.operands[0].label
        if self.kind == "column":
            return str(self.value)
        return re.sub(r"`|\bnp\.|\(\)", "", self.source.replace(" ** ", "^"))

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @cached_property
    def reads(self) -> frozenset[tuple[str, int]]:
        """Each column that the expression reads, with how many periods back."""
        if self.kind == "column" or self.calls(*CLOCKS):
            return frozenset({(self.value if self.kind == "column" else CLOCK, 0)})
        inner = frozenset().union(*(operand.reads for operand in self.operands))
        if not self.calls("lag", "diff"):
            return inner
        shifted = frozenset((column, lag + self.options["k"]) for column, lag in inner)
        return shifted if self.value == "lag" else shifted | inner

    @cached_property
    def columns(self) -> frozenset[str]:
        return frozenset(column for column, _ in self.reads if column != CLOCK)


Term = tuple[Node, ...]


@dataclass(frozen=True)
class Formula:
    """A linear formula has `terms`; a nonlinear one has a `curve` instead."""

    response: Node
    terms: tuple[Term, ...] = ()
    intercept: bool = False
    curve: Node | None = None

    @cached_property
    def atoms(self) -> list[Node]:
        if self.curve is not None:
            return [self.curve]
        return list({atom.source: atom for term in self.terms for atom in term}.values())

    @cached_property
    def reads(self) -> frozenset[tuple[str, int]]:
        return self.response.reads.union(*(atom.reads for atom in self.atoms))

    @property
    def parts(self) -> list[str]:
        """The right side's summands."""
        terms = [":".join(atom.source for atom in term) for term in self.terms]
        return [self.curve.source] if self.curve else (terms or ["1"]) if self.intercept else ["0", *terms]

    @property
    def source(self) -> str:
        return f"{self.response.source} ~ {' + '.join(self.parts)}"


def quoted(column: str) -> str:
    if re.fullmatch(NAME, column) and column not in CONSTANTS and column != "Intercept":
        return column
    return "`" + column.replace("\\", "\\\\").replace("`", "\\`") + "`"


def literal(text: str) -> str:
    inner = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', '"').replace("'", "\\'")
    return f"'{inner}'"


def column_node(name: str) -> Node:
    return Node("column", name, quoted(name))


def operator_node(symbol: str, *operands: Node) -> Node:
    level = NEGATION if len(operands) == 1 else PRECEDENCE.get(symbol, POWER)
    # Powers group to the right and everything else to the left.
    floors = [level] if len(operands) == 1 else [level + 1, NEGATION] if symbol == "**" else [level, level + 1]
    texts = [o.source if o.precedence >= floor else f"({o.source})" for o, floor in zip(operands, floors, strict=True)]
    source = f"{symbol}{texts[0]}" if len(operands) == 1 else f" {symbol} ".join(texts)
    return Node("operator", symbol, source, operands, precedence=level)
