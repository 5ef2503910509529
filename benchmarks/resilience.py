"""Does search stay up? Run `python -m benchmarks.resilience`; it needs redis-server.

The real clients, Redis and workers run against providers on loopback, with the default timeouts.
The exit status is 1 if a trial misses its mark.
"""

import bisect
import contextlib
import logging
import os
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from services.records import SearchRecord
from services.runtime.current import warm_up
from services.settings import Settings, env_name
from tests.fakes.providers import FakeProvider
from tests.fakes.retrieval import Redis, Service, at_once, start_worker
from tests.fakes.server import HANG, RESET, Response, wait_until

Outcome = tuple[str, str, bool]  # the trial, what was measured, and whether it met its mark

SEARCH_S = 0.8
DOWN = Response("Internal error", 500)


class Bench(contextlib.ExitStack):
    """Two healthy providers, and settings that come from nowhere else."""

    def __init__(self) -> None:
        super().__init__()
        folder = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.enter_context(contextlib.chdir(folder))
        self.primary, self.fallback = (
            self.enter_context(FakeProvider(name, delay_s=SEARCH_S))
            for name in ("tavily", "serpapi")
        )
        for name in map(env_name, Settings.model_fields):
            os.environ.pop(name, None)
        os.environ.update(self.primary.env | self.fallback.env)
        os.environ.update(FOOTNOTE_PROVIDERS="tavily,serpapi", FOOTNOTE_DATA_DIR=folder)
        os.environ.update(FOOTNOTE_PROVIDER_RATES="tavily:1000/second", no_proxy="*")
        os.environ.update(PYTHONPATH=str(Path(__file__).parent.parent))

    def service(self, **changes: Any) -> Service:
        service = Service(**changes)
        warm_up(service)
        self.callback(service.settle)
        return service

    def redis(self) -> Redis:
        redis = self.enter_context(Redis())
        os.environ["REDIS_URL"] = redis.url
        return redis


def timed(service: Service, query: str) -> tuple[SearchRecord, float]:
    started = time.perf_counter()
    return service.ask(query), time.perf_counter() - started


def queries(prefix: str, count: int) -> list[str]:
    return [f"{prefix} {number}" for number in range(count)]


def median_s(service: Service, asked: list[str]) -> float:
    return statistics.median(timed(service, query)[1] for query in asked)


def primary_faults(bench: Bench) -> Iterator[Outcome]:
    faults = {"500": DOWN, "429": Response({}, 429, {"Retry-After": 1}), "401": Response({}, 401)}
    faults |= {"garbage": Response("<html>"), "resets": RESET, "hangs": HANG}
    bench.primary.delay_s = 0
    for name, bench.primary.fault in faults.items():
        runs = at_once(partial(timed, bench.service()), queries(name, 20))
        right = sum(
            {(source.origin, source.provider) for source in record.results}
            == {(record.origin, record.provider)}
            == {("fallback", "serpapi")}
            for record, _ in runs
        )
        slowest_s = max(seconds for _, seconds in runs)
        yield f"primary: {name}", f"{right}/20 fallback, slowest {slowest_s:.1f} s", right == 20


def open_breaker(bench: Bench) -> Iterator[Outcome]:
    service = bench.service()
    healthy_s = median_s(service, queries("healthy", 9))
    bench.primary.fault = HANG
    at_once(service.ask, queries("opening", 10))
    ratio = median_s(service, queries("dead", 9)) / healthy_s
    yield "primary dead, breaker open", f"median {ratio:.3f} x healthy", ratio <= 1.1


def all_down(bench: Bench) -> Iterator[Outcome]:
    service = bench.service(fresh_ttl=0)
    at_once(service.ask, queries("known", 10))
    bench.primary.fault = bench.fallback.fault = HANG
    runs = at_once(partial(timed, service), queries("known", 10) + queries("new", 10))
    stale = sum(r.origin == "stale" and " old" in r.notices[0].text for r, _ in runs[:10])
    unavailable = sum(record.origin == "unavailable" for record, _ in runs[10:])
    ratio = max(seconds for _, seconds in runs) / service.settings.search_timeout_s
    yield (
        "all providers hang",
        f"{stale}/10 stale with age, {unavailable}/10 unavailable, {ratio:.3f} x the deadline",
        stale == unavailable == 10 and ratio < 1.02,
    )


def identical(bench: Bench) -> Iterator[Outcome]:
    def trial(name: str, services: list[Service]) -> Outcome:
        records = at_once(lambda service: service.ask(name), services)
        calls = (bench.primary.queries + bench.fallback.queries).count(name)
        answered = sum(bool(record.results) for record in records)
        return name, f"{answered} answered, {calls} upstream", (answered, calls) == (200, 1)

    yield trial("200 identical", [bench.service()] * 200)
    bench.redis()
    pair = [bench.service(data_dir=Path(name).absolute()) for name in "ab"]
    yield trial("200 identical, two instances", pair * 100)


def burst(bench: Bench) -> Iterator[Outcome]:
    rate, peak_mb, over = 50, [0.0], threading.Event()
    service = bench.service(providers=("tavily",), provider_rates={"tavily": (rate, 1)})

    def watch_memory() -> None:
        while not over.wait(0.05):
            peak_mb[0] = max(peak_mb[0], psutil.Process().memory_info().rss / 1e6)

    threading.Thread(target=watch_memory, daemon=True).start()
    records = at_once(service.ask, queries("burst", 1000))
    over.set()
    times = sorted(request.at for request in bench.primary.requests if request.path == "/search")
    busiest = max(bisect.bisect_left(times, at + 1) - index for index, at in enumerate(times))
    answered = sum(bool(record.results) for record in records)
    refused = sum(bool(record.retry_after_s and record.notices) for record in records)
    yield (
        "burst of 1,000",
        f"{answered} answered, {refused} told when to retry, busiest second {busiest} of {rate}, "
        f"{peak_mb[0]:.0f} MB with the providers",
        answered + refused == 1000 and busiest <= rate and peak_mb[0] < 500,
    )


def killed(bench: Bench) -> Iterator[Outcome]:
    redis, service = bench.redis(), bench.service()
    for name in ("worker", "Redis"):
        worker = bench.enter_context(start_worker())
        wait_until(lambda: "workers" not in service.alert_codes(), 60)
        enough = len(bench.primary.queries) + 70
        with ThreadPoolExecutor(20) as pool:
            records = pool.map(service.ask, queries(name, 200))
            wait_until(lambda enough=enough: len(bench.primary.queries) >= enough)
            (worker if name == "worker" else redis).kill()
        origins = Counter(record.origin for record in records if record.results)
        alerts = service.alert_codes() & {"workers", "redis"}
        measured = f"{origins.total()}/200 answered {dict(origins)}, alerts {sorted(alerts)}"
        yield f"{name} killed under load", measured, origins.total() == 200 and bool(alerts)


def cache_hit(bench: Bench) -> Iterator[Outcome]:
    service, asked = bench.service(), queries("repeat", 5)
    search_s = median_s(service, asked)
    for name, again in (("memory", asked * 40), ("SQLite", asked)):
        ratio = search_s / median_s(service if name == "memory" else bench.service(), again)
        yield f"cache hit, from {name}", f"1/{ratio:,.0f} of a search", ratio > 100


TRIALS: list[Callable[[Bench], Iterator[Outcome]]] = [
    primary_faults,
    open_breaker,
    all_down,
    identical,
    burst,
    killed,
    cache_hit,
]


def main() -> int:
    logging.getLogger("services.retrieval").setLevel(logging.ERROR)
    missed = False
    print("| trial | measured | mark |\n|---|---|---|")
    for trial in TRIALS:
        if sys.argv[1:] and trial.__name__ not in sys.argv[1:]:
            continue
        with Bench() as bench:
            for name, measured, met in trial(bench):
                print(f"| {name} | {measured} | {'met' if met else 'MISSED'} |", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
