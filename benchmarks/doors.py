"""What each door adds to a feature, on usual pages and on pages ten times as long.

    python -m benchmarks.doors DATA/web-qa-en.jsonl.gz [--against CHECKOUT]

The upstream servers answer at once, so every millisecond is Footnote's own. "twice" is `fast` with
a second search, and "PDF" with a link to 14 or 197 pages. With `--against`, the CPU time of
`footnote ask` is compared with another checkout's. The chatflows are in `dify.py`.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import requests
from playwright.sync_api import expect, sync_playwright

from benchmarks import upstream
from benchmarks.asking import THIS_CHECKOUT, as_new, environment, start
from benchmarks.session import Session
from services.answering.run import get_answer
from services.api.tools import search_web
from services.records import SearchRequest
from services.runtime import Runtime
from services.runtime.current import warm_up
from services.settings import load_settings
from tests.fakes.app import FOOTNOTE
from tests.fakes.browser import settle

ROUNDS, COMMAND_ROUNDS = 9, 3


def run_command(variables, *arguments):
    folder = variables["FOOTNOTE_DATA_DIR"]
    subprocess.run(
        [*FOOTNOTE, *arguments], env=variables, cwd=folder, check=True, capture_output=True
    )


def list_doors(runtime, app, variables):
    """Return each feature's doors. A door takes a text, or for reading an address."""
    http = requests.Session()
    http.headers["Accept"] = "application/json, text/event-stream"

    def post(path, **body):
        http.post(app.url + path, json=body).raise_for_status()

    def call_tool(name, **arguments):
        call = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        assert not http.post(f"{app.url}/mcp", json=message).json()["result"].get("isError")

    def answering(mode):
        return {
            "in process": lambda text: get_answer(text, mode, runtime.context("cli")),
            "HTTP": lambda text: post("/v1/ask", question=text, mode=mode),
            "as a model": lambda text: post(
                "/v1/chat/completions",
                model=f"footnote-{mode}",
                messages=[{"role": "user", "content": text}],
            ),
            "CLI": partial(run_command, variables, "ask", "--mode", mode),
        }

    return {
        **{mode: answering(mode) for mode in ("fast", "agent", "research")},
        "twice": answering("fast"),
        "PDF": answering("fast"),
        "search": {
            "in process": lambda text: search_web(
                runtime, SearchRequest(query=text, get_full_content=True), "cli"
            ),
            "HTTP": lambda text: post("/v1/search", query=text, get_full_content=True),
            "MCP": lambda text: call_tool("web_search", query=text, get_full_content=True),
            "CLI": partial(run_command, variables, "search"),
        },
        "read": {
            "in process": runtime.reader.read,
            "HTTP": lambda url: post("/v1/read", url=url),
            "MCP": lambda url: call_tool("read_page", url=url),
            "CLI": partial(run_command, variables, "read"),
        },
    }


def seconds(door, given):
    started = time.perf_counter()
    door(given)
    return time.perf_counter() - started


def measure_doors(env, questions):
    os.environ.update(env)  # the environment wins over any other setting
    runtime = Runtime(load_settings())
    warm_up(runtime)

    def given(feature, question, size):
        if feature == "PDF":
            return f"{upstream.link_to_report(env, 197 if size else 14)} {as_new(question)}"
        text = as_new(question, f"twice {size}" if feature == "twice" else size)
        if feature == "read":
            return search_web(runtime, SearchRequest(query=text), "cli").results[0].url
        return text

    def on_the_page(text):
        with Session(app) as session:
            return seconds(session.ask, text)

    with start(env, server=("serve", "--no-open")) as app:
        features = list_doors(runtime, app, environment(env, THIS_CHECKOUT))
        print(f"{'median ms':22}{'usual':>8}{'ten times':>11}")
        for feature, doors in features.items():
            timers = {name: partial(seconds, door) for name, door in doors.items()}
            timers |= {"the page": on_the_page} if feature in ("fast", "twice", "PDF") else {}
            for name, timer in timers.items():
                asked = questions[: COMMAND_ROUNDS if name == "CLI" else ROUNDS]
                usual, large = (
                    1000 * statistics.median(timer(given(feature, q, size)) for q in asked)
                    for size in ("", "large")
                )
                print(f"{feature:10}{name:12}{usual:8.0f}{large:11.0f}", flush=True)
        measure_attachments(app, questions)


def measure_attachments(app, questions):
    """Only the page takes files. The time includes Chromium's, from Enter to the whole answer."""
    texts = "\n\n".join(result["text"] for q in questions[-40:] for result in q["results"])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )

        def timer(question, chars):
            with browser.new_page() as page:
                page.goto(app.url)
                settle(page)
                if chars:
                    file = {"name": "a.txt", "mimeType": "text/plain"}
                    body = {"buffer": texts[:chars].encode()}
                    page.locator("input[type=file]").set_input_files(file | body)
                    expect(page.get_by_test_id("stChatInputSubmitButton")).to_be_enabled()
                page.get_by_test_id("stChatInputTextArea").fill(as_new(question))
                started = time.perf_counter()
                page.keyboard.press("Enter")
                page.wait_for_function("document.querySelector('.answer.done')")
                return time.perf_counter() - started

        for chars in (0, 6000, 60_000):
            median_s = statistics.median(timer(q, chars) for q in questions[:ROUNDS])
            print(f"Chromium, {chars:,} characters attached: {1000 * median_s:.0f} ms")


def measure_command(env, questions, other):
    """Both keep compiled code, as an installed program does. The first run is left out."""
    checkouts = {path: environment(env, path) for path in (THIS_CHECKOUT, other)}
    used = {path: [] for path in checkouts}
    for question in questions[:ROUNDS]:
        for path, variables in checkouts.items():
            variables.pop("PYTHONDONTWRITEBYTECODE", None)
            before = sum(os.times()[2:4])
            run_command(variables, "ask", as_new(question))
            used[path].append(sum(os.times()[2:4]) - before)
    ours, theirs = (statistics.median(times[1:]) for times in used.values())
    print(f"CPU of footnote ask / the other's: {ours / theirs:.2f} ({ours:.2f} s, {theirs:.2f} s)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    questions = upstream.load_questions(options.data)
    with upstream.upstream(options.data, slowness=0) as env:
        if options.against:
            measure_command(env, questions, options.against.resolve())
        measure_doors(env, questions)


if __name__ == "__main__":
    main()
