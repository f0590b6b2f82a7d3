"""From checks to areas, and from areas to the verdict."""

from collections.abc import Sequence

from msgspec.structs import replace

from regdiag.judgement.causes import ALL_CLEAR
from regdiag.judgement.thresholds import why_not_decisive
from regdiag.records.results import FLAGGED, AreaResult, CheckResult, Status, Verdict
from regdiag.records.rules import AREA_TITLES, Area
from regdiag.records.wording import number, p_clause, sentence

SEVERITY = {"fail": 2, "warn": 1}


def weight(check: CheckResult) -> Status:
    """What a check does to its area. Overwhelming, material evidence warns even from a supporting check."""
    if check.role == "decides" and check.status in FLAGGED:
        return check.status
    return "warn" if check.status == "fail" or (check.mitigated and check.role == "decides") else "pass"


def counting(checks: Sequence[CheckResult]) -> list[CheckResult]:
    """The checks that flag their area, the gravest first."""
    flagged = [check for check in checks if weight(check) != "pass"]
    return sorted(flagged, key=lambda check: (bool(check.waiver), -SEVERITY[weight(check)], check.role != "decides"))


def evidence(check: CheckResult) -> str:
    rule, value = check.rule, check.rule.compared
    for key in ("above", "below") if check.status in FLAGGED and value is not None else ():
        limit, origin = getattr(rule, f"{check.status}_{key}"), rule.origin.get(f"{check.status}_{key}", " policy")
        if not origin.endswith(" policy") and (value > limit if key == "above" else value < limit):
            return f"{check.summary} {check.title} is {number(value)}, {key} the limit of {limit:g}."
    return check.summary if check.p_value is None or "(p " in check.summary else _with_p(check.summary, check)


def _with_p(text: str, check: CheckResult) -> str:
    return (
        f"{text.removesuffix('.')} ({'adjusted ' * (check.rule.tried > 1)}"
        f"{p_clause(check.rule.adjusted_p, check.p_bound)})."
    )


def judge_areas(checks: Sequence[CheckResult]) -> list[AreaResult]:
    grouped = {area: [check for check in checks if check.area == area] for area in AREA_TITLES}
    return [_judge_area(area, members) for area, members in grouped.items() if members]


def _judge_area(area: Area, checks: list[CheckResult]) -> AreaResult:
    title, flagged = AREA_TITLES[area], counting(checks)
    broken = [check for check in checks if check.status == "error"]
    judged = [check for check in checks if check.status in ("pass", *FLAGGED)]
    # A waiver on a deciding check covers the supporting evidence for the same thing.
    deciding = [check for check in flagged if check.role == "decides"] or flagged
    waived = bool(flagged) and all(check.waiver for check in deciding)
    flagged = deciding if waived else flagged
    if broken and not (flagged and weight(flagged[0]) == "fail" and not waived):
        return AreaResult(id=area, title=title, status="error", evidence=f"{broken[0].title}: {broken[0].reason}")
    if flagged:
        return AreaResult(
            id=area,
            title=title,
            status=weight(flagged[0]),
            evidence=evidence(flagged[0]),
            decided_by=flagged[0].id,
            mitigated=all(check.mitigated for check in deciding),
            waived=waived,
        )
    if not judged:
        return AreaResult(id=area, title=title, status="skipped", evidence=checks[0].reason)
    lead = next((check for check in judged if check.role == "decides"), judged[0])
    text = evidence(lead)
    if lead.rule.adjusted_p is not None and lead.rule.warn_effect is not None:
        if lead.rule.adjusted_p < (lead.rule.warn_p or 0) and lead.effect:
            text = f"Too small to matter: {text[0].lower()}{text[1:]}"
        elif area in ALL_CLEAR:  # a scan's summary is of the strongest pattern that it met, which here is no finding
            text = _with_p(ALL_CLEAR[area], lead)
    weak = sentence(f"a pass is weak evidence: {lead.blind_spot}") if lead.blind_spot else ""
    return AreaResult(id=area, title=title, status="pass", evidence=text, decided_by=lead.id, weak_evidence=weak)


def explained(checks: Sequence[CheckResult], areas: Sequence[AreaResult]) -> list[CheckResult]:
    """No evidence is hidden: a flagged check under a passing area says why it did not decide."""
    by_id = {check.id: check for check in checks}
    passing = {area.id: by_id.get(area.decided_by or "") for area in areas if area.status == "pass"}

    def annotated(check: CheckResult) -> CheckResult:
        if check.area not in passing or check.status not in FLAGGED or check.reason:
            return check
        decider = passing[check.area]
        return replace(
            check, reason=why_not_decisive(check, decider if decider and decider.role == "decides" else None)
        )

    return list(map(annotated, checks))


def verdict_of(areas: Sequence[AreaResult], required: Sequence[Area]) -> Verdict:
    if any(area.status == "fail" and not area.waived for area in areas):
        return "fail"
    untested = [area.id for area in areas if area.status == "skipped"]
    if any(area.status == "error" for area in areas) or set(untested) & set(required) or len(untested) == len(areas):
        return "incomplete"
    return "warn" if any(area.status in FLAGGED for area in areas) else "pass"
