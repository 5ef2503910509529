"""Works through a run in the background: fairly, within its caps, and saving as it goes."""

import logging
import random
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import TypeVar

from filelock import Timeout

from services.answering.context import RunContext
from services.answering.holding import Held, gather
from services.answering.modes import find_mode
from services.answering.run import get_answer
from services.errors import FootnoteError, RateLimitError, UsageError
from services.locales import phrase
from services.records import Answer
from services.retrieval import Policy
from services.runtime import Runtime
from services.threads import Stop
from services.threads.pools import ANSWERS, BACKGROUND
from services.validation.records import Result, RunState, Spend
from services.validation.scoring import judge, score
from services.validation.store import Store

ANSWERS_AT_ONCE = 3  # few enough to leave a live demo its share of every service
_BLOCK = 20
_POLL_S = 0.2
_TRIES, _LONGEST_WAIT_S = 8, 300
T = TypeVar("T")
log = logging.getLogger(__name__)


class _Halted(FootnoteError):
    """The run is ending, so the answer in flight is not scored."""

    def __init__(self) -> None:
        super().__init__("The run is ending.")


def start_run(runtime: Runtime, run_id: int) -> "Future[None]":
    """Start or resume a run. To cancel it, from any process, switch its state to "stopping"."""
    store = Store(runtime.db)
    runner, lock = _Runner(runtime, store, run_id), store.lock(run_id)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise UsageError(phrase("This run is already under way.")) from None
    store.update_run(run_id, state="running")

    def work() -> None:
        try:
            store.update_run(run_id, state=runner.work())
        except Exception:
            log.exception("A validation run was interrupted")
            raise
        finally:
            runner.stop.set()
            lock.release()

    return BACKGROUND.submit(work)


def schedule(questions: int, variants: int) -> list[tuple[int, int]]:
    """Return the order of (question, variant).

    Shuffled, so that an unfinished run is a fair sample. Variants take turns to go first, and
    meet a question a block apart: close in time, but past the pause that a site is granted.
    """
    numbers = random.Random(0).sample(range(questions), questions)
    return [
        (number, (place + turn) % variants)
        for start in range(0, questions, _BLOCK)
        for turn in range(variants)
        for place, number in enumerate(numbers[start : start + _BLOCK], start)
    ]


class _Runner:
    def __init__(self, runtime: Runtime, store: Store, run_id: int) -> None:
        self._runtime, self._store, self._run = runtime, store, store.run(run_id)
        self._questions = store.questions(run_id)
        self._variants = self._run.setup.variants
        for variant in self._variants:  # a key may have gone since the run began
            find_mode(variant.mode, runtime.settings)
        self._prompts = [
            {name: runtime.prompts.get(name, version) for name, version in variant.prompts.items()}
            for variant in self._variants
        ]
        self.stop = Stop()
        self._ending: RunState = "stopped"
        self._paused_until = 0.0
        self._in_flight: dict[Future[Spend], int] = {}  # with the variant of each
        self._dearest: dict[int, Spend] = {}  # of each variant's answers
        self._gathering: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def work(self) -> RunState:
        self._runtime.warm_up()  # or the first variant would pay for the imports
        done = {(result.number, result.variant) for result in self._store.results(self._run.id)}
        order = schedule(len(self._questions), len(self._variants))
        todo = deque(task for task in order if task not in done)
        try:
            while todo or self._in_flight:
                run = self._store.run(self._run.id)
                if run.state == "stopping" or self.stop.is_set():
                    return self._ending
                state: RunState = "waiting" if time.monotonic() < self._paused_until else "running"
                if state != run.state:
                    self._store.switch_state(run.id, state)
                while todo and self._has_room(run, todo[0][1]):
                    number, variant = todo.popleft()
                    self._in_flight[ANSWERS.submit(self._answer, number, variant)] = variant
                if not self._in_flight:
                    return "capped"
                for future in self.stop.wait_for(self._in_flight, _POLL_S):
                    self._collect(future)
            return self._ending if self.stop.is_set() else "complete"
        finally:
            self.stop.set()
            wait(self._in_flight)

    def _has_room(self, spent: Spend, variant: int) -> bool:
        """Tell whether the caps hold even if every answer in flight is its variant's dearest."""
        variants = [variant, *self._in_flight.values()]
        if len(variants) > ANSWERS_AT_ONCE or any(v not in self._dearest for v in variants[1:]):
            return False
        spends = [spent, *(self._dearest.get(v, Spend(calls=1)) for v in variants)]
        return (
            sum(spend.spent_usd for spend in spends) <= self._run.cap_usd + 1e-9
            and sum(spend.calls for spend in spends) <= self._run.max_calls
        )

    def _collect(self, future: Future[Spend]) -> None:
        variant = self._in_flight.pop(future)
        if not isinstance(future.exception(), _Halted):
            spends = (future.result(), self._dearest.get(variant, Spend()))
            self._dearest[variant] = Spend(
                spent_usd=max(s.spent_usd for s in spends), calls=max(s.calls for s in spends)
            )

    def _answer(self, number: int, index: int) -> Spend:
        with Stop(self.stop) as stop:
            return self._ask_and_score(number, index, stop)

    def _ask_and_score(self, number: int, index: int, stop: Stop) -> Spend:
        question, variant, setup = self._questions[number], self._variants[index], self._run.setup
        spends: list[Spend] = []

        def pay(costs: Sequence[float | None], total_usd: float | None = None) -> None:
            spent_usd = total_usd or sum(cost or 0 for cost in costs)
            spend = Spend(spent_usd=spent_usd, calls=len(costs), unpriced_calls=costs.count(None))
            spends.append(spend)
            self._store.add_spend(self._run.id, spend)

        def search_once() -> tuple[Held, float | None]:
            first = next(i for i, each in enumerate(self._variants) if each.providers)
            held = gather(question.question, ctx := self._context(first, stop))
            pay([call.cost_usd for call in ctx.tally.calls])
            pay([held.found.cost_usd] * len(held.queries), held.found.cost_usd)
            waits = [held.found.retry_after_s, *(call.retry_after_s for call in ctx.tally.calls)]
            return held, max(filter(None, waits), default=None)

        def ask() -> tuple[Answer, float | None]:
            ctx = self._context(index, stop)
            answer = get_answer(question.question, variant.mode, held.serve(ctx) if held else ctx)
            costs = [call.cost_usd for call in answer.calls]
            costs += [search.cost_usd for search in answer.searches if not held]
            pay(costs or [answer.usage.cost_usd], answer.usage.cost_usd)
            return held.charge(answer) if held else answer, answer.retry_after_s

        def ask_judge() -> tuple[Result, float | None]:
            ctx = replace(self._context(0, stop), model=setup.judge)
            try:
                return judge(result, question, answer, ctx), None
            except RateLimitError as error:
                return result, error.retry_after_s or 1
            finally:
                pay([call.cost_usd for call in ctx.tally.calls])

        held = None
        if setup.hold_search and variant.providers:
            with self._gathering[number]:
                if not (saved := self._store.held_search(self._run.id, number)):
                    saved = self._persist(search_once).model_dump_json()
                    self._store.hold_search(self._run.id, number, saved)
            held = Held.model_validate_json(saved)
        answer = self._persist(ask)
        result = score(number, index, question, answer)
        if setup.judge:
            result = self._persist(ask_judge)
        self._store.save_result(self._run, result, answer)
        return Spend(spent_usd=sum(s.spent_usd for s in spends), calls=sum(s.calls for s in spends))

    def _persist(self, attempt: Callable[[], tuple[T, float | None]]) -> T:
        """Repeat an attempt until no rate limit was in its way. Meanwhile the whole run waits."""
        for tries in range(_TRIES):
            while (left_s := self._paused_until - time.monotonic()) > 0:
                if self.stop.wait(left_s):
                    raise _Halted
            if tries and not self._is_under_caps():
                raise self._give_up("capped")
            value, wait_s = attempt()
            if self.stop.is_set():
                raise _Halted
            if wait_s is None:
                return value
            if wait_s > _LONGEST_WAIT_S:
                break
            self._paused_until = max(self._paused_until, time.monotonic() + max(wait_s, 2**tries))
        raise self._give_up("rate_limited")

    def _is_under_caps(self) -> bool:
        run = self._store.run(self._run.id)
        return run.spent_usd <= run.cap_usd and run.calls < run.max_calls

    def _give_up(self, ending: RunState) -> _Halted:
        self._ending = ending
        self.stop.set()
        return _Halted()

    def _context(self, index: int, stop: Stop) -> RunContext:
        variant = self._variants[index]
        ctx = self._runtime.context(
            "validation", Policy(purpose="validation", providers=variant.providers)
        )
        # No page or plan is remembered, or whichever variant came second would look quicker.
        changes: dict[str, object] = {
            "context_chars": self._run.setup.context_chars,
            "fresh_ttl": 0,
            "stable_ttl": 0,
        }
        return replace(
            ctx,
            settings=ctx.settings.model_copy(update=changes),
            model=variant.model,
            small_model=variant.small_model,
            prompts={**ctx.prompts, **self._prompts[index]},
            plans=None,
            stop=stop,
        )
