"""Fetches the pages behind search results, without letting one of them hold the answer up."""

import contextlib
import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from cachetools import TLRUCache

from services.common.errors import UsageError
from services.common.locales import phrase, sentences
from services.common.text.words import overlap, words
from services.common.threads.pools import TASKS
from services.common.threads.stopping import Clock, Stop
from services.reading.block_pages import is_block_page, is_challenge
from services.reading.fetching import is_allowed, listed_site, request_host
from services.reading.formats import workers
from services.reading.problems import ReadError
from services.reading.ranking import TOP_PAGES
from services.reading.visits import LISTED_PAGES, VISIT_S, PageOrError, Visited, Visits, site_of
from services.records import Notice, Page, Source
from services.settings import Settings

MAX_PAGES = 8
FAST_S, GRACE_S, EXTRAS_S = 4.0, 0.8, 0.25
_LEAST_EXTRACT_S = 0.2
CACHE_CHARS = 12_000_000
# A site that refuses us is left alone, and Extract would do no better with a missing or huge page.
_WORTH_EXTRACTING = ("unreachable", "proxy", "site_error", "empty", "browser")
_NOT_IN_TIME = ("slow", "too_soon")  # these get a notice only for a top page
log = logging.getLogger(__name__)
Extract = Callable[[list[str], Stop], dict[str, str]]


class _Cached(NamedTuple):
    outcome: PageOrError
    at: float
    ttl_s: float
    long_timeout: bool
    question: str

    def size(self) -> int:
        return len(self.outcome.text) + len(self.question) + 2000

    def serves(self, question: str, long_timeout: bool, since: float) -> bool:
        code = self.outcome.code if isinstance(self.outcome, ReadError) else None
        if code == "too_soon" and (long_timeout or question != self.question):
            return False
        if code == "slow" and long_timeout and not self.long_timeout:
            return False
        return self.at > since


class Fetcher:
    """Safe to share between threads."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self.visits = Visits(settings, clock)
        self._lock = threading.Lock()
        self._cache: TLRUCache[str, _Cached] = TLRUCache(
            CACHE_CHARS,
            lambda _, cached, now: now + cached.ttl_s,
            clock.monotonic,
            getsizeof=_Cached.size,
        )
        # All the calls made for one question carry the same stop.
        self._slots: WeakKeyDictionary[Stop, threading.Semaphore] = WeakKeyDictionary()

    def read(self, url: str, stop: Stop) -> Page:
        """Return one page, or raise a ReadError that says why not."""
        if not request_host(url):
            raise UsageError(
                phrase("Give a web address that starts with http:// or https://."), code="bad_url"
            )
        outcome = self._fetch({url: True}, stop, None, long_timeout=True)[url]
        if isinstance(outcome, ReadError):
            raise outcome
        return outcome

    def fill(
        self,
        ordered: Sequence[Source],
        question: str,
        long_timeout: bool,
        ttl_s: float,
        stop: Stop,
        extract: Extract | None,
    ) -> tuple[dict[str, Source], list[Notice]]:
        """Return the results that got their text, by their first URL, and why others did not."""
        top, further = ordered[:TOP_PAGES], further_pages(ordered, self._settings)
        wanted = {source.url: source for source in (*top, *further) if not source.content}
        outcomes = self._cached(wanted, question, long_timeout, ttl_s)
        has_text = any(s.content or isinstance(outcomes.get(s.url), Page) for s in top)
        missing = {
            s.url: _is_worth_a_browser(s, question)
            for s in top
            if not (s.content or s.url in outcomes)
        }
        extras = [source.url for source in further if source.url not in outcomes]
        if (missing or extras) and not stop.is_set():
            fetched = self._fetch(
                missing, stop, extract, long_timeout=long_timeout, has_text=has_text, extras=extras
            )
            if stop.is_set():
                fetched = {url: page for url, page in fetched.items() if isinstance(page, Page)}
            outcomes |= fetched
            if ttl_s:
                self._keep(fetched, question, long_timeout, ttl_s)
        pages, notices = {}, []
        for url in filter(outcomes.__contains__, wanted):
            outcome = outcomes[url]
            if isinstance(outcome, Page) and is_block_page(outcome.text, wanted[url], question):
                outcome = ReadError.because("unrelated", request_host(url))
            if isinstance(outcome, Page):
                pages[url] = with_page(wanted[url], outcome)
            elif wanted[url] in top or outcome.code not in _NOT_IN_TIME:
                notices.append(_unread(outcome))
        return pages, list(dict.fromkeys(notices))

    def warm_up(self) -> None:
        workers.warm_up()

    def _cached(
        self, urls: Iterable[str], question: str, long_timeout: bool, ttl_s: float
    ) -> dict[str, PageOrError]:
        with self._lock:
            hits = {url: self._cache.get(url) for url in urls}
        since = self._clock.monotonic() - ttl_s
        return {
            url: hit.outcome
            for url, hit in hits.items()
            if hit and hit.serves(question, long_timeout, since)
        }

    def _keep(
        self, outcomes: dict[str, PageOrError], question: str, long_timeout: bool, ttl_s: float
    ) -> None:
        now = self._clock.monotonic()
        for url, outcome in outcomes.items():
            with self._lock, contextlib.suppress(ValueError):  # larger than the whole cache
                self._cache[url] = _Cached(outcome, now, ttl_s, long_timeout, question)

    def _fetch(
        self,
        urls: dict[str, bool],
        stop: Stop,
        extract: Extract | None,
        *,
        long_timeout: bool,
        has_text: bool = False,
        extras: Sequence[str] = (),
    ) -> dict[str, PageOrError]:
        """Visit the URLs side by side. `urls` says of each whether it is worth a browser.

        `extras` get the time that `urls` take and a moment more, but no browser and no Extract.
        """
        with self._lock:
            slots = self._slots.setdefault(stop, threading.Semaphore(MAX_PAGES))
        started = self._clock.monotonic()
        extraction: Future[dict[str, Page]] | None = None
        with Stop(stop, VISIT_S if long_timeout else FAST_S, self._clock) as reading:
            everything = urls | dict.fromkeys(extras, False)
            visits = self.visits.start(everything, slots, reading, long_timeout=long_timeout)
            waiting, is_ending = reading, False
            while not waiting.is_over:
                visited = _finished(visits)
                read = {url for url, each in visited.items() if isinstance(each.outcome, Page)}
                pending: list[Future[Any]] = [visits[url] for url in urls if url not in visited]
                has_text |= not read.isdisjoint(urls)
                if has_text and not long_timeout and waiting is reading:
                    waiting = Stop(reading, GRACE_S)
                # Extract is called once for all failed pages: when the top pages are done, or
                # halfway to the deadline if one of them hangs.
                to_halfway_s = (waiting.left_s - (self._clock.monotonic() - started)) / 2
                is_due = (not pending or to_halfway_s <= 0) and waiting.left_s > _LEAST_EXTRACT_S
                failed = [u for u in urls if u in visited and _is_worth_extracting(visited[u])]
                if extract and failed and is_due and not extraction:
                    extraction = TASKS.submit(_extract_pages, extract, failed, waiting)
                if extraction and not extraction.done():
                    pending.append(extraction)
                if not pending and (has_text or read) and not is_ending:
                    waiting, is_ending = Stop(waiting, EXTRAS_S), True
                pending += [visits[url] for url in extras if url not in visited]
                if not pending:
                    break
                waiting.wait_for(pending, to_halfway_s if to_halfway_s > 0 else math.inf)
            outcomes = {url: each.outcome for url, each in _finished(visits).items()}
            outcomes |= extraction.result() if extraction and extraction.done() else {}
        return {
            url: outcomes.get(url) or ReadError.because("slow", request_host(url)) for url in visits
        }


def further_pages(ordered: Sequence[Source], settings: Settings) -> list[Source]:
    """Return the results after the top ones that are worth fetching beside them."""
    visits, further = Counter[str](), []
    for place, page in enumerate(ordered):
        listed = listed_site(page.url, settings)
        site = listed or site_of(request_host(page.url))
        visits[site] += not page.content
        # A site's second page would have to wait its turn, so another site gets the place.
        has_turn = visits[site] <= (LISTED_PAGES if listed else 1) or is_allowed(page.url, settings)
        if place >= TOP_PAGES and has_turn and not page.content:
            further.append(page)
    room = MAX_PAGES - TOP_PAGES - sum(bool(page.content) for page in ordered[TOP_PAGES:])
    return further[: max(room, 0)]


def _is_worth_a_browser(source: Source, question: str) -> bool:
    asked = set(words(question))
    return not asked or overlap(asked, words(f"{source.title} {source.snippet}")) >= 1 / 3


def _finished(visits: dict[str, Future[Visited]]) -> dict[str, Visited]:
    return {url: visit.result() for url, visit in visits.items() if visit.done()}


def _is_worth_extracting(visited: Visited) -> bool:
    outcome = visited.outcome
    return (
        isinstance(outcome, ReadError) and outcome.code in _WORTH_EXTRACTING and visited.is_public
    )


def _extract_pages(extract: Extract, urls: list[str], stop: Stop) -> dict[str, Page]:
    try:
        texts = extract(urls, stop)
    except Exception as error:  # each page keeps the notice of its own failure
        log.warning("Extract failed: %s", type(error).__name__)
        return {}
    usable = [url for url in urls if texts.get(url, "").strip() and not is_challenge(texts[url])]
    return {url: Page(url=url, text=texts[url]) for url in usable}


def with_page(source: Source, page: Page) -> Source:
    """Return the source with its page's text. A page of another site is listed as its own."""
    if site_of(request_host(page.url)) != site_of(request_host(source.url)):
        source = source.replace(url=page.url, title="", snippet="", date=None, author=None)
    return source.replace(
        content=page.text,
        title=source.title or page.title or source.url,
        date=source.date or page.date,
        author=source.author or page.author,
    )


def _unread(error: ReadError) -> Notice:
    return Notice.of("page_unread", sentences(error, phrase("Its search snippet is used instead.")))
