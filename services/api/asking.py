"""One question that came over HTTP: its admission, its thread, and the status of its failure."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from anyio import from_thread
from starlette.requests import Request

from services.answering.context import RunContext
from services.answering.events import Done, Event, Events, Text
from services.api.messages import keep_sources
from services.api.tools import storage_notices
from services.common.threads.pools import ANSWERS
from services.operations.counting import count_question
from services.records import Answer, Notice
from services.runtime import Policy, Runtime
from services.runtime.current import current_runtime

STATUS_TIMEOUT_S = 3  # how long a stream's headers wait for its first word, or its failure


def admit(request: Request) -> Runtime:
    """Count the request against its key's rate, or raise RateLimitError."""
    runtime = current_runtime()
    runtime.admit(request.state.caller)
    return runtime


def context_for(
    request: Request, runtime: Runtime, notices: Sequence[Notice] = (), **fields: Any
) -> RunContext:
    """Return a context that stops when the caller hangs up. `fields` replace its own."""
    ctx = runtime.context(request.state.caller)
    about_storage = ctx.notices or storage_notices(runtime)
    return replace(ctx, stop=request.state.stop, notices=(*about_storage, *notices), **fields)


@dataclass(frozen=True)
class Asking:
    """A question under way. `check` raises if its answer should be an HTTP error."""

    runtime: Runtime
    caller: str
    events: Events
    check: Callable[[Runtime, Answer], None]

    def finish(self, listener: Callable[[Event], None] = lambda _: None) -> Answer:
        """Read every event, so that the question is counted even if its caller has hung up."""
        for event in self.events:
            if isinstance(event, Done):
                answer = event.answer
                keep_sources(answer)
                count_question(self.runtime, self.caller, answer, Policy())
            listener(event)
        self.check(self.runtime, answer)
        return answer

    def follow(self, *, waits_for_text: bool) -> AsyncIterator[Event]:
        """Finish in another thread, and return the events for the event loop to send.

        With `waits_for_text`, an early failure raises here, while it can still set the status.
        """
        loop = from_thread.run_sync(asyncio.get_running_loop)
        queue, has_text_or_ended = asyncio.Queue[Event | None](), threading.Event()

        def put(event: Event | None) -> None:
            with suppress(RuntimeError):  # the server has shut down
                loop.call_soon_threadsafe(queue.put_nowait, event)
            if event is None or isinstance(event, Text):
                has_text_or_ended.set()

        async def take() -> AsyncIterator[Event]:
            while event := await queue.get():
                yield event

        answering = ANSWERS.submit(self.finish, put)
        answering.add_done_callback(lambda _: put(None))
        if waits_for_text and has_text_or_ended.wait(STATUS_TIMEOUT_S) and answering.done():
            answering.result()
        return take()
