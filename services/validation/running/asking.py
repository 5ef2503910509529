"""Asks or judges one answer of a run, adds its cost to the run, and waits out rate limits."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from services.answering.context import RunContext
from services.answering.holding import Held, gather
from services.answering.modes import find_mode
from services.answering.run import check_question, get_answer
from services.common.errors import FootnoteError, RateLimitError, UsageError
from services.common.locales import phrase
from services.common.threads.stopping import Clock, Stop
from services.llm.endpoints import budget_price
from services.llm.tokens import LEAST_REPLY_TOKENS, request_tokens
from services.records import Answer, Filters, ModelCall, Notice, Usage
from services.runtime import Policy, Runtime
from services.settings import Settings
from services.validation.records import OUTSIDE, Result, Run, RunState, Spend
from services.validation.scoring import find_failure, judge, score
from services.validation.store import Store

UNASKABLE = "unaskable"
_TRIES, _LONGEST_WAIT_S = 8, 300
T = TypeVar("T")
_Attempt = tuple[T, Spend, float | None]  # its outcome, its cost, and a rate limit's wait if any


class HaltedError(FootnoteError):
    """Ends the run in this state. The task that raised it is not scored."""

    def __init__(self, state: RunState, cause: Notice | None = None) -> None:
        super().__init__("The run is ending.")
        self.state, self.cause = state, cause


@dataclass(frozen=True)
class Scored:
    result: Result
    answer: Answer
    fault: Notice | None  # why the answer failed, or when judging, why the judge did
    spend: Spend  # what the task took, without attempts that met a rate limit


def _check_settings(run: Run, settings: Settings) -> None:
    """Refuse to ask the rest of a run in another way than its beginning."""
    for mode in {variant.mode for variant in run.setup.variants} - {OUTSIDE}:
        find_mode(mode, settings)  # a key may have gone
    if run.setup.sites is not None and set(run.setup.sites) != set(settings.sites):
        raise UsageError(
            phrase(
                "The trusted sites have changed since this run began. Change them back, or start "
                "a new run."
            )
        )


class Asker:
    """Safe to share between the threads of one run."""

    def __init__(self, runtime: Runtime, run: Run, clock: Clock) -> None:
        self._runtime, self._run, self._clock = runtime, run, clock
        self._store, self._variants = Store(runtime.db), run.setup.variants
        self.questions = self._store.questions(run.id)
        if run.done < run.total:
            _check_settings(run, runtime.settings)
        self._prompts = [variant.load_prompts(runtime.prompts) for variant in self._variants]
        self._paused_until = 0.0
        self._gathering: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        self._failed_searches: dict[int, Held] = {}  # not stored, so that Resume searches again

    @property
    def is_paused(self) -> bool:
        return self._clock.monotonic() < self._paused_until

    def ask(self, number: int, index: int, stop: Stop) -> Scored:
        question, variant = self.questions[number], self._variants[index]
        if variant.system:
            text = dict(question.answers)[variant.system]
            unknown = Usage(input_tokens=None, output_tokens=None, cost_usd=None)
            answer = Answer(question=question.question, answer=text, mode=OUTSIDE, usage=unknown)
            return self._score(number, index, answer, Spend())
        try:
            check_question(question.question, Filters())
        except UsageError as error:  # fail this answer only, or the run could never finish
            notices = (Notice.of(UNASKABLE, error),)
            answer = Answer(question="", mode=variant.mode, status="failed", notices=notices)
            return self._score(number, index, answer, Spend())
        is_held = self._run.setup.hold_search and variant.providers
        held, searching = self._held_search(number, stop) if is_held else (None, Spend())

        def attempt() -> _Attempt[Answer]:
            ctx = self._context(index, stop)
            answer = get_answer(question.question, variant.mode, held.serve(ctx) if held else ctx)
            fees = [search.cost_usd for search in answer.searches if not held]
            if not (answer.calls or fees):  # it still counts as one call
                fees = [answer.usage.cost_usd]
            spend = self._spend_of(answer.calls, fees, answer.usage.cost_usd)
            return held.charge(answer) if held else answer, spend, answer.retry_after_s

        answer, spend = self._retry(attempt, stop)
        return self._score(number, index, answer, searching + spend)

    def judge(self, number: int, index: int, stop: Stop) -> Scored:
        """Score a stored answer again: by matching, then by the run's judge if it has one."""
        setup, question = self._run.setup, self.questions[number]
        answer = self._store.answer(self._run.id, number, index)
        matched = replace(self._score(number, index, answer, Spend()), fault=None)
        if not setup.judge or matched.result.failure:
            return matched
        evidence = self._store.evidence(self._run.id, number)

        def attempt() -> _Attempt[Scored]:
            ctx = replace(self._context(0, stop), model=setup.judge)
            if version := setup.judge_prompt:
                ctx = replace(ctx, prompts={"judge": self._runtime.prompts.get("judge", version)})
            scored, wait_s = matched, None
            try:
                result = judge(matched.result, question, answer, evidence, ctx)
                scored = replace(matched, result=result)
            except RateLimitError as error:
                wait_s = error.retry_after_s or 1
            except FootnoteError as error:
                scored = replace(matched, fault=Notice.from_error(error))
            return scored, self._spend_of(ctx.tally.calls), wait_s

        scored, spend = self._retry(attempt, stop)
        return replace(scored, spend=spend)

    def _spend_of(
        self, calls: Sequence[ModelCall], fees: Sequence[float | None] = (), total: float | None = 0
    ) -> Spend:
        """Add up model calls and searches. A known total also holds other fees, and so wins."""
        costs = [*(call.cost_usd for call in calls), *fees]
        assumed = (
            budget_price(
                self._runtime.settings,
                call.model,
                call.input_tokens or request_tokens(call),
                call.output_tokens or LEAST_REPLY_TOKENS,
            )
            for call in calls
            if call.cost_usd is None and call.job != "dify"
        )
        return Spend(
            spent_usd=total or sum(cost or 0 for cost in costs),
            calls=len(costs),
            unpriced_calls=costs.count(None),
            assumed_usd=sum(assumed),
        )

    def _score(self, number: int, index: int, answer: Answer, spend: Spend) -> Scored:
        has_judge = bool(self._run.setup.judge)
        result = score(number, index, self.questions[number], answer, has_judge=has_judge)
        return Scored(result, answer, find_failure(answer), spend)

    def _held_search(self, number: int, stop: Stop) -> tuple[Held, Spend]:
        """Search once for a question. Later variants get the same results, at no cost."""

        def attempt() -> _Attempt[Held]:
            first = next(i for i, each in enumerate(self._variants) if each.providers)
            held = gather(self.questions[number].question, ctx := self._context(first, stop))
            fee, count = held.found.cost_usd, len(held.queries)
            spend = self._spend_of(ctx.tally.calls, [fee and fee / count] * count)
            waits = [held.found.retry_after_s, *(call.retry_after_s for call in ctx.tally.calls)]
            return held, spend, max(filter(None, waits), default=None)

        with self._gathering[number]:
            if saved := self._store.held_search(self._run.id, number):
                return Held.model_validate_json(saved), Spend()
            if number in self._failed_searches:
                return self._failed_searches[number], Spend()
            held, spend = self._retry(attempt, stop)
            if held.found.origin == "unavailable":
                self._failed_searches[number] = held
            else:
                self._store.hold_search(self._run.id, number, held.model_dump_json())
            return held, spend

    def _retry(self, attempt: Callable[[], _Attempt[T]], stop: Stop) -> tuple[T, Spend]:
        """Repeat an attempt that meets a rate limit. The whole run pauses in between."""
        for tries in range(_TRIES):
            with Stop(stop, clock=self._clock) as pause:
                while (left_s := self._paused_until - self._clock.monotonic()) > 0:
                    if pause.wait(left_s):
                        raise HaltedError("stopped")
            if tries and not self._is_under_caps():
                raise HaltedError("capped")
            value, spend, wait_s = attempt()
            self._store.add_spend(self._run.id, spend)  # at once, so that a crash loses none
            if stop.is_set():
                raise HaltedError("stopped")
            if wait_s is None:
                return value, spend
            if wait_s > _LONGEST_WAIT_S:
                break
            until = self._clock.monotonic() + max(wait_s, 2**tries)
            self._paused_until = max(self._paused_until, until)
        raise HaltedError("rate_limited")

    def _is_under_caps(self) -> bool:
        run = self._store.run(self._run.id)
        return run.counted_usd <= run.cap_usd and run.calls < run.max_calls

    def _context(self, index: int, stop: Stop) -> RunContext:
        variant = self._variants[index]
        ctx = self._runtime.context(
            "validation", Policy(is_measurement=True, providers=variant.providers)
        )
        settings = self._run.setup.settings_of(variant, ctx.settings)
        return replace(
            ctx,
            # Caches are off, or the variant that comes second would look faster.
            settings=settings.model_copy(update={"fresh_ttl": 0, "stable_ttl": 0}),
            model=variant.model,
            small_model=variant.small_model,
            prompts={**ctx.prompts, **self._prompts[index]},
            plans=None,
            stop=stop,
        )
