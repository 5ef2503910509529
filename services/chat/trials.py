"""A draft prompt beside the live one. The two runs share all that the prompt does not change."""

import copy
import itertools
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from services.answering.context import RunContext
from services.answering.events import Text
from services.answering.run import get_answer
from services.answering.steps.planning import planner_messages
from services.answering.steps.writing import answer_messages
from services.chat.live import LiveAnswer
from services.chat.memory import SUMMARY_CHARS
from services.llm.client import Completion, ModelClient
from services.llm.messages import Message
from services.prompts import Prompt
from services.records import ModelCall, Origin, SearchRecord, SearchRequest
from services.retrieval.labels import relabel
from services.text.passages import PASSAGE_CHARS

T = TypeVar("T")
# The mode that tries a prompt, by the start of the prompt's name. No mode sends the others.
_MODE_OF_PROMPT = {
    "answer_without_search": "off",
    "answer": "fast",
    "plan": "fast",
    "stale_results": "fast",
    "nothing_found": "box",
    "search_unavailable": "box",
    "agent": "agent",
    "tool": "agent",
    "compress": "agent",
    "research": "research",
    "verify": "research",
}


def trial_mode(name: str, preferred: str | None = None) -> str | None:
    """Return a mode that sends this prompt, or None if it can only be shown filled in."""
    if name == "answer" and preferred == "box":
        return preferred
    return next((mode for start, mode in _MODE_OF_PROMPT.items() if name.startswith(start)), None)


def start_trial(draft: Prompt, question: str, mode: str, ctx: RunContext) -> list[LiveAnswer]:
    """Start the live prompt's answer and the draft's. Stopping one stops both."""
    reader = _with_methods(
        ctx.reader,
        read=_once(ctx.reader.read, lambda url: url),
        fill=_once(ctx.reader.fill, lambda sources, *_, **__: repr(sources)),
    )
    shared = replace(
        ctx,
        search=_once(_staged_search(draft.name, ctx), lambda request: request),
        reader=reader,
        client=_with_methods(ctx.client, stream=_shared_stream(ctx.client)),
        plans=None,  # a remembered plan would make one side quicker and cheaper,
        extract=None,  # and so would a fee that only the first to ask is charged
    )
    answers = [LiveAnswer(question, mode, side) for side in _sides(draft, shared)]
    return [answer.start() for answer in answers]


def fill_in(draft: Prompt, question: str, ctx: RunContext) -> list[list[Message]]:
    """Return what a model would be sent, with the live prompt and with the draft.

    With a question, that includes the question and its sources.
    """
    sides = _sides(draft, ctx)
    if question.strip() and draft.name == "plan":
        return [planner_messages(question, side) for side in sides]
    if question.strip() and draft.name in ("answer", "stale_results"):
        searching = replace(ctx, search=_staged_search(draft.name, ctx))
        if sources := get_answer(question, "fast", searching).sources:
            return [answer_messages(question, sources, side) for side in sides]
    values = {"max_chars": SUMMARY_CHARS, "count": ctx.settings.context_chars // PASSAGE_CHARS}
    return [[{"role": "system", "content": side.prompt(draft.name, **values)}] for side in sides]


def _sides(draft: Prompt, ctx: RunContext) -> list[RunContext]:
    return [ctx, replace(ctx, prompts={**ctx.prompts, draft.name: draft})]


def _staged_search(name: str, ctx: RunContext) -> Callable[[SearchRequest], SearchRecord]:
    """Bring about the failure that a prompt is for, and label it as a drill."""

    def search(request: SearchRequest) -> SearchRecord:
        if name in ("nothing_found", "search_unavailable"):
            origin: Origin = "primary" if name == "nothing_found" else "unavailable"
            provider = ctx.settings.provider_chain[0]
            return SearchRecord(query=request.query, provider=provider, origin=origin, drill=True)
        record = ctx.search(request)
        if name == "stale_results" and record.results:
            return relabel(record, "stale").replace(drill=True)
        return record

    return search


def _once(function: Callable[..., T], key_of: Callable[..., object]) -> Callable[..., T]:
    """Run the function once for each key. Whoever asks second waits for the same outcome."""
    outcomes: dict[object, Future[T]] = {}

    def shared(*args: Any, **options: Any) -> T:
        own = Future[T]()
        if (outcome := outcomes.setdefault(key_of(*args, **options), own)) is own:
            try:
                own.set_result(function(*args, **options))
            except Exception as error:
                own.set_exception(error)
        return outcome.result()

    return shared


def _shared_stream(client: ModelClient) -> Callable[..., Generator[Text, None, Completion]]:
    """Send a request that both sides make only once, so that chance cannot pass for an effect."""
    recording_of = _once(partial(_Recording, client), lambda call, *_, **__: call.model_dump_json())

    def stream(
        call: ModelCall, calls: list[ModelCall], cancel: threading.Event, **options: Any
    ) -> Generator[Text, None, Completion]:
        recording = recording_of(call, cancel, **options)
        calls.append(call)
        for item in recording:
            if not isinstance(item, Text):
                break
            yield item
        calls[calls.index(call)] = next(iter(recording.calls), call)
        if isinstance(item, Exception):
            raise item
        assert isinstance(item, Completion)
        return item

    return stream


class _Recording:
    """One model call, which each reader follows at its own pace. A reply or an error ends it."""

    def __init__(self, client: ModelClient, call: ModelCall, *args: Any, **options: Any) -> None:
        self.calls: list[ModelCall] = []
        self._items: list[Text | Completion | Exception] = []
        self._grown = threading.Condition()
        stream = client.stream(call, self.calls, *args, **options)
        threading.Thread(target=self._record, args=(stream,), daemon=True).start()

    def __iter__(self) -> Iterator[Text | Completion | Exception]:
        for position in itertools.count():
            with self._grown:
                while len(self._items) <= position:
                    self._grown.wait()
            yield self._items[position]

    def _record(self, stream: Generator[Text, None, Completion]) -> None:
        try:
            while True:
                self._add(next(stream))
        except Exception as end:
            self._add(end.value if isinstance(end, StopIteration) else end)

    def _add(self, item: Text | Completion | Exception) -> None:
        with self._grown:
            self._items.append(item)
            self._grown.notify_all()


def _with_methods(original: T, **methods: Callable[..., Any]) -> T:
    changed = copy.copy(original)
    vars(changed).update(methods)
    return changed
