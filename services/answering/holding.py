"""Holds fixed what a comparison is not about, so that chance cannot pass for an effect."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from services.answering.context import PageReader, RunContext
from services.answering.events import drain
from services.answering.steps.gathering import read, safe_results, search
from services.answering.steps.planning import plan_as_typed, plan_search
from services.common.errors import UsageError
from services.common.threads.stopping import Stop
from services.reading.reader import Reading
from services.records import (
    Answer,
    Notice,
    Page,
    Record,
    SearchRecord,
    SearchRequest,
    Source,
    Timings,
    total,
)

# These prompts decide what is searched for, so a draft of one cannot be given held results.
_QUERY_PROMPTS = ("plan", "research_plan", "tool_web_search")


class Held(Record):
    """One round of searching and reading, with what it took."""

    found: SearchRecord
    queries: tuple[str, ...]
    seconds: float

    def serve(self, ctx: RunContext) -> RunContext:
        """Return a context whose first searches give these results, at once and for nothing."""

        def search(request: SearchRequest, stop: Stop) -> SearchRecord:
            return self.found.replace(query=request.query, paid_calls=0, cost_usd=0.0)

        reader = _HeldReader(ctx.reader, self.queries)
        return replace(ctx, searcher=search, reader=reader, unheld=(ctx.searcher, ctx.reader))

    def charge(self, answer: Answer) -> Answer:
        """Add the shared search to an answer that used it, so that every variant pays the same."""
        if not answer.searches:
            return answer
        own_usd, shared_usd = answer.usage.cost_usd, self.found.cost_usd
        cost_usd = None if own_usd is None or shared_usd is None else own_usd + shared_usd
        searches = len(self.queries) + sum(search.is_second for search in answer.searches)
        first_word_s = answer.timings.first_word_s
        return answer.replace(
            usage=answer.usage.replace(cost_usd=cost_usd, searches=searches),
            timings=Timings(
                first_word_s=first_word_s and first_word_s + self.seconds,
                total_s=answer.timings.total_s + self.seconds,
            ),
        )


@dataclass(frozen=True)
class _HeldReader:
    """Fetches no result again, and chooses passages by the held queries."""

    reader: PageReader
    queries: Sequence[str]

    def read(self, url: str, stop: Stop) -> Page:
        return self.reader.read(url, stop)

    def fill(self, sources: Sequence[Source], question: str, **options: Any) -> Reading:
        return Reading(list(sources), [], [])

    def select(
        self, question: str, queries: Sequence[str], sources: Sequence[Source], budget_chars: int
    ) -> list[Source]:
        return self.reader.select(question, self.queries, sources, budget_chars)


def can_hold(mode: str, prompt: str) -> bool:
    """Other modes choose their searches as they go, which is part of what a prompt changes."""
    return mode in ("fast", "box") and prompt not in _QUERY_PROMPTS


def gather(question: str, ctx: RunContext) -> Held:
    """Rewrite, search and read as `fast` does. The rewrite's call is left in `ctx.tally`."""
    plan = plan_search(question, ctx)
    plan = plan if plan.queries else plan_as_typed(question)
    started_at = time.perf_counter()
    nothing = SearchRecord(query=question, origin="unavailable")
    try:
        records = drain(search(plan, ctx, with_text=True))
    except UsageError as error:  # a query that cannot be sent fails its question, not the run
        records = [nothing.replace(notices=(Notice.from_error(error),))]
    results = drain(read(question, drain(safe_results(records, ctx)), ctx, plan))
    fees = [record.cost_usd for record in records] + ctx.tally.reading_fees_usd
    found = max(records, key=lambda record: len(record.results), default=nothing).replace(
        results=tuple(results),
        paid_calls=sum(record.paid_calls for record in records),
        cost_usd=total(fees),
        retry_after_s=max((record.retry_after_s or 0 for record in records), default=0) or None,
    )
    found = found.replace(notices=(*plan.notices, *found.notices))
    return Held(found=found, queries=plan.queries, seconds=time.perf_counter() - started_at)
