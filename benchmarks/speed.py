"""Time to the first word: Footnote, a LangChain agent and the floor, in one run.

python -m benchmarks.speed
"""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from langchain_tavily import TavilySearch

from benchmarks.upstream import MODEL_S, PAGE_S, SEARCH_S, hanging_place, upstream
from services.answering.run import get_answer
from services.answering.steps.gathering import READ
from services.runtime import Runtime
from services.settings import Settings

ROUNDS, VISITORS = 10, 20
FLOOR_S = MODEL_S + SEARCH_S + MODEL_S
_numbers = itertools.count()


def new_question(kind="text"):
    return f"How long is the bridge of word{next(_numbers)} ({kind})"


def question_to_fetch(*, top_page_hangs):
    questions = (new_question("fetch") for _ in itertools.count())
    return next(q for q in questions if (hanging_place(q) < 3) == top_page_hangs)


def time_footnote(runtime, question):
    """Return the seconds to the first word, the pages fetched, and the pages in the context."""
    started = time.perf_counter()
    ctx = runtime.context(f"visitor:{next(_numbers)}")
    waited_s = time.perf_counter() - started
    answer = get_answer(question, "fast", ctx)
    assert answer.status == "complete" and answer.sources, answer.notices
    fetched = sum(step.text == READ.text for step in answer.steps)
    return waited_s + answer.timings.first_word_s, fetched, len(answer.sources)


def time_peer(agent, question):
    started, first_word_s, has_results = time.perf_counter(), None, False
    for message, _ in agent.stream({"messages": [("user", question)]}, stream_mode="messages"):
        has_results |= message.type == "tool" and "results" in message.content
        if isinstance(message, AIMessageChunk) and message.content and not first_word_s:
            first_word_s = time.perf_counter() - started
    assert has_results
    return first_word_s, 0, 0


def measure(env):
    healthy = Runtime(Settings(**env))
    broken = Runtime(Settings(**env | {"FOOTNOTE_PROVIDERS": "serpapi,tavily"}))
    healthy.warm_up()
    agent = create_agent(
        ChatOpenAI(model="writer", base_url=env["OPENAI_BASE_URL"], api_key="none"),
        [TavilySearch(tavily_api_key="key", api_base_url=env["TAVILY_BASE_URL"])],
    )

    def at_once(runtime):
        with ThreadPoolExecutor(VISITORS) as pool:
            return list(pool.map(lambda _: time_footnote(runtime, new_question()), range(VISITORS)))

    at_once(broken)  # opens its breaker
    time_peer(agent, new_question())
    time_footnote(healthy, question_to_fetch(top_page_hangs=False))
    samples = {}
    for _ in range(ROUNDS):  # the trials take turns, so that other load hits them alike
        question = new_question()
        for trial, new in {
            "new": [time_footnote(healthy, question)],
            "again": [time_footnote(healthy, question)],
            "peer": [time_peer(agent, question)],
            "fetched": [time_footnote(healthy, question_to_fetch(top_page_hangs=False))],
            "hanging": [time_footnote(healthy, question_to_fetch(top_page_hangs=True))],
            "breaker": [time_footnote(broken, new_question())],
            "crowd": at_once(healthy),
        }.items():
            samples.setdefault(trial, []).extend(new)
    return samples


def main():
    with upstream() as env:
        samples = measure(env)
    median = {trial: statistics.median(row[0] for row in rows) for trial, rows in samples.items()}
    p95 = {trial: numpy.percentile([row[0] for row in rows], 95) for trial, rows in samples.items()}
    print(f"{'trial':9}{'median s':>9}{'P95 s':>7}{'fetched':>9}{'pages in context':>18}")
    for trial, rows in samples.items():
        _, fetched, used = numpy.mean(rows, axis=0)
        print(f"{trial:9}{median[trial]:9.3f}{p95[trial]:7.3f}{fetched:9.1f}{used:18.1f}")
    for figure, value, target in [
        ("new question / floor", median["new"] / FLOOR_S, 1.08),
        ("new question / peer", median["new"] / median["peer"], 1.05),
        ("seconds added by a hanging page", median["hanging"] - median["fetched"], 1),
        ("same question again / peer", median["again"] / median["peer"], 0.35),
        ("breaker open / healthy", median["breaker"] / median["new"], 1.1),
        (f"P95 of {VISITORS} at once / of one", p95["crowd"] / p95["new"], 1.5),
    ]:
        print(
            f"{figure:34}{value:6.3f}  at most {target:<5}{'met' if value <= target else 'MISSED'}"
        )
    print(f"{'pages fetched / their floor':34}{median['fetched'] / (FLOOR_S + PAGE_S):6.3f}")


if __name__ == "__main__":
    main()
