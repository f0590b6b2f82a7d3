"""The three ways that work stops short."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data, formula, config or command line is at fault. The message names the cause and the cure."""


class OutputError(OSError):
    """A report could not be made or written."""


class NotApplicable(Exception):
    """A check makes no sense for this model. The message is the reason shown to the reader."""


def suggest(name: str, known: Iterable[str], listed: int = 12) -> str:
    """A sentence offering the nearest known name or, failing that, the choices."""
    by_folded = {choice.casefold(): choice for choice in known if choice}
    if near := get_close_matches(name.casefold()[:200], by_folded, n=1):
        return f"Did you mean '{by_folded[near[0]]}'?"
    choices = [choice[:60] for choice in by_folded.values()]
    more = f" and {len(choices) - listed} more" if len(choices) > listed else ""
    return f"Choose from: {', '.join(choices[:listed])}{more}." if choices else ""
