"""Search services that follow their documented protocols."""

import html
import time

from tests.fakes.server import Response, Server

BRIDGE = [
    {
        "title": "The Strait Bridge",
        "url": "https://bridges.example/strait",
        "snippet": "The Strait Bridge is 41 km long.",
        "text": "The Strait Bridge is 41 km long. It opened in 2019 and carries six lanes.",
        "date": "2026-01-02",
    },
    {
        "title": "Tolls on the Strait Bridge",
        "url": "https://tolls.example/strait",
        "snippet": "Crossing the bridge costs $8.",
        "text": "Crossing the bridge costs $8 for a car and $15 for a lorry. Tolls end in 2031.",
    },
]


NAMES = ["tavily", "serpapi", "bocha", "brave", "searxng"]
_SEARCH_PATHS = {
    "tavily": "/search",
    "serpapi": "/search.json",
    "bocha": "/v1/web-search",
    "brave": "/res/v1/web/search",
    "searxng": "/search",
    "ddgs": "/html/",
}


def _brave_error(status, code):
    return Response({"type": "ErrorResponse", "error": {"status": status, "code": code}}, status)


# How each service says that the key is bad, the quota gone, the rate too high or the query wrong.
REFUSALS = {
    "tavily": {
        "key": Response({"detail": {"error": "Unauthorized: missing or invalid API key."}}, 401),
        "quota": Response({"detail": {"error": "This request exceeds your plan's limit."}}, 432),
        "rate": Response({"detail": {"error": "Too many requests."}}, 429),
        "query": Response({"detail": [{"msg": "Invalid value"}]}, 422),
    },
    "serpapi": {
        "key": Response({"error": "Invalid API key."}, 401),
        "quota": Response({"error": "Your account has run out of searches."}, 429),
        "rate": Response({"error": "You have exceeded the hourly throughput limit."}, 429),
        "query": Response({"error": "Missing query `q` parameter."}, 400),
    },
    "bocha": {
        "key": Response({"code": "401", "message": "Invalid API KEY"}, 401),
        "quota": Response({"code": "403", "message": "You do not have enough money"}, 403),
        "rate": Response({"code": "429", "message": "You have reached the request limit"}, 429),
        "query": Response({"code": "400", "message": "Missing parameter query"}, 400),
    },
    "brave": {
        "key": _brave_error(422, "SUBSCRIPTION_TOKEN_INVALID"),
        "quota": _brave_error(429, "QUOTA_LIMITED"),
        "rate": _brave_error(429, "RATE_LIMITED"),
        "query": _brave_error(422, "VALIDATION"),
    },
    "searxng": {
        "json_off": Response("Forbidden", 403),
        "rate": Response("Too Many Requests", 429),
        "query": Response({"error": "Invalid value"}, 400),
    },
}


class FakeProvider(Server):
    """`hits` is a list of {title, url, snippet, text?, date?}, or a function of the query.

    `fault` is None, a Response that replaces every search reply, or a list of them (and None)
    used once each. `queries` lists the searches received, and `sent` holds all the parameters of
    the last one. `quota` is the searches left. `pages` is {url: text} for Tavily Extract.
    `blocks` is added to each reply, as a service adds its direct answers.
    """

    def __init__(self, name, hits=BRIDGE, delay_s=0):
        super().__init__()
        self.name, self.hits, self.delay_s = name, hits, delay_s
        self.key = f"{name}-secret-key"
        self.fault = None
        self.queries = []
        self.sent = {}
        self.quota = 1_000_000
        self.pages = {}
        self.blocks = {}

    @property
    def env(self):
        name = self.name.upper()
        return {f"{name}_API_KEY": self.key, f"{name}_BASE_URL": self.url}

    def stand_in_for_ddgs(self, patch=setattr):
        """Leave the ddgs package one engine, which asks this server and no real host."""
        from ddgs import ddgs
        from ddgs.engines.duckduckgo import Duckduckgo

        engine = type("Loopback", (Duckduckgo,), {"search_url": f"{self.url}/html/"})
        patch(ddgs, "ENGINES", {"text": {"duckduckgo": engine}})

    def handle(self, request):
        if request.path != _SEARCH_PATHS[self.name]:
            return self._other(request)
        self.sent = sent = request.json if request.method == "POST" else request.query
        query = sent["query" if request.method == "POST" else "q"]
        self.queries.append(query)
        time.sleep(self.delay_s)
        fault = self.fault
        if isinstance(fault, list):
            fault = fault.pop(0) if fault else None
        if fault:
            return fault
        hits = self.hits(query) if callable(self.hits) else self.hits
        return getattr(self, f"_{self.name}")(query, hits)

    def _other(self, request):
        match self.name, request.path:
            case "tavily", "/extract":
                urls = request.json["urls"]
                found = [{"url": u, "raw_content": self.pages[u]} for u in urls if u in self.pages]
                failed = [{"url": u, "error": "Failed"} for u in urls if u not in self.pages]
                return Response({"results": found, "failed_results": failed})
            case "tavily", "/usage":
                plan = {"plan_usage": 7, "plan_limit": self.quota + 7}
                plan |= {"paygo_usage": 0, "paygo_limit": None}
                return Response({"key": {"usage": 7, "limit": None}, "account": plan})
            case "serpapi", "/account.json":
                return Response({"api_key": self.key, "total_searches_left": self.quota})
            case "bocha", "/v1/fund/remaining":
                return Response({"code": "200", "data": {"remaining": self.quota * 0.036 + 0.01}})
        return Response({}, 404)

    def _tavily(self, query, hits):
        results = _rename(hits, snippet="content", text="raw_content", date="published_date")
        return Response(
            {"query": query, "results": results, "usage": {"credits": 1}, **self.blocks}
        )

    def _serpapi(self, _, hits):
        empty = {"error": "Google hasn't returned any results for this query."}
        found = {"organic_results": _rename(hits, url="link")} if hits else empty
        return Response({"search_metadata": {"status": "Success"}, **found, **self.blocks})

    def _bocha(self, _, hits):
        value = _rename(hits, title="name", date="datePublished")
        return Response({"code": 200, "data": {"webPages": {"value": value}} if hits else {}})

    def _brave(self, query, hits):
        results = _rename(hits, snippet="description", date="page_age")
        body = {"type": "search", "query": {"original": query}, **self.blocks}
        headers = {"X-RateLimit-Limit": "50, 2000000", "X-RateLimit-Remaining": f"49, {self.quota}"}
        return Response(body | ({"web": {"results": results}} if hits else {}), headers=headers)

    def _searxng(self, query, hits):
        results = _rename(hits, snippet="content", date="publishedDate")
        return Response(
            {"query": query, "results": results, "unresponsive_engines": [], **self.blocks}
        )

    def _ddgs(self, _, hits):
        block = '<div class="result__body"><h2>{}</h2><a href="{}">{}</a></div>'
        fields = ([html.escape(hit[name]) for name in ("title", "url", "snippet")] for hit in hits)
        return Response(f"<html><body>{''.join(block.format(*f) for f in fields)}</body></html>")


def _rename(hits, **names):
    """Only a service that has a name for the page text sends it."""
    names = {"title": "title", "url": "url", "snippet": "snippet", "date": "date", **names}
    return [{theirs: hit.get(ours) for ours, theirs in names.items()} for hit in hits]
