"""Writes xlsx workbooks, in which text is always plain text."""

import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

_WRAPPED = Alignment(wrap_text=True, vertical="top")


class Sheet(NamedTuple):
    title: str
    widths: Mapping[str, int]  # of the columns, by their header
    rows: Iterable[Iterable[Any]]
    wrap: bool = False
    choices: Mapping[str, Sequence[str]] = {}  # what a column's cells offer, by its header


def write_workbook(*sheets: Sheet) -> bytes:
    """Only one row at a time is held in memory."""
    book = Workbook(write_only=True)
    for title, widths, rows, wrap, choices in sheets:
        sheet, header = book.create_sheet(title), []
        for number, (name, width) in enumerate(widths.items(), 1):
            sheet.freeze_panes, column = "A2", get_column_letter(number)
            sheet.column_dimensions[column].width = width
            header.append(cell := _cell(sheet, name))
            cell.font = Font(bold=True)
            if offered := ",".join(choices.get(name, ())):
                cells = f"{column}2:{column}1048576"
                sheet.data_validations.append(DataValidation("list", f'"{offered}"', sqref=cells))
        if header:
            sheet.append(header)
        for row in rows:
            sheet.append([_cell(sheet, value, wrap=wrap) for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _cell(sheet: Any, value: Any, *, wrap: bool = False) -> Any:
    if not isinstance(value, str):
        return None if value == math.inf else value
    cell = WriteOnlyCell(sheet, re.sub("[\ufffe\uffff]", "", ILLEGAL_CHARACTERS_RE.sub("", value)))
    cell.data_type = "s"  # or =... would become a formula
    if wrap:
        cell.alignment = _WRAPPED
    return cell
