"""The main flow: read, design, fit, measure, judge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regdiag.checks import VALIDATION
from regdiag.data.frame import Frame
from regdiag.data.source import Source
from regdiag.errors import InputError
from regdiag.judgement.areas import explained, judge_areas, verdict_of
from regdiag.judgement.findings import find_causes
from regdiag.judgement.summary import headline, policy_summary
from regdiag.model.design import build_design
from regdiag.model.estimators import fit_model
from regdiag.model.fit import Fit
from regdiag.model.scenarios import projections
from regdiag.model.specification import Specification, load_frame, open_data, specify
from regdiag.records.plan import Config
from regdiag.records.results import RESULTS_VERSION, Results
from regdiag.workflows import summaries
from regdiag.workflows.examine import context_of, examine
from regdiag.workflows.provenance import Occasion, provenance_of
from regdiag.workflows.remedies import Trials

Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Assessment:
    fit: Fit
    results: Results


def silently(_: str) -> None:
    pass


def data_source(data: Source | None, config: Config) -> Source:
    if not config.plan.model.formula:
        raise InputError('No formula was given. Use --formula "y ~ x1 + x2", or [model] formula in a config.')
    if data is None and config.plan.data.path is None:
        raise InputError("No data was given. Name the file on the command line, or as [data] path in a config.")
    return config.plan.data.path or "" if data is None else data


def validate(data: Source | None, config: Config, when: Occasion, progress: Progress = silently) -> Assessment:
    progress("Reading the data")
    specification = specify(config.plan, open_data(data_source(data, config), config.plan))
    return assess(specification, load_frame(specification), config, when, progress)


def assess(
    specification: Specification,
    frame: Frame,
    config: Config,
    when: Occasion,
    progress: Progress = silently,
    only: np.ndarray | None = None,
) -> Assessment:
    progress("Fitting the model")
    fit = fit_model(build_design(specification, frame, only))
    plan = fit.plan
    progress("Running the checks")
    checks = examine(fit, VALIDATION, config, when.today)
    areas = judge_areas(checks)
    progress("Trying remedies")
    findings, areas = find_causes(
        checks, areas, Trials(fit, checks, areas, config, when.today, only), context_of(fit, when.today)
    )
    verdict = verdict_of(areas, plan.policy.required)
    said, next_step = headline(verdict, findings, areas, plan.policy.required)
    data = summaries.data_summary(fit.design)
    signs = next(check.values.get("expected", {}) for check in checks if check.id == "expected_signs")
    predicted = any(check.area == "performance" and check.status not in ("skipped", "error") for check in checks)
    broken = any(check.area == "performance" and check.status == "error" for check in checks)
    results = Results(
        schema_version=RESULTS_VERSION,
        kind="validation",
        verdict=verdict,
        headline=said,
        next_step=next_step,
        notices=summaries.notices_of(fit.design),
        report=plan.report,
        data=data,
        model=summaries.model_summary(fit, signs),
        areas=areas,
        findings=findings,
        checks=explained(checks, areas),
        backtest=summaries.backtest_summary(fit) if predicted and not broken else None,
        scenarios=[] if broken else [each.path for each in projections(fit)],
        policy=policy_summary(config, checks, when.today),
        provenance=provenance_of(config, data.sha256, [(a.status, a.waived) for a in areas], when),
    )
    return Assessment(fit, results)
