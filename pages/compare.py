"""One question in two or three modes, side by side."""

import streamlit as st

from pages.widgets import current_visitor, reporting_errors, say, t
from pages.widgets.answer_view import show_live, show_question, show_side
from pages.widgets.controls import mode_label
from services.answering.modes import MODES
from services.answering.run import MAX_QUESTION_CHARS
from services.chat.comparing import last_comparison, start_comparison
from services.onboarding import policy_for, usable_modes
from services.runtime import current_runtime


def show() -> None:
    runtime, visitor = current_runtime(), current_visitor()
    labels = {name: mode_label(name) for name in usable_modes(runtime.settings)}
    st.title(t("Compare live"))
    if "off" not in labels:
        st.caption(t("Add a model in Setup to compare with no search."))
    modes = st.pills(
        t("Two or three modes"),
        labels,
        selection_mode="multi",
        default=[next(iter(labels)), "fast"],
        format_func=labels.__getitem__,
        key="compared_modes",
        label_visibility="collapsed",
    )
    with st.form("compare", border=False), st.container(horizontal=True):
        question = st.text_input(
            t("Question"),
            max_chars=MAX_QUESTION_CHARS,
            key="compared_question",
            placeholder=t("Choose two or three modes, and ask"),
            label_visibility="collapsed",
        )
        is_asked = st.form_submit_button(t("Compare"), type="primary")
    if is_asked:
        with reporting_errors():
            policy = policy_for(question, runtime.settings)
            start_comparison(
                runtime, visitor.id, question, [m for m in labels if m in modes], policy
            )
    if not (answers := last_comparison(visitor.id)):
        return
    show_question(answers[0].answer.question)
    is_running = not all(live.done.is_set() for live in answers)
    for column, live in zip(st.columns(len(answers), border=True), answers, strict=True):
        with column:
            mode = MODES[live.answer.mode]
            show_side(mode_label(mode.name), say(mode.about))
            show_live(live)
    if is_running and st.button(t("Stop"), icon=":material/stop:"):
        for live in answers:
            live.stop()
