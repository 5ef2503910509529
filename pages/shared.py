"""A conversation that its visitor has shared by a link. It can only be read."""

import streamlit as st

from pages.widgets import go_to, reporting_errors, show_message, t
from pages.widgets.answer_actions import choose_panel, show_copy, show_evidence
from pages.widgets.sharing import show_shared
from services.chat.sharing import find_share
from services.runtime.current import current_runtime

_SHOWN_TURNS = 50


def show() -> None:
    with reporting_errors():
        _show_conversation()
    if st.button(t("Ask your own question"), type="primary"):
        go_to("chat")


def _show_conversation() -> None:
    limit = st.session_state.setdefault("shown_shared_turns", _SHOWN_TURNS)
    answers = find_share(current_runtime().db, st.query_params.get("link", "")).answers(limit + 1)
    show_message(
        t("A colleague shared this conversation. You can read it, not change it."), "quiet"
    )
    if len(answers) > limit and st.button(t("Show earlier turns"), type="tertiary"):
        st.session_state["shown_shared_turns"] *= 2
        st.rerun()
    for number, answer in enumerate(answers[-limit:]):
        show_shared(answer)
        if not answer.answer:
            continue
        with st.container(key=f"actions_{number}"):
            panel = choose_panel(answer, f"shared_{number}")
        if panel == "evidence":
            show_evidence(answer)
        elif panel == "copy":
            show_copy(answer, f"shared_{number}")
