"""Time to the first word over HTTP: Footnote, a LangChain agent and the floor, in one run.

    python -m benchmarks.speed DATA/web-qa-en-later.jsonl.gz [--against CHECKOUT]

With `--against`, another checkout, such as an earlier release, takes its turns in the same run.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path

import numpy
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from langchain_tavily import TavilySearch

from benchmarks import upstream
from benchmarks.asking import Sample, as_new, ask, at_once, start

VISITORS = 30
RATIOS = [
    ("after idle / the peer", "after idle", "peer after idle", "median"),
    ("after idle / the floor", "after idle", "floor", "median"),
    ("again / the peer", "again", "peer after idle", "median"),
    ("a linked PDF / none", "linked PDF", "new", "median"),
    ("a second search / one", "second search", "new", "median"),
    ("a hanging page / none", "hanging page", "fetched", "median"),
    ("dead provider / healthy", "dead provider", "new", "median"),
    ("silent model / healthy", "silent model", "new", "median"),
    (f"P95 of {VISITORS} / of one", "crowd", "new", "p95"),
    (f"P95 of {VISITORS} / of one, fetched", "crowd, fetched", "fetched", "p95"),
]


def floor(text):
    """The waits that cannot overlap: writing the bare query, searching, and the first token."""
    return Sample(2 * upstream.MODEL_S + upstream.writing_s(text) + upstream.SEARCH_S)


def ask_peer(agent, question, text):
    started, first_word_s, given = time.perf_counter(), None, ""
    for message, _ in agent.stream({"messages": [("user", text)]}, stream_mode="messages"):
        if message.type == "tool":
            given += " ".join(hit["content"] for hit in json.loads(message.content)["results"])
        if isinstance(message, AIMessageChunk) and message.content and not first_word_s:
            first_word_s = time.perf_counter() - started
    assert given
    return Sample(first_word_s, 0, upstream.has_answer(question, given))


def measure_after_idle(apps, agent, questions, idle_s, samples):
    for question in questions:
        time.sleep(idle_s)
        text = as_new(question)
        for label, app in apps.items():
            samples[label]["after idle"].append(ask(app, question, text))
            samples[label]["again"].append(ask(app, question, text))
            samples[label]["floor"].append(floor(text))
        peers = ask_peer(agent, question, text)
        for label in apps:
            samples[label]["peer after idle"].append(peers)


def measure_crowds(app, questions, samples):
    """One visitor asks some of the crowd's questions, so that both wait for the same words."""
    for kind, one, crowd in [("", "new", "crowd"), ("fetch", "fetched", "crowd, fetched")]:
        samples[one] += [ask(app, q, as_new(q, kind)) for q in questions[::6]]
        samples[crowd] += at_once(lambda q, kind=kind: ask(app, q, as_new(q, kind)), questions)
    samples["hanging page"] += [ask(app, q, as_new(q, "hang")) for q in questions[::6]]


def measure_features(env, app, questions, samples):
    """The reports have about 200 pages, and each question also needs a search."""
    for question, pages in zip(questions, itertools.cycle((179, 190, 197, 260)), strict=False):
        link = upstream.link_to_report(env, pages)
        samples["linked PDF"].append(ask(app, question, f"{link} {as_new(question)}"))
        samples["second search"].append(ask(app, question, as_new(question, "twice")))


def measure_outages(env, questions, samples):
    with start(env, FOOTNOTE_PROVIDERS="serpapi,tavily") as app:
        at_once(lambda q: ask(app, q, as_new(q)), questions[:12])  # opens its breaker
        samples["dead provider"] += [ask(app, q, as_new(q)) for q in questions]
    with start(env, FOOTNOTE_MODEL="writer@silent", FOOTNOTE_FALLBACK_MODEL="writer") as app:
        time.sleep(5)  # lets it warm up, without a question that would open the breaker
        samples["silent model, first"].append(ask(app, questions[0], as_new(questions[0])))
        samples["silent model"] += [ask(app, q, as_new(q)) for q in questions]


def report(label, samples):
    times = {trial: [sample.first_word_s for sample in rows] for trial, rows in samples.items()}
    figures = {
        "median": {trial: statistics.median(seconds) for trial, seconds in times.items()},
        "p95": {trial: numpy.percentile(seconds, 95) for trial, seconds in times.items()},
    }
    print(f"\n{label:22}{'n':>4}{'median s':>9}{'P95 s':>7}{'pages':>7}{'answer given':>14}")
    for trial, rows in samples.items():
        _, pages, share = numpy.mean(rows, axis=0)
        median_s, p95_s = figures["median"][trial], figures["p95"][trial]
        print(f"{trial:22}{len(rows):4}{median_s:9.3f}{p95_s:7.3f}{pages:7.1f}{share:14.0%}")
    for name, trial, base, kind in RATIOS:
        if trial in times and base in times:
            print(f"{name:34}{figures[kind][trial] / figures[kind][base]:6.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--idle-rounds", type=int, default=5)
    parser.add_argument("--idle-s", type=float, default=60)
    parser.add_argument("--crowds", type=int, default=3)
    options = parser.parse_args()
    questions = upstream.load_questions(options.data)
    samples = defaultdict(lambda: defaultdict(list))
    with upstream.upstream(options.data) as env, contextlib.ExitStack() as stack:
        apps = {"this checkout": stack.enter_context(start(env))}
        if options.against:
            apps["the other"] = stack.enter_context(start(env, options.against.resolve()))
        agent = create_agent(
            ChatOpenAI(model="writer", base_url=env["OPENAI_BASE_URL"], api_key="none"),
            [TavilySearch(tavily_api_key="key", api_base_url=env["TAVILY_BASE_URL"])],
        )
        last = questions[-1]
        ask_peer(agent, last, as_new(last))
        for app in apps.values():
            ask(app, last, as_new(last, "fetch"))
        measure_after_idle(apps, agent, questions[: options.idle_rounds], options.idle_s, samples)
        crowds = [questions[n * VISITORS : (n + 1) * VISITORS] for n in range(options.crowds)]
        for crowd in crowds:  # the checkouts take turns, so that other load hits them alike
            for label, app in apps.items():
                measure_crowds(app, crowd, samples[label])
        if crowds:
            singles, ours = [q for crowd in crowds for q in crowd[::6]], samples["this checkout"]
            measure_features(env, apps["this checkout"], singles, ours)
            measure_outages(env, singles, ours)
    for label in apps:
        report(label, samples[label])


if __name__ == "__main__":
    main()
