"""The keyless web search: the ddgs package scrapes public search pages."""

import importlib
import logging
import math
from concurrent.futures import Executor, Future
from typing import Any

import ddgs
from ddgs.exceptions import DDGSException

from services.common.threads.pools import TASKS
from services.records import SearchRequest
from services.retrieval.providers import Hit, Reply
from services.retrieval.providers.faults import ProviderError
from services.retrieval.rewording import sites_as_operators
from services.settings import Settings

_BACKENDS = "duckduckgo,yahoo,startpage"  # "auto" would put two encyclopedias first


class _DaemonThreads(Executor):
    """Python waits at exit for a ThreadPoolExecutor, and so for an engine that hangs."""

    def __init__(self, **_: object) -> None:
        pass

    def submit(self, function: Any, /, *args: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def run() -> None:
            try:
                future.set_result(function(*args, **options))
            except Exception as error:  # ddgs reports it, so the pool need not log it
                future.set_exception(error)

        TASKS.start(run)
        return future


vars(importlib.import_module("ddgs.ddgs"))["ThreadPoolExecutor"] = _DaemonThreads
for _name in ("ddgs", "primp"):  # at lower levels they log the query
    logging.getLogger(_name).setLevel(logging.WARNING)


def search(request: SearchRequest, settings: Settings, timeout_s: float) -> Reply:
    language = (request.language or "en").partition("-")[0]
    region = "uk" if request.region == "gb" else request.region or "us"
    try:
        found = ddgs.DDGS(timeout=math.ceil(timeout_s / 2)).text(  # it asks in two rounds
            sites_as_operators(request),
            region=f"{region}-{language}",
            timelimit=request.time_range and request.time_range[0],
            max_results=request.num_results,
            backend=_BACKENDS,
        )
    except DDGSException as error:
        # Being blocked and finding nothing look the same. Neither is retried, nor is a network
        # fault: three engines have just been tried.
        raise ProviderError("ddgs", "unsure" if "No results" in str(error) else "offline") from None
    return Reply([Hit(hit.get("title"), hit.get("href"), hit.get("body")) for hit in found])
