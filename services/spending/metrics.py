"""The Prometheus metrics. No label holds a query or a visitor."""

import threading
from collections.abc import Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

_BUCKETS_S = (0.01, 0.1, 0.5, 1, 1.5, 2, 3, 4, 6, 8)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "footnote", "registry": self._registry}
        timed = {**shared, "buckets": _BUCKETS_S}
        self.searches = Histogram("search_seconds", "Searches", ["provider", "origin"], **timed)
        self.calls = Histogram("provider_seconds", "Calls", ["provider", "outcome"], **timed)
        self.paid_calls = Counter("paid_calls", "Paid calls", ["provider", "caller"], **shared)
        self.fees = Counter("fees_usd", "Fees with a known price", ["provider", "caller"], **shared)
        self._gauges = (
            Gauge("breaker_open", "1 unless it is closed", ["provider"], **shared),
            Gauge("quota_left", "Searches left", ["provider"], **shared),
            Gauge("alert", "1 while an alert is raised", ["code"], **shared),
        )
        self._scraping = threading.Lock()

    def text(self, *readings: Mapping[str, float | None]) -> bytes:
        """Return the exposition, given the breakers, quotas and alerts as they are now."""
        with self._scraping:
            for gauge, values in zip(self._gauges, readings, strict=True):
                gauge.clear()
                for label, value in values.items():
                    if value is not None:
                        gauge.labels(label).set(value)
            return generate_latest(self._registry)
