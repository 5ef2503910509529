"""The chat page: its start, its first word, its processor time, and a crowd of sessions.

    python -m benchmarks.page DATA/web-qa-en-later.jsonl.gz [--against CHECKOUT]

With `--against`, another checkout, such as an earlier release, takes its turns in the same run.
"""

import argparse
import contextlib
import shutil
import socket
import time
from collections import defaultdict
from pathlib import Path

import numpy
from playwright.sync_api import expect, sync_playwright

from benchmarks import upstream
from benchmarks.asking import THIS_CHECKOUT, as_new, ask, at_once, environment
from benchmarks.session import Session
from tests.fakes.app import App
from tests.fakes.browser import finished, send, settle

SESSIONS = 30
_HAS_BOX = "document.querySelector('[data-testid=stChatInputTextArea]:enabled')"
# Runs in the page, so that the time is from the key to the frame that shows the word.
_WATCH = """() => {
    window.firstWord = new Promise(resolve => {
        let pressed
        document.addEventListener('keydown', () => pressed = performance.now(), true)
        new MutationObserver(() => {
            if (document.querySelector('.answer.live .prose p')?.textContent)
                requestAnimationFrame(() => resolve((performance.now() - pressed) / 1000))
        }).observe(document.body, {subtree: true, childList: true})
    })
}"""


class ServedApp(App):
    """It counts as up once it listens, as for a browser. A health check would load the API."""

    def __init__(self, env, checkout):
        variables = environment(env, checkout)
        super().__init__(env=variables, cwd=variables["FOOTNOTE_DATA_DIR"])

    def _is_up(self):
        assert self.process.poll() is None, self.log
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.url.rpartition(":")[2]))) == 0

    def processor_s(self):
        return sum(self.process.cpu_times()[:2])


def measure_start(app, page, question, samples):
    """The first word is timed too, so that a start gains nothing by putting work off."""
    page.goto("about:blank")
    app.kill()
    started = time.perf_counter()
    app.start()
    samples["the command to an open port"].append(time.perf_counter() - started)
    page.goto(app.url)
    page.wait_for_function(_HAS_BOX)  # at each frame; a locator would look only twice a second
    samples["the command to a usable chat"].append(time.perf_counter() - started)
    samples["processor time, until then"].append(app.processor_s())
    ask_on_page(page, question)
    samples["the command to a first word"].append(time.perf_counter() - started)


def measure_turn(app, page, question, count, samples):
    """Processor time is the server's, from the key until the suggestions are drawn."""
    before_s = app.processor_s()
    on_page_s = ask_on_page(page, question)
    finished(page, count)
    expect(page.locator(".st-key-suggestions button")).to_have_count(3)
    settle(page)
    between_s = app.processor_s()
    by_api_s = ask(app, question, as_new(question)).first_word_s
    samples["first word, Chromium after the API"].append(on_page_s - by_api_s)
    samples["processor time, on the page"].append(between_s - before_s)
    samples["processor time, by the API"].append(app.processor_s() - between_s)


def measure_crowd(app, crowd):
    """Return the P95 of the first word in a crowd, and for one session at a time."""
    alone = []
    for question in crowd[::6]:
        with Session(app) as session:
            alone.append(session.ask(as_new(question)))
    with contextlib.ExitStack() as stack:
        pairs = [(stack.enter_context(Session(app)), question) for question in crowd]
        together = at_once(lambda pair: pair[0].ask(as_new(pair[1])), pairs)
    return numpy.percentile(together, 95), numpy.percentile(alone, 95)


def ask_on_page(page, question):
    """Return the seconds from the key to the first word."""
    page.evaluate(_WATCH)
    send(page, as_new(question))
    return page.evaluate("window.firstWord")


def measure_in_chromium(apps, questions, starts, turns):
    samples = [defaultdict(list) for _ in apps]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        trials = [(app, browser.new_page(), each) for app, each in zip(apps, samples, strict=True)]
        for app, page, _ in trials:  # fills the browser's cache, and Python's
            page.goto(app.url)
            ask_on_page(page, questions[-1])
            finished(page, 1)
        for question in questions[:starts]:
            for app, page, each in trials:
                measure_start(app, page, question, each)
                finished(page, 1)
        for app in apps:
            ask(app, questions[-1], as_new(questions[-1]))
        for count, question in enumerate(questions[:turns], 2):
            for app, page, each in trials:
                measure_turn(app, page, question, count, each)
    print(f"{'median ms':36}{'this':>8}" + f"{'other':>8}{'ratio':>8}" * (len(apps) > 1))
    for trial in samples[0]:
        ours, *theirs = (1000 * numpy.median(each[trial]) for each in samples)
        print(f"{trial:36}{ours:8.0f}", *(f"{ms:7.0f}{ours / ms:8.2f}" for ms in theirs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--turns", type=int, default=9, choices=range(10))  # a page shows ten
    parser.add_argument("--crowds", type=int, default=3)
    options = parser.parse_args()
    questions = upstream.load_questions(options.data)
    checkouts = [THIS_CHECKOUT, *filter(None, [options.against])]
    with upstream.upstream(options.data) as env, contextlib.ExitStack() as stack:
        apps = [stack.enter_context(ServedApp(env, each.resolve())) for each in checkouts]
        measure_in_chromium(apps, questions, options.starts, options.turns)
        for number in range(options.crowds):
            for label, app in zip(("this", "other"), apps, strict=False):
                crowd_s, one_s = measure_crowd(app, questions[number * SESSIONS :][:SESSIONS])
                print(
                    f"P95 of {SESSIONS} sessions / of one, {label:6}{crowd_s / one_s:5.2f} "
                    f"({crowd_s:.2f} s, {one_s:.2f} s)"
                )


if __name__ == "__main__":
    main()
