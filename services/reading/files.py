"""From a file that a user brings to its text."""

from collections.abc import Callable
from pathlib import Path, PurePath
from urllib.parse import quote

from services.common.threads.stopping import Stop
from services.reading.formats.parsing import Document, check_size, parse
from services.reading.formats.workers import FILES
from services.reading.problems import ReadError
from services.records import Page

FILE_TIMEOUT_S = 60
OFFICE_MB = 50
_UNPACKED_MB, _UNPACKED_XML_MB = 200, 50
_CONTENT_TYPES = {
    ".md": "text/markdown",
    ".markdown": "text/markdown",
    ".txt": "text/plain",
    ".html": "text/html",
    ".htm": "text/html",
    ".pdf": "text/plain",  # a real PDF is known by its first bytes
}
_OFFICE_SUFFIXES = (".docx", ".xlsx", ".pptx")
DOCUMENT_SUFFIXES = (*_CONTENT_TYPES, *_OFFICE_SUFFIXES, ".csv", ".tsv")
_SAVE_AS = dict.fromkeys((".doc", ".docm", ".rtf", ".odt", ".wps", ".pages"), "docx")
_SAVE_AS |= dict.fromkeys((".xls", ".xlsm", ".xlsb", ".ods", ".et", ".numbers"), "xlsx")
_SAVE_AS |= dict.fromkeys((".ppt", ".pptm", ".ppsx", ".odp", ".dps", ".key"), "pptx")
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # both old Office files and encrypted new ones


def is_clutter(name: str) -> bool:
    """Tell whether a file or folder is hidden, or was left by Office or the system."""
    leftovers = ("thumbs.db", "desktop.ini", "__macosx")
    return name.startswith((".", "~$")) or name.lower() in leftovers


def type_refusal(name: str) -> ReadError:
    """Return the error for a file whose type cannot be read."""
    if better := _SAVE_AS.get(PurePath(name).suffix.lower()):
        return ReadError.for_file("other_format", name, better)
    return ReadError.for_file("unsupported", name)


def read_file(path: Path, name: str = "") -> Page:
    """Return the text of a document on disk. Errors call it by `name`, if that is given."""
    name = name or path.name
    try:
        with path.open("rb") as file:
            start = file.read(1024)
            _check_type_and_size(name, path.stat().st_size, start)
            body = start + file.read()
    except OSError as error:
        raise ReadError.because("file", name, error.strerror) from None
    return read_document(name, body).replace(url=path.absolute().as_uri())


def read_document(name: str, body: bytes) -> Page:
    """Return the text of a file of this name, or raise a ReadError with the cause."""
    _check_type_and_size(name, len(body), body)
    path = PurePath(name)
    content_type = _CONTENT_TYPES.get(path.suffix.lower(), "")
    document = Document(f"file:{quote(name, errors='replace')}", name, content_type, body)
    parser = parse if content_type else _parse_own_format
    try:
        page = FILES.parse(document, Stop(timeout_s=FILE_TIMEOUT_S), parser)
    except TimeoutError:
        raise ReadError.because("slow", name) from None
    except ReadError as error:
        if error.code in ("damaged", "scanned", "empty", "binary") and content_type:
            raise ReadError.for_file(error.code, name) from None
        raise
    return page.replace(title=page.title or path.stem)


def _check_type_and_size(name: str, size: int, start: bytes) -> None:
    path = PurePath(name)
    if path.suffix.lower() not in DOCUMENT_SUFFIXES or path.name.startswith("~$"):
        raise type_refusal(name)
    if path.suffix.lower() not in _OFFICE_SUFFIXES:
        check_size(size, start, name)
    elif size > OFFICE_MB * 2**20:
        raise ReadError.because("too_large", name, OFFICE_MB)


def _parse_own_format(document: Document) -> Page:
    """Runs in a worker. The title inside a file is mostly its template's, so is unused."""
    suffix = PurePath(document.name).suffix.lower()
    if not document.body:
        raise ReadError.for_file("empty", document.name)
    if document.body.startswith(_COMPOUND_FILE):
        raise ReadError.for_file("locked", document.name, suffix[1:])
    try:
        if suffix in _OFFICE_SUFFIXES:
            _check_unpacked_size(document)
        text = _reader_of(suffix)(document).strip()
    except ReadError:
        raise
    except Exception as error:  # parsers fail in every way on broken files
        raise ReadError.for_file("damaged", document.name) from error
    if not text:
        raise ReadError.for_file("empty", document.name)
    return Page(url=document.url, text=text)


def _reader_of(suffix: str) -> Callable[[Document], str]:
    if suffix == ".docx":
        from services.reading.formats.word import word_text

        return word_text
    if suffix == ".pptx":
        from services.reading.formats.slides import slides_text

        return slides_text
    from services.reading.formats import sheets

    return sheets.workbook_text if suffix == ".xlsx" else sheets.csv_text


def _check_unpacked_size(document: Document) -> None:
    from services.reading.rows import unpacked_size

    for parts, limit_mb in ((".xml", ".rels"), _UNPACKED_XML_MB), ("", _UNPACKED_MB):
        if unpacked_size(document.body, parts) > limit_mb * 2**20:
            raise ReadError.for_file("unpacked", document.name, limit_mb)
