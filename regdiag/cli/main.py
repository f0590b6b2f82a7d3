"""The entry point: the command group, and the mapping from errors to exit codes."""

import ctypes
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from regdiag.cli import batch, checks, compare, init, monitor, predict, validate, verify
from regdiag.errors import InputError, OutputError
from regdiag.version import VERSION

EXAMPLES = """\b
Examples:
  regdiag validate loans.csv --formula "loss ~ ltv + C(region)" -o report.html
  regdiag init loans.csv -o validation.toml
  regdiag validate --config validation.toml -o report.pdf --freeze model.json
  regdiag monitor model.json loans.csv --history runs -o 'runs/{date}.pdf'

\b
Exit codes:
  0  pass or warn     2  bad data, formula, config or command line
  1  fail             3  incomplete, output not written, or internal error
"""


@click.group(epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="regdiag", message="%(prog)s %(version)s")
def regdiag() -> None:
    """Validate a regression model: diagnostics, a verdict with its likely cause, and a report."""


for module in (validate, init, checks, compare, predict, monitor, verify, batch):
    regdiag.add_command(module.command)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return regdiag.main(arguments, "regdiag", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return _stop("Interrupted.", 130)
    except InputError as error:
        return _stop(f"Error: {error}", 2)
    except OutputError as error:
        return _stop(f"Error: {error}", 3)
    except SystemExit as error:  # click exits with 1 on a closed pipe, and 1 means only that the model failed
        return 3 if error.code else 0
    except MemoryError:
        return _stop("Error: The computer ran out of memory. Use fewer rows or terms.", 3)
    except Exception as error:
        if os.environ.get("REGDIAG_DEBUG"):
            raise
        return _stop(f"Internal error ({type(error).__name__}: {error}). Set REGDIAG_DEBUG=1 to see where.", 3)


def _stop(message: str, code: int) -> int:
    from regdiag.report.text import printable

    with suppress(OSError):
        click.echo(printable(message), err=True)
    return code


def _tune_for_one_run() -> None:
    # Loading the numerical libraries makes millions of objects that live to the end, and no garbage.
    gc.set_threshold(200_000, 50, 50)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # idle threads sleep, and leave the core to the checks
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc hands each freed column back to the kernel, which must then clear it again for the next.
        trim_threshold, mmap_threshold, arenas = -1, -3, -8
        for option, value in ((trim_threshold, 2**28), (mmap_threshold, 2**25), (arenas, 1)):
            mallopt(option, value)


def run() -> None:
    _tune_for_one_run()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    code = main()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # every file is closed, and unloading the libraries would take a quarter of a second
