"""How search is doing: its figures, and its alerts."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Row

from services.locales import Bilingual, phrase, sentences
from services.records import Notice, now
from services.retrieval.faults import BLAMELESS
from services.retrieval.journal import ROWS_KEPT, Journal
from services.retrieval.limits.breaker import Position
from services.retrieval.limits.guard import Guard
from services.retrieval.providers import provider_name
from services.retrieval.worker import Workers
from services.settings import Settings
from services.spending.ledger import Ledger, add_up, day

_ALERT_WINDOW_S, _FALLBACK_WINDOW_S = 900, 300
# Below these counts, one unlucky search would decide an alert.
_ENOUGH_FOR_P50, _ENOUGH_FOR_SHARES, _ENOUGH_FOR_P99 = 20, 50, 100
_ENOUGH_FOR_HALF = 3
_CHART_POINTS, _RECENT_ROWS = 12, 50


@dataclass(frozen=True)
class Health:
    """A figure with nothing to measure is None. Times leave cache hits out."""

    origins: Counter[str]
    p50_s: float | None
    p99_s: float | None
    success: float | None
    cache_hits: float | None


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
        timeline = {(last - back) * step_s: _figures([]) for back in range(_CHART_POINTS, -1, -1)}
        for step, rows in groupby(searches, lambda row: row["at"] // step_s):
            timeline[step * step_s] = _figures(list(rows))
        return Overview(
            total=_figures(searches),
            providers=[_status(guard, searches, calls) for guard in self._guards],
            timeline=timeline,
            recent=searches[: -_RECENT_ROWS - 1 : -1],
            is_partial=len(searches) >= ROWS_KEPT,
        )

    def alerts(self) -> list[Notice]:
        found = [*self._breaker_alerts(), *self._search_alerts(), *self._quota_alerts()]
        if self._workers and (fault := self._workers.fault()):
            found.append((fault.code, fault))
        return [Notice.of(code, words) for code, words in found]

    def refresh_quotas(self) -> None:
        for guard in self._guards:
            guard.refresh_quota()

    def metrics(self, alerts: Sequence[Notice] = ()) -> bytes:
        breakers = {guard.name: guard.breaker.look()[0] != "closed" for guard in self._guards}
        quotas = {guard.name: guard.quota_left() for guard in self._guards}
        raised = {alert.code: 1 for alert in alerts}
        return self._journal.metrics.text(self._ledger.entries(), breakers, quotas, raised)

    def _breaker_alerts(self) -> Iterable[tuple[str, Bilingual]]:
        for guard in self._guards:
            if fault := guard.breaker.look()[1]:
                skipped = phrase(
                    "{label} keeps failing, so searches skip it.", label=provider_name(guard.name)
                )
                yield f"breaker_{guard.name}", sentences(skipped, fault)

    def _search_alerts(self) -> Iterable[tuple[str, Bilingual]]:
        limits, rows = self._settings, self._journal.since("searches", _ALERT_WINDOW_S)
        figures = _figures(rows)
        timed = len(rows) - figures.origins["cached"]
        for name, seconds, limit_s, enough in (
            ("P50", figures.p50_s or 0, limits.alert_p50_s, _ENOUGH_FOR_P50),
            ("P99", figures.p99_s or 0, limits.alert_p99_s, _ENOUGH_FOR_P99),
        ):
            if timed >= enough and seconds > limit_s:
                yield (
                    name.lower(),
                    phrase(
                        "Searches are slow: {name} is {seconds:.1f} s, over {limit_s:g} s.",
                        name=name,
                        seconds=seconds,
                        limit_s=limit_s,
                    ),
                )
        for code, measure, share, least in (
            ("success", phrase("success rate"), figures.success or 0, limits.alert_success),
            (
                "cache_hit",
                phrase("cache hit rate"),
                figures.cache_hits or 0,
                limits.alert_cache_hits,
            ),
        ):
            mostly_fails = code == "success" and len(rows) >= _ENOUGH_FOR_HALF and share <= 0.5
            if (len(rows) >= _ENOUGH_FOR_SHARES or mostly_fails) and share < least:
                low = phrase("The {name} is {share:.1%}, under {least:.0%}.")
                yield code, low.fill(name=measure, share=share, least=least)
        since = now().timestamp() - _FALLBACK_WINDOW_S
        count = sum(row["origin"] == "fallback" for row in rows if row["at"] > since)
        if count >= limits.alert_fallbacks:
            yield (
                "fallbacks",
                phrase("{count} searches went to a fallback in the last 5 minutes.", count=count),
            )

    def _quota_alerts(self) -> Iterable[tuple[str, Bilingual]]:
        for guard in self._guards:
            if (left := guard.quota_left()) is None:
                continue
            daily, label = self._daily_use(guard.name), provider_name(guard.name)
            if left < daily * self._settings.alert_quota_days or guard.is_nearly_spent():
                yield (
                    f"quota_{guard.name}",
                    phrase(
                        "{label} has {left:,} searches left, and a day uses about {daily:,}.",
                        label=label,
                        left=left,
                        daily=daily,
                    ),
                )

    def _daily_use(self, provider: str) -> int:
        """Return the provider's calls on its busier day, of today and yesterday."""
        entries = [e for e in self._ledger.entries(day(1)) if e.name == provider and e.is_capped]
        return max(add_up(e for e in entries if e.day == day(ago)).searches for ago in (0, 1))


def _figures(searches: Sequence[Row], calls: Sequence[Row] | None = None) -> Health:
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


def _status(guard: Guard, searches: Sequence[Row], calls: Sequence[Row]) -> ProviderStatus:
    searches, calls = (
        [r for r in rows if r["provider"] == guard.name] for rows in (searches, calls)
    )
    position, fault = guard.breaker.look()
    notice = Notice.from_error(fault) if fault else None
    figures = _figures(searches, calls)
    return ProviderStatus(guard.name, position, notice, guard.quota_left(), len(calls), figures)
