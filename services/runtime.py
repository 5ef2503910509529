"""The long-lived parts of one process, put together from the settings."""

import contextlib
import gc
import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

from cachetools import LRUCache

from services.answering.context import RunContext
from services.answering.interfaces import Searcher
from services.errors import RateLimitError, UsageError
from services.llm.client import ModelClient
from services.llm.endpoints import price_call
from services.locales import phrase
from services.prompts import DEFAULTS, Prompts
from services.prompts.store import PromptStore
from services.reading import Reader
from services.records import Notice, SearchRecord, SearchRequest
from services.retrieval import Policy, Retrieval
from services.retrieval.cache import RecentSearches
from services.retrieval.limits.shared import open_state
from services.settings import Settings, load_settings
from services.spending.alerts import Announcer
from services.spending.metrics import Metrics
from services.storage import Database, StorageError
from services.threads import Stop
from services.threads.pools import BACKGROUND

T = TypeVar("T")
_WATCH_EVERY_S = 10
_READER_SETTINGS = ("allow_hosts", "browser", "rerank_model")
_MODEL_SETTINGS = ("openai_base_url", "openai_api_key", "model", "model_timeout_s", "model_prices")
log = logging.getLogger(__name__)
OVER_LIMIT = Notice.of(
    "rate_limited",
    phrase(
        "You are over the limit of searches a minute, so this answer uses only what was already "
        "at hand."
    ),
)


class Runtime:
    """A part is taken over from the `earlier` runtime unless a setting that it rests on changed.

    So saving a setting closes no breaker, resets no limit or metric, and repeats no alert.
    """

    def __init__(self, settings: Settings, earlier: "Runtime | None" = None) -> None:
        self.settings = settings

        def part(name: str, build: Callable[[], T], *rests_on: str) -> T:
            if earlier and all(
                getattr(settings, s) == getattr(earlier.settings, s) for s in rests_on
            ):
                return getattr(earlier, name)
            return build()

        self.db = part("db", partial(Database, settings.data_dir), "data_dir")
        self.state = part("state", partial(open_state, settings), "data_dir", "redis_url")
        self.reader = part("reader", partial(Reader, settings), *_READER_SETTINGS)
        self.client = part("client", partial(ModelClient, settings), *_MODEL_SETTINGS)
        self._recent = part("_recent", RecentSearches, "data_dir", "folder")
        self._metrics = part("_metrics", Metrics)
        self._announcer = part("_announcer", Announcer)
        self._plans = part("_plans", lambda: LRUCache[str, str](256), "data_dir", *_MODEL_SETTINGS)
        self.prompts = PromptStore(self.db)
        self.retrieval = Retrieval(settings, self.db, self.state, self._recent, self._metrics)
        self._closed = Stop()

    def context(self, caller: str, policy: Policy | None = None) -> RunContext:
        """Return the context for one question. Change it with `dataclasses.replace`."""
        policy = policy or Policy()
        model = self.client.endpoint.model if self.settings.has_model else None
        extract = partial(self.retrieval.extract, caller=caller, policy=policy)
        return RunContext(
            settings=self.settings,
            caller=caller,
            client=self.client,
            model=model,
            small_model=model and (self.settings.small_model or model),
            prompts=self.live_prompts(),
            searcher=self._search_for_one_question(caller, policy),
            reader=self.reader,
            extract=extract if self.retrieval.can_extract else None,
            plans=self._plans,
        )

    def warm_up(self) -> None:
        """Load what the first question would otherwise wait for. Blocks until that is done."""
        if self.settings.has_model:
            with contextlib.suppress(UsageError):  # the first question reports it
                self.client.client.chat.completions  # noqa: B018  (loads on first use)
            price_call(self.settings, self.client.endpoint.model, 0, 0)
        self.retrieval.warm_up()
        self.reader.warm_up()
        _freeze_libraries()

    def look_for_alerts(self) -> None:
        self.retrieval.monitor.refresh_quotas()
        self._announcer.announce(self.retrieval.monitor.alerts(), self.settings.alert_webhook)

    def watch(self) -> None:
        """Look for alerts from time to time, until this runtime is closed."""
        while not self._closed.is_set():
            try:
                self.look_for_alerts()
            except Exception:
                log.exception("Watching for alerts failed")
            self._closed.wait(_WATCH_EVERY_S)

    def close(self, successor: "Runtime | None" = None) -> None:
        """Let go of all that the successor has not taken over. Answers under way still finish."""
        self._closed.set()
        if not successor or successor.db is not self.db:
            self.db.close()
        if not successor or successor.state is not self.state:
            self.state.close()

    def live_prompts(self) -> Prompts:
        try:
            return self.prompts.live()
        except StorageError as error:
            log.warning("Using the default prompts. %s", error)
            return DEFAULTS

    def _search_for_one_question(self, caller: str, policy: Policy) -> Searcher:
        """A visitor's limit counts questions, so it is charged once, at the first search."""
        lock, admitted = threading.Lock(), list[bool]()

        def is_admitted() -> bool:
            with lock:
                if not admitted:
                    admitted.append(False)
                    with contextlib.suppress(RateLimitError):
                        self.retrieval.admit(caller)
                        admitted[0] = True
                return admitted[0]

        def search(request: SearchRequest, stop: Stop) -> SearchRecord:
            if not caller.startswith("visitor:") or is_admitted():
                return self.retrieval.search(request, caller, policy, stop)
            record = self.retrieval.search(request, caller, replace(policy, cache_only=True))
            return record.replace(notices=(OVER_LIMIT, *record.notices))

        return search


@cache  # once: what is frozen later could be garbage
def _freeze_libraries() -> None:
    """Spare the collector the loaded libraries. A pass over them stalls every visitor at once."""
    gc.collect()
    gc.freeze()


_current: Runtime | None = None
_replacing = threading.Lock()


def current_runtime() -> Runtime:
    """Return the runtime for the settings in force, so that a saved change needs no restart."""
    global _current
    settings = load_settings()
    with _replacing:
        if _current is None or _current.settings != settings:
            earlier, _current = _current, Runtime(settings, _current)
            if earlier:
                earlier.close(successor=_current)
            BACKGROUND.start(_current.warm_up)
            BACKGROUND.start(_current.watch)
        return _current
