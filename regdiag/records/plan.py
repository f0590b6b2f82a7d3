"""The resolved config: everything that a run is asked to do."""

from datetime import date
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from regdiag.records.rules import Area

When = str | int | float
Span = tuple[When, When]
Text = Annotated[str, Meta(min_length=1)]
Label = Annotated[str, Meta(max_length=300)]
Frequency = Literal[
    "annual", "half-yearly", "quarterly", "monthly", "weekly", "business-daily", "daily", "regular", "irregular"
]
Estimator = Literal["ols", "mle", "wls", "gls", "ar1", "nls"]
Covariance = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ReportSettings(Settings, frozen=True):
    title: Label | None = None
    model_id: Label | None = None
    version: Label | int | float | None = None
    owner: Label | None = None
    validator: Label | None = None
    use: Annotated[str, Meta(max_length=1000)] | None = None
    commentary: Annotated[str, Meta(max_length=50_000)] | None = None
    logo: Text | None = None
    paper: Literal["A4", "Letter"] = "A4"


class DataSettings(Settings, frozen=True):
    path: Text | None = None
    time: Text | None = None
    entity: Text | None = None
    id: Text | None = None
    order_by: tuple[Text, ...] = ()
    segments: tuple[Text, ...] = ()
    missing: tuple[float | str, ...] = ()
    exclude_rows: tuple[Annotated[int, Meta(ge=1, le=2**40)], ...] = ()
    ranges: dict[str, tuple[float | None, float | None]] = {}
    min_years: Annotated[float, Meta(gt=0, le=1000)] | None = None
    downturns: tuple[Span, ...] = ()
    proxies: tuple[str | Span, ...] = ()  # not Text: msgspec crashes on a constrained string in a union with a tuple
    frequency: Frequency | None = None
    delimiter: Annotated[str, Meta(pattern=r"^[\t !#-~]\Z")] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Text | None = None
    date_format: Text | None = None
    sheet: Text | Annotated[int, Meta(ge=1)] | None = None
    header_line: Annotated[int, Meta(ge=1, le=200)] | None = None
    percent: Literal["points", "fraction"] = "points"
    merge_labels: bool = True


class SampleSettings(Settings, frozen=True):
    train_start: When | None = None
    train_end: When | None = None
    test_end: When | None = None
    holdout: Text | None = None


class ModelSettings(Settings, frozen=True):
    formula: str = ""
    estimator: Estimator = "ols"
    weights: Text | None = None
    omega: Text | None = None
    ar_lag: Annotated[int, Meta(ge=1, le=366)] = 1
    start: dict[str, float] = {}
    covariance: Covariance | None = None
    hac_lags: Annotated[int, Meta(ge=0, le=1000)] | None = None
    cluster: Text | None = None
    signs: dict[str, Literal["+", "-"]] = {}
    candidates: Annotated[tuple[Text, ...], Meta(max_length=200)] = ()
    purpose: Literal["explain", "predict"] = "explain"


class PolicySettings(Settings, frozen=True):
    name: Literal["calibrated", "textbook"] = "calibrated"
    alpha: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    required: tuple[Area, ...] = ()


class AreaSettings(Settings, frozen=True):
    enabled: bool = True


class ReplicationSettings(Settings, frozen=True):
    path: Text | None = None


class ScenarioSettings(Settings, frozen=True):
    path: Text | None = None
    column: Text = "scenario"
    order: tuple[Text, ...] = ()
    worse: Literal["higher", "lower"] = "higher"


class MonitorSettings(Settings, frozen=True):
    window: Annotated[int, Meta(ge=1, le=1_000_000)] = 8
    max_age_days: Annotated[int, Meta(ge=0, le=100_000)] | None = None


class Waiver(Settings, frozen=True):
    check: Text
    reason: Text
    approver: Text
    expires: date


class Plan(Settings, frozen=True):
    report: ReportSettings = field(default_factory=ReportSettings)
    data: DataSettings = field(default_factory=DataSettings)
    sample: SampleSettings = field(default_factory=SampleSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    policy: PolicySettings = field(default_factory=PolicySettings)
    areas: dict[str, AreaSettings] = {}
    checks: dict[str, dict[str, Any]] = {}
    replication: ReplicationSettings = field(default_factory=ReplicationSettings)
    scenarios: ScenarioSettings = field(default_factory=ScenarioSettings)
    monitor: MonitorSettings = field(default_factory=MonitorSettings)
    waivers: tuple[Waiver, ...] = ()

    def enables(self, check: str, area: str) -> bool:
        """A check's own switch outranks its area's."""
        return bool(self.checks.get(check, {}).get("enabled", self.areas.get(area, AreaSettings()).enabled))


class Override(Struct, frozen=True):
    """A setting of a policy file that a later file or a flag replaced."""

    key: str
    was: str
    now: str
    by: str


class Config(Struct, frozen=True):
    """A plan, and where its settings came from."""

    plan: Plan
    origins: dict[str, str] = {}
    overrides: tuple[Override, ...] = ()
    files: tuple[str, ...] = ()
