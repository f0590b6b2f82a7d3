import click

EXAMPLES = """\b
Example:
  regdiag verify results.json loans.csv
"""


@click.command("verify", epilog=EXAMPLES)
@click.argument("results")
@click.argument("data", required=False)
def command(results: str, data: str | None) -> int:
    """Rerun a past run and say whether it is reproduced.

    Exits 0 if the data's hash, the numbers and the verdict all match, and 1 if any differs.
    """
    from regdiag.api import verify
    from regdiag.cli.delivery import paint
    from regdiag.report.text import printable

    found = verify(results, data)
    click.echo(paint("REPRODUCED", "pass") if found.matches else paint("NOT REPRODUCED", "fail"))
    for name, same in (
        ("data", found.data_matches),
        ("numbers", found.numbers_match),
        ("verdict", found.verdict_matches),
    ):
        click.echo(f"  {name:<8} {'match' if same else 'differ'}{('es' if same else 's') * (name != 'numbers')}")
    for line in [*found.differences, *(f"note: {note}" for note in found.notes)]:
        click.echo(printable(f"- {line}"))
    return 0 if found.matches else 1
