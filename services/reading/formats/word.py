"""The text of a Word document, as Markdown.

No library tried gives the numbers that Word shows, such as 第三条 or 4.2(a), together with
superscripts and tracked changes. The XML is read as a stream, so memory follows the text.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from lxml import etree

from services.reading.formats import raised
from services.reading.formats.list_numbers import ListNumbers
from services.reading.formats.parsing import Document
from services.reading.formats.sheets import Limits, markdown_table

_SIDE_PARTS = ("footnotes", "endnotes", "header", "footer", "diagramData")
# Tags are known by their local names, which the usual format shares with Strict.
_TEXT = {"r", "p", "tc", "tr", "tbl", "sup", "den", "num"}
_DEFINITIONS = {"style", "abstractNum", "lvl", "num", "lvlOverride"}
# Deleted text, earlier formatting, readings over characters, and copies kept for old programs.
_NOT_SHOWN = re.compile(r"del|moveFrom|\w+PrChange|rt|Fallback")
_MARKS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_OFF = ("0", "false", "off")
_WIDEST_SPAN = 63  # Word's own limit of columns
Settings = dict[str, str]


@dataclass(slots=True)
class _Element:
    tag: str
    parent: Any
    settings: Settings  # its attributes, and the value of each property inside it
    parts: list[Any] = field(default_factory=list)


def word_text(document: Document) -> str:
    """Return the body with tracked changes accepted, then its notes, headers and footers."""
    archive = zipfile.ZipFile(io.BytesIO(document.body))
    body = next(name for kind, name in _related(archive, "") if kind == "officeDocument")
    related = list(_related(archive, body))
    styles: dict[str, Settings] = {}
    numbers = ListNumbers()
    for kind, name in related:
        if kind in ("styles", "numbering"):
            _define(archive.open(name), styles, numbers)
    beside = dict.fromkeys(name for kind, name in related if kind in _SIDE_PARTS)
    limits = Limits(document.name)
    texts = [part_text(archive.open(name), limits, styles, numbers) for name in (body, *beside)]
    return "\n\n".join(filter(None, dict.fromkeys(texts)))


def _related(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the name of each part that this one refers to."""
    folder, name = posixpath.split(part)
    names = set(archive.namelist())
    if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) in names:
        for link in _elements(archive.open(listing), {"Relationship"}):
            target = posixpath.normpath(posixpath.join("/", folder, link.settings["Target"]))[1:]
            if target in names:
                yield posixpath.basename(link.settings["Type"]), target


def _elements(xml: IO[bytes], tags: set[str]) -> Iterator[_Element]:
    """Yield each element of these kinds as it ends, with the text that is directly in it."""
    current, hidden = _Element("", None, {}), 0
    options = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
    for event, node in etree.iterparse(xml, ("start", "end"), **options):
        tag, is_start = node.tag.rpartition("}")[2], event == "start"
        if hidden or _NOT_SHOWN.fullmatch(tag):
            current.settings["del"] = ""
            hidden += 1 if is_start else -1
        elif is_start:
            attributes = {name.rpartition("}")[2]: value for name, value in node.items()}
            if tag in tags:
                current = _Element(tag, current, attributes)
            else:
                current.settings[tag] = attributes.get("val", "")
        elif tag in tags:
            yield current
            current = current.parent
        elif text := node.text if tag == "t" else _MARKS.get(tag):
            current.parts.append(text)
        if not is_start and node.getprevious() is not None:
            del node.getparent()[0]


def _define(xml: IO[bytes], styles: dict[str, Settings], numbers: ListNumbers) -> None:
    for element in _elements(xml, _DEFINITIONS):
        settings, levels = element.settings, [p for p in element.parts if isinstance(p, dict)]
        if element.tag == "style":
            styles[settings.get("styleId", "")] = settings
        elif element.tag == "abstractNum":
            numbers.define(settings, levels)
        elif element.tag == "num":
            numbers.add_list(settings, levels)
        else:  # a level, or what one list changes about it
            element.parent.parts.append((levels[0] if levels else {}) | settings)


def _with_style(settings: Settings, styles: dict[str, Settings]) -> Settings:
    """Add what the element's style says, and the styles that this is based on."""
    name = settings.get("pStyle") or settings.get("rStyle")
    for _ in range(10):  # a broken file may have a circle
        if not (style := styles.get(name or "")):
            break
        settings, name = style | settings, style.get("basedOn")
    return settings


def part_text(
    xml: IO[bytes], limits: Limits, styles: dict[str, Settings], numbers: ListNumbers
) -> str:
    """Return the paragraphs and tables of one part. A SmartArt diagram is such a part too."""
    blocks: list[str] = []
    for element in _elements(xml, _TEXT):
        tag, parts, outer = element.tag, element.parts, element.parent.parts
        settings = _with_style(element.settings, styles)
        is_nested = bool(element.parent.parent)  # in a cell or a text box
        if tag == "tr":
            outer.append(row := _row(parts, settings, outer[-1] if outer else []))
            limits.add(rows=1, cells=len(row) - len(parts), chars=sum(map(len, row)))
        elif tag == "tc":
            limits.add(cells=1)
            outer.append(("".join(parts), settings))
        elif tag == "tbl" and is_nested:
            outer.append("; ".join(" ".join(dict.fromkeys(row)) for row in parts))
        elif tag == "tbl":
            blocks += filter(None, [markdown_table(parts)])
        elif tag != "p":
            outer += filter(None, [_run(tag, "".join(parts), settings)])
        elif text := _paragraph(parts, settings, numbers, is_nested):
            limits.add(chars=0 if is_nested else len(text))
            (outer if is_nested else blocks).append(text)
    return "\n\n".join(blocks)


def _run(tag: str, text: str, settings: Settings) -> str:
    if settings.get("vanish", "0") not in _OFF:
        return ""
    if (place := settings.get("vertAlign", tag)[:3]) in ("sup", "sub"):
        return raised(text, is_low=place == "sub")
    if tag in ("num", "den"):  # the halves of a fraction
        return ("/" if tag == "den" else "") + (text if text.isalnum() else f"({text})")
    return text


def _paragraph(parts: list[str], settings: Settings, numbers: ListNumbers, is_nested: bool) -> str:
    text = " ".join("".join(parts).split())
    if not text and "del" in settings:
        return ""
    label = numbers.next_label(settings)  # an empty item takes a number too
    if is_nested:
        return text and f" {label} {text} "
    heading = re.fullmatch(r"(?i)title|heading ([1-6])", settings.get("name", ""))
    hashes = "#" * int(heading[1] or 1) if heading else ""
    return text and " ".join(filter(None, (hashes, label, text)))


def _row(cells: list[tuple[str, Settings]], settings: Settings, above: list[str]) -> list[str]:
    """A merged cell is repeated in each row and column that it covers."""
    row = [""] * min(int(settings.get("gridBefore") or 0), _WIDEST_SPAN)
    for text, cell in cells:
        if cell.get("vMerge") in ("", "continue") and len(row) < len(above):
            text = above[len(row)]
        elif cell.get("hMerge") in ("", "continue") and row:
            text = row[-1]
        span = min(int(cell.get("gridSpan") or 1), _WIDEST_SPAN)
        row += [text] * (span if len(cells) > 1 else 1)  # alone in its row, it is a title
    return row
