"""What was paid, by day and caller."""

import hashlib
import sqlite3
from datetime import timedelta

from services.records import now
from services.spending.metrics import Metrics
from services.storage import Database

_DAYS_KEPT = 90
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
    def __init__(self, db: Database, metrics: Metrics) -> None:
        self._db, self._metrics = db, metrics

    def add_fee(self, provider: str, caller: str, cost_usd: float | None, *, live: bool) -> None:
        self._db.write_later(
            (_ADD_FEE, (day(), caller_label(caller), provider, cost_usd)),
            ("DELETE FROM search_fees WHERE day < ?", (day(_DAYS_KEPT),)),
        )
        if live:
            who = "visitors" if caller.startswith("visitor:") else caller
            self._metrics.paid_calls.labels(provider, who).inc()
            if cost_usd is not None:
                self._metrics.fees.labels(provider, who).inc(cost_usd)

    def paid_today(self) -> int:
        sql = "SELECT total(calls) FROM search_fees WHERE day = ?"
        return sum(int(row[0]) for row in self._db.query_or_nothing(sql, day()))

    def daily_use(self, provider: str) -> int:
        """Return the calls of the provider's busier day, of today and yesterday."""
        sql = "SELECT sum(calls) FROM search_fees WHERE provider = ? AND day >= ? GROUP BY day"
        return max((row[0] for row in self._db.query_or_nothing(sql, provider, day(1))), default=0)

    def spend(self, since: str) -> list[sqlite3.Row]:
        return self._db.query_or_nothing(_SPEND, since)
