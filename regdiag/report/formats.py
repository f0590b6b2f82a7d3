"""The output formats, chosen by suffix."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from regdiag.errors import InputError, OutputError
from regdiag.records.charts import Chart
from regdiag.records.documents import to_json
from regdiag.records.results import Comparison, Results
from regdiag.report import text

Document = Results | Comparison
Contents = dict[str, bytes | OutputError]
Renderer = Callable[[Document, list[Chart], Sequence[str], str | Path | None], Contents]
PLAIN: dict[str, Callable[[Document], bytes]] = {
    ".json": to_json,
    ".md": text.markdown,
    ".xml": text.junit,
    ".csv": text.checks_csv,
}
PAGED = (".html", ".htm", ".pdf")


def suffix_of(path: str | Path) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (*PLAIN, *PAGED):
        raise InputError(f"The output '{path}' has no known format. End it in .html, .pdf, .json, .md, .xml or .csv.")
    return suffix


def output_name(path: str | Path, document: Document) -> Path:
    data = (document.models[0] if isinstance(document, Comparison) else document).data
    name = str(path).replace("{date}", document.provenance.as_of)
    if "{period}" in name and data.last_period is None:
        raise InputError(
            f"The output '{path}' uses {{period}}, but the data has no time column. Use {{date}} or --time."
        )
    return Path(name.replace("{period}", re.sub(r"[^\w.-]", "-", data.last_period or "")))


def render_all(
    document: Document,
    charts: list[Chart],
    suffixes: Sequence[str],
    templates: str | Path | None,
    parallel: bool = False,
) -> Contents:
    """A format that cannot be made has its error in place of its bytes, so that the others are still written."""
    contents: Contents = {suffix: PLAIN[suffix](document) for suffix in suffixes if suffix in PLAIN}
    if paged := [suffix for suffix in suffixes if suffix in PAGED]:
        from regdiag.report import figures, pages

        page = pages.report_page(document, figures.draw_all(charts, parallel), templates)
        for suffix in paged:
            contents[suffix] = page.encode()
        if ".pdf" in paged:
            from regdiag.report.pdf import to_pdf

            try:
                contents[".pdf"] = to_pdf(page, document)
            except OutputError as error:
                contents[".pdf"] = error
    return contents


def warm_up(pdf: bool) -> None:
    """Load what drawing needs. A helper process does this while the model is being fitted."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # or it announces that it is listing the fonts
    from regdiag.report import figures, pages

    figures.warm_up()
    pages.warm_up()
    if pdf:
        from regdiag.report.pdf import load_weasyprint

        load_weasyprint()
