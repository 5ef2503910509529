"""The sources of an answer that gathers them in several steps."""

import math
import threading
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby

from services.answering.context import is_given
from services.answering.steps.gathering import defuse_tags
from services.common.text import PAGE_MARK
from services.common.text.passages import split_passages
from services.reading.ranking import GAP, PAGE_CHARS
from services.records import Source
from services.retrieval.results import page_key


class SourceRegistry:
    """A page keeps its first number, and its `content` grows by what a model is given of it."""

    def __init__(self, sources: Iterable[Source] = ()) -> None:
        """Start with these sources, whole, and numbered in their order."""
        self._sources = {
            page_key(source.url): source.replace(index=index)
            for index, source in enumerate(sources, 1)
        }
        self._lock = threading.Lock()

    @property
    def sources(self) -> tuple[Source, ...]:
        with self._lock:
            return tuple(self._sources.values())

    def given(self, url: str) -> str:
        """Return what models have been given of a page so far."""
        source = self._sources.get(page_key(url))
        return source.content if source else ""

    def unseen(self, source: Source) -> Source:
        """Return the source without what models have been given of it, to leave room for more."""
        text = source.content
        for piece in filter(None, (given := self.given(source.url)).split(GAP)):
            # The rest of a PDF's page keeps its number, which a piece may have been given.
            for part in filter(None, map(str.strip, PAGE_MARK.split(piece)[::2])):
                text = text.replace(part, "\n\n", 1)
        return source.replace(
            content=text, snippet="" if source.snippet in given else source.snippet
        )

    def holding_only(self, given: Iterable[Source]) -> tuple[Source, ...]:
        """Return the sources with no text but this, and without those that then have none."""
        registry = SourceRegistry(source.replace(content="") for source in self.sources)
        for source in given:
            registry.add(source)
        return tuple(source for source in registry.sources if source.content)

    def add(self, source: Source, *, only_new: bool = False) -> Source:
        """Return the source with its number, and with as much text as its page's cap allows."""
        with self._lock:
            key = page_key(source.url)
            first = source.replace(index=len(self._sources) + 1, content="")
            kept = self._sources.get(key, first)
            if is_given(source) and not kept.content:  # it has been cut to its own budget
                self._sources[key] = source.replace(index=kept.index)
                return self._sources[key]
            held, given = kept.content.split(GAP) if kept.content else [], []
            for is_held, passages in _runs(defuse_tags(source.content), kept.content):
                if is_held and only_new:
                    continue
                room = (
                    math.inf
                    if is_held or is_given(source)
                    else PAGE_CHARS - len(GAP.join([*held, ""]))
                )
                ends = accumulate(map(len, passages))
                text = "".join(p for p, end in zip(passages, ends, strict=True) if end <= room)
                if text := text.strip():
                    given.append(text)
                    held = held if is_held else [*(old for old in held if old not in text), text]
            self._sources[key] = kept.replace(content=GAP.join(held))
            return kept.replace(content=GAP.join(given))


def _runs(text: str, held: str) -> Iterator[tuple[bool, list[str]]]:
    """Yield the runs of passages that are held already, and those that are new."""
    mark = ""
    for piece in text.split(GAP):
        passages = (each for each in split_passages(piece) if not PAGE_MARK.match(each.text))
        for (is_held, page), run in groupby(passages, lambda p: (p.text.strip() in held, p.page)):
            first, *others = (passage.text for passage in run)
            mark = f"{page.text.strip()}\n\n" if page else mark
            yield is_held, [mark + first, *others]  # each names its page, wherever it is put
