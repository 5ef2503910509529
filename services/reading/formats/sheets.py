"""The text of workbooks and CSV files, as Markdown tables."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from services.reading.file_problems import refusal
from services.reading.formats.parsing import Document
from services.reading.rows import (
    OpenQuoteError,
    decode_table,
    plain_lines,
    repeat_merged,
    shown_rows,
    split_rows,
)

MAX_ROWS, MAX_CELLS, MAX_CHARS = 50_000, 500_000, 10_000_000
_TOP_ROWS = 30  # where the header and the separator are looked for
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Return a table without its empty rows and columns. Titles above the header become text."""
    rows = [[" ".join(cell.split()).replace("|", "¦") for cell in row] for row in rows]
    rows = [row for row in rows if any(row)]
    if not rows:
        return ""
    filled = [sum(map(bool, row)) for row in rows[:_TOP_ROWS]]
    # A header's first cell is often empty, so one label over two columns can be a header.
    top = next(
        number
        for number, count in enumerate(filled)
        if count > max(filled) / 2 or (max(filled) == 2 and not rows[number][0])
    )
    titles = [" ".join(filter(None, row)) for row in rows[:top]]
    used = sorted({column for row in rows[top:] for column, cell in enumerate(row) if cell})
    lines = [f"| {' | '.join(row[c] for c in used if c < len(row))} |" for row in rows[top:]]
    lines.insert(1, "|" + " --- |" * len(used))
    return "\n\n".join([*titles, "\n".join(lines)])


class _Room:
    """Counts what one file has yielded, and refuses the file at a limit."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._left = {"rows": MAX_ROWS, "cells": MAX_CELLS, "chars": MAX_CHARS}
        self._limits = dict(self._left)

    def spend(self, unit: str, count: int) -> None:
        self._left[unit] -= count
        if self._left[unit] < 0:
            raise refusal(unit, self._name, self._limits[unit])

    def take(self, rows: Iterable[list[str]]) -> list[list[str]]:
        kept = []
        for row in rows:
            while row and not row[-1]:
                row.pop()
            if row:
                self.spend("rows", 1)
                self.spend("cells", len(row))
                self.spend("chars", sum(map(len, row)))
                kept.append(row)
        return kept


def workbook_text(document: Document) -> str:
    """Return each visible sheet under its name."""
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(io.BytesIO(document.body))
    # Counting tags refuses a huge workbook at once; openpyxl would take seconds to get that far.
    estimate = _Room(document.name)
    for part in archive.namelist():
        if part.startswith("xl/worksheets/"):
            xml = archive.read(part)
            estimate.spend("rows", xml.count(b"</c></row>"))
            estimate.spend("cells", xml.count(b"</c>"))

    room, sections = _Room(document.name), []
    book = load_workbook(io.BytesIO(document.body), read_only=True, data_only=True)
    formulas = None
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        xml = archive.read(sheet._worksheet_path)  # a streamed sheet does not tell its merged cells
        rows = shown_rows(sheet)
        if _UNCALCULATED.search(xml):  # written by a program, and never opened in a spreadsheet
            formulas = formulas or load_workbook(io.BytesIO(document.body), read_only=True)
            rows = _fill_gaps(rows, shown_rows(formulas[sheet.title]))
        if table := markdown_table(room.take(repeat_merged(rows, xml))):
            sections += [f"## {sheet.title}", table]
    return "\n\n".join(sections)


def _fill_gaps(rows: Iterable[list[str]], others: Iterable[list[str]]) -> Iterator[list[str]]:
    for row, other in zip(rows, others, strict=True):
        yield [cell or formula for cell, formula in zip(row, other, strict=True)]


def csv_text(document: Document) -> str:
    text = plain_lines(decode_table(document.body))
    if not text or "\0" in text:
        raise refusal("binary", document.name)
    if stated := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        separator, text = stated[1], text[stated.end() :]
    else:
        separator = max("\t;,|，", key=lambda candidate: _fit(text[:100_000], candidate))
    rows = (cells for _, cells in split_rows(text, separator))
    try:
        return markdown_table(_Room(document.name).take(rows))
    except OpenQuoteError as error:
        raise refusal("quote", document.name, error.line) from None


def _fit(start: str, separator: str) -> tuple[int, int]:
    """Return how many of the first rows this separator splits alike, and into how many cells."""
    widths = Counter[int]()
    with suppress(OpenQuoteError):  # the wrong separator, or a cell that `start` cuts off
        for _, cells in islice(split_rows(start, separator), _TOP_ROWS):
            widths[len(cells)] += 1
    return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
