"""Races a call against its fallbacks, for searches and models alike."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import TypeVar

from services.common.failover import Attempt
from services.common.threads.pools import TASKS
from services.common.threads.stopping import Stop

A = TypeVar("A", bound=Attempt)


def race(attempts: Sequence[A], stop: Stop) -> list[A]:
    """Try the attempts in order, and start the next beside one that is slow.

    Returns those that succeeded, in order: the first to finish, and any that finished with it.
    All have ended by then, so each one's `fault` can be read.
    """
    waiting, running = list(attempts), dict[Future[None], A]()
    with Stop(stop, clock=attempts[0].breaker.state.clock) as racing:
        while (waiting or running) and not racing.is_over:
            hedge_in_s = _hedge_in_s(list(running.values())) if waiting else math.inf
            if hedge_in_s > 0:
                done = {
                    future: running.pop(future) for future in racing.wait_for(running, hedge_in_s)
                }
                for future in done:
                    future.result()
                if any(map(_ends_race, done.values())):
                    break
            elif (attempt := waiting.pop(0)).begin():
                running[TASKS.submit(attempt.run, racing, stop)] = attempt
            elif _ends_race(attempt):
                break
            for attempt in running.values():
                attempt.is_last_left = not waiting and len(running) == 1
    wait(running)
    return [attempt for attempt in attempts if attempt.has_succeeded]


def _hedge_in_s(running: Sequence[Attempt]) -> float:
    return running[-1].hedge_delay_s() - running[-1].elapsed_s if running else 0


def _ends_race(attempt: Attempt) -> bool:
    return attempt.has_succeeded or bool(attempt.fault and attempt.is_final(attempt.fault))
