"""Processes that parse documents, so that a parse can be killed at its deadline.

loky starts them, because multiprocessing would run the main module again in each, and under
Streamlit that is the app. loky's executor is not used: killing one of its workers fails the work
of all the others.
"""

import contextlib
import faulthandler
import math
import os
import queue
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from services.common.threads.pools import ANSWERS, TASKS
from services.common.threads.stopping import Stop
from services.reading.formats.parsing import Document, parse
from services.reading.problems import ReadError
from services.records import Page

T = TypeVar("T")
_POLL_S = 0.05
_GROW_AFTER_S = 0.15  # a busy worker is usually free again long before a new one has started
_IDLE_S = 120
_GRACE_S = 1  # lets an ordinary page finish, since replacing its worker would cost more
_CROWD = 6  # answers under way at once, which are more than one core keeps up with
_TINY_BYTES = 20_000
_LARGE_BYTES = 2_000_000  # a worker would keep the memory that such a document took
_SAMPLE = Document("", "", "text/html", b"<html><body><p>Footnote</p></body></html>")


class Workers:
    """Starts up to `size` processes as they are needed. Idle ones exit, but for a warm one."""

    def __init__(self, size: int, *, keeps_warm: bool) -> None:
        self._size, self._keeps_warm = size, keeps_warm
        self._all: set[_Worker] = set()
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        self._first_in_line, self._starting = threading.Lock(), threading.Lock()

    @property
    def is_crowded(self) -> bool:
        return ANSWERS.unfinished >= _CROWD and bool(self._all)

    def parse(
        self, document: Document, stop: Stop, parser: Callable[[Document], Page] = parse
    ) -> Page:
        """Parse a document in a worker, or here if that is certain to be quick."""
        if parser is parse and _is_quick(document) and not (document.is_html and self.is_crowded):
            return parse(document)
        try:
            return self.run(partial(parser, document), stop, len(document.body))
        except ChildProcessError:
            raise ReadError.because("damaged", document.name) from None

    def run(self, work: Callable[[], T], stop: Stop, size_bytes: int = 0) -> T:
        """Raises TimeoutError if the stop comes first, and ChildProcessError if the worker dies."""
        worker = self._take(stop)
        try:
            return worker.run(work, stop)
        finally:
            if worker.is_usable and size_bytes < _LARGE_BYTES:
                self._idle.put(worker)
            else:
                self._end(worker)

    def prepare(self) -> None:
        """Start a worker if there is none, so that it is ready when a download ends."""
        if not self._all:
            self._grow()

    def _take(self, stop: Stop) -> "_Worker":
        self.prepare()
        grow_at = time.monotonic() + _GROW_AFTER_S
        with self._first_in_line:
            while True:
                stop.check()
                if time.monotonic() > grow_at and self._idle.empty():
                    self._grow()
                with contextlib.suppress(queue.Empty):
                    if (worker := self._idle.get(timeout=_POLL_S)).is_usable:
                        return worker
                    self._end(worker)

    def _grow(self) -> None:
        if (count := len(self._all)) < self._size and not self._starting.locked():
            TASKS.start(self._start, count)

    def _start(self, known: int) -> None:
        with self._starting:
            if len(self._all) <= known:  # else another thread has just started one
                is_warm = self._keeps_warm and not any(w.is_warm for w in list(self._all))
                try:
                    worker = _Worker(is_warm=is_warm, loads_parser=self._keeps_warm)
                except EOFError:
                    if threading.main_thread().is_alive():
                        raise
                    return  # the program is exiting, and has ended the worker
                self._all.add(worker)
                self._idle.put(worker)

    def _end(self, worker: "_Worker") -> None:
        worker.kill()
        self._all.discard(worker)


# Two pools, so that large files cannot take every process from the web pages.
PAGES = Workers(min(4, max(2, os.cpu_count() or 1)), keeps_warm=True)
FILES = Workers(2, keeps_warm=False)


def compute(work: Callable[[], T]) -> T:
    """Do quick, picklable work here, or on another core while many answers are under way."""
    if PAGES.is_crowded:
        with contextlib.suppress(ChildProcessError, TimeoutError):
            return PAGES.run(work, Stop(timeout_s=5))
    return work()


def warm_up() -> None:
    """Load the HTML parser, and wait until a worker is ready."""
    PAGES.prepare()
    parse(_SAMPLE)
    with contextlib.suppress(TimeoutError, ChildProcessError):
        PAGES.run(os.getpid, Stop(timeout_s=60))


def _is_quick(document: Document) -> bool:
    # Even 100 KB of HTML can take a minute, and spanning cells multiply a table's size.
    body = document.body
    is_tiny = len(body) < _TINY_BYTES and not re.search(rb"(?i)(col|row)span", body)
    return not document.is_pdf and (is_tiny or not document.is_html)


class _Worker:
    def __init__(self, *, is_warm: bool, loads_parser: bool) -> None:
        """Start the process, and wait until it is ready."""
        from multiprocessing import current_process

        from loky.backend import get_context

        current_process().daemon = False  # or a worker of the caller's own pool could start none
        context = get_context("loky")
        self.is_warm, self._usable_until = is_warm, 0.0
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve,
            args=(far_end, None if is_warm else _IDLE_S, loads_parser),
            daemon=True,
            env={"PYTHONSAFEPATH": "1"},  # import nothing from the current folder
        )
        with far_end:
            self._process.start()
        self._receive()

    @property
    def is_usable(self) -> bool:
        return time.monotonic() < self._usable_until and self._process.is_alive()

    def run(self, work: Callable[[], T], stop: Stop) -> T:
        timeout_s, self._usable_until = stop.check() + _GRACE_S, 0
        try:
            self._pipe.send((work, timeout_s))
            while not self._pipe.poll(_POLL_S):
                if stop.is_over and not self._pipe.poll(_GRACE_S):
                    raise TimeoutError
            outcome = self._receive()
        except (OSError, EOFError):
            stop.check()
            raise ChildProcessError from None
        if isinstance(outcome, ReadError):
            raise outcome
        return outcome

    def kill(self) -> None:
        self._process.terminate()
        self._process.join()
        self._pipe.close()

    def _receive(self) -> Any:
        outcome = self._pipe.recv()
        # The margin keeps work from being sent just as an idle worker exits.
        self._usable_until = math.inf if self.is_warm else time.monotonic() + _IDLE_S - 5
        return outcome


def _serve(pipe: Any, idle_s: float | None, loads_parser: bool) -> None:
    """The worker's loop. It ends with an EOFError when the app is gone."""
    for stream in 1, 2:  # parsers print warnings, which would mix with a command's output
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    pipe.send(parse(_SAMPLE) if loads_parser else None)
    while pipe.poll(idle_s):
        work, timeout_s = pipe.recv()
        # Ends this process at the deadline, even inside C code or with the app killed.
        faulthandler.dump_traceback_later(timeout_s, exit=True)
        try:
            pipe.send(work())
        except ReadError as error:
            pipe.send(error)
        faulthandler.cancel_dump_traceback_later()
