"""The second search of `fast`: what the writer asked for, added to the sources that it has."""

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from services.answering.context import RunContext
from services.answering.events import Event
from services.answering.steps.gathering import read, safe_results, search
from services.answering.steps.planning import MAX_QUERIES, Plan
from services.answering.steps.registry import SourceRegistry
from services.answering.steps.tool_calls import Refusal, read_arguments, search_request
from services.answering.steps.tools import WEB_SEARCH, SearchArguments
from services.common.errors import UsageError
from services.llm.completion import ToolCall
from services.records import SearchRecord, SearchRequest, Source
from services.retrieval.queries import fold_query

_SHARE_OF_BUDGET = 0.5  # on top of the sources of the first search, which the answer may cite too


def search_again(
    question: str,
    calls: Sequence[ToolCall],
    sources: Sequence[Source],
    searches: Sequence[SearchRecord],
    ctx: RunContext,
) -> Generator[Event, None, tuple[list[Source], list[SearchRecord]]]:
    """Return all the sources, of which the earlier keep their numbers, and all the searches."""
    made = {fold_query(record.query) for record in searches}
    wanted = {fold_query(request.query): request for request in _requests(calls)}
    new = [request for query, request in wanted.items() if query not in made][:MAX_QUERIES]
    if not new:
        return list(sources), list(searches)
    if ctx.unheld:
        ctx = replace(ctx, searcher=ctx.unheld[0], reader=ctx.unheld[1])
    plan = Plan(tuple(request.query for request in new), new[0].time_range, is_second=True)
    records = yield from search(plan, ctx, with_text=True)
    results = yield from safe_results(records, ctx)
    results = yield from read(" ".join(plan.queries), results, ctx, plan)
    registry = SourceRegistry(sources)
    unseen = [registry.unseen(result) for result in results]
    chars = int(_SHARE_OF_BUDGET * ctx.budget_chars([s.content or s.snippet for s in unseen]))
    for source in ctx.reader.select(plan.queries[0], [*plan.queries, question], unseen, chars):
        registry.add(source)
    return list(registry.sources), [*searches, *records]


def _requests(calls: Sequence[ToolCall]) -> list[SearchRequest]:
    """The writer gets no reply to its calls, so one that cannot be made is only left out."""
    requests = []
    for call in calls:
        with suppress(Refusal, UsageError):
            if call.name == WEB_SEARCH:
                arguments = read_arguments(call, SearchArguments)
                requests.append(search_request(arguments, lambda _: False))
    return requests
