"""A folder with one small file for each run. Files are named by run id, so repeats and races write the same one."""

from pathlib import Path

from msgspec.structs import replace

from regdiag.errors import InputError
from regdiag.files import read_bytes, write_atomically
from regdiag.records.documents import from_json, to_json
from regdiag.records.results import History, Results, RunRecord
from regdiag.records.rules import AREA_TITLES
from regdiag.records.wording import number
from regdiag.workflows.provenance import Occasion, identifier

HISTORY_VERSION = 1
SHOWN_RUNS = 40
METRICS = {"rmse": "Out-of-sample RMSE", "bias": "Bias", "r_squared": "R²", "rows_used": "Rows used"}


def read_history(folder: str | Path) -> list[RunRecord]:
    if Path(folder).is_file():
        raise InputError(f"The history folder '{folder}' is a file. Name a folder.")
    records = [
        from_json(read_bytes(path, "history record"), RunRecord, "history_version", HISTORY_VERSION, path)
        for path in Path(folder).glob("run-????????????.json")
    ]
    return sorted(records, key=lambda record: (record.sequence, record.time, record.run_id))


def with_history(results: Results, folder: str | Path) -> Results:
    """Record the run, and return its results with what changed since the one before."""
    errors = results.backtest and results.backtest.one_step
    record = RunRecord(
        history_version=HISTORY_VERSION,
        run_id=results.provenance.run_id,
        sequence=0,
        kind=results.kind,
        model=results.report.model_id or results.model.formula,
        time=results.provenance.time,
        as_of=results.provenance.as_of,
        verdict=results.verdict,
        period=results.data.last_period,
        data_sha256=results.data.sha256,
        areas={area.id: area.status for area in results.areas},
        findings={finding.id: finding.title for finding in results.findings},
        metrics={
            "rmse": errors.rmse if errors else None,
            "bias": errors.bias if errors else None,
            "r_squared": results.model.r_squared if results.kind == "validation" else None,
            "rows_used": float(results.data.rows_used),
        },
    )
    *earlier, record = _add(folder, record)
    return replace(results, history=History(changes=_changes(earlier, record), runs=[*earlier, record][-SHOWN_RUNS:]))


def record_failure(folder: str | Path, kind: str, message: str, when: Occasion) -> None:
    """A run that stopped before it had results. The same failure is recorded once a day."""
    today = when.today.isoformat()
    run_id = identifier(kind, when.command, message, today)
    _add(
        folder,
        RunRecord(
            history_version=HISTORY_VERSION,
            run_id=run_id,
            sequence=0,
            kind=kind,
            model="",
            time=when.time,
            as_of=today,
            verdict="error",
            error=message,
        ),
    )


def _add(folder: str | Path, record: RunRecord) -> list[RunRecord]:
    """This model's runs, ending with `record`."""
    records = read_history(folder)
    stored = next((each for each in records if each.run_id == record.run_id), None)
    if stored is None:
        stored = replace(record, sequence=max((each.sequence for each in records), default=0) + 1)
        write_atomically(Path(folder) / f"run-{record.run_id}.json", to_json(stored))
    related = [each for each in records if each.kind == record.kind and each.model in (record.model, "")]
    return [*(each for each in related if each.run_id != record.run_id), stored]


def _changes(earlier: list[RunRecord], now: RunRecord) -> list[str]:
    completed = [each for each in earlier if each.error is None]
    failed = [f"The run of {earlier[-1].as_of} stopped: {earlier[-1].error}"] if earlier and earlier[-1].error else []
    if not completed:
        return [*failed, "This is the first completed run in the history."]
    last = completed[-1]
    verdict = f"went from {last.verdict} to {now.verdict}" if last.verdict != now.verdict else f"is still {now.verdict}"
    changes = [
        f"Since the run of {last.as_of}{f' (data to {last.period})' if last.period else ''}, the verdict {verdict}."
    ]
    changes += [f"New: {title[0].lower()}{title[1:]}." for id, title in now.findings.items() if id not in last.findings]
    changes += [
        f"Resolved: {title[0].lower()}{title[1:]}." for id, title in last.findings.items() if id not in now.findings
    ]
    changes += [
        f"{title} went from {last.areas[area]} to {now.areas[area]}."
        for area, title in AREA_TITLES.items()
        if area in now.areas and last.areas.get(area, now.areas[area]) != now.areas[area]
    ]
    for key, name in list(METRICS.items())[:2]:
        before, after = number(last.metrics.get(key)), number(now.metrics.get(key))
        changes += (
            [f"{name} went from {before} to {after}."]
            if before != after and None not in (last.metrics.get(key), now.metrics[key])
            else []
        )
    return failed + changes + ["The data is the same."] * (last.data_sha256 == now.data_sha256)
