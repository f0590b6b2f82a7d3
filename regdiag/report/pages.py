"""HTML from the templates. The PDF is printed from the same page."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from regdiag.errors import InputError
from regdiag.files import read_bytes
from regdiag.records import wording
from regdiag.records.measurement import Column, Table
from regdiag.records.results import Comparison, InventoryEntry, Results
from regdiag.records.rules import AREA_TITLES
from regdiag.report.text import printable, status_word
from regdiag.version import VERSION

if TYPE_CHECKING:
    from regdiag.report.figures import Drawn

TEMPLATES = {"validation": "report.html", "monitoring": "monitor.html", "comparison": "compare.html"}
MAX_LOGO_BYTES = 20 * 2**20


def report_page(document: Results | Comparison, drawn: Sequence["Drawn"], templates: str | Path | None) -> str:
    figures: dict[str, list[Drawn]] = {}
    for each in drawn:
        figures.setdefault(each.chart.section, []).append(each)
    logo = _logo(document.report.logo) if document.report.logo else None
    missing_glyphs = any(each.missing_glyphs for each in drawn)
    return _render(
        TEMPLATES[document.kind], templates, results=document, figures=figures, logo=logo, missing_glyphs=missing_glyphs
    )


def index_page(entries: Sequence[InventoryEntry], as_of: date, templates: str | Path | None) -> bytes:
    return _render("index.html", templates, entries=entries, as_of=as_of).encode()


def warm_up() -> None:
    for name in ("base.html", "macros.html", "report.html"):
        _environment(None).get_template(name)


def _render(name: str, templates: str | Path | None, **values: Any) -> str:
    if templates is None:
        return _environment(None).get_template(name).render(values)
    if not Path(templates).is_dir():
        raise InputError(f"The templates folder '{templates}' does not exist.")
    try:
        return _environment(str(templates)).get_template(name).render(values)
    except RecursionError:
        raise InputError(
            f"A template in '{templates}' extends itself. Write {{% extends \"default/{name}\" %}}."
        ) from None
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
        where = f" ({error.name}, line {error.lineno})" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise InputError(f"A template in '{templates}' is not valid{where}: {error}.") from None


def _built_in(name: str) -> str | None:
    name = name.removeprefix("default/")
    resource = files("regdiag.templates") / name
    return resource.read_text(encoding="utf-8") if Path(name).name == name and resource.is_file() else None


@lru_cache(maxsize=8)
def _environment(folder: str | None) -> jinja2.Environment:
    """An institution's templates come first. They are sandboxed, since a template could otherwise run code."""
    loaders = [*([jinja2.FileSystemLoader(folder)] if folder else []), jinja2.FunctionLoader(_built_in)]
    environment = (SandboxedEnvironment if folder else jinja2.Environment)(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_typeset,
    )
    environment.filters |= {
        "number": wording.number,
        "p": wording.p_value,
        "percent": wording.percent,
        "count": wording.count,
        "listing": wording.listing,
        "shorten": wording.shorten,
        "toml": wording.toml_text,
        "status_word": status_word,
        "cell": _cell,
        "filled_columns": _filled_columns,
        "statistic": _statistic,
    }
    environment.globals |= {"area_titles": AREA_TITLES, "version": VERSION}
    return environment


def _typeset(value: Any) -> Any:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return re.sub(r"(?<=[( ])p ([=<>]) (?=\d)", "p\xa0\\1\xa0", printable(value))


def _statistic(value: float | None) -> str:
    """A count is shown as a count."""
    return (
        f"{value:,.0f}".replace("-", "−")
        if value is not None and abs(value) < 1e9 and value == round(value)
        else wording.number(value)
    )


def _filled_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if any(row[column.key] not in (None, "") for row in table.rows)]


def _cell(value: Any, column: Column) -> str:
    if column.kind == "text" or value is None:
        return wording.NOTHING if value is None else str(value)
    if column.kind in ("number", "precise"):
        return wording.number(float(value), 6 if column.kind == "precise" else 4 if abs(value) >= 10 else 3)
    return (
        f"{int(value):,}"
        if column.kind == "count"
        else (wording.p_value if column.kind == "p" else wording.percent)(float(value))
    )


def _logo(path: str) -> str:
    """Only the pixels are kept, so nothing else that the file holds can reach the report."""
    from PIL import Image

    content, output = read_bytes(path, "logo", MAX_LOGO_BYTES), io.BytesIO()
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"]).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"The logo '{path}' is not a PNG, JPEG, GIF, WebP or BMP image of a usual size.") from None
    image.thumbnail((480, 140))
    image.info.clear()
    image.save(output, "PNG")
    return f"data:image/png;base64,{base64.b64encode(output.getvalue()).decode()}"
