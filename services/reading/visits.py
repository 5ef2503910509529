"""Visits to pages: polite to each site, shared between askers, and remembered for a while."""

import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property

from cachetools import TLRUCache

from services.reading.browser import render
from services.reading.fetching import download, request_host
from services.reading.job import Job
from services.reading.problems import ReadError
from services.reading.workers import parse_within, prepare
from services.records import Page
from services.settings import Settings
from services.threads import spawn

SITE_PAUSE_S = 3
logger = logging.getLogger(__name__)
PageOrError = Page | ReadError


@dataclass(eq=False)
class Visit:
    """One attempt at a page. It is stopped when the last of its `askers` leaves."""

    url: str
    patient: bool
    job: Job
    askers: int = 1
    ahead: list["Visit"] = field(default_factory=list)  # earlier visits to the same site
    public_sites: set[str] = field(default_factory=set)
    future: Future[PageOrError] = field(init=False)

    @cached_property
    def site(self) -> str:
        return _site_of(request_host(self.url))

    @property
    def outcome(self) -> PageOrError:
        if self.future.done():
            return self.future.result()
        return ReadError.because("slow", request_host(self.url))


class Visits:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._running: set[Visit] = set()
        self._next_turns: TLRUCache[str, float] = TLRUCache(10_000, lambda _, turn, now: turn)

    def join(
        self, url: str, timeout_s: float, slots: threading.Semaphore, *, patient: bool, browse: bool
    ) -> Visit:
        """Start a visit, or share one that is under way. Call `leave` afterwards."""
        with self._lock:
            for visit in self._running:
                if (visit.url, visit.patient) == (url, patient):
                    visit.askers += 1
                    return visit
            visit = Visit(url, patient, Job(timeout_s))
            visit.ahead = [other for other in self._running if other.site == visit.site]
            visit.future = spawn(self._visit, visit, slots, browse)
            self._running.add(visit)
            return visit

    def leave(self, visit: Visit) -> None:
        with self._lock:
            visit.askers -= 1
            if not visit.askers:
                self._running.remove(visit)
                visit.job.stop()
                visit.ahead = []

    def stop(self) -> None:
        with self._lock:
            for visit in self._running:
                visit.job.stop()

    def _visit(self, visit: Visit, slots: threading.Semaphore, browse: bool) -> PageOrError:
        job, settings = visit.job, self._settings
        prepare()
        try:
            with job.holding(slots):
                document = download(visit.url, settings, job, lambda h: self._take_turn(h, visit))
                try:
                    return parse_within(document, job)
                except ReadError as error:
                    if not (error.code == "empty" and browse and settings.browser):
                        raise
                return parse_within(render(document, settings, job), job)
        except ReadError as error:  # copied, because its traceback holds the whole download
            return ReadError(error, code=error.code)
        except TimeoutError:
            return ReadError.because("slow", request_host(visit.url))
        except Exception as error:
            logger.warning("Reading a page failed: %s", type(error).__name__)
            return ReadError.because("damaged", request_host(visit.url))

    def _take_turn(self, host: str, visit: Visit) -> None:
        site = _site_of(host)
        if site in visit.public_sites:  # a redirect within the site is part of the same turn
            return
        # The better result goes first, whichever name was resolved first.
        while any(not (other.public_sites or other.future.done()) for other in visit.ahead):
            visit.job.stopped.wait(min(0.005, visit.job.left_s()))
        with self._lock:
            visit.public_sites.add(site)
            now = time.monotonic()
            wait_s = self._next_turns.get(site, now) - now
            if wait_s > (visit.job.left_s() if visit.patient else 0):
                raise ReadError.because("too_soon", host)
            self._next_turns[site] = now + wait_s + SITE_PAUSE_S
        visit.job.stopped.wait(wait_s)


def _site_of(host: str) -> str:
    return host.removeprefix("www.")
