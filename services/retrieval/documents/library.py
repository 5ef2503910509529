"""Keeps a folder's index in step with its files, and tells which of them are not searched."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from services.common.errors import FootnoteError
from services.common.locales import Bilingual, Phrase, phrase
from services.common.text.page_marks import describe_scans
from services.common.threads.pools import TASKS
from services.common.threads.stopping import Stop
from services.reading.files import read_file, type_refusal
from services.reading.problems import ReadError
from services.retrieval.documents.index import Index, IndexLostError, index_path
from services.retrieval.documents.listing import MANUAL, Listing, Stamp, list_folder
from services.settings import Settings

T = TypeVar("T")
LARGE_FOLDER_FILES, RELIST_S = 2000, 1  # only a large folder is not listed for every search
_LONG_READING_S = 5  # a search does not wait for reading that has already taken this long
_opening = threading.Lock()
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inventory:
    searched: int
    skipped: dict[str, FootnoteError]  # by name; each error names its file and the reason
    read_in_part: list[Phrase]

    @property
    def warnings(self) -> list[Bilingual]:
        return [*self.read_in_part, *self.skipped.values()]

    @property
    def is_reading(self) -> bool:
        return any(reason.code == "unread" for reason in self.skipped.values())

    @property
    def summary(self) -> Phrase:
        return phrase(
            "Documents searched: {searched:,}. Files skipped: {skipped:,}.",
            searched=self.searched,
            skipped=len(self.skipped),
        )


class Library:
    """One folder and its index. Files are read in the background, the smallest first."""

    def __init__(self, folder: Path | None, index: Index) -> None:
        self.index, self._folder = index, folder
        self._listing, self._listed_at = Listing(), -math.inf
        self._reading: Future[None] | None = None
        self._reading_since = 0.0
        self._tried: set[str] = set()
        self._lock = threading.Lock()

    def consult(self, look: Callable[[Listing, list[str]], T], timeout_s: float) -> T:
        """Catch up with the folder, then call `look` with its listing and the unread files."""
        stop = Stop(timeout_s=timeout_s)
        for _ in range(2):  # a failed index is replaced by a new file, and then by one in memory
            with suppress(IndexLostError):
                return look(*self._catch_up(stop))
        return look(*self._catch_up(stop))

    def forget_listing(self) -> None:
        self._listed_at = -math.inf

    def _catch_up(self, stop: Stop) -> tuple[Listing, list[str]]:
        listing = self._list()
        self._wait(stop)  # for reading that began with an earlier listing
        stamps = self.index.stamps()
        retries = [
            name for name, error in self.index.problems().items() if self._should_retry(name, error)
        ]
        if stamps == listing.documents and not retries:
            return listing, []
        with self._lock:
            if not self._reading or self._reading.done():
                self._reading_since = time.monotonic()
                self._reading = TASKS.submit(self._read, listing, retries)
        if (reading := self._wait(stop)) and reading.done():
            reading.result()
        return listing, _unread(listing, self.index.stamps())

    def _list(self) -> Listing:
        started = time.monotonic()
        if len(self._listing) <= LARGE_FOLDER_FILES or started - self._listed_at > RELIST_S:
            listing = list_folder(self._folder)
            self._listing, self._listed_at = listing, started
            return listing
        return self._listing

    def _wait(self, stop: Stop) -> Future[None] | None:
        is_long = time.monotonic() - self._reading_since > _LONG_READING_S
        if (reading := self._reading) and (not is_long or stop.left_s > _LONG_READING_S):
            stop.wait_for([reading])
        return reading

    def _should_retry(self, name: str, error: ReadError) -> bool:
        """Retry a file that would not open, and once after a restart one that failed to parse."""
        was_cut_short = error.code in ("slow", "damaged") and name not in self._tried
        return error.code == "file" or was_cut_short

    def _read(self, listing: Listing, retries: list[str]) -> None:
        documents, stamps = listing.documents, self.index.stamps()
        self.index.remove(stamps.keys() - documents.keys())
        changed = sorted(_unread(listing, stamps), key=documents.__getitem__)
        for name in dict.fromkeys([*changed, *retries]):
            # Another process may have got to it first.
            if name in documents and not self.index.has(name, documents[name]):
                self._read_one(name, documents[name])

    def _read_one(self, name: str, stamp: Stamp) -> None:
        try:
            page = read_file((self._folder or MANUAL) / name, name)
        except ReadError as error:
            if name not in self._tried:
                log.warning("A document was left out of the search. %s", error)
            self._tried.add(name)
            self.index.put(name, stamp, error)
        else:
            self.index.put(name, stamp, page)


def _unread(listing: Listing, stamps: dict[str, tuple[int, int]]) -> list[str]:
    return [name for name, stamp in listing.documents.items() if stamps.get(name) != stamp]


def open_library(settings: Settings) -> Library:
    """Return this process's library for the user's folder, or else for the manual."""
    with _opening:
        if not settings.folder:
            return _library(None, None)  # small enough to be indexed in memory
        folder = settings.folder.absolute()
        return _library(folder, index_path(folder, settings.data_dir.absolute()))


@lru_cache(maxsize=4)
def _library(folder: Path | None, path: Path | None) -> Library:
    return Library(folder, Index(path))


def take_inventory(settings: Settings, timeout_s: float = math.inf) -> Inventory:
    """Count the documents that are searched, and name every other file with the reason."""
    library = open_library(settings)

    def look(listing: Listing, unread: list[str]) -> Inventory:
        problems = library.index.problems()
        left_out: dict[str, FootnoteError] = {
            name: problems[name] for name in problems.keys() & listing.documents.keys()
        }
        for name in unread:
            words = phrase("{name} is still being read.", name=name)
            left_out[name] = FootnoteError(words, code="unread")
        searched = len(listing.documents) - len(left_out)
        left_out |= listing.unreachable
        left_out |= {name: type_refusal(name) for name in listing.unsupported}
        marks = sorted(library.index.scan_marks().items())
        scans = [describe_scans(*mark) for mark in marks if mark[0] in listing.documents]
        return Inventory(searched, dict(sorted(left_out.items())), scans)

    library.forget_listing()
    return library.consult(look, timeout_s)
