"""The sample that people score blind: one answer at a time on a page, or all in review.xlsx."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from services.checks.citations import check_citations
from services.checks.evidence import SourceText
from services.common.errors import UsageError
from services.common.locales import Phrase, in_language, phrase, sentences
from services.common.locales.wording import listed
from services.common.text import fold
from services.common.workbooks import Sheet, write_workbook
from services.records import Source
from services.validation.findings.analysis import Findings
from services.validation.records import Mark, Place, Question
from services.validation.store import Store
from services.validation.tables import clean_cell, read_table

_FIELDS = {
    "right": ["right", "correct", "is right", "正确", "是否正确", "对错"],
    "id": ["id", "编号"],
    "question": ["question", "问题"],
    "expected": ["expected", "预期答案"],
    "answer": ["answer", "回答"],
    "rubric": ["rubric", "评分标准"],
    "evidence": ["evidence"],
    "earlier": ["earlier score"],  # what the cell "right" held when the sheet was made
}
_WIDTHS = {"question": 40, "expected": 25, "rubric": 30, "answer": 80, "evidence": 60}
_WIDTHS |= {"right": 10, "id": 16, "earlier score": 12}
_EVIDENCE_CHARS = 400
_COMPARED_CHARS = 10_000  # a cell cuts off a very long answer
_WORDS = {Mark.RIGHT: "yes", Mark.DECLINED: "declined", Mark.WRONG: "wrong"}
_SPELLINGS = {
    Mark.RIGHT: "yes|y|true|t|1|right|correct|是|是的|对|對|正确|正確|✓|✔|√|☑|✅",
    Mark.DECLINED: "declined?|d|拒答|未作答|不知道",
    Mark.WRONG: "wrong|incorrect|错|錯|错误|錯誤",
}
_NO = "no|n|false|f|0|否|不|不是|不对|不對|不正确|✗|✘|×|✕|✖|❌"  # declined or wrong
_HOW = (
    phrase("Read each answer, and write yes, declined or wrong in the column “right”."),
    phrase(
        "Yes means that it gives the expected answer, in any wording, and does what the rubric "
        "asks. Where nothing is expected, go by the evidence, or look the answer up."
    ),
    phrase("Declined means that it says that it does not know, and states nothing false."),
    phrase("You may sort the rows, or share them out."),
    phrase("Then upload the sheet under Validation, Review, or pass it to footnote review."),
)


class SampleItem(NamedTuple):
    """One answer of the sample. Only `place` tells its variant, and nobody is shown that."""

    id: str  # unique across runs, so that a sheet can be sorted and split
    place: Place
    question: Question
    blind_score: Mark | None
    is_declined: bool  # by the score that it has now


def sample_items(findings: Findings, *, include_earlier: bool = False) -> list[SampleItem]:
    """Return the deciding variants' sample, mixed so that neither variant nor score shows.

    `include_earlier` adds the samples of variants that decided earlier.
    """
    run, items = findings.run, []
    summaries = findings.summaries if include_earlier else findings.deciding
    drawn = [result for summary in summaries for result in summary.results if result.is_sampled]
    for r in sorted(drawn, key=lambda result: _digest(*result.place)):
        # An id opens with a letter, or a spreadsheet could take it for a number.
        item_id = f"r{run.id}-{_digest(run.created_at.isoformat(), *r.place)[:10]}"
        question = findings.questions[r.number]
        items.append(SampleItem(item_id, r.place, question, r.blind_score, r.is_declined))
    return items


def next_item(
    store: Store, findings: Findings, reviewer: str, skipped: Sequence[str] = ()
) -> SampleItem | None:
    """Return an answer that waits for a score, and that no colleague has open if possible."""
    left = {result.place for result in findings.left_to_review}
    turns = {item_id: turn for turn, item_id in enumerate(skipped, 1)}
    items = sorted(sample_items(findings), key=lambda item: turns.get(item.id, 0))
    waiting = {item.place: item for item in items if item.place in left}
    place = store.open_answer(findings.run.id, reviewer, list(waiting))
    return waiting[place] if place else None


def blind_evidence(store: Store, run_id: int, item: SampleItem) -> list[tuple[Source, str]]:
    """Return the sources that any variant cited for the question, each with its best passage."""
    text, sources = blind_text(store, run_id, item.place), store.evidence(run_id, item.place[0])
    return [
        (source, SourceText(source).best_passage(text, item.question.question, _EVIDENCE_CHARS))
        for source in sources
    ]


def blind_text(store: Store, run_id: int, place: Place) -> str:
    """Return an answer without its citations, which would give away that it searched."""
    return check_citations(store.answer(run_id, *place).answer, ())


def review_sheet(store: Store, findings: Findings, language: str) -> bytes:
    """Return the workbook. It shows no variant and no automatic score."""
    items = sample_items(findings)
    has = {
        "rubric": any(item.question.rubric for item in items),
        "evidence": not all(item.question.expected for item in items),
        "earlier score": any(item.blind_score is not None for item in items),
    }
    widths = {name: width for name, width in _WIDTHS.items() if has.get(name, True)}

    def row(item: SampleItem) -> list[str | None]:
        score = None if item.blind_score is None else _WORDS[item.blind_score]
        evidence = blind_evidence(store, findings.run.id, item) if has["evidence"] else []
        cells = item.question.cells | {
            "answer": blind_text(store, findings.run.id, item.place),
            "evidence": "\n\n".join(f"{source.url}\n{passage}" for source, passage in evidence),
            "right": score,
            "id": item.id,
            "earlier score": score,
        }
        return [cells[name] for name in widths]

    return write_workbook(
        Sheet("review", widths, map(row, items), wrap=True, choices={"right": [*_WORDS.values()]}),
        Sheet("how", {}, ([in_language(line, language)] for line in _HOW)),
    )


def take_sheet(
    store: Store, findings: Findings, data: bytes, name: str, encoding: str | None = None
) -> Phrase:
    """Save a sheet's scores, all or none, and say what it held. A blank row erases no score."""
    rows, unused = read_sheet(data, name, encoding)
    scores: dict[Place, Mark] = {}
    seen: dict[Place, Mark | None] = {}
    replacing = 0
    for number, item in _find_items(store, findings, rows):
        row = rows[number]
        score = _read_mark(number, row["right"], item)
        if row["earlier"] in _WORDS.values() and (
            _read_mark(number, row["earlier"], item) == item.blind_score
        ):
            seen[item.place] = item.blind_score
        replacing += item.place not in scores and item.blind_score not in (None, score)
        if scores.setdefault(item.place, score) != score:
            words = phrase(
                "Row {number} gives another score to an answer further up. Keep one of them."
            )
            raise UsageError(words.fill(number=number))
    if not scores:
        raise UsageError(
            phrase("No row has a score. Fill in the column “right”, and save the file.")
        )
    outdated = len(store.save_blind_scores(findings.run.id, scores, seen))
    blank = sum(any(row.values()) and not row["right"] for row in rows.values())
    counts = phrase("Scores read: {scored:,}. Rows left blank: {blank:,}.")
    parts = [counts.fill(scored=len(scores), blank=blank)]
    if changed := replacing - outdated:
        parts.append(phrase("Earlier scores that were replaced: {count:,}.", count=changed))
    if outdated:
        words = phrase(
            "Scores that someone has corrected since, and that were not put back: {count:,}. "
            "To change those, fill in a new sheet."
        )
        parts.append(words.fill(count=outdated))
    if unused:
        parts.append(phrase("Columns that are not used: {names}.", names=listed(*unused)))
    return sentences(*parts)


def read_sheet(
    data: bytes, name: str, encoding: str | None = None
) -> tuple[dict[int, dict[str, str]], list[str]]:
    """Return a sheet's rows by their number, and the columns that are not used."""
    table = read_table(data, name, _FIELDS, encoding)
    if not (
        {"right", "id"} <= (has := table.headers.keys()) or {"right", "question", "answer"} <= has
    ):
        raise UsageError(
            phrase(
                "A review sheet needs its columns “question”, “answer” and “right”. Fill in the "
                "review.xlsx of this run, and keep its headers."
            )
        )
    return table.by_field(_FIELDS), table.unused


def _find_items(
    store: Store, findings: Findings, rows: dict[int, dict[str, str]]
) -> Iterator[tuple[int, SampleItem]]:
    """Yield each scored row's number with its answer: found by its id, or else by its words."""
    asked = {fold(question.question) for question in findings.questions}
    index = defaultdict[object, list[SampleItem]](list)  # two variants may give the same answer
    for item in sample_items(findings, include_earlier=True):
        answer = blind_text(store, findings.run.id, item.place)
        for key in (item.id, (_words(item.question.question), _words(answer))):
            index[key].append(item)
    for number, row in rows.items():
        if not row["right"]:
            continue
        question = fold(row["question"])
        if not (items := index[fold(row["id"]) or (_words(question), _words(row["answer"]))]):
            words = phrase(
                "Row {number} is not in this run's sample, so nothing was saved. Check that "
                "the sheet belongs to this run, and that the row still has its id."
            )
            raise UsageError(words.fill(number=number))
        # Altered text is fine. Another of the run's questions means that the ids are misaligned.
        if question in asked and question != fold(items[0].question.question):
            words = phrase(
                "Row {number} has the id of another question. Some columns were sorted without "
                "the others: undo that, and save the file again."
            )
            raise UsageError(words.fill(number=number))
        yield from ((number, item) for item in items)


def _words(text: str) -> str:
    """Normalize a text, so that it compares equal after a spreadsheet has saved it."""
    return fold(clean_cell(text)).replace(" ", "")[:_COMPARED_CHARS]


def _read_mark(number: int, cell: str, item: SampleItem) -> Mark:
    word = re.sub(r"\ufe0f|[.,]0+$|[.。!]$", "", fold(cell))
    if re.fullmatch(_NO, word):  # it does not say which, so the judge's choice stands
        return Mark.DECLINED if item.is_declined else Mark.WRONG
    for mark, spellings in _SPELLINGS.items():
        if re.fullmatch(spellings, word):
            return Mark.RIGHT if mark == Mark.DECLINED and item.question.may_decline else mark
    raise UsageError(
        phrase(
            "Row {number} has “{mark}” in the column “right”, so nothing was saved. Write yes, "
            "declined or wrong, or leave it blank.",
            number=number,
            mark=cell[:40],
        )
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
