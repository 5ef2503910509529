"""Search, page reading and ranked sources, for a caller whose own model writes the answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from services.answering.context import RunContext, Tally
from services.answering.events import Events, Sources, apply_event
from services.answering.modes.fast import find_sources
from services.answering.run import check_question, with_usage
from services.answering.steps.gathering import drop_dangerous, search
from services.answering.steps.given import describe_given, explain_unread, read_given
from services.answering.steps.planning import (
    MAX_QUERIES,
    Plan,
    parse_plan,
    plan_as_typed,
    plan_search,
)
from services.answering.steps.writing import explain_no_sources, format_sources
from services.api.bodies import ContextBody
from services.api.messages import provider_labels
from services.common.locales import phrase
from services.common.text.addresses import find_links
from services.common.threads.stopping import Stop
from services.reading.ranking import PAGE_CHARS
from services.records import (
    Answer,
    Notice,
    Page,
    Record,
    Search,
    SearchRecord,
    SearchRequest,
    Source,
    Usage,
)
from services.retrieval.cache import lifetime_s
from services.runtime import Policy, Runtime

TOO_MANY_QUERIES = Notice.of(
    "too_many_queries",
    phrase("Only the first {count} queries are searched for.", count=MAX_QUERIES),
)


class PageRecord(Page):
    notices: tuple[Notice, ...] = ()


def storage_notices(runtime: Runtime) -> tuple[Notice, ...]:
    """Return what every reply must say while the database cannot be relied on."""
    fault = runtime.db.find_fault()
    return (Notice.from_error(fault),) if fault else ()


def read_url(runtime: Runtime, url: str, stop: Stop) -> PageRecord:
    page = runtime.reader.read(url, stop)
    return PageRecord(**dict(page), notices=storage_notices(runtime))


def search_web(
    runtime: Runtime,
    request: SearchRequest,
    caller: str,
    stop: Stop | None = None,
    *,
    waits_for_documents: bool = False,
) -> SearchRecord:
    """Search, drop dangerous results, and read the top pages if their text was asked for."""
    settings, reader = runtime.settings, runtime.reader
    policy = Policy(waits_for_documents=waits_for_documents)
    record = runtime.retrieval(caller, policy).search(request, stop)
    results, dropped = drop_dangerous(record.results, settings)
    notices = [*record.notices, *dropped, *storage_notices(runtime)]
    if request.get_full_content:
        ttl_s = lifetime_s(settings, stable=request.stable, time_range=request.time_range)
        reading = reader.fill(results, request.query, long_timeout=True, ttl_s=ttl_s, stop=stop)
        results, notices = reading.sources, notices + reading.notices

    def within_cap(result: Source) -> str:
        if len(result.content) <= PAGE_CHARS:
            return result.content
        return "".join(s.content for s in reader.select(request.query, (), [result], PAGE_CHARS))

    numbered = (r.replace(index=i, content=within_cap(r)) for i, r in enumerate(results, 1))
    return record.replace(results=tuple(numbered), notices=tuple(notices))


class ContextRecord(Record):
    """`text` is the block of sources that `fast` sends to its model, or empty without a source."""

    question: str
    text: str
    sources: tuple[Source, ...]
    searches: tuple[Search, ...]
    labels: tuple[str, ...]
    notices: tuple[Notice, ...]
    usage: Usage

    @classmethod
    def of(cls, found: Answer) -> Self:
        text = format_sources(found.sources) if found.sources else ""
        return cls(**dict(found), text=text, labels=tuple(provider_labels(found)))


def gather_context(body: ContextBody, ctx: RunContext) -> Answer:
    """Return the record of `fast` as it stands before the writing."""
    question = check_question(body.question, ctx.filters)
    found, ctx = Answer(question=question, mode="context"), replace(ctx, tally=Tally(question))
    for event in _gather(question, body, ctx):
        if event not in found.notices:
            found = apply_event(found, event)
    status = "stopped" if ctx.stop.is_set() else "complete"
    return with_usage(found.replace(status=status), ctx.tally)


def _gather(question: str, body: ContextBody, ctx: RunContext) -> Events:
    yield from ctx.notices
    if len(body.queries) > MAX_QUERIES:
        yield TOO_MANY_QUERIES
    given = yield from read_given(question, ctx)
    if "queries" in body.model_fields_set:
        plan = replace(_plan_of(body.queries, question), stable=body.stable)
    else:
        plan = plan_search(question, ctx, describe_given(given, question, ctx))
    searches = yield from search(plan, ctx, with_text=True)
    sources = yield from find_sources(given, question, plan, searches, ctx)
    yield Sources(sources=tuple(sources))
    yield from explain_unread(sources)
    if searches and not sources:
        yield explain_no_sources(searches)


def _plan_of(queries: Sequence[str], question: str) -> Plan:
    """Treat a caller's queries as a rewrite's. Without one, links alone may be the sources."""
    if plan := parse_plan({"queries": list(queries)}):
        return plan
    return Plan(()) if find_links(question) else plan_as_typed(question)
