import csv
import io
import json
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import regdiag
from regdiag import InputError
from regdiag.records import wording
from tests.gallery import GALLERY
from tests.support import SAMPLES, STRESS, needs_pango, planted, simple

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
HOSTILE = "<script>alert(1)</script> $x_$ é 東京 \x1b[31m"
OTHERS = {
    "comparison": lambda: regdiag.compare(planted(), ["curved ~ a + b", "curved ~ a + b + c + I(b^2)"], "quarter"),
    "monitoring": lambda: regdiag.monitor(GALLERY["stress_test"](), STRESS / "economy.csv", as_of="2009-10-15"),
}


def plain(text):
    return re.sub(r"\s+", "", text)


@pytest.mark.parametrize("name", {**GALLERY, **OTHERS})
@needs_pango
def test_the_pdf_reads_back_as_the_results(name, tmp_path):
    result = {**GALLERY, **OTHERS}[name]()
    page, pdf = result.save(tmp_path / "r.html", tmp_path / "r.pdf")
    results, reader = result.to_dict(), PdfReader(pdf)
    texts = [plain(each.extract_text()) for each in reader.pages]
    for words in (results["verdict"].title(), results["headline"][:80], results["next_step"][:40], "Signature"):
        assert plain(words) in texts[0]
    assert all(
        f"Page{at}of{len(texts)}" in text and results["provenance"]["run_id"] in text
        for at, text in enumerate(texts, 1)
    )
    assert json.loads(reader.attachments["results.json"][0]) == results
    assert reader.outline
    assert len(texts) <= {"monitoring": 2, "short_series": 14}.get(name, 30)
    assert page.stat().st_size < 2_000_000
    visible = re.sub(r"<style.*?</style>|<[^>]*>", " ", page.read_text(), flags=re.DOTALL)
    assert not re.search(r"\b(nan|inf|None[^.]|float64|0\.000)\b(?!\d)", visible)
    if results["kind"] == "validation":
        whole = "".join(texts)
        assert all(plain(wording.number(each["estimate"], 4)) in whole for each in results["model"]["coefficients"])
        assert all(
            plain(wording.p_value(each["p_value"], each["p_bound"])) in whole
            for each in results["checks"]
            if each["p_value"]
        )


@needs_pango
def test_page_one_stays_one_page_with_the_longest_text_allowed(tmp_path):
    words = "many words " * 27
    report = {"title": words, "owner": words, "validator": words, "use": words, "paper": "Letter"}
    result = regdiag.validate(config={"extends": str(STRESS / "validation.toml"), "report": report})
    assert "Signature" in PdfReader(result.save(tmp_path / "r.pdf")[0]).pages[0].extract_text()


def hostile():
    frame = simple().rename(columns={"x": HOSTILE}).assign(g=["=cmd|x", "<img src=http://localhost/x>"] * 30)
    report = {"title": HOSTILE, "commentary": f"<link rel=attachment href='file://{__file__}'>\n\n{{{{ 7 * 7 }}}}"}
    return regdiag.validate(frame, f"y ~ `{HOSTILE}` + z + g", config={"report": report, "data": {"id": "g"}})


@pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH, so the HTML was not opened in a browser")
def test_the_html_in_a_real_browser(tmp_path):
    results = [hostile(), GALLERY["stress_test"](), GALLERY["wide"](), *(make() for make in OTHERS.values())]
    paths = [result.save(tmp_path / f"{at}.html")[0] for at, result in enumerate(results)]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=BROWSER)
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(str(what)))
        for path in paths:
            page.goto(path.as_uri())
            for width in (1280, 375):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width, (path, width)
            assert not page.evaluate(
                "[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).map(a => a.hash)"
            )
            assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
        page.goto(paths[0].as_uri())
        assert page.inner_text("h1").startswith("<script>alert(1)</script> $x_$ é 東京")
        page.click(".scorecard a[href='#normality']")
        assert page.evaluate("Math.abs(document.getElementById('normality').getBoundingClientRect().top)") < 50
        browser.close()
    assert not complaints
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri() for path in paths}


@needs_pango
def test_users_text_stays_text_in_every_format(tmp_path):
    result = hostile()
    page, pdf, markdown, junit, table = result.save(
        *(tmp_path / f"r.{each}" for each in ("html", "pdf", "md", "xml", "csv"))
    )
    assert "<script>" not in page.read_text() and "{{ 7 * 7 }}" in page.read_text()
    assert list(PdfReader(pdf).attachments) == ["results.json"]
    assert not re.search(r"(?<!\\)<", markdown.read_text())
    assert len(ElementTree.parse(junit).findall(".//testcase")) == len(result.results.checks)
    cells = [cell for row in csv.reader(io.StringIO(table.read_text())) for cell in row]
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]
    assert "\x1b" not in repr(result) + markdown.read_text() + table.read_text()


@pytest.mark.parametrize("name", ["loans", "engel"])
def test_junit_fails_exactly_when_the_verdict_does(name, tmp_path):
    result = regdiag.validate(config=SAMPLES / f"{name}.toml")
    assert bool(ElementTree.parse(result.save(tmp_path / "r.xml")[0]).findall(".//failure")) == (
        result.verdict == "fail"
    )


def test_a_logo_is_an_image_and_nothing_else(tmp_path):
    Image.new("RGB", (90, 30), "navy").save(tmp_path / "logo.png")
    (tmp_path / "secret.png").write_text("a password")
    good, bad = (
        regdiag.validate(simple(), "y ~ x", config={"report": {"logo": tmp_path / name}})
        for name in ("logo.png", "secret.png")
    )
    assert 'class="logo" src="data:image/png' in good.save(tmp_path / "r.html")[0].read_text()
    with pytest.raises(InputError, match="not a PNG"):
        bad.save(tmp_path / "other.html")


@needs_pango
def test_templates_override_blocks_but_cannot_run_code_or_read_files(tmp_path):
    result, template = regdiag.validate(simple(), "y ~ x"), tmp_path / "report.html"
    block = '{% extends "default/report.html" %}{% block sign_off %}BODY{% endblock %}'
    template.write_text(block.replace("BODY", f"House rules <link rel=attachment href='file://{__file__}'>"))
    (tmp_path / "custom.css").write_text("h1 { color: teal }")
    page, pdf = result.save(tmp_path / "out/r.html", tmp_path / "out/r.pdf", templates=tmp_path)
    assert all(text in page.read_text() for text in ("House rules", "color: teal", "Appendix"))
    assert list(PdfReader(pdf).attachments) == ["results.json"]
    (tmp_path / "other").mkdir()
    (tmp_path / "other/report.html").write_text(block.replace("BODY", "{{ cycler.__init__.__globals__.os.getcwd() }}"))
    with pytest.raises(InputError, match="unsafe"):
        result.save(tmp_path / "out/r.html", templates=tmp_path / "other")


def test_without_pango_html_is_written_and_the_pdf_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    code, _, err = cli("validate", "--config", SAMPLES / "engel.toml", "-o", "r.pdf", "-o", "r.html")
    assert (code, [path.name for path in Path().iterdir()]) == (3, ["r.html"])
    assert "pango" in err


def test_a_result_displays_itself_in_a_notebook():
    assert "Model validation report" in regdiag.validate(simple(), "y ~ x")._repr_html_()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-1603.09, "−1,603"),
        (0.99996, "1.00"),
        (0.00012345, "0.000123"),
        (3.3e-9, "3.30e−9"),
        (2.2e14, "2.20e14"),
        (float("nan"), "–"),
    ],
)
def test_numbers_read_well(value, text):
    assert wording.number(value) == text
