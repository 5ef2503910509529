"""SerpApi: Google's results."""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

import requests

from services.common.threads.pools import TASKS
from services.records import SearchRequest
from services.retrieval.providers import Hit, Reply
from services.retrieval.providers.answers import arrange, describe, entries, unlinked
from services.retrieval.providers.faults import ProviderError
from services.retrieval.providers.http import connect
from services.retrieval.rewording import sites_as_operators
from services.settings import Settings

_GOOGLE = "https://www.google.com/search"
_LOOK_UP_S = 1
_DIRECT_ANSWERS = ("answer_box", "answer_box_list", "sports_results", "knowledge_graph")
_ABOUT = ("type", "title", "source", "date", "about_this_result")


def search(request: SearchRequest, settings: Settings, timeout_s: float) -> Reply:
    parameters = {
        "engine": "google",
        "q": sites_as_operators(request),
        "gl": request.region,
        "hl": request.language,
        "tbs": request.time_range and f"qdr:{request.time_range[0]}",
        "api_key": settings.serpapi_api_key,
    }
    with connect("serpapi", _classify) as session:
        url = f"{settings.serpapi_base_url}/search.json"
        body = session.get(url, params=parameters, timeout=timeout_s).json()
        # An empty search has an error field too, but with the status Success.
        if "organic_results" not in body and body["search_metadata"]["status"] != "Success":
            raise ProviderError("serpapi", "outage")
        hits = read_hits(body, parameters)
    return Reply(_without_redirects(hits, settings))


def _without_redirects(hits: list[Hit], settings: Settings) -> list[Hit]:
    """Google sometimes hides a result's address behind /goto, and only Google can tell it."""
    hosts = {urlsplit(_GOOGLE).hostname, *settings.allow_hosts}
    links = {hit.url: urljoin(_GOOGLE, hit.url) for hit in hits if "/goto?" in str(hit.url)}
    lookups = {
        url: TASKS.submit(_look_up, link)
        for url, link in links.items()
        if urlsplit(link).hostname in hosts and urlsplit(link).path == "/goto"
    }
    return [replace(h, url=lookups[h.url].result()) if str(h.url) in lookups else h for h in hits]


def _look_up(link: str) -> str:
    """Return where a link leads, or else the link itself, which still opens in a browser."""
    [target, *_] = parse_qs(urlsplit(link).query).get("url", [""])
    if target.startswith(("http://", "https://")):
        return target
    with (
        suppress(OSError, ValueError),
        requests.get(link, allow_redirects=False, stream=True, timeout=_LOOK_UP_S) as reply,
    ):
        target = urljoin(link, reply.headers.get("Location", ""))
        if "continue" not in parse_qs(urlsplit(target).query):  # as on Google's block pages
            return target
    return link


def read_hits(body: dict[str, Any], parameters: dict[str, Any]) -> list[Hit]:
    results = [_result(hit) for hit in body.get("organic_results") or ()]
    return arrange(_direct_answers(body, parameters), results, _stories(body))


def _result(hit: dict[str, Any]) -> Hit:
    # A rich snippet holds such things as a price or a rating.
    texts = [hit.get("snippet"), describe(hit.get("rich_snippet"))]
    snippet = " … ".join(text for text in texts if text and isinstance(text, str))
    return Hit(
        hit.get("title"), hit.get("link"), snippet, date=hit.get("date"), author=hit.get("author")
    )


def _direct_answers(body: dict[str, Any], parameters: dict[str, Any]) -> list[Hit]:
    """Return what Google shows above its results. Its AI overview is a model's, and no source."""
    blocks = [block for name in _DIRECT_ANSWERS for block in entries(body.get(name))]
    # Only a featured snippet quotes the page that it links to. The rest is Google's own data.
    quotes = [block for block in blocks if block.get("link") and _is_featured(block)]
    own = [block for block in blocks if block not in quotes]
    search = {name: parameters[name] for name in ("q", "gl", "hl") if parameters[name]}
    hits = unlinked(f"Google: {search['q']}", f"{_GOOGLE}?{urlencode(search)}", own)
    for quote in quotes:
        words = describe({name: value for name, value in quote.items() if name not in _ABOUT})
        hits.append(Hit(quote.get("title"), quote["link"], words, date=quote.get("date")))
    return hits


def _is_featured(block: dict[str, Any]) -> bool:
    return block.get("type", "organic_result") == "organic_result"


def _stories(body: dict[str, Any]) -> list[Hit]:
    stories = []
    for block in entries(body.get("top_stories")) + entries(body.get("news_results")):
        if "link" in block:
            stories.append(block)
        else:  # grouped under headings
            stories += [story for group in block.values() for story in entries(group)]
    return [
        Hit(s.get("title"), s.get("link"), s.get("snippet") or s.get("title"), date=s.get("date"))
        for s in stories
    ]


def read_quota(settings: Settings, timeout_s: float) -> float | None:
    with connect("serpapi", _classify) as session:
        url = f"{settings.serpapi_base_url}/account.json"
        response = session.get(url, params={"api_key": settings.serpapi_api_key}, timeout=timeout_s)
        return float(response.json()["total_searches_left"])


def _classify(response: requests.Response) -> str | None:
    return "quota" if b"run out of searches" in response.content else None
