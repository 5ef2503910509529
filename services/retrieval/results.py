"""From what a provider sent to clean sources, and from several searches to one list."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest
from typing import Any
from urllib.parse import unquote, urlsplit

from services.common.text.addresses import host_of
from services.records import SearchRecord, SearchRequest, Source, now
from services.retrieval.providers import Hit
from services.retrieval.queries import is_wanted

_TRACKING = re.compile(
    r"(utm_\w+|gclid|gbraid|wbraid|dclid|fbclid|msclkid|yclid|srsltid|igshid|mc_[ce]id|spm|_ga)=",
    re.IGNORECASE,
)
# Only the tags that engines mark matches with: `vector<int>` is text.
_HIGHLIGHT = re.compile(r"</?(?:b|strong|em|i|mark|span|font)(?: [^<>]{0,200})?>", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f\ud800-\udfff]")
_AGO = re.compile(r"(\d{1,4}) ?(min|hour|day|week|分钟|小时|天|周)(?:\w* ago|前)")
_MINUTES = {"min": 1, "hour": 60, "day": 1440, "week": 10080}
_MINUTES |= {"分钟": 1, "小时": 60, "天": 1440, "周": 10080}


def tidy(hits: Iterable[Hit], request: SearchRequest, *, local: bool) -> list[Source]:
    """Return the usable hits that pass the site filters, one a page, in rank order."""
    sources = []
    for hit in hits:
        url = printable(hit.url).strip()
        host = host_of(url) if re.match("https?://", url, re.IGNORECASE) else ""
        if not (host or (local and url.startswith("folder:"))):
            continue
        if host and not is_wanted(host, request):  # the team's own documents are on no site
            continue
        has_score = isinstance(hit.score, int | float) and math.isfinite(hit.score)
        snippet = _plain(hit.snippet)
        content = printable(hit.content) if request.get_full_content else ""
        sources.append(
            Source(
                title=_plain(hit.title) or host or url,
                url=re.sub(r"\s", "%20", url) if host else url,
                snippet=snippet,
                content=snippet if hit.is_whole else content,  # so that nobody fetches it
                date=iso_date(printable(hit.date)[:60]),
                author=_plain(hit.author) or None,
                score=hit.score if has_score else None,
            )
        )
    return _one_a_page(sources)[: request.num_results]


def merge(records: Sequence[SearchRecord]) -> list[Source]:
    """Return the results of several queries, interleaved by rank, with one source a page."""
    ranks = zip_longest(*(record.results for record in records))
    return _one_a_page(filter(None, chain.from_iterable(ranks)))


def page_key(url: str) -> str:
    """Return what the addresses of one page have in common."""
    with suppress(ValueError):
        if host := host_of(url):
            parts = urlsplit(url)
            port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
            query = sorted(p for p in parts.query.split("&") if p and not _TRACKING.match(p))
            # In a single-page app, the fragment is the page.
            route = f"#{parts.fragment}" if parts.fragment.startswith(("/", "!")) else ""
            return f"{host}{port}{unquote(parts.path).rstrip('/')}?{'&'.join(query)}{route}"
    return url


def iso_date(text: str) -> str | None:
    """Return the day that the text names, or None. A missing part is never guessed."""
    if ago := _AGO.fullmatch(text):
        return (now() - timedelta(minutes=int(ago[1]) * _MINUTES[ago[2]])).date().isoformat()
    if not re.search(r"\d{4}", text):
        return None
    from dateutil.parser import parse

    text = re.sub("[年月]", "-", text).replace("日", " ")
    with suppress(ValueError, OverflowError):
        defaults = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        first, second = (parse(text, default=day, ignoretz=True).date() for day in defaults)
        return first.isoformat() if first == second and first.year > 1000 else None
    return None


def printable(value: Any) -> str:
    return _UNPRINTABLE.sub("", value) if isinstance(value, str) else ""


def _plain(value: Any) -> str:
    text = _HIGHLIGHT.sub("", printable(value))
    return " ".join(re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), text).split())


def _one_a_page(sources: Iterable[Source]) -> list[Source]:
    pages: dict[str, Source] = {}
    for source in sources:
        kept = pages.setdefault(key := page_key(source.url), source)
        other = source
        if source.content and not kept.content:
            kept, other = source, kept
            pages[key] = kept
        is_direct_answer = kept.content and kept.content == kept.snippet
        if other.origin != "stale" and other.snippet not in kept.snippet and not is_direct_answer:
            # Each query gets its own excerpt of a page, and either may hold the fact.
            pages[key] = kept.replace(snippet=f"{kept.snippet} … {other.snippet}".lstrip(" …"))
    return [source.replace(index=index) for index, source in enumerate(pages.values(), 1)]
