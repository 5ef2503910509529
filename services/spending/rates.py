"""How often one visitor may ask, and one API key may call."""

import math
import threading
from collections.abc import Callable

from services.common.errors import RateLimitError
from services.common.locales import phrase
from services.common.state import State
from services.settings import Settings
from services.spending.ledger import caller_label


def admit(caller: str, settings: Settings, state: State) -> None:
    if caller.startswith("visitor:"):
        limit, window_s = settings.user_questions_per_minute, 60
        words = phrase("You may ask {limit} questions a minute. Try again in {wait_s} s.")
    elif caller.startswith("key:"):
        limit, window_s = settings.key_requests_per_second, 1
        words = phrase(
            "The limit of {limit} set by FOOTNOTE_KEY_REQUESTS_PER_SECOND is reached; try "
            "again in {wait_s} s."
        )
    else:
        return
    admitted, wait_s = state.book(f"caller:{caller_label(caller, 32)}", limit, window_s)
    if not admitted:
        wait_s = math.ceil(wait_s)
        raise RateLimitError(words.fill(limit=limit, wait_s=wait_s), retry_after_s=wait_s)


def once(count: Callable[[], None]) -> Callable[[], None]:
    """Let the copies of a context, as in a comparison, count as one question."""
    lock, is_counted = threading.Lock(), False

    def count_once() -> None:
        nonlocal is_counted
        with lock:
            if not is_counted:
                count()
                is_counted = True

    return count_once
