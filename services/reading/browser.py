"""Runs a page's scripts in a headless Chromium that has no network of its own."""

import contextlib
import os
import shutil
import threading
from dataclasses import replace
from typing import Any

from services.common.threads.stopping import Stop
from services.reading.fetching import download, holding, is_allowed
from services.reading.formats.parsing import Document
from services.reading.problems import ReadError
from services.settings import Settings

_slots = threading.Semaphore(5)
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_NEEDED = ("document", "script", "xhr", "fetch")
_STEP_MS = 250
_QUIET_STEPS = 12  # give up on a page that requests and shows nothing for this long


def render(document: Document, settings: Settings, stop: Stop) -> Document:
    """Return the HTML document as it stands once its scripts have filled it."""
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        raise ReadError.because("browser", document.name) from None
    if not is_allowed(document.url, settings):  # a public page's script must not read the intranet
        settings = settings.model_copy(update={"allow_hosts": ()})
    try:
        with holding(_slots, stop), sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which(settings.browser) or settings.browser,
                args=_NO_NETWORK,
                chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
                timeout=stop.check() * 1000,
            )
            with contextlib.closing(browser):
                html = _load(browser.new_page(service_workers="block"), document, settings, stop)
    except Error:
        stop.check()
        raise ReadError.because("browser", document.name) from None
    return replace(document, content_type="text/html; charset=utf-8", body=html.encode())


def _load(page: Any, document: Document, settings: Settings, stop: Stop) -> str:
    from playwright.sync_api import TimeoutError as StepTimeoutError

    unsent, quiet_steps, shown = [document], 0, ""

    def answer(route: Any) -> None:
        nonlocal quiet_steps
        request = route.request
        if request.method == "GET" and request.resource_type in _NEEDED:
            with contextlib.suppress(ReadError, TimeoutError):
                reply = unsent.pop() if unsent else download(request.url, settings, stop)
                quiet_steps = 0
                return route.fulfill(body=reply.body, content_type=reply.content_type)
        return route.abort()

    page.context.route("**/*", answer)
    page.goto(document.url, wait_until="commit", timeout=stop.check() * 1000)
    # Short steps, so that a script that never yields cannot outlast the deadline.
    while quiet_steps < (2 if len(shown) > 40 else _QUIET_STEPS):
        stop.check()
        page.wait_for_timeout(_STEP_MS)
        with contextlib.suppress(StepTimeoutError):
            before, shown = shown, page.inner_text("html", timeout=2 * _STEP_MS)
            quiet_steps = quiet_steps + 1 if shown == before else 0
    return f"<html>{page.inner_html('html', timeout=stop.check() * 1000)}</html>"
