"""How each search and each provider call went, with queries and visitors redacted."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Row
from typing import Any

from services.records import SearchRecord
from services.retrieval.faults import BLAMELESS
from services.spending.ledger import caller_label
from services.spending.metrics import Metrics
from services.storage import Database

ROWS_KEPT = 20_000


@dataclass(frozen=True)
class Health:
    """A figure with nothing to measure is None. Times leave cache hits out."""

    origins: Counter[str]
    p50_s: float | None
    p99_s: float | None
    success: float | None
    cache_hits: float | None


class Journal:
    def __init__(self, db: Database, metrics: Metrics) -> None:
        self._db, self.metrics = db, metrics

    def add_search(self, record: SearchRecord, caller: str, seconds: float) -> None:
        query = f"{record.query[: min(3, len(record.query) // 4)]}… ({len(record.query)})"
        found = len(record.results)
        who = caller_label(caller)
        self._append("searches", who, query, record.provider, record.origin, found, seconds)
        self.metrics.searches.labels(record.provider or "none", record.origin).observe(seconds)

    def add_call(self, provider: str, fault: str | None, seconds: float) -> None:
        self._append("provider_calls", provider, fault, seconds)
        self.metrics.calls.labels(provider, fault or "ok").observe(seconds)

    def since(self, table: str, seconds_ago: float) -> list[Row]:
        sql = f"SELECT * FROM {table} WHERE at > ? ORDER BY at"
        return self._db.query_or_nothing(sql, time.time() - seconds_ago)

    def _append(self, table: str, *values: Any) -> None:
        marks = ", ?" * len(values)
        self._db.write_later(
            (f"INSERT INTO {table} VALUES (NULL, ?{marks})", (time.time(), *values)),
            (f"DELETE FROM {table} WHERE id <= last_insert_rowid() - ?", (ROWS_KEPT,)),
        )


def measure(searches: Sequence[Row], calls: Sequence[Row] | None = None) -> Health:
    """Measure the searches, or with `calls`, take the times and successes from those."""
    origins = Counter(row["origin"] for row in searches)
    if calls is None:
        times = sorted(row["seconds"] for row in searches if row["origin"] != "cached")
        tries, failures = len(searches), origins["stale"] + origins["unavailable"]
    else:
        times = sorted(row["seconds"] for row in calls)
        tries = len(calls)
        failures = sum(1 for row in calls if row["fault"] and row["fault"] not in BLAMELESS)
    p50_s, p99_s = (times[math.ceil(len(times) * p) - 1] if times else None for p in (0.5, 0.99))
    success = (tries - failures) / tries if tries else None
    cache_hits = origins["cached"] / len(searches) if searches else None
    return Health(origins, p50_s, p99_s, success, cache_hits)
