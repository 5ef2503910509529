"""The text of PowerPoint slides, as Markdown."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import pptx

from services.reading.formats import raised
from services.reading.formats.list_numbers import ListNumbers
from services.reading.formats.parsing import Document
from services.reading.formats.sheets import Limits, markdown_table
from services.reading.formats.word import part_text


def slides_text(document: Document) -> str:
    """Return each slide that is shown, under its number and title, with its speaker notes."""
    sections = []
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(document.body)).slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        for run in slide.element.xpath(".//a:r[a:rPr/@baseline != '0']"):
            run.text = raised(run.text, is_low=run.rPr.get("baseline").startswith("-"))
        title_shape = slide.shapes.title
        title = " ".join(title_shape.text.split()) if title_shape is not None else ""
        blocks = list(_shape_texts(shape for shape in slide.shapes if shape != title_shape))
        for link in slide.part.rels.values():
            if link.reltype.endswith("/diagramData"):
                diagram = io.BytesIO(link.target_part.blob)
                blocks.append(part_text(diagram, Limits(document.name), {}, ListNumbers()))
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
            for below in rows[top : top + cell.span_height] if cell.is_merge_origin else ():
                below[column : column + cell.span_width] = [cell.text] * cell.span_width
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
