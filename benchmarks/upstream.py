"""A model, a provider and web sites with fixed delays, in a process of their own.

They serve the questions, results and page texts of a web-qa file. A question may end in a tag such
as "#7", which makes it new to every cache. After the tag, "fetch" has the provider give no text,
"hang" also makes a page hang, "large" makes every page ten times as long, and "twice" has the
writer ask for a second search. The site also serves the PDFs of long-reports/, beside that file.
"""

import contextlib
import gzip
import html
import json
import multiprocessing
import re
import tempfile
import time
import zlib
from functools import cache
from itertools import islice
from pathlib import Path

from tests.fakes.model import FakeModel, Say, call_tools, question_in
from tests.fakes.providers import FakeProvider
from tests.fakes.server import HANG, Response, Server

MODEL_S, SEARCH_S, PAGE_S, CONNECT_S = 0.4, 0.8, 0.3, 0.15
TOKEN_S, TOKEN_CHARS = 1 / 60, 4
REPORTS = {  # by their number of pages
    14: "AMCOR_2023Q4_EARNINGS.pdf",
    179: "JPMORGAN_2021Q1_10Q.pdf",
    190: "BOEING_2022_10K.pdf",
    197: "JPMORGAN_2022Q2_10Q.pdf",
    260: "AMERICANEXPRESS_2022_10K.pdf",
    503: "PEPSICO_2022_10K.pdf",
}
ANSWER = "The sources say that it was so, and give the date and the place [1]. " * 4


def load_questions(path):
    with gzip.open(Path(path), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def has_answer(question, text):
    return any(answer.casefold() in text.casefold() for answer in question["answers"])


def link_to_report(env, pages):
    return f"{env['SITE_URL']}/?report={REPORTS[pages]}"


def plan_for(question, prompt):
    """Reply in the form that the prompt shows: a model writes the fields that it is shown."""
    shown = json.loads(re.search(r'(?m)^\{.*"queries".*\}$', prompt)[0])
    return json.dumps(shown | {"queries": [re.sub(r"http\S+ ", "", question)]})


def writing_s(text):
    return len(text) / TOKEN_CHARS * TOKEN_S


class PacedModel(FakeModel):
    """Writes 60 tokens a second, of four characters each."""

    def __init__(self, slowness):
        super().__init__(MODEL_S * slowness)
        self._slowness = slowness
        self.plan = lambda body: _in_tokens(
            plan_for(question_in(body), body["messages"][0]["content"])
        )
        self.reply = _reply

    def _stream(self, reply, body):
        return self._paced(super()._stream(reply, body), reply.pieces)

    def _whole(self, reply, body):
        time.sleep(sum(map(self._writing_s, reply.pieces)))
        return super()._whole(reply, body)

    def _paced(self, events, pieces):
        due = time.monotonic()
        for event, piece in zip(events, ["", "", *pieces, "", "", ""], strict=False):
            due += self._writing_s(piece)
            time.sleep(max(0, due - time.monotonic()))
            yield event

    def _writing_s(self, piece):
        if isinstance(piece, dict):
            piece = "".join(piece["tool_calls"][0]["function"].values())
        return writing_s(piece) * self._slowness


def _in_tokens(text):
    return Say([text[start : start + TOKEN_CHARS] for start in range(0, len(text), TOKEN_CHARS)])


def _reply(body):
    last = body["messages"][-1]  # a writer that has its sources needs no second search
    if "tools" in body and last["role"] == "user" and "<sources>" not in last["content"]:
        return call_tools((body["tools"][0]["function"]["name"], {"query": question_in(body)}))
    if "tools" in body and re.search(r"#\d+ twice", question_in(body)):
        return call_tools(("web_search", {"query": f"more on {question_in(body)}"}))
    prompt = body["messages"][0]["content"]
    if '"parts"' in prompt:
        return json.dumps({"parts": [{"topic": question_in(body)}]})
    if '"verdict"' in prompt:
        return json.dumps({"claim": 1, "verdict": "unclear"})
    return _in_tokens(ANSWER)


def _as_page(result):
    paragraphs = "".join(
        f"<p>{html.escape(line)}</p>" for line in result["text"].split("\n") if line
    )
    title = html.escape(result["title"])
    body = f"<body><article>{paragraphs}</article></body>"
    return f"<html><head><title>{title}</title></head>{body}</html>"


class _Forgetful(list):
    """The fakes keep every request for a test to look at. A long run has no room for that."""

    def append(self, _):
        pass


def _serve(pipe, path, slowness):
    questions = load_questions(path)
    numbers = {" ".join(q["question"].split())[:60]: number for number, q in enumerate(questions)}

    def page(request):
        if "hangs" in request.query:
            return HANG
        time.sleep(PAGE_S * slowness)
        if "report" in request.query:
            return Response(
                (Path(path).parent / "long-reports" / request.query["report"]).read_bytes()
            )
        number, rank = int(request.query["q"]), int(request.query["r"])
        return Response(_as_page(results_of(number, "large" in request.query)[rank]))

    @cache
    def results_of(number, is_large):
        others = (result["text"] for q in questions[number + 1 :] for result in q["results"])
        return [
            result | {"text": "\n".join([result["text"], *islice(others, 9 if is_large else 0)])}
            for result in questions[number]["results"]
        ]

    def hits(query):
        asked = query.rpartition(" #")[0] or query
        number = numbers.get(asked[:60], zlib.crc32(query.encode()) % len(questions))
        tag = zlib.crc32(query.encode())
        return [
            {
                **result,
                "url": f"{site.url}/?q={number}&r={rank}&t={tag}"
                + "&large=1" * query.endswith("large")
                + "&hangs=1" * (query.endswith("hang") and rank == 1),
                "text": None if query.endswith(("fetch", "hang")) else result["text"],
            }
            for rank, result in enumerate(results_of(number, query.endswith("large")))
        ]

    site, model, silent = Server({"/": page}), PacedModel(slowness), FakeModel()
    silent.plan = silent.reply = HANG
    tavily = FakeProvider("tavily", hits, SEARCH_S * slowness)
    tavily.quota = 10**9
    dead = FakeProvider("serpapi", delay_s=SEARCH_S * slowness)
    dead.fault = Response({}, 500)
    for server in (site, model, tavily, dead):
        server.connect_s, server.requests = CONNECT_S * slowness, _Forgetful()
    endpoints = {"OPENAI_BASE_URL": model.base_url, "FOOTNOTE_ENDPOINT_SILENT_URL": silent.base_url}
    pipe.send({"SITE_URL": site.url, **endpoints, **tavily.env, **dead.env})
    pipe.recv()


@contextlib.contextmanager
def upstream(path, slowness=1):
    """Yield the settings that point Footnote at the servers.

    SerpApi is the dead provider, and the endpoint `silent` never answers.
    """
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs, path, slowness), daemon=True)
    process.start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data_dir:
        yield ours.recv() | {
            "FOOTNOTE_MODEL": "writer",
            "FOOTNOTE_PROVIDERS": "tavily",
            "FOOTNOTE_ALLOW_HOSTS": "127.0.0.1",
            "FOOTNOTE_DATA_DIR": data_dir,
            "FOOTNOTE_PROVIDER_RATES": "tavily:10000/second",
            "FOOTNOTE_DAILY_BUDGET": "1000000",
            "FOOTNOTE_DAILY_MODEL_CALLS": "1000000",
            "FOOTNOTE_DAILY_PAID_SEARCHES": "1000000",
            "FOOTNOTE_KEY_REQUESTS_PER_SECOND": "10000",
            "FOOTNOTE_USER_QUESTIONS_PER_MINUTE": "10000",
        }
    process.kill()
