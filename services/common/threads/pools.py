"""Every thread that Footnote starts belongs to one of these pools.

The threads are daemons: at exit, Python would wait for a ThreadPoolExecutor, and so for a provider
that hangs.
"""

import logging
import math
import queue
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from services.common.errors import BusyError, FootnoteError
from services.common.threads.stopping import Stop

T = TypeVar("T")
_IDLE_S = 60
_EXPECTED = (FootnoteError, TimeoutError)
log = logging.getLogger(__name__)


class Pool:
    """Starts threads as they are needed, up to `size`, and logs unexpected exceptions."""

    def __init__(self, name: str, size: int, *, may_queue: bool = True) -> None:
        self._name, self._size, self._may_queue = name, size, may_queue
        self._queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._threads = self.unfinished = 0
        lock = threading.Lock()
        self._has_work, self._is_idle = threading.Condition(lock), threading.Condition(lock)

    def submit(self, function: Callable[..., T], *args: Any, **options: Any) -> Future[T]:
        """Add work that the caller may wait for."""
        return self._add(partial(function, *args, **options))

    def start(self, function: Callable[..., object], *args: Any) -> None:
        """Add work that nobody waits for. Whatever it raises is logged."""

        def run() -> None:
            try:
                function(*args)
            except _EXPECTED as error:
                log.warning("Work in the pool %s failed. %s", self._name, error)

        self._add(run)

    def wait_until_idle(self, timeout_s: float) -> bool:
        with self._is_idle:
            return self._is_idle.wait_for(lambda: not self.unfinished, timeout_s)

    def _add(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._has_work:
            if not self._may_queue and self.unfinished >= self._size:
                raise BusyError
            self._queue.append((work, future))
            self.unfinished += 1
            self._has_work.notify()
            needs_thread = self._threads < min(self.unfinished, self._size)
            self._threads += needs_thread
        if needs_thread:
            threading.Thread(target=self._serve, name=self._name, daemon=True).start()
        return future

    def _serve(self) -> None:
        while True:
            with self._has_work:
                if not self._has_work.wait_for(lambda: self._queue, _IDLE_S):
                    self._threads -= 1
                    return
                task = self._queue.popleft()
            self._run(*task)
            del task  # or an idle thread would keep its last result alive
            with self._is_idle:
                self.unfinished -= 1
                self._is_idle.notify_all()

    def _run(self, work: Callable[[], T], future: Future[T]) -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            if not isinstance(error, _EXPECTED):
                # Its text is left out, since that may hold a key or a question.
                place = traceback.extract_tb(error.__traceback__)[-1]
                kind = type(error).__name__
                log.error("%s in %s, line %s (%s)", kind, place.filename, place.lineno, self._name)
            future.set_exception(error)


BACKGROUND = Pool("background", 64)  # long jobs, such as a validation run or watching for alerts
ANSWERS = Pool("answer", 256)  # one thread for each answer; a larger crowd queues here
# All that an answer does side by side. Tasks wait for other tasks, so a queue could deadlock.
TASKS = Pool("task", 4096, may_queue=False)
WRITES = Pool("write", 1)  # database writes, in order


def relay(
    producers: Iterable[Callable[[], Iterable[T]]], stop: Stop, silence_s: float = math.inf
) -> Iterator[T]:
    """Run generators side by side, and yield their items until all have ended or `stop` is set.

    Raises what a producer raises, and TimeoutError after `silence_s` without an item.
    """
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()  # items, and each producer's future

    def produce(producer: Callable[[], Iterable[T]]) -> None:
        for item in () if listening.is_set() else producer():
            if listening.is_set():
                break
            inbox.put(item)

    with Stop(stop) as listening:
        listening.on_set(lambda: inbox.put(None))
        running = {TASKS.submit(produce, producer) for producer in producers}
        for future in running:
            future.add_done_callback(inbox.put)
        while running:
            try:
                item = inbox.get(timeout=None if silence_s == math.inf else silence_s)
            except queue.Empty:
                raise TimeoutError from None
            if stop.is_set():  # stopping may have made a producer fail, which is not an error
                return
            if isinstance(item, Future):
                running.remove(item)
                item.result()
            else:
                yield item
