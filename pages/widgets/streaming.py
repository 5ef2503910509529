"""Keeps answers up to date on a page, while they are written in the background.

The run that drew the page goes on, and sends what changes. A click ends it, and the next run takes
the answers up again. A fragment's timer would cost a run at each tick, and could lose the last.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from html import escape
from threading import Event

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages import guard
from pages.widgets import reporting_errors
from pages.widgets.answer_view import live_html, show_answer
from pages.widgets.runs import keep_running
from services.chat.live import REDRAW_EVERY_S, LiveAnswer
from services.common.threads.pools import ANSWERS
from services.records import Answer

Drawing = Iterator[Event]  # each step draws what is new, and yields what it next waits for
Step = Callable[[], Event | None]  # None: the drawing has ended
Finish = Callable[[DeltaGenerator], object]  # given the place of an answer that has ended
_steps: ContextVar[list[Step]] = ContextVar("steps")
_CHECK_ACCESS_EVERY_S = 3
_ANSWERS_AT_FULL_RATE = 5


def draw_later(drawing: Drawing) -> None:
    """It goes on in this container and on this page, which is part of each widget's identity."""
    _steps.get([]).append(partial(copy_context().run, next, drawing, None))


@contextmanager
def streaming() -> Iterator[None]:
    """Once the page is drawn, go on with what it left to `draw_later`, until all of that ends."""
    _steps.set(steps := list[Step]())
    yield
    if not (steps and keep_running()):
        return
    while steps:
        with reporting_errors():
            guard(_go_on, refuse=st.rerun)(steps)


def _go_on(steps: list[Step]) -> None:
    until = time.monotonic() + _CHECK_ACCESS_EVERY_S
    while steps and time.monotonic() < until:
        awaited = []
        for step in steps.copy():
            if event := step():
                awaited.append(event)
            else:
                steps.remove(step)
        if awaited:
            awaited[0].wait(REDRAW_EVERY_S * max(1, ANSWERS.unfinished / _ANSWERS_AT_FULL_RATE))


def show_live(
    live: LiveAnswer, *, in_chat: bool = False, finish: Finish = lambda _: st.rerun()
) -> None:
    """Show an answer under way. A redraw sends only the parts that have changed."""
    state = live.answer, live.sources, live.quotes
    parts = live_html(*state, in_chat=in_chat)
    with (place := st.empty()).container(gap=None):
        slots = [st.html(html) for html in parts]

    def follow() -> Drawing:
        nonlocal state, parts
        while not live.done.is_set():
            awaited = live.done if live.has_text.is_set() else live.has_text
            if (latest := (live.answer, live.sources, live.quotes)) != state:
                shown, state, parts = parts, latest, live_html(*latest, in_chat=in_chat)
                for slot, old, new in zip(slots, shown, parts, strict=True):
                    if new != old:
                        slot.html(new)
            yield awaited
        finish(place)

    draw_later(follow())


def show_side_by_side(
    headings: Sequence[tuple[str, str]], answers: Sequence[Answer | LiveAnswer], *, is_running: bool
) -> None:
    """Show each answer under a title and subtitle."""
    is_live = False
    for column, answer in zip(titled_columns(headings), answers, strict=True):
        with column:
            if isinstance(answer, Answer):
                show_answer(answer)
            elif answer.done.is_set():
                show_answer(answer.answer)
            else:
                show_live(answer)
                is_live = True
    if is_running and not is_live:  # the last one ended while the page was being drawn
        st.rerun()


def titled_columns(headings: Sequence[tuple[str, str]]) -> Sequence[DeltaGenerator]:
    columns = st.columns(len(headings), border=True)
    for column, (title, about) in zip(columns, headings, strict=True):
        column.html(f'<div class="variant">{escape(title)} <small>{escape(about)}</small></div>')
    return columns
