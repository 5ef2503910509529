"""Failover for searches and models alike: a circuit breaker, and an attempt behind it."""

import json
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from services.common.errors import FootnoteError
from services.common.state import State
from services.common.threads.stopping import Stop

Position = Literal["closed", "open", "half-open"]
_MEMORY_S = 86400
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Breaker:
    """A `lasting` fault opens it at once, and any other after `max_failures` in a row.

    After `wait_s` it is half-open, and lets a single call through as a probe.
    """

    name: str
    state: State
    wait_s: float
    max_failures: int
    lasting: Set[str]
    blameless: Set[str]  # faults that are no proof that the service is down
    is_read_only: bool = False

    def look(self) -> tuple[Position, FootnoteError | None]:
        """Return the position, and the fault that opened the breaker."""
        if not (saved := self.state.get(f"open:{self.name}")):
            return "closed", None
        until, text, text_zh, code = json.loads(saved)
        position: Position = "open" if self.state.clock.time() < until else "half-open"
        return position, FootnoteError(text, text_zh, code=code)

    def enter(self) -> bool:
        """Tell whether this call is the probe. Raise the last fault if it may not be made."""
        position, fault = self.look()
        if not fault or (position == "half-open" and self.is_read_only):
            return False
        probe = f"probe:{self.name}"
        if position == "open" or not self.state.put(probe, 1, self.wait_s, if_new=True):
            raise fault
        return True

    def record(self, fault: FootnoteError | None, *, is_probe: bool = False) -> None:
        if self.is_read_only:
            return
        if not fault:
            self.state.delete(f"open:{self.name}", f"failures:{self.name}")
        elif fault.code not in self.blameless:
            failures = self.state.count(f"failures:{self.name}", 1, _MEMORY_S)
            if is_probe or fault.code in self.lasting or failures >= self.max_failures:
                until = self.state.clock.time() + self.wait_s
                saved = json.dumps([until, fault.text, fault.text_zh, fault.code])
                self.state.put(f"open:{self.name}", saved, self.wait_s + _MEMORY_S)
                log.info("The breaker of %s is open: %s", self.name, fault.code)

    def release_probe(self) -> None:
        self.state.delete(f"probe:{self.name}")


class Attempt(ABC):
    """One service's try at a request. It is used once, and keeps its own result or `fault`."""

    def __init__(self, breaker: Breaker) -> None:
        self.breaker, self._clock = breaker, breaker.state.clock
        self.started_at = math.inf
        self.fault: FootnoteError | None = None
        self.has_succeeded = self.is_probe = False
        self.is_last_left = False  # no other attempt is running or still to come
        self.counts = True  # False when the outcome says nothing about the service

    def prepare(self) -> None:
        """Raise a FootnoteError if the service is to be skipped."""
        self.is_probe = self.breaker.enter()

    @abstractmethod
    def send(self, stop: Stop) -> None:
        """Make the call, or raise a FootnoteError. Return promptly once `stop` is over."""

    @abstractmethod
    def hedge_delay_s(self) -> float:
        """Return how long after `started_at` the next attempt starts beside this one."""

    @abstractmethod
    def is_final(self, fault: FootnoteError) -> bool:
        """Tell whether this fault ends the race, because the caller has to deal with it."""

    def record(self) -> None:
        self.breaker.record(self.fault, is_probe=self.is_probe)

    @property
    def elapsed_s(self) -> float:
        return self._clock.monotonic() - self.started_at

    def run_alone(self, asker: Stop) -> bool:
        """Try in this thread, with no fallback to race against. Tell whether it succeeded."""
        self.is_last_left = True
        with Stop(asker, clock=self._clock) as stop:
            if not stop.is_over and self.begin():
                self.run(stop, asker)
        return self.has_succeeded

    def begin(self) -> bool:
        try:
            self.prepare()
        except FootnoteError as fault:
            self.fault = fault
            if self.is_probe:
                self.breaker.release_probe()
            return False
        self.started_at = self._clock.monotonic()
        return True

    def run(self, stop: Stop, asker: Stop) -> None:
        try:
            self.send(stop)
            self.has_succeeded = True
        except FootnoteError as fault:
            self.fault = fault
        finally:
            if self.counts and (self.has_succeeded or (self.fault and not asker.is_set())):
                self.record()
            if self.is_probe:
                self.breaker.release_probe()
