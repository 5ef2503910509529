"""The chat."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from html import escape
from threading import Event
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets import (
    controls,
    current_visitor,
    hero_html,
    is_editor,
    menu,
    reporting_errors,
    say,
    scroll_to,
    show_error,
    show_message,
    t,
    visitor_today,
)
from pages.widgets.account import show_unlocking
from pages.widgets.answer_actions import show_actions
from pages.widgets.answer_view import show_answer, show_failed_attempt, show_question
from pages.widgets.streaming import Drawing, draw_later, show_live
from services.answering.run import MAX_QUESTION_CHARS
from services.chat.conversations import ShownTurn
from services.chat.live import LiveAnswer
from services.chat.session import Chat, LiveTurn
from services.common.errors import FootnoteError
from services.reading.files import OFFICE_MB
from services.runtime.current import current_runtime
from services.setup.branding import brand_of
from services.setup.first_screen import (
    describe_setup,
    describe_sources,
    example_questions,
    policy_for,
)
from services.setup.variants import offered_modes
from services.storage import StorageError

_SHOWN_TURNS = 10  # so that a long conversation redraws as quickly as a short one


@dataclass(frozen=True)
class _Request:
    question: str
    files: Sequence[tuple[str, bytes]] = ()
    is_typed: bool = False
    instead_of: ShownTurn | None = None
    prefers_recording: bool = False
    was_told: bool = field(default_factory=controls.was_told)


def show() -> None:
    runtime, state = current_runtime(), st.session_state
    # The address names the conversation for a refresh, and the session does for a page switch.
    named = st.query_params.get("c") or state.get("conversation")
    visitor = current_visitor()
    has_rights = visitor.role == "editor"  # also in the visitor's view, for the drill
    chat = Chat(runtime, visitor.id, named, is_editor=has_rights, today=visitor_today())
    state["conversation"] = chat.id
    drill = menu.chosen_drill()
    above_box = st.bottom.container(gap="xsmall")
    if request := state.get("request"):
        with above_box, st.spinner(t("Reading the files…")) if request.files else nullcontext():
            _ask(chat, drill)
    limit = state.setdefault("shown_turns", _SHOWN_TURNS)
    turns, attached = chat.turns(limit + 1), chat.attachments.names()
    running = [turn.live for turn in turns if isinstance(turn, LiveTurn)]
    running = [live for live in running if not live.done.is_set()]
    if (turns or attached) and st.query_params.get("c") != chat.id:
        st.query_params["c"] = chat.id
    with above_box:
        _show_status(chat, attached)
    with st.bottom:
        stop_button = _show_question_box(bool(turns), running)
    with st.sidebar, suppress(StorageError):  # every page has a banner for that
        controls.show_conversations(chat)
        show_unlocking()
    with st.container(key="welcome"):
        if not turns:
            _show_welcome(chat, is_private=st.query_params.get("c", chat.id) != chat.id)
        elif len(turns) > limit and st.button(t("Show earlier turns"), type="tertiary"):
            state["shown_turns"] *= 2
            st.rerun()
    _show_turns(chat, turns[-limit:], running, stop_button, drill)
    state["unsent"] = ""  # cleared last, since an interrupted run may not reach the browser


def _request(question: str, **options: Any) -> None:
    """Note the question in a callback, so that it is asked once however the rerun is cut short."""
    st.session_state["request"] = _Request(question, **options)


def _request_typed() -> None:
    sent = st.session_state["typed"]
    _request(sent.text, files=[(file.name, file.getvalue()) for file in sent.files], is_typed=True)


def _request_opening(question: str, mode: str) -> None:
    st.session_state["mode"] = mode or st.session_state.get("mode")
    _request(question)


def _ask(chat: Chat, drill: frozenset[str]) -> None:
    """Whatever is refused is told beside the box, and a typed question goes back into it."""
    settings, state = current_visitor().settings, st.session_state
    # Read first: a click may end this run at any use of the session, and the question be lost.
    mode, filters = controls.chosen_mode(settings), menu.chosen_filters()
    plays_recordings = menu.plays_recordings()
    if not (request := state.pop("request", None)):
        return
    refusals = chat.attachments.add(request.files)
    if not refusals and (request.question.strip() or not request.files):
        try:
            chat.ask(
                request.question,
                request.instead_of.answer.mode if request.instead_of else mode,
                filters,
                policy_for(request.question, settings, drill),
                instead_of=request.instead_of,
                prefers_recording=request.prefers_recording or plays_recordings,
                was_told=request.was_told,
            )
        except FootnoteError as error:
            refusals.append(error)
    state["refusals"] = refusals
    state["unsent"] = request.question if refusals and request.is_typed else ""


def _show_status(chat: Chat, attached: list[str]) -> None:
    """Show what the next question would be subject to, and why the last one was refused."""

    def remove(name: str) -> None:
        with reporting_errors():
            chat.attachments.remove(name)

    for refusal in st.session_state.get("refusals", ()):
        show_error(refusal)
    menu.show_drill_banner()
    menu.show_filter_banner()
    if chat.share.link:
        words = t("This conversation is shared by a link, and so is whatever you ask next.")
        st.html(f'<div class="steps" role="status">{words}</div>')
    if attached:
        with st.container(horizontal=True, gap="xxsmall", key="attachments"):
            for name in attached:
                st.button(
                    controls.as_label(name, 40),
                    key=f"remove_{name}",
                    icon=":material/close:",
                    icon_position="right",
                    help=t("Attached to this conversation. Click to remove it."),
                    on_click=remove,
                    args=(name,),
                )


def _show_question_box(has_turns: bool, running: list[LiveAnswer]) -> DeltaGenerator:
    """Return the place of the Stop button."""

    def stop() -> None:
        for live in running:
            live.stop()

    if unsent := st.session_state.get("unsent"):
        st.session_state["typed"] = unsent
    with st.container(key="question_box", gap=None):
        # Any type of file gets through, so that one that cannot be read is refused with its cause.
        st.chat_input(
            t("Ask a follow-up") if has_turns else t("Ask anything"),
            max_chars=MAX_QUESTION_CHARS,
            key="typed",
            accept_file="multiple",
            max_upload_size=OFFICE_MB,
            on_submit=_request_typed,
            height=68,
        )
        controls.show_modes(current_visitor().settings)
        with (place := st.empty()):
            if running:
                icon = ":material/stop:"
                st.button(t("Stop"), key="stop", icon=icon, size="medium", on_click=stop)
    controls.show_log_notice()
    return place


def _show_turns(
    chat: Chat,
    turns: list[ShownTurn | LiveTurn],
    running: list[LiveAnswer],
    stop_button: DeltaGenerator,
    drill: frozenset[str],
) -> None:
    questions = [turn.answer.question for turn in turns]

    def show_below_last(turn: ShownTurn) -> None:
        with reporting_errors():
            if attempt := chat.failed_attempt(turn):
                show_failed_attempt(attempt)
        show_actions(chat, turn, partial(_show_again, chat, turn, questions[:-1], drill))
        _show_suggestions(chat, turn, questions)

    def finish(turn: LiveTurn, place: DeltaGenerator) -> None:
        """Usually nothing else on the page has changed, so it need not be drawn again."""
        stored = chat.reload(turn)
        if not stored or turn is not turns[-1] or len(running) > 1:
            st.rerun()
        with place:
            show_answer(stored.answer, in_chat=True)
        stop_button.empty()
        show_below_last(stored)

    for turn in turns:
        key, is_last = f"exchange_{turn.place or id(turn)}", turn is turns[-1]
        with st.container(gap="xsmall", key=key):
            if is_last:
                scroll_to(key, (key, turn.id))
            else:
                st.empty()
            show_question(turn.answer.question)
            if isinstance(turn, ShownTurn):
                show_answer(turn.answer, in_chat=True)
                if is_last:
                    show_below_last(turn)
                else:
                    show_actions(chat, turn, None)
            elif turn.live in running:
                show_live(turn.live, in_chat=True, finish=partial(finish, turn))
            elif turn.is_saved:  # it finished while this page was being drawn
                st.rerun()
            else:
                show_answer(turn.answer, in_chat=True)


def _show_again(chat: Chat, turn: ShownTurn, earlier: list[str], drill: frozenset[str]) -> None:
    again = partial(_request, turn.answer.question, instead_of=turn)
    st.button(
        t("Regenerate"),
        key=f"turn_{turn.id}_again",
        icon=":material/refresh:",
        type="tertiary",
        on_click=again,
    )
    asked = turn.answer.question, turn.answer.mode, menu.chosen_filters(), drill
    if is_editor() and not turn.is_recording and chat.find_recording(*asked, earlier):
        st.button(
            t("Play the recording"),
            key=f"turn_{turn.id}_again_recorded",
            icon=":material/play_arrow:",
            type="tertiary",
            on_click=partial(again, prefers_recording=True),
        )


def _show_suggestions(chat: Chat, turn: ShownTurn, questions: list[str]) -> None:
    """A demo's follow-ups are there at once, and the model's join them when they come."""
    place, shown = st.container(key="suggestions", gap=None), list[str]()

    def add(turn: ShownTurn) -> None:
        for question in chat.suggestions(turn, questions)[len(shown) :]:
            if not shown:
                place.html(f'<div class="related">{t("Ask next")}</div>')
            place.button(
                controls.as_label(question),
                key=f"suggestion_{turn.id}_{len(shown)}",
                icon=":material/subdirectory_arrow_right:",
                type="tertiary",
                width="stretch",
                on_click=_request,
                args=(question,),
            )
            shown.append(question)

    def add_later(suggested: Event) -> Drawing:
        while not suggested.is_set():
            yield suggested
        add(chat.reload(turn) or turn)

    add(turn)
    if turn.suggested:
        draw_later(add_later(turn.suggested))


def _show_welcome(chat: Chat, *, is_private: bool) -> None:
    settings, script = current_visitor().settings, chat.demo.script()
    if is_private:
        words = t(
            "That address is someone's private conversation. They can send you a read-only link "
            "with Share, under their last answer."
        )
        show_message(words, "quiet")
    st.html(hero_html(brand_of(settings), script.title))
    with st.container(key="examples", gap="xsmall"), reporting_errors():
        modes = offered_modes(settings, is_editor=is_editor())
        openings = [(each.question, each.mode) for each in script.openings if each.mode in modes]
        examples = openings or [(say(example), "") for example in example_questions(settings)]
        for number, (question, mode) in enumerate(examples):
            st.button(
                controls.as_label(question),
                key=f"example_{number}",
                icon=":material/search:",
                width="stretch",
                on_click=_request_opening,
                args=(question, mode),
            )
    about = describe_setup(settings) if is_editor() else describe_sources(settings)
    st.html(f'<p class="steps">{escape(say(about))}</p>')
