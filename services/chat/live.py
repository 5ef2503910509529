"""An answer that goes on in the background, whatever happens to the page that asked for it."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from services.answering.context import RunContext
from services.answering.events import Done, Event, Events, apply_event
from services.answering.run import stream_answer
from services.answering.steps.gathering import drop_dangerous
from services.answering.steps.quoting import quote_sources
from services.checks.output import OutputFilter
from services.common.locales import phrase
from services.common.threads.pools import ANSWERS
from services.common.threads.stopping import CLOCK, Clock, Stop
from services.llm.completion import Chunk
from services.records import Answer, Notice, SearchRecord, SearchRequest, Source
from services.retrieval.results import merge

REDRAW_EVERY_S = 0.125
_FIRST_CHUNKS, _WAITED_S = 10, 0.002
_QUOTE_AFTER_S = 5
INTERRUPTED = Notice.of(
    "interrupted", phrase("The app stopped before this answer was finished. Ask it again.")
)


class LiveAnswer:
    """`answer` is always the answer so far. Once `done` is set, it is the whole record.

    `sources` and `quotes` are shown while the visitor waits. They are not stored or timed.
    """

    fallback: Answer | None = None  # the recording to show instead, if this could not start

    def __init__(self, question: str, mode: str, ctx: RunContext, clock: Clock = CLOCK) -> None:
        self._ctx, self._clock, self._started_at = ctx, clock, clock.monotonic()
        self._searched: list[SearchRecord] = []
        self._found: tuple[Source, ...] = ()
        self._lock = threading.Lock()
        self._quoted: tuple[Sequence[Source], str] = (), ""
        self._events = stream_answer(question, mode, replace(ctx, searcher=self._search))
        self.answer = Answer(question=question.strip(), mode=mode, state=ctx.history.state)
        self.has_text, self.done = threading.Event(), threading.Event()
        self.stop = ctx.stop.set

    @property
    def sources(self) -> tuple[Source, ...]:
        """What the model was given, or until then what the searches have found."""
        return self.answer.sources or self._found

    @property
    def quotes(self) -> str:
        """The sources' best sentences, if the first word is late."""
        if self.answer.answer or self._clock.monotonic() - self._started_at < _QUOTE_AFTER_S:
            return ""
        if (sources := self.sources) is not self._quoted[0]:
            output = OutputFilter(self._ctx.settings.allow_hosts, checks_citations=True)
            output.sources = sources
            text = output.feed(quote_sources(self.answer.question, sources)) + output.finish()
            self._quoted = sources, text
        return self._quoted[1]

    @property
    def stub(self) -> Answer:
        """The record to store at the start. It remains if the app stops in mid-answer."""
        return self.answer.replace(status="failed", notices=(INTERRUPTED,))

    def start(self, on_done: Callable[[Answer], Answer] = lambda answer: answer) -> "LiveAnswer":
        ANSWERS.start(self._follow, self._events, on_done)
        return self

    def _follow(self, events: Events, on_done: Callable[[Answer], Answer]) -> None:
        try:
            for event in events:
                if isinstance(event, Done):
                    self.answer = on_done(self._finish(event.answer))
                else:
                    self._take(event)
        finally:
            self.done.set()
            self.has_text.set()  # so that nobody goes on waiting for it

    def _take(self, event: Event) -> None:
        self.answer = apply_event(self.answer, event)
        if self.answer.answer:
            self.has_text.set()

    def _finish(self, answer: Answer) -> Answer:
        return answer

    def _search(self, request: SearchRequest, stop: Stop) -> SearchRecord:
        record = self._ctx.searcher(request, stop)
        with self._lock:
            self._searched.append(record)
            results, _ = drop_dangerous(merge(self._searched), self._ctx.settings)
            self._found = tuple(
                result.replace(index=index, content=result.snippet)
                for index, result in enumerate(results, 1)
            )
        return record


def in_bursts(chunks: Iterator[Chunk], job: str) -> Iterator[Chunk]:
    """Read a reply as often as the page redraws: waking for a token costs more than reading it.

    The first words are not held up, nor is any reply that a further step waits for.
    """
    yield from islice(chunks, _FIRST_CHUNKS if job in ("answer", "follow_ups") else None)
    asked_at = time.monotonic()
    for chunk in chunks:
        if _WAITED_S < (waited_s := time.monotonic() - asked_at) < REDRAW_EVERY_S:
            time.sleep(REDRAW_EVERY_S - waited_s)  # none was left over, so let the next gather
        yield chunk
        asked_at = time.monotonic()
