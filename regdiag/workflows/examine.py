"""Measuring and judging one fit."""

from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from regdiag.checks.declare import Check
from regdiag.checks.run import run_checks
from regdiag.judgement.thresholds import Context, judge_check
from regdiag.model.fit import Fit
from regdiag.model.profile import has_lagged_response
from regdiag.records.plan import Config
from regdiag.records.results import CheckResult


def context_of(fit: Fit, today: date) -> Context:
    return Context(today, fit.convention.name, fit.convention.cluster, has_lagged_response(fit))


def examine(fit: Fit, checks: Sequence[Check], config: Config, today: date) -> list[CheckResult]:
    config, context = replace(config, plan=fit.plan), context_of(fit, today)
    return [judge_check(outcome, config, context) for outcome in run_checks(checks, fit, fit.plan, fit.n * fit.k)]
