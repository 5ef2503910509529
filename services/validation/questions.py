"""Reads question sets from files and pasted lists, as people really save them."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from services.answering.run import MAX_QUESTION_CHARS
from services.errors import UsageError
from services.locales import phrase
from services.text import decode, fold
from services.validation.records import Question, QuestionSet

MAX_QUESTIONS = 5000
MAX_BYTES = 10 * 2**20
STARTERS = Path(__file__).parent / "starters"
_MAX_UNPACKED_BYTES = 10 * MAX_BYTES
_MAX_ROWS, _MAX_COLUMNS, _TITLE_ROWS = 4 * MAX_QUESTIONS, 100, 30
# Each field and its headers. Where a file has several, the earlier one wins.
_HEADERS = {
    "question": ["question", "问题", "题目", "query"],
    "expected": [
        "expected",
        "expected answer",
        "预期答案",
        "标准答案",
        "参考答案",
        "答案",
        "answer",
    ],
    "category": ["category", "categorie", "分类", "类别"],
}
_SHORT_DATE = re.compile(r"([0-3]?\d)([/.-])([0-3]?\d)\2(\d{4}|(?<=/)\d\d)(?: 0?0:00(?::00)?)?")
_SHORT_YEAR = re.compile(r"(?:\d\d?-)?(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)-\d\d")
_EUROPEAN_NUMBER = re.compile(  # 3,5 or 1.234,5 or 12 500
    r"-?(?:(?:\d+|\d{1,3}(?:[. ]\d{3})+),\d\d?|\d,\d{4,}|\d{1,3}(?: \d{3})+) ?%?"
)
Rows = Sequence[Sequence[str]]


def load_set(file: Path, encoding: str | None = None) -> QuestionSet:
    """Read a file, or the starter set of that name."""
    is_starter = not file.exists() and str(file) in {path.stem for path in STARTERS.iterdir()}
    path = STARTERS / f"{file}.csv" if is_starter else file
    try:
        with path.open("rb") as opened:
            questions = read_questions(opened.read(MAX_BYTES + 1), path.name, encoding)
    except OSError as error:
        raise UsageError(
            phrase("Could not read {file}: {strerror}.", file=file, strerror=error.strerror)
        ) from None
    is_starter = path.resolve().parent == STARTERS.resolve()
    return QuestionSet(name=file.stem, questions=tuple(questions), is_model_written=is_starter)


def read_questions(data: bytes, name: str, encoding: str | None = None) -> list[Question]:
    """Read a CSV, xlsx, JSON Lines or text file. Raises UsageError with the cause and the cure."""
    if len(data) > MAX_BYTES:
        raise _too_large()
    if data.startswith(b"PK\x03\x04"):
        return _from_table(_read_workbook(data))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError(
            phrase("This is an old or password-protected workbook. Save it as plain .xlsx or CSV.")
        )
    try:
        text = data.decode(encoding) if encoding else decode(data)
    except (LookupError, UnicodeError):
        text = ""
    if data and (not text or "\0" in text):
        raise UsageError(
            phrase(
                "The file is not text in that encoding. Choose another encoding, or save it as "
                "UTF-8."
            )
        )
    text = re.sub("\r\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")
    text = re.sub(r"\A```\w*\n|\n```\n*\Z", "\n", text)  # as copied from a chat
    suffix = Path(name).suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _from_table(_read_json(text))
    return read_list(text) if suffix == ".txt" or not text else _from_table(_read_csv(text))


def read_list(text: str) -> list[Question]:
    """Read one question a line, or columns pasted from a spreadsheet."""
    if _find_header(rows := _read_csv(text)):
        return _from_table(rows)
    lines = [re.sub(r"^\s*(?:\d+[.)] |\d+、|[-*•] )", "", line) for line in text.splitlines()]
    return check_questions(_split(text, "\t") if "\t" in text else ([line] for line in lines))


def check_questions(rows: Iterable[Sequence[str]], first_row: int = 1) -> list[Question]:
    """Return the questions in rows of question, expected and category, without the blank rows."""
    found: dict[int, list[str]] = {}
    spellings: dict[str, str] = {}  # of each category, the first
    for number, row in enumerate(rows, first_row):
        cells = [_clean(cell) for cell in (*row, "", "")[:3]]
        if not any(cells[:2]) or fold(cells[0]) in ("total", "合计", "总计"):
            continue
        if not cells[0] or max(map(len, cells)) > MAX_QUESTION_CHARS:
            raise UsageError(
                phrase(
                    "Row {number} needs a question, and at most {max_question_chars:,} characters "
                    "in a cell. Mend the row, or delete it.",
                    number=number,
                    max_question_chars=MAX_QUESTION_CHARS,
                )
            )
        cells[2] = spellings.setdefault(fold(cells[2]).rstrip(".。"), cells[2])
        found[number] = cells
        if len(found) > MAX_QUESTIONS:
            raise _too_large()
    if not found:
        raise UsageError(phrase("There are no questions in it. Add one a row."))
    dates = [match for cells in found.values() if (match := _SHORT_DATE.fullmatch(cells[1]))]
    orders = {int(d[1]) > 12 for d in dates if (int(d[1]) > 12) != (int(d[3]) > 12)}
    return [
        Question(question=question, expected=_plain(expected, number, orders), category=category)
        for number, (question, expected, category) in found.items()
    ]


def _clean(cell: str) -> str:
    cell = re.sub("[\xa0\u202f]", " ", cell.encode("utf-8", "replace").decode("utf-8"))
    return re.sub("[\0-\b\x0e-\x1f\u200b]", "", cell).strip()


def _plain(expected: str, row: int, day_first: set[bool]) -> str:
    """Undo what a spreadsheet's locale did to a date or number. Other rows may settle the order."""
    if _EUROPEAN_NUMBER.fullmatch(expected):
        return re.sub("[. ]", "", expected).replace(",", ".")
    if match := re.fullmatch(r"-?\d(?:\.(\d+))?E([-+]\d\d)", expected):
        if int(match[2]) <= len(match[1] or ""):  # no digit was lost
            return f"{Decimal(expected):f}"
        raise UsageError(
            phrase(
                "Row {row}: the spreadsheet shortened a number to {expected}. Format the column "
                "as text, and type the number again.",
                row=row,
                expected=expected,
            )
        )
    if _SHORT_YEAR.fullmatch(expected):
        raise _ambiguous_date(expected, row)
    match = _SHORT_DATE.fullmatch(expected)
    if not match or min(int(match[1]), int(match[3])) > 12:
        return re.sub(r"^(\d{4}[-/]\d\d?[-/]\d\d?)[ T]0?0:00(?::00)?$", r"\1", expected)
    low, high = sorted((int(match[1]), int(match[3])))
    if len(match[4]) < 4 or (low != high <= 12 and len(day_first) != 1):
        raise _ambiguous_date(expected, row)
    month, day = (low, high) if high > 12 else (int(match[1]), int(match[3]))
    if high <= 12 and day_first == {True}:
        month, day = day, month
    return f"{match[4]}-{month:02}-{day:02}"


def _header_name(cell: str) -> str:
    return re.sub(r"\(.*\)$", "", fold(cell[:80]).replace("_", " ")).strip(' *:"').removesuffix("s")


def _find_header(rows: Rows) -> tuple[int, int] | None:
    """Return the number of known headers and the index of the row that has the most."""
    known = {name for names in _HEADERS.values() for name in names}
    named = [set(map(_header_name, row)) for row in rows[:_TITLE_ROWS]]
    headers = [(len(n & known), i) for i, n in enumerate(named) if n & set(_HEADERS["question"])]
    return max(headers, key=lambda header: header[0], default=None)


def _from_table(rows: Rows) -> list[Question]:
    if not (found := _find_header(rows)):
        raise UsageError(
            phrase(
                "No column is called question. Add a header row: question, expected, category. If "
                "the headers are there, choose another encoding."
            )
        )
    header, body = rows[found[1]], rows[found[1] + 1 :]
    names, columns = list(map(_header_name, header)), []
    for accepted in _HEADERS.values():
        name = next((name for name in accepted if name in names), None)
        if name and names.count(name) > 1:
            raise UsageError(
                phrase("Two columns are called {name}. Rename or delete one.", name=name)
            )
        columns.append(names.index(name) if name else None)
    cells = (
        [row[i] if i is not None and i < len(row) and row != header else "" for i in columns]
        for row in body
    )
    return check_questions(cells, first_row=found[1] + 2)


def _read_csv(text: str) -> Rows:
    """Split by the separator that reveals the header. One column may hold bare commas."""
    head = text[:100_000].split("\n")[:_TITLE_ROWS]
    headers = {sep: _find_header([line.split(sep) for line in head]) for sep in "\x1f,;\t，"}
    separator = max(headers, key=lambda sep: (headers[sep] or (0,))[0])
    if not headers[separator]:
        return []
    rows = _split(text, separator)
    if header := _find_header(rows):
        width = len(rows[header[1]])
        for number, row in enumerate(rows[header[1] :], header[1] + 1):
            if any(cell.strip() for cell in row[width:]):
                raise UsageError(
                    phrase(
                        "Row {number} has more cells than the header. Put double quotes around "
                        "text that holds the separator, or save the file as .xlsx.",
                        number=number,
                    )
                )
    return rows


def _split(text: str, separator: str) -> Rows:
    try:
        table = pd.read_csv(
            io.StringIO(text.rstrip(f"\n {separator}")),
            sep=separator,
            names=range(_MAX_COLUMNS),
            dtype=object,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            engine="python",  # it tells a missing cell from an empty one
            nrows=_MAX_ROWS + 1,
        )
    except ValueError as error:
        if "fields in line" in str(error):
            raise _too_large() from None
        raise UsageError(
            phrase(
                'A double quote is not closed, or is not doubled ("") inside a quoted cell. '
                "Mend it, or save the file as .xlsx."
            )
        ) from None
    if len(table) > _MAX_ROWS:
        raise _too_large()
    return [[cell for cell in row if isinstance(cell, str)] for row in table.to_numpy()]


def _read_json(text: str) -> Rows:
    rows = [list(_HEADERS)]
    for number, line in enumerate([text] if text.lstrip()[:1] == "[" else text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            parsed = json.loads(line, parse_float=str, parse_int=str)
            for item in parsed if isinstance(parsed, list) else [parsed]:
                cells = {_header_name(key): value for key, value in item.items()}
                row = [next((cells[n] for n in ns if n in cells), "") for ns in _HEADERS.values()]
                rows.append(list(map(_json_text, row)))
                if not rows[-1][0] and any(cells.values()):
                    raise ValueError
        except (ValueError, AttributeError, TypeError, RecursionError):
            raise UsageError(
                phrase(
                    'Line {number} is not like {{"question": "...", "expected": "..."}}. Write one '
                    "such object on each line.",
                    number=number,
                )
            ) from None
        if len(rows) > _MAX_ROWS:
            raise _too_large()
    return rows


def _json_text(value: Any) -> str:
    if isinstance(value, dict):
        raise TypeError
    if isinstance(value, list):
        return "|".join(map(_json_text, value))
    return "" if value is None or value != value else str(value)


def _read_workbook(data: bytes) -> Rows:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise _too_large()
        with pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as file:
            visible = [sheet for sheet in file.book.worksheets if sheet.sheet_state == "visible"]
            sheets = [s for s in visible if _find_header(_read_sheet(s, _TITLE_ROWS))]
            if len(sheets) > 1:
                names = ", ".join(sheet.title for sheet in sheets)
                raise UsageError(
                    phrase(
                        "Several sheets have questions: {names}. Keep one, or hide the others.",
                        names=names,
                    )
                )
            return _read_sheet(sheets[0], _MAX_ROWS) if sheets else []
    except UsageError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each raise their own
        raise UsageError(
            phrase("The file is not a readable workbook. Save it again as .xlsx or CSV.")
        ) from None


def _read_sheet(sheet: Any, max_rows: int) -> Rows:
    # Cell by cell, because a data frame forgets that 0.79 was typed and shown as 79%.
    rows = sheet.iter_rows(max_row=max_rows, max_col=_MAX_COLUMNS)
    return [[_shown(cell) for cell in row] for row in rows]


def _shown(cell: Any) -> str:
    """Return a cell as its author meant it: 1月3日 has no year, though the workbook stores one."""
    if (value := cell.value) is None or cell.data_type == "e":
        return ""
    style = re.sub(r'\[.*?\]|".*?"', "", cell.number_format or "").lower()
    if isinstance(value, date):
        if isinstance(value, datetime) and value.time() != time():
            return f"{value:%Y-%m-%d %H:%M}"
        if "d" in style and "y" not in style:
            return f"{value.month}月{value.day}日"
        return (
            f"{value.year}年{value.month}月" if "y" in style and "d" not in style else f"{value:%F}"
        )
    if isinstance(value, time):
        return f"{value.hour}:{value.minute:02}"
    if type(value) in (int, float):
        if "%" in style:
            return f"{value * 100:.12g}%"
        return f"{value:.15g}".zfill(len(style) if set(style) == {"0"} else 0)
    return str(value).replace("_x000D_", "")


def _ambiguous_date(text: str, row: int) -> UsageError:
    return UsageError(
        phrase(
            "Row {row}: the date {text} can be read in two ways. Write it like 2024-12-31, or "
            "save the file as .xlsx.",
            row=row,
            text=text,
        )
    )


def _too_large() -> UsageError:
    return UsageError(
        phrase(
            "A question set may have {max_questions:,} questions, 100 columns and 10 MB at most. "
            "Split it.",
            max_questions=MAX_QUESTIONS,
        )
    )
