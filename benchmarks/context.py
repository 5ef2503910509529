"""How often the gold answer reaches the model, beside plain baselines.

    python -m benchmarks.context DATA_DIR [--rerank MODEL] [--no-baselines]

DATA_DIR holds web-qa-en-later, web-qa-en and web-qa-zh, each as .jsonl.gz. The ranking's weights
were tuned on the first, third, fifth... question of each file, so the other half is the fair
measure. An answer counts wherever its words occur, also by accident.

Where Footnote fetches, it is given only titles, dates and snippets, and chooses its own pages. Each
arrives in time. It takes one page from a site at a time, and nearly all the results of a question
in these files are on one site. So there are two rows: with the sites as recorded, and as if each
result had a site of its own. The open web lies between them. A third row has the recorded sites
in FOOTNOTE_SITES, so that each gives several pages at once.
"""

import argparse
import gzip
import json
import math
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from services.common.text import CJK, split_sentences
from services.reading.fetcher import further_pages
from services.reading.fetching import request_host
from services.reading.ranking import TOP_PAGES, default_budget_chars, rank_results
from services.reading.reader import Reader
from services.reading.visits import site_of
from services.records import Source
from services.settings import Settings

SETS = ("en-later", "en", "zh")
BUDGETS = (3000, 6000, "default")
HALVES = {"unseen": slice(1, None, 2), "tuning": slice(0, None, 2), "all": slice(None)}
Question = dict[str, Any]
Method = Callable[[Question, int], str]


def load(path: Path) -> list[Question]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def snippets(question: Question, budget: int) -> str:
    return "\n".join(result["snippet"] for result in question["results"])[:budget]


def heads(question: Question, budget: int) -> str:
    top = question["results"][:5]
    return "\n".join(result["text"][: budget // len(top)] for result in top)


def tokens(text: str) -> list[str]:
    return re.findall(rf"[^\W{CJK}]+", text.lower()) + re.findall(f"(?=([{CJK}]{{2}}))", text)


def bm25(top: int, question: Question, budget: int) -> str:
    """Textbook BM25 over passages of about 400 characters, best first, cut at the budget."""
    passages: list[str] = []
    for result in question["results"][:top]:
        passages.append("")
        for sentence in split_sentences(result["text"]):
            if passages[-1] and len(passages[-1]) + len(sentence) > 400:
                passages.append("")
            passages[-1] += sentence
    counts = {passage: Counter(tokens(passage)) for passage in passages}
    holding = Counter(term for passage in passages for term in counts[passage])
    mean_length = statistics.mean(counts[passage].total() for passage in passages)
    terms = sorted(set(tokens(question["question"])))
    idf = {term: math.log((len(passages) + 1) / (holding[term] + 0.5)) for term in terms}

    def score(passage: str) -> float:
        count = counts[passage]
        damping = 1.2 * (0.25 + 0.75 * count.total() / mean_length)
        return sum(idf[term] * count[term] / (count[term] + damping) for term in terms)

    return "\n".join(map(str.strip, sorted(passages, key=score, reverse=True)))[:budget]


def footnote(reader: Reader, question: Question, budget: int) -> str:
    sources = [Source(**result, content=result["text"]) for result in question["results"]]
    return select(reader, question, sources, budget)


def fetching(reader: Reader, question: Question, budget: int, *, sites: str) -> str:
    sources, texts = [], {}
    for place, result in enumerate(question["results"]):
        url = f"https://site{place}.example/" if sites == "own" else result["url"]
        sources.append(Source(**result | {"url": url}))
        texts[url] = result["text"]
    hosts = [request_host(url) for url in texts] if sites == "listed" else []
    ordered = rank_results(question["question"], sources)
    further = further_pages(ordered, Settings.model_validate({"sites": hosts}))
    first_of_site: dict[str, str] = {}
    for page in (*ordered[:TOP_PAGES], *further):
        first_of_site.setdefault(page.url if hosts else site_of(request_host(page.url)), page.url)
    read = set(first_of_site.values())
    sources = [s.replace(content=texts[s.url]) if s.url in read else s for s in sources]
    return select(reader, question, sources, budget)


def select(reader: Reader, question: Question, sources: list[Source], budget: int) -> str:
    chosen = reader.select(question["question"], [], sources, budget)
    assert sum(len(source.content) for source in chosen) <= budget
    return "\n".join(source.content for source in chosen)


def report(name: str, method: Method, questions: list[Question]) -> None:
    found: dict[object, list[bool]] = {budget: [] for budget in BUDGETS}
    times_ms = []
    for question in questions:
        default_chars = default_budget_chars([result["text"] for result in question["results"]])
        started = time.process_time()
        for budget in reversed(BUDGETS):
            chars = budget if isinstance(budget, int) else default_chars
            context = method(question, chars).casefold()
            if budget == BUDGETS[-1]:  # the later calls reuse the cross-encoder's scores
                times_ms.append((time.process_time() - started) * 1000)
            found[budget].append(any(gold.casefold() in context for gold in question["answers"]))
    cells = [
        " / ".join(f"{100 * statistics.mean(found[budget][half]):.1f}" for budget in BUDGETS)
        for half in HALVES.values()
    ]
    print(f"| {name} | {' | '.join(cells)} | {statistics.median(times_ms):.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--rerank", metavar="MODEL", help="also measure with this cross-encoder")
    parser.add_argument("--no-baselines", action="store_true", help="measure only Footnote")
    arguments = parser.parse_args()
    baselines: dict[str, Method] = {
        "Snippets only": snippets,
        "Equal heads, top 5": heads,
        "BM25, top 5": partial(bm25, 5),
        "BM25, all 10": partial(bm25, 10),
    }
    reader = Reader(Settings.model_validate({}))
    methods: dict[str, Method] = {
        **({} if arguments.no_baselines else baselines),
        "Footnote, the provider gives page text": partial(footnote, reader),
        "Footnote fetches, a site for each result": partial(fetching, reader, sites="own"),
        "Footnote fetches, sites as recorded": partial(fetching, reader, sites="recorded"),
        "Footnote fetches, those sites listed": partial(fetching, reader, sites="listed"),
    }
    if arguments.rerank:
        reader = Reader(Settings.model_validate({"rerank_model": arguments.rerank}))
        reader.warm_up()
        if notices := reader.fill([], "").notices:
            raise SystemExit(notices[0].text)
        methods["Footnote, cross-encoder"] = partial(footnote, reader)
    for data_set in SETS:
        questions = load(arguments.data_dir / f"web-qa-{data_set}.jsonl.gz")
        print(
            f"\n{data_set}, {len(questions)} questions: % with the answer in {BUDGETS} characters\n"
        )
        print(f"| context | {' | '.join(HALVES)} | median CPU ms |\n|---|---|---|---|---|")
        for name, method in methods.items():
            report(name, method, questions)


if __name__ == "__main__":
    main()
