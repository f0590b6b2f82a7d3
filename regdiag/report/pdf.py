"""Printing a page with WeasyPrint."""

import io
import logging
import sys
import warnings
from contextlib import redirect_stdout
from datetime import datetime
from typing import Any

from regdiag.errors import OutputError
from regdiag.records.documents import to_json
from regdiag.records.results import Comparison, Results

INSTALL = {
    "darwin": "brew install pango",
    "win32": "pacman -S mingw-w64-ucrt-x86_64-pango (in MSYS2)",
}.get(sys.platform, "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0")
# Page one is set smaller, a step at a time, until it is one page.
SQUEEZES = [
    f".page-one {{ font-size: {size}pt !important }} .page-one figure {{ width: {width}% !important }}"
    for size, width in ((7.6, 92), (6.8, 75), (5.8, 55))
]


def load_weasyprint() -> Any:
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):  # it prints a banner on failure
            import weasyprint
    except (OSError, ImportError):
        raise OutputError(f"A PDF needs the Pango library, which is not installed. Run: {INSTALL}") from None
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    return weasyprint


def to_pdf(page: str, document: Results | Comparison) -> bytes:
    weasyprint = load_weasyprint()
    html = weasyprint.HTML(string=page, url_fetcher=weasyprint.URLFetcher(allowed_protocols={"data"}))
    with warnings.catch_warnings(action="ignore"):
        images: dict[str, object] = {}
        printed = html.render(cache=images)
        for squeeze in SQUEEZES:
            if not any("sign-off" in later.anchors for later in printed.pages[1:]):
                break
            printed = html.render(stylesheets=[weasyprint.CSS(string=squeeze)], cache=images)
        made = datetime.fromisoformat(document.provenance.time)
        results = weasyprint.Attachment(string=to_json(document), name="results.json", created=made, modified=made)
        return bytes(printed.write_pdf(attachments=[results]))
