"""The cells of an xlsx workbook: read as their author saw them, and written as plain text."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from services.errors import UsageError
from services.locales import phrase
from services.reading.cells import as_shown
from services.reading.sheets import repeat_merged

MAX_BYTES = 10 * 2**20
MAX_COLUMNS = 100
_MAX_UNPACKED_BYTES = 10 * MAX_BYTES
_WRAPPED = Alignment(wrap_text=True, vertical="top")

Row = tuple[int, list[str]]  # its number in the file, and its cells


def too_large() -> UsageError:
    return UsageError(
        phrase("A file may have 20,000 filled rows, 100 columns and 10 MB at most. Split it.")
    )


class Sheet:
    """Read as a stream, so that a workbook costs no more memory than the rows that are kept."""

    def __init__(self, sheet: Any, archive: zipfile.ZipFile) -> None:
        self._sheet, self._archive, self.title = sheet, archive, sheet.title
        sheet.reset_dimensions()  # some programs state a wrong size

    def rows(self) -> Iterator[Row]:
        """Yield the rows that hold something. A cell that is merged downwards is in each."""
        xml = self._archive.read(self._sheet._worksheet_path)  # the only list of its merged cells
        for number, cells in enumerate(repeat_merged(self._every_row(), xml), 1):
            if any(cells):
                yield number, cells

    def _every_row(self) -> Iterator[list[str]]:
        blank = None  # one object stands for all the rows of a gap, which may be a million long
        for row in self._sheet.iter_rows(max_col=MAX_COLUMNS + 1):
            if row is blank or all(cell.value is None for cell in row):
                blank = row
                yield []
            else:
                yield [_shown(cell) for cell in row]


@contextmanager
def open_sheets(data: bytes) -> Iterator[list[Sheet]]:
    """Yield the visible sheets. Whatever goes wrong in reading them becomes a UsageError."""
    if len(data) > MAX_BYTES:
        raise too_large()
    if not data.startswith(b"PK"):
        raise UsageError(
            phrase("This is an old or password-protected workbook. Save it as plain .xlsx or CSV.")
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise too_large()
            with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
                yield [Sheet(s, archive) for s in book.worksheets if s.sheet_state == "visible"]
    except UsageError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each raise their own
        raise UsageError(
            phrase("The file is not a readable workbook. Save it again as .xlsx or CSV.")
        ) from None


def _shown(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":
        return ""
    shown = as_shown(cell.value, cell.number_format or "General").replace("_x000D_", "")
    is_month = cell.is_date and re.fullmatch(r"\d{4}-\d\d", shown)
    return f"{cell.value:%B %Y}" if is_month else shown  # 2022-06 would be matched as a range


def write_header(sheet: Any, widths: dict[str, int]) -> None:
    """Begin a write-only sheet with these columns."""
    sheet.freeze_panes = "A2"
    for column, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    cells = [_text_cell(sheet, name) for name in widths]
    for cell in cells:
        cell.font = Font(bold=True)
    sheet.append(cells)


def write_row(sheet: Any, values: Sequence[Any], *, wrap: bool = False) -> None:
    sheet.append([_text_cell(sheet, v, wrap=wrap) if isinstance(v, str) else v for v in values])


def _text_cell(sheet: Any, text: str, *, wrap: bool = False) -> Any:
    cell = WriteOnlyCell(sheet, re.sub("[\ufffe\uffff]", "", ILLEGAL_CHARACTERS_RE.sub("", text)))
    cell.data_type = "s"  # or =... would become a formula
    if wrap:
        cell.alignment = _WRAPPED
    return cell
