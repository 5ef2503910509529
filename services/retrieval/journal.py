"""How each search and each provider call went, with queries and visitors redacted."""

import sqlite3
import time
from typing import Any

from services.records import SearchRecord
from services.spending.ledger import caller_label
from services.spending.metrics import Metrics
from services.storage import Database

ROWS_KEPT = 20_000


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

    def since(self, table: str, seconds_ago: float) -> list[sqlite3.Row]:
        sql = f"SELECT * FROM {table} WHERE at > ? ORDER BY at"
        return self._db.query_or_nothing(sql, time.time() - seconds_ago)

    def _append(self, table: str, *values: Any) -> None:
        marks = ", ?" * len(values)
        self._db.write_later(
            (f"INSERT INTO {table} VALUES (NULL, ?{marks})", (time.time(), *values)),
            (f"DELETE FROM {table} WHERE id <= last_insert_rowid() - ?", (ROWS_KEPT,)),
        )
