"""Starts Footnote from a checkout, and times a question through its HTTP API."""

import http.client
import itertools
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.upstream import has_answer
from tests.fakes.app import App

THIS_CHECKOUT = Path(__file__).parent.parent
_tags = itertools.count()


class Sample(NamedTuple):
    first_word_s: float
    pages: int = 0  # whose text reached the model, beyond a snippet
    has_answer: bool = False


def environment(env, checkout, **more):
    """Return the variables for one process of a checkout, with a data folder of its own."""
    folder = tempfile.mkdtemp(dir=env["FOOTNOTE_DATA_DIR"])
    return os.environ | env | {"FOOTNOTE_DATA_DIR": folder, "PYTHONPATH": str(checkout)} | more


def start(env, checkout=THIS_CHECKOUT, server=("api",), **more):
    variables = environment(env, checkout, **more)
    return App(server, env=variables, cwd=variables["FOOTNOTE_DATA_DIR"])


def as_new(question, kind=""):
    return f"{question['question']} #{next(_tags)} {kind}".strip()


def ask(app, question, text):
    started, first_word_s = time.perf_counter(), None
    connection = http.client.HTTPConnection(app.url.removeprefix("http://"))
    body = json.dumps({"question": text, "stream": True})
    connection.request("POST", "/v1/ask", body, {"Content-Type": "application/json"})
    for line in connection.getresponse():
        if line.startswith(b"event: text"):
            first_word_s = first_word_s or time.perf_counter() - started
        elif line.startswith(b"data:"):
            last = line
    connection.close()
    answer = json.loads(last.removeprefix(b"data:"))
    assert answer["status"] == "complete" and answer["sources"], answer["notices"]
    pages = sum(len(s["content"]) > len(s["snippet"]) + 50 for s in answer["sources"])
    given = " ".join(source["content"] for source in answer["sources"])
    return Sample(first_word_s, pages, has_answer(question, given))


def at_once(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))
