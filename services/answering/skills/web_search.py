"""Searches the web."""

from services.answering.skills.skill import Found, Refusal, Skill, Work
from services.answering.steps.compression import choose_passages
from services.answering.steps.gathering import SEARCHING, read, safe_results, search_one
from services.answering.steps.planning import Plan
from services.answering.steps.tool_calls import search_request
from services.answering.steps.tools import WEB_SEARCH, SearchArguments
from services.reading.ranking import PAGE_CHARS
from services.records import Source
from services.retrieval.queries import fold_query
from services.retrieval.results import page_key

MAX_SEARCHES = 3
_CHARS_A_PAGE = PAGE_CHARS * 3 // 4


def admit(arguments: SearchArguments, work: Work) -> object:
    request, filters = search_request(arguments, work.known_page), work.ctx.filters
    region, time_range = filters.region or request.region, filters.time_range or request.time_range
    return fold_query(request.query), region, time_range


def run(arguments: SearchArguments, work: Work, chars: int) -> Found:
    ctx, request = work.ctx, search_request(arguments, work.known_page)
    work.queries.append(request.query)
    yield SEARCHING.replace(detail=request.query)
    record = yield from search_one(request, ctx)
    if record.origin == "unavailable":
        raise Refusal("Search is unavailable right now.")
    results = yield from safe_results([record], ctx)
    if arguments.get_full_content:
        results = yield from read(
            request.query, results, ctx, Plan((request.query,)), long_timeout=True
        )
    for result in results:
        if result.content or page_key(result.url) not in work.results:
            work.results[page_key(result.url)] = result
    unseen = [work.registry.unseen(result) for result in results]
    chosen = yield from choose_passages(work.question, [request.query], unseen, ctx, chars)
    # A page that has nothing new is still named, so that the search does not seem to have failed.
    known = [page for page in unseen if not (page.content.strip() or page.snippet)]
    return [*(_leave_room(source, request.query, work) for source in chosen), *known]


def _leave_room(source: Source, query: str, work: Work) -> Source:
    """One search must not use up a page's cap, since the next may need another part of it."""
    if len(source.content) <= _CHARS_A_PAGE:
        return source
    chosen = work.ctx.reader.select(work.question, [query], [source], _CHARS_A_PAGE)
    return chosen[0] if chosen else source


SKILL = Skill(WEB_SEARCH, SearchArguments, run, MAX_SEARCHES, "web", admit)
