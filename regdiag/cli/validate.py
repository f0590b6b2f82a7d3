from typing import Any

import click

from regdiag.cli import options

EXAMPLES = """\b
Examples:
  regdiag validate loans.csv --formula "loss ~ ltv + C(region)" -o report.html
  regdiag validate macro.csv --formula "diff(unemp) ~ lag(diff(unemp)) + diff(log(gdp))" \\
      --time quarter --train-end 2019Q4 -o report.pdf -o results.json
  regdiag validate --config validation.toml --freeze model.json
"""


@click.command("validate", epilog=EXAMPLES)
@click.argument("data", required=False)
@click.option("-f", "--formula", metavar="FORMULA", help='The model, such as "y ~ x1 + log(x2) + C(region)".')
@options.outputs
@click.option("--freeze", metavar="FILE", help="Save the fitted model as JSON, for predict and monitor.")
@options.configuring
@options.modelling
@options.reading
@options.history
@options.unattended
def command(data: str | None, formula: str | None, freeze: str | None, **flags: Any) -> int:
    """Fit a model, run the checks and give a verdict.

    DATA is a CSV, Excel or Parquet file, perhaps gzipped, or - for standard input.
    """
    from regdiag.cli.delivery import StatusLine, deliver

    def compute(progress: StatusLine) -> Any:
        from regdiag.api import validate

        return validate(data, formula, history_dir=flags["history"], progress=progress, **options.common(flags))

    return deliver(compute, flags, [(freeze, lambda result: result.freeze(freeze))] if freeze else [])
