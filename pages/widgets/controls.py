"""The chat's sidebar: conversations, mode, filters, memory and the outage drill."""

import re

import streamlit as st

from pages.widgets import current_visitor, reporting_errors, say, select, t
from services.answering.modes import MODES
from services.chat.filters import read_filters
from services.chat.session import Chat
from services.locales import phrase
from services.onboarding import usable_modes
from services.records import Filters
from services.retrieval import provider_label
from services.settings import Settings

_LISTED_CONVERSATIONS = 15
_TIME_RANGES = {
    "": phrase("Let the question decide"),
    "day": phrase("Past day"),
    "week": phrase("Past week"),
    "month": phrase("Past month"),
    "year": phrase("Past year"),
}
_REGIONS = {
    "": phrase("Let the question decide"),
    "cn": phrase("China"),
    "us": phrase("United States"),
    "gb": phrase("United Kingdom"),
    "au": phrase("Australia"),
    "ca": phrase("Canada"),
    "fr": phrase("France"),
    "de": phrase("Germany"),
    "in": phrase("India"),
    "jp": phrase("Japan"),
    "sg": phrase("Singapore"),
}


def mode_label(name: str) -> str:
    return say(MODES[name].label)


def choose_mode(settings: Settings) -> str:
    """One button a mode, since only buttons can be disabled one by one, each with its reason."""
    if st.session_state.get("mode") not in usable_modes(settings):
        st.session_state["mode"] = "fast"
    with st.container(horizontal=True, gap="xxsmall", key="modes"):
        for name, mode in MODES.items():
            obstacle = mode.obstacle(settings)
            if obstacle and mode.needs == "dify":
                continue
            st.button(
                mode_label(name),
                key=f"mode_{name}",
                type="primary" if st.session_state["mode"] == name else "secondary",
                disabled=bool(obstacle),
                help=t("Needs a model: see Setup.") if obstacle else say(mode.about),
                on_click=st.session_state.update,
                kwargs={"mode": name},
            )
    return st.session_state["mode"]


def choose_filters() -> Filters:
    is_set = any(map(st.session_state.get, ("time_range", "region", "only", "never")))
    title = t("Search filters") + t(" :orange-badge[on]") * is_set
    with st.expander(title, icon=":material/tune:", key="filters"):
        time_range, region = (
            select(
                label, {v: say(names) for v, names in choices.items()}, key, persist_state="session"
            )
            for label, choices, key in [
                (t("Time range"), _TIME_RANGES, "time_range"),
                (t("Region"), _REGIONS, "region"),
            ]
        )
        only = st.text_input(
            t("Only these sites"),
            placeholder="who.int, un.org",
            key="only",
            persist_state="session",
        )
        never = st.text_input(t("Leave out these sites"), key="never", persist_state="session")
    return read_filters(time_range, region, only, never)


def choose_drill(chat: Chat, settings: Settings) -> frozenset[str]:
    if current_visitor().role != "editor":
        return frozenset()
    with st.expander(t("Outage drill"), icon=":material/power_off:"):
        st.caption(
            t(
                "Ask, switch a provider off, then regenerate: the label turns to fallback, and "
                "with all off to stale. Only this conversation is affected."
            )
        )
        return frozenset(
            name
            for name in settings.provider_chain
            if st.checkbox(
                t("Switch off {name}", name=provider_label(name)),
                key=f"drill_{chat.id}_{name}",
                persist_state="session",
            )
        )


def show_memory(chat: Chat) -> None:
    with st.expander(t("Memory"), icon=":material/psychology:"), reporting_errors():
        st.toggle(
            t("Remember my topics"),
            chat.topics.is_on,
            key="remembers",
            on_change=lambda: chat.topics.switch(st.session_state["remembers"]),
        )
        st.caption(
            t("Your questions then help to rewrite your later ones. Nobody else can see them.")
        )
        if topics := chat.topics.all():
            with st.container(height=160 if len(topics) > 4 else "content", border=False):
                st.text("\n".join(f"• {topic}" for topic in topics))
            st.button(t("Clear memory"), on_click=chat.topics.clear)


def show_conversations(chat: Chat) -> None:
    limit = st.session_state.setdefault("listed_conversations", _LISTED_CONVERSATIONS)
    titles = chat.store.titles(current_visitor().id, limit + 1)
    if titles:
        st.caption(t("Conversations"))
    with st.container(key="conversations"):
        for conversation, title in list(titles.items())[:limit]:
            st.button(
                as_label(title),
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
                chat.delete()
                open_conversation(None)
                st.rerun()


def open_conversation(conversation: str | None) -> None:
    st.session_state["conversation"] = conversation
    st.session_state.pop("shown_turns", None)
    st.query_params.from_dict({"c": conversation} if conversation else {})


def as_label(title: str) -> str:
    """A button's label is Markdown. A word joiner after each mark keeps it plain text."""
    short = title if len(title) <= 48 else title[:47] + "…"
    return re.sub(
        r"[!-/:-@\[-`{-~]", lambda mark: f"\\{mark[0]}\u2060" if mark[0] != "?" else "?", short
    )
