"""How search is doing, for Operations and the metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Row

from services.records import Notice, now
from services.retrieval.alerts import breaker_alerts, quota_alerts, search_alerts
from services.retrieval.journal import ROWS_KEPT, Health, Journal, measure
from services.retrieval.limits.breaker import Position
from services.retrieval.limits.guard import Guard
from services.retrieval.worker import Workers
from services.settings import Settings
from services.spending.ledger import Ledger

_CHART_POINTS, _RECENT_ROWS = 12, 50


@dataclass(frozen=True)
class ProviderStatus:
    name: str
    breaker: Position
    fault: Notice | None
    quota_left: int | None
    calls: int
    figures: Health


@dataclass(frozen=True)
class Overview:
    total: Health
    providers: list[ProviderStatus]
    timeline: dict[float, Health]  # by the start of each step
    recent: list[Row]
    is_partial: bool  # the period had more searches than the journal keeps


class Monitor:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        ledger: Ledger,
        guards: Mapping[str, Guard],
        workers: Workers | None,
    ) -> None:
        self._settings, self._ledger, self._workers = settings, ledger, workers
        self._guards = [guards[name] for name in settings.provider_chain]
        self._journal = journal

    def report(self, hours: int) -> Overview:
        searches = self._journal.since("searches", hours * 3600)
        calls = self._journal.since("provider_calls", hours * 3600)
        step_s = hours * 3600 / _CHART_POINTS
        last = int(now().timestamp() // step_s)
        timeline = {(last - back) * step_s: measure([]) for back in range(_CHART_POINTS, -1, -1)}
        for step, rows in groupby(searches, lambda row: row["at"] // step_s):
            timeline[step * step_s] = measure(list(rows))
        return Overview(
            total=measure(searches),
            providers=[_status(guard, searches, calls) for guard in self._guards],
            timeline=timeline,
            recent=searches[: -_RECENT_ROWS - 1 : -1],
            is_partial=len(searches) >= ROWS_KEPT,
        )

    def alerts(self) -> list[Notice]:
        found = [
            *breaker_alerts(self._guards),
            *search_alerts(self._journal, self._settings),
            *quota_alerts(self._guards, self._ledger, self._settings),
        ]
        if self._workers and (fault := self._workers.fault()):
            found.append(Notice.from_error(fault))
        return found

    def refresh_quotas(self) -> None:
        for guard in self._guards:
            guard.refresh_quota()

    def metrics(self, alerts: Sequence[Notice] = ()) -> bytes:
        breakers = {guard.name: guard.breaker.look()[0] != "closed" for guard in self._guards}
        quotas = {guard.name: guard.quota_left() for guard in self._guards}
        raised = {alert.code: 1 for alert in alerts}
        return self._journal.metrics.text(self._ledger.entries(), breakers, quotas, raised)


def _status(guard: Guard, searches: Sequence[Row], calls: Sequence[Row]) -> ProviderStatus:
    searches, calls = (
        [r for r in rows if r["provider"] == guard.name] for rows in (searches, calls)
    )
    position, fault = guard.breaker.look()
    notice = Notice.from_error(fault) if fault else None
    figures = measure(searches, calls)
    return ProviderStatus(guard.name, position, notice, guard.quota_left(), len(calls), figures)
