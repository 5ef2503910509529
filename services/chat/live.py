"""An answer that goes on in the background, whatever happens to the page that asked for it."""

import threading
from collections.abc import Callable

from services.answering.context import RunContext
from services.answering.events import Done, Events, apply_event
from services.answering.run import stream_answer
from services.records import Answer
from services.threads.pools import ANSWERS


class LiveAnswer:
    """`answer` is always the answer so far. Once `done` is set, it is the whole record."""

    def __init__(self, question: str, mode: str, ctx: RunContext) -> None:
        self._events = stream_answer(question, mode, ctx)
        self.answer = Answer(question=question.strip(), mode=mode, state=ctx.history.state)
        self.done = threading.Event()
        self.stop = ctx.stop.set

    def start(self, on_done: Callable[[Answer], Answer] = lambda answer: answer) -> "LiveAnswer":
        ANSWERS.start(self._follow, self._events, on_done)
        return self

    def _follow(self, events: Events, on_done: Callable[[Answer], Answer]) -> None:
        try:
            for event in events:
                self.answer = apply_event(self.answer, event)
                if isinstance(event, Done):
                    self.answer = on_done(event.answer)
        finally:
            self.done.set()
