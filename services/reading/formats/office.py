"""The text of Word documents and PowerPoint slides, as Markdown."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from services.reading.formats.parsing import Document
from services.reading.formats.sheets import markdown_table

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_MARKS = {f"{_WORD}{tag}": " " for tag in ("tab", "br", "cr", "p")}
_MARKS[f"{_WORD}noBreakHyphen"] = "-"
_SIDE_PARTS = ("/footnotes", "/endnotes", "/header", "/footer", "/diagramData")
_WIDEST_SPAN = 63  # Word's own limit of columns


def word_text(document: Document) -> str:
    """Return the body with tracked changes accepted, then its notes, headers and footers."""
    import docx
    from docx.oxml import parse_xml

    word = docx.Document(io.BytesIO(document.body))
    levels = {style.style_id: _heading_level(style.name or "") for style in word.styles}
    blocks = list(_word_blocks(_as_shown(word.element.body), levels))
    beside = []
    for link in word.part.rels.values():
        if link.reltype.endswith(_SIDE_PARTS) and not link.is_external:
            part = _as_shown(parse_xml(link.target_part.blob))
            beside += [*_word_blocks(part, {}), _diagram_text(part)]
    return _join([*blocks, *dict.fromkeys(beside)])


def _heading_level(style_name: str) -> int:
    match = re.fullmatch(r"(?i)title|heading ([1-6])", style_name)
    return int(match[1] or 1) if match else 0


def _as_shown(root: Any) -> Any:
    """Drop deleted and hidden text, and the copy of each text box that is kept for old programs."""
    from lxml import etree

    for mark in list(root.iterfind(f".//{_WORD}r/{_WORD}rPr/{_WORD}vanish")):
        if mark.get(f"{_WORD}val") not in ("0", "false"):
            mark.getparent().getparent().clear()
    etree.strip_elements(root, _FALLBACK, f"{_WORD}moveFrom", f"{_WORD}del", f"{_WORD}rt")
    return root


def _word_blocks(parent: Any, levels: dict[str, int]) -> Iterator[str]:
    # python-docx's own paragraphs leave out tracked insertions, form fields and text boxes.
    for element in parent:
        if element.tag == f"{_WORD}tbl":
            yield markdown_table(_word_rows(element))
        elif element.tag != f"{_WORD}p":
            yield from _word_blocks(element, levels)
        elif text := _words_in(element):
            level = levels.get(_setting(element, "pPr", "pStyle") or "")
            is_item = _setting(element, "pPr", "numPr") is not None
            yield f"{'#' * level} {text}" if level else f"- {text}" if is_item else text


def _word_rows(table: Any) -> list[list[str]]:
    rows: list[list[str]] = []
    for row in _children(table, "tr"):
        cells = [""] * min(int(_setting(row, "trPr", "gridBefore") or 0), _WIDEST_SPAN)
        for cell in _children(row, "tc"):
            is_merged_down = _setting(cell, "tcPr", "vMerge") in ("", "continue")
            above = rows[-1][len(cells) :] if rows and is_merged_down else []
            span = min(int(_setting(cell, "tcPr", "gridSpan") or 1), _WIDEST_SPAN)
            cells += [above[0] if above else _words_in(cell), *[""] * (span - 1)]
        rows.append(cells)
    return rows


def _children(parent: Any, tag: str) -> Iterator[Any]:
    """Yield the children of this kind, also those that a form field wraps."""
    for child in parent:
        if child.tag == f"{_WORD}{tag}":
            yield child
        else:
            yield from _children(child, tag)


def _setting(element: Any, group: str, name: str) -> str | None:
    found = element.find(f"{_WORD}{group}/{_WORD}{name}")
    return None if found is None else found.get(f"{_WORD}val", "")


def _words_in(element: Any) -> str:
    pieces = [
        _MARKS.get(node.tag) or node.text or ""
        for node in element.iter(f"{_WORD}t", f"{_MATH}t", *_MARKS)
    ]
    return " ".join("".join(pieces).split())


def _diagram_text(part: Any) -> str:
    """Return the labels of a SmartArt diagram."""
    labels = (
        "".join(run.text or "" for run in paragraph.iter(f"{_DRAWING}t"))
        for paragraph in part.iter(f"{_DRAWING}p")
    )
    return "\n".join(filter(None, labels))


def slides_text(document: Document) -> str:
    """Return each slide that is shown, under its number and title, with its speaker notes."""
    import pptx
    from pptx.oxml import parse_xml

    sections = []
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(document.body)).slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        title_shape = slide.shapes.title
        title = " ".join(title_shape.text.split()) if title_shape is not None else ""
        blocks = list(_shape_texts(shape for shape in slide.shapes if shape != title_shape))
        for link in slide.part.rels.values():
            if link.reltype.endswith("/diagramData"):
                blocks.append(_diagram_text(parse_xml(link.target_part.blob)))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
            blocks.append(notes.text)
        if body := _join(blocks) or title:
            sections += [f"## {number}. {title}".rstrip(), body]
    return _join(sections).replace("\v", " ")  # a line break inside a paragraph


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield markdown_table(_slide_rows(shape.table))
        elif getattr(shape, "has_chart", False):
            yield from _chart_texts(shape.chart)
        else:
            yield from _shape_texts(getattr(shape, "shapes", ()))


def _slide_rows(table: Any) -> list[list[str]]:
    rows = [[cell.text for cell in row.cells] for row in table.rows]
    for top, row in enumerate(table.rows):
        for column, cell in enumerate(row.cells):
            for below in rows[top + 1 : top + cell.span_height] if cell.is_merge_origin else ():
                below[column] = cell.text
    return rows


def _chart_texts(chart: Any) -> Iterator[str]:
    if chart.has_title and chart.chart_title.has_text_frame:
        yield chart.chart_title.text_frame.text
    try:
        plots = [(list(plot.categories), list(plot.series)) for plot in chart.plots]
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart
        return
    for categories, all_series in plots:
        rows = [["", *categories]]
        for series in all_series:
            rows.append([series.name, *("" if v is None else f"{v:.15g}" for v in series.values)])
        yield markdown_table(rows)


def _join(blocks: Iterable[str]) -> str:
    return "\n\n".join(block.strip() for block in blocks if block.strip())
