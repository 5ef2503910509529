"""The part of the Prompts page that tries a draft beside the live prompt."""

from html import escape

import streamlit as st

from pages.validation.runs import choose_set, offer_run
from pages.widgets import current_visitor, go_to, reporting_errors, scroll_to, show_message, t
from pages.widgets.answer_view import show_question
from pages.widgets.streaming import show_side_by_side, titled_columns
from services.chat.trials import DraftTrial, trial_mode, try_draft
from services.llm.messages import Message
from services.prompts import Prompt
from services.runtime.current import current_runtime
from services.setup.first_screen import policy_for
from services.validation.setup import FAULT_PROMPTS, set_up_draft
from services.validation.store import Store


def ask_for_trial(draft: Prompt | None) -> None:
    if opened := st.session_state.pop("just_opened", None):  # from an answer in the chat
        st.session_state.update(tried_question=opened.question, opened=opened)
    question = st.text_area(
        t("Question"), key="tried_question", height="content", persist_state="session"
    )
    is_asked = st.button(t("Compare with live"), icon=":material/compare:")
    with st.container(), reporting_errors():
        if is_asked and draft:
            with st.spinner(t("Searching…")):
                _start(draft, question)


def ask_for_set_trial(name: str, draft: Prompt | None, note: str) -> None:
    """Offer a validation run of the draft against the live prompt, where a run would use it."""
    runtime, mode = current_runtime(), trial_mode(name)
    if not (mode and runtime.settings.has_model) or name in FAULT_PROMPTS:
        return
    with st.container(), reporting_errors():
        if draft and (questions := choose_set(Store(runtime.db), "tried_set")):
            setup = set_up_draft(runtime, questions, mode, draft, note)
            label, title = t("Try on a question set"), setup.variants[-1].note
            if offer_run(runtime, questions, setup, label, "draft", title):
                st.session_state["step"] = "run"
                go_to("validation")


def _start(draft: Prompt, question: str) -> None:
    runtime = current_runtime()
    ctx = runtime.context(f"visitor:{current_visitor().id}", policy_for(question, runtime.settings))
    trial = try_draft(draft, question, ctx, st.session_state.get("opened"))
    if earlier := st.session_state.get("trial"):
        earlier.stop()
    st.session_state.update(trial=trial, is_trial_new=True)


def show_trial(live: Prompt, text: str) -> None:
    """Show the last comparison, until another version of the prompt is published."""
    trial = st.session_state.get("trial")
    if trial and trial.live == live:
        with st.container(key="exchange_trial"):
            with st.container():  # always there, or the answers would be drawn anew
                if text.strip() != trial.draft.text.strip():
                    show_message(t("The draft has changed since this comparison."), "warning")
                if st.session_state.pop("is_trial_new", False):
                    scroll_to("exchange_trial", id(trial))
            _show_variants(trial)


def _show_variants(trial: DraftTrial) -> None:
    is_running, headings = trial.is_running, [(t("Live"), ""), (t("Draft"), "")]
    if not trial.answers:
        _show_filled_in(headings, trial.messages)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        show_question(trial.answers[0].answer.question)
        if is_running:
            st.button(t("Stop"), icon=":material/stop:", on_click=trial.stop)
    if not is_running and not trial.has_used_draft:
        unused = t("This question never came to use the prompt. Try another to see its effect.")
        show_message(unused, "warning")
        _show_filled_in(headings, trial.messages)
    show_side_by_side(headings, trial.answers, is_running=is_running)


def _show_filled_in(headings: list[tuple[str, str]], variants: list[list[Message]]) -> None:
    st.caption(t("The filled-in prompt, as a model would get it:"))
    for column, messages in zip(titled_columns(headings), variants, strict=True):
        for message in messages:
            column.caption(message["role"])
            column.html(f'<div class="passage">{escape(message["content"])}</div>')
