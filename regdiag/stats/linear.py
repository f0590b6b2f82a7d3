"""Least squares against an orthonormal basis, in blocks, so that no step copies the design."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

BLOCK_CELLS = 2**18
RANK_TOLERANCE = 1e-11


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def blas_threads(count: int) -> AbstractContextManager[object]:
    """Work that is already spread over the cores runs faster without the library's own threads."""
    return _thread_pools().limit(limits=count, user_api="blas")


def blocks(n: int, width: int) -> Iterator[slice]:
    size = max(BLOCK_CELLS // max(width, 1), 2048)
    return (slice(start, min(start + size, n)) for start in range(0, n, size))


@dataclass(frozen=True)
class Moments:
    """All that a refit on some rows needs: Q'Q, Q'e and e'e over those rows."""

    gram: np.ndarray
    score: np.ndarray
    squares: float
    n: int

    @staticmethod
    def of(basis: np.ndarray, residuals: np.ndarray, rows: np.ndarray | slice) -> "Moments":
        k, e = basis.shape[1], residuals[rows]
        gram, score = np.zeros((k, k)), np.zeros(k)
        for block in blocks(len(e), k):
            q = basis[rows][block] if isinstance(rows, slice) else take_rows(basis, rows[block])
            gram += q.T @ q
            score += e[block] @ q
        return Moments(gram, score, float(e @ e), len(e))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.gram + other.gram, self.score + other.score, self.squares + other.squares, self.n + other.n)

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.gram - other.gram, self.score - other.score, self.squares - other.squares, self.n - other.n)

    def refit(self) -> tuple[float, int]:
        """The residual sum of squares and the rank of the fit to these rows alone."""
        gain, rank = explained(self.gram, self.score)
        return max(self.squares - gain, 0.0), rank

    def solve(self) -> tuple[np.ndarray, np.ndarray, float]:
        """How far the basis coefficients move, a root of the inverse Gram matrix, and the residual sum of squares.

        A direction that these rows say nothing about does not move, and has an enormous variance.
        """
        root = inverse_root(self.gram)
        reduced = self.score @ root
        return root @ reduced, root, max(self.squares - float(reduced @ reduced), 0.0)


def take_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    # Column by column, which suits a matrix in Fortran order.
    return np.stack([column[rows] for column in matrix.T]).T


def triangle_of(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """W with WW' the inverse of a Gram matrix of orthonormal columns, given a ridge too small to matter."""
    factor, _ = lapack.dpotrf(gram + 1e-12 * np.eye(len(gram)))
    return np.asarray(lapack.dtrtri(factor)[0])


def explained(gram: np.ndarray, score: np.ndarray) -> tuple[float, int]:
    """The sum of squares that columns of about unit length explain, and their rank."""
    if not len(score) or gram.diagonal().max() <= RANK_TOLERANCE:
        return 0.0, 0
    factor, pivots, rank, _ = lapack.dpstrf(gram, tol=RANK_TOLERANCE)
    reduced, _ = lapack.dtrtrs(factor[:rank, :rank], score[pivots[:rank] - 1], trans=1)
    return float(reduced @ reduced), int(rank)


def new_directions(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis for what `columns` add to `basis`."""
    sizes = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    rest = basis @ (basis.T @ columns)
    np.subtract(columns, rest, out=rest)
    rest /= np.where(sizes > 0, sizes, 1)
    spread, axes = np.linalg.eigh(rest.T @ rest)
    kept = spread > max(1e-20, 1e-13 * spread[-1])
    return np.asarray(rest @ (axes[:, kept] / np.sqrt(spread[kept])))


def standardised(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean()
    centred *= 1 / (np.sqrt(centred @ centred / len(x)) or 1.0)
    return centred
