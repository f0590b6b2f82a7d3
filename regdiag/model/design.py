"""Which rows a model uses, why the others are left out, and the numbers that it is fitted to."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regdiag.data.cells import Labels, Values, is_missing
from regdiag.data.frame import Frame
from regdiag.data.table import as_labels
from regdiag.data.timeline import Rows, Timeline
from regdiag.errors import InputError, suggest
from regdiag.files import GIB
from regdiag.formula.evaluate import Scope, basis_of
from regdiag.formula.tree import CLOCK, Node, column_node
from regdiag.model.blueprint import Blueprint
from regdiag.model.specification import Specification
from regdiag.records.frozen import Encoding
from regdiag.records.plan import Plan
from regdiag.records.wording import count, exact, listing

COPIES_OF_DESIGN = 4  # the design, its basis, and what the widest checks hold at once
SHORT_HISTORY = "no earlier period for a lag or difference"


@dataclass(frozen=True, eq=False)
class Variable:
    """A predictor as the checks and plots see it, on the rows used."""

    node: Node
    values: np.ndarray

    @property
    def label(self) -> str:
        return self.node.label


@dataclass(frozen=True, eq=False)
class Design:
    specification: Specification
    frame: Frame
    blueprint: Blueprint
    encoding: Encoding
    rows: np.ndarray  # the frame's rows that are fitted
    holdout: np.ndarray  # the frame's rows that are kept back for testing, complete or not
    dropped: dict[str, int]
    y: np.ndarray
    weights: np.ndarray | None

    @property
    def plan(self) -> Plan:
        return self.specification.plan

    @property
    def selection(self) -> Rows:
        """The rows used, as a slice where that saves copying."""
        first, last = int(self.rows[0]), int(self.rows[-1])
        return slice(first, last + 1) if last - first + 1 == len(self.rows) else self.rows

    @property
    def scope(self) -> Scope:
        return Scope(self.frame, self.encoding.transforms, self.selection)

    @cached_property
    def timeline(self) -> Timeline | None:
        return self.frame.timeline and self.frame.timeline[self.selection]

    def column(self, name: str) -> Values:
        return self.frame.columns[name][self.selection]

    def label(self, row: int | np.integer) -> str:
        return self.frame.label(self.rows[row])

    @cached_property
    def numeric(self) -> list[Variable]:
        """The numeric predictors. A power or spline of a predictor is represented by that predictor."""
        scope = self.scope
        nodes = {node.source: node for node in numeric_nodes(self.blueprint)}
        return [Variable(node, np.broadcast_to(scope.numbers(node), len(self.y))) for node in nodes.values()]

    @cached_property
    def factors(self) -> dict[Node, Labels]:
        scope, levels = self.scope, self.blueprint.levels
        atoms = [atom for atom in self.blueprint.formula.atoms if atom.source in levels]
        return {atom: Labels(self.blueprint.codes(atom, scope), levels[atom.source]) for atom in atoms}


def numeric_nodes(blueprint: Blueprint) -> list[Node]:
    formula = blueprint.formula
    if formula.curve:
        labelled = {
            o.source for n in formula.curve.walk() if any(t.kind == "text" for t in n.operands) for o in n.operands
        }
        columns = [column_node(name) for name, lag in sorted(formula.curve.reads) if name and not lag]
        return [node for node in columns if node.source not in labelled]
    atoms = [atom for atom in formula.atoms if atom.source not in blueprint.levels]
    nodes = [atom.operands[0] if basis_of(atom) is atom else atom for atom in atoms if basis_of(atom) in (None, atom)]
    sources = {node.source for node in nodes}

    def derived(node: Node) -> bool:
        return any(inner.source in sources and inner.reads == node.reads for inner in list(node.walk())[1:])

    return list({node.source: node for node in nodes if not derived(node)}.values())


def build_design(specification: Specification, frame: Frame, only: np.ndarray | None = None) -> Design:
    """`only` marks the frame's rows that may be used, so that rival models share a sample."""
    plan, formula = specification.plan, specification.formula
    ledger = _Ledger(frame)
    development, testing = _split(plan, frame)
    ledger.drop("outside the sample dates", ~development & ~testing)
    ledger.kept &= ~testing
    ledger.drop("excluded by the config", _excluded(plan, frame))
    scope = Scope(frame, {}, development=ledger.kept.copy(), parameters=plan.model.start)
    reads = formula.reads | (specification.weights.reads if specification.weights else frozenset())
    reads |= {(name, 0) for name in (plan.model.cluster, plan.data.entity) if name}
    for column, lag in sorted(reads, key=lambda read: (read[1], read[0] not in formula.response.columns, read[0])):
        if column != CLOCK or lag:
            ledger.drop(SHORT_HISTORY if lag else f"missing {column}", ~scope.present(column, lag))
    if only is not None:
        ledger.drop("not usable by every model compared", ~only)
    ledger.require(2)
    weights = None
    if specification.weights:
        weights = _finite(
            scope, specification.weights, np.broadcast_to(scope.numbers(specification.weights), len(frame)), ledger.kept
        )
        if (negative := ledger.kept & (weights < 0)).any():
            raise InputError(
                f"The weight {specification.weights.label} is negative at {frame.locate(negative.argmax())}."
            )
        ledger.drop("weight of zero", weights == 0)
        ledger.require(2)
    y = _finite(scope, formula.response, scope.numbers(formula.response), ledger.kept)[ledger.kept]
    levels = {}
    for atom in formula.atoms:
        value = scope.value(atom)
        if isinstance(value, Labels):
            _finite(scope, atom, np.where(is_missing(value), np.nan, 0), ledger.kept)
            levels[atom.source] = _levels(atom, value[ledger.kept].observed(), atom.calls("C", "season"))
        else:
            _finite(scope, atom, value + np.zeros(len(frame)) if value.ndim == 0 else value, ledger.kept)
    blueprint = Blueprint(formula, levels, list(plan.model.start))
    ledger.require(len(blueprint.names) + 1, f" for {count(len(blueprint.names), 'coefficient')}")
    _refuse_if_too_large(len(y), len(blueprint.names))
    if np.ptp(y) <= 1e-14 * np.abs(y).max():
        raise InputError(
            f"The response {formula.response.label} is {exact(y[0])} in every row, so there is nothing to explain."
        )
    kinds = {
        name: "labels" if isinstance(frame.columns[name], Labels) else "numbers" for name in specification.model_kinds
    }
    encoding = Encoding(formula=formula.source, kinds=kinds, levels=levels, transforms=scope.transforms)
    rows, weights = np.flatnonzero(ledger.kept), None if weights is None else weights[ledger.kept]
    return Design(specification, frame, blueprint, encoding, rows, np.flatnonzero(testing), ledger.dropped, y, weights)


class _Ledger:
    """Each row that is left out is counted once, under the first reason that applies."""

    def __init__(self, frame: Frame) -> None:
        self.kept = np.ones(len(frame), dtype=bool)
        self.dropped = {"no time or entity": frame.unplaced} if frame.unplaced else {}

    def drop(self, reason: str, rows: np.ndarray) -> None:
        if lost := int(np.count_nonzero(rows & self.kept)):
            self.dropped[reason] = self.dropped.get(reason, 0) + lost
            self.kept &= ~rows

    def require(self, least: int, purpose: str = "") -> None:
        if (left := int(self.kept.sum())) < least:
            lost = listing(f"{number:,} ({reason})" for reason, number in self.dropped.items())
            raise InputError(
                f"There {'is' if left == 1 else 'are'} {count(left, 'usable row')}{purpose}, "
                "and the fit needs at least "
                f"{least} rows. {f'Left out: {lost}.' if lost else 'Add rows or remove terms.'}"
            )


def _split(plan: Plan, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    sample, timeline = plan.sample, frame.timeline
    development, testing = frame.parts == 0, frame.parts > 0
    if timeline is None:
        return development, testing
    if sample.train_end is not None:
        before_end = timeline.between(None, sample.train_end, "[sample] train_end")
        development &= before_end
        testing = testing if sample.holdout else ~before_end
    development &= timeline.between(sample.train_start, None, "[sample] train_start")
    testing &= timeline.between(None, sample.test_end, "[sample] test_end")
    if sample.test_end is not None and not testing.any():
        raise InputError(f"No row falls after the development sample and by [sample] test_end, {sample.test_end}.")
    return development, testing


def _excluded(plan: Plan, frame: Frame) -> np.ndarray:
    excluded = (frame.parts == 0) & np.isin(frame.lines, plan.data.exclude_rows)
    if unknown := set(plan.data.exclude_rows) - set(frame.lines[excluded].tolist()):
        raise InputError(f"[data] exclude_rows has {min(unknown)}, but no row of the data stands there.")
    return excluded


def _finite(scope: Scope, node: Node, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    bad = ~(np.abs(values) < 1e100).reshape(len(kept), -1).all(axis=1) & kept
    if bad.any():
        raise scope.undefined(node, int(bad.argmax()))
    return values


def _levels(atom: Node, labels: Labels, declared: bool) -> list[str]:
    levels, n = labels.levels, len(labels.codes)
    if len(levels) == 1:
        raise InputError(
            f"{atom.label} is '{levels[0]}' in every row used, so its effect cannot be estimated. Remove it."
        )
    if len(levels) > max(0.9 * n if declared else n / 2, 8):
        raise InputError(
            f"{atom.label} has {len(levels):,} different values in {n:,} rows "
            f"(such as '{levels[0][:30]}'), so it looks like "
            "an id or a date, not a factor. Take it out of the formula; "
            "dates belong in --time, and trend() counts them."
        )
    units = {re.sub(r"^[-+]?\d[\d.,]*", "", level) if re.match(r"[-+]?\d", level) else "" for level in levels}
    if not declared and len(levels) > 8 and len(units) == 1 and "" not in units:
        raise InputError(
            f"{atom.label} holds numbers with a unit, such as '{levels[0][:30]}'. Remove the unit from the cells, "
            f"or write C({atom.source}) if they are categories."
        )
    if (reference := atom.options.get("ref")) is None:
        return levels
    name = reference if isinstance(reference, str) else exact(reference)
    at = int(Labels(np.zeros(1, dtype=int), [name]).codes_among(levels)[0])
    if at < 0:
        raise InputError(f"The reference level '{name}' is not a value of {atom.label}. {suggest(name, levels)}")
    return [levels[at], *levels[:at], *levels[at + 1 :]]


def _refuse_if_too_large(n: int, k: int) -> None:
    needed = COPIES_OF_DESIGN * n * k * 8
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 * GIB
    if needed > memory:
        raise InputError(
            f"A design of {n:,} rows by {k:,} columns needs about {needed / GIB:,.0f} GiB of memory, and this "
            f"computer has {memory / GIB:,.0f}. Use fewer rows, or group the levels of the largest factor."
        )


def groups_of(design: Design, name: str) -> Labels:
    return as_labels(design.column(name)).observed()
