"""When, from what and with what a run was made."""

import hashlib
import os
import platform
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache

from regdiag.config import input_files, settings_of
from regdiag.errors import InputError
from regdiag.files import GIB, read_bytes
from regdiag.model.backtest import SEED
from regdiag.records.documents import to_json
from regdiag.records.plan import Config
from regdiag.records.results import Provenance
from regdiag.version import VERSION


@dataclass(frozen=True)
class Occasion:
    time: str
    today: date
    command: str


def occasion(as_of: date | str | None, command: str) -> Occasion:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        now = datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"SOURCE_DATE_EPOCH is '{epoch}'; it must be a whole number of seconds.") from None
    try:
        today = date.fromisoformat(str(as_of)[:10]) if as_of else (now if epoch else now.astimezone()).date()
    except ValueError:
        raise InputError(f"The as-of date is '{as_of}'. Write it like 2026-03-31.") from None
    return Occasion(now.strftime("%Y-%m-%dT%H:%M:%SZ"), today, command)


@cache
def _versions() -> dict[str, str]:
    libraries = {name: sys.modules[name].__version__ for name in ("numpy", "scipy", "pandas", "pyarrow", "statsmodels")}
    return {"regdiag": VERSION, "python": platform.python_version(), **libraries}


def identifier(*parts: object) -> str:
    return hashlib.sha256(to_json([VERSION, *parts])).hexdigest()[:12]


def provenance_of(
    config: Config, sha256: str, outcome: object, when: Occasion, model_file: str | None = None
) -> Provenance:
    """The run's id is the same whenever its inputs and its `outcome` are."""
    settings, plan = settings_of(config.plan), config.plan
    others = [
        path
        for path in [*input_files(config), model_file]
        if path and path not in (plan.data.path, plan.report.logo, *config.files)
    ]
    inputs = {path: hashlib.sha256(read_bytes(path, "input file", 4 * GIB)).hexdigest() for path in others}
    unplaced = {**settings, "data": {**settings.get("data", {}), "path": None}}
    return Provenance(
        run_id=identifier(sha256, unplaced, list(inputs.values()), outcome),
        time=when.time,
        as_of=when.today.isoformat(),
        command=when.command,
        config=settings,
        inputs=inputs,
        versions=_versions(),
        seed=SEED,
        model_file=model_file,
    )
