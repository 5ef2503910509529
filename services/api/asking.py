"""What the routes that answer have in common: admission, the answer's thread, and its failure."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from typing import Any

from starlette.requests import Request

from services.answering.context import RunContext
from services.answering.events import Done, Event, Events
from services.answering.run import stream_answer
from services.api.tools import storage_notices
from services.errors import FootnoteError, RateLimitError
from services.pilot.counting import count_question
from services.records import Answer, Notice
from services.retrieval import Policy
from services.runtime import Runtime, current_runtime
from services.threads.pools import ANSWERS

POLICY = Policy(purpose="api")


def admit(request: Request) -> Runtime:
    """Count the request against its key's rate, or raise RateLimitError."""
    runtime = current_runtime()
    runtime.retrieval.admit(request.state.caller)
    return runtime


def context_for(
    request: Request, runtime: Runtime, notices: Sequence[Notice] = (), **fields: Any
) -> RunContext:
    """Return a context that stops when the caller hangs up."""
    ctx = runtime.context(request.state.caller, POLICY)
    about_storage = ctx.notices or storage_notices(runtime)
    return replace(ctx, stop=request.state.stop, notices=(*about_storage, *notices), **fields)


def start_answer(
    request: Request, question: str, mode: str, notices: Sequence[Notice] = (), **fields: Any
) -> Events:
    """Admit a question, and return its events. `fields` replace those of the context."""
    runtime = admit(request)
    events = stream_answer(question, mode, context_for(request, runtime, notices, **fields))

    def counted() -> Events:
        for event in events:
            if isinstance(event, Done):
                count_question(runtime, request.state.caller, event.answer, POLICY)
            yield event

    return counted()


def wait_for_answer(events: Events) -> Answer:
    return [event.answer for event in events if isinstance(event, Done)].pop()


def find_limit(answer: Answer) -> FootnoteError | None:
    """Return the spent budget or the unusable database that left a question without an answer."""
    if answer.answer:
        return None
    for notice in reversed(answer.notices):
        if notice.code == "cap":
            error = RateLimitError(notice, retry_after_s=answer.retry_after_s or 1)
            error.code = notice.code
            return error
        if notice.code == "storage":
            return FootnoteError(notice, code=notice.code)
    return None


class EventFeed:
    """Brings an answer's events to the event loop. Its thread runs to the end, heard or not."""

    def __init__(self, events: Events) -> None:
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._held: list[Event | None] = []
        self._loop = asyncio.get_running_loop()
        ANSWERS.start(self._follow, events)

    async def hold(self, until: Callable[[Event], bool], patience_s: float) -> Answer | None:
        """Keep the first events back, while a failure can still get an HTTP status of its own.

        Returns the answer if it has ended by then.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                while True:
                    self._held.append(event := await self._queue.get())
                    if isinstance(event, Done):
                        return event.answer
                    if event is None or until(event):
                        break
        return None

    async def __aiter__(self) -> AsyncIterator[Event]:
        while event := self._held.pop(0) if self._held else await self._queue.get():
            yield event

    def _follow(self, events: Events) -> None:
        try:
            for event in events:
                self._put(event)
        finally:
            self._put(None)

    def _put(self, event: Event | None) -> None:
        with contextlib.suppress(RuntimeError):  # the server has shut down
            self._loop.call_soon_threadsafe(self._queue.put_nowait, event)
