"""Brave Search."""

import re
from typing import Any
from urllib.parse import urlencode

import requests

from services.records import SearchRequest
from services.retrieval.providers import Hit, Reply
from services.retrieval.providers.answers import arrange, describe, entries, unlinked
from services.retrieval.providers.http import connect
from services.retrieval.rewording import sites_as_operators
from services.settings import Settings

# Brave refuses the whole search for a value that is not on these lists.
_COUNTRIES = re.compile(
    "ar|au|at|be|br|ca|cl|dk|fi|fr|de|hk|in|id|it|jp|kr|my|mx|nl|nz|no|cn|pl|pt|ph|ru|sa|za|es|se"
    "|ch|tw|tr|gb|us"
)
_LANGUAGES = re.compile(
    "ar|eu|bn|bg|ca|zh-hans|zh-hant|hr|cs|da|nl|en|et|fi|fr|gl|de|gu|he|hi|hu|is|it|jp|kn|ko|lv"
    "|lt|ms|ml|mr|nb|pl|pt-br|pa|ro|ru|sr|sk|sl|es|sv|ta|te|th|tr|uk|vi"
)
_SPELLINGS = {"zh-cn": "zh-hans", "zh-tw": "zh-hant", "ja": "jp", "no": "nb", "pt": "pt-br"}
_INFOBOX = ("title", "description", "long_desc", "attributes", "question", "answer")
_FAULTS = {
    "key": b"SUBSCRIPTION_TOKEN_INVALID",
    "quota": b"QUOTA_LIMITED|USAGE_LIMIT_EXCEEDED|CREDIT_EXHAUSTED",
}


def search(request: SearchRequest, settings: Settings, timeout_s: float) -> Reply:
    region, language = request.region or "", request.language or ""
    language = _SPELLINGS.get(language, language)
    parameters = {
        "q": sites_as_operators(request),
        "count": str(request.num_results),
        "country": region.upper() if _COUNTRIES.fullmatch(region) else None,
        "search_lang": language if _LANGUAGES.fullmatch(language) else None,
        "freshness": request.time_range and f"p{request.time_range[0]}",
        "text_decorations": "false",
    }
    with connect("brave", _classify) as session:
        response = session.get(
            f"{settings.brave_base_url}/res/v1/web/search",
            params=parameters,
            headers={"X-Subscription-Token": settings.brave_api_key, "Accept": "application/json"},
            timeout=timeout_s,
        )
        body = response.json()
        if "web" not in body and body["type"] != "search":
            raise ValueError("not search results")
        results = [_result(hit) for hit in (body.get("web") or {}).get("results") or ()]
        stories = [_result(story) for story in _listed(body, "news")]
        hits = arrange(_direct_answers(body, parameters["q"]), results, stories)
        hits += [_faq(entry) for entry in _listed(body, "faq")]
    applied = {"region": parameters["country"], "language": parameters["search_lang"]}
    ignored = [name for name, value in applied.items() if not value]
    left = _monthly(response, "Remaining") if _monthly(response, "Limit") else None
    return Reply(hits, ignored, quota_left=left)


def _listed(body: dict[str, Any], name: str) -> list[dict[str, Any]]:
    return [entry for block in entries(body.get(name)) for entry in entries(block.get("results"))]


def _result(hit: dict[str, Any]) -> Hit:
    return Hit(hit.get("title"), hit.get("url"), hit.get("description"), date=hit.get("page_age"))


def _direct_answers(body: dict[str, Any], query: str | None) -> list[Hit]:
    """Return the infobox. Brave's summarizer is a model, and no source."""
    boxes = [{name: box.get(name) for name in _INFOBOX} for box in _listed(body, "infobox")]
    url = f"https://search.brave.com/search?{urlencode({'q': query})}"
    return unlinked(f"Brave: {query}", url, boxes)


def _faq(entry: dict[str, Any]) -> Hit:
    words = describe({name: entry.get(name) for name in ("question", "answer")})
    return Hit(entry.get("title"), entry.get("url"), words)


def _monthly(response: requests.Response, header: str) -> int | None:
    """Each of these headers holds a pair: per second, then per month."""
    pair = re.fullmatch(r"\d+, *(\d+)", response.headers.get(f"X-RateLimit-{header}", ""))
    return int(pair[1]) if pair else None


def _classify(response: requests.Response) -> str | None:
    return next((f for f, codes in _FAULTS.items() if re.search(codes, response.content)), None)
