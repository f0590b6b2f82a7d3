"""Options that several commands share, and their translation into settings."""

import shlex
import tomllib
from collections.abc import Callable
from typing import Any, TypeVar

import click

from regdiag.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])
# Each flag that stands for one key of the config, with that key's section.
SECTIONS = {
    **dict.fromkeys(
        ["time", "entity", "id", "order_by", "delimiter", "decimal", "encoding", "date_format", "sheet", "header_line"],
        "data",
    ),
    **dict.fromkeys(["estimator", "weights", "covariance", "hac_lags", "cluster"], "model"),
    **dict.fromkeys(["train_start", "train_end", "test_end", "holdout"], "sample"),
    "alpha": "policy",
    "window": "monitor",
}
# What does not change the results is left out of the command that the report records.
DELIVERY = ("outputs", "freeze", "history", "quiet", "fail_on", "templates")


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


reading = together(
    click.option("--delimiter", metavar="CHAR", help="The field separator, if the guess is wrong ('tab' for tabs)."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252."),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook; by default the first."),
    click.option("--header-line", type=int, metavar="N", help="The line that holds the column names."),
)
configuring = together(
    click.option("-c", "--config", metavar="FILE", help="A TOML config. Flags override it."),
    click.option("--enable", multiple=True, metavar="ID", help="Switch on a check or an area. Repeatable."),
    click.option("--disable", multiple=True, metavar="ID", help="Switch off a check or an area. Repeatable."),
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any config key, such as checks.vif.fail_above=10.",
    ),
)
modelling = together(
    click.option("--time", metavar="COLUMN", help="The column that orders the rows. Without it, order means nothing."),
    click.option("--entity", metavar="COLUMN", help="The column that tells the series of a panel apart."),
    click.option("--id", metavar="COLUMN", help="The column that names rows in the report."),
    click.option(
        "--order-by", multiple=True, metavar="COLUMN", help="Another dimension to test errors along. Repeatable."
    ),
    click.option("--estimator", metavar="NAME", help="ols (default), mle, wls, gls, ar1 or nls."),
    click.option("--weights", metavar="COLUMN", help="For wls: a column or an expression."),
    click.option("--covariance", metavar="NAME", help="classical, HC0 to HC3, HAC or cluster."),
    click.option("--hac-lags", type=int, metavar="N", help="For HAC."),
    click.option("--cluster", metavar="COLUMN", help="For cluster; by default the entity."),
    click.option("--train-start", metavar="TIME", help="The first period of the development sample."),
    click.option("--train-end", metavar="TIME", help="Its last period. Later rows become the holdout."),
    click.option("--test-end", metavar="TIME", help="The last period of the holdout."),
    click.option("--holdout", metavar="FILE", help="A file of holdout rows."),
    click.option("--policy", metavar="NAME", help="calibrated (default) or textbook."),
    click.option("--alpha", type=float, help="The significance level of the plain tests; 0.05 by default."),
)
unattended = together(
    click.option(
        "--fail-on", type=click.Choice(["fail", "warn", "never"]), default="fail", help="Which verdicts exit 1."
    ),
    click.option("--as-of", metavar="DATE", help="The date for waivers, staleness and {date}; by default today."),
    click.option("--templates", metavar="DIR", help="A folder of templates that override the report's blocks."),
    click.option("-q", "--quiet", is_flag=True, help="Print nothing on a pass, and a few lines otherwise."),
)
outputs = click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    metavar="FILE",
    help=(
        "A report: .html, .pdf, .json, .md, .xml or .csv; '-' prints the JSON. May hold {date} or {period}. Repeatable."
    ),
)
history = click.option("--history", metavar="DIR", help="Keep a record of each run here, and report what changed.")


def settings_from(flags: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}

    def put(path: list[str], value: Any) -> None:
        table = settings
        for key in path[:-1]:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise InputError(f"--set gives {key} both a value and keys of its own.")
        table[path[-1]] = list(value) if isinstance(value, tuple) else value

    for key, section in SECTIONS.items():
        if (value := flags.get(key)) not in (None, ()):
            put([section, key], "\t" if key == "delimiter" and value in ("tab", "\\t") else value)
    if flags.get("policy"):
        put(["policy", "name"], flags["policy"])
    for switch in ("enable", "disable"):
        for id in [id.strip() for ids in flags.get(switch, ()) for id in ids.split(",")]:
            put(["checks", id, "enabled"], switch == "enable")
    for assignment in flags.get("assignments", ()):
        key, equals, text = assignment.partition("=")
        if not equals or "." not in key:
            raise InputError(f"--set takes SECTION.KEY=VALUE, such as checks.vif.fail_above=10, not '{assignment}'.")
        put(key.strip().split("."), _value(text))
    return settings


def _value(text: str) -> Any:
    """As TOML would read it, and otherwise as text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text


def command_line() -> str:
    context = click.get_current_context()
    words = ["regdiag", str(context.command.name)]
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        for each in (
            () if parameter.name in DELIVERY or value is None else value if isinstance(value, tuple) else [value]
        ):
            words += [str(each)] if isinstance(parameter, click.Argument) else [parameter.opts[-1], str(each)]
    return shlex.join(words)


def common(flags: dict[str, Any]) -> dict[str, Any]:
    """The arguments that validate, compare and monitor all take."""
    return {
        "config": flags["config"],
        "as_of": flags["as_of"],
        "settings": settings_from(flags),
        "command": command_line(),
    }
