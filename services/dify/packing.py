"""The files of a handover: the chatflows, the acceptance set, and a guide in each language."""

import io
import math
import zipfile

from openpyxl import Workbook

from services.common.workbooks import write_header, write_row
from services.dify.chatflows import CHATFLOWS
from services.dify.handover import Handover
from services.validation.records import SCORERS
from services.validation.report.rendering import render_page

ACCEPTANCE = "acceptance.xlsx"
_QUESTION_COLUMNS = {"question": 50, "expected": 24, "category": 14, "rubric": 24}
_MEASURED_COLUMNS = {"measured_result": 22, "measured_by": 30, "measured_text": 70}
_FIGURES = ("accuracy", "citations", "p95_s", "cost_usd")


def pack_files(handover: Handover) -> dict[str, bytes]:
    texts = handover.chatflow_files()
    findings, settings = handover.findings, handover.export.settings
    for language in ("en", "zh"):
        values = {"handover": handover, "CHATFLOWS": CHATFLOWS, "acceptance": ACCEPTANCE}
        guide = render_page("guide.html", findings, settings, language, **values)
        texts[f"guide.{language}.html"] = guide
    files = {name: text.encode("utf-8") for name, text in texts.items()}
    return files | {ACCEPTANCE: _acceptance_set(handover)}


def pack_zip(handover: Handover) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in pack_files(handover).items():
            archive.writestr(name, content)
    return packed.getvalue()


def _acceptance_set(handover: Handover) -> bytes:
    """A question set, with each question's measured result beside it and the totals after it."""
    findings, summary = handover.findings, handover.summary
    workbook = Workbook(write_only=True)
    write_header(sheet := workbook.create_sheet("questions"), _QUESTION_COLUMNS | _MEASURED_COLUMNS)
    for result, answer in zip(summary.results, handover.answers, strict=True):
        question = findings.questions[result.number]
        scorer = SCORERS[result.scored_by].text if result.scored_by else ""
        asked = [getattr(question, name) for name in _QUESTION_COLUMNS]
        write_row(sheet, [*asked, result.verdict.text, scorer, answer.answer])
    columns = {"figure": 22, "value": 12, "low": 12, "high": 12, "answers": 10}
    write_header(sheet := workbook.create_sheet("scores"), columns)
    for name in _FIGURES:
        figure = summary.figures[name]
        ends = (None, None) if figure.value is None else (figure.low, figure.high)
        known = [end if end is None or math.isfinite(end) else None for end in ends]
        write_row(sheet, [name, figure.value, *known, figure.count])
    for words in (handover.title, handover.versions, handover.score):
        for line in words:
            write_row(sheet, [line])
    workbook.save(file := io.BytesIO())
    return file.getvalue()
