"""The files of a handover: the chatflows, the acceptance set, and a guide in each language."""

import io
import zipfile

from services.common.workbooks import Sheet, write_workbook
from services.dify.chatflows import CHATFLOWS
from services.dify.handover import Handover
from services.validation.records import SCORERS
from services.validation.report.rendering import render_page

ACCEPTANCE = "acceptance.xlsx"
_QUESTION_COLUMNS = {"question": 50, "expected": 24, "category": 14, "rubric": 24}
_MEASURED_COLUMNS = {"measured_result": 22, "measured_by": 30, "measured_text": 70}
_SCORE_COLUMNS = {"figure": 22, "value": 12, "low": 12, "high": 12, "answers": 10}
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
    summary, rows = handover.summary, []
    for result, answer in zip(summary.results, handover.answers, strict=True):
        cells = handover.findings.questions[result.number].cells
        scorer = SCORERS[result.scored_by].text if result.scored_by else ""
        asked = [cells[name] for name in _QUESTION_COLUMNS]
        rows.append([*asked, result.verdict.text, scorer, answer.answer])
    scores = [[n, f.value, *f.ends, f.count] for n, f in summary.figures.items() if n in _FIGURES]
    notes = [[line] for line in (*handover.title, *handover.versions, *handover.score)]
    return write_workbook(
        Sheet("questions", _QUESTION_COLUMNS | _MEASURED_COLUMNS, rows),
        Sheet("scores", _SCORE_COLUMNS, [*scores, *notes]),
    )
