"""Keeps answers up to date on a page, while they are written in the background."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime.scriptrunner_utils.script_run_context import ThreadState, enqueue_message

from pages.widgets.answer_view import live_html, show_answer
from services.chat.live import LiveAnswer
from services.common.threads.pools import ANSWERS
from services.records import Answer

# Rerunning a fragment costs several times more than updating its elements, so each run loops and
# sends only changes. The page's own run must end soon: what it replaces is on screen until then.
_POLL_EVERY_S, _SHORT_RUN_S, _LONG_RUN_S = 0.5, 0.45, 3
_REDRAW_EVERY_S = 0.1
_ANSWERS_AT_FULL_RATE = 5


@st.fragment(run_every=_POLL_EVERY_S)
def poll(draw: Callable[[], bool]) -> None:
    """Draw a part of the page again and again, until `draw` returns True.

    Use it only for what may be missed. A busy server can drop the last drawing, and no run follows.
    """
    if draw():  # Streamlit itself stops a timer only by running the whole page
        message = ForwardMsg()
        message.stop_auto_rerun.fragment_ids.append(str(ThreadState.get().fragment_id))
        enqueue_message(message)


class LiveView:
    """An answer under way. A redraw sends only the parts that have changed."""

    def __init__(self, live: LiveAnswer, *, in_chat: bool = False) -> None:
        self.live, self._in_chat = live, in_chat
        self._state = live.answer, live.sources, live.quotes
        self._parts = live_html(*self._state, in_chat=in_chat)
        with st.container(gap=None):
            self._slots = [st.html(html) for html in self._parts]

    def redraw(self) -> None:
        state = self.live.answer, self.live.sources, self.live.quotes
        if state == self._state:
            return
        parts = live_html(*state, in_chat=self._in_chat)
        for slot, old, new in zip(self._slots, self._parts, parts, strict=True):
            if new != old:
                slot.html(new)
        self._state, self._parts = state, parts


def stream(lay_out: Callable[[], Sequence[LiveView]], *, is_alone: bool = True) -> None:
    """Keep the views that `lay_out` draws up to date, and rerun the page when one of them ends.

    A page's streams take turns, so each is brief unless it `is_alone`. What follows appears late.
    """
    later_s = itertools.repeat(_LONG_RUN_S if is_alone else _SHORT_RUN_S)
    _follow(lay_out, itertools.chain([_SHORT_RUN_S], later_s))


@st.fragment(run_every=_POLL_EVERY_S)
def _follow(lay_out: Callable[[], Sequence[LiveView]], runs_s: Iterator[float]) -> None:
    views, until = lay_out(), time.monotonic() + next(runs_s)
    while views and not any(view.live.done.is_set() for view in views):
        for view in views:
            view.redraw()
        if (left_s := until - time.monotonic()) <= 0:
            return
        live = views[0].live
        interval_s = _REDRAW_EVERY_S * max(1, ANSWERS.unfinished / _ANSWERS_AT_FULL_RATE)
        (live.done if live.has_text.is_set() else live.has_text).wait(min(interval_s, left_s))
    st.rerun()


def show_side_by_side(
    headings: Sequence[tuple[str, str]], answers: Sequence[Answer | LiveAnswer], *, is_running: bool
) -> None:
    """Show each answer under a title and subtitle."""

    def lay_out() -> list[LiveView]:
        views = []
        for column, answer in zip(titled_columns(headings), answers, strict=True):
            with column:
                if isinstance(answer, Answer):
                    show_answer(answer)
                elif answer.done.is_set():
                    show_answer(answer.answer)
                else:
                    views.append(LiveView(answer))
        return views

    if is_running:
        stream(lay_out)
    else:
        lay_out()


def titled_columns(headings: Sequence[tuple[str, str]]) -> Sequence[DeltaGenerator]:
    columns = st.columns(len(headings), border=True)
    for column, (title, about) in zip(columns, headings, strict=True):
        column.html(f'<div class="variant">{escape(title)} <small>{escape(about)}</small></div>')
    return columns
