"""Documents on disk: the folder in FOOTNOTE_FOLDER, or else Footnote's own manual."""

import logging
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from services.errors import FootnoteError, UsageError
from services.locales import phrase
from services.reading import ReadError, read_file
from services.reading.ranking import ASKS_FOR_NUMBER
from services.records import Page, SearchRequest
from services.retrieval.providers import Hit, Reply
from services.settings import APP_ROOT, Settings
from services.text import CJK, is_chinese
from services.text.passages import split_passages
from services.text.rarity import rarity
from services.text.words import words
from services.threads.pools import FILES

_SUFFIXES = {".md", ".markdown", ".txt", ".html", ".htm", ".pdf"}
_PATIENCE_S = 2  # for new files to be read, and always less than it takes to count as slow
# How much of a query one stretch of text must hold. Beside the web, the folder has to be surer that
# a question is meant for it, and the manual surer still: it is asked about anything in an outage.
# Beside each is the weight of a word that no document uses: a synonym, or another subject.
_ALONE, _BESIDE_THE_WEB, _MANUAL = (0.33, 0.3), (0.45, 1), (0.68, 1.5)
_PAIR = re.compile(f"[{CJK}]{{2}}")
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, slots=True)
class _Stretch:
    """Two passages in a row, with the headings above them."""

    text: str
    words: str  # with a space on each side of each; sets take ten times the memory
    heading_words: frozenset[str]
    is_code: bool


@dataclass(frozen=True)
class _Document:
    stamp: tuple[int, int]  # the file's size and time when it was read
    page: Page | None
    stretches: list[_Stretch]
    was_locked: bool = False


_documents: dict[Path, _Document] = {}


def search(request: SearchRequest, settings: Settings, timeout_s: float) -> Reply:
    patience_s = min(_PATIENCE_S, settings.slow_after_s * 2 / 3) if settings.folder else None
    documents, unread = load_documents(settings, patience_s)
    asked = set(words(ASKS_FOR_NUMBER.sub(" ", request.query)))  # "how long" is not a subject
    spaced = {word: f" {word} " for word in asked}
    held = {
        stretch: {word for word in asked if spaced[word] in stretch.words}
        for document in documents.values()
        for stretch in document.stretches
    }
    counts = Counter(word for found in held.values() for word in found)
    own_folder = _ALONE if settings.provider_chain == ("folder",) else _BESIDE_THE_WEB
    needed, unused = own_folder if settings.folder else _MANUAL
    terms = _terms(asked, counts, len(held), unused)
    is_specific = len(terms) > 3 or asked.issuperset(words("Footnote"))

    def share(found: Set[str]) -> float:
        return sum(weight for forms, weight in terms if forms & found)

    def is_match(stretch: _Stretch) -> bool:
        if share(held[stretch]) < needed:
            return False
        # A few words in passing, or the made-up data of an example, are not about Footnote.
        heading = stretch.heading_words
        is_on_topic = is_specific or len(asked & heading) * len(terms) >= max(1, len(heading) * 0.6)
        return bool(settings.folder) or (is_on_topic and not stretch.is_code)

    def score(stretch: _Stretch) -> float:
        fit = len(asked & stretch.heading_words) / max(1, len(stretch.heading_words))
        return (share(held[stretch]) + share(stretch.heading_words) * fit) / 2

    hits = []
    for name, document in documents.items():
        matches = [stretch for stretch in document.stretches if held[stretch] and is_match(stretch)]
        if matches and (page := document.page):
            scores = {s.text: score(s) for s in matches}
            best = max(scores, key=scores.__getitem__)
            url = f"folder:{name}"
            hits.append(Hit(page.title, url, best, page.text, page.date, page.author, scores[best]))
    if not settings.folder:  # the manual says the same in both languages
        hits = [hit for hit in hits if is_chinese(hit.title) == is_chinese(request.query)] or hits
    return Reply(sorted(hits, key=lambda hit: -hit.score), ignored=("time_range",), unread=unread)


def open_document(name: str, settings: Settings) -> Page:
    """Return a document by the name in its URL. Nothing outside the listing can be named."""
    if name not in (files := list_files(settings)):
        raise UsageError(phrase("There is no such document."))
    return read_file(files[name])


def document_titles(settings: Settings) -> list[str]:
    return [path.stem.replace("_", " ").replace("-", " ") for path in list_files(settings).values()]


def _terms(
    asked: set[str], counts: Counter[str], total: int, unused: float
) -> list[tuple[set[str], float]]:
    """Return the parts of a query, each with the words that satisfy it and its share by rarity.

    A Chinese character is satisfied by either pair that it stands in, since many pairs straddle
    two words and occur nowhere.
    """
    forms = defaultdict(set)
    for word in asked:
        for part in word if _PAIR.fullmatch(word) else [word]:
            forms[part].add(word)
    weights = {
        part: rarity(max(counts[word] for word in found), total)
        * (1 if part in found else 0.5)
        * (1 if any(counts[word] for word in found) else unused)
        for part, found in forms.items()
    }
    return [(forms[part], weight / sum(weights.values())) for part, weight in weights.items()]


def list_files(settings: Settings) -> dict[str, Path]:
    root = settings.folder or APP_ROOT / "docs"
    if not root.is_dir():
        raise FootnoteError(phrase("FOOTNOTE_FOLDER is not a folder. Check its path."))
    suffixes = _SUFFIXES if settings.folder else {".md"}
    named = {path.relative_to(root).as_posix(): path for path in sorted(root.rglob("*"))}
    return {
        name: path
        for name, path in named.items()
        if path.suffix.lower() in suffixes and "/." not in f"/{name}" and path.is_file()
    }


def load_documents(
    settings: Settings, patience_s: float | None = None
) -> tuple[dict[str, _Document], int]:
    """Return the documents as they are now, and how many are still being read in the background."""
    files, stamps = list_files(settings), {}
    for path in files.values():
        with suppress(OSError):  # deleted since it was listed
            stamps[path] = ((status := path.stat()).st_size, status.st_mtime_ns)
    with suppress(TimeoutError):
        FILES.submit(_read_changed, stamps).result(patience_s)
    ready = {
        name: document
        for name, path in files.items()
        if (document := _documents.get(path)) and document.stamp == stamps.get(path)
    }
    return ready, len(stamps) - len(ready)


def _read_changed(stamps: dict[Path, tuple[int, int]]) -> None:
    for gone in _documents.keys() - stamps.keys():
        del _documents[gone]
    for path in sorted(stamps, key=stamps.__getitem__):  # the smallest first
        old = _documents.get(path)
        if not old or old.stamp != stamps[path] or old.was_locked:
            _documents[path] = _index(path, stamps[path])


def _index(path: Path, stamp: tuple[int, int]) -> _Document:
    try:
        page = read_file(path)
    except ReadError as error:
        log.warning("A document was left out of the search. %s", error)
        return _Document(stamp, None, [], was_locked=error.code == "file")
    title_words = frozenset(words(f"{page.title} {path.stem.replace('_', ' ')}"))
    passages = split_passages(page.text)
    labels = {above for passage in passages for above in passage.above}
    passages = [passage for passage in passages if passage not in labels]
    fences = [fence.start() for fence in re.finditer("```", page.text)]
    stretches = []
    for first, second in pairwise([*passages, None]):
        if first:
            text = first.text + (second.text if second and second.above == first.above else "")
            above = frozenset(words(" ".join(label.text for label in first.above)))
            heading = frozenset(words(first.above[-1].text)) if first.above else title_words
            is_code = "```" in text or bisect_left(fences, first.start) % 2 == 1
            held = " ".join(title_words | above | set(words(text)))
            stretches.append(_Stretch(text, f" {held} ", heading, is_code))
    return _Document(stamp, page, stretches)
