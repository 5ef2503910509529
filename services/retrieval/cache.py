"""The search cache: memory, over Redis where there is one, over SQLite."""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from cachetools import LRUCache

from services.common.state import State
from services.common.threads.pools import WRITES
from services.common.threads.single_flight import SingleFlight
from services.records import SearchRecord, SearchRequest, TimeRange, now
from services.retrieval.providers import PROVIDERS
from services.retrieval.queries import fold_query
from services.settings import Settings
from services.storage import Database

_MEMORY_CHARS = 16_000_000
_LAST_WRITES_S = 5
_HANDOVER_S = 5  # long enough for another instance that is waiting for the same search
_TRIM = """
    DELETE FROM search_cache WHERE stored_at < ? OR stored_at <= (
        SELECT max(stored_at) FROM (
            SELECT stored_at, sum(bytes) OVER (ORDER BY stored_at DESC) AS total FROM search_cache
        ) WHERE total > ?
    )
"""


def age_s(record: SearchRecord) -> float:
    return (now() - record.retrieved_at).total_seconds() if record.retrieved_at else 0


def lifetime_s(settings: Settings, *, stable: bool, time_range: TimeRange | None) -> float:
    """Return how long a search, and the pages read for it, count as fresh."""
    return settings.stable_ttl if stable and time_range != "day" else settings.fresh_ttl


def cache_key(request: SearchRequest, chain: Sequence[str], settings: Settings) -> str:
    """Return a digest of everything that changes the results."""
    asked = request.replace(query=fold_query(request.query), stable=False).model_dump_json()
    places = [getattr(settings, f"{name}_base_url", "") for name in chain]
    return hashlib.sha256(repr((asked, tuple(chain), places)).encode()).hexdigest()


def is_fresh(record: SearchRecord, request: SearchRequest, settings: Settings) -> bool:
    if PROVIDERS[record.provider or ""].local:
        return False  # its files may have changed since
    stable = request.stable and bool(record.results)
    return age_s(record) < lifetime_s(settings, stable=stable, time_range=request.time_range)


class Cache:
    """Finished searches, and in `flights` those that are under way."""

    def __init__(self, state: State, db: Database) -> None:
        self._state, self._db = state, db
        self.flights: SingleFlight[SearchRecord] = SingleFlight(state.clock)
        self._recent: LRUCache[str, SearchRecord] = LRUCache(_MEMORY_CHARS, getsizeof=_size)
        self._lock = threading.Lock()
        self._bytes_until_trim = 0

    def get(self, key: str, request: SearchRequest, settings: Settings) -> SearchRecord | None:
        """Return a fresh entry, or else the newest that may still serve as the last resort."""
        expired = []
        for record in self._entries(key):
            if is_fresh(record, request, settings):
                self._keep_in_memory(key, record)
                return record
            if record.results and age_s(record) < settings.stale_ttl:
                expired.append(record)
        return min(expired, key=age_s, default=None)

    def put(self, key: str, record: SearchRecord, settings: Settings) -> None:
        self._keep_in_memory(key, record)
        provider = PROVIDERS[record.provider or ""]
        if provider.local:
            return
        text = record.model_dump_json()
        if self._state.is_shared:
            # Redis has no size limit of ours, so it holds an entry only while that can be fresh.
            kept_s = 0 if provider.transient else max(settings.fresh_ttl, settings.stable_ttl)
            self._state.put(f"cache:{key}", text, kept_s + _HANDOVER_S)
        if provider.transient:
            return
        size, max_bytes = len(text.encode()), settings.cache_mb * 1_000_000
        row = (key, time.time(), size, text)
        self._db.write_later(("INSERT OR REPLACE INTO search_cache VALUES (?, ?, ?, ?)", row))
        self._bytes_until_trim -= size
        if self._bytes_until_trim < 0:
            self._bytes_until_trim = slack = max_bytes // 20
            oldest = time.time() - max(settings.stale_ttl, settings.stable_ttl, settings.fresh_ttl)
            self._db.write_later((_TRIM, (oldest, max_bytes - slack)))

    def forget(self, queries: Iterable[str]) -> None:
        """Take these queries, with their results, out of the cache."""
        folded = {fold_query(query) for query in queries}
        WRITES.wait_until_idle(_LAST_WRITES_S)  # or the entry could be stored after this
        sql = (
            "SELECT key, json_extract(record, '$.query') FROM search_cache WHERE json_valid(record)"
        )
        keys = {key for key, query in self._db.query(sql) if fold_query(query) in folded}
        with self._lock:
            keys |= {k for k, record in self._recent.items() if fold_query(record.query) in folded}
            for key in keys:
                self._recent.pop(key, None)
        for key in keys:
            self._state.delete(f"cache:{key}")
            self._db.query("DELETE FROM search_cache WHERE key = ?", (key,))

    def _keep_in_memory(self, key: str, record: SearchRecord) -> None:
        with self._lock, suppress(ValueError):  # raised for an entry larger than the whole cache
            self._recent[key] = record

    def _entries(self, key: str) -> Iterator[SearchRecord]:
        with self._lock:
            record = self._recent.get(key)
        if record:
            yield record
        if text := self._state.get(f"cache:{key}"):
            with suppress(ValueError):
                yield SearchRecord.model_validate_json(text)
        for row in self._db.query_or_nothing("SELECT record FROM search_cache WHERE key = ?", key):
            with suppress(ValueError):
                yield SearchRecord.model_validate_json(row["record"])


def _size(record: SearchRecord) -> int:
    return 1000 + sum(1000 + len(s.content) + len(s.snippet) for s in record.results)
