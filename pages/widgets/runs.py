"""Streamlit's runs of a page: they take turns, and one may go on after it has drawn the page."""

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


def keep_running() -> bool:
    """Clean up as at a run's end, so that this run can go on. Tell whether it may.

    Until then, the browser and the session keep what only the earlier run drew. Streamlit has no
    public way to do this, and tests fail if this one stops working.
    """
    context = get_script_run_ctx()
    if not context or context.shared.new_fragment_ids.snapshot():
        return False  # a click in a fragment, such as a dialog, would wait for the run to end
    message = ForwardMsg(script_finished=ForwardMsg.FINISHED_SUCCESSFULLY)
    message.metadata.run.script_run_id = _run_id.get()
    context.enqueue(message)  # first, since it ends a run that a click has overtaken
    context.session_state.on_script_finished(context.shared.widget_ids_this_run.snapshot())
    context.cached_message_hashes = frozenset()  # the browser now forgets the older ones
    return True


def _note_run(*arguments: Any) -> RunDescriptor:
    run = _create_run(*arguments)
    _run_id.set(run.script_run_id)
    return run


RunDescriptor.create = _note_run  # type: ignore[assignment, method-assign]
