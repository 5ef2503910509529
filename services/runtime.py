"""The long-lived parts of one process, put together from the settings."""

import contextlib
import gc
import logging
import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from cachetools import LRUCache

from services.answering.context import RunContext
from services.errors import RateLimitError, UsageError
from services.llm.client import ModelClient
from services.llm.endpoints import price_call
from services.locales import phrase
from services.prompts import DEFAULTS, Prompts
from services.prompts.store import PromptStore
from services.reading import Reader
from services.records import Notice, SearchRecord, SearchRequest
from services.retrieval import Policy, Retrieval
from services.settings import Settings, load_settings
from services.storage import Database, StorageError

log = logging.getLogger(__name__)
OVER_LIMIT = Notice.of(
    "rate_limited",
    phrase(
        "You are over the limit of searches a minute, so this answer uses only what was already "
        "at hand."
    ),
)


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings.data_dir)
        self.prompts = PromptStore(self.db)
        self.retrieval = Retrieval(settings, self.db)
        self.reader = Reader(settings)
        self.client = ModelClient(settings)
        self._plans: LRUCache[str, str] = LRUCache(256)
        # After a change of settings, answers under way keep the old runtime until they finish.
        weakref.finalize(self, self.retrieval.close)
        weakref.finalize(self, self.reader.close)

    def context(self, caller: str, policy: Policy | None = None) -> RunContext:
        """Return the context for one question. Change it with `dataclasses.replace`."""
        policy = policy or Policy()
        model = self.client.endpoint.model if self.settings.has_model else None
        extract = partial(self.retrieval.extract, caller=caller, policy=policy)
        return RunContext(
            settings=self.settings,
            caller=caller,
            purpose=policy.purpose,
            client=self.client,
            model=model,
            small_model=model and (self.settings.small_model or model),
            prompts=self.live_prompts(),
            search=self._search_for_one_question(caller, policy),
            reader=self.reader,
            extract=extract if self.retrieval.can_extract else None,
            plans=None if policy.purpose == "validation" else self._plans,
        )

    def warm_up(self) -> threading.Thread:
        """Load in the background what the first question would otherwise wait for."""

        def load() -> None:
            if self.settings.has_model:
                with contextlib.suppress(UsageError):  # the first question reports it
                    self.client.client.chat.completions  # noqa: B018  (loads on first use)
                price_call(self.settings, self.client.endpoint.model, 0, 0)
            self.retrieval.warm_up()
            self.reader.warm_up()
            _freeze_libraries()

        thread = threading.Thread(target=load, daemon=True)
        thread.start()
        return thread

    def live_prompts(self) -> Prompts:
        try:
            return self.prompts.live()
        except StorageError as error:
            log.warning("Using the default prompts. %s", error)
            return DEFAULTS

    def _search_for_one_question(
        self, caller: str, policy: Policy
    ) -> Callable[[SearchRequest], SearchRecord]:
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

        def search(request: SearchRequest) -> SearchRecord:
            if not caller.startswith("visitor:") or is_admitted():
                return self.retrieval.search(request, caller, policy)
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
            _current = Runtime(settings)
            _current.warm_up()
        return _current
