"""One question in several modes at once. A visitor's last comparison outlasts a refresh."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache

from services.chat.live import LiveAnswer
from services.errors import UsageError
from services.locales import phrase
from services.retrieval import Policy
from services.runtime import Runtime
from services.threads import Stop

_comparisons: LRUCache[str, list[LiveAnswer]] = LRUCache(100)
_lock = threading.Lock()


def start_comparison(
    runtime: Runtime, visitor: str, question: str, modes: Sequence[str], policy: Policy
) -> None:
    if not 2 <= len(modes) <= 3:
        raise UsageError(phrase("Choose two or three modes."))
    ctx = runtime.context(f"visitor:{visitor}", policy)  # shared, so it counts as one question
    answers = [LiveAnswer(question, mode, replace(ctx, stop=Stop())) for mode in modes]
    for earlier in last_comparison(visitor):
        earlier.stop()
    with _lock:
        _comparisons[visitor] = [answer.start() for answer in answers]


def last_comparison(visitor: str) -> list[LiveAnswer]:
    with _lock:
        return _comparisons.get(visitor, [])
