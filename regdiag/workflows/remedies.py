"""Trying remedies: each is another plan, fitted and retested. The validated model never changes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from regdiag.checks import CATALOGUE
from regdiag.config import overlaid, plan_from, settings_of
from regdiag.errors import InputError
from regdiag.judgement.areas import SEVERITY, judge_areas
from regdiag.judgement.findings import ASSUMPTIONS
from regdiag.model.design import build_design
from regdiag.model.estimators import fit_model
from regdiag.model.fit import Fit
from regdiag.model.specification import load_frame, specify
from regdiag.records.plan import Config
from regdiag.records.results import FLAGGED, AreaResult, CheckResult, CoefficientChange, Remedy
from regdiag.records.rules import AREA_TITLES, Area
from regdiag.records.wording import coefficient_change, listing, toml_text
from regdiag.workflows.examine import examine
from regdiag.workflows.proposals import Proposal, proposals_for
from regdiag.workflows.summaries import finite

MAX_CHANGES = 20
MAX_STEPS = 3
RETESTED_ELSEWHERE = ("special_values", "duplicates", "adj_r_squared", "f_test")


@dataclass(frozen=True, eq=False)
class Attempt:
    proposal: Proposal
    fit: Fit
    gain: float | None


class Trials:
    """Fits are cheap beside retests, so every rival is fitted, and only the causes that are reported are retested."""

    def __init__(
        self,
        fit: Fit,
        checks: Sequence[CheckResult],
        areas: Sequence[AreaResult],
        config: Config,
        today: date,
        only: np.ndarray | None = None,
    ) -> None:
        self._fit, self._checks, self._config, self._today, self._only = fit, checks, config, today, only
        self._flagged = {area.id: area for area in areas if area.status in FLAGGED}
        leads = {area.decided_by for area in self._flagged.values()}
        self._retested = [
            CATALOGUE[check.id]
            for check in checks
            if check.id in RETESTED_ELSEWHERE
            or (check.area in ASSUMPTIONS and (check.role == "decides" or check.id in leads))
        ]
        self._attempts: dict[Area, list[Attempt]] = {}
        self._remedies: dict[Area, list[Remedy]] = {}

    def gain(self, area: Area) -> float:
        return max((each.gain for each in self._attempted(area) if each.gain is not None), default=-np.inf)

    def remedies(self, area: Area) -> list[Remedy]:
        if area not in self._remedies:
            tried = [(attempt, *self._retest(attempt)) for attempt in self._attempted(area)]
            # A defect may need two changes, such as a curve in each of two predictors.
            for _ in range(MAX_STEPS - 1):
                if not tried or any(area in remedy.clears for _, remedy, _ in tried):
                    break
                base, _, checks = max(tried, key=lambda each: each[0].gain or 0)
                further = self._fitted([base.proposal.then(more) for more in proposals_for(area, base.fit, checks)])
                best = max(further, key=lambda each: each.gain or 0, default=None)
                if best is None or (best.gain or 0) <= max(base.gain or 0, 0):
                    break
                tried.append((best, *self._retest(best)))
            self._remedies[area] = sorted((remedy for _, remedy, _ in tried), key=lambda remedy: _rank(remedy, area))[
                :4
            ]
        return self._remedies[area]

    def _attempted(self, area: Area) -> list[Attempt]:
        if area not in self._attempts:
            self._attempts[area] = self._fitted(proposals_for(area, self._fit, self._checks))
        return self._attempts[area]

    def _fitted(self, proposals: list[Proposal]) -> list[Attempt]:
        original, attempts = self._fit, []
        for proposal in proposals:
            try:
                plan = plan_from(overlaid(settings_of(original.plan), proposal.settings))
                specification = specify(plan, original.design.specification.table)
                loaded = (
                    plan.data.missing == original.plan.data.missing
                    and specification.kinds.keys() <= original.design.frame.columns.keys()
                )
                frame = original.design.frame if loaded else load_frame(specification)
                with warnings.catch_warnings(action="ignore"):
                    fit = fit_model(build_design(specification, frame, self._only))
            except (InputError, np.linalg.LinAlgError):
                continue  # a remedy that cannot be fitted is no remedy
            attempts.append(Attempt(proposal, fit, _bic_gain(original, fit, proposal)))
        return attempts

    def _retest(self, attempt: Attempt) -> tuple[Remedy, list[CheckResult]]:
        checks = examine(attempt.fit, self._retested, self._config, self._today)
        after = {area.id: area for area in judge_areas(checks)}
        retested = {check.id for check in checks}
        before = {id: area for id, area in self._flagged.items() if area.decided_by in retested}
        clears = [id for id in before if after[id].status == "pass"]
        mitigates = [id for id, area in before.items() if after[id].mitigated and not area.mitigated]
        remaining = {id: area.status for id, area in after.items() if area.status in (*FLAGGED, "error")}
        left = {id: status for id, status in remaining.items() if id not in mitigates}
        outcome = [
            template.format(listing(AREA_TITLES[id].lower() for id in ids))
            for template, ids in (
                ("clears {}", clears),
                ("mitigates {}", mitigates),
                ("leaves {} failing", [id for id in left if id in self._flagged and left[id] != "warn"]),
                ("leaves a warning on {}", [id for id in left if id in self._flagged and left[id] == "warn"]),
                ("newly flags {}", [id for id in left if id not in self._flagged]),
            )
            if ids
        ]
        remedy = Remedy(
            title=attempt.proposal.title,
            settings=attempt.proposal.settings,
            paste=toml_text(attempt.proposal.settings),
            outcome=f"When tried, this {'; '.join(outcome) or 'changes nothing'}.",
            clears=clears,
            remaining=remaining,
            mitigates=mitigates,
            bic_gain=finite(attempt.gain),
            coefficients=_changes(self._fit, attempt.fit),
        )
        return remedy, checks


def _rank(remedy: Remedy, area: Area) -> tuple[bool, bool, int, float]:
    left = sum(SEVERITY.get(status, 2) for status in remedy.remaining.values())
    return area not in remedy.clears, area not in remedy.mitigates, left, -(remedy.bic_gain or 0)


def _bic_gain(before: Fit, after: Fit, proposal: Proposal) -> float | None:
    """Per row, so that fits on slightly different rows can be compared."""
    if proposal.log_slope is None or before.log_likelihood is None or after.log_likelihood is None:
        return None
    per_row = after.log_likelihood / after.n + proposal.log_slope - before.log_likelihood / before.n
    return float(2 * before.n * per_row - (after.k - before.k + proposal.cost) * np.log(before.n))


def _changes(before: Fit, after: Fit) -> list[CoefficientChange]:
    def by_name(fit: Fit) -> dict[str, tuple[str, float, float | None]]:
        blueprint = fit.design.blueprint
        figures = zip(blueprint.labels, fit.coefficients.tolist(), map(finite, fit.p_values), strict=True)
        return dict(zip(blueprint.names, figures, strict=True))

    old, new, changes = by_name(before), by_name(after), []
    for name, (label, _, _) in (old | new).items():
        (_, was, p_was), (_, now, p_now) = (each.get(name, (label, None, None)) for each in (old, new))
        change = coefficient_change(was, now, p_was, p_now)
        changes.append(
            CoefficientChange(
                name=name,
                label=label,
                estimate_before=was,
                estimate_after=now,
                p_before=p_was,
                p_after=p_now,
                change=change,
            )
        )
    return changes if len(changes) <= MAX_CHANGES else sorted(changes, key=lambda each: not each.change)[:MAX_CHANGES]
