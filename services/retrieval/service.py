"""The retrieval service: cache, then one shared call, then the last resort."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from services.errors import FootnoteError, RateLimitError, UsageError
from services.locales import phrase
from services.records import SearchRecord, SearchRequest, total
from services.retrieval import labels
from services.retrieval.cache import Cache
from services.retrieval.disk import Disk, flush
from services.retrieval.failover import Failover
from services.retrieval.faults import ProviderError
from services.retrieval.limits.guard import Guard
from services.retrieval.limits.shared import SharedState
from services.retrieval.limits.state import State
from services.retrieval.monitor import Monitor
from services.retrieval.policy import Policy
from services.retrieval.providers import PROVIDERS, Reply, load
from services.retrieval.queries import clean_request
from services.retrieval.results import page_key, printable
from services.retrieval.worker import Workers
from services.settings import PROVIDER_SETTINGS, Settings, env_name
from services.spending.ledger import Ledger, caller_label
from services.storage import Database
from services.threads import spawn

log = logging.getLogger(__name__)
_WATCH_EVERY_S = 10
_ORDINARY = Policy()
_OVER_LIMIT = FootnoteError(
    phrase("The limit of questions a minute is reached; try again shortly."), code="rate"
)


@dataclass(frozen=True)
class Extracted:
    texts: dict[str, str] = field(default_factory=dict)
    cost_usd: float | None = 0.0


class Retrieval:
    """Safe to share between threads. Building one starts no thread and makes no call."""

    def __init__(self, settings: Settings, db: Database) -> None:
        flush()  # what the service before this one has cached and spent
        disk = Disk(db)
        self._settings = settings
        shared = SharedState(settings) if settings.redis_url else None
        self._state = shared or State()
        self._workers = Workers(settings, shared) if shared else None
        self._ledger = Ledger(disk)
        self._cache = Cache(settings, disk, self._state)
        self._guards = {
            name: Guard(name, settings, self._state, self._ledger) for name in PROVIDERS
        }
        self._flights: dict[str, Future[SearchRecord]] = {}
        self._closed = threading.Event()
        self._warm = threading.Lock()
        self.monitor = Monitor(settings, self._ledger, self._guards, self._workers)

    def search(
        self, request: SearchRequest, caller: str, policy: Policy = _ORDINARY
    ) -> SearchRecord:
        """Return labelled results. Only a bad request raises; a fault makes it `unavailable`."""
        request = clean_request(request)
        chain = self._chain(policy)
        if caller == "cli" and chain[0] == "folder":  # a command cannot try again later
            self._read_folder()
        started = time.monotonic()
        key = self._cache.key(request, chain)
        old = None if policy.is_validation else self._cache.get(key, request)
        if old and not policy.drill and self._cache.is_fresh(old, request):
            record = labels.relabel(old, "cached")
        elif policy.cache_only:
            record = labels.last_resort(request.query, old, [_OVER_LIMIT])
        else:
            deadline = started + self._settings.search_timeout_s
            ask = partial(self._ask_providers, request, caller, policy, key, old, deadline)
            record = self._share(key, request, ask) if policy.is_live else ask()
        record = record.replace(query=request.query)
        if policy.drill:
            return record.replace(drill=True, notices=(labels.DRILL, *record.notices))
        if policy.is_live and not (policy.cache_only and record.origin != "cached"):
            self._ledger.add_search(record, caller, time.monotonic() - started)
        return record

    def admit(self, caller: str) -> None:
        """Count one question of a visitor or one request of a key, or raise RateLimitError."""
        if caller.startswith("visitor:"):
            setting, window_s = "user_questions_per_minute", 60
        elif caller.startswith("key:"):
            setting, window_s = "key_requests_per_second", 1
        else:
            return
        limit = getattr(self._settings, setting)
        admitted, wait_s = self._state.book(f"caller:{caller_label(caller, 32)}", limit, window_s)
        if not admitted:
            wait_s, name = math.ceil(wait_s), env_name(setting)
            raise RateLimitError(
                phrase(
                    "The limit of {limit} set by {name} is reached; try again in {wait_s} s.",
                    limit=limit,
                    name=name,
                    wait_s=wait_s,
                ),
                retry_after_s=wait_s,
            )

    @property
    def can_extract(self) -> bool:
        return "tavily" in self._settings.provider_chain

    def extract(
        self, urls: list[str], timeout_s: float, caller: str, policy: Policy = _ORDINARY
    ) -> Extracted:
        """Return the text of those pages that Tavily Extract can read in time."""
        guard = self._guards["tavily"]
        allowed = "tavily" in self._chain(policy) and "tavily" not in policy.drill
        if not urls or not allowed or policy.cache_only or guard.is_nearly_spent():
            return Extracted()

        def call() -> Reply:
            guard.breaker.enter(may_probe=False)
            guard.book(policy, max_wait_s=0)
            send = partial(load("tavily").extract, urls, self._settings, timeout_s)
            return guard.pay(send, caller, policy)

        try:
            reply = spawn(call).result(timeout_s)
        except (FootnoteError, TimeoutError):
            return Extracted()
        pages = {page_key(printable(hit.url)): printable(hit.content) for hit in reply.hits}
        texts = {url: text for url in urls if (text := pages.get(page_key(url)))}
        return Extracted(texts, guard.cost_usd(reply))

    def check(self, provider: str) -> None:
        """Make one real search, past the cache and the breaker, and raise what is wrong."""
        self._chain(Policy(providers=(provider,)))
        guard, timeout_s = self._guards[provider], self._settings.search_timeout_s
        request = SearchRequest(query="weather forecast", num_results=1)
        send = partial(load(provider).search, request, self._settings, timeout_s)
        try:
            spawn(guard.pay, send, "check", _ORDINARY).result(timeout_s)
        except TimeoutError:
            raise ProviderError(provider, "timeout") from None
        guard.breaker.record(None)

    def warm_up(self) -> None:
        """Import the providers' clients, start watching quotas and alerts, and read the folder."""
        for name in self._settings.provider_chain:
            load(name)
        if self._warm.acquire(blocking=False):
            self.metrics()
            spawn(self._watch)
        if self._settings.folder:
            self._read_folder()

    def metrics(self) -> bytes:
        return self.monitor.metrics()

    def close(self) -> None:
        """Stop the background work. Searches under way still finish."""
        self._closed.set()

    def _read_folder(self) -> None:
        with suppress(FootnoteError, OSError):  # a search reports it
            load("folder").load_documents(self._settings)

    def _watch(self) -> None:
        while not self._closed.is_set():
            try:
                self.monitor.watch()
            except Exception:
                log.exception("Watching for alerts failed")
            self._closed.wait(_WATCH_EVERY_S)

    def _chain(self, policy: Policy) -> tuple[str, ...]:
        for name in policy.providers:
            if name not in PROVIDERS:
                names = ", ".join(PROVIDERS)
                raise UsageError(phrase("{name} is not one of {names}.", name=name, names=names))
            setting = PROVIDER_SETTINGS[name]
            if setting and name != "folder" and not getattr(self._settings, setting):
                variable = env_name(setting)
                raise UsageError(phrase("{variable} is not set.", variable=variable))
        return tuple(dict.fromkeys(policy.providers)) or self._settings.provider_chain

    def _share(
        self, key: str, request: SearchRequest, ask: Callable[[], SearchRecord]
    ) -> SearchRecord:
        """Let identical searches in flight share one call."""
        mine: Future[SearchRecord] = Future()
        if (flight := self._flights.setdefault(key, mine)) is not mine:
            record = flight.result().replace(paid_calls=0, cost_usd=0.0)
            is_fresh = record.origin in ("primary", "fallback") and self._fresh(key, request)
            return is_fresh or record
        try:
            mine.set_result(self._lead(key, request, ask))
        except BaseException as error:
            mine.set_exception(error)
        finally:
            del self._flights[key]
        return mine.result()

    def _lead(
        self, key: str, request: SearchRequest, ask: Callable[[], SearchRecord]
    ) -> SearchRecord:
        """Ask, unless another instance is doing so. If that one has died, time is left to ask."""
        lock, lifetime_s = f"flight:{key}", self._settings.search_timeout_s
        give_up_at = time.monotonic() + lifetime_s / 2
        while not (locked := self._state.put(lock, 1, lifetime_s, if_new=True)):
            if time.monotonic() > give_up_at:
                break
            time.sleep(0.02)
        try:
            return self._fresh(key, request) or ask()
        finally:
            if locked:
                self._state.delete(lock)

    def _fresh(self, key: str, request: SearchRequest) -> SearchRecord | None:
        record = self._cache.get(key, request, disk=False)
        is_fresh = record and self._cache.is_fresh(record, request)
        return labels.relabel(record, "cached") if record and is_fresh else None

    def _ask_providers(
        self,
        request: SearchRequest,
        caller: str,
        policy: Policy,
        key: str,
        old: SearchRecord | None,
        deadline: float,
    ) -> SearchRecord:
        chain = self._chain(policy)
        settings = self._settings.model_copy(update={"providers": chain})
        send = partial(self._send, settings)
        run = Failover(request, caller, policy, deadline, settings, self._ledger, send)
        found = run.run([self._guards[name] for name in chain])
        faults = {name: run.faults[name] for name in chain if name in run.faults}
        if found:
            record = labels.primary(found, request)
            if policy.is_live:
                self._cache.put(key, record)
            if found.provider != chain[0]:
                earlier = chain[: chain.index(found.provider)]
                record = labels.fallback(record, (faults[n] for n in earlier if n in faults))
        else:
            if old and (fault := faults.get(old.provider or "")) and fault.code == "nothing":
                old = None  # the file that it came from has changed or gone
            causes = [fault for fault in faults.values() if fault.code != "nothing"]
            record = labels.last_resort(request.query, old, causes)
        fees = run.fees
        return record.replace(paid_calls=len(fees), cost_usd=total(fees))

    def _send(
        self, settings: Settings, provider: str, request: SearchRequest, timeout_s: float
    ) -> Reply:
        queued = self._workers and self._workers.search(provider, request, timeout_s)
        return queued or load(provider).search(request, settings, timeout_s)
