"""Chooses the passages that best answer a question, within a budget."""

import contextlib
import heapq
import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import accumulate

from services.common.text import PAGE_MARK, estimate_tokens, fold, is_chinese
from services.common.text.passages import Passage, split_passages
from services.common.text.words import ASKS_FOR_NUMBER, BM25, Chunk, overlap, words
from services.records import Source

BUDGET_TOKENS = 4000  # of source text for one answer, by default
_BUDGET_CHARS, _BUDGET_ESTIMATE = 16_000, 6000  # the same in English, and by the high estimate
PAGE_CHARS = 8000
GAP = "\n…\n"
USUAL_SOURCES = 5  # where words cannot tell which results are related, these count
SNIPPET_CHARS = 1000  # a longer text shares some word with nearly any question
CHANCE = 0.2  # of the best match: what such a text may reach on another subject
ALIKE_SNIPPET, ALIKE_PAGE = 0.15, 0.3  # the share of its words that the matching results have too
TOP_PAGES = 3  # waited for; the others are read if they come in time
RERANKED = 30
TITLE = 0.3  # how often a word of its source's title counts in each passage
# What each signal adds to a passage's match. Tuned with benchmarks/context.py.
RANK, OPENING, FRESH, NEIGHBOUR, NUMBER, NEW_FACTS, MODEL = -0.1, 0.35, 0.3, 0.4, 0.3, 0.75, 0.1
SNIPPET = 0.3  # not tuned, since the benchmark has no real snippets
SNIPPET_RANK = -0.6  # a snippet says little, so the provider's order counts for more
ENOUGH_FACTS = 4

# Providers' Markdown is full of images and link targets, which would eat the budget.
_LINK = re.compile(r"(!?)\[([^\[\]]{0,300})\]\((?:https?:|/)(?:[^()\n]|\([^()\n]*+\))*+\)")
_NAME_OR_FIGURE = re.compile(r"[A-Z\d](?:(?<=\d)[\d,.]*|(?<=[a-z,] .)\w+)")
_ELLIPSIS = re.compile(r"\.{3,}|…")
Rerank = Callable[[str, tuple[str, ...]], list[float]]


@dataclass(slots=True)
class _Candidate:
    rank: int  # of its source
    passage: Passage
    is_snippet: bool = False  # the provider showed these words for the query
    match: float = 0
    score: float = 0
    is_best_match: bool = False


def default_budget_chars(texts: Sequence[str]) -> int:
    """Return 16,000 for English texts, 6,000 for Chinese ones, and in between for a mix."""
    # Each text is sampled down to what one page can give, so that a huge one does not decide alone.
    sample = "".join(text[:: len(text) // PAGE_CHARS + 1] for text in texts)
    chars = round(_BUDGET_ESTIMATE * len(sample) / estimate_tokens(sample), -1)
    return min(_BUDGET_CHARS, int(chars) or _BUDGET_CHARS)


def select(
    question: str,
    queries: Sequence[str],
    sources: Sequence[Source],
    budget_chars: int,
    rerank: Rerank | None = None,
) -> list[Source]:
    """Return the sources that earn a place, each with its best passages as `content`."""
    candidates = [c for rank, source in enumerate(sources) for c in _candidates_of(rank, source)]
    if not candidates:
        return []
    _match(candidates, [question, *queries], sources)
    _add_priors(candidates, question, sources)
    # A source that shares no word with the question is best read from its start.
    matching = {c.rank for c in candidates if c.match}
    _reward_new_facts([c for c in candidates if c.rank in matching])
    # Each query's best match comes first, whatever the other signals say.
    candidates.sort(key=lambda c: (not c.is_best_match, -c.score))
    if rerank:
        top = candidates[:RERANKED]
        logits = rerank(question, tuple(c.passage.in_context for c in top))
        for candidate, logit in zip(top, logits, strict=True):
            candidate.score += MODEL * logit
        candidates[:RERANKED] = sorted(top, key=lambda c: -c.score)
    chosen = _fill_budget(_related(candidates, [question, *queries], sources), budget_chars)
    return [sources[rank].replace(content=join_passages(chosen[rank])) for rank in sorted(chosen)]


def rank_results(question: str, sources: Sequence[Source]) -> list[Source]:
    """Order search results by their title, snippet, rank and date, before any page is read."""
    candidates = [_Candidate(rank, Passage(0, s.snippet)) for rank, s in enumerate(sources)]
    _match(candidates, [question], sources)
    for candidate, freshness in zip(candidates, _freshness(sources), strict=True):
        prior = SNIPPET_RANK * math.log1p(candidate.rank) + FRESH * freshness
        candidate.score = candidate.match + prior
    return [sources[candidate.rank] for candidate in sorted(candidates, key=lambda c: -c.score)]


def _candidates_of(rank: int, source: Source) -> list[_Candidate]:
    """Return the passages of a page, after whatever its snippet says and the page does not."""
    page = [_Candidate(rank, passage) for passage in passages_of(source.content)]
    missing = _mark_snippet(page, source.snippet) if page else source.snippet.strip()
    before = len(missing) + 1  # leaves a gap between the snippet and the page
    snippet = [
        _Candidate(rank, Passage(passage.start - before, passage.text), is_snippet=True)
        for passage in split_passages(missing)
    ]
    return snippet + page


def _mark_snippet(page: list[_Candidate], snippet: str) -> str:
    """Mark the passages that the snippet quotes, and return the rest of the snippet."""
    if not snippet:
        return ""
    texts = [_without_spaces(candidate.passage.text) for candidate in page]
    whole, ends = "".join(texts), list(accumulate(map(len, texts)))
    missing = []
    for piece in _ELLIPSIS.split(snippet):
        quoted = _without_spaces(piece)
        start = whole.find(quoted)
        if start < 0:
            missing.append(piece.strip())
        elif quoted:
            first, last = bisect(ends, start), bisect(ends, start + len(quoted) - 1)
            for candidate in page[first : last + 1]:
                candidate.is_snippet = True
    return " … ".join(missing)


def _without_spaces(text: str) -> str:
    return "".join(text.replace("*", "").lower().split())


def passages_of(text: str) -> list[Passage]:
    """Return what can be chosen. Headings and table headers come with the passages beneath them."""
    text = text.strip()
    if "](" in text:  # far quicker than trying the pattern
        text = _LINK.sub(lambda link: "" if link[1] else link[2], text)
    passages = split_passages(re.sub(r"\n\s*\n", "\n\n", text))
    labels = {label for passage in passages for label in passage.above}
    return [passage for passage in passages if passage not in labels and passage.text.strip()]


def _match(candidates: list[_Candidate], asked: list[str], sources: Sequence[Source]) -> None:
    """Score by BM25 against each query apart, so that one cannot crowd out another."""
    queries = {frozenset(words(text)) for text in asked}
    terms = frozenset().union(*queries)
    titles = [terms.intersection(words(source.title)) for source in sources]
    label_words, chunks = cache(words), []
    for candidate in candidates:
        own = words(candidate.passage.text)
        above = [word for label in candidate.passage.labels for word in label_words(label.text)]
        chunks.append(Chunk(Counter(filter(terms.__contains__, own + above)), len(own)))
    bm25 = BM25(chunks)
    for candidate, chunk in zip(candidates, chunks, strict=True):
        for term in titles[candidate.rank]:  # added now, so that it does not lower the IDF
            chunk.counts[term] = chunk.counts.get(term, 0) + TITLE
    for query in map(bm25.weigh, queries):
        scores = [bm25.score(query, chunk) for chunk in chunks]
        if best := max(scores, default=0):
            candidates[scores.index(best)].is_best_match = True
            for candidate, score in zip(candidates, scores, strict=True):
                candidate.match = max(candidate.match, score / best)


def _add_priors(candidates: list[_Candidate], question: str, sources: Sequence[Source]) -> None:
    freshness = _freshness(sources)
    wants_number = ASKS_FOR_NUMBER.search(question)
    for i, candidate in enumerate(candidates):
        rank, passage = candidate.rank, candidate.passage
        beside = [*candidates[max(i - 1, 0) : i], *candidates[i + 1 : i + 2]]
        candidate.score = (
            candidate.match
            + RANK * math.log1p(rank)
            + OPENING / (1 + max(passage.start, 0) / 1500)
            + SNIPPET * candidate.is_snippet
            + FRESH * freshness[rank]
            + NEIGHBOUR * max((c.match for c in beside if c.rank == rank), default=0)
            + NUMBER * bool(wants_number and re.search(r"\d", passage.text))
        )


def _reward_new_facts(candidates: list[_Candidate]) -> None:
    """Add to each passage's score for the names and figures that no better passage has.

    Results repeat each other, and an answer is usually a name or a figure.
    """
    facts = [set(_NAME_OR_FIGURE.findall(candidate.passage.text)) for candidate in candidates]
    known: set[str] = set()
    # A reward only falls, one fact at a time, so a passage is queued at most five times.
    queue = [(-c.score - NEW_FACTS, i, ENOUGH_FACTS) for i, c in enumerate(candidates)]
    heapq.heapify(queue)
    while queue:
        _, i, counted = heapq.heappop(queue)
        new = min(len(facts[i] - known), ENOUGH_FACTS)
        score = candidates[i].score + NEW_FACTS * new / ENOUGH_FACTS
        if new < counted:
            heapq.heappush(queue, (-score, i, new))
        else:
            candidates[i].score = score
            known |= facts[i]


def _freshness(sources: Sequence[Source]) -> list[float]:
    """Return 1 for the newest source, 0.5 for one a month older or undated, and so on down to 0."""
    days = {}
    for rank, source in enumerate(sources):
        with contextlib.suppress(ValueError):
            days[rank] = date.fromisoformat((source.date or "")[:10]).toordinal()
    newest = max(days.values(), default=0)
    return [30 / (30 + newest - days.get(rank, newest - 30)) for rank in range(len(sources))]


def _related(
    candidates: list[_Candidate], asked: Sequence[str], sources: Sequence[Source]
) -> list[_Candidate]:
    """Leave out each source that matches no better than by chance, unless all would go.

    A leading result stays if it reads like those that match, or is in another script.
    """
    best = {candidate.rank: candidate for candidate in sorted(candidates, key=lambda c: c.match)}
    texts = {rank: f"{sources[rank].title} {c.passage.text}" for rank, c in best.items()}
    pages = {rank for rank in best if len(sources[rank].content) > SNIPPET_CHARS}
    kept = {rank for rank, c in best.items() if c.match > (CHANCE if rank in pages else 0)}
    if doubtful := [rank for rank in best.keys() - kept if rank < USUAL_SOURCES]:
        known = {word for rank in kept for word in words(texts[rank])}
        for rank in doubtful:
            is_foreign = is_chinese(texts[rank]) not in map(is_chinese, asked)
            alike = overlap(set(words(texts[rank])), known)
            if not known or is_foreign or alike >= (ALIKE_PAGE if rank in pages else ALIKE_SNIPPET):
                kept.add(rank)
    return [candidate for candidate in candidates if candidate.rank in kept]


def _fill_budget(candidates: list[_Candidate], budget_chars: int) -> dict[int, set[Passage]]:
    """Take passages in the order given."""
    chosen: dict[int, set[Passage]] = {}
    used: Counter[int] = Counter()
    seen: set[str] = set()
    for candidate in candidates:
        rank, passage = candidate.rank, candidate.passage
        limit = min(budget_chars - used.total() + used[rank], PAGE_CHARS)
        if chosen and used[rank] + len(passage.text.strip()) > limit:
            continue
        more = {passage, *passage.above, *chosen.get(rank, ())}
        # Syndicated copies add nothing, but a short line may mean something else on each page.
        text = fold(passage.in_context)
        if (chars := len(join_passages(more))) <= limit and (text not in seen or len(text) <= 100):
            seen.add(text)
            chosen[rank], used[rank] = more, chars
        elif not chosen and limit > 0:  # a tiny budget still gets the start of the best passage
            return {rank: {Passage(passage.start, passage.text.strip()[:limit])}}
    return chosen


def join_passages(passages: Collection[Passage]) -> str:
    """Return passages of one page in page order, with a mark at each gap."""
    parts, end = list[str](), min((passage.start for passage in passages), default=0)
    for passage in sorted(passages, key=lambda passage: (passage.start, -len(passage.text))):
        # A page's number stays with its text.
        if parts and passage.start > end and not PAGE_MARK.match(parts[-1]):
            parts[-1] = parts[-1].rstrip() + GAP
        if new := passage.text[
            max(0, end - passage.start) :
        ]:  # a plain heading is in a passage too
            parts.append(new)
            end = passage.start + len(passage.text)
    return "".join(parts).strip()
