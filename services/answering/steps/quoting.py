"""An answer without a model: the sentences of the sources that best match the question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from services.answering.context import LINK
from services.answering.events import Events, Text
from services.checks.citations import CODE, drop_footnote_marks
from services.common.locales import phrase
from services.common.text import PAGE_MARK, SCANS_MARK, split_sentences
from services.common.text.addresses import find_links
from services.common.text.words import ASKS_FOR_NUMBER, BM25, Chunk, overlap, subject_words, words
from services.records import Notice, Source

_MAX_QUOTES = 4
_MAX_QUOTE_CHARS = 500
_SHARE_OF_BEST = 0.7  # a weaker match than this adds noise, not an answer
_HEADING = re.compile(r"#{1,6} ")
QUOTED = Notice.of(
    "quoted", phrase("No model wrote this: these are sentences quoted from the sources.")
)
NOTHING_TO_QUOTE = Notice.of(
    "nothing_to_quote", phrase("No sentence in the sources matches the question.")
)


@dataclass(frozen=True)
class _Sentence:
    text: str
    source_index: int
    chunk: Chunk
    heading: Chunk
    place: int  # under its heading, from 0


def quote_sources(question: str, sources: Sequence[Source]) -> str:
    """Return the best sentences as cited Markdown quotations, or "" if none matches."""
    sentences = list({s.text: s for source in sources[::-1] for s in _sentences(source)}.values())
    sentences.sort(key=lambda sentence: sentence.source_index)
    # No penalty for length: a short sentence that matches often only repeats the question.
    bm25 = BM25([Chunk.of(s.chunk.counts, s.heading.counts) for s in sentences], b=0)
    query = bm25.weigh(subject_words(question))

    # "What happens when" asks for no date.
    wants_number = ASKS_FOR_NUMBER.search(re.sub(r"(?<=\w) when\b", "", question))

    def score(sentence: _Sentence) -> float:
        # A heading that asks the question is answered by the sentences that open its section.
        fit = overlap(sentence.heading.counts.keys(), query)
        heading = fit * bm25.score(query, sentence.heading)
        match = max(bm25.score(query, sentence.chunk), 2 * heading * 0.93**sentence.place)
        lacks_number = wants_number and not re.search(r"\d", sentence.text)
        return match * 0.97**sentence.source_index * (0.7 if lacks_number else 1)

    best = sorted(sentences, key=score, reverse=True)[:_MAX_QUOTES]
    chosen = [s for s in best if score(s) > 0 and score(s) >= _SHARE_OF_BEST * score(best[0])]
    if not chosen and sources and _is_asked_for(sources[0], question):
        chosen = sentences[:_MAX_QUOTES]  # its opening
    chosen.sort(key=lambda s: (s.source_index != best[0].source_index, sentences.index(s)))
    return "\n\n".join(f"> {sentence.text} [{sentence.source_index}]" for sentence in chosen)


def _is_asked_for(source: Source, question: str) -> bool:
    """Tell whether the question is for the source as a whole: by its link, or by its name."""
    is_linked = source.provider == LINK and bool(find_links(question))
    return is_linked or set(words(question)) == set(words(source.title))


def _sentences(source: Source) -> Iterator[_Sentence]:
    heading, place = Chunk.of(()), 0
    prose = CODE.sub(lambda code: "\n" if code["fence"] else code[0], source.content)
    prose = re.sub(r"(?m)^\|.*\n\|[-|: ]+$|^ *\d+\. ", "", prose)  # table headers, list numbers
    prose = re.sub(r"(?m)^!\[.*\]\(\S*\)$", "", prose)  # a picture's description is no sentence
    for part in split_sentences(PAGE_MARK.sub("", SCANS_MARK.sub("", prose))):
        if _HEADING.match(part):
            heading, place = Chunk.of(set(words(part))), 0
            continue
        text = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", part)  # a link's words, not its address
        # The page's own footnote marks would pass for our citations.
        text = " ".join(drop_footnote_marks(text).split()).lstrip("-*>• ").strip("| ")
        if len(text) > _MAX_QUOTE_CHARS:
            text = text[:_MAX_QUOTE_CHARS] + "…"
        if (own := set(words(text))) and not text.endswith(("?", "？", ":", "：")):
            yield _Sentence(text, source.index, Chunk.of(own), heading, place)
            place += 1


def quote_answer(question: str, sources: Sequence[Source]) -> Events:
    if text := quote_sources(question, sources):
        yield QUOTED
        yield Text(text=text, restart=True)
    else:
        yield NOTHING_TO_QUOTE
