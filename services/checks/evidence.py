"""For each cited sentence, the passage that matches it best and the figures its sources lack.

This is word overlap, without a model. It shows where to look, and verifies nothing.
"""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from services.checks.citations import CITATION, CODE, cited_indexes
from services.common.text import PAGE_MARK, split_sentences
from services.common.text.figures import Quantities, find_missing, find_quantities
from services.common.text.page_marks import find_page
from services.common.text.passages import short_pieces
from services.common.text.words import BM25, Chunk, overlap, words
from services.records import Answer, Source

EVIDENCE_CHARS = 600
DOUBT_MARK = re.compile(r" ?[(（]⚠[^()（）\n]{0,40}[)）]")
_SHARE_OF_BEST = 0.2  # a sentence that adds less than this is noise
_ITEM = re.compile(r"[ \t>]*(?:(?:[-*+•]|\d{1,3}[.)]) |\d{1,3}、|\|)")
_TABLE_HEAD = re.compile(r"(?m)^\|.*\n\|[-|: ]+$")
_HEADS_A_LIST = re.compile(r"[:：](?:[ *]|\[\d+\])*$|^#{1,6} |^\*\*[^*]+\*\*(?: |\[\d+\])*$")
_LINE_OPENING = re.compile(r"[ \t>]*(?:(?:[-*+•]|\d{1,3}[.)]|#{1,6}) +|\d{1,3}、)?")


@dataclass(frozen=True)
class Evidence:
    sentence: str
    source_index: int
    passage: str
    missing: tuple[str, ...]  # numbers and dates that none of the sentence's sources holds


@dataclass(frozen=True)
class Claim:
    """A cited sentence, list item or table row. `end` is its end in the unmarked answer."""

    sentence: str
    sources: tuple[Source, ...]
    end: int
    heading: str = ""  # the line over its list or table, if only that has the citation

    @property
    def statement(self) -> str:
        """The sentence without its citations and addresses."""
        text = CITATION.sub(lambda match: " " if match["index"] else match[0], self.sentence)
        return re.sub(r"https?://[!-~]+", " ", text)


class SourceText:
    """A source's text, ready to be matched against many claims."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = PAGE_MARK.sub("", source.content)  # a page's number is no figure of the text
        self._parts = list(short_pieces(split_sentences(self._text)))
        self._chunks = [Chunk.of(_terms(part)) for part in self._parts]
        self._bm25 = BM25(self._chunks)

    @cached_property
    def quantities(self) -> Quantities:
        source = self._source
        retrieved = source.retrieved_at and source.retrieved_at.date()
        return find_quantities(f"{source.title}\n{source.date}\n{retrieved}\n{self._text}")

    def best_passage(self, statement: str, hint: str, max_chars: int, *, fill: bool = False) -> str:
        """Return the sentences that together cover most of a statement, in the source's order.

        `hint` breaks ties, and decides alone when the source is in another language. With
        `fill`, the rest of `max_chars` goes to other sentences.
        """
        query = self._bm25.weigh(_terms(hint), 0.05) | self._bm25.weigh(_terms(statement))

        def gain(place: int) -> float:
            return self._bm25.score(query, self._chunks[place])

        chosen, floor = set[int](), 0.0
        queue = sorted((-gain(place), place) for place in range(len(self._parts)))
        while queue:
            was, best = heapq.heappop(queue)
            if len(self._parts[best].strip()) > max_chars or gain(best) < floor:
                continue
            if gain(best) < -was:  # a chosen sentence has covered some of its words since
                heapq.heappush(queue, (-gain(best), best))
                continue
            floor = floor or (0 if fill else _SHARE_OF_BEST * gain(best))
            chosen.add(best)
            max_chars -= len(self._parts[best]) + len(" … ")
            query |= {t: query[t] * 0.3 for t in self._chunks[best].counts if t in query}
        text = ""
        for place in sorted(chosen):
            is_gap = text and place - 1 not in chosen
            text = (f"{text.rstrip()} … " if is_gap else text) + self._parts[place]
        return text.strip()


def find_evidence(answer: Answer) -> list[Evidence]:
    """Return the evidence for each cited sentence, in the answer's order."""
    claims, hint = find_claims(answer), search_words(answer)
    cited = {source.index: source for claim in claims for source in claim.sources}
    texts = {index: SourceText(source) for index, source in cited.items()}
    evidence = []
    for claim in claims:
        own = {source.index: texts[source.index] for source in claim.sources}
        passages = {
            i: t.best_passage(claim.statement, hint, EVIDENCE_CHARS) for i, t in own.items()
        }
        terms = _terms(claim.statement)
        best = max(passages, key=lambda index: overlap(terms, _terms(passages[index])))
        missing = missing_figures(claim, list(own.values()))
        evidence.append(Evidence(claim.sentence, best, passages[best], missing))
    return evidence


def find_claims(answer: Answer) -> list[Claim]:
    """Return the cited sentences, without list markers and without the marks of doubt."""
    sources = {source.index: source for source in answer.sources}
    text = DOUBT_MARK.sub("", answer.answer)
    prose = CODE.sub(lambda code: "\n" * len(code[0]) if code["fence"] else code[0], text)
    claims: list[Claim] = []
    heading: Claim | None = None
    for line in re.finditer(r".+", _TABLE_HEAD.sub(_blank_uncited, prose)):
        is_item = bool(_ITEM.match(line[0]))
        heading = heading if is_item or line[0].isspace() else None
        for sentence, end in _sentences(line[0]):
            if cited := tuple(sources[i] for i in cited_indexes(sentence) if i in sources):
                claims.append(Claim(sentence, cited, line.start() + end))
            elif heading and not cited_indexes(line[0]):
                if claims[-1] is heading and not _says_something(heading):
                    claims.pop()
                claims.append(
                    Claim(sentence, heading.sources, line.start() + end, heading.sentence)
                )
        is_cited = claims and claims[-1].end == line.start() + len(line[0].rstrip())
        if is_cited and not claims[-1].heading and _HEADS_A_LIST.search(line[0]):
            heading = claims[-1]
    return [claim for claim in claims if any(map(str.isalnum, claim.statement))]


def _blank_uncited(lines: re.Match[str]) -> str:
    return lines[0] if cited_indexes(lines[0]) else "\n" * len(lines[0])


def _says_something(heading: Claim) -> bool:
    """Tell "Three ferries were cancelled on Monday:" from "The fares are:"."""
    return len(words(heading.statement)) > 3 or bool(re.search(r"\d", heading.statement))


def with_pages(answer: Answer) -> Answer:
    """Give each cited PDF the pages that its sentences rest on, in the order of their citations."""
    claims = find_claims(answer)

    def pages(source: Source) -> tuple[int, ...]:
        found = (find_page(source.content, c.statement) for c in claims if source in c.sources)
        return tuple(dict.fromkeys(filter(None, found)))

    return answer.replace(sources=tuple(s.replace(pages=pages(s)) for s in answer.sources))


def missing_figures(claim: Claim, texts: Sequence[SourceText]) -> tuple[str, ...]:
    numbers = [number for text in texts for number in text.quantities.numbers]
    dates = [date for text in texts for date in text.quantities.dates]
    return find_missing(claim.statement, Quantities(numbers, dates))


def search_words(answer: Answer) -> str:
    """Return what was asked and searched for, which may be in the sources' language."""
    return " ".join([answer.question, *(search.query for search in answer.searches)])


def _sentences(line: str) -> Iterator[tuple[str, int]]:
    body = _LINE_OPENING.sub("", line, count=1)
    parts: list[str] = []
    for part in [body] if body.startswith("|") else split_sentences(body):
        # Citations that stand after the full stop belong to the sentence before them.
        if parts and (late := re.match(r"(?: ?\[\d+\])+[.。]?\s*", part)):
            parts[-1] += late[0]
            part = part[late.end() :]
        parts += [part] if part else []
    end = len(line) - len(body)
    for part in parts:
        yield part.strip(), end + len(part.rstrip())
        end += len(part)


def _terms(text: str) -> set[object]:
    """Figures count by value, so that they match across notations and languages."""
    found = find_quantities(text)
    values = {v for n in found.numbers if len(n.text) > 1 or n.is_exact for v in n.values}
    names = {word for word in words(text) if not word.replace(".", "").isdecimal()}
    return {*names, *values, *((date.month, date.day) for date in found.dates)}
