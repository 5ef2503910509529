"""Gives search results their page text, and chooses the passages that a model gets."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from services.common.threads.pools import ANSWERS
from services.common.threads.stopping import CLOCK, Clock, Stop
from services.reading import ranking
from services.reading.block_pages import is_web_page, without_block_page, without_challenge
from services.records import Notice, Page, Source
from services.settings import Settings

if TYPE_CHECKING:
    from services.reading.fetcher import Fetcher

Extract = Callable[[list[str], Stop], dict[str, str]]  # Tavily Extract: text by URL


@dataclass(frozen=True)
class Reading:
    sources: list[Source]
    read: list[str]  # the URLs whose text was added
    notices: list[Notice]


class Reader:
    """Safe to share between threads."""

    def __init__(self, settings: Settings, clock: Clock = CLOCK) -> None:
        self._settings, self._clock = settings, clock
        self._fetcher: Fetcher | None = None
        self._lock = threading.Lock()

    @property
    def fetcher(self) -> "Fetcher":
        """Loaded when the first page is fetched, which is never if the provider gives the text."""
        from services.reading.fetcher import Fetcher

        with self._lock:
            self._fetcher = self._fetcher or Fetcher(self._settings, self._clock)
            return self._fetcher

    def read(self, url: str, stop: Stop | None = None) -> Page:
        """Return one page, or raise a ReadError that says why not."""
        return self.fetcher.read(url.strip(), stop or Stop())

    def fill(
        self,
        sources: Sequence[Source],
        question: str,
        *,
        long_timeout: bool = False,
        ttl_s: float = 90,
        stop: Stop | None = None,
        extract: Extract | None = None,
    ) -> Reading:
        """Return the same sources, with the text of the most promising pages that had none.

        With `long_timeout`, it waits longer for the top pages, and for a site's pause to end.
        """
        sources = [without_block_page(source, question) for source in sources]
        ordered = ranking.rank_results(question, list(filter(is_web_page, sources)))
        filled, notices = dict[str, Source](), list[Notice]()
        if not all(page.content for page in ordered[: ranking.TOP_PAGES]):
            filled, notices = self.fetcher.fill(
                ordered, question, long_timeout, ttl_s, stop or Stop(), extract
            )
        if reranker := self._reranker():
            notices += reranker.notices
        sources = [filled.get(source.url, source) for source in sources]
        return Reading(sources, [page.url for page in filled.values()], notices)

    def select(
        self, question: str, queries: Sequence[str], sources: Sequence[Source], budget_chars: int
    ) -> list[Source]:
        """Return the sources that earn a place, each with its best passages as `content`."""
        reranker = self._reranker()
        rerank = reranker.score if reranker and reranker.is_ready else None
        sources = [without_challenge(source, question) for source in sources]
        select = partial(ranking.select, question, queries, sources, budget_chars, rerank)
        if rerank or ANSWERS.unfinished <= 1:  # a lone answer has no use for another core
            return select()
        from services.reading.formats import workers

        return workers.compute(select)

    def warm_up(self) -> None:
        """Load what the first question would otherwise wait for. Blocks until that is done."""
        self.fetcher.warm_up()
        if reranker := self._reranker():
            wait([reranker.loading])

    def _reranker(self) -> Any:
        if not self._settings.rerank_model:
            return None
        from services.reading.reranking import load_reranker

        return load_reranker(self._settings.rerank_model)
