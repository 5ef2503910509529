"""Times a three-way comparison in the mode agent against an answer from a single search.

    python -m benchmarks.agent

The model, the provider and the sites are loopback fakes with fixed delays. The model's delay does
not grow with its input, as a real one's does a little.
"""

import argparse
import itertools
import random
import statistics
import tempfile
import time

from services.answering.run import get_answer
from services.runtime import Runtime
from services.runtime.current import warm_up
from services.settings import Settings
from tests.fakes.model import FakeModel, call_tools
from tests.fakes.providers import FakeProvider
from tests.fakes.server import Response, Server

MODEL_S, SEARCH_S, PAGE_S = 0.6, 0.8, 0.4
PAGE_CHARS = 20_000
FRESH = itertools.count()  # no query or page comes from a cache
VOCABULARY = [f"word{number}" for number in range(3000)]


def page_text(seed):
    chance = random.Random(seed)
    lines = (f"The {' '.join(chance.choices(VOCABULARY, k=11))}." for _ in range(PAGE_CHARS // 100))
    return "\n".join([*lines, "The bridge is 41 km long."])


def time_answers(runtime, model, rounds):
    """Return the median seconds of each kind of answer. They take turns, so load hits all alike."""
    kinds = {"one search": [1], "three at once": [3], "three in turn": [1, 1, 1]}
    seconds = {kind: [] for kind in kinds}
    for _, (kind, sizes) in itertools.product(range(rounds + 1), kinds.items()):
        model.reply = [
            call_tools(*[("web_search", {"query": f"bridge {next(FRESH)}"}) for _ in range(size)])
            for size in sizes
        ] + ["The bridge is 41 km long [1]."]
        answer = get_answer("How long are the bridges?", "agent", runtime.context("cli"))
        assert (answer.usage.searches, answer.notices) == (sum(sizes), ()), answer.notices
        seconds[kind].append(answer.timings.total_s)
    return {kind: statistics.median(times[1:]) for kind, times in seconds.items()}  # 0 warms up


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    texts = [page_text(seed) for seed in range(5)]

    def serve_page(request):
        time.sleep(PAGE_S)
        paragraphs = texts[int(request.query["n"])].replace("\n", "</p><p>")
        return Response(f"<html><body><article><p>{paragraphs}</p></article></body></html>")

    with (
        FakeModel(MODEL_S) as model,
        FakeProvider("tavily", delay_s=SEARCH_S) as provider,
        Server({"/page": serve_page}) as site,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        variables = {
            "OPENAI_BASE_URL": model.base_url,
            "FOOTNOTE_MODEL": "writer",
            "FOOTNOTE_PROVIDERS": "tavily",
            "FOOTNOTE_PROVIDER_RATES": "tavily:1000/second",
            "FOOTNOTE_ALLOW_HOSTS": "127.0.0.1",
            "FOOTNOTE_DATA_DIR": folder,
        }
        runtime = Runtime(Settings.model_validate(variables | provider.env))
        warm_up(runtime)
        for label, has_text in [("provider's page text", True), ("pages fetched", False)]:
            provider.hits = lambda query, has_text=has_text: [
                {
                    "title": "Bridge",
                    "url": f"{site.url}/page?n={number}&q={query.split()[1]}",
                    "snippet": "A bridge.",
                    "text": text if has_text else None,
                }
                for number, text in enumerate(texts)
            ]
            medians = time_answers(runtime, model, rounds)
            for kind, median_s in medians.items():
                ratio = median_s / medians["one search"]
                print(f"{label:22}{kind:15}{median_s:6.2f} s{ratio:6.2f}x")


if __name__ == "__main__":
    main()
