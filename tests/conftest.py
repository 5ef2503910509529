"""The fixtures. To test a page, see `fakes/page.py` (its logic) and `fakes/browser.py`."""

import contextlib
import logging
import os
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

import services
from services import runtime
from services.access import visitor
from services.answering.context import History
from services.answering.run import get_answer
from services.chat import comparing
from services.operations.alerts import start_watcher
from services.runtime import Policy
from services.settings import is_setting, load_settings
from services.setup.oddities import announce_oddities
from tests.fakes.app import App, SharedApp
from tests.fakes.clock import run_out_clocks
from tests.fakes.model import FakeModel
from tests.fakes.providers import FakeProvider
from tests.fakes.server import Server

ROOT = Path(__file__).parent.parent
PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"]
WINDOW = {"viewport": {"width": 1280, "height": 1000}, "locale": "en-US"}

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    """Send the tests of the shared app to one worker, so that it starts only once."""
    for item in items:
        if "shared_app" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("shared_app"))


def require(found, what):
    """Skip a test that lacks a program, except in CI, where everything must run."""
    if not found:
        (pytest.fail if os.getenv("CI") else pytest.skip)(f"needs {what}")
    return found


@pytest.fixture(autouse=True)
def env(tmp_path, monkeypatch):
    """An empty working folder and no settings but the manual. Call it to set variables."""

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    for name in [*filter(is_setting, os.environ), *PROXIES, *map(str.lower, PROXIES)]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    set_variables(FOOTNOTE_PROVIDERS="folder", FOOTNOTE_DATA_DIR=tmp_path / "data", PYTHONPATH=ROOT)
    return set_variables


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch):
    """Undo what a test leaves behind in the process, so that none depends on an earlier one."""
    log = logging.getLogger("services")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    yield
    run_out_clocks()
    log.setLevel(logging.NOTSET)
    announce_oddities.cache_clear()
    # These are kept by a visitor's name or address, which the next test may use too.
    comparing._unsaved.clear()
    visitor._unstored.clear()
    visitor._wrong_guesses.clear()
    if start_watcher.cache_info().currsize:
        start_watcher().stop.set()
        start_watcher.cache_clear()
    if runtime._current:  # it would hand its parts to the next one
        runtime._current.close()
        runtime._current = None


@pytest.fixture
def cleanup():
    """Enters a context manager for the length of the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def model(env, cleanup):
    fake = cleanup(FakeModel())
    env(OPENAI_BASE_URL=fake.base_url, OPENAI_API_KEY="model-secret-key", FOOTNOTE_MODEL="writer")
    return fake


@pytest.fixture
def add_provider(env, cleanup):
    """Starts a provider, and puts it at the end of the failover order."""
    names = []

    def add(name, **options):
        fake = cleanup(FakeProvider(name, **options))
        names.append(name)
        env(**fake.env, FOOTNOTE_PROVIDERS=",".join(names), FOOTNOTE_RETRY_WAIT_S=0.01)
        return fake

    return add


@pytest.fixture
def tavily(add_provider):
    return add_provider("tavily")


@pytest.fixture
def site(env, cleanup):
    """A web site that Footnote may read. Fill its `routes`."""
    env(FOOTNOTE_ALLOW_HOSTS="127.0.0.1")
    return cleanup(Server())


@pytest.fixture
def start_app(cleanup):
    """Starts an app for this test alone. That takes seconds, so prefer `shared_app`."""
    return lambda **options: cleanup(App(**options))


@pytest.fixture(scope="session")
def _start_shared_app(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield cache(lambda: stack.enter_context(SharedApp(tmp_path_factory.mktemp("app"))))


@pytest.fixture
def shared_app(env, _start_shared_app):
    """Returns the running app, on the settings of the moment. A traceback fails the test."""
    app = _start_shared_app()
    logged = len(app.log)
    yield app.take_settings
    assert "Traceback" not in app.log[logged:]


@pytest.fixture(scope="session")
def chromium():
    names = ["chromium", "chromium-browser", "google-chrome", "chrome", "msedge"]
    return require(next(filter(None, map(shutil.which, names)), None), "Chromium on PATH")


@pytest.fixture(scope="module")  # no longer: Playwright's event loop would block asyncio.run
def browser(chromium):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        # Without a graphics card, emulating one costs more than the pages do.
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="module")
def _warm_tab(browser):
    """One tab for a module's tests, since a new one must load and compile all of Streamlit."""
    return browser.new_context(**WINDOW).new_page()


@pytest.fixture
def visit(browser, _warm_tab, cleanup):
    """Opens a URL as a new visitor. Options go to Playwright's new_context."""
    unused = [_warm_tab]

    def open_page(url, **options):
        if unused and not options:
            page = unused.pop()
        else:
            page = cleanup(browser.new_context(**WINDOW | options)).new_page()
        page.goto(url)
        return page

    yield open_page
    _warm_tab.goto("about:blank")
    _warm_tab.context.clear_cookies()
    _warm_tab.set_viewport_size(WINDOW["viewport"])


@pytest.fixture
def ask():
    """The front door, with a default question. Options replace fields of the run's context."""

    def answer(question="How long is the Strait Bridge?", mode="fast", after=(), **fields):
        if not fields:
            return services.ask(question, mode, after)
        policy = Policy(waits_for_documents=True)
        ctx = runtime.shared_runtime(load_settings()).context("cli", policy)
        return get_answer(question, mode, replace(ctx, history=History(after), **fields))

    return answer
