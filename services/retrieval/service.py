"""A search: the cache, then one shared race of the providers, then expired results."""

from collections.abc import Sequence
from dataclasses import dataclass

from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.common.text.words import words
from services.common.threads.stopping import Stop
from services.records import Notice, SearchRecord, SearchRequest, total
from services.retrieval import labels
from services.retrieval.attempt import ProviderAttempt, Served
from services.retrieval.cache import Cache, cache_key, is_fresh
from services.retrieval.guard import Guard
from services.retrieval.journal import Journal
from services.retrieval.providers import PROVIDERS, load
from services.retrieval.providers.connections import open_ahead
from services.retrieval.providers.faults import ProviderError
from services.retrieval.queries import clean_request, within_sites
from services.settings import PROVIDER_SETTINGS, Settings, env_name
from services.spending.budget import Wallet, fees_of


@dataclass(frozen=True)
class Retrieval:
    """One caller's way to the search providers. Safe to share between threads."""

    wallet: Wallet
    cache: Cache
    journal: Journal | None  # None: leave no trace, in the cache and the breakers either
    switched_off: frozenset[str] = frozenset()
    defers: bool = False  # see Guard

    @property
    def settings(self) -> Settings:
        return self.wallet.settings

    @property
    def chain(self) -> tuple[str, ...]:
        """The failover order. Raises UsageError for a provider that cannot be asked."""
        for name in self.settings.provider_chain:
            if name not in PROVIDERS:
                names = ", ".join(PROVIDERS)
                raise UsageError(phrase("{name} is not one of {names}.", name=name, names=names))
            setting = PROVIDER_SETTINGS[name]
            if setting and not PROVIDERS[name].local and not getattr(self.settings, setting):
                raise UsageError(phrase("{variable} is not set.", variable=env_name(setting)))
        return self.settings.provider_chain

    def search(self, request: SearchRequest, stop: Stop | None = None) -> SearchRecord:
        """Return labelled results. Only a bad request raises; a fault makes it `unavailable`.

        Once `stop` is set, no retry or fallback is sent for this caller.
        """
        request, outside = within_sites(request, self.settings.sites)
        clock = self.wallet.state.clock
        started_at = clock.monotonic()
        with Stop(stop, clock=clock) as asker:
            record = self._search(request, self.chain, asker)
        if not record:
            return SearchRecord(
                query=request.query, origin="unavailable", cost_usd=None, notices=(labels.STOPPED,)
            )
        if outside:
            from services.retrieval.failures import untrusted

            record = record.replace(notices=(*record.notices, untrusted(outside)))
        if self.switched_off:
            return record.replace(drill=True, notices=(labels.DRILL, *record.notices))
        was_refused = any(notice.code in ("cap", "held_back") for notice in record.notices)
        if self.journal and not was_refused:  # by Footnote itself, which is no failure of search
            self.journal.add_search(record, self.wallet.caller, clock.monotonic() - started_at)
        return record

    @property
    def can_extract(self) -> bool:
        return "tavily" in self.settings.provider_chain and "tavily" not in self.switched_off

    def extract(self, urls: list[str], stop: Stop, fees: list[float | None]) -> dict[str, str]:
        from services.retrieval.extracting import extract_pages

        return extract_pages(self.guard("tavily"), urls, stop, fees) if self.can_extract else {}

    def open_connections(self, count: int) -> None:
        """Connect to the provider that will be asked first, while its queries are being written."""
        working = (name for name in self.chain if self.guard(name).breaker.look()[0] != "open")
        url = getattr(self.settings, f"{next(working, '')}_base_url", "")
        if url and not self.wallet.state.is_shared:  # with Redis, a worker makes the call
            open_ahead(url, count)

    def warm_up(self) -> None:
        for name in self.chain:
            load(name)

    def guard(self, provider: str) -> Guard:
        return Guard(
            provider,
            self.wallet,
            is_recorded=bool(self.journal),
            is_switched_off=provider in self.switched_off,
            defers=self.defers,
        )

    def _search(
        self, request: SearchRequest, providers: Sequence[str], asker: Stop
    ) -> SearchRecord | None:
        """No private word gets past here, to a provider or into the cache."""
        notices: tuple[Notice, ...] = ()
        if request.web_query is not None:
            if not words(request.web_query):
                return SearchRecord(query="", origin="unavailable", notices=(labels.HELD_BACK,))
            request = clean_request(request.replace(query=request.web_query, web_query=None))
            notices = (labels.WORDS_HELD_BACK,)
        record = self._find(request, providers, asker)
        return record and record.replace(query=request.query, notices=(*record.notices, *notices))

    def _find(
        self, request: SearchRequest, providers: Sequence[str], asker: Stop
    ) -> SearchRecord | None:
        """Ask the cache, or join an identical search, or start one. None: the asker has stopped."""
        key = cache_key(request, providers, self.settings)
        old = self.cache.get(key, request, self.settings)

        def from_cache(record: SearchRecord | None) -> SearchRecord | None:
            is_usable = record and is_fresh(record, request, self.settings)
            return labels.relabel(record, "cached") if record and is_usable else None

        def search_once(stop: Stop) -> SearchRecord:
            timeout_s = self.settings.search_timeout_s
            with Stop(stop, timeout_s) as searching, self.wallet.state.lock(key, searching):
                # An identical search may have ended meanwhile, here or on another instance.
                cached = from_cache(self.cache.get(key, request, self.settings))
                return cached or self._ask_providers(request, providers, searching, key, old)

        if (cached := from_cache(old)) or asker.is_set():
            return cached
        if not self.journal:
            record = self._ask_providers(request, providers, asker, old=old)
            return None if asker.is_set() else record
        flight, is_first = self.cache.flights.join(key, search_once, asker)
        if not asker.wait_for([flight]) or asker.is_set():
            return None
        record = flight.result()
        if is_first:
            return record
        is_new = record.origin in ("primary", "fallback")
        cached = from_cache(self.cache.get(key, request, self.settings)) if is_new else None
        return cached or record.replace(paid_calls=0, cost_usd=0.0)

    def _ask_providers(
        self,
        request: SearchRequest,
        providers: Sequence[str],
        stop: Stop,
        key: str | None = None,
        old: SearchRecord | None = None,
    ) -> SearchRecord:
        """Race the providers, and cache the results under `key`. `old` is the last resort."""
        guards = [self.guard(name) for name in providers]
        spent = [guard for guard in guards if guard.is_nearly_spent()]  # asked last
        faults: dict[str, FootnoteError] = {g.name: ProviderError(g.name, "reserve") for g in spent}

        def ask(chosen: Sequence[Guard]) -> list[Served]:
            attempts = [
                ProviderAttempt(guard, request, self.journal, [g for g in guards if g is not guard])
                for guard in chosen
            ]
            if len(attempts) > 1:
                from services.common.racing import race

                race(attempts, searching)
            elif attempts:
                attempts[0].run_alone(searching)
            served = [attempt.found for attempt in attempts if attempt.has_succeeded]
            faults.update({a.guard.name: a.fault for a in attempts if a.fault})
            faults.update({s.provider: ProviderError(s.provider, "nothing") for s in served})
            return served

        with Stop(stop, self.settings.search_timeout_s) as searching:
            served = ask(sorted(guards, key=spent.__contains__))
            if served and not any(found.sources for found in served):
                # That is the web's answer. Only a free look into local documents is still worth it.
                served += ask([g for g in guards if g.provider.local and g.name not in faults])
        found = max(served, key=lambda found: bool(found.sources), default=None)
        record = labels.primary(found, request) if found else None
        if record and key:
            self.cache.put(key, record, self.settings)
        if not record or record.provider != providers[0]:
            from services.retrieval.failures import explain_faults

            record = explain_faults(request.query, record, old, providers, faults)
        fees = fees_of([payment for guard in guards for payment in guard.payments])
        return record.replace(paid_calls=len(fees), cost_usd=total(fees))
