"""The chat."""

from functools import partial
from html import escape

import streamlit as st

from pages.widgets import controls, current_visitor, reporting_errors, say, scroll_to, t
from pages.widgets.answer_actions import show_actions
from pages.widgets.answer_view import show_answer, show_live, show_question
from services.answering.run import MAX_QUESTION_CHARS
from services.chat.session import Chat, LiveTurn
from services.onboarding import describe_setup, example_questions, policy_for
from services.records import Turn
from services.runtime import Runtime, current_runtime

_SHOWN_TURNS = 10  # so that a long conversation redraws as quickly as a short one


def show() -> None:
    runtime = current_runtime()
    # The address names the conversation for a refresh, and the session does for a page switch.
    named = st.query_params.get("c") or st.session_state.get("conversation")
    chat = Chat(runtime, current_visitor().id, named)
    st.session_state["conversation"] = chat.id
    with st.sidebar:
        st.button(
            t("New conversation"),
            icon=":material/add:",
            width="stretch",
            on_click=controls.open_conversation,
            args=(None,),
        )
        filters = controls.choose_filters()
        drill = controls.choose_drill(chat, runtime.settings)
        controls.show_memory(chat)
    with st.bottom:
        mode = controls.choose_mode(runtime.settings)
        st.chat_input(
            t("Ask anything"),
            max_chars=MAX_QUESTION_CHARS,
            key="typed",
            on_submit=lambda: _request(st.session_state["typed"]),
        )
    if request := st.session_state.pop("request", None):
        question, instead_of = request
        with reporting_errors():
            policy = policy_for(question, runtime.settings, drill)
            chat.ask(question, mode, filters, policy, instead_of=instead_of)
    with st.sidebar, reporting_errors():
        controls.show_conversations(chat)
    _show_turns(chat, runtime)


def _request(question: str, instead_of: int | None = None) -> None:
    """Note the question in a callback, so that it is asked once however the rerun is cut short."""
    st.session_state["request"] = (question, instead_of)


def _show_turns(chat: Chat, runtime: Runtime) -> None:
    limit = st.session_state.setdefault("shown_turns", _SHOWN_TURNS)
    turns = chat.turns(limit + 1)
    if not turns:
        _show_welcome(runtime)
    elif st.query_params.get("c") != chat.id:
        st.query_params["c"] = chat.id
    if len(turns) > limit and st.button(t("Show earlier turns"), type="tertiary"):
        st.session_state["shown_turns"] *= 2
        st.rerun()
    for turn in turns[-limit:]:
        with st.container(gap="xsmall", key=(key := f"exchange_{turn.id or id(turn)}")):
            if turn is turns[-1]:
                scroll_to(key, key)
            else:
                st.empty()
            if isinstance(turn, Turn):
                show_question(turn.answer.question)
                show_answer(turn.answer)
                regenerate = partial(_request, turn.answer.question, turn.id)
                show_actions(chat, turn, regenerate if turn is turns[-1] else None)
            else:
                _show_live_turn(turn)


def _show_live_turn(turn: LiveTurn) -> None:
    is_running = not turn.live.done.is_set()
    show_question(turn.live.answer.question)
    show_live(turn.live)
    if turn.is_saved:  # it finished while this page was being drawn
        st.rerun()
    if is_running:
        st.button(
            t("Stop"),
            key=f"stop_{id(turn)}",
            icon=":material/stop:",
            on_click=turn.live.stop,
        )


def _show_welcome(runtime: Runtime) -> None:
    title = t("Ask the live web.")
    promise = t("Every answer shows its sources, who served them and what it cost.")
    st.html(f'<div class="hero"><h1>{title}</h1><p>{promise}</p></div>')
    with st.container(key="examples", gap="xsmall"), reporting_errors():
        for number, example in enumerate(example_questions(runtime.settings)):
            st.button(
                controls.as_label(say(example)),
                key=f"example_{number}",
                icon=":material/search:",
                width="stretch",
                on_click=_request,
                args=(say(example),),
            )
    setup = describe_setup(runtime.settings, with_advice=current_visitor().role == "editor")
    st.html(f'<p class="steps">{escape(say(setup))}</p>')
