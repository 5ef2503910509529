"""What holds on every route: hanging up, the size limit, the budget, the database, and proxies."""

import http.client
import json
import sqlite3
from contextlib import closing

import pytest
import requests
from starlette.requests import HTTPConnection

from services.api.gate import MAX_BODY_BYTES, MAX_CHAT_BYTES, find_outside_sign
from services.common.threads import pools
from services.runtime.current import current_runtime
from services.storage import Database
from tests.fakes.model import Say
from tests.fakes.server import HANG, Response, wait_until

pytest_plugins = ["tests.fakes.api"]

QUESTION = "How long is the Strait Bridge?"
CHAT = {"model": "footnote-fast", "messages": [{"role": "user", "content": QUESTION}]}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


def tool_call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


SEARCHING = {
    "search": ("/v1/search", {"query": QUESTION}),
    "context": ("/v1/context", {"question": QUESTION, "queries": [QUESTION]}),
    "ask": ("/v1/ask", {"question": QUESTION}),
    "ask stream": ("/v1/ask", {"question": QUESTION, "stream": True}),
    "chat": ("/v1/chat/completions", CHAT),
    "chat stream": ("/v1/chat/completions", CHAT | {"stream": True}),
    "mcp": ("/mcp", tool_call("web_search", query=QUESTION)),
}
OVER_HTTP = [route for route in SEARCHING if route != "mcp"]


def call(api, route):
    path, body = SEARCHING[route]
    return api.post(path, HEADERS, **body)


def connect(api):
    return closing(http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=30))


def hang_up(api, path, body, when):
    with connect(api) as connection:
        connection.request("POST", path, json.dumps(body), HEADERS)
        wait_until(when)


@pytest.mark.parametrize("route", SEARCHING)
def test_a_caller_who_hangs_up_pays_for_no_fallback_or_answer(api, model, add_provider, env, route):
    first, second = add_provider("tavily"), add_provider("serpapi")
    first.fault = HANG
    env(FOOTNOTE_SLOW_AFTER_S=50, FOOTNOTE_SEARCH_TIMEOUT_S=60)
    hang_up(api, *SEARCHING[route], when=lambda: first.queries)
    wait_until(lambda: not current_runtime().cache.flights.askers)
    first.close()
    assert pools.TASKS.wait_until_idle(20)
    assert pools.TASKS.wait_until_idle(20)
    assert (second.queries, model.writes) == ([], [])


def test_research_that_nobody_waits_for_stops_and_is_counted(api, model, tavily):
    model.plan = model.reply = Say([model.closed])
    hang_up(api, "/v1/ask", {"question": QUESTION, "mode": "research"}, lambda: model.bodies)
    rows = wait_until(lambda: current_runtime().db.query("SELECT outcome FROM asked"))
    assert ([row[0] for row in rows], len(model.bodies), tavily.queries) == (["stopped"], 1, [])


def test_one_mcp_caller_who_hangs_up_stops_nobody_else(api, tavily, site):
    site.routes["/slow"] = HANG

    def another_is_served():
        return site.requests and call(api, "mcp").json()["result"]["structuredContent"]["results"]

    hang_up(api, "/mcp", tool_call("read_page", url=f"{site.url}/slow"), another_is_served)
    reply = api.post("/mcp", HEADERS, **tool_call("web_search", query="bridge tolls"))
    assert reply.json()["result"]["structuredContent"]["origin"] == "primary"


@pytest.mark.parametrize("path", ["/v1/read", "/mcp"])
def test_a_read_ends_when_its_caller_hangs_up(api, site, path, caplog):
    site.routes["/slow"] = HANG
    url = f"{site.url}/slow"
    body = tool_call("read_page", url=url) if path == "/mcp" else {"url": url}
    hang_up(api, path, body, lambda: site.requests)
    assert pools.TASKS.wait_until_idle(5)  # a visit that goes on would last longer
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize("path", ["/v1/ask", "/v1/chat/completions", "/mcp", "/healthz"])
def test_a_chunked_body_is_refused_before_its_end(api, path):
    with connect(api) as connection:
        connection.putrequest("POST", path)
        connection.putheader("Transfer-Encoding", "chunked")
        size = 1 + (MAX_CHAT_BYTES if "chat" in path else MAX_BODY_BYTES)
        connection.endheaders(b"%x\r\n%b\r\n" % (size, b" " * size))
        reply = connection.getresponse()
        assert (reply.status, json.load(reply)["error"]["code"]) == (413, "too_large")


def test_a_chunked_body_at_the_limit_is_served(api, tavily):
    body = json.dumps({"query": "bridge"}).ljust(MAX_BODY_BYTES).encode()
    chunks = iter([body[:9], body[9:]])
    assert requests.post(f"{api.url}/v1/search", chunks, headers=HEADERS).json()["results"]


@pytest.mark.parametrize("route", OVER_HTTP)
def test_a_spent_budget_is_a_429_that_says_when_it_lifts(api, model, tavily, env, route):
    env(FOOTNOTE_DAILY_PAID_SEARCHES=0, FOOTNOTE_DAILY_MODEL_CALLS=0)
    reply = call(api, route)
    assert (reply.status_code, reply.json()["error"]["code"]) == (429, "cap")
    assert 0 < int(reply.headers["Retry-After"]) <= 86400
    assert (model.bodies, tavily.queries) == ([], [])


def test_a_spent_budget_is_an_error_without_a_model_and_on_mcp(api, tavily, env):
    env(FOOTNOTE_DAILY_BUDGET=0.0001)
    assert call(api, "ask").status_code == 429
    result = call(api, "mcp").json()["result"]
    assert result["isError"]
    assert "FOOTNOTE_DAILY_BUDGET" in result["content"][0]["text"]


def test_quotes_are_still_an_answer_when_only_the_model_is_capped(api, model, tavily, env):
    env(FOOTNOTE_DAILY_MODEL_CALLS=0)
    text = call(api, "chat").json()["choices"][0]["message"]["content"]
    assert "41 km" in text
    assert "> Today's model calls are used up." in text


@pytest.fixture(params=["damaged", "read-only", "newer release"])
def storage_fault(request, tmp_path):
    (tmp_path / "data").mkdir()
    path = tmp_path / "data" / "footnote.db"
    if request.param == "damaged":
        path.write_bytes(b"not a database " * 500)
    elif request.param == "read-only":
        with closing(Database(path.parent)) as database:
            database.query("SELECT 1")
        with path.open("r+b") as file:  # file permissions would not hold for root
            file.seek(18)
            file.write(b"\x03")  # SQLite will only read a file with this write version
    else:
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 999")
    return request.param


def test_an_unusable_database_fails_the_health_check_and_all_spending(
    storage_fault, api, model, tavily
):
    health = requests.get(f"{api.url}/healthz")
    assert (health.status_code, health.json()) == (503, {"status": "unavailable"})
    for route in OVER_HTTP:
        reply = call(api, route)
        assert (route, reply.status_code, storage_fault in reply.text) == (route, 503, True)
    result = call(api, "mcp").json()["result"]
    assert (result["isError"], storage_fault in result["content"][0]["text"]) == (True, True)
    assert (model.bodies, tavily.queries) == ([], [])


def test_what_is_free_goes_on_and_names_the_unusable_database(
    storage_fault, api, add_provider, site
):
    add_provider("searxng").hits = [
        {"title": "Bridge", "url": f"{site.url}/a", "snippet": "The Strait Bridge is 41 km long."}
    ]
    site.routes["/b"] = Response(b"Tolls end in 2031.", headers={"Content-Type": "text/plain"})
    replies = [call(api, route) for route in SEARCHING]
    for reply in [*replies, api.post("/v1/read", url=f"{site.url}/b")]:
        assert (reply.status_code, storage_fault in reply.text) == (200, True), reply.url


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Forwarded", "for=127.0.0.1"),
        ("Via", "1.1 caddy"),
        ("X-Forwarded-For", "127.0.0.1"),
        ("X-Forwarded-Proto", "https"),
        ("X-Real-IP", "127.0.0.1"),
        ("True-Client-IP", "203.0.113.9"),
        ("CF-Ray", "1"),
        ("Ngrok-Trace-Id", "1"),
        ("Tailscale-User-Login", "a"),
        ("X-Tunnel-Skip-AntiPhishing-Page", "true"),
        ("X-Original-Host", "demo.example"),
        ("Origin", "https://demo.example"),
        ("Referer", "https://demo.example/chat"),
    ],
)
def test_any_sign_of_a_proxy_needs_a_lock(api, name, value):
    def told(path):
        reply = requests.get(api.url + path, headers={name: value})
        return reply.status_code, reply.text

    for path, lock in {"/v1/models": "FOOTNOTE_API_KEYS", "/": "FOOTNOTE_PASSWORD"}.items():
        status, text = told(path)
        assert (status, lock in text) == (403, True)


def test_a_proxy_is_served_once_a_key_is_set(api, env):
    env(FOOTNOTE_API_KEYS="bot:caller-key")
    headers = {"X-Forwarded-For": "203.0.113.9", "Authorization": "Bearer caller-key"}
    assert requests.get(f"{api.url}/v1/models", headers=headers).ok


@pytest.mark.parametrize(
    ("changes", "sign"),
    [({}, None), ({"client": ("172.17.0.1", 5)}, "IP"), ({"http_version": "1.0"}, "HTTP/1.0")],
)
def test_the_connection_itself_can_give_a_proxy_away(changes, sign):
    headers = [(b"host", b"localhost:8501"), (b"referer", b"http://[::1]:8501/")]
    scope = {"type": "http", "http_version": "1.1", "client": ("::1", 5), "headers": headers}
    assert find_outside_sign(HTTPConnection(scope | changes), "127.0.0.1") == sign
