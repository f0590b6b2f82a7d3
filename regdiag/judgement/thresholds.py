"""From one check's measurement to its status."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

from msgspec.structs import asdict, replace

from regdiag.records.measurement import Measurement, Outcome
from regdiag.records.plan import Config, Plan
from regdiag.records.results import FLAGGED, AppliedRule, CheckResult, Status
from regdiag.records.rules import CheckInfo, Role, Rule, Thresholds
from regdiag.records.wording import number, p_value, sentence

LEVELS: tuple[Status, ...] = ("fail", "warn")
KEYS = Thresholds.__struct_fields__


@dataclass(frozen=True)
class Context:
    """What judgement knows about the model besides its measurements."""

    today: date
    covariance: str = "classical"
    cluster: str = ""
    lagged_response: bool = False


def default_thresholds(rule: Rule, alpha: float) -> dict[str, float]:
    limits = {key: value for key, value in asdict(rule).items() if key in KEYS and value is not None}
    return limits | ({f"{rule.at_alpha}_p": alpha} if rule.at_alpha else {})


def resolve(check: CheckInfo, plan: Plan) -> tuple[Role, dict[str, float], dict[str, float]]:
    """The check's role, its thresholds, and those of them that the user set."""
    rule = getattr(check, plan.policy.name)
    own = {key: value for key, value in plan.checks.get(check.id, {}).items() if key in KEYS}
    defaults = default_thresholds(rule, plan.policy.alpha)
    if not own:
        return rule.role, defaults, own
    # The user's number decides: no default size holds their p back, and no default overrules their limit.
    levels = {key.split("_")[0] for key in own if not key.endswith("_effect")}
    kept = {key: value for key, value in defaults.items() if rule.role == "decides" and key.split("_")[0] not in levels}
    return "decides", kept | own, own


def judge_check(outcome: Outcome, config: Config, context: Context) -> CheckResult:
    check, measured, plan = outcome.check, outcome.measurement, config.plan
    role, limits, own = resolve(check, plan)
    origin = {
        key: config.origins.get(f"checks.{check.id}.{key}", "the config")
        if key in own
        else f"{plan.policy.name} policy"
        for key in limits
    }
    about: dict[str, Any] = {
        key: getattr(check, key) for key in ("id", "area", "title", "asks", "advice", "finding", "r", "reference")
    }
    rule = AppliedRule(**limits, text=describe(limits, check.wants_rejection), origin=origin)
    if measured is None:
        status: Status = "error" if outcome.error else "skipped"
        return CheckResult(**about, status=status, role=role, rule=rule, reason=outcome.error or outcome.skipped)
    compared = measured.statistic if measured.limited is None else measured.limited
    adjusted = None if measured.p_value is None else min(1.0, float(measured.p_value) * measured.tried)
    reached = (
        level for level in LEVELS if _reaches(level, limits, measured, compared, adjusted, check.wants_rejection)
    )
    status = next(reached, "pass") if limits and not measured.informational else "info"
    reason, mitigated = measured.informational, False
    if status in FLAGGED and not own and plan.policy.name == "calibrated":
        credit = _credit(check, measured, plan, context)
        status, reason, mitigated = (
            "warn" if credit or measured.doubt else status,
            credit or measured.doubt,
            bool(credit),
        )
        if check.area == "multicollinearity" and plan.model.purpose == "predict":
            role, reason = "supports", "The model is for prediction, which collinearity hardly affects."
    waivers = [w for w in plan.waivers if w.check in (check.id, check.area) and w.expires >= context.today]
    return CheckResult(
        **about,
        status=status,
        role=role,
        statistic=_float(measured.statistic),
        p_value=_float(measured.p_value),
        p_bound=measured.p_bound,
        effect=_float(measured.effect),
        effect_name=check.effect,
        values=measured.values,
        variant=measured.variant,
        rule=replace(rule, tried=float(measured.tried), adjusted_p=adjusted, compared=_float(compared)),
        reason=reason,
        summary=sentence(measured.summary),
        blind_spot=measured.blind_spot,
        mitigated=mitigated,
        waiver=waivers[0] if waivers and status in FLAGGED else None,
        tables=measured.tables,
    )


def _float(value: Any) -> float | None:
    return None if value is None else float(value)


def _reaches(
    level: str,
    limits: dict[str, float],
    measured: Measurement,
    value: float | None,
    p: float | None,
    wants_rejection: bool,
) -> bool:
    at_p, at_effect, above, below = (limits.get(f"{level}_{key}") for key in ("p", "effect", "above", "below"))
    conditions = []
    if at_p is not None:
        significant = p is not None and (p < at_p or (p == at_p and measured.p_bound == "<"))
        conditions.append(p is not None and significant != wants_rejection)
    if at_effect is not None:
        conditions.append(measured.effect is not None and measured.effect >= at_effect)
    crossed = value is not None and ((above is not None and value > above) or (below is not None and value < below))
    return crossed or (bool(conditions) and all(conditions))


def _credit(check: CheckInfo, measured: Measurement, plan: Plan, context: Context) -> str:
    """Why a remedy that the model already applies makes this result less serious."""
    if check.area != "independence":
        covered = check.area == "heteroscedasticity" and context.covariance != "classical"
    elif "column" in measured.values:
        covered = context.covariance == "cluster" and context.cluster == measured.values["column"]
    else:
        by_entity = context.covariance == "cluster" and context.cluster == plan.data.entity
        covered = (context.covariance == "HAC" or by_entity) and not context.lagged_response
    return f"Mitigated: {context.covariance} standard errors allow for it, but prediction intervals do not." * covered


@lru_cache(maxsize=256)
def _short(value: float) -> str:
    if 1e-4 <= abs(value) < 1e5:
        return number(value, 6).rstrip("0").rstrip(".")
    return f"{value:g}".replace("e-0", "e-").replace("-", "−")


def describe(limits: dict[str, float], wants_rejection: bool) -> str:
    """The thresholds in a few words."""

    clauses = []
    for level in reversed(LEVELS):
        p, effect, above, below = (limits.get(f"{level}_{key}") for key in ("p", "effect", "above", "below"))
        joint = [f"p {'≥' if wants_rejection else '<'} {_short(p)}"] if p is not None else []
        joint += [f"size ≥ {_short(effect)}"] if effect is not None else []
        ways = [" and ".join(joint)] if joint else []
        ways += [f"{word} {_short(limit)}" for word, limit in (("above", above), ("below", below)) if limit is not None]
        clauses += [f"{level} {' or '.join(ways)}"] if ways else []
    return "; ".join(clauses)


def why_not_decisive(check: CheckResult, decider: CheckResult | None) -> str:
    """One line on a supporting check that is flagged under an area that passes."""
    rule, said = check.rule, check.summary[:1].lower() + check.summary[1:]
    if check.p_value is None or rule.warn_p is None:
        return f"Past its guide value, but it does not decide: {said}"
    if (rule.adjusted_p or 0) >= rule.warn_p:
        return f"Not significant, which alone does not show a defect: {said}"
    if check.effect is not None and rule.fail_effect is not None and check.effect < rule.fail_effect:
        return f"Significant, but too small to matter: {said}"
    tested = f"; the deciding test, {decider.title.lower()}, " if decider else ""
    if decider and decider.rule.adjusted_p is not None and decider.rule.adjusted_p < (decider.rule.warn_p or 0):
        return f"Significant{tested}finds the departure too small to matter."
    found = f"has an adjusted p of {p_value(decider.rule.adjusted_p)}" if decider and decider.p_value else "passes"
    return f"Significant alone, as some of many tests will be{tested}{found * bool(decider)}."
