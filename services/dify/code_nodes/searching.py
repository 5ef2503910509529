"""The standalone chatflow's searches: what each provider is sent, and what its reply holds."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from services.records import SearchRecord, SearchRequest, Source, now
from services.retrieval.providers import Hit
from services.retrieval.providers.serpapi import read_hits
from services.retrieval.queries import (
    MAX_RESULTS,
    follow_query,
    has_phrase,
    sites_as_filters,
    sites_as_operators,
)
from services.retrieval.results import printable, tidy

Json = dict[str, Any]
MAX_OUTPUT_CHARS = 400_000  # Dify fails a code node that returns a longer text


def build_requests(query: str, time_range: str, results: int) -> Json:
    """Return what Footnote would send to each provider."""
    request = SearchRequest(query=query, num_results=results, get_full_content=True)
    request = follow_query(request.replace(time_range=time_range or None))
    filtered = sites_as_filters(request)
    tavily = {
        "query": filtered.query,
        "search_depth": "basic",
        "max_results": results,
        "time_range": time_range,
        "country": "china" if request.region == "cn" else None,
        "language": request.language,
        "include_domains": filtered.include_domains,
        "exclude_domains": filtered.exclude_domains,
        "exact_match": has_phrase(filtered.query),
        "include_published_date": True,
    }
    bocha = {
        "query": filtered.query,
        "count": results,
        "summary": True,
        "freshness": f"one{time_range.title()}" if time_range else "noLimit",
        "include": "|".join(filtered.include_domains),
        "exclude": "|".join(filtered.exclude_domains),
    }
    return {
        "request": json.dumps(dict(request)),
        "tavily": _body({**tavily, "include_raw_content": "markdown"}),
        "tavily_snippets": _body(tavily),
        "bocha": _body(bocha),
        "serpapi_query": sites_as_operators(request),
        "serpapi_period": f"qdr:{time_range[0]}" if time_range else "",
        "serpapi_language": request.language or "en",
        "serpapi_region": request.region or "",
    }


def _body(fields: Json) -> str:
    return json.dumps({name: value for name, value in fields.items() if value})


def tavily_hits(body: str) -> list[Hit]:
    names = ("title", "url", "content", "raw_content", "published_date")
    return [Hit(*map(hit.get, names)) for hit in _parse_reply(body)["results"]]


def serpapi_hits(body: str, request: str) -> list[Hit]:
    reply, asked = _parse_reply(body), json.loads(request)
    if "organic_results" not in reply and reply["search_metadata"]["status"] != "Success":
        raise ValueError("SerpApi could not search")
    return read_hits(reply, {"q": asked["query"], "gl": asked["region"], "hl": asked["language"]})


def bocha_hits(body: str) -> list[Hit]:
    reply = _parse_reply(body)
    if str(reply["code"]) != "200":
        raise ValueError("Bocha could not search")
    return [
        Hit(
            hit.get("name"),
            hit.get("url"),
            hit.get("summary") or hit.get("snippet"),
            date=hit.get("datePublished") or hit.get("dateLastCrawled"),
        )
        for hit in (reply["data"].get("webPages") or {}).get("value") or ()
    ]


def _parse_reply(body: str) -> Json:
    if not body:
        raise ValueError("No key is set, or the request failed. See the node before this one.")
    return json.loads(body)


def dump_search(
    provider: str, hits: Sequence[Hit], request: str, earlier_errors: Mapping[str, str | None]
) -> str:
    """Return a search as JSON that Dify lets through. The longest pages lose their ends first."""
    # A provider without a key was never asked, so the next one is no fallback.
    is_first = all(error == "AuthorizationConfigError" for error in earlier_errors.values())
    search = {"provider": provider, "origin": "primary" if is_first else "fallback"}
    longest = MAX_OUTPUT_CHARS
    while True:
        kept = [_shortened(hit, longest) for hit in hits[:MAX_RESULTS]]
        text = json.dumps({**search, "request": request, "hits": kept}, ensure_ascii=False)
        if len(text) <= MAX_OUTPUT_CHARS:
            return text
        longest = longest * 9 // 10


def _shortened(hit: Hit, longest: int) -> Json:
    texts = {name: printable(value)[:longest] for name, value in vars(hit).items()}
    return {**texts, "is_whole": hit.is_whole}


def load_search(text: str, query: str) -> SearchRecord:
    """Return the clean results of what `dump_search` wrote. No text: no provider answered."""
    if not text:
        return SearchRecord(query=query, origin="unavailable")
    search = json.loads(text)
    hits, request = [Hit(**hit) for hit in search["hits"]], json.loads(search["request"])
    label = {"provider": search["provider"], "origin": search["origin"], "retrieved_at": now()}
    sources = tidy(hits, SearchRequest(**request), local=False)
    return SearchRecord(query=query, results=tuple(s.replace(**label) for s in sources), **label)


def load_source(fields: Json) -> Source:
    moment = fields.get("retrieved_at")
    retrieved_at = datetime.fromisoformat(moment[:19]).replace(tzinfo=UTC) if moment else None
    return Source(**fields).replace(retrieved_at=retrieved_at)
