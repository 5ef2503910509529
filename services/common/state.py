"""Short-lived state: in this process, or in Redis while Redis answers."""

import bisect
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from cachetools import TLRUCache

from services.common.threads.stopping import CLOCK, Clock, Stop


class State:
    """Values, counters and moving windows, each with a lifetime. Every method is atomic.

    A state that may be shared takes only text and numbers as values.
    """

    is_shared = False

    def __init__(self, clock: Clock = CLOCK) -> None:
        self.clock = clock
        self._items: TLRUCache[str, tuple[Any, float]] = TLRUCache(
            50_000, ttu=lambda _key, item, now: now + item[1], timer=clock.monotonic
        )
        self._lock = threading.RLock()

    def get(self, key: str) -> Any:
        with self._lock:
            return self._peek(key, None)

    def put(self, key: str, value: Any, ttl_s: float, *, if_new: bool = False) -> bool:
        with self._lock:
            if if_new and key in self._items:
                return False
            self._items[key] = (value, ttl_s)
            return True

    def delete(self, *keys: str) -> None:
        with self._lock:
            for key in keys:
                self._items.pop(key, None)

    def clear(self) -> None:
        """Drop all that this process holds."""
        with self._lock:
            self._items.clear()

    def count(self, key: str, step: float, ttl_s: float, at_least: float = 0) -> float:
        """Raise a counter to `at_least`, add the step, and return it."""
        with self._lock:
            value = max(self._peek(key, 0), at_least) + step
            self._items[key] = (value, ttl_s)
            return value

    def book(
        self, key: str, limit: int, window_s: float, max_wait_s: float = 0, max_waiting: int = 1
    ) -> tuple[bool, float]:
        """Book the next free moment of a moving window. Return whether it did, and the wait.

        Booking ahead makes a queue that is fair and knows at once whether a turn comes in time.
        """
        with self._lock:
            now, times = self.clock.monotonic(), self._peek(key, [])
            wait_s = _wait_s(times, now, limit, window_s)
            waiting = len(times) - bisect.bisect(times, now)
            if wait_s > 0 and (wait_s > max_wait_s or waiting >= max_waiting):
                return False, wait_s
            bisect.insort(times, now + wait_s)
            self._items[key] = (times, times[-1] - now + window_s)
            return True, wait_s

    def wait_s(self, key: str, limit: int, window_s: float) -> float:
        """Return the time until a moving window of this process has room, without booking it."""
        with self._lock:
            return _wait_s(self._peek(key, []), self.clock.monotonic(), limit, window_s)

    def lock(self, key: str, stop: Stop) -> AbstractContextManager[None]:
        """Keep other instances out of a block. This process has single flights for that."""
        return nullcontext()

    def close(self) -> None:
        """Let go of what it holds outside this process."""

    def _peek(self, key: str, default: Any) -> Any:
        try:
            return self._items[key][0]
        except KeyError:
            return default


def _wait_s(times: list[float], now: float, limit: int, window_s: float) -> float:
    del times[: bisect.bisect(times, now - window_s)]
    return times[-limit] + window_s - now if len(times) >= limit else 0
