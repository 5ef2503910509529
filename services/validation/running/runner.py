"""Works through a run in the background: fairly, within its caps, and saving as it goes."""

import logging
import random
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from filelock import AcquireReturnProxy, BaseFileLock, Timeout

from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.threads.pools import ANSWERS, BACKGROUND
from services.common.threads.stopping import CLOCK, Clock, Stop
from services.records import Notice
from services.runtime import Runtime
from services.runtime.current import warm_up
from services.validation.records import Place, QuestionSet, RunState, Setup, Spend
from services.validation.running.asking import UNASKABLE, Asker, HaltedError, Scored
from services.validation.running.estimates import estimate, estimate_judging
from services.validation.scoring import NO_SEARCH
from services.validation.setup import choose_judge, with_conditions
from services.validation.store import Store

ANSWERS_AT_ONCE = 3  # few enough not to slow a live demo
_BLOCK = 20  # questions that one variant answers before the next one gets them
_POLL_S = 0.2
_JUDGE = "judge"
# These failures concern one answer, and do not mean that a service is down.
_OWN_FAILURES = ("cut_off", "nothing_to_quote", "model_filtered", UNASKABLE)
FAILURES_IN_A_ROW = 5
# These failures would repeat for every question, so they stop the run at once.
_LASTING = {
    *("model_quota", "model_key", "model_name", "model_region", "dify_unauthorized"),
    *("dify_not_chat_app", "dify_app_unavailable", "dify_provider_not_initialize"),
    *("dify_provider_quota_exceeded", "dify_rate_limit_error", "dify_not_found"),
}
log = logging.getLogger(__name__)


def start_run(runtime: Runtime, run_id: int, clock: Clock = CLOCK) -> "Future[None]":
    """Start or resume a run. To cancel it, from any process, switch its state to "stopping"."""
    store = Store(runtime.db)
    with ExitStack() as on_failure:
        lock = on_failure.enter_context(_acquire_lock(store, run_id))
        runner = _Runner(runtime, store, run_id, clock)
        setup = with_conditions(store.run(run_id), runtime.settings)
        store.update_run(run_id, state="running", cause=None, setup=setup)
        on_failure.pop_all()
    return BACKGROUND.submit(runner.finish, lock)


def change_judge(runtime: Runtime, run_id: int, judge: str) -> None:
    """Have the stored answers scored again when the run next starts, with the live judge prompt.

    No question is asked again, and people's scores and their sample stay as they are.
    """
    store = Store(runtime.db)
    with _acquire_lock(store, run_id):
        setup = store.run(run_id).setup.replace(
            judge=choose_judge(runtime, judge), judge_prompt=runtime.prompts.live()["judge"].version
        )
        store.change_judge(run_id, setup)


def start_new_run(
    runtime: Runtime, setup: Setup, questions: QuestionSet, caps: tuple[float, int], name: str = ""
) -> int:
    """Create a run and start it. One runs at a time, or they would slow each other and the chat."""
    store = Store(runtime.db)
    if any(run.is_active for run in store.runs()):
        raise UsageError(phrase("Another run is under way. Wait for it, or cancel it."))
    live = runtime.prompts.live()
    if any(v.draft and v.draft == live[v.compared_prompt].text for v in setup.variants):
        raise UsageError(phrase("The draft is the same as the live prompt."))
    run_id = store.create_run(setup, questions.questions, *caps, name=name.strip())
    start_run(runtime, run_id)
    return run_id


def schedule(questions: int, variants: int, seed: int = 0) -> list[Place]:
    """Return the order of (question, variant).

    Questions are shuffled, so that an unfinished run is a fair sample. Variants take turns to go
    first. They get a question one block apart: close in time, yet late enough that the delay
    between two visits to a site does not slow the second.
    """
    numbers = random.Random(seed).sample(range(questions), questions)
    return [
        (number, (place + turn) % variants)
        for start in range(0, questions, _BLOCK)
        for turn in range(variants)
        for place, number in enumerate(numbers[start : start + _BLOCK], start)
    ]


def _acquire_lock(store: Store, run_id: int) -> AcquireReturnProxy:
    try:
        return store.lock(run_id).acquire(timeout=1)
    except Timeout:
        raise UsageError(phrase("This run is already under way.")) from None


class _Failure(NamedTuple):
    number: int  # its position among the run's failures
    cause: Notice
    save: Callable[[], None]


class Outages:
    """Tells an occasional failure, which is scored, from an outage, which stops the run.

    A failure is saved only once its service has worked again.
    """

    def __init__(self, working: Collection[Hashable]) -> None:
        self.failures = 0
        self._has_worked = set(working)
        self._in_a_row = Counter[Hashable]()
        self._held = defaultdict[Hashable, list[_Failure]](list)

    def note_failure(self, service: Hashable, cause: Notice, save: Callable[[], None]) -> None:
        self.failures += 1
        self._in_a_row[service] += 1
        self._held[service].append(_Failure(self.failures, cause, save))
        if cause.code in _LASTING or self._in_a_row[service] >= FAILURES_IN_A_ROW:
            raise HaltedError("faulted", cause)

    def note_success(self, service: Hashable, failures_before: int) -> None:
        """Save the failures from before this task began. A later one may start an outage."""
        self._has_worked.add(service)
        self._in_a_row[service] = 0
        held = self._held[service]
        while held and held[0].number <= failures_before:
            held.pop(0).save()

    def finish(self) -> None:
        """Save the remaining failures, unless their service never worked at all."""
        for service, held in self._held.items():
            if held and service not in self._has_worked:
                raise HaltedError("faulted", held[-1].cause)
            self.note_success(service, self.failures)


class _Task(NamedTuple):
    number: int
    variant: int
    is_judging: bool = False
    failures_before: int = 0  # how many the run had when this task began

    @property
    def kind(self) -> str:
        """Tasks of one kind cost about the same, and use the same services."""
        return _JUDGE if self.is_judging else str(self.variant)


class _Runner:
    def __init__(self, runtime: Runtime, store: Store, run_id: int, clock: Clock) -> None:
        self._runtime, self._store, self._run = runtime, store, store.run(run_id)
        self._asker, self._stop = Asker(runtime, self._run, clock), Stop()
        self._costliest = dict(self._run.dearest)
        self._in_flight: dict[Future[Scored], _Task] = {}
        results = store.results(run_id)
        self._unanswered = self._run.setup.places(self._asker.questions)
        self._unanswered -= {result.place for result in results}
        # Each resume has a new order, or a few questions that always fail could block it.
        order = schedule(len(self._asker.questions), len(self._run.setup.variants), self._run.calls)
        self._todo = deque(_Task(*place) for place in order if place in self._unanswered)
        self._queue_judging(store.unjudged(run_id))
        working = {str(result.variant) for result in results if not result.failure}
        working |= {_JUDGE for result in results if result.scored_by == "judge"}
        self._outages = Outages([(kind, part) for kind in working for part in ("model", "search")])

    def finish(self, lock: BaseFileLock) -> None:
        """Work until the run is complete or must halt, and store which. Then release the lock."""
        try:
            state, cause = self._work()
            if self._store.run(self._run.id).is_finished:  # even if cancelled in its last answer
                state, cause = "complete", None
            words = cause and (cause.text, cause.text_zh)
            self._store.update_run(self._run.id, state=state, cause=words)
        except Exception:
            log.exception("A validation run was interrupted")
            raise
        finally:
            lock.release()

    def _work(self) -> tuple[RunState, Notice | None]:
        warm_up(self._runtime)  # or the first variant would pay for the imports
        try:
            while self._todo or self._in_flight:
                run = self._store.run(self._run.id)
                if run.state == "stopping":
                    return "stopped", None
                state: RunState = "waiting" if self._asker.is_paused else "running"
                if state != run.state:
                    self._store.switch_state(run.id, state)
                while self._todo and self._has_room(run, self._todo[0]):
                    task = self._todo.popleft()._replace(failures_before=self._outages.failures)
                    self._in_flight[ANSWERS.submit(self._do, task)] = task
                if not self._in_flight:
                    return "capped", None
                for future in self._stop.wait_for(self._in_flight, _POLL_S):
                    self._collect(self._in_flight.pop(future), future.result())
                if not (self._todo or self._in_flight):
                    self._outages.finish()  # may leave more to judge
            return "complete", None
        except HaltedError as halt:
            return halt.state, halt.cause
        finally:
            self._stop.set()
            wait(self._in_flight)
            self._keep_last_answers()

    def _do(self, task: _Task) -> Scored:
        work = self._asker.judge if task.is_judging else self._asker.ask
        with Stop(self._stop) as stop:
            return work(task.number, task.variant, stop)

    def _has_room(self, spent: Spend, task: _Task) -> bool:
        """Tell whether the caps hold even if every task in flight is the costliest of its kind."""
        if task.is_judging and not self._run.setup.judge:
            return len(self._in_flight) < ANSWERS_AT_ONCE  # matching alone is free
        others = list(self._in_flight.values())
        if len(others) >= ANSWERS_AT_ONCE or any(t.kind not in self._costliest for t in others):
            return False
        spends = [spent, *(self._costliest.get(t.kind) or self._guess(t) for t in (task, *others))]
        return (
            sum(spend.counted_usd for spend in spends) <= self._run.cap_usd + 1e-9
            and sum(spend.calls for spend in spends) <= self._run.max_calls
        )

    def _guess(self, task: _Task) -> Spend:
        """Guess the cost of a kind's first task: low in a new run, and typical in a resumed one."""
        settings, setup = self._runtime.settings, self._run.setup
        if not self._run.calls:
            return Spend(
                spent_usd=max((s.spent_usd for s in self._costliest.values()), default=0), calls=1
            )
        if task.is_judging:
            return estimate_judging(settings, setup, 1)
        alone = setup.replace(variants=(setup.variants[task.variant],), judge="", hold_search=False)
        return estimate(settings, alone, 1)

    def _collect(self, task: _Task, scored: Scored) -> None:
        save, fault = partial(self._save, task, scored), scored.fault
        if fault and fault.code not in _OWN_FAILURES:
            if task.is_judging:
                fault = Notice.of(fault.code, phrase("The judge failed: {cause}", cause=fault))
            service = "search" if fault.code == NO_SEARCH else "model"
            self._outages.note_failure((task.kind, service), fault, save)
            return
        save()
        if scored.spend.calls:
            self._note_spend(task.kind, scored.spend)
            self._outages.note_success((task.kind, "model"), task.failures_before)
        if scored.answer.searches:
            self._outages.note_success((task.kind, "search"), task.failures_before)

    def _save(self, task: _Task, scored: Scored) -> None:
        if task.is_judging:
            self._store.save_score(self._run.id, scored.result)
            return
        needs_judge = bool(self._run.setup.judge) and not scored.result.failure
        self._store.save_result(self._run, scored.result, scored.answer, needs_judge=needs_judge)
        self._unanswered.remove(scored.result.place)
        self._queue_judging(p for p in self._store.unjudged(self._run.id) if p[0] == task.number)

    def _queue_judging(self, places: Iterable[Place]) -> None:
        """Judge a question once it has all its answers, so that each meets the same evidence."""
        variants = range(len(self._run.setup.variants))
        for number, variant in places:
            if self._unanswered.isdisjoint((number, other) for other in variants):
                self._todo.appendleft(_Task(number, variant, is_judging=True))

    def _keep_last_answers(self) -> None:
        """Save what was paid for and arrived whole while the run was ending."""
        for future, task in self._in_flight.items():
            if not future.exception() and not future.result().fault:
                self._save(task, future.result())

    def _note_spend(self, kind: str, spend: Spend) -> None:
        before = self._costliest.get(kind, Spend())
        most = Spend(
            spent_usd=max(spend.counted_usd, before.spent_usd), calls=max(spend.calls, before.calls)
        )
        if most != before:
            self._costliest[kind] = most
            self._store.update_run(self._run.id, dearest=self._costliest)
