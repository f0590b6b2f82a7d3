"""Whether a rerun gives what a results file recorded."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from regdiag.config import PATHS
from regdiag.errors import InputError
from regdiag.files import read_bytes
from regdiag.records.documents import from_json, to_builtins
from regdiag.records.results import RESULTS_VERSION, Comparison, Results, Verification
from regdiag.records.wording import count

TOLERANCE = 1e-7
MAX_LISTED = 12
CHECK_NUMBERS = ("id", "statistic", "p_value", "effect", "values")


def open_results(path: str | Path) -> Results | Comparison:
    content = read_bytes(path, "results file")
    kind: type[Any] = (
        Comparison
        if from_json(content, dict, "schema_version", RESULTS_VERSION, path).get("kind") == "comparison"
        else Results
    )
    return from_json(content, kind, "schema_version", RESULTS_VERSION, path)


def located(recorded: str, results_path: str | Path) -> str:
    """A recorded path is as it was typed, so it is looked for from here, and then from the results file."""
    folder = Path(results_path).parent
    places = [
        Path(recorded),
        *(parent / recorded for parent in (folder, *folder.parents)),
        folder / Path(recorded).name,
    ]
    return str(next((place for place in places if place.is_file()), recorded))


def recorded_settings(recorded: Results | Comparison, path: str | Path, has_data: bool) -> dict[str, Any]:
    settings = to_builtins(recorded.provenance.config)
    for section, key in PATHS:
        if isinstance(settings.get(section), dict) and isinstance(settings[section].get(key), str):
            settings[section][key] = located(settings[section][key], path)
    if not has_data and settings.get("data", {}).get("path", "-") == "-":
        raise InputError("The run's data did not come from a file. Give it after the results file.")
    return settings


def verification(recorded: Results | Comparison, rerun: Results | Comparison) -> Verification:
    olds, news = (each.models if isinstance(each, Comparison) else [each] for each in (recorded, rerun))
    data: list[str] = []
    numbers: list[str] = []
    verdicts: list[str] = []
    for old, new in zip(olds, news, strict=True):
        numbers += _differences(_numbers(old), _numbers(new), "")
        verdicts += _differences(_statuses(old), _statuses(new), "")
    if olds[0].data.sha256 != news[0].data.sha256:
        data.append(f"the data's hash was {olds[0].data.sha256[:12]}, and is now {news[0].data.sha256[:12]}")
    for (path, digest), now in zip(recorded.provenance.inputs.items(), rerun.provenance.inputs.values(), strict=False):
        data += [f"the file {path} has changed"] * (digest != now)
    more = [f"and {count(len(numbers) - MAX_LISTED, 'more number')}"] * (len(numbers) > MAX_LISTED)
    versions = rerun.provenance.versions
    return Verification(
        data_matches=not data,
        numbers_match=not numbers,
        verdict_matches=not verdicts,
        differences=data + verdicts[:MAX_LISTED] + numbers[:MAX_LISTED] + more,
        notes=[
            f"{name} was {was}, and is now {versions.get(name)}"
            for name, was in recorded.provenance.versions.items()
            if versions.get(name) != was
        ],
    )


def _numbers(results: Results) -> dict[str, Any]:
    whole = to_builtins(results)
    checks = [{key: check[key] for key in CHECK_NUMBERS} for check in whole["checks"]]
    data = {key: whole["data"][key] for key in ("rows_read", "rows_used")}
    return {
        "data": data,
        "model": whole["model"],
        "checks": checks,
        "backtest": whole["backtest"],
        "scenarios": whole["scenarios"],
    }


def _statuses(results: Results) -> dict[str, Any]:
    return {
        "verdict": results.verdict,
        "areas": {area.id: area.status for area in results.areas},
        "checks": {check.id: check.status for check in results.checks},
        "findings": " ".join(finding.id for finding in results.findings) or "none",
    }


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    """What `old` recorded and `new` does not repeat. Wording, and anything that a later release added, is ignored."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = (
            {item.get("id", item.get("name")) if isinstance(item, dict) else at: item for at, item in enumerate(each)}
            for each in (old, new)
        )
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from _differences(value, new.get(key), f"{path}.{key}")
    elif isinstance(old, int | float) and isinstance(new, int | float):
        if not math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=1e-12 * path.startswith(".checks")):
            yield f"{path[1:]} was {old:.9g}, and is now {new:.9g}"
    elif old != new and not (
        isinstance(old, str)
        and isinstance(new, str)
        and (path.startswith((".model", ".backtest")) or ".values" in path)
    ):
        yield f"{path[1:]} was {_brief(old)}, and is now {_brief(new)}"


def _brief(value: Any) -> str:
    return "absent" if value is None else "present" if isinstance(value, dict | list) else str(value)
