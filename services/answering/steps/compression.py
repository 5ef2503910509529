"""Chooses passages like `fast`, after the small model has cut down the pages with too many.

The model only names the passages to keep, so a source stays quotable and gains no invented text.
"""

import logging
import math
import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import accumulate

from services.answering.context import RunContext
from services.answering.events import Event
from services.answering.steps.gathering import defuse_tags
from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.common.text.passages import PASSAGE_CHARS, Passage, split_passages
from services.common.text.words import BM25, Chunk, words
from services.common.threads.pools import relay
from services.llm.messages import Message, build_messages, find_json
from services.llm.tokens import message_tokens
from services.reading.ranking import GAP, PAGE_CHARS, TOP_PAGES, join_passages
from services.records import Source, Step

_OFFERED_CHARS = 2 * PAGE_CHARS
_SHARE_OF_BEST = 0.5  # a passage that matches this well counts as relevant
_REPLY_TOKENS = 200
_SILENCE_S = 15
log = logging.getLogger(__name__)


def choose_passages(
    question: str,
    queries: Sequence[str],
    pages: Sequence[Source],
    ctx: RunContext,
    budget_chars: int,
    spare_tokens: float = math.inf,
) -> Generator[Event, None, list[Source]]:
    """Return the pages that earn a place, with `budget_chars` of text between them."""
    pages, jobs = list(pages), []

    def compress(place: int, offered: list[Passage], messages: list[Message]) -> Iterator[None]:
        if kept := _ask(offered, messages, ctx):
            pages[place] = pages[place].replace(content=_join(kept, budget_chars))
        yield

    for place, page in enumerate(pages[:TOP_PAGES]):
        if offered := _overflowing_passages(page.content, " ".join([question, *queries])):
            numbered = (f"({n}) {_flat(passage)}" for n, passage in enumerate(offered, 1))
            listed = defuse_tags("\n".join(numbered))
            messages = build_messages(
                ctx.prompt("compress", count=max(1, budget_chars // PASSAGE_CHARS)),
                f"<source>\n{listed}\n</source>\n\nSearched: {'; '.join(queries)}\n"
                f"Question: {question}",
            )
            if (spare_tokens := spare_tokens - message_tokens(messages) - _REPLY_TOKENS) >= 0:
                yield Step.of(phrase("Condensing a long page"), detail=page.url)
                jobs.append(partial(compress, place, offered, messages))
    list(relay(jobs, ctx.stop))
    return ctx.reader.select(question, queries, pages, budget_chars)


def _overflowing_passages(text: str, asked: str) -> list[Passage]:
    """Return the best of the relevant passages, if together they exceed the page's cap."""
    if len(text) <= PAGE_CHARS:
        return []
    chunks = {passage: Chunk.of(words(passage.text)) for passage in split_passages(text)}
    bm25 = BM25(list(chunks.values()))
    query = bm25.weigh(words(asked))
    scores = {passage: bm25.score(query, chunk) for passage, chunk in chunks.items()}
    floor = _SHARE_OF_BEST * max(scores.values(), default=0)
    relevant = sorted((p for p in scores if scores[p] > floor), key=lambda p: -scores[p])
    if sum(len(passage.text) for passage in relevant) <= PAGE_CHARS:
        return []
    chars = accumulate(len(_flat(passage)) for passage in relevant)
    offered = [p for p, total in zip(relevant, chars, strict=True) if total <= _OFFERED_CHARS]
    return sorted(offered, key=lambda passage: passage.start)


def _ask(offered: list[Passage], messages: list[Message], ctx: RunContext) -> list[Passage]:
    try:
        reply = ctx.complete(
            "compress", messages, small=True, max_tokens=_REPLY_TOKENS, silence_s=_SILENCE_S
        )
    except FootnoteError as error:
        log.info("Compression failed (%s); ranking the page by its words", error.code)
        return []
    numbers = map(int, re.findall(r"\b\d{1,4}\b", str(find_json(reply.text).get("keep"))))
    return [offered[number - 1] for number in numbers if 0 < number <= len(offered)]


def _flat(passage: Passage) -> str:
    return " ".join(passage.in_context.split())


def _join(best_first: list[Passage], budget_chars: int) -> str:
    kept: set[Passage] = set()
    for passage in best_first:
        more = kept | {passage, *passage.above}
        if not kept or sum(len(part.text) + 2 * len(GAP) for part in more) <= budget_chars:
            kept = more
    return join_passages(kept)
