"""How search is doing, from the journal of searches and the state of each provider."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Row

from services.common.errors import FootnoteError
from services.common.failover import Position
from services.records import Notice
from services.retrieval.guard import Guard
from services.retrieval.journal import ROWS_KEPT
from services.retrieval.providers import load
from services.retrieval.providers.faults import BLAMELESS
from services.runtime import Runtime

_CHART_POINTS, _RECENT_ROWS = 12, 50
_QUOTA_READ_S = 300
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchFigures:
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
    figures: SearchFigures


@dataclass(frozen=True)
class Overview:
    total: SearchFigures
    providers: list[ProviderStatus]
    timeline: dict[float, SearchFigures]  # by the start of each step
    recent: list[Row]
    is_partial: bool  # the period had more searches than the journal keeps


def search_overview(runtime: Runtime, hours: int) -> Overview:
    searches = read_journal(runtime, "searches", hours * 3600)
    calls = read_journal(runtime, "provider_calls", hours * 3600)
    step_s = hours * 3600 / _CHART_POINTS
    last = int(time.time() // step_s)
    timeline = {(last - back) * step_s: measure([]) for back in range(_CHART_POINTS, -1, -1)}
    for step, rows in groupby(searches, lambda row: row["at"] // step_s):
        timeline[step * step_s] = measure(list(rows))
    return Overview(
        total=measure(searches),
        providers=[_status(guard, searches, calls) for guard in provider_guards(runtime)],
        timeline=timeline,
        recent=searches[: -_RECENT_ROWS - 1 : -1],
        is_partial=len(searches) >= ROWS_KEPT,
    )


def provider_guards(runtime: Runtime) -> list[Guard]:
    retrieval = runtime.retrieval("operations")
    return [retrieval.guard(name) for name in retrieval.chain]


def refresh_quotas(runtime: Runtime) -> None:
    """Ask each provider what is left, unless some instance has lately."""
    for guard in provider_guards(runtime):
        read = getattr(load(guard.name), "read_quota", None)
        if read and runtime.state.put(f"read:{guard.account}", 1, _QUOTA_READ_S, if_new=True):
            try:
                guard.set_quota(read(runtime.settings, runtime.settings.attempt_timeout_s))
            except FootnoteError as error:
                log.info("The quota of %s could not be read: %s", guard.name, error.code)


def read_journal(runtime: Runtime, table: str, seconds_ago: float) -> list[Row]:
    sql = f"SELECT * FROM {table} WHERE at > ? ORDER BY at"
    return runtime.db.query_or_nothing(sql, time.time() - seconds_ago)


def measure(searches: Sequence[Row], calls: Sequence[Row] | None = None) -> SearchFigures:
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
    return SearchFigures(origins, p50_s, p99_s, success, cache_hits)


def _status(guard: Guard, searches: Sequence[Row], calls: Sequence[Row]) -> ProviderStatus:
    searches, calls = (
        [r for r in rows if r["provider"] == guard.name] for rows in (searches, calls)
    )
    position, fault = guard.breaker.look()
    notice = Notice.from_error(fault) if fault else None
    figures = measure(searches, calls)
    return ProviderStatus(guard.name, position, notice, guard.quota_left(), len(calls), figures)
