"""Running checks so that one that breaks does not stop the rest."""

import math
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from regdiag.checks.declare import Check
from regdiag.errors import InputError, NotApplicable
from regdiag.records.measurement import Outcome
from regdiag.records.plan import Plan
from regdiag.records.rules import Thresholds
from regdiag.stats.linear import blas_threads

SWITCHED_OFF = "Switched off in the config."
NOT_OPTIONS = {"enabled", *Thresholds.__struct_fields__}
# Below this many design cells, threads cost more in hand-overs than they save.
THREADED_CELLS = 200_000


def run_checks(checks: Sequence[Check], subject: Any, plan: Plan, cells: int = 0) -> list[Outcome]:
    def run(check: Check) -> Outcome:
        return _run(check, subject, plan)

    with warnings.catch_warnings(action="ignore"), blas_threads(1):
        if cells < THREADED_CELLS:
            return list(map(run, checks))
        pool = ThreadPoolExecutor(3)  # for two cores: one is often waiting for work that it shares
        try:
            return list(pool.map(run, checks))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _run(check: Check, subject: Any, plan: Plan) -> Outcome:
    info = check.info
    if not plan.enables(info.id, info.area):
        return Outcome(info, skipped=SWITCHED_OFF)
    options = {key: value for key, value in plan.checks.get(info.id, {}).items() if key not in NOT_OPTIONS}
    try:
        with np.errstate(all="ignore"):
            for need in check.needs:
                if reason := need(subject):
                    return Outcome(info, skipped=reason)
            measurement = check.measure(subject, **options)
    except NotApplicable as reason:
        return Outcome(info, skipped=str(reason))
    except InputError:
        raise
    except Exception as error:
        return Outcome(info, error=f"The check broke ({type(error).__name__}: {error}).")
    numbers = (measurement.statistic, measurement.p_value, measurement.effect)
    if any(number is not None and math.isnan(number) for number in numbers):
        return Outcome(info, error="The check gave an undefined number.")
    return Outcome(info, measurement)
