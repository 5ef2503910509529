"""Reads the pages that the asker links to, and keeps them for the rest of the conversation."""

import re
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import unquote, urldefrag

from cachetools import TLRUCache

from services.answering.context import LINK, LINKS, RunContext
from services.answering.events import Event, Remember
from services.answering.steps.gathering import drop_dangerous, search
from services.answering.steps.planning import Plan, plan_search
from services.common.errors import FootnoteError
from services.common.locales import phrase, sentences
from services.common.text.addresses import find_links
from services.common.threads.pools import relay
from services.reading.fetcher import with_page
from services.records import Notice, SearchRecord, Source, Step, now
from services.retrieval.results import page_key

MAX_LINKS = 5
TOO_MANY_LINKS = Notice.of(
    "too_many_links",
    phrase("Only the first {count} links in a question are read.", count=MAX_LINKS),
)
OLD_LINKS_DROPPED = Notice.of(
    "too_many_links",
    phrase("A conversation keeps its latest {count} links as sources.", count=MAX_LINKS),
)
_PAGE_KEPT_S, _FAILURE_KEPT_S = 86400, 300
_outcomes: TLRUCache[tuple[object, ...], Source | Notice] = TLRUCache(
    20_000_000,
    lambda _, kept, now: now + (_PAGE_KEPT_S if isinstance(kept, Source) else _FAILURE_KEPT_S),
    getsizeof=lambda kept: 2000 + len(getattr(kept, "content", "")),
)
_lock = threading.Lock()


def search_while_reading(
    question: str, ctx: RunContext
) -> Generator[Event, None, tuple[list[Source], Plan, list[SearchRecord]]]:
    """Return the asker's own sources, the plan and its searches.

    A long PDF takes as long to read as the rewrite and the search, so they do not wait for it.
    """
    new, earlier = find_links(question), ctx.history.links
    names = [*[*dict.fromkeys([*new, *earlier])][:MAX_LINKS], *(f.title for f in ctx.attachments)]
    pages, plan, searches = list[Source](), Plan(()), list[SearchRecord]()

    def read() -> Iterator[Event]:
        nonlocal pages
        pages = yield from read_links(new, earlier, ctx)

    def find() -> Iterator[Event]:
        nonlocal plan, searches
        files = [f"{name[:200]} (may be too long to read whole)" for name in names]
        plan = plan_search(question, ctx, files)
        searches = yield from search(plan, ctx, with_text=True)

    yield from relay([read, find], ctx.stop)
    return [*pages, *ctx.attachments], plan, searches


def read_links(
    new: Sequence[str], earlier: Sequence[str], ctx: RunContext
) -> Generator[Event, None, list[Source]]:
    """Return the pages with their text. Those that the question names are read afresh."""
    links: dict[str, str] = {}
    for url in (*new, *earlier):
        links.setdefault(page_key(url), url)
    if len(links) > MAX_LINKS:
        yield TOO_MANY_LINKS if len(set(map(page_key, new))) > MAX_LINKS else OLD_LINKS_DROPPED
    wanted = [Source(title="", url=url, provider=LINK, origin="primary") for url in links.values()]
    wanted, notices = drop_dangerous(wanted[:MAX_LINKS], ctx.settings)
    yield from notices
    pages: dict[str, Source] = {}

    def read(source: Source) -> Iterator[Event]:
        key = (source.url, ctx.settings.allow_hosts, ctx.settings.sites)
        with _lock:
            outcome = None if source.url in new else _outcomes.get(key)
        if not outcome:
            yield Step.of(phrase("Reading"), detail=source.url)
            outcome = _fetch(source, ctx)
            with _lock, suppress(ValueError):  # larger than the whole cache
                if not ctx.stop.is_set():
                    _outcomes[key] = outcome
        if isinstance(outcome, Source):
            pages[source.url] = outcome
        else:
            yield outcome

    yield from relay([partial(read, source) for source in wanted], ctx.stop)
    # A page that was read once is tried again later, since its site may only be down for now.
    kept = [source.url for source in wanted if source.url in pages or source.url in earlier]
    yield Remember(key=LINKS, value=" ".join(kept))
    if new and pages.keys().isdisjoint(new):  # an older page would be taken for the one meant
        return []
    return list({page_key(pages[url].url): pages[url] for url in kept if url in pages}.values())


def _fetch(source: Source, ctx: RunContext) -> Source | Notice:
    try:
        page = ctx.reader.read(source.url, ctx.stop)
    except FootnoteError as error:
        if error.code == "missing" and (shorter := without_last_noun(source.url)) != source.url:
            return _fetch(source.replace(url=shorter), ctx)
        unread = phrase("The link {url} is not among the sources.", url=source.url[:200])
        return Notice.of("link_unread", sentences(unread, error))
    # Where no element has the anchor's name, a heading may: "#page=12", or "#ice" in Markdown.
    anchor = page.anchor or unquote(urldefrag(source.url).fragment)[:100]
    return with_page(source, page).replace(snippet=anchor, retrieved_at=now())


def without_last_noun(url: str) -> str:
    """Return the other way to read /item/5G网络: with its Chinese as the rest of the sentence."""
    return re.sub(r"(?<=[A-Za-z\d])[一-鿿]+$", "", url)
