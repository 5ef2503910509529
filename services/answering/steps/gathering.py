"""The steps that gather sources: search, read and rank. Every mode that searches uses them."""

import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from services.answering.context import RunContext
from services.answering.events import Event, SearchDone
from services.answering.steps.planning import Plan
from services.checks.danger import is_dangerous
from services.common.locales import phrase
from services.common.text.addresses import host_of, without_links
from services.common.threads.pools import relay
from services.records import Notice, SearchRecord, SearchRequest, Source, Step
from services.retrieval.cache import lifetime_s
from services.retrieval.labels import ORIGINS
from services.retrieval.providers import provider_name
from services.retrieval.queries import clean_request, is_wanted
from services.retrieval.results import merge, page_key
from services.settings import Settings

RESULTS_PER_QUERY = 10
_PLAIN_ADDRESS = re.compile(r"(?i)https?://|folder:|$")
SEARCHING = Step.of(phrase("Searching"))
SEARCHING_AGAIN = Step.of(phrase("Searching again"))
ANY_TIME = Notice.of(
    "any_time",
    phrase("No recent page was found, so the search was made again without a time limit."),
)
READ = Step.of(phrase("Read"))
DANGEROUS_SOURCE = Notice.of(
    "source_dropped", phrase("A result that led to a program or looked like phishing was left out.")
)


def search(
    plan: Plan, ctx: RunContext, *, with_text: bool
) -> Generator[Event, None, list[SearchRecord]]:
    """Run the plan's queries side by side."""
    records = {}

    def run(query: str) -> Iterator[Event]:
        request = SearchRequest(
            query=query,
            num_results=RESULTS_PER_QUERY,
            get_full_content=with_text,
            stable=plan.stable,
            time_range=plan.time_range,
        )
        records[query] = yield from search_one(request, ctx, is_second=plan.is_second)

    yield from plan.notices
    for query in plan.queries:
        yield (SEARCHING_AGAIN if plan.is_second else SEARCHING).replace(detail=query)
    yield from relay([partial(run, query) for query in plan.queries], ctx.stop)
    return [records[query] for query in plan.queries if query in records]


def search_one(
    request: SearchRequest, ctx: RunContext, *, is_second: bool = False
) -> Generator[Event, None, SearchRecord]:
    """Make a search that a model asked for. The asker's own filters win over the model's."""
    request = request.replace(**ctx.filters.model_dump(exclude_defaults=True))
    record = ctx.search(request).replace(is_second=is_second)
    yield from _report_search(record)
    found_nothing = not record.results and record.origin != "unavailable"
    if found_nothing and request.time_range and not ctx.filters.time_range:
        record = yield from search_one(request.replace(time_range=None), ctx, is_second=is_second)
        if record.results:
            yield ANY_TIME
    return record


def _report_search(record: SearchRecord) -> Iterator[Event]:
    yield SearchDone(search=record.without_results())
    yield from record.notices
    if record.provider and record.origin != "unavailable":
        count = sum(source.provider in (record.provider, None) for source in record.results)
        name = provider_name(record.provider)
        many = phrase("{count} results from {name} ({origin})")
        found = phrase("1 result from {name} ({origin})") if count == 1 else many
        yield Step.of(found.fill(count=count, name=name, origin=ORIGINS[record.origin]))
        if documents := len(record.results) - count:
            many = phrase("{count} of your documents match", count=documents)
            yield Step.of(many if documents > 1 else phrase("1 of your documents matches"))


def safe_results(
    records: Sequence[SearchRecord], ctx: RunContext
) -> Generator[Event, None, list[Source]]:
    """Merge the results of several queries, without the dangerous ones."""
    safe, notices = drop_dangerous(merge(records), ctx.settings)
    yield from notices
    return safe


def drop_dangerous(
    results: Sequence[Source], settings: Settings
) -> tuple[list[Source], list[Notice]]:
    """Return the results that are safe to open, and a notice if any other was left out."""
    safe = [
        result
        for result in results
        if _PLAIN_ADDRESS.match(result.url) and not is_dangerous(result.url, settings.allow_hosts)
    ]
    return safe, [DANGEROUS_SOURCE] if len(safe) < len(results) else []


def read(
    question: str,
    results: Sequence[Source],
    ctx: RunContext,
    plan: Plan,
    *,
    long_timeout: bool = False,
) -> Generator[Event, None, list[Source]]:
    """Fetch the top pages that came without their text."""
    if ctx.stop.is_set():
        return []
    time_range = ctx.filters.time_range or plan.time_range
    reading = ctx.reader.fill(
        results,
        question,
        long_timeout=long_timeout,
        ttl_s=lifetime_s(ctx.settings, stable=plan.stable, time_range=time_range),
        stop=ctx.stop,
        extract=partial(ctx.extract, fees=ctx.tally.reading_fees_usd) if ctx.extract else None,
    )
    for url in reading.read:
        yield READ.replace(detail=url)
    yield from reading.notices
    asked = {result.url for result in results}
    sources = [s for s in reading.sources if s.url in asked or is_welcome(s.url, ctx)]
    return list({page_key(source.url): source for source in sources}.values())


def is_welcome(url: str, ctx: RunContext) -> bool:
    """Tell whether a page that a result redirected to is safe, and passes the asker's filters."""
    request = clean_request(SearchRequest(query="filters", **ctx.filters.model_dump()))
    return is_wanted(host_of(url), request) and not is_dangerous(url, ctx.settings.allow_hosts)


def rank(
    question: str,
    queries: Sequence[str],
    results: Sequence[Source],
    ctx: RunContext,
    given: Sequence[Source] = (),
) -> list[Source]:
    """Return the numbered sources, each holding exactly the text that the model will get.

    What the asker has `given` comes first, as it is.
    """
    results = other_than(given, results)
    beside = [*ctx.history.messages(), {"content": question}]
    beside += [{"content": source.content} for source in given]
    chars = ctx.budget_chars([result.content or result.snippet for result in results], beside)
    chosen = ctx.reader.select(without_links(question) or question, queries, results, chars)
    return [
        source.replace(index=index, content=defuse_tags(source.content))
        for index, source in enumerate([*given, *chosen], 1)
    ]


def other_than(given: Sequence[Source], results: Sequence[Source]) -> list[Source]:
    taken = {page_key(source.url) for source in given}
    return [result for result in results if page_key(result.url) not in taken]


def defuse_tags(text: str) -> str:
    """Keep web text from closing the block that holds it, or from posing as a chat template."""
    return re.sub(r"<(?=\s{0,9}/?\s{0,9}sources?\b|\|)", "‹", text, flags=re.IGNORECASE)
