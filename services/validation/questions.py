"""Question sets: read from a file or a pasted list, masked, checked, saved and split."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from services.answering.run import MAX_QUESTION_CHARS
from services.checks.citations import check_citations
from services.common.errors import UsageError
from services.common.locales import Phrase, in_language, phrase, sentences
from services.common.locales.wording import listed
from services.common.text import fold, is_chinese
from services.reading.rows import is_filled, split_rows
from services.validation import tables
from services.validation.records import Question, QuestionSet, Result, Run
from services.validation.store import Store

MAX_QUESTIONS = 5000
STARTERS = Path(__file__).parent / "starters"
_FIELDS = {
    "question": ["question", "问题", "問題", "题目", "提问", "query", "user question"],
    "expected": [
        *("expected", "expected answer", "expected result", "expected output", "expected response"),
        *("correct answer", "right answer", "reference answer", "ground truth", "gold answer"),
        *("ideal answer", "预期答案", "期望答案", "标准答案", "正确答案", "参考答案", "预期结果"),
        *("期望结果", "標準答案", "正確答案", "參考答案", "答案", "answer"),
    ],
    "category": ["category", "categorie", "分类", "类别", "分類"],
    "rubric": ["rubric", "评分标准", "评分要点", "評分標準"],
}
_OTHER_ANSWER = re.compile(r"(?i)(?:answer|回答|答案) ?[:：]\s*(.+)")
_MASKED = re.compile(r"•(?:[\W]{0,2}•)+")
_TOTALS = ("total", "合计", "总计")
_ONE_TUNING_IN = 3
Cells = Mapping[str, str]  # a question's, by their columns: see Question.cells
_SHORT_DATE = re.compile(r"([0-3]?\d)([/.-])([0-3]?\d)\2(\d{4}|(?<=/)\d\d)(?: 0?0:00(?::00)?)?")
_SHORT_YEAR = re.compile(r"(?:\d\d?-)?(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)-\d\d")
_SERIAL_DATE = re.compile(r"[1-5]\d{4}")  # a spreadsheet counts days from 1900
_ASKS_DATE = re.compile(r"(?i)^when\b|\b(?:what|which) da(?:te|y)\b|什么时候|何时|哪一?天|日期")
_EUROPEAN_NUMBER = re.compile(  # 3,5 or 1.234,5 or 12 500
    r"-?(?:(?:\d+|\d{1,3}(?:[. ]\d{3})+),\d\d?|\d,\d{4,}|\d{1,3}(?: \d{3})+) ?%?"
)


class NoQuestionsError(UsageError):
    """It is not known which of a table's columns holds the questions."""

    def __init__(self, columns: list[str]) -> None:
        super().__init__(
            phrase(
                "No column is called question. Choose one of these, on the page or with "
                "--question-column: {names}. If they are garbled, choose another encoding.",
                names=listed(*(_masked(column[:40]) for column in columns)),
            )
        )
        self.columns = columns


@dataclass(frozen=True)
class QuestionFile:
    """The questions of a file or a pasted list, and what became of its columns and rows."""

    questions: tuple[Question, ...]
    masked: int  # how many mailboxes and numbers
    columns: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)  # by field
    unused: list[str] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)  # rows

    @property
    def note(self) -> Phrase | None:
        notes = []
        if self.masked:
            words = phrase("Personal data was masked: {count:,} numbers and mailboxes.")
            notes.append(words.fill(count=self.masked))
        if self.unused:
            notes.append(phrase("Columns that are not used: {names}.", names=listed(*self.unused)))
        if rows := self.left_out:
            words = phrase(
                "Rows left out, with no question or over {limit:,} characters in a cell: "
                "{count:,}, from row {first} on."
            )
            notes.append(words.fill(limit=MAX_QUESTION_CHARS, count=len(rows), first=rows[0]))
        for each in self.questions:
            if _SERIAL_DATE.fullmatch(each.expected) and _ASKS_DATE.search(each.question):
                words = phrase(
                    "“{question}” expects {expected}, which looks like a date that a spreadsheet "
                    "turned into a number. If so, write such dates like 2024-12-31."
                )
                notes.append(words.fill(question=each.question[:80], expected=each.expected))
                break
        return sentences(*notes) if notes else None


def load_set(
    file: Path, encoding: str | None = None, assigned: Mapping[str, str] | None = None
) -> tuple[QuestionSet, Phrase | None]:
    """Read a file, or the starter set of that name. Also say what may have been misread."""
    starter = STARTERS / f"{file}.csv"
    path = starter if not file.exists() and starter in STARTERS.iterdir() else file
    read = read_questions(tables.read_file(path), path.name, encoding, assigned)
    is_starter = path.resolve().parent == STARTERS.resolve()
    loaded = QuestionSet(name=file.stem, questions=read.questions, is_model_written=is_starter)
    return loaded, read.note


def read_questions(
    data: bytes, name: str, encoding: str | None = None, assigned: Mapping[str, str] | None = None
) -> QuestionFile:
    """Read a CSV, xlsx, JSON Lines or text file. Raises UsageError with the cause and a remedy.

    `assigned` gives fields their headers, where those are not the usual ones. "" is no column.
    """
    is_list = not data or Path(name).suffix.lower() == ".txt"
    if is_list and not tables.is_workbook(data):
        return read_list(tables.read_text(data, encoding), assigned)
    return _from_table(tables.read_table(data, name, _fields(assigned), encoding), assigned or {})


def read_list(text: str, assigned: Mapping[str, str] | None = None) -> QuestionFile:
    """Read one question a line, or columns pasted from a spreadsheet."""
    if assigned or tables.has_header(text, _FIELDS):
        return _from_table(tables.read_separated(text, _fields(assigned)), assigned or {})
    if "\t" not in text:
        lines = (re.sub(r"^\s*(?:\d+[.)] |\d+、|[-*•] )", "", line) for line in text.splitlines())
        return check_questions((n, {"question": q}) for n, q in enumerate(lines, 1) if q.strip())
    rows = list(filter(is_filled, split_rows(text, "\t")))
    filled = {n for _, cells in rows for n, cell in enumerate(cells, 1) if cell.strip()}
    read = check_questions((n, dict(zip(_FIELDS, cells, strict=False))) for n, cells in rows)
    unused = [f"#{n}" for n in sorted(filled) if n > len(_FIELDS)]
    return replace(read, columns=tables.read_separated(text, _FIELDS).titles, unused=unused)


def check_questions(rows: Iterable[tuple[int, Cells]], *, is_export: bool = False) -> QuestionFile:
    """Return the questions in numbered rows, with personal data masked.

    A row that cannot be asked is refused. In another program's export, it is left out.
    """
    found: dict[int, dict[str, str]] = {}
    spellings: dict[str, str] = {}  # the first spelling of each category
    left_out = []
    for number, row in rows:
        cells = dict.fromkeys(_FIELDS, "") | {n: tables.clean_cell(c) for n, c in row.items()}
        question, category = cells["question"], cells["category"]
        is_too_long = any(len(cells[name]) > MAX_QUESTION_CHARS for name in _FIELDS)
        if fold(question) in _TOTALS:
            continue
        if is_too_long or not question:
            if not is_export and (question or cells["expected"]):
                words = phrase(
                    "Row {number} needs a question, and at most {max_question_chars:,} characters "
                    "in a cell. Mend the row, or delete it."
                )
                raise UsageError(words.fill(number=number, max_question_chars=MAX_QUESTION_CHARS))
            left_out.append(number)
            continue
        cells["category"] = spellings.setdefault(fold(category).rstrip(".。"), category)
        found[number] = cells
        if len(found) > MAX_QUESTIONS:
            raise UsageError(
                phrase("A set may have {count:,} questions at most. Split it.", count=MAX_QUESTIONS)
            )
    if not found:
        raise UsageError(phrase("There are no questions in it. Add one a row."))
    orders = {order for cells in found.values() for order in _is_day_first(cells["expected"])}
    typed = [
        Question(
            **{name: cells[name] for name in ("question", "category", "rubric")},
            expected=_plain(cells["expected"], number, orders),
            answers=tuple(
                (other[1], text)
                for title, text in cells.items()
                if text and (other := _OTHER_ANSWER.fullmatch(title))
            ),
            asked_at=float(cells.get("asked_at") or 0) or None,
        )
        for number, cells in found.items()
    ]
    questions = tuple(question.masked() for question in typed)
    return QuestionFile(questions, _count_masks(questions) - _count_masks(typed), left_out=left_out)


def save_edited_set(
    store: Store,
    original: QuestionSet,
    name: str,
    rows: Sequence[Cells],
    *,
    is_new: bool,
    split: bool = False,
) -> list[QuestionSet]:
    """Check the rows and save them, with their two parts if `split`. A new name renames a set."""
    edited = original.replace(name=name, questions=check_questions(enumerate(rows, 1)).questions)
    sets = [edited, *(_split(edited) if split else ())]
    store.save_set(*sets, replacing=None if is_new else original)
    return sets


def add_rated_question(store: Store, set_name: str, wording: str, asked_at: float) -> None:
    if not wording.strip():
        raise UsageError(phrase("Write the question first. A run asks it with no conversation."))
    [question] = check_questions([(1, {"question": wording})]).questions
    store.add_question(set_name, question.replace(asked_at=asked_at))


def approved_answers(store: Store, run: Run, results: Iterable[Result]) -> dict[str, Result]:
    """Return what people scored right, by its question, where the run's set expects nothing yet."""
    asked = store.questions(run.id)
    saved = store.question_set(run.setup.set_name).questions or asked
    lacking = {each.question for each in saved if not each.expected}
    approved = (r for r in results if r.correct and r.scored_by == "person" and not r.failure)
    return {text: r for r in approved if (text := asked[r.number].question) in lacking}


def keep_as_expected(store: Store, run: Run, approved: Mapping[str, Result]) -> None:
    """Write approved answers into the run's set, which is saved if it is not. The run stays."""
    saved = store.question_set(run.setup.set_name)
    questions = list(saved.questions or store.questions(run.id))
    for place, question in enumerate(questions):
        if (result := approved.get(question.question)) and not question.expected:
            text = check_citations(store.answer(run.id, result.number, result.variant).answer, ())
            expected = re.sub("[|｜]", "/", text)[:MAX_QUESTION_CHARS]
            questions[place] = question.replace(expected=expected)
    kept = saved.replace(questions=tuple(questions))
    store.save_set(kept, replacing=saved if saved.questions else None)


def _split(whole: QuestionSet) -> list[QuestionSet]:
    """Deal a third of each category to tuning, at random. Repeats of a question stay together."""
    categories = {fold(each.question): each.category for each in whole.questions}
    if len(categories) < 2:
        raise UsageError(phrase("It takes two different questions to split a set."))
    order = sorted(categories, key=lambda t: (categories[t], hashlib.sha256(t.encode()).digest()))
    tuning = set(order[::_ONE_TUNING_IN])
    language = "zh" if is_chinese(whole.questions[0].question) else "en"
    return [
        whole.replace(
            name=f"{whole.name} · {in_language(part, language)}",
            questions=tuple(
                q for q in whole.questions if (fold(q.question) in tuning) == is_tuning
            ),
        )
        for part, is_tuning in ((phrase("deciding"), False), (phrase("tuning"), True))
    ]


def _masked(text: str) -> str:
    return Question(question=text).masked().question


def _count_masks(questions: Sequence[Question]) -> int:
    return sum(len(_MASKED.findall(cell)) for each in questions for cell in each.cells.values())


def _fields(assigned: Mapping[str, str] | None) -> tables.Fields:
    chosen = {name: [title, tables.header_name(title)] for name, title in (assigned or {}).items()}
    taken = {header for headers in chosen.values() for header in headers}
    return {
        name: [*filter(None, chosen[name])]
        if name in chosen
        else [h for h in usual if h not in taken]
        for name, usual in _FIELDS.items()
    }


def _from_table(table: tables.Table, assigned: Mapping[str, str]) -> QuestionFile:
    if not table.titles:
        return check_questions([])
    if missing := [
        title for name, title in assigned.items() if title and name not in table.headers
    ]:
        words = phrase("There is no column {name}. The columns: {names}.")
        names = listed(*(_masked(title[:40]) for title in table.titles))
        raise UsageError(words.fill(name=missing[0], names=names))
    if "question" not in table.headers:
        raise NoQuestionsError(table.titles)
    others = {title: title for title in table.unused if _OTHER_ANSWER.fullmatch(title)}
    table = replace(table, headers=table.headers | others)
    is_export = tables.header_name(table.headers["question"]) not in _FIELDS["question"]
    read = check_questions(table.by_field(table.headers).items(), is_export=is_export)
    return replace(read, columns=table.titles, headers=table.headers, unused=table.unused)


def _is_day_first(cell: str) -> set[bool]:
    """Return {True} for a date such as 13/02/2024, {False} for 02/13/2024, and else nothing."""
    date = _SHORT_DATE.fullmatch(cell)
    return {int(date[1]) > 12} if date and (int(date[1]) > 12) != (int(date[3]) > 12) else set()


def _plain(expected: str, row: int, file_orders: set[bool]) -> str:
    """Undo what a spreadsheet's locale did to a date or number. Other rows may settle the order."""
    if _EUROPEAN_NUMBER.fullmatch(expected):
        return re.sub("[. ]", "", expected).replace(",", ".")
    if match := re.fullmatch(r"-?\d(?:\.(\d+))?E([-+]\d\d)", expected):
        if int(match[2]) <= len(match[1] or ""):  # no digit was lost
            return f"{Decimal(expected):f}"
        words = phrase(
            "Row {row}: the spreadsheet shortened a number to {expected}. Format the column "
            "as text, and type the number again."
        )
        raise UsageError(words.fill(row=row, expected=expected))
    date = _SHORT_DATE.fullmatch(expected)
    if date and min(first := int(date[1]), second := int(date[3])) <= 12:
        orders = {True} if first == second else _is_day_first(expected) or file_orders
        if len(date[4]) == 4 and len(orders) == 1:
            day, month = (first, second) if orders == {True} else (second, first)
            return f"{date[4]}-{month:02}-{day:02}"
    elif not _SHORT_YEAR.fullmatch(expected):
        return re.sub(r"^(\d{4}[-/]\d\d?[-/]\d\d?)[ T]0?0:00(?::00)?$", r"\1", expected)
    words = phrase(
        "Row {row}: the date {text} can be read in two ways. Write it like 2024-12-31, or "
        "save the file as .xlsx."
    )
    raise UsageError(words.fill(row=row, text=expected))
