"""The Prometheus metrics. No label holds a query or a visitor."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily

from services.spending.ledger import Entry, add_up

_BUCKETS_S = (0.01, 0.1, 0.5, 1, 1.5, 2, 3, 4, 6, 8)
_PAID = (
    ("paid_calls", "Paid searches", True, "searches"),
    ("fees_usd", "Search fees with a known price", True, "cost_usd"),
    ("model_calls", "Model calls", False, "model_calls"),
    ("model_cost_usd", "Model calls with a known price", False, "cost_usd"),
)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "footnote", "registry": self._registry}
        timed = {**shared, "buckets": _BUCKETS_S}
        self.searches = Histogram("search_seconds", "Searches", ["provider", "origin"], **timed)
        self.calls = Histogram("provider_seconds", "Calls", ["provider", "outcome"], **timed)
        self._entries: Sequence[Entry] = ()
        self._most: dict[tuple[object, ...], float] = {}
        self._registry.register(self)
        self._gauges = (
            Gauge("breaker_open", "1 unless it is closed", ["provider"], **shared),
            Gauge("quota_left", "Searches left", ["provider"], **shared),
            Gauge("alert", "1 while an alert is raised", ["code"], **shared),
        )
        self._scraping = threading.Lock()

    def collect(self) -> Iterator[CounterMetricFamily]:
        """Report the ledger's sums, so that the metrics cannot disagree with it."""
        groups = defaultdict(list)
        for entry in self._entries:
            who = "visitors" if entry.caller.startswith("visitor:") else entry.caller
            groups[entry.kind == "search", entry.name, who].append(entry)
        for name, about, is_search, amount in _PAID:
            labels = ["provider" if is_search else "model", "caller"]
            family = CounterMetricFamily(f"footnote_{name}", about, labels=labels)
            for (of_search, *values), entries in groups.items():
                if of_search == is_search:
                    # A refused call leaves the ledger again, and a counter must never fall.
                    series = (name, *values)
                    most = max(self._most.get(series, 0), getattr(add_up(entries), amount))
                    self._most[series] = most
                    family.add_metric(list(map(str, values)), most)
            yield family

    def text(self, entries: Sequence[Entry], *readings: Mapping[str, float | None]) -> bytes:
        """Return the exposition, given the ledger, breakers, quotas and alerts as they are now."""
        with self._scraping:
            self._entries = entries
            for gauge, values in zip(self._gauges, readings, strict=True):
                gauge.clear()
                for label, value in values.items():
                    if value is not None:
                        gauge.labels(label).set(value)
            return generate_latest(self._registry)
