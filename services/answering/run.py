"""Runs a mode, checks what it writes, and builds the answer record."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from services.answering.context import READ_PRIVATE, RunContext, Tally
from services.answering.events import (
    Done,
    Event,
    Events,
    Remember,
    Sources,
    Text,
    apply_event,
    final_answer,
)
from services.answering.modes import find_mode
from services.answering.steps.given import explain_unread
from services.answering.steps.writing import CUT_OFF, UNCITED
from services.checks.citations import cited_indexes
from services.checks.output import OutputFilter
from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.common.text import PAGE_MARK, well_formed
from services.common.threads.pools import relay
from services.records import Answer, Filters, Notice, SearchRequest, Step, Timings, Usage, total
from services.retrieval.queries import clean_query, clean_request

MAX_QUESTION_CHARS = 8000
_NO_TEXT = Text(text="")
log = logging.getLogger(__name__)

STOPPED = Notice.of("stopped", phrase("Stopped before the end."))
MASKED = Notice.of("masked", phrase("Personal data in this answer was masked."))
ATTACHMENTS_UNREAD = Notice.of(
    "attachments_unread", phrase("This mode does not read attached files.")
)
UNEXPECTED = Notice.of(
    "unexpected",
    phrase("Something went wrong. Try again; the log has the details."),
)


def stream_answer(question: str, mode: str, ctx: RunContext) -> Events:
    """Return the events of one answer. The last is always `Done`, whatever went wrong.

    A bad question, mode or filter raises UsageError at once, before anything is spent.
    """
    question = check_question(question, ctx.filters)
    found = find_mode(mode, ctx.settings)
    return run_checked(question, found.name, found.answer, ctx)


def check_question(question: str, filters: Filters) -> str:
    """Return the question as it is asked, or raise UsageError for it or for a bad filter."""
    question = well_formed(question).strip()
    if len(question) > MAX_QUESTION_CHARS or not clean_query(question):  # invisible text is empty
        raise UsageError(
            phrase(
                "A question must have between 1 and {max_question_chars:,} characters.",
                max_question_chars=MAX_QUESTION_CHARS,
            )
        )
    clean_request(SearchRequest(query="filters", **filters.model_dump()))
    return question


def get_answer(question: str, mode: str, ctx: RunContext) -> Answer:
    """Wait for the whole answer."""
    return final_answer(stream_answer(question, mode, ctx))


def run_checked(
    question: str, mode: str, produce: Callable[[str, RunContext], Events], ctx: RunContext
) -> Events:
    """Pass on what a mode produces, with its text checked and any failure as a notice."""
    ctx = replace(ctx, tally=Tally(question))
    started_at, first_word_s = time.perf_counter(), None
    answer = Answer(question=question, mode=mode, state=ctx.history.state)
    # Someone else's Dify app may number sources of its own, which we cannot check.
    output = OutputFilter(ctx.settings.allow_hosts, checks_citations=mode not in ("off", "dify"))
    failures: list[Exception] = []

    def checked_events() -> Events:
        yield Step.of(phrase("Let me check"))
        yield from ctx.notices
        if ctx.attachments and mode in ("off", "builtin", "dify"):
            yield ATTACHMENTS_UNREAD
        try:
            ctx.admit()
            for event in relay([lambda: _noting_sources(produce(question, ctx), ctx)], ctx.stop):
                yield from _notices_of_calls(ctx.tally)
                yield _check(event, output)
        except Exception as error:
            failures.append(error)
        yield Text(text=output.finish())
        yield from map(_explain, failures)
        if ctx.stop.is_set():
            yield STOPPED
        elif answer.answer and answer.sources and not cited_indexes(answer.answer):
            from services.checks.declines import is_decline

            if not is_decline(answer.answer, question):
                yield UNCITED
        yield from explain_unread(answer.sources) if answer.answer else ()
        if output.has_masked:
            yield MASKED

    for event in checked_events():
        if event == _NO_TEXT or event in answer.notices:
            continue
        answer = apply_event(answer, event)
        if answer.answer and first_word_s is None:
            first_word_s = time.perf_counter() - started_at
        yield event
    timings = Timings(first_word_s=first_word_s, total_s=time.perf_counter() - started_at)
    yield Done(answer=_complete(answer.replace(timings=timings), failures, ctx))


def _noting_sources(events: Events, ctx: RunContext) -> Events:
    """This runs in the mode's own thread, so its next search knows what the model has read."""
    for event in events:
        if isinstance(event, Sources):
            ctx.tally.sources = list(dict.fromkeys([*ctx.tally.sources, *event.sources]))
            if any(map(ctx.is_private, event.sources)):
                yield Remember(key=READ_PRIVATE, value="yes")
        yield event


def _check(event: Event, output: OutputFilter) -> Event:
    if isinstance(event, Sources):
        output.sources, output.checks_citations = event.sources, True
    if isinstance(event, Text):
        if event.restart:
            output.finish()
        return event.replace(text=output.feed(event.text))
    return event


def _notices_of_calls(tally: Tally) -> list[Notice]:
    return [notice for call in list(tally.calls) if call.has_replied for notice in call.notices]


def _explain(error: Exception) -> Notice:
    if isinstance(error, FootnoteError):
        return Notice.from_error(error)
    log.error("An answer failed", exc_info=error)
    return UNEXPECTED


def _complete(answer: Answer, failures: list[Exception], ctx: RunContext) -> Answer:
    calls, searches, cited = ctx.tally.calls, answer.searches, cited_indexes(answer.answer)
    waits = [getattr(item, "retry_after_s", None) for item in (*failures, *calls, *searches)]
    writers = [call for call in calls if call.has_replied] or calls
    if STOPPED in answer.notices:
        status = "stopped"
    elif failures or not answer.answer:
        status = "failed"
    else:
        status = "cut_off" if CUT_OFF in answer.notices else "complete"
    answer = answer.replace(
        answer=answer.answer.rstrip(),
        status=status,
        model=writers[-1].model if writers else None,
        sources=tuple(source.replace(cited=source.index in cited) for source in answer.sources),
        retry_after_s=max(filter(None, waits), default=None),
    )
    if any(PAGE_MARK.search(source.content) for source in answer.sources):
        from services.checks.evidence import with_pages

        answer = with_pages(answer)
    return with_usage(answer, ctx.tally)


def with_usage(answer: Answer, tally: Tally) -> Answer:
    """Return a finished answer with all that its searches and model calls took."""
    fees = [search.cost_usd for search in answer.searches]
    if len(tally.queries) > len(answer.searches):
        fees.append(None)  # a search that was under way at the end may still be charged
    searches = sum(search.origin in ("primary", "fallback") for search in answer.searches)
    return add_usage(answer.replace(usage=Usage(searches=searches, cost_usd=total(fees))), tally)


def add_usage(answer: Answer, tally: Tally) -> Answer:
    """Add the calls, prompt versions and fees of a tally to an answer's own."""
    calls, usage = tuple(tally.calls), answer.usage
    fees = [usage.cost_usd, *(call.cost_usd for call in calls), *tally.reading_fees_usd]
    return answer.replace(
        calls=answer.calls + calls,
        prompt_versions=answer.prompt_versions | tally.prompt_versions,
        usage=usage.replace(
            model_calls=usage.model_calls + len(calls),
            input_tokens=total([usage.input_tokens, *(call.input_tokens for call in calls)]),
            output_tokens=total([usage.output_tokens, *(call.output_tokens for call in calls)]),
            cost_usd=total(fees),
        ),
    )
