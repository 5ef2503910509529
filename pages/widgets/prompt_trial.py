"""The part of the Prompts page that tries a draft beside the live prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets import current_visitor, reporting_errors, scroll_to, show_message, t
from pages.widgets.answer_view import show_live, show_question, show_side
from services.answering.context import History
from services.chat.live import LiveAnswer
from services.chat.trials import fill_in, start_trial, trial_mode
from services.llm.messages import Message
from services.onboarding import policy_for
from services.prompts import Prompt
from services.runtime import current_runtime


@dataclass(frozen=True)
class _Trial:
    name: str
    answers: list[LiveAnswer] = field(default_factory=list)
    messages: list[list[Message]] = field(default_factory=list)


def ask_for_trial(draft: Prompt | None) -> None:
    state = st.session_state
    if question := state.pop("trial_question", None):  # opened from an answer in the chat
        state["tried_question"] = question
        state["opened"] = (
            question,
            state.pop("trial_mode", None),
            state.pop("trial_history", None),
        )
    question = st.text_area(
        t("Question"), key="tried_question", height="content", persist_state="session"
    )
    is_asked = st.button(t("Compare with live"), icon=":material/compare:")
    with st.container(), reporting_errors():
        if is_asked and draft:
            with st.spinner(t("Searching…")):
                _start(draft, question)


def _start(draft: Prompt, question: str) -> None:
    runtime = current_runtime()
    ctx = runtime.context(f"visitor:{current_visitor().id}", policy_for(question, runtime.settings))
    opened, preferred, history = st.session_state.get("opened", (None, None, None))
    if opened == question:
        ctx = replace(ctx, history=history or History())
    mode = trial_mode(draft.name, preferred if opened == question else None)
    if ctx.model and mode:
        trial = _Trial(draft.name, start_trial(draft, question, mode, ctx), fill_in(draft, "", ctx))
    else:
        trial = _Trial(draft.name, messages=fill_in(draft, question, ctx))
    for earlier in st.session_state.get("trial", _Trial("")).answers:
        earlier.stop()
    st.session_state.update(trial=trial, is_trial_new=True)


def show_trial(name: str) -> None:
    trial = st.session_state.get("trial", _Trial(""))
    if trial.name == name:
        with st.container(key="exchange_trial"):
            _show_sides(trial)
            if st.session_state.pop("is_trial_new", False):
                scroll_to("exchange_trial", id(trial))


def _show_sides(trial: _Trial) -> None:
    is_running = not all(live.done.is_set() for live in trial.answers)
    if not trial.answers:
        _show_filled_in(trial.messages)
        return
    show_question(trial.answers[0].answer.question)
    if not is_running and trial.name not in trial.answers[1].answer.prompt_versions:
        unused = t("This question never came to use the prompt. Try another to see its effect.")
        show_message(unused, "warning")
        _show_filled_in(trial.messages)
    for column, live in zip(_columns(), trial.answers, strict=True):
        with column:
            show_live(live)
    if is_running:
        st.button(t("Stop"), icon=":material/stop:", on_click=trial.answers[0].stop)


def _show_filled_in(sides: list[list[Message]]) -> None:
    st.caption(t("The filled-in prompt, as a model would get it:"))
    for column, messages in zip(_columns(), sides, strict=True):
        for message in messages:
            column.caption(message["role"])
            column.html(f'<div class="passage">{escape(message["content"])}</div>')


def _columns() -> Sequence[DeltaGenerator]:
    columns = st.columns(2, border=True)
    for column, title in zip(columns, (t("Live"), t("Draft")), strict=True):
        with column:
            show_side(title)
    return columns
