"""Plays a rehearsed answer, when the live one cannot start."""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

from services.answering.context import RunContext
from services.answering.events import Event
from services.answering.labels import made_on
from services.answering.run import STOPPED
from services.chat.live import LiveAnswer
from services.common.locales import phrase, sentences
from services.common.threads.pools import ANSWERS
from services.common.threads.stopping import Stop
from services.llm.attempt import model_breaker
from services.llm.client import ModelClient
from services.llm.completion import Completion
from services.operations.counting import NO_SOURCES, is_sound
from services.records import Answer, ModelCall, Notice, Step, Text, Usage
from services.runtime import Runtime
from services.settings import Settings
from services.spending.money import format_cost

_TIMEOUT_S = 9
_LOOK_EVERY_S = 0.1
NOT_STARTED = Notice.of("not_started", phrase("The live answer could not start."))
_FELL_BACK = Step.of(NOT_STARTED)


def play(recording: Answer, settings: Settings, *, is_chosen: bool) -> Answer:
    """Return a recording as it is shown: it says what it is, and costs nothing."""
    told = phrase(
        "This is a recording from {date}, and not a live answer.", date=made_on(recording)
    )
    cost_usd = recording.usage.cost_usd
    cost = phrase("cost unknown") if cost_usd is None else format_cost(cost_usd, settings)
    then = phrase("When recorded: {seconds:.1f} s, {cost}")
    notice = Notice.of("recording", told if is_chosen else sentences(NOT_STARTED, told))
    steps = [*recording.steps, Step.of(then.fill(seconds=recording.timings.total_s, cost=cost))]
    if not is_chosen:
        steps.append(_FELL_BACK)
    return recording.replace(
        notices=(notice, *recording.notices),
        steps=tuple(steps),
        usage=Usage(),
        state={},  # or a follow-up would continue the rehearsal's conversation in Dify
    )


def is_fallback_recording(answer: Answer) -> bool:
    """Tell whether this recording was played because the live answer could not start."""
    return _FELL_BACK in answer.steps


def prepare_answer(
    question: str, mode: str, ctx: RunContext, runtime: Runtime, recording: Answer | None
) -> LiveAnswer:
    """Return an answer that is ready to start, and that falls back on its recording, if any."""
    if recording:
        return _RehearsedAnswer(question, mode, ctx, runtime, recording)
    return LiveAnswer(question, mode, ctx, runtime.state.clock)


class _RehearsedAnswer(LiveAnswer):
    """If it fails or is slow to start, it ends as failed, with its recording as `fallback`."""

    def __init__(
        self, question: str, mode: str, ctx: RunContext, runtime: Runtime, recording: Answer
    ) -> None:
        self._client, self._state, self._recording = _ObservedClient(ctx), runtime.state, recording
        super().__init__(question, mode, replace(ctx, client=self._client), runtime.state.clock)
        self._fails_over = isinstance(ctx.client, ModelClient) and ctx.client.fails_over
        self._watching = Stop(clock=self._clock)

    def start(self, on_done: Callable[[Answer], Answer] = lambda answer: answer) -> LiveAnswer:
        if self._is_known_down():
            self._fall_back()
        else:
            ANSWERS.start(self._watch)
        return super().start(on_done)

    def _is_known_down(self) -> bool:
        """Tell whether the breakers already know that no model will answer."""
        model, settings = self._ctx.model, self._ctx.settings
        models = filter(None, [model, settings.fallback_model if self._fails_over else None])
        positions = {model_breaker(name, settings, self._state).look()[0] for name in models}
        return bool(model) and positions == {"open"}

    def _watch(self) -> None:
        heard_at = self._started_at
        while not self._watching.wait(_LOOK_EVERY_S):
            if self._client.is_replying:
                heard_at = self._clock.monotonic()
            elif self._is_known_down() or self._clock.monotonic() - heard_at >= _TIMEOUT_S:
                self._fall_back()

    def _fall_back(self) -> None:
        self._watching.set()
        if not self._ctx.stop.is_set():  # whoever pressed Stop wants no answer
            self.fallback = self._recording
            self.stop()

    def _take(self, event: Event) -> None:
        code = event.code if isinstance(event, Notice) else ""
        is_drill = any(search.drill for search in self.answer.searches)
        if (code in NO_SOURCES and not is_drill) or (code == "quoted" and self._ctx.model):
            self._fall_back()
        elif isinstance(event, Text) and event.text:
            self._watching.set()
        if not (code or self.fallback):  # the notices come with the finished answer
            super()._take(event)

    def _finish(self, answer: Answer) -> Answer:
        self._watching.set()
        # A drill's recording may be of a failure too, and is then no better.
        if answer.status != "stopped" and not is_sound(answer) and is_sound(self._recording):
            self.fallback = self._recording
        if not self.fallback:
            return answer
        causes = (notice for notice in answer.notices if notice != STOPPED)
        return answer.replace(status="failed", notices=(*causes, NOT_STARTED))


class _ObservedClient:
    """Wraps the model client, to tell whether its latest call has begun to reply."""

    def __init__(self, ctx: RunContext) -> None:
        self._client = ctx.client
        self._calls: list[ModelCall] = []

    @property
    def is_replying(self) -> bool:
        return any(call.has_replied for call in self._calls[-1:])

    def stream(
        self, call: ModelCall, calls: list[ModelCall], stop: Stop, **options: Any
    ) -> Generator[Text, None, Completion]:
        self._calls = calls
        return self._client.stream(call, calls, stop, **options)
