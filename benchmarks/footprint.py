"""The app's memory when idle and over 3,000 questions, and the cost of redrawing a long chat.

python -m benchmarks.footprint DATA/web-qa-en.jsonl.gz
"""

import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import requests
from playwright.sync_api import sync_playwright
from streamlit.testing.v1 import AppTest

from benchmarks.upstream import upstream
from services.chat.session import Chat
from services.records import Filters
from services.runtime import Policy
from services.runtime.current import current_runtime
from tests.fakes.app import App


def memory(app):
    workers = [each.memory_info().rss >> 20 for each in app.process.children(recursive=True)]
    return f"{app.process.memory_info().rss >> 20} MB, and workers of {workers} MB"


def measure_memory():
    def ask(number):
        question = f"How long is the bridge #{number}" + " fetch" * (number % 50 == 0)
        answer = requests.post(f"{app.url}/v1/ask", json={"question": question}).json()
        assert answer["status"] == "complete", answer["notices"]

    with App() as app, sync_playwright() as playwright, ThreadPoolExecutor(4) as pool:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(app.url)
        page.locator(".st-key-examples button").first.click()
        page.locator(".answer.done").wait_for()
        time.sleep(5)
        print(f"idle after one answer in a browser  {memory(app)}")
        for start in range(0, 3000, 1000):
            list(pool.map(ask, range(start, start + 1000)))
            print(f"after {start + 1000:5} more questions          {memory(app)}")


def measure_reruns():
    pages = {}
    for turns in (10, 100):
        page = pages[turns] = AppTest.from_string(
            "import app; app.main()", default_timeout=60
        ).run()
        chat = Chat(
            current_runtime(), page.session_state["visitor"].id, page.session_state["conversation"]
        )
        for number in range(turns):
            chat.ask(f"bridge {number}", "fast", Filters(), Policy()).done.wait()
    seconds = {turns: [] for turns in pages}
    for _ in range(15):
        for turns, page in pages.items():
            started = time.perf_counter()
            assert len(page.run().feedback) == 10
            seconds[turns].append(time.perf_counter() - started)
    short, long = map(statistics.median, seconds.values())
    print(f"rerun of 100 turns / of 10          {long / short:.2f} ({long:.3f} s, {short:.3f} s)")


if __name__ == "__main__":
    with upstream(sys.argv[1], slowness=0) as env:
        os.environ.update(env)
        measure_memory()
        measure_reruns()
