"""A server's runtime: on the settings in force, and warmed up before its first question."""

import contextlib
import gc
import threading
import time
from functools import cache

from services.common.errors import UsageError
from services.common.threads.pools import BACKGROUND
from services.llm.connecting import connect
from services.llm.endpoints import find_endpoint, price_call
from services.runtime import Runtime, replacing, shared_runtime
from services.settings import load_settings

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_FIRST_PAGE_S = 3
_SHOWING_S = 0.3  # for the browser, which still has to fetch and draw that page's parts
_warmed: Runtime | None = None
may_warm_up = threading.Event()  # the app clears it until its first page is drawn
may_warm_up.set()


@cache  # once: what is frozen later could be garbage
def _freeze_libraries() -> None:
    """Keep the garbage collector off the libraries: a pass over them stalls every visitor."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def current_runtime() -> Runtime:
    """Return a server's runtime, on the settings in force, so that a change needs no restart."""
    global _warmed
    settings = load_settings()
    with replacing:
        if (runtime := shared_runtime(settings)) is not _warmed:
            _warmed = runtime
            BACKGROUND.start(warm_up, runtime)
        return runtime


def wait_for_first_page() -> None:
    """Hold up background work that loads libraries, since that would slow the first page down."""
    if not may_warm_up.is_set() and may_warm_up.wait(_FIRST_PAGE_S):
        time.sleep(_SHOWING_S)


def warm_up(runtime: Runtime) -> None:
    """Load what the first question would otherwise wait for. Blocks until that is done."""
    wait_for_first_page()
    settings = runtime.settings
    if settings.has_model:
        with contextlib.suppress(UsageError):  # the first question reports it
            client = connect(find_endpoint(settings), settings.model_timeout_s)
            client.chat.completions  # noqa: B018  (loads on first use)
        price_call(settings, settings.model, 0, 0)
    runtime.db.find_fault(thorough=True)
    runtime.retrieval("warm-up").warm_up()
    runtime.reader.warm_up()
    _freeze_libraries()
