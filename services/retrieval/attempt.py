"""One provider's part in a search: its turn in the queue, its retries, and a simpler query."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from services.common.errors import FootnoteError
from services.common.failover import Attempt
from services.common.threads.pools import TASKS
from services.common.threads.stopping import Stop
from services.records import SearchRequest, Source
from services.retrieval.guard import Guard
from services.retrieval.journal import Journal
from services.retrieval.providers import Reply, load
from services.retrieval.providers.faults import LIMITED, MAYBE_EMPTY, PASSING, ProviderError
from services.retrieval.queries import follow_query, sites_as_filters
from services.retrieval.results import tidy

# With no network, the manual behind the keyless search must still answer promptly.
_KEYLESS_HEDGE_S = 1.2
_MIN_TIMEOUT_S = 0.001  # HTTP clients refuse a timeout of 0


@dataclass(frozen=True)
class Served:
    provider: str
    sources: list[Source]
    ignored: Sequence[str]
    unread: int
    query: str  # as last sent


class ProviderAttempt(Attempt):
    """After a success, `found` holds the results. `others` are the search's other providers."""

    found: Served

    def __init__(
        self, guard: Guard, request: SearchRequest, journal: Journal | None, others: Sequence[Guard]
    ) -> None:
        super().__init__(guard.breaker)
        self.guard, self._request, self._journal, self._others = guard, request, journal, others
        self._settings = guard.wallet.settings
        self._was_asked = False
        self._last_fault: FootnoteError | None = None

    def prepare(self) -> None:
        if self.guard.is_switched_off:
            raise ProviderError(self.guard.name, "drill")
        super().prepare()
        load(self.guard.name)  # the first import is slow, and is not the provider's delay

    def hedge_delay_s(self) -> float:
        if self.guard.name == "ddgs" and all(other.provider.local for other in self._others):
            return min(self._settings.slow_after_s, _KEYLESS_HEDGE_S)
        return self._settings.slow_after_s

    def is_final(self, fault: FootnoteError) -> bool:
        return self.guard.defers and fault.code in LIMITED

    def send(self, stop: Stop) -> None:
        name = self.guard.name
        try:
            self.found = self._search(stop)
        except FootnoteError as fault:
            # A call that lost the race counts as a failure only if it was slow.
            has_lost = stop.is_set() and stop.left_s > 0
            is_quick = self.elapsed_s < self._settings.slow_after_s
            self.counts = self._was_asked and not (has_lost and is_quick)
            if fault.code == "timeout" and not self._was_asked:  # the time went on queueing
                raise ProviderError(name, "queue") from None
            if stop.is_over and self._last_fault:  # it tells more than a timeout in a retry
                raise self._last_fault from None
            raise
        except Exception as error:  # the pool has logged it, without its text
            raise ProviderError(name, "outage") from error
        if not self.found.sources and self.guard.provider.local and self._others:
            raise ProviderError(name, "nothing")  # the web may know more

    def record(self) -> None:
        fault = None if self.fault and self.fault.code == "nothing" else self.fault
        self.breaker.record(fault, is_probe=self.is_probe)
        if self._journal:
            code = fault.code if fault else None
            self._journal.add_call(self.guard.name, code, max(0, self.elapsed_s))

    def _search(self, stop: Stop) -> Served:
        """Search, and once more with a simpler query if that finds nothing."""
        query = self._request.query
        try:
            found = self._search_with_retries(query, stop)
        except ProviderError as fault:
            if fault.code not in MAYBE_EMPTY or not (simpler := _simpler(query)):
                raise
            return self._search_with_retries(simpler, stop)
        if found.sources or self.guard.provider.local or not (simpler := _simpler(query)):
            return found
        try:
            return self._search_with_retries(simpler, stop)
        except FootnoteError:
            if stop.is_set():
                raise
            return found

    def _search_with_retries(self, query: str, stop: Stop) -> Served:
        request = follow_query(self._request).replace(query=query)
        retries_left = 0 if self.is_probe else self._settings.retries
        backoff_s = self._settings.retry_wait_s
        while True:
            try:
                reply = self._call_provider(request, stop)
                break
            except ProviderError as fault:
                if stop.is_over:
                    raise
                self._last_fault = fault
                wait_s = max(backoff_s * random.uniform(0.8, 1.2), fault.retry_after_s or 0)
                may_retry = retries_left and fault.code in PASSING and wait_s < stop.left_s / 2
                if not may_retry or self.is_final(fault) or stop.wait(wait_s):
                    raise
                retries_left, backoff_s = retries_left - 1, backoff_s * 2
        sources = tidy(reply.hits, sites_as_filters(request), local=self.guard.provider.local)
        if reply.unread and (not sources or self.guard.defers):
            raise ProviderError(self.guard.name, "unread")
        return Served(self.guard.name, sources, reply.ignored, reply.unread, query)

    def _call_provider(self, request: SearchRequest, stop: Stop) -> Reply:
        wait_s = self.guard.book(max_wait_s=stop.left_s / 2)
        if not self._last_fault:  # time in the queue is not slowness, unless a failure caused it
            self.started_at += wait_s
        if stop.wait(wait_s):
            raise ProviderError(self.guard.name, "timeout")

        def search() -> Reply:
            self._was_asked = True
            return self.guard.search(request, max(stop.left_s, _MIN_TIMEOUT_S))

        call = TASKS.submit(self.guard.pay, search, stop)
        stop.wait_for([call], self._settings.attempt_timeout_s)
        if self.is_last_left:  # it gets all the time
            stop.wait_for([call])
        if not call.done():
            raise ProviderError(self.guard.name, "timeout")
        return call.result()


def _simpler(query: str) -> str | None:
    from services.retrieval.rewording import simplify

    return simpler if (simpler := simplify(query)) != query else None
