"""One finding for each likely cause, the likeliest root first, with the flagged areas that it explains."""

from collections.abc import Sequence
from typing import Any, Protocol

from msgspec.structs import replace

from regdiag.judgement.areas import SEVERITY, counting, evidence, weight
from regdiag.judgement.causes import BOTH, CAUSES, DEPENDENCE_WITH_LAG, MITIGATED
from regdiag.judgement.thresholds import Context
from regdiag.records.results import FLAGGED, AreaResult, CheckResult, Finding, Remedy, Severity
from regdiag.records.rules import Area

# Areas whose tests also react to one another's defects, so that a repair must decide between them.
RIVALS: tuple[Area, ...] = ("linearity", "stability", "heteroscedasticity", "independence", "influence")
ASSUMPTIONS: tuple[Area, ...] = (*RIVALS, "normality", "stationarity", "multicollinearity")
# Faults in the data that show up as other defects, each with the setting that repairs it.
UPSTREAM = {"special_values": "missing", "duplicates": "exclude_rows", "response_values": ""}


class Repairs(Protocol):
    def gain(self, area: Area) -> float:
        """By how much the best repair of this area improves BIC."""

    def remedies(self, area: Area) -> list[Remedy]:
        """The repairs of this area, refitted and retested, the best first."""


class NoRepairs:
    def gain(self, area: Area) -> float:
        return 0.0

    def remedies(self, area: Area) -> list[Remedy]:
        return []


def find_causes(
    checks: Sequence[CheckResult], areas: Sequence[AreaResult], repairs: Repairs, context: Context
) -> tuple[list[Finding], list[AreaResult]]:
    """Also returns the areas, with each symptom marked."""
    by_area = {area.id: area for area in areas}
    flagged = counting(checks)
    general = {
        area.id: found for area in areas if (found := [c for c in flagged if c.area == area.id and not c.finding])
    }
    findings = []

    def record(causes: list[CheckResult], remedies: list[Remedy]) -> None:
        symptoms = [each for each in general if _explains(causes[0], remedies, by_area[each], general[each])]
        finding = _finding(causes, checks, remedies, symptoms, [general.pop(each) for each in symptoms], context)
        findings.append(finding)
        for each in symptoms:
            # What a mitigated or waived cause explains is mitigated or waived with it.
            status = "warn" if finding.mitigated and by_area[each].status == "fail" else by_area[each].status
            by_area[each] = replace(
                by_area[each], status=status, symptom_of=finding.id, waived=by_area[each].waived or finding.waived
            )

    for check in [check for check in flagged if check.id in UPSTREAM]:
        own = [each for each in repairs.remedies("data") if UPSTREAM[check.id] in each.settings["data"]]
        record([check], own)
    while root := _root(general, repairs):
        record(general.pop(root), repairs.remedies(root))
    for area in list(general):
        record(general.pop(area), [])
    for check in [check for check in flagged if check.finding and check.id not in UPSTREAM]:
        record([check], [])
    findings.sort(key=lambda finding: (finding.waived, -SEVERITY[finding.severity], finding.mitigated))
    return findings, list(by_area.values())


def _explains(lead: CheckResult, remedies: list[Remedy], other: AreaResult, checks: list[CheckResult]) -> bool:
    """Whether another flagged area is a symptom of the cause."""
    cause = lead.area
    if lead.id == "response_values":
        return other.id in ("normality", "heteroscedasticity", "linearity", "influence")
    if (cause, other.id) == ("stationarity", "independence"):
        return True
    if other.id == "performance":  # refits within the sample meet the same defect; a holdout is evidence of its own
        return cause in (*RIVALS, "stationarity", "normality") and all(
            check.values.get("in_sample") for check in checks
        )
    if not remedies:
        return False
    # A failure that the repair leaves as a mere warning was mostly its symptom too.
    eased = other.status == "fail" and remedies[0].remaining.get(other.id) == "warn"
    return other.id in remedies[0].clears or (eased and other.id not in remedies[0].mitigates)


def _root(flagged: dict[Area, list[CheckResult]], repairs: Repairs) -> Area | None:
    def cleared_by(area: Area) -> set[Area]:
        return {each for remedy in repairs.remedies(area)[:1] for each in remedy.clears}

    failing = [area for area in ASSUMPTIONS if area in flagged and weight(flagged[area][0]) == "fail"]
    if "stationarity" in failing:
        return "stationarity"
    # Leaving rows out improves BIC in any long-tailed sample, so influence competes only when it fails.
    rivals = [area for area in RIVALS if area in flagged and (area != "influence" or area in failing)]
    if not set(failing) & set(rivals):
        if "multicollinearity" in flagged:
            return "multicollinearity"
        if "normality" in flagged:
            # Rows that stand apart from otherwise normal errors are a cause; the end of a long tail is not.
            apart = ["influence"] if any(check.values.get("apart") for check in flagged.get("influence", [])) else []
            others: list[Any] = apart + ([] if "normality" in cleared_by("normality") else rivals)
            return next((area for area in others if "normality" in cleared_by(area)), "normality")
    # Evidence that only supports does not compete with a deciding test.
    rivals = [area for area in rivals if flagged[area][0].role == "decides"] or rivals
    if len(rivals) < 2:
        return next((area for area in (*rivals, *ASSUMPTIONS) if area in flagged), None)
    winner = max(rivals, key=repairs.gain)
    if winner != "influence" and "influence" in failing and winner in cleared_by("influence"):
        return "influence"
    if winner != "independence" and "independence" in failing and "independence" not in cleared_by(winner):
        # BIC counts dependent rows as independent, so between two separate defects it is no guide.
        explains = cleared_by("independence")
        if "groups" in flagged["independence"][0].values:  # errors shared within groups mislead every other test
            return "independence"
        return "independence" if winner not in explains and len(explains) > len(cleared_by(winner)) else winner
    return winner


def _finding(
    causes: list[CheckResult],
    checks: Sequence[CheckResult],
    remedies: list[Remedy],
    symptoms: list[Area],
    explained: list[list[CheckResult]],
    context: Context,
) -> Finding:
    lead = causes[0]
    cause, deciding = CAUSES[lead.area], [check for check in causes if check.role == "decides"] or causes
    mitigated, waived = all(check.mitigated for check in deciding), all(check.waiver for check in deciding)
    inherited = [] if mitigated else [weight(each[0]) for each in explained]
    severity: Severity = "fail" if "fail" in (weight(lead), *inherited) else "warn"
    agreeing = [c for c in checks if c.area == lead.area and c.status in FLAGGED and not c.finding and c not in causes]
    shown = [lead] if lead.finding else [*causes, *agreeing]
    distinct = [check for at, check in enumerate(shown) if all(check.summary != each.summary for each in shown[:at])]
    biased = lead.area == "independence" and context.lagged_response and "column" not in lead.values
    helpful = next((remedy for remedy in remedies if lead.area in (*remedy.clears, *remedy.mitigates)), None)
    helpful = None if mitigated and helpful and lead.area not in helpful.clears else helpful
    return Finding(
        id=lead.id if lead.finding else cause.id,
        area=lead.area,
        severity=severity,
        title=(lead.finding or cause.title) + " (mitigated)" * mitigated,
        evidence=[evidence(lead), *(f"{check.title}: {evidence(check)}" for check in distinct[1:5])],
        checks=[check.id for check in shown],
        symptoms=symptoms,
        threatens=list(BOTH if biased else ("prediction",) if mitigated else cause.threatens),
        consequence=MITIGATED if mitigated else DEPENDENCE_WITH_LAG if biased else cause.consequence,
        action=f"{helpful.title}. {helpful.outcome}" if helpful else lead.advice,
        remedies=remedies,
        mitigated=mitigated,
        waived=waived,
    )
