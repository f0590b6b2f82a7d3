"""The results document. docs/formats.md describes it for users."""

from typing import Any, Literal

from msgspec import Struct

from regdiag.records.measurement import Table
from regdiag.records.plan import Override, ReportSettings, Waiver
from regdiag.records.rules import Area, Role, Thresholds
from regdiag.records.wording import listing

RESULTS_VERSION = 1
Verdict = Literal["pass", "warn", "fail", "incomplete"]
Status = Literal["pass", "warn", "fail", "info", "skipped", "error"]
Severity = Literal["warn", "fail"]
FLAGGED = ("warn", "fail")


class Record(Struct, frozen=True, kw_only=True):
    pass


class DataSummary(Record, frozen=True):
    source: str
    sha256: str
    rows_read: int
    rows_used: int
    rows_held_out: int = 0
    rows_dropped: dict[str, int] = {}
    reading: list[str] = []
    frequency: str | None = None
    first_period: str | None = None
    last_period: str | None = None
    entities: int | None = None
    profile: Table | None = None


class Coefficient(Record, frozen=True):
    name: str
    label: str
    term: str
    estimate: float
    std_error: float | None
    t: float | None
    p_value: float | None
    ci_low: float | None
    ci_high: float | None
    expected_sign: str | None = None


class ModelSummary(Record, frozen=True):
    formula: str
    response: str
    equation: str
    estimator: str
    covariance: str
    conventions: list[str]
    n: int
    df_resid: int
    r_squared: float | None
    adj_r_squared: float | None
    within_r_squared: float | None
    residual_se: float
    rmse: float
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    f_statistic: float | None
    f_p_value: float | None
    rho: float | None
    sst: float
    ssr: float
    sse: float
    df_model: int
    residual_quantiles: list[float]
    coefficients: list[Coefficient]


class AppliedRule(Thresholds, frozen=True):
    text: str = ""
    origin: dict[str, str] = {}
    tried: float = 1
    adjusted_p: float | None = None
    compared: float | None = None


class CheckResult(Record, frozen=True):
    id: str
    area: Area
    title: str
    status: Status
    role: Role
    statistic: float | None = None
    p_value: float | None = None
    p_bound: str = ""
    effect: float | None = None
    effect_name: str = ""
    values: dict[str, Any] = {}
    variant: str = ""
    rule: AppliedRule = AppliedRule()
    reason: str = ""
    summary: str = ""
    blind_spot: str = ""
    mitigated: bool = False
    waiver: Waiver | None = None
    tables: list[Table] = []
    asks: str = ""
    advice: str = ""
    finding: str = ""
    r: str = ""
    reference: str = ""


class AreaResult(Record, frozen=True):
    id: Area
    title: str
    status: Status
    evidence: str
    decided_by: str | None = None
    mitigated: bool = False
    waived: bool = False
    weak_evidence: str = ""
    symptom_of: str | None = None


class CoefficientChange(Record, frozen=True):
    name: str
    label: str
    estimate_before: float | None
    estimate_after: float | None
    p_before: float | None
    p_after: float | None
    change: str


class Remedy(Record, frozen=True):
    """A changed model that was fitted and retested. `settings` is the change, shaped like the config."""

    title: str
    settings: dict[str, dict[str, Any]]
    paste: str
    outcome: str
    clears: list[Area]
    remaining: dict[Area, Status]
    mitigates: list[Area]
    bic_gain: float | None
    coefficients: list[CoefficientChange]


class Finding(Record, frozen=True):
    id: str
    area: Area
    severity: Severity
    title: str
    evidence: list[str]
    checks: list[str]
    symptoms: list[Area]
    threatens: list[str]
    consequence: str
    action: str
    remedies: list[Remedy]
    mitigated: bool = False
    waived: bool = False


class Errors(Record, frozen=True):
    n: int
    rmse: float
    mae: float
    bias: float
    mape: float | None
    coverage: float


class Backtest(Record, frozen=True):
    scheme: str
    description: str
    units: str
    one_step: Errors
    dynamic: Errors | None = None
    benchmarks: dict[str, float] = {}


class ScenarioPath(Record, frozen=True):
    name: str
    periods: list[str]
    prediction: list[float]
    pi_low: list[float | None]
    pi_high: list[float | None]
    outside_range: list[str]


class PolicySummary(Record, frozen=True):
    name: str
    alpha: float
    required: list[Area]
    overrides: list[Override]
    custom_thresholds: list[str]
    disabled: list[str]
    waivers: list[str]

    @property
    def exceptions(self) -> list[str]:
        """Departures from the default policy, a line for each kind."""
        kinds = {
            "Waivers": self.waivers,
            "Overridden": [f"{each.key} from {each.was} to {each.now}" for each in self.overrides],
            "Thresholds set": self.custom_thresholds,
            "Switched off": self.disabled,
        }
        return [f"{name}: {listing(items, 3).removesuffix('.')}." for name, items in kinds.items() if items]


class Provenance(Record, frozen=True):
    run_id: str
    time: str
    as_of: str
    command: str
    config: dict[str, Any]
    inputs: dict[str, str]
    versions: dict[str, str]
    seed: int
    model_file: str | None = None


class RunRecord(Record, frozen=True):
    """One run, as the history folder keeps it."""

    history_version: int
    run_id: str
    sequence: int
    kind: str
    model: str
    time: str
    as_of: str
    verdict: str
    period: str | None = None
    data_sha256: str | None = None
    areas: dict[str, str] = {}
    findings: dict[str, str] = {}
    metrics: dict[str, float | None] = {}
    error: str | None = None


class History(Record, frozen=True):
    changes: list[str]
    runs: list[RunRecord]


class Results(Record, frozen=True):
    schema_version: int
    kind: Literal["validation", "monitoring"]
    verdict: Verdict
    headline: str
    next_step: str
    notices: list[str]
    report: ReportSettings
    data: DataSummary
    model: ModelSummary
    areas: list[AreaResult]
    findings: list[Finding]
    checks: list[CheckResult]
    backtest: Backtest | None
    scenarios: list[ScenarioPath]
    policy: PolicySummary
    provenance: Provenance
    history: History | None = None


class Comparison(Record, frozen=True):
    schema_version: int
    kind: Literal["comparison"]
    verdict: Verdict
    headline: str
    next_step: str
    preferred: str
    notices: list[str]
    report: ReportSettings
    names: list[str]
    tables: list[Table]
    models: list[Results]
    provenance: Provenance


class InventoryEntry(Record, frozen=True):
    name: str
    config: str
    verdict: str
    headline: str
    exit_code: int
    areas: dict[Area, Status] = {}
    files: list[str] = []


class Verification(Record, frozen=True):
    data_matches: bool
    numbers_match: bool
    verdict_matches: bool
    differences: list[str]
    notes: list[str]

    @property
    def matches(self) -> bool:
        return self.data_matches and self.numbers_match and self.verdict_matches


def exit_code(verdict: str, fail_on: str = "fail") -> int:
    if verdict == "incomplete":
        return 3
    return int(verdict in {"warn": FLAGGED, "fail": ("fail",), "never": ()}[fail_on])
