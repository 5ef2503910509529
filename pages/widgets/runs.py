"""Streamlit's runs of a page: they take turns, and one that goes on clears the one before."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.scriptrunner_utils.run_descriptor import RunDescriptor

_TURN_S = 0.05  # several times a usual run, and all that a slow one may hold up the next
_next_in_line, _is_free = threading.Lock(), threading.Event()
_is_free.set()
_run_id: ContextVar[str] = ContextVar("run_id")
_create_run = RunDescriptor.create


@contextmanager
def in_turn() -> Iterator[None]:
    """Runs side by side would share one core, and all end as late as the last."""
    with _next_in_line:
        _is_free.wait(_TURN_S)
        _is_free.clear()
    try:
        yield
    finally:
        _is_free.set()


def clear_earlier_run() -> None:
    """Send what ends a run, or the browser keeps the earlier run's elements until this one ends.

    Streamlit has no public way to do this. A test fails if this one stops working.
    """
    message = ForwardMsg(script_finished=ForwardMsg.FINISHED_SUCCESSFULLY)
    message.metadata.run.script_run_id = _run_id.get()
    if context := get_script_run_ctx():
        context.enqueue(message)
        context.cached_message_hashes = frozenset()  # the browser now forgets the older ones


def _note_run(*arguments: Any) -> RunDescriptor:
    run = _create_run(*arguments)
    _run_id.set(run.script_run_id)
    return run


RunDescriptor.create = _note_run  # type: ignore[assignment, method-assign]
