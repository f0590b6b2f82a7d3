from typing import Any

import click

from regdiag.cli import options

EXAMPLES = """\b
Example:
  regdiag compare loans.csv -f "loss ~ ltv" -f "loss ~ ltv + C(region)" -o compare.html
"""


@click.command("compare", epilog=EXAMPLES)
@click.argument("data", required=False)
@click.option("-f", "--formula", "formulas", multiple=True, metavar="FORMULA", help="A model. Repeatable.")
@options.outputs
@options.configuring
@options.modelling
@options.reading
@options.unattended
def command(data: str | None, formulas: tuple[str, ...], **flags: Any) -> int:
    """Set challengers beside a model, on the same rows.

    The first formula, or the config's, is the model under review, and its verdict gives the exit code.
    """
    from regdiag.cli.delivery import StatusLine, deliver

    def compute(progress: StatusLine) -> Any:
        from regdiag.api import compare

        return compare(data, formulas, progress=progress, **options.common(flags))

    return deliver(compute, flags)
