"""The pages, and the check that stands before each of their actions.

A page checks the role when it is drawn. Streamlit later calls the page's callbacks, fragments and
downloads without drawing it again, and has no hook before that. So the three methods that store
them are wrapped here, and each runs only while the browser still has the access it was drawn for.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.fragment import MemoryFragmentStorage
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.state import SafeSessionState

from services.access.visitor import Visitor
from services.common.errors import FootnoteError
from services.runtime.current import current_runtime

Action = Callable[..., Any]
_condition: ContextVar[Callable[[], bool]] = ContextVar("condition", default=lambda: True)


@contextmanager
def allowed_while(condition: Callable[[], bool]) -> Iterator[None]:
    """Make the actions that are drawn inside depend on this too, besides the role."""
    earlier = _condition.set(condition)
    try:
        yield
    finally:
        _condition.reset(earlier)


def guard(action: Action, refuse: Callable[[], Any]) -> Action:
    if not (visitor := st.session_state.get("visitor")):
        return action
    token, drawn_for = st.session_state["token"], (visitor.id, visitor.role)
    condition = _condition.get()

    def is_allowed() -> bool:
        try:
            runtime = current_runtime()
            present = Visitor(token, runtime.settings, runtime.db)
            return (present.id, present.role) == drawn_for and condition()
        except FootnoteError:  # the page says what is wrong when it is drawn again
            return False

    def act(*arguments: Any, **options: Any) -> Any:
        with allowed_while(condition):  # a fragment draws actions of its own
            return action(*arguments, **options) if is_allowed() else refuse()

    return act


def _guard_callback(widget: Any) -> Any:
    by_event = widget.callbacks and {n: guard(c, st.rerun) for n, c in widget.callbacks.items()}
    callback = widget.callback and guard(widget.callback, st.rerun)
    return replace(widget, callback=callback, callbacks=by_event)


def _refuse_download() -> None:
    raise PermissionError("The browser has lost its access since this download was offered.")


def _wrap_argument(owner: type, method: str, place: int, wrap: Callable[[Any], Any]) -> None:
    original = getattr(owner, method)

    def store(self: object, *arguments: Any, **options: Any) -> Any:
        before, after = arguments[:place], arguments[place + 1 :]
        return original(self, *before, wrap(arguments[place]), *after, **options)

    setattr(owner, method, store)


_wrap_argument(SafeSessionState, "register_widget", 0, _guard_callback)
_wrap_argument(MemoryFragmentStorage, "register", 1, partial(guard, refuse=st.rerun))
_wrap_argument(MediaFileManager, "add_deferred", 0, partial(guard, refuse=_refuse_download))
