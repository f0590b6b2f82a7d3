"""The value of an expression on some rows of a frame."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import logit, ndtr, ndtri

from regdiag.data.calendar import seasons_of
from regdiag.data.cells import Labels, Values, is_missing
from regdiag.data.frame import Frame
from regdiag.data.table import Kind, as_labels
from regdiag.data.timeline import Rows, Timeline
from regdiag.errors import InputError, suggest
from regdiag.formula import bases
from regdiag.formula.tree import BASES, CLOCK, CLOCKS, Node
from regdiag.records.wording import exact

ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "I": np.positive,
    "log": np.log, "log10": np.log10, "log2": np.log2, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt,
    "abs": np.abs, "qnorm": ndtri, "pnorm": ndtr,
    "logit": logit, "sin": np.sin, "cos": np.cos, "pmax": np.maximum, "pmin": np.minimum,
}  # fmt: skip
LOGIC: dict[str, Callable[..., np.ndarray]] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "&": np.logical_and, "|": np.logical_or,
}  # fmt: skip
KIND_RANK: list[Kind] = ["labels", "auto", "numbers"]


def column_kinds(expressions: Iterable[tuple[Node, Kind]]) -> dict[str, Kind]:
    """How each column must be read, given how the expressions use it."""
    kinds: dict[str, Kind] = {}

    def visit(node: Node, kind: Kind) -> None:
        if node.kind == "column":
            kinds[node.value] = max(kind, kinds.get(node.value, kind), key=KIND_RANK.index)
        labelled = node.calls("C") or any(operand.kind == "text" for operand in node.operands)
        for operand in node.operands:
            visit(operand, "labels" if labelled else kind if node.calls("lag") else "numbers")

    for node, kind in expressions:
        visit(node, kind)
    return kinds


@dataclass
class Scope:
    """Where names get their values. Transforms missing from `transforms` learn from the `development` rows.

    `substitute` may replace the earlier values of a column, and may add a leading axis of alternative paths.
    """

    frame: Frame
    transforms: dict[str, list[float]]
    rows: Rows = field(default_factory=lambda: slice(None))
    development: np.ndarray | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    substitute: Callable[[str, np.ndarray, np.ndarray], np.ndarray] | None = None
    _earlier: dict[int, np.ndarray] = field(default_factory=dict)
    _lagged: dict[tuple[str, int], Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame.lines[self.rows])

    def numbers(self, node: Node, shift: int = 0) -> np.ndarray:
        value = self.value(node, shift)
        if isinstance(value, Labels) or node.kind == "text" or basis_of(node):
            raise InputError(f"{node.source} is not a single number, so it cannot be used in arithmetic.")
        return value

    def value(self, node: Node, shift: int = 0) -> Values:
        """`shift` evaluates the expression as it stood that many periods earlier."""
        if node.kind == "column":
            return self._shifted(self.frame.columns[node.value], shift, node.value)
        if node.kind == "parameter":
            return np.asarray(self.parameters[node.value])
        if node.kind in ("number", "text"):
            return np.asarray(node.value)
        if node.calls(*CLOCKS):
            return self._shifted(self._clock(node), shift, CLOCK)
        if node.calls("C"):
            inner = self.value(node.operands[0], shift)
            return inner if isinstance(inner, Labels) else as_labels(self._one_path(node.operands[0], shift))
        if node.calls("lag"):
            return self.value(node.operands[0], shift + node.options["k"])
        with np.errstate(all="ignore"):
            if not node.calls("diff"):
                return self._computed(node, shift)
            if (node.source, shift) not in self._lagged:  # or nested differences would double the work each time
                now, before = (self.numbers(node.operands[0], shift + k) for k in (0, node.options["k"]))
                self._lagged[node.source, shift] = now - before
            return np.asarray(self._lagged[node.source, shift])

    def present(self, column: str, shift: int) -> np.ndarray:
        values = np.zeros(len(self.frame)) if column == CLOCK else self.frame.columns[column]
        return ~is_missing(self._shifted(values, shift, CLOCK))

    def timeline(self, purpose: str, serial: bool = False) -> Timeline:
        timeline = self.frame.timeline
        if timeline is None:
            raise InputError(f"{purpose} needs the rows in time order. Name the time column with --time.")
        if serial and timeline.repeats:
            row = int(np.argmin(np.diff(timeline.positions)))
            raise InputError(
                f"{purpose} needs one row for each {timeline.calendar.frequency} period, "
                f"but {timeline.label(row)} is at "
                f"both {self.frame.locate(row)} and {self.frame.locate(row + 1)}. Keep one of them or, if they "
                "belong to different series, name the column that tells those apart with --entity."
            )
        return timeline

    def _one_path(self, node: Node, shift: int) -> np.ndarray:
        values = self.numbers(node, shift)
        return np.broadcast_to(values[0] if values.ndim == 2 else values, len(self))

    def _shifted(self, values: Values, shift: int, column: str) -> Values:
        if not shift:
            return values[self.rows]
        if shift not in self._earlier:
            self._earlier[shift] = self.timeline("A lag or a difference", serial=True).earlier(shift, self.rows)
        rows = self._earlier[shift]
        if isinstance(values, Labels):
            return Labels(np.where(rows >= 0, values.codes[rows], -1), values.levels)
        earlier = np.where(rows >= 0, values[rows], np.nan)
        return self.substitute(column, rows, earlier) if self.substitute else earlier

    def _computed(self, node: Node, shift: int) -> np.ndarray:
        if node.value in ("==", "!=") and any(operand.kind == "text" for operand in node.operands):
            return self._compared_with_label(node, shift)
        operands = [self.numbers(operand, shift) for operand in node.operands]
        if node.calls("scale", "center", *BASES):
            if node.source not in self.transforms:
                x = np.broadcast_to(operands[0], len(self))
                self.transforms[node.source] = bases.learn(node, x[self.development & np.isfinite(x)])
            return bases.apply(node, self.transforms[node.source], operands[0])
        if node.calls("ifelse"):
            return np.where(np.isnan(operands[0]), np.nan, np.where(*operands))
        if node.value in LOGIC:
            return np.where(np.isnan(operands[0]) | np.isnan(operands[1]), np.nan, LOGIC[node.value](*operands))
        if node.value == "-" and len(operands) == 1:
            return -operands[0]
        result = ARITHMETIC[node.value](*operands)
        return result / np.log(node.options["base"]) if node.options.get("base") else result

    def _compared_with_label(self, node: Node, shift: int) -> np.ndarray:
        text, other = sorted(node.operands, key=lambda operand: operand.kind != "text")
        if not other.reads:
            raise InputError(f"{node.source} compares two constants. One side should be a column.")
        labels = self.value(other, shift)
        labels = labels if isinstance(labels, Labels) else as_labels(self._one_path(other, shift))
        codes = labels.codes_among([text.value])
        if self.development is not None and not np.any(codes == 0):
            raise InputError(f"{other.label} is never '{text.value}'. {suggest(text.value, labels.levels)}")
        return np.where(codes == -1, np.nan, (codes == 0) == (node.value == "=="))

    def _clock(self, node: Node) -> Values:
        timeline = self.timeline(node.source)
        if node.calls("during"):
            return timeline.between(node.options["from"], node.options["to"], f"A date in {node.source}") * 1.0
        if node.calls("season") and not node.options["period"]:
            codes, names = seasons_of(timeline.calendar, timeline.stamps)
            return Labels(codes.astype(np.int32), names)
        # The count is pinned to the last development row, which a frozen model always carries with it.
        if "trend()" not in self.transforms:
            last = int(np.argmax(np.where(np.asarray(self.development), timeline.periods, -1)))
            self.transforms["trend()"] = [float(timeline.stamps[last]), float(timeline.periods[last] + 1)]
        stamp, count = self.transforms["trend()"]
        trend = timeline.periods - timeline.periods[np.argmin(np.abs(timeline.stamps - stamp))] + count
        if node.calls("trend"):
            return np.asarray(trend, dtype=float)
        period = node.options["period"]
        return Labels(((trend - 1) % period).astype(np.int32), [str(at + 1) for at in range(period)])

    def undefined(self, node: Node, row: int, shift: int = 0) -> InputError:
        """Why `node` is not finite on a row that has all its inputs."""
        here = Scope(self.frame, self.transforms, np.array([row]), parameters=self.parameters)
        lag = node.options["k"] if node.calls("lag", "diff") else 0
        for operand in node.operands:
            for back in {shift + lag} if node.calls("lag") else {shift, shift + lag}:
                value = here.value(operand, back)
                if not isinstance(value, Labels) and operand.kind != "text" and not np.isfinite(value).all():
                    return self.undefined(operand, row, back)
        source_row = here._earlier.get(shift, [row])[0]
        inputs = [(name, self.frame.columns[name][source_row : source_row + 1]) for name in sorted(node.columns)]
        held = " and ".join(f"{name} is {exact(v[0])}" for name, v in inputs if not isinstance(v, Labels))
        return InputError(
            f"{node.source} is undefined or too large at {self.frame.locate(source_row)}, "
            f"where {held or 'it is used'}. "
            "Correct the value, declare it under [data] missing, or use another transform."
        )


def basis_of(node: Node) -> Node | None:
    """The polynomial or spline that makes this expression several columns wide, if any."""
    return basis_of(node.operands[0]) if node.calls("lag") else node if node.calls(*BASES) else None
