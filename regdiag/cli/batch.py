from typing import Any

import click

from regdiag.cli import options

EXAMPLES = """\b
Example:
  regdiag batch models/*.toml --out reports --format html --format pdf
"""


@click.command("batch", epilog=EXAMPLES)
@click.argument("configs", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="The folder for the reports and index.html.")
@click.option("--format", "formats", multiple=True, metavar="SUFFIX", help="Repeatable; html and json by default.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes; by default one for each core.")
@options.unattended
def command(
    configs: tuple[str, ...], out: str, formats: tuple[str, ...], jobs: int | None, quiet: bool, **flags: Any
) -> int:
    """Validate an inventory of configs, and write an index.

    One bad model does not stop the rest. The exit code is the worst of theirs.
    """
    from regdiag.cli.delivery import StatusLine, drawing_cache, paint
    from regdiag.inventory import batch
    from regdiag.records.results import InventoryEntry
    from regdiag.report.text import printable

    status = StatusLine(quiet)

    def progress(entry: InventoryEntry, done: int, total: int) -> None:
        status("")
        if not (quiet and entry.verdict == "pass"):
            reason = "" if entry.verdict == "pass" else printable(entry.headline.split("\n")[0])
            click.echo(
                f"[{done}/{total}] {paint(f'{entry.verdict:<10}', entry.verdict)} {entry.name}  {reason}".rstrip()
            )
        status(f"{total - done} to go" * (done < total))

    wanted = [each for listed in formats for each in listed.split(",")] or ["html", "json"]
    with drawing_cache([".html"]):
        entries = batch(configs, out, wanted, jobs, progress=progress, **flags)
    if not quiet:
        click.echo(printable(f"Wrote {out}/index.html"))
    return max(entry.exit_code for entry in entries)
