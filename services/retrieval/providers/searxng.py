"""SearXNG: a metasearch engine that the user hosts."""

import re
from typing import Any
from urllib.parse import urlencode, urlsplit

import requests

from services.records import SearchRequest
from services.retrieval.providers import Hit, Reply
from services.retrieval.providers.answers import entries, unlinked
from services.retrieval.providers.faults import ProviderError
from services.retrieval.providers.http import connect
from services.retrieval.rewording import sites_as_operators
from services.settings import Settings

# A word that starts with one of these is a command: "!!x" even redirects to another site.
_COMMAND = re.compile(r"(?<!\S)[!:<]+")


def search(request: SearchRequest, settings: Settings, timeout_s: float) -> Reply:
    language, _, region = (request.language or "").partition("-")
    region = (request.region or region).upper()
    parameters = {
        "q": _COMMAND.sub("", sites_as_operators(request)),
        "format": "json",
        # A region exists only as the second half of a language.
        "language": f"{language}-{region}".rstrip("-") if language else "auto",
        "time_range": request.time_range,
    }
    with connect("searxng", _classify) as session:
        url = f"{settings.searxng_base_url}/search"
        body = session.get(url, params=parameters, timeout=timeout_s).json()
        answers = _direct_answers(body, url, parameters["q"])
        if not (body["results"] or answers) and body.get("unresponsive_engines"):
            raise ProviderError("searxng", "silent")
        hits = [
            Hit(
                hit.get("title"),
                hit.get("url"),
                hit.get("content"),
                date=hit.get("publishedDate"),
                author=hit.get("author"),
                score=hit.get("score"),
            )
            for hit in body["results"]
        ]
    return Reply(answers + hits, ignored=() if language else ("region",))


def _direct_answers(body: dict[str, Any], search_url: str, query: str | None) -> list[Hit]:
    """Return the answers and infoboxes. An older SearXNG sends an answer as plain text."""
    hits, own = [], []
    for answer in body.get("answers") or ():
        if isinstance(answer, dict) and answer.get("url") and answer.get("answer"):
            hits.append(Hit("", answer["url"], answer["answer"]))
        else:
            own.append(answer)
    for box in entries(body.get("infoboxes")):
        own.append({name: box.get(name) for name in ("infobox", "content", "attributes")})
    address = urlsplit(search_url)
    host = address.netloc.rpartition("@")[2]  # a login must not reach a citation
    url = address._replace(netloc=host, query=urlencode({"q": query})).geturl()
    return unlinked(f"SearXNG: {query}", url, own) + hits


def _classify(response: requests.Response) -> str | None:
    return {401: "garbage", 402: "garbage", 403: "json_off"}.get(response.status_code)
