"""Undoing the left side of a formula, to state predictions in the units of the response's own column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr

from regdiag.formula.evaluate import Scope
from regdiag.formula.tree import Node


def _root(value: np.ndarray, power: np.ndarray) -> np.ndarray:
    signed = np.sign(value) * np.abs(value) ** (1 / power)
    return np.where(power % 2 == 1, signed, np.maximum(value, 0) ** (1 / power))


INVERSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "I": np.positive,
    "log10": lambda value: 10**value,
    "log2": np.exp2,
    "log1p": np.expm1,
    "exp": np.log,
    "sqrt": lambda value: np.maximum(value, 0) ** 2,
    "logit": expit,
    "qnorm": ndtr,
}
# The left operand from the result and the right one, then the right operand from the result and the left one.
SOLUTIONS: dict[str, tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]] = {
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda value, left: left - value),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda value, left: left / value),
    "**": (_root, lambda value, base: np.log(value) / np.log(base)),
}
STRAIGHT = ("I", "diff", "scale", "center", "+", "-", "*")


def _is_current(node: Node) -> bool:
    return any(column and lag == 0 for column, lag in node.reads)


def _odds_of(node: Node) -> Node | None:
    """p, if the node is p / (c - p) for a number c."""
    if node.kind != "operator" or node.value != "/" or len((rest := node.operands[1]).operands) != 2:
        return None
    whole, part = rest.operands
    return part if (rest.value, whole.kind, part.source) == ("-", "number", node.operands[0].source) else None


def _inner(node: Node) -> Node | None:
    """The one operand that holds the response's present value, if the step can be undone."""
    current = [operand for operand in node.operands if _is_current(operand)]
    undoable = node.value in SOLUTIONS or node.calls(*INVERSES, "log", "diff", "scale", "center")
    return _odds_of(node) or (current[0] if len(current) == 1 and undoable else None)


@dataclass(frozen=True)
class Inverse:
    response: Node

    @cached_property
    def chain(self) -> list[Node]:
        nodes = [self.response]
        while inner := _inner(nodes[-1]):
            nodes.append(inner)
        return nodes

    @property
    def target(self) -> Node:
        """What predictions are stated in: the column or, where several are mixed, their combination."""
        return self.chain[-1]

    @property
    def curved(self) -> bool:
        """Whether the mean of the target differs from the inverse of the mean."""
        return any(
            node.value not in STRAIGHT and not (node.value == "/" and not _is_current(node.operands[1]))
            for node in self.chain[:-1]
        )

    def __call__(self, value: np.ndarray, scope: Scope) -> np.ndarray:
        with np.errstate(all="ignore"):
            for node, inner in zip(self.chain, self.chain[1:], strict=False):
                value = _undo(node, inner, value, scope)
        return value


def _undo(node: Node, inner: Node, value: np.ndarray, scope: Scope) -> np.ndarray:
    if node.calls(*INVERSES):
        return INVERSES[node.value](value)
    if node.calls("log"):
        return np.asarray(np.exp(value * np.log(node.options["base"] or np.e)))
    if node.calls("diff"):
        return np.asarray(value + scope.numbers(inner, node.options["k"]))
    if node.calls("scale", "center"):
        mean, sd = scope.transforms[node.source]
        return value * sd + mean
    if _odds_of(node):
        return np.asarray(node.operands[1].operands[0].value * value / (1 + value))
    if len(node.operands) == 1:
        return -value
    side = node.operands.index(inner)
    return SOLUTIONS[node.value][side](value, scope.numbers(node.operands[1 - side]))
