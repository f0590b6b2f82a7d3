"""The formats that are only text: the terminal summary, Markdown, JUnit and CSV."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

from regdiag.records.results import FLAGGED, AreaResult, CheckResult, Comparison, Results
from regdiag.records.wording import count

Document = Results | Comparison
Paint = Callable[[str, str], str]
# What a spreadsheet would take for the start of a formula.
FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Control characters in a user's text must not reach a terminal or an XML parser."""
    return _CONTROL.sub("\ufffd", text)


def status_word(area: AreaResult) -> str:
    return "waived" if area.waived else "mitigated" if area.mitigated else area.status


def _models(document: Document) -> Iterator[tuple[str, Results]]:
    yield from (
        zip(document.names, document.models, strict=True) if isinstance(document, Comparison) else [("", document)]
    )


def terminal_summary(
    document: Document, width: int = 100, paint: Paint = lambda text, _: text, brief: bool = False
) -> str:
    """One screen. `brief` leaves out the areas that are in order, for cron's mail."""

    def wrapped(text: str, lead: str = "", lines: int = 3) -> list[str]:
        indent = " " * len(lead)
        return textwrap.wrap(
            printable(text),
            width,
            initial_indent=lead,
            subsequent_indent=indent,
            max_lines=lines,
            placeholder=" ...",
            break_on_hyphens=False,
        )

    first = next(_models(document))[1]
    subject = " ".join(printable(str(document.report.model_id or first.model.formula)).split())
    rows = f"  ({count(first.data.rows_used, 'row')})"
    lines = [f"{paint(document.verdict.upper(), document.verdict)}  {_cut(subject, width - 12 - len(rows))}{rows}"]
    lines += wrapped(document.headline)
    lines += [line for notice in document.notices for line in wrapped(notice, "Note: ")]
    if isinstance(document, Comparison):
        lines += [
            "",
            *(
                f"  {name}  {paint(f'{each.verdict:<10}', each.verdict)} "
                f"{_cut(printable(each.model.formula), width - 17)}"
                for name, each in _models(document)
            ),
        ]
    else:
        lines += wrapped(" ".join(document.history.changes), "History: ", 2) if document.history else []
        areas = [area for area in document.areas if not brief or area.status in (*FLAGGED, "error")]
        lines += [""] * (not brief)
        lines += [
            f"  {paint(f'{status_word(a):<9}', a.status)} {a.title:<18} {_cut(printable(a.evidence), width - 31)}"
            for a in areas
        ]
        lines += [""] * (not brief and bool(document.findings))
        for place, finding in enumerate(document.findings[: 0 if brief else 3], 1):
            lines += wrapped(f"{finding.title}. {finding.action}", f"{place}. ", 2)
    if brief or isinstance(document, Comparison):
        lines += wrapped(document.next_step, "Next: ", 2)
    return "\n".join(lines)


def _cut(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: max(width - 3, 0)].rstrip() + "..."


def markdown(document: Document) -> bytes:
    def safe(text: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|~#&$@])", r"\\\1", " ".join(printable(str(text)).split())).replace("://", "\\://")

    lines = [
        f"# {safe(document.report.title or 'Model ' + document.kind)}: {document.verdict.upper()}",
        "",
        safe(document.headline),
        "",
    ]
    lines += [f"**Next step:** {safe(document.next_step)}", "", *(f"> {safe(notice)}\n" for notice in document.notices)]
    for name, results in _models(document):
        lines += [f"## Model {name}: {results.verdict}", ""] * bool(name)
        lines += [
            f"Model: {safe(results.model.formula)}, on {count(results.data.rows_used, 'row')} "
            f"of {safe(results.data.source)}.",
            "",
        ]
        lines += [f"- {safe(change)}" for change in results.history.changes] + [""] if results.history else []
        lines += ["| Area | Status | Evidence |", "|---|---|---|"]
        lines += [f"| {area.title} | {status_word(area)} | {safe(area.evidence)} |" for area in results.areas]
        lines += [""]
        for place, finding in enumerate(results.findings, 1):
            lines += [
                f"{place}. **{safe(finding.title)}** ({finding.severity}). {safe(finding.evidence[0])} "
                f"{safe(finding.consequence)} {safe(finding.action)}"
            ]
        lines += ["", *(f"- {safe(line)}" for line in results.policy.exceptions), ""]
    lines += [
        f"Run {document.provenance.run_id} of {document.provenance.as_of}, "
        f"regdiag {document.provenance.versions['regdiag']}."
    ]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines) + "\n").encode()


def _junit_element(check: CheckResult, areas: dict[str, AreaResult], required: list[str]) -> str | None:
    """Only what fails the run is a failure, so that the build's colour is the verdict's."""
    area = areas[check.area]
    if check.status == "skipped":
        return "error" if area.status == "skipped" and area.id in required else "skipped"
    fails = (
        check.status == "fail"
        and check.role == "decides"
        and area.status == "fail"
        and not (check.waiver or area.waived)
    )
    return "error" if check.status == "error" else "failure" if fails else None


def junit(document: Document) -> bytes:
    root = ElementTree.Element("testsuites", name="regdiag")
    for name, results in _models(document):
        areas: dict[str, AreaResult] = {area.id: area for area in results.areas}
        kinds = [_junit_element(check, areas, list(results.policy.required)) for check in results.checks]
        totals = {
            "failures": kinds.count("failure"),
            "errors": kinds.count("error"),
            "skipped": kinds.count("skipped"),
            "tests": len(kinds),
        }
        title = printable(f"{name} {results.report.model_id or results.model.formula}".strip())
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            {"name": title, "timestamp": results.provenance.time, **{k: str(v) for k, v in totals.items()}},
        )
        for check, kind in zip(results.checks, kinds, strict=True):
            case = ElementTree.SubElement(suite, "testcase", classname=f"regdiag.{check.area}", name=check.id)
            message = printable(f"{check.summary} {check.reason}".strip())
            if kind:
                ElementTree.SubElement(case, kind, message=message)
            else:
                ElementTree.SubElement(case, "system-out").text = f"{check.status}: {message}"
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"


def checks_csv(document: Document) -> bytes:
    def cell(value: object) -> object:
        return "'" * bool(re.match(FORMULA_START, value)) + printable(value) if isinstance(value, str) else value

    fields = [
        "id",
        "area",
        "title",
        "status",
        "role",
        "statistic",
        "p_value",
        "p_bound",
        "effect",
        "variant",
        "summary",
        "reason",
    ]
    compared = isinstance(document, Comparison)
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(["model"] * compared + fields + ["adjusted_p", "thresholds"])
    for name, results in _models(document):
        for check in results.checks:
            values = (
                [name] * compared
                + [getattr(check, field) for field in fields]
                + [check.rule.adjusted_p, check.rule.text]
            )
            writer.writerow(map(cell, values))
    return output.getvalue().encode()
