"""A clock that stands still until a test moves it, so that a busy machine decides nothing."""

import threading
import time
import weakref
from concurrent.futures import FIRST_COMPLETED, Future, wait

from services.common.threads import pools
from services.common.threads.stopping import Clock

_clocks = weakref.WeakSet()


class FakeClock(Clock):
    def __init__(self, step_s=0):
        """With `step_s`, it also moves on by that much each time that it is read."""
        self._step_s = step_s
        self._now, self._started_at = 0.0, time.time()
        self._tick = Future()
        self._lock = threading.Lock()
        self.alarms = []  # the moments that threads are waiting for
        _clocks.add(self)

    def monotonic(self):
        self._now += self._step_s
        return self._now

    def time(self):
        return self._started_at + self._now

    def advance(self, seconds):
        with self._lock:
            self._now += seconds
            tick, self._tick = self._tick, Future()
        tick.set_result(None)

    def wait(self, futures, deadline):
        self.alarms.append(deadline)
        while not any(future.done() for future in futures):
            with self._lock:
                if self._now >= deadline:
                    break
                tick = self._tick
            wait([*futures, tick], return_when=FIRST_COMPLETED)
        self.alarms.remove(deadline)


def run_out_clocks():
    """Let every deadline pass, or work that a test left waiting would stay in its pool for good."""
    while _clocks:
        _clocks.pop().advance(86400)


def wait_for_pools(*names):
    """Wait until the work in these pools has ended, one pool after another."""
    for name in names:
        assert getattr(pools, name).wait_until_idle(60), name
