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
from services.runtime import current_runtime
from services.settings import save_settings
from services.threads import Stop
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


def test_search_ask_and_read(model, tavily, site, start_app, env):
    env(FOOTNOTE_KEY_REQUESTS_PER_SECOND=1000)
    site.routes["/tolls"] = Response(ARTICLE)
    app = start_app()

    def post(path, **body):
        return requests.post(app.url + path, json=body)

    record = post("/v1/search", **QUERY, num_results=1, region=None, time_range="").json()
    assert (record["provider"], record["origin"], len(record["results"])) == (
        "tavily",
        "primary",
        1,
    )
    assert post("/v1/search", **QUERY, num_results=1).json()["origin"] == "cached"

    answer = post("/v1/ask", question="How long is the Strait Bridge?").json()
    assert (answer["answer"], answer["sources"][0]["cited"]) == (model.reply, True)

    go_on = threading.Event()
    model.reply = Say(["It is 41 km long, ", go_on, "they say [1]."])
    reply = requests.post(
        f"{app.url}/v1/ask", json={"question": "bridge", "stream": True}, stream=True
    )
    lines = []
    for line in reply.iter_lines(chunk_size=None, decode_unicode=True):
        lines.append(line)
        if line == "event: text":
            go_on.set()  # so the first words cannot have waited for the last
    names = [line[7:] for line in lines if line.startswith("event: ")]
    assert list(dict.fromkeys(names)) == ["step", "search", "sources", "text", "done"]
    assert json.loads(lines[-2][6:])["answer"] == "It is 41 km long, they say [1]."

    assert "Tolls end in 2031" in post("/v1/read", url=f"{site.url}/tolls").json()["text"]
    tavily.hits = [{"title": "Tolls", "url": f"{site.url}/tolls", "snippet": "s"}]
    full = post("/v1/search", query="tolls", get_full_content=True).json()
    assert "Tolls end in 2031" in full["results"][0]["content"]

    for reply, status, cause in [
        (post("/v1/search"), 422, "query"),
        (post("/v1/nothing"), 404, "/openapi.json"),
        (requests.post(f"{app.url}/v1/search", data=QUERY), 422, "Content-Type"),
        (post("/v1/search", **QUERY, time_range="soon"), 422, "time_range"),
        (post("/v1/search", **QUERY, max_results=3), 422, "max_results"),
        (post("/v1/ask", question="q", mode="nope"), 400, "fast"),
        (post("/v1/ask", question="q" * 300_000), 413, "bytes"),
        (post("/v1/read", url="file:///notes.txt"), 400, "http"),
        (
            post("/v1/read", url=site.url.replace("127.0.0.1", "localhost")),
            400,
            "FOOTNOTE_ALLOW_HOSTS",
        ),
        (post("/v1/read", url=f"{site.url}/missing"), 502, "127.0.0.1"),
    ]:
        assert (reply.status_code, cause in reply.json()["error"]["text"]) == (status, True), (
            reply.text
        )

    tavily.fault = Response({}, 401)
    assert post("/v1/search", query="something new").json()["origin"] == "unavailable"
    metrics = requests.get(f"{app.url}/metrics").text
    assert "tavily" in metrics
    assert not re.search("strait|secret-key|Traceback", metrics + app.log, re.IGNORECASE)

    model.reply = Say(["Wait ", model.closed])
    body = {"question": "bridge", "mode": "off", "stream": True}
    lines = requests.post(f"{app.url}/v1/ask", json=body, stream=True).iter_lines(chunk_size=None)
    assert b"event: text" in lines
    app.process.terminate()  # an open stream does not hold the server up
    app.process.wait(30)
    assert "Traceback" not in app.log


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
    current_runtime().warm_up()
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
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    examples = re.findall(r"```(python|sh)\n(.*?)```", manual, re.DOTALL)
    shells = {
        "python": sys.executable,
        "sh": require(shutil.which("curl") and shutil.which("sh"), "curl"),
    }
    runs = [
        subprocess.Popen([shells[kind], "-c", code], stdout=subprocess.PIPE)
        for kind, code in examples
    ]
    assert [b"41 km long" in run.communicate()[0] for run in runs] == [True] * 7


def test_mcp_over_stdio(tavily, site):
    site.routes["/tolls"] = Response(ARTICLE)

    async def use_tools():
        server = StdioServerParameters(
            command=FOOTNOTE[0], args=[*FOOTNOTE[1:], "mcp"], env=dict(os.environ)
        )
        async with Client(server) as client:
            return (
                await client.list_tools(),
                await client.call_tool("web_search", QUERY),
                await client.call_tool("read_page", {"url": f"{site.url}/tolls"}),
                await client.call_tool("read_page", {"url": "file:///notes.txt"}),
            )

    listed, found, page, refused = asyncio.run(use_tools())
    assert [tool.name for tool in listed.tools] == ["web_search", "read_page"]
    assert "not" in listed.tools[0].description
    assert found.structured_content["origin"] == "primary"
    assert "Tolls end in 2031" in page.structured_content["text"]
    assert refused.is_error
    assert "http" in refused.content[0].text
