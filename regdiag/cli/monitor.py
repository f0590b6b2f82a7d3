from typing import Any

import click

from regdiag.cli import options

EXAMPLES = """\b
Example:
  regdiag monitor model.json loans.csv --history runs --quiet -o 'runs/{period}.pdf'
"""


@click.command("monitor", epilog=EXAMPLES)
@click.argument("model")
@click.argument("data")
@options.outputs
@click.option("--window", type=int, metavar="N", help="How many recent periods are judged; 8 by default.")
@options.configuring
@options.reading
@options.history
@options.unattended
def command(model: str, data: str, **flags: Any) -> int:
    """Judge a frozen model on the rows that came after it."""
    from regdiag.cli.delivery import StatusLine, deliver

    def compute(_: StatusLine) -> Any:
        from regdiag.api import monitor

        return monitor(model, data, history_dir=flags["history"], **options.common(flags))

    return deliver(compute, flags)
