"""Scoring the rows that came after development, with the frozen coefficients."""

from dataclasses import dataclass

import numpy as np

from regdiag.checks import MONITORING
from regdiag.checks.run import run_checks
from regdiag.data.source import Source, open_table
from regdiag.judgement.areas import explained, judge_areas, verdict_of
from regdiag.judgement.findings import NoRepairs, find_causes
from regdiag.judgement.summary import headline, policy_summary
from regdiag.judgement.thresholds import Context, judge_check
from regdiag.model.backtest import errors_of, period_span
from regdiag.model.continuation import continued, read_new_rows
from regdiag.model.prediction import Predictor
from regdiag.model.watch import Watch, watch
from regdiag.records.frozen import FrozenModel
from regdiag.records.plan import Config
from regdiag.records.results import RESULTS_VERSION, Backtest, DataSummary, Results
from regdiag.records.wording import count
from regdiag.workflows.provenance import Occasion, provenance_of


@dataclass(frozen=True, eq=False)
class Monitoring:
    watch: Watch
    results: Results


def monitor(
    model: FrozenModel, predictor: Predictor, source: Source, config: Config, when: Occasion, model_file: str | None
) -> Monitoring:
    plan = config.plan
    table = open_table(source, plan.data, predictor.encoding.kinds)
    part = read_new_rows(table, predictor, plan.data, model.calendar, outcome=True)
    frame = continued(model.recent_rows, part, plan.data, model.calendar)
    seen, context = watch(model, predictor, frame, plan.monitor, when.today), Context(when.today)
    checks = [judge_check(outcome, config, context) for outcome in run_checks(MONITORING, seen, plan)]
    findings, areas = find_causes(checks, judge_areas(checks), NoRepairs(), context)
    verdict = verdict_of(areas, plan.policy.required)
    said, next_step = headline(verdict, findings, areas, plan.policy.required)
    window, timeline, new = seen.window, frame.timeline, seen.forecast
    description = (
        f"{count(len(window), 'recent row')}{period_span(frame, window.rows)}, predicted with the frozen coefficients"
    )
    pending, scored = int(np.isnan(new.actual).sum()), new.scored()
    left_out = {
        "development history": int(np.sum(frame.parts == 0)) - len(new),
        "no time or entity": frame.unplaced,
        "outcome pending": pending,
        "could not be predicted": len(new) - pending - len(scored),
        "before the recent window": len(scored) - len(window),
    }
    latest = window.rows if len(window) else np.flatnonzero(frame.parts == 0)
    data = DataSummary(
        source=table.source,
        sha256=table.sha256(part.columns),
        rows_read=len(part.lines),
        rows_used=len(window),
        rows_dropped={reason: rows for reason, rows in left_out.items() if rows},
        reading=table.notes,
        frequency=timeline.calendar.frequency if timeline else None,
        first_period=timeline.label(latest[timeline.stamps[latest].argmin()]) if timeline and len(window) else None,
        last_period=timeline.label(latest[timeline.stamps[latest].argmax()]) if timeline else None,
    )
    units = predictor.inverse.target.label
    results = Results(
        schema_version=RESULTS_VERSION,
        kind="monitoring",
        verdict=verdict,
        headline=said if verdict != "pass" else f"Nothing has changed beyond chance in {description}.",
        next_step=next_step,
        notices=[],
        report=plan.report,
        data=data,
        model=model.summary,
        areas=areas,
        findings=findings,
        checks=explained(checks, areas),
        backtest=Backtest(scheme="monitoring", description=description, units=units, one_step=errors_of(window))
        if len(window)
        else None,
        scenarios=[],
        policy=policy_summary(config, checks, when.today),
        provenance=provenance_of(
            config, data.sha256, [model.run_id, *(check.status for check in checks)], when, model_file
        ),
    )
    return Monitoring(seen, results)
