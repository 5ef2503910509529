"""Fits long sources into what a model can take."""

from collections.abc import Sequence

from services.answering.context import RunContext, is_given
from services.answering.steps.gathering import defuse_tags
from services.common.text.addresses import without_links
from services.llm.endpoints import find_endpoint
from services.reading.excerpts import excerpt
from services.reading.ranking import default_budget_chars
from services.records import Source

_FILE_BUDGETS = 4  # files get this many times the text of search results
_FILE_SHARE = 0.6  # or this share of a narrow window, when search results need the rest


def cut_to(chars: int, source: Source, asked: Sequence[str]) -> Source:
    """Keep what a question and its queries need most. A link's `snippet` names its anchor."""
    text = source.content
    if len(text) > chars or source.snippet:
        text = excerpt(text, list(map(without_links, asked)), chars, source.snippet)
    if len(source.content) > chars:
        source = source.replace(whole_chars=source.whole_chars or len(source.content))
    return source.replace(content=defuse_tags(text))


def divide_room(
    given: Sequence[Source], question: str, ctx: RunContext, *, searches: bool
) -> list[int]:
    """Divide the room equally. What a short text leaves over goes to the longer ones."""
    shares = [len(source.content) for source in given]
    chars = _file_chars([source.content for source in given], question, ctx, searches)
    for done, place in enumerate(sorted(range(len(shares)), key=shares.__getitem__)):
        shares[place] = min(shares[place], chars // (len(shares) - done))
        chars -= shares[place]
    return shares


def _file_chars(texts: Sequence[str], question: str, ctx: RunContext, searches: bool) -> int:
    """Return how many characters of the asker's own links and files a model gets."""
    if ctx.settings.file_chars:
        return ctx.settings.file_chars
    if not (ctx.model and find_endpoint(ctx.settings, ctx.model).is_ollama):
        return _FILE_BUDGETS * default_budget_chars(texts)
    chars = ctx.budget_chars(texts, [*ctx.history.messages(), {"content": question}])
    return int(chars * _FILE_SHARE) if searches else chars


def choose_less(
    share: float, sources: Sequence[Source], question: str, queries: Sequence[str], ctx: RunContext
) -> list[Source]:
    """Choose the best passages again, which is better than cutting each source's tail."""
    found = [source for source in sources if not is_given(source)]
    chars = int(share * sum(len(source.content) for source in found))
    chosen = [
        cut_to(int(share * len(source.content)), source, [question, *queries])
        for source in filter(is_given, sources)
    ] + ctx.reader.select(question, queries, found, chars)
    return [source.replace(content=defuse_tags(source.content)) for source in chosen]
