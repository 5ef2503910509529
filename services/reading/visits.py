"""Fetches pages, with a pause between visits to one site. Askers of one page share its visit."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from cachetools import TLRUCache

from services.common.threads.single_flight import SingleFlight
from services.common.threads.stopping import Clock, Stop
from services.reading.fetching import download, holding, is_allowed, listed_site, request_host
from services.reading.formats.parsing import Document
from services.reading.formats.workers import PAGES
from services.reading.problems import ReadError, Stub
from services.records import Page
from services.settings import Settings

VISIT_S = 15
SITE_PAUSE_S = 3
LISTED_PAGES = 6  # at once from a site in FOOTNOTE_SITES, which gets no pause
MAX_STUBS = 3  # pages in a row that only redirect
log = logging.getLogger(__name__)
PageOrError = Page | ReadError


class Visited(NamedTuple):
    outcome: PageOrError
    is_public: bool  # only a public address may be sent to Tavily Extract


@dataclass(eq=False)
class _Visit:
    url: str
    long_timeout: bool
    browse: bool
    slots: threading.Semaphore
    ahead: "_Visit | None"  # a better result on the same site, which goes first
    has_turn: Stop = field(default_factory=Stop)  # set once the next visit to its site may start
    public_sites: set[str] = field(default_factory=set)


class Visits:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self.flights: SingleFlight[Visited] = SingleFlight(clock)
        self._lock = threading.Lock()
        self._next_turns: TLRUCache[str, float] = TLRUCache(
            10_000, lambda _, turn, now: turn, timer=clock.monotonic
        )
        self._listed = {site: threading.Semaphore(LISTED_PAGES) for site in settings.sites}

    def start(
        self,
        urls: Mapping[str, bool],
        slots: threading.Semaphore,
        stop: Stop,
        *,
        long_timeout: bool,
    ) -> dict[str, Future[Visited]]:
        """Start or join a visit to each URL. `urls` says of each whether it is worth a browser."""
        futures, latest = {}, dict[str, _Visit]()
        for url, browse in urls.items():
            site = site_of(request_host(url))
            has_no_pause = is_allowed(url, self._settings) or listed_site(url, self._settings)
            ahead = None if has_no_pause else latest.get(site)
            visit = _Visit(url, long_timeout, browse, slots, ahead)
            futures[url], is_first = self.flights.join(
                (url, long_timeout), partial(self._visit, visit), stop
            )
            if is_first:
                latest[site] = visit
        return futures

    def _visit(self, visit: _Visit, askers: Stop) -> Visited:
        host = request_host(visit.url)
        outcome: PageOrError
        try:
            with Stop(askers, VISIT_S) as stop, visit.has_turn:
                outcome = self._read(visit, stop)
        except ReadError as error:  # copied, because its traceback holds the whole download
            outcome = ReadError(error, code=error.code)
        except TimeoutError:
            outcome = ReadError.because("slow", host)
        except Exception as error:
            log.warning("Reading a page failed: %s", type(error).__name__)
            outcome = ReadError.because("damaged", host)
        return Visited(outcome, site_of(host) in visit.public_sites)

    def _read(self, visit: _Visit, stop: Stop) -> Page:
        PAGES.prepare()
        if visit.ahead:
            visit.ahead.has_turn.wait(stop.check())
        site_slots = self._listed.get(listed_site(visit.url, self._settings))
        with holding(visit.slots, stop), holding(site_slots, stop) if site_slots else nullcontext():
            take_turn = partial(self._take_turn, visit, stop)
            url, seen = visit.url, set[str]()
            while url not in seen and len(seen) <= MAX_STUBS:
                document = download(url, self._settings, stop, take_turn)
                seen.add(url)
                try:
                    return self._parse(document, visit, stop)
                except Stub as stub:
                    url = stub.target
            raise ReadError.because("redirects", document.name)

    def _parse(self, document: Document, visit: _Visit, stop: Stop) -> Page:
        try:
            return PAGES.parse(document, stop)
        except ReadError as error:
            if not (error.code == "empty" and visit.browse and self._settings.browser):
                raise
        from services.reading.browser import render

        return PAGES.parse(render(document, self._settings, stop), stop)

    def _take_turn(self, visit: _Visit, stop: Stop, host: str) -> None:
        site = site_of(host)
        if site in visit.public_sites:  # a redirect within the site is part of the same turn
            return
        with self._lock, visit.has_turn:
            visit.public_sites.add(site)
            if self._listed:  # and so is this site, or it would have been refused
                return
            now = self._clock.monotonic()
            wait_s = self._next_turns.get(site, now) - now
            if wait_s > (stop.check() if visit.long_timeout else 0):
                raise ReadError.because("too_soon", host)
            self._next_turns[site] = now + wait_s + SITE_PAUSE_S
        stop.wait(wait_s)


def site_of(host: str) -> str:
    return host.removeprefix("www.")
