"""The baseline search box: the question as typed, and only the snippets."""

from services.answering.context import RunContext
from services.answering.events import Events
from services.answering.steps.gathering import rank, safe_results, search
from services.answering.steps.planning import Plan
from services.answering.steps.writing import write_answer


def answer(question: str, ctx: RunContext) -> Events:
    searches = yield from search(Plan((question,)), ctx, with_text=False)
    results = yield from safe_results(searches, ctx)
    sources = rank(question, (), [result.replace(content="") for result in results], ctx)
    yield from write_answer(question, sources, searches, ctx)
