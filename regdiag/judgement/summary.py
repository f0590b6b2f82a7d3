"""The words at the top of page one, and the account of the policy applied."""

from collections.abc import Sequence
from datetime import date

from regdiag.records.plan import Config
from regdiag.records.results import FLAGGED, AreaResult, CheckResult, Finding, PolicySummary, Verdict
from regdiag.records.rules import Thresholds
from regdiag.records.wording import count, toml_value


def headline(
    verdict: Verdict, findings: Sequence[Finding], areas: Sequence[AreaResult], required: Sequence[str]
) -> tuple[str, str]:
    """What was found, in a sentence or two, and what to do next."""
    if verdict == "incomplete":
        broken = [
            area for area in areas if area.status == "error" or (area.status == "skipped" and area.id in required)
        ]
        said = " ".join(f"{area.title} could not be tested. {area.evidence}" for area in broken[:2])
        return said or "No area could be tested.", "Supply what is missing and run again. This result is not a pass."
    if not findings:
        tested = [area for area in areas if area.status == "pass"]
        weak = " The sample is small, so a pass is weak evidence." * any(area.weak_evidence for area in tested)
        return (
            f"No material defect was found in the {count(len(tested), 'area')} tested.{weak}",
            "No change to the model is indicated.",
        )
    first = findings[0]
    said = f"{first.title}. {first.evidence[0]}"
    forecasts = next((finding for finding in findings[1:] if finding.id == "poor_forecasts"), None)
    if forecasts:
        said += f" {forecasts.evidence[0]}"
    elif first.id == "dependent_errors" and any(area.id == "normality" and area.status == "pass" for area in areas):
        said += " The residuals look normal, but that does not make them independent."
    return said, first.action


def policy_summary(config: Config, checks: Sequence[CheckResult], today: date) -> PolicySummary:
    plan = config.plan
    waivers = []
    for waiver in plan.waivers:
        used = any(check.waiver == waiver and check.status in FLAGGED for check in checks)
        state = "expired on" if waiver.expires < today else "applied, until" if used else "not needed, valid until"
        waivers.append(f"{waiver.check} ({state} {waiver.expires}; approved by {waiver.approver}): {waiver.reason}")
    ran = {check.id for check in checks}
    custom = [
        f"{id} {key} = {toml_value(value)} ({config.origins.get(f'checks.{id}.{key}', 'the config')})"
        for id, keys in plan.checks.items()
        for key, value in keys.items()
        if key in Thresholds.__struct_fields__ and id in ran
    ]
    return PolicySummary(
        name=plan.policy.name,
        alpha=plan.policy.alpha,
        required=list(plan.policy.required),
        overrides=list(config.overrides),
        custom_thresholds=custom,
        disabled=[check.id for check in checks if not plan.enables(check.id, check.area)],
        waivers=waivers,
    )
