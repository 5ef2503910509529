"""Keeps answers up to date on a page, while they are written in the background."""

import itertools
import time
from collections.abc import Callable, Sequence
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

    Never put a fragment inside it. When two runs come close together, Streamlit drops the first
    one's elements but sends those of its inner fragment, and the browser then shows a blank page.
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
    """Keep the views that `lay_out` draws up to date, and call it again when one of them ends.

    A page's streams take turns, so each is brief unless it `is_alone`. What follows appears late.
    """
    runs = itertools.count()

    def follow() -> bool:
        is_page_run = next(runs) == 0
        run_s = _LONG_RUN_S if is_alone and not is_page_run else _SHORT_RUN_S
        views, until = lay_out(), time.monotonic() + run_s
        while views and (left_s := until - time.monotonic()) > 0:
            live = views[0].live
            interval_s = _REDRAW_EVERY_S * max(1, ANSWERS.unfinished / _ANSWERS_AT_FULL_RATE)
            (live.done if live.has_text.is_set() else live.has_text).wait(min(interval_s, left_s))
            if any(view.live.done.is_set() for view in views):
                st.rerun("app" if is_page_run else "fragment")
            for view in views:
                view.redraw()
        return not views

    poll(follow)


def show_side_by_side(
    headings: Sequence[tuple[str, str]], answers: Sequence[Answer | LiveAnswer], *, is_running: bool
) -> None:
    """Show each answer under a title and subtitle. A stream ends with a rerun of the page."""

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
        stream(lambda: lay_out() or st.rerun())
    else:
        lay_out()


def titled_columns(headings: Sequence[tuple[str, str]]) -> Sequence[DeltaGenerator]:
    columns = st.columns(len(headings), border=True)
    for column, (title, about) in zip(columns, headings, strict=True):
        column.html(f'<div class="variant">{escape(title)} <small>{escape(about)}</small></div>')
    return columns
