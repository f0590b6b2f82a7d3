"""From terms to named design columns. The same blueprint serves fitting and prediction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, product
from math import prod

import numpy as np

from regdiag.data.cells import Labels
from regdiag.data.table import as_labels
from regdiag.errors import InputError
from regdiag.formula import bases
from regdiag.formula.evaluate import Scope, basis_of
from regdiag.formula.parse import MAX_COLUMNS
from regdiag.formula.tree import CLOCK, CLOCKS, Formula, Node, Term


@dataclass(frozen=True)
class Piece:
    """One factor of a design column: an atom, or one level or basis function of it."""

    atom: Node
    index: int | None
    name: str
    label: str


@dataclass(frozen=True, eq=False)
class TermColumns:
    name: str
    label: str
    atoms: Term
    columns: slice

    @property
    def width(self) -> int:
        return int(self.columns.stop - self.columns.start)

    @cached_property
    def variables(self) -> frozenset[tuple[str, int]]:
        """What it is built from. Each lag of a column counts as a variable of its own."""
        clocks = {(node.source, 0) for atom in self.atoms for node in atom.walk() if node.calls(*CLOCKS)}
        return frozenset({read for atom in self.atoms for read in atom.reads if read[0] != CLOCK} | clocks)


class Blueprint:
    def __init__(self, formula: Formula, levels: dict[str, list[str]], parameters: list[str]) -> None:
        self.formula = formula
        self.levels = levels
        self.pieces: list[tuple[Piece, ...]] = [()] if formula.intercept else []
        self.terms: list[TermColumns] = []
        spanned: dict[frozenset[str], set[frozenset[str]]] = {
            frozenset(): {frozenset()} if formula.intercept else set()
        }
        for term in formula.terms:
            start = len(self.pieces)
            numeric = frozenset(atom.source for atom in term if atom.source not in levels)
            factors = [atom.source for atom in term if atom.source in levels]
            for coding in _codings(factors, spanned.setdefault(numeric, set())):
                self._add([self._pieces(a, coding.get(a.source)) for a in term if a.source in {*numeric, *coding}])
            name, label = ":".join(atom.name for atom in term), " × ".join(atom.label for atom in term)
            self.terms.append(TermColumns(name, label, term, slice(start, len(self.pieces))))
        self.names = [":".join(piece.name for piece in pieces) or "Intercept" for pieces in self.pieces] or parameters
        self.labels = [
            " × ".join(piece.label for piece in pieces) or "Intercept" for pieces in self.pieces
        ] or parameters
        if formula.curve:
            self.terms = [TermColumns(name, name, (), slice(at, at + 1)) for at, name in enumerate(parameters)]

    def _pieces(self, atom: Node, every_level: bool | None) -> list[Piece]:
        if every_level is not None:
            return [
                Piece(atom, at, f"{atom.name}[{'' if every_level else 'T.'}{level}]", f"{atom.label}: {level}")
                for at, level in enumerate(self.levels[atom.source])
                if at or every_level
            ]
        if basis := basis_of(atom):
            return [
                Piece(atom, at, f"{atom.name}[{at + 1}]", f"{atom.label} [{at + 1}]")
                for at in range(bases.width(basis))
            ]
        return [Piece(atom, None, atom.name, atom.label)]

    def _add(self, choices: list[list[Piece]]) -> None:
        total = len(self.pieces) + prod(map(len, choices))
        if total > MAX_COLUMNS:
            widest = max(choices, key=len)
            cause = (
                f"{widest[0].atom.label} alone makes {len(widest):,} columns" if len(widest) > 1 else "too many terms"
            )
            raise InputError(
                f"The design would have at least {total:,} columns, past the limit of {MAX_COLUMNS:,}: {cause}. "
                "If it is an id, take it out of the formula; a panel's id belongs in --entity."
            )
        # The first atom varies fastest, as in R.
        self.pieces += [pieces[::-1] for pieces in product(*choices[::-1])]

    def codes(self, atom: Node, scope: Scope, shift: int = 0) -> np.ndarray:
        """A factor's codes among the model's levels: -1 where missing, -2 where unseen."""
        return as_labels(scope.value(atom, shift)).codes_among(self.levels[atom.source])

    def columns(self, scope: Scope, shift: int = 0) -> Iterator[np.ndarray]:
        values = {
            atom.source: self.codes(atom, scope, shift) if atom.source in self.levels else scope.value(atom, shift)
            for atom in self.formula.atoms
        }
        unknown = {source: values[source] < 0 for source in self.levels if np.any(np.asarray(values[source]) < 0)}  # type: ignore[operator]

        def of(piece: Piece) -> np.ndarray:
            source = piece.atom.source
            value = values[source]
            if isinstance(value, Labels):
                raise InputError(f"{piece.atom.label} holds text, but the model was fitted with it as a number.")
            if source not in self.levels:
                return value if piece.index is None else value[..., piece.index]
            return (
                np.where(unknown[source], np.nan, value == piece.index) if source in unknown else value == piece.index
            )

        return (reduce(np.multiply, map(of, pieces)) if pieces else np.ones(1) for pieces in self.pieces)

    def mean(self, scope: Scope, coefficients: np.ndarray, shift: int = 0) -> np.ndarray:
        if self.formula.curve:
            values = dict(zip(self.names, coefficients.tolist(), strict=True))
            at = Scope(scope.frame, scope.transforms, scope.rows, scope.development, values, scope.substitute)
            return at.numbers(self.formula.curve, shift) + np.zeros(len(scope))
        return sum(
            (b * column for b, column in zip(coefficients, self.columns(scope, shift), strict=True)),
            np.zeros(len(scope)),
        )

    def matrix(self, scope: Scope, coefficients: np.ndarray | None = None, shift: int = 0) -> np.ndarray:
        """The design or, for a curve, its Jacobian at `coefficients`. Of several paths, the first is used."""
        columns = (
            self.columns(scope, shift)
            if coefficients is None or not self.formula.curve
            else self._slopes(scope, coefficients, shift)
        )
        matrix = np.empty((len(scope), len(self.names)), order="F")
        with np.errstate(all="ignore"):
            for at, column in enumerate(columns):
                matrix[:, at] = column[0] if column.ndim == 2 else column
        return matrix

    def _slopes(self, scope: Scope, coefficients: np.ndarray, shift: int) -> Iterator[np.ndarray]:
        for step in np.diag(1e-6 * np.where(coefficients != 0, np.abs(coefficients), 1)):
            above, below = (self.mean(scope, coefficients + sign * step, shift) for sign in (1, -1))
            yield (above - below) / (2 * step.sum())


def _codings(factors: list[str], spanned: set[frozenset[str]]) -> list[dict[str, bool]]:
    """Code a term so that it adds only what earlier terms lack. True gives a factor a column for every level."""
    subsets = [frozenset(subset) for size in range(len(factors) + 1) for subset in combinations(factors, size)]
    codings = [dict.fromkeys(subset, False) for subset in subsets if subset not in spanned]
    spanned.update(subsets)
    while pair := next(
        ((a, b) for a, b in combinations(codings, 2) if len(b) == len(a) + 1 and a.items() <= b.items()), None
    ):
        smaller, larger = pair
        larger.update(dict.fromkeys(larger.keys() - smaller.keys(), True))
        codings.remove(smaller)
    return codings
