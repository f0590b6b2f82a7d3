import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

import click

from regdiag.errors import InputError, suggest

if TYPE_CHECKING:
    from regdiag.checks.declare import Check

EXAMPLES = """\b
Examples:
  regdiag checks
  regdiag checks durbin_watson
"""


@click.command("checks", epilog=EXAMPLES)
@click.argument("id", required=False)
@click.option("--markdown", is_flag=True, help="Print the whole catalogue as Markdown.")
def command(id: str | None, markdown: bool) -> int:
    """List the checks, or explain one."""
    from regdiag.checks import CATALOGUE, MONITORING, VALIDATION
    from regdiag.records.rules import AREA_TITLES

    groups = {title: [check for check in VALIDATION if check.info.area == area] for area, title in AREA_TITLES.items()}
    groups["Monitoring"] = MONITORING
    if markdown:
        click.echo("\n".join(_markdown(groups)))
    elif id in CATALOGUE:
        check = CATALOGUE[id]
        click.echo(f"{check.info.title} ({check.info.id}), area {check.info.area}\n{check.info.asks}\n")
        for name, text in _facts(check):
            click.echo(textwrap.fill(text, 100, initial_indent=f"{name + ':':<14}", subsequent_indent=" " * 14))
    elif id is None or id in AREA_TITLES:
        for title, members in groups.items():
            if shown := [check.info for check in members if id in (None, check.info.area)]:
                click.echo(f"\n{title}" + f" ({shown[0].area})" * (members is not MONITORING))
                click.echo("\n".join(f"  {info.id:<22}{info.calibrated.role:<10}{info.asks}" for info in shown))
    else:
        raise InputError(f"There is no check '{id}'. {suggest(id, [*CATALOGUE, *AREA_TITLES])}")
    return 0


def _facts(check: "Check") -> Iterator[tuple[str, str]]:
    from regdiag.judgement.thresholds import default_thresholds, describe
    from regdiag.records.plan import PolicySettings
    from regdiag.records.wording import toml_value

    info = check.info
    yield "Method", info.method
    if info.effect:
        yield "Size", info.effect
    for policy in ("calibrated", "textbook"):
        rule = getattr(info, policy)
        limits = describe(default_thresholds(rule, PolicySettings().alpha), info.wants_rejection)
        yield policy.title(), f"{rule.role}; {limits}" if limits else "shown for information, unless given a threshold"
    for option in check.options:
        notes = [
            each
            for kind in (option.annotation, *get_args(option.annotation))
            for each in getattr(kind, "__metadata__", ())
        ]
        default = "" if option.default is None else f" = {toml_value(option.default)}"
        yield "Option", f"`{option.name}{default}`. {notes[0].description}"
    yield "In R", f"`{info.r}`"
    if info.reference:
        yield "Reference", info.reference
    yield "If flagged", info.advice


def _markdown(groups: dict[str, list["Check"]]) -> Iterator[str]:
    yield (
        "# The checks\n\nGenerated from the declarations by `make docs`. "
        "[The verdict](verdict.md) explains roles and thresholds."
    )
    yield "n is the number of rows used, k the number of coefficients, e the residuals and `m` the model in R."
    for title, members in groups.items():
        yield f"\n## {title}"
        for check in members:
            yield f"\n### `{check.info.id}`: {check.info.title}\n\n{check.info.asks}\n"
            yield from (f"- **{name}:** {text}" for name, text in _facts(check))
