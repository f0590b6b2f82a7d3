"""Validating many configs across the cores, paying start-up once."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from multiprocessing.connection import wait
from pathlib import Path

from regdiag import api
from regdiag.config import input_files, load_config
from regdiag.errors import InputError, OutputError
from regdiag.files import refuse_overwriting, write_atomically
from regdiag.records.documents import to_json
from regdiag.records.results import RESULTS_VERSION, InventoryEntry, exit_code
from regdiag.report.formats import suffix_of
from regdiag.stats.linear import blas_threads
from regdiag.workers import Worker
from regdiag.workflows.provenance import occasion


@dataclass(frozen=True)
class _Job:
    name: str
    config: str
    outputs: list[Path]
    as_of: date
    fail_on: str
    templates: str | Path | None


def batch(
    configs: Sequence[str | Path],
    out: str | Path,
    formats: Sequence[str] = ("html", "json"),
    jobs: int | None = None,
    *,
    as_of: date | str | None = None,
    fail_on: str = "fail",
    templates: str | Path | None = None,
    progress: Callable[[InventoryEntry, int, int], None] | None = None,
) -> list[InventoryEntry]:
    """Write each model's reports and an index into `out`. A model that cannot be run becomes an entry too."""
    from regdiag.report.pages import index_page

    paths, today = _expanded(configs), occasion(as_of, "").today
    suffixes = [suffix_of(f"report.{each.lstrip('.')}") for each in formats]
    work = [
        _Job(name, path, [Path(out) / f"{name}{suffix}" for suffix in suffixes], today, fail_on, templates)
        for name, path in zip(_names(paths), paths, strict=True)
    ]
    _refuse_collisions(work, [Path(out) / "index.html", Path(out) / "index.json"])
    done: dict[str, InventoryEntry] = {}
    with blas_threads(1):
        for entry in _run_all(work, min(jobs or os.cpu_count() or 1, len(work))):
            done[entry.name] = entry
            if progress:
                progress(entry, len(done), len(work))
    entries = [done[job.name] for job in work]
    write_atomically(
        Path(out) / "index.json",
        to_json({"schema_version": RESULTS_VERSION, "kind": "inventory", "as_of": today, "models": entries}),
    )
    write_atomically(Path(out) / "index.html", index_page(entries, today, templates))
    return entries


def _expanded(configs: Sequence[str | Path]) -> list[str]:
    """A folder stands for the configs in it."""
    paths = [
        str(each) for path in configs for each in (sorted(Path(path).glob("*.toml")) if Path(path).is_dir() else [path])
    ]
    if not paths:
        raise InputError("There are no configs to run. Name .toml files, or a folder that holds some.")
    return list(dict.fromkeys(paths))


def _names(paths: list[str]) -> list[str]:
    """Each config's own name, with its folder's where two share one."""
    stems, seen, names = Counter(Path(path).stem for path in paths), Counter(["index"]), []
    for path in map(Path, paths):
        name = re.sub(
            r"[^\w.-]+", "-", path.stem if stems[path.stem] == 1 else f"{path.resolve().parent.name}-{path.stem}"
        )
        seen[name.casefold()] += 1
        names.append(name if seen[name.casefold()] == 1 else f"{name}~{seen[name.casefold()]}")
    return names


def _refuse_collisions(work: list[_Job], indexes: list[Path]) -> None:
    """One model's report must not replace another's data."""
    existing = [path for path in [*indexes, *(path for job in work for path in job.outputs)] if path.exists()]
    inputs = {job.config for job in work}
    for job in work if existing else []:
        try:
            inputs.update(input_files(load_config(job.config)))
        except InputError:
            continue  # its own run will say what is wrong
    sizes = {path: Path(path).stat().st_size for path in inputs if Path(path).is_file()}
    for output in existing:
        size = output.stat().st_size
        refuse_overwriting(output, [path for path in sizes if sizes[path] == size])


def _run_all(work: list[_Job], jobs: int) -> Iterator[InventoryEntry]:
    if jobs <= 1:
        yield from map(_run, work)
        return
    waiting = work[::-1]
    with ExitStack() as stack:
        idle = [stack.enter_context(Worker()) for _ in range(jobs)]
        busy: dict[object, tuple[Worker, _Job]] = {}
        while waiting or busy:
            while waiting and idle:
                worker, job = idle.pop(), waiting.pop()
                worker.start(_run, job)
                busy[worker.connection] = worker, job
            for connection in wait([worker.connection for worker, _ in busy.values()]):
                worker, job = busy.pop(connection)
                try:
                    yield worker.result()
                except MemoryError as error:
                    yield _failed(job, f"It ran out of memory: {error}.", 3)
                    worker = stack.enter_context(Worker())
                idle.append(worker)


def _run(job: _Job) -> InventoryEntry:
    try:
        result = api.validate(
            config=job.config, as_of=job.as_of, command=shlex.join(["regdiag", "validate", "--config", job.config])
        )
        files = result.save(*job.outputs, templates=job.templates)
    except (InputError, OutputError) as error:
        return _failed(job, str(error), 2 if isinstance(error, InputError) else 3)
    except Exception as error:
        return _failed(job, f"Internal error ({type(error).__name__}: {error}).", 3)
    results = result.results
    return InventoryEntry(
        name=job.name,
        config=job.config,
        verdict=results.verdict,
        headline=results.headline,
        exit_code=exit_code(results.verdict, job.fail_on),
        areas={area.id: area.status for area in results.areas},
        files=[path.name for path in files],
    )


def _failed(job: _Job, message: str, code: int) -> InventoryEntry:
    return InventoryEntry(name=job.name, config=job.config, verdict="error", headline=message, exit_code=code)
