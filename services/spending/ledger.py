"""What was searched and spent, with queries and visitors redacted."""

import hashlib
import sqlite3
import threading
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from services.records import SearchRecord, now
from services.retrieval.disk import Disk

if TYPE_CHECKING:
    from services.spending.metrics import Metrics

_ROWS_KEPT, _DAYS_KEPT = 20_000, 90
_ADD_FEE = """
    INSERT INTO search_fees VALUES (?, ?, ?, 1, ?)
    ON CONFLICT DO UPDATE SET calls = calls + 1, cost_usd = cost_usd + excluded.cost_usd
"""
_SPEND = """
    SELECT caller, provider, sum(calls) AS calls,
        iif(count(cost_usd) = count(*), sum(cost_usd), NULL) AS cost_usd
    FROM search_fees WHERE day >= ? GROUP BY caller, provider ORDER BY calls DESC
"""


def caller_label(caller: str, digits: int = 6) -> str:
    """A visitor's id would tie these rows to their conversations, so it is not kept."""
    if not caller.startswith("visitor:"):
        return caller
    return f"visitor:{hashlib.sha256(caller.encode()).hexdigest()[:digits]}"


def day(days_ago: int = 0) -> str:
    return (now() - timedelta(days=days_ago)).date().isoformat()


class Ledger:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._metrics: Metrics | None = None
        self._lock = threading.Lock()

    @property
    def metrics(self) -> "Metrics":
        from services.spending.metrics import Metrics

        with self._lock:
            self._metrics = self._metrics or Metrics()
            return self._metrics

    def add_search(self, record: SearchRecord, caller: str, seconds: float) -> None:
        query = f"{record.query[: min(3, len(record.query) // 4)]}… ({len(record.query)})"
        found = len(record.results)
        who = caller_label(caller)
        self._append("searches", who, query, record.provider, record.origin, found, seconds)
        self.metrics.searches.labels(record.provider or "none", record.origin).observe(seconds)

    def add_call(self, provider: str, fault: str | None, seconds: float) -> None:
        self._append("provider_calls", provider, fault, seconds)
        self.metrics.calls.labels(provider, fault or "ok").observe(seconds)

    def add_fee(self, provider: str, caller: str, cost_usd: float | None, *, live: bool) -> None:
        self._disk.write(
            (_ADD_FEE, (day(), caller_label(caller), provider, cost_usd)),
            ("DELETE FROM search_fees WHERE day < ?", (day(_DAYS_KEPT),)),
        )
        if live:
            who = "visitors" if caller.startswith("visitor:") else caller
            self.metrics.paid_calls.labels(provider, who).inc()
            if cost_usd is not None:
                self.metrics.fees.labels(provider, who).inc(cost_usd)

    def paid_today(self) -> int:
        rows = self._disk.read("SELECT total(calls) FROM search_fees WHERE day = ?", day())
        return int(rows[0][0]) if rows else 0

    def since(self, table: str, seconds_ago: float) -> list[sqlite3.Row]:
        sql = f"SELECT * FROM {table} WHERE at > ? ORDER BY at"
        return self._disk.read(sql, time.time() - seconds_ago)

    def daily_use(self, provider: str) -> int:
        """Return the calls of the provider's busier day, of today and yesterday."""
        sql = "SELECT sum(calls) FROM search_fees WHERE provider = ? AND day >= ? GROUP BY day"
        return max((row[0] for row in self._disk.read(sql, provider, day(1))), default=0)

    def spend(self, since: str) -> list[sqlite3.Row]:
        return self._disk.read(_SPEND, since)

    def _append(self, table: str, *values: Any) -> None:
        marks = ", ?" * len(values)
        self._disk.write(
            (f"INSERT INTO {table} VALUES (NULL, ?{marks})", (time.time(), *values)),
            (f"DELETE FROM {table} WHERE id <= last_insert_rowid() - ?", (_ROWS_KEPT,)),
        )
