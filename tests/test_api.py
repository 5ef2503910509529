"""The HTTP API, MCP and the gate, against the real server."""

import asyncio
import gc
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from mcp import Client, StdioServerParameters
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from services.api.bodies import ReadBody
from services.api.routes import read
from services.common.threads.stopping import Stop
from services.prompts import DEFAULTS
from services.runtime.current import current_runtime, warm_up
from services.setup.saving import save_settings
from tests.conftest import ROOT, require
from tests.fakes.app import FOOTNOTE, App
from tests.fakes.model import Say, call_tools
from tests.fakes.providers import BRIDGE
from tests.fakes.server import Response

pytest_plugins = ["tests.fakes.api"]

KEY = {"Authorization": "Bearer caller-key"}
QUERY = {"query": "strait bridge length"}
ARTICLE = (
    f"<title>Tolls</title><article><p>{'Tolls end in 2031, the operator said. ' * 12}</p></article>"
)


@pytest.fixture
def article(site):
    site.routes["/tolls"] = Response(ARTICLE)
    return f"{site.url}/tolls"


def test_a_search_is_labelled_and_takes_blank_fields_as_left_out(api, tavily):
    record = api.post("/v1/search", **QUERY, num_results=1, region=None, time_range="").json()
    assert (record["provider"], record["origin"]) == ("tavily", "primary")
    assert [result["url"] for result in record["results"]] == [BRIDGE[0]["url"]]


def test_a_repeated_search_is_cached(api, tavily):
    origins = [api.post("/v1/search", **QUERY).json()["origin"] for _ in range(2)]
    assert origins == ["primary", "cached"]


def test_a_search_that_every_provider_failed_is_a_record(api, tavily):
    tavily.fault = Response({}, 401)
    reply = api.post("/v1/search", **QUERY)
    assert (reply.status_code, reply.json()["origin"]) == (200, "unavailable")


def test_a_search_reads_its_pages_when_asked_to(api, tavily, article):
    tavily.hits = [{"title": "Tolls", "url": article, "snippet": "s"}]
    [result] = api.post("/v1/search", query="tolls", get_full_content=True).json()["results"]
    assert "Tolls end in 2031" in result["content"]


def test_read_returns_a_pages_text(api, article):
    assert "Tolls end in 2031" in api.post("/v1/read", url=article).json()["text"]


def test_ask_returns_a_cited_answer(api, model, tavily):
    answer = api.post("/v1/ask", question="How long is the Strait Bridge?").json()
    assert (answer["answer"], answer["sources"][0]["cited"]) == (model.reply, True)


def test_a_stream_sends_its_first_words_before_the_last_are_written(api, model, tavily):
    go_on, lines = threading.Event(), []
    model.reply = Say(["It is 41 km long, ", go_on, "they say [1]."])
    reply = api.post("/v1/ask", question="bridge", stream=True)
    for line in reply.iter_lines(chunk_size=None, decode_unicode=True):
        lines.append(line)
        if line == "event: text":
            go_on.set()
    names = [line[7:] for line in lines if line.startswith("event: ")]
    assert list(dict.fromkeys(names)) == ["step", "search", "sources", "text", "done"]
    assert json.loads(lines[-2][6:])["answer"] == "It is 41 km long, they say [1]."


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/search", {}, 422, "query"),
        ("/v1/nothing", {}, 404, "/openapi.json"),
        ("/v1/search", {**QUERY, "time_range": "soon"}, 422, "time_range"),
        ("/v1/search", {**QUERY, "max_results": 3}, 422, "max_results"),
        ("/v1/ask", {"question": "q", "mode": "nope"}, 400, "fast"),
        ("/v1/read", {"url": "file:///notes.txt"}, 400, "http"),
    ],
)
def test_a_bad_request_is_told_its_cause(api, path, body, status, cause):
    assert_refused(api.post(path, **body), status, cause)


def test_a_form_is_told_to_be_json(api):
    assert_refused(requests.post(f"{api.url}/v1/search", data=QUERY), 422, "Content-Type")


def test_a_body_over_the_limit_is_refused(api):
    assert_refused(api.post("/v1/ask", question="q" * 300_000), 413, "bytes")


def test_an_unlisted_private_page_is_the_callers_fault(api, article):
    unlisted = article.replace("127.0.0.1", "localhost")
    assert_refused(api.post("/v1/read", url=unlisted), 400, "FOOTNOTE_ALLOW_HOSTS")


def test_a_missing_page_is_the_sites_fault(api, site):
    assert_refused(api.post("/v1/read", url=f"{site.url}/missing"), 502, "127.0.0.1")


def assert_refused(reply, status, cause):
    assert reply.status_code == status
    assert cause in reply.json()["error"]["text"]


def test_the_app_ends_in_mid_stream_with_no_query_or_key_in_its_log(model, tavily, start_app):
    app, tavily.fault = start_app(), Response({}, 401)
    requests.post(f"{app.url}/v1/search", json=QUERY)
    metrics = requests.get(f"{app.url}/metrics").text
    assert "tavily" in metrics

    model.reply = Say(["Wait ", model.closed])
    body = {"question": "bridge", "mode": "off", "stream": True}
    lines = requests.post(f"{app.url}/v1/ask", json=body, stream=True).iter_lines(chunk_size=None)
    assert b"event: text" in lines
    app.process.terminate()
    app.process.wait(30)
    assert not re.search("strait|secret-key|Traceback", metrics + app.log, re.IGNORECASE)


@pytest.mark.parametrize(
    "history",
    [
        [{"question": "Which bridge?", "answer": "The Strait Bridge [1].", "mode": "fast"}],
        '[{"question": "Which bridge?", "answer": "The Strait Bridge."}]',
        [
            {"role": "user", "content": "Which bridge?"},
            {"role": "assistant", "content": "The Strait Bridge."},
        ],
    ],
)
def test_ask_takes_history_and_filters(api, model, tavily, history):
    filters = {"time_range": "week", "exclude_domains": "a.example，tolls.example"}
    answer = api.post("/v1/ask", question="How long is the bridge?", history=history, **filters)
    assert [source["url"] for source in answer.json()["sources"]] == [BRIDGE[0]["url"]]
    assert tavily.sent["time_range"] == "week"
    earlier = [message["content"] for message in model.writes[0]["messages"][1:-1]]
    assert earlier == ["Which bridge?", "The Strait Bridge."]


def test_a_history_that_has_read_the_database_reaches_no_planner(api, model, tavily):
    turn = {"question": "Who owes most?", "answer": "Acme.", "state": {"read_database": "yes"}}
    api.post("/v1/ask", question="How long is the bridge?", history=[turn]).json()
    assert "Acme" not in json.dumps(model.plans[0])


@pytest.mark.parametrize("path", ["/v1/ask", "/v1/context"])
def test_a_bad_question_or_filter_is_refused_before_anything_is_spent(api, model, tavily, path):
    assert api.post(path, question=" ").status_code == 400
    assert "country code" in api.post(path, question="bridge", region="Mars").text
    assert "history" in api.post(path, question="bridge", history=[{"text": "hi"}]).text
    assert (model.bodies, tavily.queries) == ([], [])


def test_every_operation_in_the_schema_suits_a_dify_tool(api):
    schema = requests.get(f"{api.url}/openapi.json").json()
    assert list(schema["paths"]) == ["/v1/search", "/v1/context", "/v1/ask", "/v1/read"]
    for name in ("SearchBody", "ContextBody", "AskBody", "ReadBody"):
        for field in schema["components"]["schemas"][name]["properties"].values():
            assert {"type", "description"} <= set(field)
            assert not re.search(r"\$ref|anyOf|oneOf", json.dumps(field))


def test_a_read_outlasts_a_change_of_settings(site):
    def change_settings(_):
        save_settings({"FOOTNOTE_CURRENCY": "CNY"})
        current_runtime()
        gc.collect()
        return Response(b"Tolls end in 2031.", headers={"Content-Type": "text/plain"})

    site.routes["/tolls"] = change_settings
    warm_up(current_runtime())
    request = SimpleNamespace(state=SimpleNamespace(caller="key:local", stop=Stop()))
    assert read(ReadBody(url=f"{site.url}/tolls"), request).text == "Tolls end in 2031."


def test_the_gate(tavily, start_app):
    app = start_app()
    search, socket = f"{app.url}/v1/search", f"ws{app.url[4:]}/_stcore/stream"
    for foreign in (
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Host": "evil.example"},
        {"X-Forwarded-For": "203.0.113.9"},
    ):
        assert requests.post(search, json=QUERY, headers=foreign).status_code == 403
        assert requests.get(app.url, headers=foreign).status_code == 403
    with pytest.raises(InvalidStatus):
        connect(socket, origin="http://localhost:1")
    assert not tavily.queries

    upload = requests.put(f"{app.url}/_stcore/upload_file/session/file", iter([b"x" * 300_000]))
    assert upload.status_code != 413  # the limit is the API's alone

    page = requests.get(app.url)
    assert re.search("footnote_visitor=.{40,}HttpOnly; SameSite=Lax", page.headers["Set-Cookie"])
    assert "img-src 'self'" in page.headers["Content-Security-Policy"]

    save_settings({"FOOTNOTE_PASSWORD": "open sesame"})
    for path in ("/metrics", "/_stcore/metrics", "/mcp", "/v1/search"):
        assert requests.get(app.url + path).status_code == 401
    assert requests.get(app.url, headers={"Host": "demo.example"}).ok

    save_settings({"FOOTNOTE_API_KEYS": "bot:caller-key", "FOOTNOTE_KEY_REQUESTS_PER_SECOND": "1"})
    assert (
        requests.post(search, json=QUERY, headers={"Authorization": "Bearer bot"}).status_code
        == 401
    )
    replies = [requests.post(search, json=QUERY, headers=KEY) for _ in range(10)]
    refused = next(reply for reply in replies if not reply.ok)
    assert (replies[0].status_code, refused.status_code) == (200, 429)
    assert refused.headers["Retry-After"] == "1"

    Path(".env").write_text("FOOTNOTE_RETRIES=lots", encoding="utf-8")
    page = requests.get(app.url, headers={"Accept": "text/html"})
    assert (page.status_code, page.text.startswith("FOOTNOTE_RETRIES is not valid")) == (503, True)


def test_the_documented_examples_work_against_the_api_alone(model, tavily, env, cleanup):
    env(FOOTNOTE_API_KEYS="bot:caller-key", FOOTNOTE_KEY="caller-key")
    app = cleanup(App(server=["api"]))
    env(FOOTNOTE_URL=app.url)
    assert requests.get(app.url).status_code == 404

    def reply(body):
        if body["messages"][-1]["role"] == "tool":
            return body["messages"][-1]["content"]
        return call_tools(("web_search", QUERY)) if "tools" in body else "It is 41 km long [1]."

    model.reply = reply
    manual = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    examples = re.findall(r"```(python|sh)\n(.*?)```", manual, re.DOTALL)
    shells = {
        "python": sys.executable,
        "sh": require(shutil.which("curl") and shutil.which("sh"), "curl"),
    }
    runs = [
        subprocess.Popen([shells[kind], "-c", code], stdout=subprocess.PIPE)
        for kind, code in examples
    ]
    assert [b"41 km long" in run.communicate()[0] for run in runs] == [True] * 8


def test_mcp_over_stdio(tavily, article):
    async def use_tools():
        server = StdioServerParameters(
            command=FOOTNOTE[0], args=[*FOOTNOTE[1:], "mcp"], env=dict(os.environ)
        )
        async with Client(server) as client:
            return (
                await client.list_tools(),
                await client.call_tool("web_search", QUERY),
                await client.call_tool("read_page", {"url": article}),
                await client.call_tool("read_page", {"url": "file:///notes.txt"}),
            )

    listed, found, page, refused = asyncio.run(use_tools())
    assert [tool.name for tool in listed.tools] == ["web_search", "read_page"]
    assert listed.tools[0].description == DEFAULTS["tool_web_search"].text
    assert found.structured_content["origin"] == "primary"
    assert "Tolls end in 2031" in page.structured_content["text"]
    assert refused.is_error
    assert "http" in refused.content[0].text
