"""What surrounds a question: the conversations, the mode and the notice of the log."""

import re
from html import escape

import streamlit as st

from pages.widgets import current_visitor, is_editor, reporting_errors, say, t
from services.answering.labels import mode_name
from services.answering.modes import MODES
from services.chat.session import Chat
from services.settings import Settings
from services.setup.variants import offered_modes

_LISTED_CONVERSATIONS = 15


def mode_label(name: str) -> str:
    return say(mode_name(name))


def chosen_mode(settings: Settings) -> str:
    if st.session_state.get("mode") not in offered_modes(settings, is_editor=is_editor()):
        st.session_state["mode"] = "fast"
    return st.session_state["mode"]


def show_modes(settings: Settings) -> None:
    modes = offered_modes(settings, is_editor=is_editor())
    titles = {name: f"**{mode_label(name)}** · {say(MODES[name].about)}" for name in modes}
    if len(modes) > 1:
        st.menu_button(
            mode_label(chosen_mode(settings)),
            modes,
            format_func=titles.__getitem__,
            key="modes",
            type="tertiary",
            on_click=lambda: st.session_state.update(mode=st.session_state["modes"]),
        )


def show_conversations(chat: Chat) -> None:
    st.button(
        t("New conversation"),
        key="new_conversation",
        icon=":material/add:",
        width="stretch",
        on_click=open_conversation,
        args=(None,),
    )
    limit = st.session_state.setdefault("listed_conversations", _LISTED_CONVERSATIONS)
    titles = chat.store.titles(current_visitor().id, limit + 1)
    with st.container(key="conversations"):
        for conversation, title in list(titles.items())[:limit]:
            st.button(
                as_label(title, 48),
                key=f"open_{conversation}",
                type="secondary" if conversation == chat.id else "tertiary",
                width="stretch",
                on_click=open_conversation,
                args=(conversation,),
                wrap=False,
            )
    if len(titles) > limit and st.button(t("Show more"), type="tertiary"):
        st.session_state["listed_conversations"] *= 2
        st.rerun()
    if chat.id in titles:
        with st.popover(t("Delete this conversation"), icon=":material/delete:", type="tertiary"):
            if st.button(t("Delete for good"), type="primary"):
                with reporting_errors():
                    chat.delete()
                    open_conversation(None)
                    st.rerun()


def open_conversation(conversation: str | None) -> None:
    st.session_state["conversation"] = conversation
    for key in ("shown_turns", "refusals"):
        st.session_state.pop(key, None)
    st.query_params.from_dict({"c": conversation} if conversation else {})


def as_label(title: str, max_chars: int = 160) -> str:
    """A button's label is Markdown. A word joiner after each mark keeps it plain text."""
    short = title if len(title) <= max_chars else title[: max_chars - 1] + "…"
    return re.sub(
        r"[!-/:-@\[-`{-~]", lambda mark: f"\\{mark[0]}\u2060" if mark[0] != "?" else "?", short
    )


def show_log_notice() -> None:
    """Say that questions are logged, if they are. It belongs beside the box for a question."""
    place = st.empty()  # always there, or the box after it would be drawn anew and lose its text
    if is_on := current_visitor().settings.log_questions:
        words = t("Questions asked here are logged, and this pilot's editors can read them.")
        place.html(f'<div class="steps log-notice" role="status">{escape(words)}</div>')
    st.session_state["shows_log_notice"] = is_on


def was_told() -> bool:
    """Tell whether the visitor has seen the log's notice. Call it before `show_log_notice`."""
    return st.session_state.get("shows_log_notice", False)
