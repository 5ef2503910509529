"""Searching with a folder of the user's documents: beside the web, or waiting for it to be read."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, zip_longest

from services.common.errors import FootnoteError
from services.common.locales import phrase, sentences
from services.common.threads.pools import TASKS
from services.common.threads.stopping import Stop
from services.records import Notice, SearchRecord, SearchRequest, Source
from services.retrieval import failures, labels
from services.retrieval.providers.faults import ProviderError
from services.retrieval.providers.folder import read_all
from services.retrieval.service import Retrieval

_LEADING_DOCUMENTS = 3  # further ones get only the places that the web leaves empty
_FIRST_READING_S = 30  # the longest wait for unread documents when the web can answer


@dataclass(frozen=True)
class RetrievalWithFolder(Retrieval):
    waits_for_documents: bool = False  # for a command or a script, which cannot try again later

    def search(self, request: SearchRequest, stop: Stop | None = None) -> SearchRecord:
        if self.waits_for_documents:
            self._read_folder(math.inf if self.chain[0] == "folder" else _FIRST_READING_S)
        return super().search(request, stop)

    def warm_up(self) -> None:
        super().warm_up()
        self._read_folder(math.inf)

    def _read_folder(self, timeout_s: float) -> None:
        with suppress(FootnoteError):  # a search reports it
            read_all(self.settings, timeout_s)

    def _search(
        self, request: SearchRequest, providers: Sequence[str], asker: Stop
    ) -> SearchRecord | None:
        """Beside the web, the folder is asked on its own, so its text never enters the cache."""
        on_the_web = [name for name in providers if name != "folder"]
        if providers[0] == "folder" and request.web_query is None:
            return super()._search(request, providers, asker)
        if providers[0] == "folder":  # it gets the whole query, and the web only what may leave
            documents = self._ask_providers(request, ["folder"], asker)
            if documents.results or not on_the_web:
                return documents
            return super()._search(request, on_the_web, asker)
        deadline = Stop(asker, self.settings.slow_after_s)
        looking = TASKS.submit(self._ask_providers, request, ["folder"], asker)
        # A batch job waits for unread documents before it pays, or it would measure half a folder.
        if self.defers and asker.wait_for([looking]) and looking.result().retry_after_s:
            return looking.result()
        if not (web := super()._search(request, on_the_web, asker)):
            return None
        if (deadline if web.results else asker).wait_for([looking]):
            documents = looking.result()
        else:
            too_slow = ProviderError("folder", "timeout")
            documents = failures.last_resort(request.query, None, [too_slow])
        return _blend(web, documents, request.num_results)


def _blend(web: SearchRecord, documents: SearchRecord, places: int) -> SearchRecord:
    """Return the web's record with the documents among its results. Each keeps its own label."""
    if documents.origin == "unavailable":
        words = sentences(phrase("Your documents were not searched."), failures.cause_of(documents))
        return web.replace(notices=(*web.notices, Notice.of("folder_unavailable", words)))
    if not documents.results:
        return web
    if labels.HELD_BACK in web.notices:
        return documents.replace(notices=(*documents.notices, *web.notices))
    if not web.results:
        is_down = web.origin == "unavailable"
        cause = failures.cause_of(web) if is_down else ProviderError(web.provider or "", "nothing")
        record = failures.fallback(documents, [cause])
        notices = record.notices if is_down else (*record.notices, *web.notices)
        return record.replace(paid_calls=web.paid_calls, cost_usd=web.cost_usd, notices=notices)
    if web.origin == "stale":
        documents = labels.relabel(documents, "fallback")
    results = _interleave(web.results, documents.results)[:places]
    return web.replace(
        results=tuple(source.replace(index=index) for index, source in enumerate(results, 1)),
        notices=(*web.notices, *documents.notices),
    )


def _interleave(web: Sequence[Source], documents: Sequence[Source]) -> list[Source]:
    """Take turns, since ranking favours early results and the two kinds of score do not compare."""
    turns = chain.from_iterable(zip_longest(web, documents[:_LEADING_DOCUMENTS]))
    return [*filter(None, turns), *documents[_LEADING_DOCUMENTS:]]
