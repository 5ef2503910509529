"""What the code nodes run. Each public function is one node, and returns that node's outputs.

The export embeds a function with all that it uses, so that must come down to the standard
library of Python 3.10, which Dify's sandbox may have. A skipped node's output arrives as None.
"""

import json
import re
import time
from itertools import chain, zip_longest
from typing import Any
from urllib.parse import quote

from services.answering.steps.gathering import defuse_tags
from services.answering.steps.planning import Plan, parse_plan
from services.checks.citations import check_citations
from services.checks.links import break_images, disarm_links, is_dangerous
from services.locales import phrase
from services.retrieval.providers import provider_label
from services.retrieval.queries import clean_query
from services.retrieval.results import page_key, printable
from services.text import is_chinese

Json = dict[str, Any]
MAX_SOURCES = 6
_UNAVAILABLE = phrase("search unavailable")
_SOURCES = phrase("Sources")
_NO_SOURCES = phrase("No sources")


def prepare() -> Json:
    return {"today": time.strftime("%A, %Y-%m-%d"), "blank": ""}


def read_plan(reply: str, question: str) -> Json:
    plan = parse_plan(reply or "") or Plan((question,))
    return {
        "queries": [clean_query(query) for query in plan.queries],
        "time_range": plan.time_range or "",
        "lifetime": "stable" if plan.stable else "fresh",
    }


def build_requests(query: str, time_range: str, lifetime: str) -> Json:
    wanted = {"query": query, "time_range": time_range} if time_range else {"query": query}
    freshness = f"one{time_range.title()}" if time_range else "noLimit"
    return {
        "tavily": json.dumps({**wanted, "max_results": 5, "include_published_date": True}),
        "bocha": json.dumps({"query": query, "count": 5, "summary": True, "freshness": freshness}),
        "footnote": json.dumps({**wanted, "stable": lifetime == "stable"}),
        "serpapi_period": f"qdr:{time_range[0]}" if time_range else "",
        "serpapi_language": "zh-cn" if is_chinese(query) else "en",
    }


def read_tavily(body: str, **earlier_errors: str | None) -> Json:
    hits = [
        (hit.get("title"), hit.get("url"), hit.get("content"), hit.get("published_date"))
        for hit in _reply(body)["results"]
    ]
    return _search_record("tavily", hits, earlier_errors)


def read_serpapi(body: str, **earlier_errors: str | None) -> Json:
    reply = _reply(body)
    if "organic_results" not in reply and reply["search_metadata"]["status"] != "Success":
        raise ValueError("SerpApi could not search")
    hits = [
        (hit.get("title"), hit.get("link"), hit.get("snippet"), hit.get("date"))
        for hit in reply.get("organic_results") or ()
    ]
    return _search_record("serpapi", hits, earlier_errors)


def read_bocha(body: str, **earlier_errors: str | None) -> Json:
    reply = _reply(body)
    if str(reply["code"]) != "200":
        raise ValueError("Bocha could not search")
    hits = [
        (
            hit.get("name"),
            hit.get("url"),
            hit.get("summary") or hit.get("snippet"),
            printable(hit.get("datePublished") or hit.get("dateLastCrawled"))[:10],
        )
        for hit in (reply["data"].get("webPages") or {}).get("value") or ()
    ]
    return _search_record("bocha", hits, earlier_errors)


def read_footnote(body: str) -> Json:
    reply = _reply(body)
    if not (reply["origin"] and isinstance(reply["results"], list)):
        raise ValueError("This is not Footnote's reply")
    return {"record": body}


def _reply(body: str) -> Json:
    if not body:
        raise ValueError("No key is set, or the request failed. See the node before this one.")
    return json.loads(body)


def _search_record(provider: str, hits: list[Any], earlier_errors: Json) -> Json:
    results = [
        {"title": title, "url": url, "snippet": snippet[:8000], "date": date[:40] or None}
        for title, url, snippet, date in (map(printable, hit) for hit in hits[:10])
        if re.fullmatch(r"(?i)https?://.{1,2000}", url)
    ]
    # A provider without a key was never asked, so the next one is no fallback.
    is_first = all(error == "AuthorizationConfigError" for error in earlier_errors.values())
    record = {
        "provider": provider,
        "origin": "primary" if is_first else "fallback",
        "retrieved_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "results": results,
    }
    return {"record": json.dumps(record, ensure_ascii=False)}


def number_sources(records: list[str], queries: list[str], question: str, budget: int) -> Json:
    searches = [
        {**json.loads(record), "query": query}
        for record, query in zip(records, queries, strict=False)
    ]
    sources = _best_sources(searches, int(budget))
    if sources:
        outcome = "stale" if any(s["origin"] == "stale" for s in sources) else "found"
    else:
        has_failed = any(search["origin"] == "unavailable" for search in searches)
        outcome = "search_unavailable" if has_failed else "nothing_found"
    labelled = [{name: s[name] for name in s if name != "results"} for s in searches]
    record = {"searches": labelled, "sources": sources}
    return {
        "outcome": outcome,
        "passages": "<sources>\n" + "\n".join(map(_passage, sources)) + "\n</sources>",
        "source_list": _source_list(sources, searches, chinese=is_chinese(question)),
        "footnote_record": json.dumps(record, ensure_ascii=False),
    }


def _best_sources(searches: list[Json], budget: int) -> list[Json]:
    """Interleave the searches by rank, keep each page once, and share the budget among them."""
    ranked = [
        [
            {**hit, **{name: search.get(name) for name in ("provider", "origin", "retrieved_at")}}
            for hit in search["results"]
            if not is_dangerous(hit["url"], ())
        ]
        for search in searches
    ]
    pages: dict[str, Json] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*ranked))):
        pages.setdefault(page_key(hit["url"]), hit)
    sources = list(pages.values())[:MAX_SOURCES]
    for done, source in enumerate(sorted(sources, key=lambda source: len(source["snippet"]))):
        text = source["snippet"][: budget // (len(sources) - done)]
        title = " ".join(source["title"].split())[:200] or source["url"][:200]
        source.update(title=title, snippet=text, content=defuse_tags(text))
        budget -= len(text)
    return [{**source, "index": index} for index, source in enumerate(sources, 1)]


def _passage(source: Json) -> str:
    facts = [source["url"][:200], f"published {source['date'] or 'on an unknown date'}"]
    facts.append(f"retrieved {source['retrieved_at'][:16].replace('T', ' ')} UTC")
    facts += ["stale"] * (source["origin"] == "stale")
    head = defuse_tags(f"[{source['index']}] {source['title']}\n{' | '.join(facts)}")
    return f"<source>\n{head}\n{source['content']}\n</source>"


def _source_list(sources: list[Json], searches: list[Json], *, chinese: bool) -> str:
    labels = dict.fromkeys(
        _UNAVAILABLE[chinese]
        if search["origin"] == "unavailable"
        else f"{provider_label(search['provider'])} ({search['origin']})"
        for search in searches
    )
    heading = _SOURCES if sources else _NO_SOURCES
    lines = [f"**{heading[chinese]}** · {', '.join(labels)}\n"]
    for source in sources:
        # Entities, because Dify draws backslashed brackets as a formula.
        title = re.sub(r"[][<>`*_$~&\\]", lambda mark: f"&#{ord(mark[0])};", source["title"])
        url = quote(source["url"], safe="%/:?#@&=+,;!*'")
        link = f"[{title}]({url})" if url.lower().startswith("http") else title
        lines.append(f"{source['index']}. {link}")
    return "\n\n---\n" + "\n".join(lines).rstrip()


def check_answer(text: str, footnote_record: str | None, source_list: str | None) -> Json:
    sources = json.loads(footnote_record)["sources"] if footnote_record else []
    text = check_citations(text, {source["index"] for source in sources})
    text = disarm_links(text, {source["url"] for source in sources})
    return {"answer": break_images(text.strip()) + (source_list or "")}
