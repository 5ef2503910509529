"""The long-lived parts of one process, put together from the settings."""

import logging
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from services.answering.context import RunContext
from services.common.locales import phrase, sentences
from services.common.state import State
from services.common.threads.pools import TASKS
from services.common.threads.stopping import CLOCK, Clock
from services.llm.client import ModelClient
from services.llm.endpoints import find_endpoint, main_model
from services.prompts import DEFAULTS, Prompts, live_prompts
from services.reading.reader import Reader
from services.records import Notice
from services.retrieval.cache import Cache
from services.retrieval.journal import Journal
from services.retrieval.service import Retrieval
from services.settings import Settings
from services.spending.budget import Wallet
from services.spending.ledger import Ledger
from services.storage import Database, StorageError

if TYPE_CHECKING:
    from services.prompts.store import PromptStore

T = TypeVar("T")
_READER_SETTINGS = ("allow_hosts", "browser", "rerank_model", "sites")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    """How one question departs from the ordinary. `Runtime` turns it into a context's fields."""

    providers: tuple[str, ...] = ()  # replaces the failover order
    drill: frozenset[str] = frozenset()  # providers switched off; cached entries count as expired
    # No cache and no fallback model. It has a cap of its own, and waits out rate limits itself.
    is_measurement: bool = False
    waits_for_documents: bool = False  # for a command or a script, which cannot try again later

    @property
    def is_recorded(self) -> bool:
        """Drills and measurements leave no trace in the cache, the breakers or the figures."""
        return not (self.drill or self.is_measurement)


_ORDINARY = Policy()


class Runtime:
    """A part is taken over from the `earlier` runtime unless a setting that it rests on changed.

    So saving a setting closes no breaker, and resets no limit or metric.
    """

    def __init__(
        self, settings: Settings, earlier: "Runtime | None" = None, clock: Clock = CLOCK
    ) -> None:
        self.settings = settings

        def part(name: str, build: Callable[[], T], *rests_on: str) -> T:
            if earlier and all(
                getattr(settings, s) == getattr(earlier.settings, s) for s in rests_on
            ):
                return getattr(earlier, name)
            return build()

        self.db = part("db", partial(Database, settings.data_dir), "data_dir")
        self.state = part("state", partial(_open_state, settings, clock), "data_dir", "redis_url")
        self.reader = part("reader", partial(Reader, settings, clock), *_READER_SETTINGS)
        self.ledger = part("ledger", partial(Ledger, self.db), "data_dir")
        self.journal = part("journal", partial(Journal, self.db), "data_dir")
        self.cache = part(
            "cache", partial(Cache, self.state, self.db), "data_dir", "redis_url", "folder"
        )
        self._plans = part("_plans", State, "data_dir", "openai_base_url", "endpoints")

    @property
    def prompts(self) -> "PromptStore":
        from services.prompts.store import PromptStore

        return PromptStore(self.db)

    def context(self, caller: str, policy: Policy | None = None) -> RunContext:
        """Return the context for one question. Change it with `dataclasses.replace`."""
        policy = policy or _ORDINARY
        model, small_model = main_model(self.settings), self.settings.small_model
        retrieval = self.retrieval(caller, policy)
        prompts, notices = self._prompts_or_defaults()
        return RunContext(
            settings=self.settings,
            caller=caller,
            client=ModelClient(retrieval.wallet, fails_over=not policy.is_measurement),
            wallet=retrieval.wallet,
            admit=self._admission(caller),
            expect_searches=partial(TASKS.start, retrieval.open_connections),
            notices=notices,
            model=model,
            small_model=model and find_endpoint(self.settings, small_model).full_name,
            prompts=prompts,
            searcher=retrieval.search,
            reader=self.reader,
            extract=retrieval.extract if retrieval.can_extract else None,
            plans=self._plans,
        )

    def retrieval(self, caller: str, policy: Policy = _ORDINARY) -> Retrieval:
        """Return one caller's way to the search providers."""
        changes: dict[str, object] = {"providers": policy.providers or self.settings.providers}
        if not policy.is_recorded:
            changes |= {"fresh_ttl": 0, "stable_ttl": 0}
        if policy.is_measurement:
            changes |= {"stale_ttl": 0}
        settings = self.settings.model_copy(update=changes)
        wallet = Wallet(self.ledger, self.state, settings, caller, not policy.is_measurement)
        journal = self.journal if policy.is_recorded else None
        parts = (wallet, self.cache, journal, policy.drill, policy.is_measurement)
        if settings.folder and "folder" in settings.provider_chain:
            from services.retrieval.blending import RetrievalWithFolder

            return RetrievalWithFolder(*parts, policy.waits_for_documents)
        return Retrieval(*parts)

    def admit(self, caller: str) -> None:
        """Count one question of a visitor or one request of a key, or raise RateLimitError."""
        from services.spending.rates import admit

        admit(caller, self.settings, self.state)

    def forget(self, queries: Iterable[str]) -> None:
        """Take queries out of the search cache, and out of the remembered rewrites."""
        self._plans.clear()
        self.cache.forget(queries)

    def close(self, successor: "Runtime | None" = None) -> None:
        """Let go of all that the successor has not taken over. Answers under way still finish."""
        if not successor or successor.db is not self.db:
            self.db.close()
        if not successor or successor.state is not self.state:
            self.state.close()

    def live_prompts(self) -> Prompts:
        return self._prompts_or_defaults()[0]

    def _prompts_or_defaults(self) -> tuple[Prompts, tuple[Notice, ...]]:
        try:
            return live_prompts(self.db), ()
        except StorageError as error:
            log.warning("Using the default prompts. %s", error)
            instead = phrase("The default prompts were used, and not any that were published.")
            return DEFAULTS, (Notice.of("default_prompts", sentences(error, instead)),)

    def _admission(self, caller: str) -> Callable[[], None]:
        if not caller.startswith("visitor:"):  # the requests of a key are counted by the API
            return lambda: None
        from services.spending.rates import once

        return once(partial(self.admit, caller))


def _open_state(settings: Settings, clock: Clock) -> State:
    if not settings.redis_url:
        return State(clock)
    from services.common.redis_state import SharedState

    return SharedState(settings.redis_url, clock)


_current: Runtime | None = None
replacing = threading.RLock()


def shared_runtime(settings: Settings) -> Runtime:
    """Return the process's one runtime, rebuilt if these settings differ from its own."""
    global _current
    with replacing:
        if _current is None or _current.settings != settings:
            earlier, _current = _current, Runtime(settings, _current)
            if earlier:
                earlier.close(successor=_current)
        return _current
