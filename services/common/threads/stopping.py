"""The one way to stop work, and the clock that its deadlines run on."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self


class Clock:
    """Real time. Tests pass one that moves only when they say so."""

    monotonic: Callable[[], float] = staticmethod(time.monotonic)
    time: Callable[[], float] = staticmethod(time.time)

    def wait(self, futures: Collection[Future[Any]], deadline: float) -> None:
        """Return when one of the futures is done, or at the deadline."""
        timeout_s = None if deadline == math.inf else max(0, deadline - time.monotonic())
        wait(futures, timeout_s, FIRST_COMPLETED)


CLOCK = Clock()


class Stop:
    """Tells work that nobody waits for it any more.

    Setting it sets its children too. Leaving its `with` block sets it, so a child ends all that
    was started under it, and no more.
    """

    def __init__(
        self, parent: "Stop | None" = None, timeout_s: float = math.inf, clock: Clock | None = None
    ) -> None:
        self._clock: Clock = clock or (parent._clock if parent else CLOCK)
        timeout_s = min(timeout_s, parent.left_s if parent else math.inf)
        self._deadline: float = self._clock.monotonic() + timeout_s
        self._signal: Future[None] = Future()
        self._callbacks: list[Callable[[], Any]] = []
        self._lock = threading.Lock()
        self._parent = parent
        if parent:
            parent.on_set(self.set)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.set()

    def set(self) -> None:
        with self._lock:
            if self.is_set():
                return
            self._signal.set_result(None)
            callbacks, self._callbacks = self._callbacks, []
        if self._parent:
            self._parent._forget(self.set)
        for callback in callbacks:
            callback()

    def is_set(self) -> bool:
        return self._signal.done()

    @property
    def left_s(self) -> float:
        """The time until the deadline."""
        return max(0, self._deadline - self._clock.monotonic())

    @property
    def is_over(self) -> bool:
        return self.is_set() or not self.left_s

    def check(self) -> float:
        """Return the time left, or raise TimeoutError if the work must end."""
        left_s = self.left_s
        if self.is_set() or not left_s:
            raise TimeoutError
        return left_s

    def wait(self, seconds: float = math.inf) -> bool:
        """Sleep, but no longer than the work lasts. Tell whether it is over."""
        self.wait_for((), seconds)
        return self.is_over

    def wait_for(
        self, futures: Collection[Future[Any]], timeout_s: float = math.inf
    ) -> list[Future[Any]]:
        """Wait for the first of the futures as long as the work lasts. Return those now done."""
        until = min(self._deadline, self._clock.monotonic() + timeout_s)
        self._clock.wait([self._signal, *futures], until)
        return [future for future in futures if future.done()]

    def on_set(self, callback: Callable[[], Any]) -> None:
        """Call this when the stop is set, or now if it is. It must be quick."""
        with self._lock:
            if not self.is_set():
                self._callbacks.append(callback)
                return
        callback()

    def _forget(self, callback: Callable[[], Any]) -> None:
        with self._lock, contextlib.suppress(ValueError):
            self._callbacks.remove(callback)
