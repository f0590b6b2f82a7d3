import os
from pathlib import Path
from typing import Any

import click

from regdiag.cli import options
from regdiag.errors import InputError

EXAMPLES = """\b
Example:
  regdiag init loans.csv --response loss -o validation.toml
"""


@click.command("init", epilog=EXAMPLES)
@click.argument("data")
@click.option("--response", metavar="COLUMN", help="The column to be explained.")
@click.option("-o", "--output", default="-", metavar="FILE", help="A new file; by default, standard output.")
@options.reading
def command(data: str, response: str | None, output: str, **flags: Any) -> int:
    """Write a short commented config that fits a data file."""
    from regdiag.cli.delivery import write_standard_output
    from regdiag.config import load_config
    from regdiag.data.source import open_table
    from regdiag.files import write_atomically
    from regdiag.workflows.starter import starter_config

    if output != "-" and Path(output).exists():
        raise InputError(f"'{output}' already exists. Choose another name, or delete it first.")
    table = open_table(data, load_config(None, options.settings_from(flags)).plan.data, [response] if response else [])
    path = data if "-" in (output, data) or Path(data).is_absolute() else os.path.relpath(data, Path(output).parent)
    content = starter_config(table, Path(path).as_posix(), response).encode()
    if output == "-":
        write_standard_output(content)
    else:
        write_atomically(output, content)
        click.echo(
            f"Wrote {output}. {'Name the response in it, then run' if not response else 'Run'}: "
            f"regdiag validate --config {output}"
        )
    return 0
