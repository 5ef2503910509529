"""Turns the rewritten question into one search request, in each provider's form."""

import json
import re


def main(rewrite: str, message: str, sites: str, results: int) -> dict:
    question = message.split("\n\nThe question now: ")[-1]  # Footnote may quote earlier turns
    try:
        plan = json.loads(rewrite[rewrite.index("{") : rewrite.rindex("}") + 1])
    except ValueError:
        plan = {}
    queries = plan.get("queries") or question
    if isinstance(queries, list):  # there is one search, so it takes each word of them all once
        queries = " ".join(dict.fromkeys(" ".join(map(str, queries)).split()))
    query = " ".join((str(queries).strip() or question).split()[:50])[:400]
    period = (
        plan["time_range"] if plan.get("time_range") in ("day", "week", "month", "year") else ""
    )
    typed = re.findall(
        r"(?:https?://)?(?:www\.|\*?\.)?([^\s,，;；、/]+)[^\s,，;；、]*", sites.lower()
    )
    hosts = [host.encode("idna").decode() for host in typed]
    tavily = {"query": query, "max_results": results, "time_range": period}
    tavily |= {"include_domains": hosts, "include_published_date": True}
    bocha = {"query": query, "count": results, "summary": True, "include": "|".join(hosts)}
    needs_search = plan.get("search") not in (False, "false")
    return {
        "question": question,
        "rewritten": "" if needs_search and not plan.get("queries") else "yes",
        "query": query if needs_search else "",
        "sites": " ".join(hosts),
        "tavily": as_json({**tavily, "include_raw_content": "markdown"}),
        "tavily_snippets": as_json(tavily),
        "bocha": as_json({**bocha, "freshness": period and f"one{period.title()}"}),
        "serpapi_query": f"{query} {' OR '.join(f'site:{host}' for host in hosts)}".strip(),
        "serpapi_period": period and f"qdr:{period[0]}",
        "serpapi_language": "zh-cn" if re.search("[一-鿿]", query) else "en",
    }


def as_json(fields: dict) -> str:
    return json.dumps({name: value for name, value in fields.items() if value})
