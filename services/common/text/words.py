"""Scores text against a question, in English and Chinese: its words, IDF and BM25."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import Stemmer

from services.common.text import CJK

K1, B = 1.2, 0.5
ASKS_FOR_NUMBER = re.compile(
    r"\b(?:how (?:many|much|old|long|far)|what (?:year|date|percent\w*)|when)\b"
    "|多少|多久|哪一?年|何时|什么时候",
    re.IGNORECASE,
)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about also am an and any are as at be been being but by can could did do does for from
        had has have he her him his how i if in into is it its many me much my of on or our please
        s she should so some such t tell than that the their them then there these they this those
        to was we were what when where which who whom whose why will with would you your""",
    )
)
_CHINESE_STOP_WORDS = re.compile(
    "为什么|什么时候|什么|怎么样|怎么办|怎么|怎样|如何|哪[些个里儿一位]?|多少|是否|请问|[的了吗呢吧谁是]"
)
_CJK_RUN = re.compile(f"[{CJK}]+")
_WORD = rf"\d+(?:[.,]\d+)+|[^\W_{CJK}]{{1,40}}(?:\+\+|#(?!\w))?"
_TOKEN = re.compile(rf" ?([a-z]{{1,40}}+(?=[ ,.])|{_WORD})")  # the usual case first, for speed


def words(text: str) -> list[str]:
    """Return the stems of a text's words without stop words, then its pairs of CJK characters."""
    text = unicodedata.normalize("NFKC", text).casefold()
    found = [_stem(token) for token in _TOKEN.findall(text) if token not in _STOP_WORDS]
    if not text.isascii() and _CJK_RUN.search(text):
        for run in _CJK_RUN.findall(_CHINESE_STOP_WORDS.sub(" ", text)):
            found += map("".join, pairwise(run)) if len(run) > 1 else [run]
    return found


@lru_cache(maxsize=20_000)
def _stem(token: str) -> str:
    plain = token.replace(",", "")
    if not plain.isascii():
        plain = unicodedata.normalize("NFD", plain)
        plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", plain))
    # A Stemmer holds state. A new one is cheap, and a crowd would queue at a shared one's lock.
    return Stemmer.Stemmer("english", 0).stemWord(plain)


def subject_words(question: str) -> list[str]:
    """Return a question's words, without those that only ask: "how long" is not a subject."""
    return words(ASKS_FOR_NUMBER.sub(" ", question))


def overlap(terms: Set[Hashable], others: Iterable[Hashable]) -> float:
    """Return the share of `terms` that are among `others`."""
    return len(set(others) & terms) / max(len(terms), 1)


def idf(holding: int, total: int) -> float:
    """Return BM25's weight for a term that `holding` of `total` chunks contain. It is above 0."""
    return math.log((total + 1) / (holding + 0.5))


class Chunk(NamedTuple):
    """A piece of text as BM25 sees it: how often it has each term, and its length in terms."""

    counts: dict[Any, Any]
    length: int

    @classmethod
    def of(cls, terms: Collection[Hashable], headings: Iterable[Hashable] = ()) -> "Chunk":
        """The terms of `headings` match too, but do not make the chunk longer."""
        return cls(Counter(chain(terms, headings)), len(terms))


class BM25:
    """Takes the IDF and the usual length from `chunks`. `b` is the penalty for a longer one."""

    def __init__(self, chunks: Sequence[Chunk], b: float = B) -> None:
        self._holding = Counter(chain.from_iterable(chunk.counts for chunk in chunks))
        self._total, self._b = len(chunks), b
        self._mean_length = sum(chunk.length for chunk in chunks) / max(len(chunks), 1) or 1

    def weigh(self, terms: Iterable[Hashable], share: float = 1) -> dict[Any, float]:
        """Return a query for `score`: each term with its IDF, times `share`."""
        return {term: share * idf(self._holding[term], self._total) for term in terms}

    def score(self, query: Mapping[Any, float], chunk: Chunk) -> float:
        counts = chunk.counts
        damping = K1 * (1 - self._b + self._b * chunk.length / self._mean_length)
        found = query.keys() & counts.keys()
        return math.fsum(query[term] * counts[term] / (counts[term] + damping) for term in found)
