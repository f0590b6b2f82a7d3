"""Getting a result out: progress, reports, the summary and the exit code."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regdiag.errors import InputError, OutputError
from regdiag.records.documents import to_json
from regdiag.records.results import exit_code
from regdiag.report.formats import PAGED, Contents, render_all, suffix_of, warm_up
from regdiag.report.text import printable, terminal_summary
from regdiag.workers import CAN_FORK, Worker

if TYPE_CHECKING:
    from regdiag.api import Result

COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "error": "magenta", "incomplete": "magenta"}


def paint(text: str, status: str) -> str:
    if os.environ.get("NO_COLOR") or not sys.stdout.isatty():
        return text
    return click.style(text, fg=COLOURS.get(status), bold=status in COLOURS, dim=status not in COLOURS)


class StatusLine:
    """Says what a run is doing, on a terminal only, and leaves nothing behind."""

    def __init__(self, quiet: bool) -> None:
        self._shown = sys.stderr.isatty() and not quiet

    def __call__(self, stage: str) -> None:
        if self._shown:
            click.echo(f"\r\x1b[K{printable(stage)}{'...' * bool(stage)}", nl=False, err=True)


def write_standard_output(content: bytes) -> None:
    try:
        click.echo(content, nl=False)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again as it exits
        raise OutputError(f"Cannot write to standard output: {error.strerror}.") from None


@contextmanager
def drawing_cache(suffixes: Collection[str]) -> Iterator[None]:
    """With no writable home, matplotlib would complain into cron's mail and leave a folder behind."""
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises where there is no home)
    if not set(suffixes) & set(PAGED) or "MPLCONFIGDIR" in os.environ or os.access(home, os.W_OK):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="regdiag-") as folder:
        os.environ["MPLCONFIGDIR"] = os.environ["XDG_CACHE_HOME"] = folder
        yield


def deliver(
    compute: Callable[[StatusLine], "Result[Any]"],
    flags: dict[str, Any],
    extra: Sequence[tuple[str, Callable[[Any], Path]]] = (),
) -> int:
    """`extra` holds other files to write: each one's path, and a function that writes it from the result."""
    paths = [path for path in dict.fromkeys(flags["outputs"]) if path != "-"]
    suffixes = set(map(suffix_of, paths))
    for path, _ in extra:
        if os.path.realpath(path) in map(os.path.realpath, paths):
            raise InputError(f"'{path}' is named for two different outputs. Choose another name for one.")
    if flags["templates"] and not Path(flags["templates"]).is_dir():
        raise InputError(f"The templates folder '{flags['templates']}' does not exist.")
    progress, problem, written = StatusLine(flags["quiet"]), None, []
    with ExitStack() as stack:
        stack.callback(progress, "")
        stack.enter_context(drawing_cache(suffixes))
        # The drawing libraries load in a second process while this one loads statsmodels and fits the model.
        drawing = suffixes & set(PAGED) and CAN_FORK
        studio = stack.enter_context(Worker(partial(warm_up, ".pdf" in suffixes))) if drawing else None

        def render(*arguments: Any) -> Contents:
            if studio is None:
                return render_all(*arguments)
            studio.start(partial(render_all, parallel=True), *arguments)
            return studio.result()

        result = compute(progress)
        for path, _ in extra:
            result.target(path)
        progress("Writing the reports")
        try:
            written = result.save(*paths, templates=flags["templates"], renderer=render)
        except OutputError as error:
            problem = error
        written += [write(result) for _, write in extra]
    if "-" in flags["outputs"]:
        write_standard_output(to_json(result.results))
    elif not (flags["quiet"] and result.verdict == "pass"):
        width = min(max(shutil.get_terminal_size((120, 24)).columns, 60), 140)
        files = [printable(f"Wrote {', '.join(map(str, written))}")] * bool(written)
        click.echo("\n".join([terminal_summary(result.results, width, paint, flags["quiet"]), *files]))
    if problem:
        raise problem
    return exit_code(result.verdict, flags["fail_on"])
