"""The default mode: rewrite, search, read, rank, answer. `run.py` checks what it writes."""

from collections.abc import Generator, Sequence

from services.answering.context import RunContext
from services.answering.events import Event, Events
from services.answering.steps.gathering import other_than, rank, read, safe_results, search
from services.answering.steps.given import describe_given, fit_given, read_given
from services.answering.steps.planning import Plan, plan_search
from services.answering.steps.writing import write_answer, write_without_search
from services.common.locales import phrase
from services.common.text.addresses import find_links
from services.records import SearchRecord, Source, Step

Searches = Sequence[SearchRecord]


def answer(question: str, ctx: RunContext) -> Events:
    if find_links(question):
        from services.answering.steps.links import search_while_reading

        given, plan, searches = yield from search_while_reading(question, ctx)
        yield from _answer_from(given, question, plan, searches, ctx)
    else:
        given = yield from read_given(question, ctx)
        yield from answer_with(given, question, ctx)


def answer_with(given: Sequence[Source], question: str, ctx: RunContext) -> Events:
    """Answer, with the links and files that have been read already."""
    plan = plan_search(question, ctx, describe_given(given, question, ctx))
    cited = [source for turn in ctx.history.turns[-1:] for source in turn.sources if source.cited]
    reused = cited if plan.reuse_sources else []
    if plan.queries or find_links(question) or (given and not reused):
        searches = yield from search(plan, ctx, with_text=True)
        yield from _answer_from(given, question, plan, searches, ctx)
        return
    yield Step.of(phrase("No search needed"))
    if reused:  # "shorten that" keeps its citations
        yield from write_answer(question, reused, (), ctx)
    else:
        yield from write_without_search(question, ctx)


def find_sources(
    given: Sequence[Source], question: str, plan: Plan, searches: Searches, ctx: RunContext
) -> Generator[Event, None, list[Source]]:
    """Return the numbered sources that the model gets."""
    results = yield from safe_results(searches, ctx)
    results = yield from read(question, other_than(given, results), ctx, plan)
    return rank(question, plan.queries, results, ctx, fit_given(given, question, ctx, plan))


def _answer_from(
    given: Sequence[Source], question: str, plan: Plan, searches: Searches, ctx: RunContext
) -> Events:
    sources = yield from find_sources(given, question, plan, searches, ctx)
    may_search = any(search.origin not in ("stale", "unavailable") for search in searches)
    if calls := (yield from write_answer(question, sources, searches, ctx, may_search=may_search)):
        from services.answering.steps.searching_again import search_again

        sources, searches = yield from search_again(question, calls, sources, searches, ctx)
        yield from write_answer(question, sources, searches, ctx)
