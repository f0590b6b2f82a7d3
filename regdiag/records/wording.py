"""Numbers and lists as people write them."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

NOTHING = "–"


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, with an exponent only for extremes."""
    if value is None or math.isnan(value):
        return NOTHING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -5 < int(exponent) < 9:
        return f"{value:,.{max(digits - 1 - int(exponent), 0)}f}".replace("-", "−")
    return f"{mantissa}e{int(exponent)}".replace("-", "−")


def exact(value: float) -> str:
    """A value from the user's file or config, without padding."""
    return f"{value:.15g}"


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return NOTHING
    if 0 < abs(share) < 0.0005:
        return "under 0.1%"
    near_an_end = 0 < abs(share) < 0.0995 or 0.99 < share < 1
    return f"{share:,.{1 if near_an_end else 0}%}".replace("-", "−")


def p_value(p: float | None, bound: str = "") -> str:
    if p is None or math.isnan(p):
        return NOTHING
    if p < 1e-16:
        return "< 1e−16"
    if bound:
        return f"{bound} {p:g}".replace("e-0", "e-").replace("-", "−")
    return number(p, 2) if p >= 1e-4 else f"{p:.0e}".replace("e-0", "e-").replace("-", "−")


def p_clause(p: float | None, bound: str = "") -> str:
    text = p_value(p, bound)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def the(n: int, noun: str) -> str:
    return f"the {noun}" if n == 1 else f"the {count(n, noun)}"


def listing(items: Iterable[str], most: int = 4) -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence(clause: str) -> str:
    """Clauses begin with a word of ours, never with a user's name, so the capital is safe."""
    return clause[:1].upper() + clause[1:] + ("" if clause.endswith((".", "?")) else ".") if clause else ""


def shorten(text: str, width: int) -> str:
    """Cut from the middle: long names tend to differ at their ends."""
    return text if len(text) <= width else f"{text[: width * 3 // 5]}…{text[width * 3 // 5 + 1 - width :]}"


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml_key(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        unbounded = ("-inf", "inf")  # the open ends of a range
        return "[" + ", ".join(unbounded[i > 0] if v is None else toml_value(v) for i, v in enumerate(value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def toml_text(settings: dict[str, Any], prefix: str = "") -> str:
    """Settings as they would be typed in a config file."""
    nested = {key: value for key, value in settings.items() if isinstance(value, dict)}
    lines = [f"{_toml_key(k)} = {toml_value(v)}" for k, v in settings.items() if k not in nested and v is not None]
    blocks = ["\n".join([f"[{prefix[:-1]}]"] * bool(prefix) + lines)] if lines else []
    blocks += [toml_text(value, f"{prefix}{_toml_key(key)}.") for key, value in nested.items()]
    return "\n".join(filter(None, blocks))


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key, ensure_ascii=False)


def coefficient_change(before: float | None, after: float | None, p_before: float | None, p_after: float | None) -> str:
    """What a reader would notice between two fits of one coefficient, with significance at 5%."""
    if before is None or after is None:
        return "added" if before is None else "removed"
    if math.isnan(after):
        return "not estimable"
    was, now = (p is not None and bool(p < 0.05) for p in (p_before, p_after))
    changes = ["changes sign"] * bool(before * after < 0)
    return ", ".join(changes + [f"{'gains' if now else 'loses'} significance"] * (was != now))
