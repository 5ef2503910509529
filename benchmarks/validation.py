"""Validation on loopback, through `footnote eval` and through the page in Chromium.

    python -m benchmarks.validation                  time and memory, 2,000 questions against 200
    python -m benchmarks.validation FILE.jsonl.gz    a web QA set, run to a report without a model
    python -m benchmarks.validation FILE --tickets   importing 5,000 tickets against 500
    python -m benchmarks.validation FILE --judged    200 judged questions against 20, and the floor

A line of FILE has question, answers and results (title, url, date, snippet, text). Tickets are
made of its texts. Processor time and memory are those of Footnote's main process.
"""

import argparse
import csv
import json
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice, product
from pathlib import Path

import psutil
from openpyxl import Workbook
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.upstream import MODEL_S, SEARCH_S, load_questions
from services.common.text import fold
from services.settings import is_setting
from services.validation.running.runner import ANSWERS_AT_ONCE
from tests.fakes.app import FOOTNOTE, App
from tests.fakes.browser import choose, click, expand, settle
from tests.fakes.model import FakeModel
from tests.fakes.providers import BRIDGE, FakeProvider

ROOT = Path(__file__).parent.parent
Usage = dict[str, float]


@contextmanager
def measuring(process: psutil.Process) -> Iterator[Usage]:
    """Yield what the process takes during the block. The figures are complete once it ends."""
    usage, is_over = {"s": 0.0, "CPU s": 0.0, "MB": 0.0}, threading.Event()
    started_at, cpu_before_s = time.perf_counter(), sum(process.cpu_times()[:2])

    def watch() -> None:
        with suppress(psutil.Error):
            while not is_over.wait(0.02):
                usage["MB"] = max(usage["MB"], process.memory_info().rss / 1e6)
                usage["CPU s"] = sum(process.cpu_times()[:2]) - cpu_before_s

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    yield usage
    usage["s"] = time.perf_counter() - started_at
    is_over.set()
    watcher.join()


def environment(folder: str, env: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_setting(name)} | {
        "PYTHONPATH": str(ROOT),
        "FOOTNOTE_DATA_DIR": folder,
        "FOOTNOTE_PROVIDERS": "tavily",
        "FOOTNOTE_PROVIDER_RATES": "tavily:100000/second",
        "FOOTNOTE_DAILY_PAID_SEARCHES": "100000",
        "FOOTNOTE_ALLOW_HOSTS": "127.0.0.1",
        **env,
    }


def run_command(file: Path, options: str, out: Path, env: dict[str, str]) -> Usage:
    """Run `footnote eval` in a process of its own, as far as its report."""
    command = [*FOOTNOTE, "eval", str(file), *options.split(), "--out", str(out.resolve())]
    with tempfile.TemporaryDirectory() as folder:
        env = environment(folder, env)
        process = psutil.Popen(command, env=env, cwd=folder, stdout=subprocess.PIPE)
        with measuring(process) as usage:
            said = process.communicate()[0]
    if b"report.html" not in said or (process.returncode and "--max-calls" not in options):
        raise SystemExit(f"footnote eval ended with status {process.returncode}")
    return usage


def write_set(questions: list[dict], out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    file = out.resolve() / "questions.jsonl"
    file.write_text("\n".join(map(json.dumps, questions)), encoding="utf-8")
    return file


def evaluate(questions: list[dict], modes: str, out: Path, env: dict[str, str]) -> Usage:
    return run_command(write_set(questions, out), f"--modes {modes}", out, env)


@contextmanager
def open_page(env: dict[str, str]) -> Iterator[tuple[Page, psutil.Process]]:
    """Yield the step Questions of a new app, and the app's process."""
    expect.set_options(timeout=900_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        App(env=environment(folder, env), cwd=folder) as app,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(900_000)
        page.goto(f"{app.url}/validation?step=questions")
        expect(page.get_by_test_id("stFileUploader")).to_be_visible()
        settle(page)
        while app.process.cpu_percent(0.5) > 5:  # it is still loading its libraries
            pass
        yield page, app.process


def wait_for(page: Page, text: str) -> None:
    expect(page.get_by_text(text).first).to_be_visible()
    settle(page)


def print_ratios(title: str, small: dict[str, Usage], large: dict[str, Usage]) -> None:
    print(title, flush=True)
    for step, usage in large.items():
        figures = (
            f"{unit} {small[step][unit]:.2f} to {value:.2f} ({value / small[step][unit]:.2f} x)"
            for unit, value in usage.items()
            if small[step][unit]
        )
        print(f"  {step:20}", ", ".join(figures), flush=True)


def write_tickets(items: list[dict], count: int, file: Path) -> None:
    """Write a help desk's export, with a mailbox and a mobile number in every third ticket."""
    dice = random.Random(0)
    texts = [hit["text"] for item in items for hit in item["results"]]
    rows = [("Ticket", "Subject", "Description", "Reply", "Status")]
    for n in range(count):
        contact = f" user{n}@example.com 139{n:08}" if n % 3 == 0 else ""
        message, reply = (dice.choice(texts)[: dice.randint(80, 600)] for _ in range(2))
        subject = dice.choice(items)["question"]
        rows.append((str(n), subject, f"{message} #{n}{contact}", f"{reply} #{n}", "Closed"))
    if file.suffix == ".csv":
        with file.open("w", encoding="utf-8-sig", newline="") as opened:
            csv.writer(opened).writerows(rows)
        return
    sheet = (book := Workbook()).active
    for row in rows:
        sheet.append(["".join(filter(str.isprintable, cell)).lstrip("=") for cell in row])
    book.save(file)


def import_on_page(file: Path, env: dict[str, str]) -> dict[str, Usage]:
    steps = {}
    with open_page(env) as (page, app):
        with measuring(app) as steps["page: import"]:
            page.locator("input[type=file]").set_input_files(file)
            wait_for(page, "Choose the column of the questions")
            for field, column, shown in [
                ("Question", "Description", "With an expected answer: 0."),
                ("Expected", "Reply", "Subject, Status."),
            ]:
                click(page, page.get_by_role("combobox", name=field))
                page.get_by_role("option", name=column).click()
                wait_for(page, shown)
            click(page, "Save and split")
            wait_for(page, "It is ready to run")
        with measuring(app) as steps["page: the estimate"]:
            choose(page, "3 Run")
            wait_for(page, "Start the run")
    return steps


def measure_tickets(items: list[dict], out: Path) -> None:
    """The command is capped at one call, so it imports, stores and writes an empty report."""
    options = "--question-column Description --expected-column Reply --modes off --max-calls 1"
    with FakeModel() as model, FakeProvider("tavily") as tavily:
        env = tavily.env | {"OPENAI_BASE_URL": model.base_url, "FOOTNOTE_MODEL": "writer"}
        for suffix in ("csv", "xlsx"):
            sizes = []
            for count in (500, 5000):
                write_tickets(items, count, file := out.resolve() / f"tickets-{count}.{suffix}")
                command = run_command(file, options, out / file.stem, env)
                sizes.append({"command": command, **import_on_page(file, env)})
            print_ratios(f"{suffix}: 500 tickets to 5,000", *sizes)


def run_on_page(file: Path, env: dict[str, str]) -> dict[str, Usage]:
    steps = {}
    with open_page(env) as (page, app):
        page.locator("input[type=file]").set_input_files(file)
        click(page, "Save the set")
        wait_for(page, "It is ready to run")
        choose(page, "3 Run")
        wait_for(page, "Start the run")
        with measuring(app) as steps["page"]:
            click(page, "Start the run")
            wait_for(page, "Complete: ")
        with measuring(app) as steps["the report"]:
            click(page, "Open the report")
            wait_for(page, "Download the report")
        with measuring(app) as steps["the review"]:
            choose(page, "4 Review")
            wait_for(page, "Left to score")
        with measuring(app) as steps["ten scores"]:
            for _ in range(10):
                click(page, "It is right")
                click(page, page.get_by_role("button", name="Next", disabled=False))
                expect(page.get_by_role("button", name="Next")).to_be_disabled()
        expand(page, "Score in a spreadsheet")
        with measuring(app) as steps["review.xlsx"], page.expect_download():
            click(page, "review.xlsx")
        with measuring(app) as steps["the grid"]:
            choose(page, "Question by question")
            wait_for(page, "Click a row")
    return steps


def measure_judged(items: list[dict], out: Path, slowness: float) -> None:
    """The floor is the sum of the upstream waits, shared among the answers that run at once."""
    sizes: dict[int, dict[str, Usage]] = {20: {}, 200: {}}
    for (count, steps), door in product(sizes.items(), ("command", "page")):
        # Every second question has no expected answer, so that the judge reads its sources.
        questions = [
            {"question": item["question"], "expected": item["answers"] * (n % 2)}
            for n, item in enumerate(islice(cycle(items), count))
        ]
        with FakeModel(MODEL_S * slowness) as model, serve_results(items) as tavily:
            model.reply, tavily.delay_s = reply, SEARCH_S * slowness
            env = tavily.env | {"OPENAI_BASE_URL": model.base_url, "FOOTNOTE_MODEL": "writer"}
            if door == "command":
                steps[door] = evaluate(questions, "off,fast", out / str(count), env)
            else:
                steps |= run_on_page(write_set(questions, out), env)
            waits_s = len(model.bodies) * model.delay_s + len(tavily.queries) * tavily.delay_s
        if floor_s := waits_s / ANSWERS_AT_ONCE:
            ratio = steps[door]["s"] / floor_s
            print(f"{door}, {count} questions: {ratio:.2f} x the floor of {floor_s:.0f} s")
    print_ratios("20 questions to 200", *sizes.values())


def serve_results(items: list[dict]) -> FakeProvider:
    results = {letters(item["question"]): item["results"] for item in items}

    def hits(query: str) -> list[dict]:
        # Loopback addresses, so that no page is ever asked of its real site.
        found = results.get(letters(query), [])
        return [hit | {"url": f"{tavily.url}/page/{rank}"} for rank, hit in enumerate(found)]

    tavily = FakeProvider("tavily", hits)
    return tavily


def reply(body: dict) -> str:
    is_judging = "You score" in body["messages"][0]["content"]
    return '{"correct": true}' if is_judging else "The bridge is 41 km long [1]."


def measure_scaling(out: Path) -> None:
    sizes = {}
    pages = [
        hit | {"text": f"{hit['text']} Ferry {n} ran until then. " * 30}
        for n, hit in enumerate(BRIDGE)
    ]
    for count in (200, 2000):
        questions = [
            {"question": f"How long is bridge {n}?", "expected": "41 km", "category": f"c{n % 5}"}
            for n in range(count)
        ]
        with FakeModel() as model, FakeProvider("tavily", pages) as tavily:
            model.reply = reply
            env = tavily.env | {"OPENAI_BASE_URL": model.base_url, "FOOTNOTE_MODEL": "writer"}
            sizes[count] = evaluate(questions, "off,fast", out / str(count), env)
    print_ratios("200 questions to 2,000", *({"command": usage} for usage in sizes.values()))


def run_web_qa(items: list[dict], out: Path) -> None:
    questions = [{"question": item["question"], "expected": item["answers"]} for item in items]
    with serve_results(items) as tavily:
        evaluate(questions, "box,fast", out, tavily.env)
    with (out / "results.jsonl").open(encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    print(Counter((row["mode"], row["outcome"]) for row in rows))
    gold = {letters(item["question"]): item["answers"] for item in items}
    reached = Counter(
        row["mode"]
        for row in rows
        if any(
            answer.casefold() in source["content"].casefold()
            for answer in gold[letters(row["question"])]
            for source in row["sources"]
        )
    )
    print(f"The gold answer was in the context, of {len(items)} questions: {dict(reached)}")


def letters(text: str) -> str:
    """A question and the query that is made of it have their first letters in common."""
    return "".join(filter(str.isalnum, fold(text)))[:120]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--out", type=Path, help="where to keep the reports")
    parser.add_argument("--tickets", action="store_true")
    parser.add_argument("--judged", action="store_true")
    parser.add_argument("--slowness", type=float, default=1, help="a factor for the upstream waits")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (out := arguments.out or Path(scratch)).mkdir(parents=True, exist_ok=True)
        if not arguments.file:
            measure_scaling(out)
        elif arguments.tickets:
            measure_tickets(load_questions(arguments.file), out)
        elif arguments.judged:
            measure_judged(load_questions(arguments.file), out, arguments.slowness)
        else:
            run_web_qa(load_questions(arguments.file), out)
