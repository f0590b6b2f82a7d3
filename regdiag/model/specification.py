"""A plan's names resolved against a table, and the frame that it needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from regdiag.data.frame import Frame, assemble, read_part
from regdiag.data.source import Source, open_table
from regdiag.data.table import Kind, Table
from regdiag.errors import InputError
from regdiag.formula.evaluate import column_kinds
from regdiag.formula.expressions import names_in, parse_expression
from regdiag.formula.parse import parse_formula
from regdiag.formula.tree import Formula, Node, column_node
from regdiag.records.plan import DataSettings, Plan


@dataclass(frozen=True, eq=False)
class Specification:
    """`plan` has each column spelt as in the table."""

    plan: Plan
    table: Table
    formula: Formula
    weights: Node | None
    candidates: dict[str, Formula]  # the model with each candidate added
    proxy_flags: list[Node]

    @property
    def model_kinds(self) -> dict[str, Kind]:
        return column_kinds(expressions_of(self.formula, self.weights))

    @property
    def kinds(self) -> dict[str, Kind]:
        """Every column that the run needs."""
        data = self.plan.data
        groups = [data.entity, data.id, self.plan.model.cluster, self.plan.checks.get("chow", {}).get("by")]
        needs = expressions_of(self.formula, self.weights)
        needs += [need for formula in self.candidates.values() for need in expressions_of(formula)]
        needs += [(node, "numbers") for node in [*self.proxy_flags, *map(column_node, data.ranges)]]
        needs += [(column_node(name), "labels") for name in [*groups, *data.order_by, *data.segments] if name]
        return column_kinds(needs)


def expressions_of(formula: Formula, weights: Node | None = None) -> list[tuple[Node, Kind]]:
    atom_kind: Kind = "numbers" if formula.curve else "auto"
    numeric: list[tuple[Node, Kind]] = [(node, "numbers") for node in (formula.response, weights) if node]
    return numeric + [(atom, atom_kind) for atom in formula.atoms]


def open_data(source: Source, plan: Plan) -> Table:
    expected = [*names_in(plan.model.formula), plan.data.time or "", plan.data.entity or ""]
    return open_table(source, plan.data, [name for name in expected if name])


def specify(plan: Plan, table: Table) -> Specification:
    def column(name: str | None, setting: str) -> Any:
        try:
            return name and table.resolve(name)
        except InputError as error:
            raise InputError(f"{error} It is named by {setting}.") from None

    def expression(text: str) -> Node:
        return column_node(table.resolve(text)) if table.matching(text) else parse_expression(text, table.resolve)

    data, model, checks = plan.data, plan.model, plan.checks
    data = replace(
        data,
        **{key: column(getattr(data, key), key) for key in ("time", "entity", "id")},
        **{key: tuple(column(name, key) for name in getattr(data, key)) for key in ("order_by", "segments")},
        ranges={column(name, "ranges"): limits for name, limits in data.ranges.items()},
    )
    model = replace(model, cluster=column(model.cluster, "cluster"))
    if by := checks.get("chow", {}).get("by"):
        checks = {**checks, "chow": {**checks["chow"], "by": column(by, "[checks.chow] by")}}
    weights = expression(model.weights) if model.weights else None
    flags = [expression(proxy) for proxy in data.proxies if isinstance(proxy, str)]
    reserved = {"", data.time, data.entity, data.id, model.cluster}
    reserved.update(node.value for node in [weights, *flags] if node and node.kind == "column")
    dot = [name for name in table.names if name not in reserved]
    formula = parse_formula(model.formula, table.resolve, dot, model.start)
    if formula.curve and (
        unused := set(model.start) - {n.value for n in formula.curve.walk() if n.kind == "parameter"}
    ):
        raise InputError(f"[model.start] names {', '.join(sorted(unused))}, which the formula does not use.")
    candidates = {}
    for text in model.candidates:
        term = expression(text).source if table.matching(text) else text
        candidates[text] = parse_formula(f"{formula.source} + {term}", table.resolve, dot)
    return Specification(
        replace(plan, data=data, model=model, checks=checks), table, formula, weights, candidates, flags
    )


def load_frame(specification: Specification, more: dict[str, Kind] | None = None) -> Frame:
    plan, kinds = specification.plan, {**specification.kinds, **(more or {})}
    parts = [read_part(specification.table, kinds, plan.data)]
    if plan.sample.holdout:
        holdout = open_table(plan.sample.holdout, for_other_files(plan.data), list(kinds))
        needed = {*specification.model_kinds, plan.data.entity}
        present = {name: kind for name, kind in kinds.items() if name in needed or holdout.matching(name)}
        parts.append(read_part(holdout, present, plan.data, named=True))
        if holdout.sha256(parts[1].columns) == specification.table.sha256(parts[0].columns):
            raise InputError("The holdout file is the same as the data file, so it would test nothing.")
    frame = assemble(parts, plan.data)
    if len(parts) > 1 and frame.timeline and frame.timeline.repeats and not frame.timeline[frame.parts == 0].repeats:
        repeated = frame.timeline.label(np.argmin(np.diff(frame.timeline.positions)))
        raise InputError(
            f"The holdout file repeats the period {repeated}. It must hold only rows that the data file lacks."
        )
    return frame


def for_other_files(settings: DataSettings) -> DataSettings:
    """Holdouts, scenarios and new rows share the data's conventions, but not its sheet or its header line."""
    return replace(settings, sheet=None, header_line=None, exclude_rows=())
