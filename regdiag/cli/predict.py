from typing import Any

import click

from regdiag.cli import options
from regdiag.errors import InputError

EXAMPLES = """\b
Example:
  regdiag predict model.json new.csv -o predictions.csv
"""


@click.command("predict", epilog=EXAMPLES)
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", default="-", metavar="FILE", help="A CSV file; by default, standard output.")
@options.reading
def command(model: str, data: str, output: str, **flags: Any) -> int:
    """Predict new rows with a frozen model.

    Adds prediction, se_fit, ci_low, ci_high, pi_low, pi_high and extrapolation to the columns of DATA.
    """
    from regdiag.api import predictions
    from regdiag.cli.delivery import write_standard_output
    from regdiag.files import refuse_overwriting, write_atomically
    from regdiag.records.wording import count
    from regdiag.report.predictions import predictions_csv
    from regdiag.report.text import printable

    if output != "-" and not output.lower().endswith((".csv", ".tsv", ".txt")):
        raise InputError(f"Predictions are written as CSV, so '{output}' should end in .csv.")
    refuse_overwriting(output, [model, data])
    found = predictions(model, data, options.settings_from(flags))
    table = found.table
    columns = [*table.cells(list(range(len(table.names)))), *found.figures.values(), found.extrapolation]
    content = predictions_csv([*table.names, *found.figures, "extrapolation"], columns, table.delimiter, table.decimal)
    if output == "-":
        write_standard_output(content)
    else:
        write_atomically(output, content)
        click.echo(f"Wrote {output} ({count(len(table.lines), 'row')}).")
    blank = int((found.figures["prediction"] != found.figures["prediction"]).sum())
    outside = int((found.extrapolation != "").sum())
    if found.units:
        click.echo(printable(f"The predictions are of {found.units}, which cannot be undone to one column."), err=True)
    if blank:
        click.echo(f"No prediction for {count(blank, 'row')}: a predictor or a lag is missing or undefined.", err=True)
    if outside:
        click.echo(f"Outside the development range: {count(outside, 'row')}. See the extrapolation column.", err=True)
    return 0
