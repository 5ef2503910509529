"""Time to the first word on the chat page: in Chromium against the API, and under a crowd.

python -m benchmarks.page DATA/web-qa-en-later.jsonl.gz
"""

import argparse
import contextlib
import shutil
import statistics
from pathlib import Path

import numpy
from playwright.sync_api import sync_playwright

from benchmarks import upstream
from benchmarks.asking import as_new, ask, at_once, start
from benchmarks.session import Session
from tests.fakes.browser import finished, send

SESSIONS = 30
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


def measure_chromium(app, questions):
    gaps_s = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        page = browser.new_page()
        page.goto(app.url)
        for count, question in enumerate(questions, 1):
            page.evaluate(_WATCH)
            send(page, as_new(question))
            on_page_s = page.evaluate("window.firstWord")
            finished(page, count)
            gaps_s.append(on_page_s - ask(app, question, as_new(question)).first_word_s)
    print(
        f"Chromium after the API, median of {len(gaps_s)}: {1000 * statistics.median(gaps_s):.0f} "
        f"ms"
    )


def measure_sessions(app, crowds):
    alone, together = [], []
    for crowd in crowds:
        for question in crowd[::6]:
            with Session(app) as session:
                alone.append(session.ask(as_new(question)))
        with contextlib.ExitStack() as stack:
            pairs = [(stack.enter_context(Session(app)), question) for question in crowd]
            together += at_once(lambda pair: pair[0].ask(as_new(pair[1])), pairs)
    one_s, crowd_s = (numpy.percentile(times, 95) for times in (alone, together))
    print(
        f"P95 of {SESSIONS} sessions / of one: {crowd_s / one_s:.2f} ({crowd_s:.2f} s, "
        f"{one_s:.2f} s)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--crowds", type=int, default=3)
    parser.add_argument("--turns", type=int, default=9)
    options = parser.parse_args()
    questions = upstream.load_questions(options.data)
    with upstream.upstream(options.data) as env, start(env, server=("serve", "--no-open")) as app:
        ask(app, questions[-1], as_new(questions[-1]))
        if options.turns:
            measure_chromium(app, questions[: options.turns])
        if options.crowds:
            measure_sessions(
                app, [questions[n * SESSIONS :][:SESSIONS] for n in range(options.crowds)]
            )


if __name__ == "__main__":
    main()
