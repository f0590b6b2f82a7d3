"""A fitted model as plain data: all that prediction and monitoring need."""

from typing import Any

from msgspec import Struct

from regdiag.records.plan import Frequency
from regdiag.records.results import ModelSummary

MODEL_VERSION = 1


class Calendar(Struct, frozen=True, kw_only=True):
    """How time values map to periods. Dates count seconds from 1970; other times are their own numbers."""

    frequency: Frequency
    dated: bool
    step: float = 1.0


class Encoding(Struct, frozen=True, kw_only=True):
    """What the design learned from the development rows."""

    formula: str  # with the dot expanded and each name spelt as its column is
    kinds: dict[str, str]  # column: "numbers" or "labels"
    levels: dict[str, list[str]] = {}  # factor: its levels, the base first
    transforms: dict[str, list[float]] = {}


class Equation(Struct, frozen=True, kw_only=True):
    names: list[str]
    coefficients: list[float]
    covariance_root: list[list[float]]  # the covariance is this times its transpose, which rounds far less
    sigma: float
    df: int | None  # None for normal inference
    nonlinear: bool = False
    weights: str | None = None
    typical_variance: float = 1.0  # of an error, in units of sigma², for rows whose weight is unknown
    rho: float = 0.0
    ar_lag: int = 1
    smearing_nodes: list[float] = []
    smearing_weights: list[float] = []


class Distribution(Struct, frozen=True, kw_only=True):
    """A predictor over the development rows."""

    low: float
    high: float
    mean: float
    sd: float
    cuts: list[float]
    shares: list[float]


class Fingerprint(Struct, frozen=True, kw_only=True):
    """Digests of the development rows between two times, by column, to notice revised history."""

    first: float
    last: float
    rows: int
    digests: dict[str, str]


class FrozenModel(Struct, frozen=True, kw_only=True):
    model_version: int
    run_id: str
    verdict: str
    summary: ModelSummary
    encoding: Encoding
    equation: Equation
    covariance: list[list[float]]
    excess_kurtosis: float  # of the development residuals
    design_root: list[list[float]]  # times its transpose, the inverse of X'X: enough to refit with later rows
    ranges: dict[str, Distribution]
    calendar: Calendar | None
    development_end: float | None
    recent_rows: dict[str, list[Any]]  # the last development rows, which new rows take their lags from
    fingerprints: list[Fingerprint]
    config: dict[str, Any]
