"""The default mode: plan, search, read, rank, answer. `run.py` checks what it writes."""

from collections.abc import Generator, Sequence

from services.answering.context import RunContext
from services.answering.events import Event, Events
from services.answering.steps.gathering import rank, read, safe_results, search
from services.answering.steps.given import linked_before, read_given
from services.answering.steps.planning import Plan, plan_search
from services.answering.steps.writing import write_answer, write_without_search
from services.locales import phrase
from services.records import SearchRecord, Source, Step
from services.text.addresses import find_links


def answer(question: str, ctx: RunContext) -> Events:
    given = yield from read_given(question, ctx)
    yield from answer_with(given, question, ctx)


def answer_with(given: Sequence[Source], question: str, ctx: RunContext) -> Events:
    """Answer, with the links and files that have been read already."""
    plan = plan_search(question, ctx)
    if not (plan.queries or given or find_links(question)):
        yield from _answer_from_conversation(question, ctx, reuse_sources=plan.reuse_sources)
        return
    sources, searches = yield from find_sources(given, question, plan, ctx)
    yield from write_answer(question, sources, searches, ctx)


def find_sources(
    given: Sequence[Source], question: str, plan: Plan, ctx: RunContext
) -> Generator[Event, None, tuple[list[Source], list[SearchRecord]]]:
    """Return the numbered sources that the model gets, and the searches that found them."""
    searches = yield from search(plan, ctx, with_text=True)
    results = yield from safe_results(searches, ctx)
    results = yield from read(question, results, ctx, plan)
    sources = rank(question, plan.queries, [*results, *linked_before(ctx, results)], ctx, given)
    return sources, searches


def _answer_from_conversation(question: str, ctx: RunContext, *, reuse_sources: bool) -> Events:
    yield Step.of(phrase("No search needed"))
    cited = [source for turn in ctx.history.turns[-1:] for source in turn.sources if source.cited]
    if reuse_sources and cited:  # "shorten that" keeps its citations
        yield from write_answer(question, cited, (), ctx)
    else:
        yield from write_without_search(question, ctx)
