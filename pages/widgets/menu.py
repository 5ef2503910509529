"""The one menu: language, other pages, search filters, memory, name, and an editor's controls."""

import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from html import escape
from typing import Any

import streamlit as st

from pages.widgets import current_visitor, reporting_errors, say, select, show_message, t
from pages.widgets.account import show_account
from services.chat.memory import Topics
from services.chat.preferences import Preferences, load_preferences, save_preferences
from services.common.locales import phrase
from services.common.locales.wording import listed
from services.common.text.addresses import split_sites
from services.demo.script import Demo
from services.operations.names import MAX_NAME_CHARS, name_of, save_name
from services.records import Filters
from services.retrieval.providers import provider_name
from services.runtime.current import current_runtime
from services.storage import StorageError

_BANNER_CHARS = 140
_TIME_RANGES = {
    "": phrase("Automatic"),
    "day": phrase("Past day"),
    "week": phrase("Past week"),
    "month": phrase("Past month"),
    "year": phrase("Past year"),
}
_REGIONS = {
    "": phrase("Automatic"),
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


def show_menu(page: str, links: Sequence[st.Page]) -> None:
    """It is drawn only while it is open, so it costs an answer nothing and is never out of date."""
    state, role = st.session_state, current_visitor().role
    if state.get("menu_page", page) != page:  # a link in it was followed
        state["menu"] = False
    state["menu_page"] = page
    menu = st.popover(
        t("Menu"), icon=":material/menu:", type="tertiary", key="menu", on_change="rerun"
    )
    if not menu.open:
        return
    with menu, st.container(gap="xxsmall", width=280, key="menu_items"), reporting_errors():
        show_account()
        for link in links:
            st.page_link(link)
        if role == "editor":
            _show_presenter_controls(page)
        if role != "stranger" and page in ("chat", "compare"):
            _show_filters()
            _show_memory()
            _show_name_field()


def preferences() -> Preferences:
    """Each tab reads them once, and then applies the ones that it shows."""
    if "preferences" not in st.session_state:
        stored = load_preferences(current_runtime().db, current_visitor().id)
        st.session_state["preferences"] = stored
    return st.session_state["preferences"]


def _prefer(**changes: object) -> None:
    chosen = st.session_state["preferences"] = preferences().replace(**changes)
    with suppress(StorageError):  # the choice holds for the tab all the same
        save_preferences(current_runtime().db, current_visitor().id, chosen)


def chosen_filters() -> Filters:
    """A site that is no longer trusted drops out of the visitor's choice."""
    filters, trusted = preferences().filters, current_visitor().settings.sites
    only = tuple(site for site in filters.include_domains if site in trusted or not trusted)
    return filters.replace(include_domains=only)


def _show_filters() -> None:
    state, filters, trusted = st.session_state, chosen_filters(), current_visitor().settings.sites

    def change(field: str, key: str) -> None:
        value = state[key]
        if field.endswith("domains"):
            value = tuple(split_sites(value) if isinstance(value, str) else value)
        _prefer(filters=chosen_filters().replace(**{field: value if value != "" else None}))

    def bound(field: str, value: object) -> dict[str, Any]:
        state.setdefault(key := f"filter_{field}_{type(value).__name__}", value)
        return {"key": key, "on_change": change, "args": (field, key)}

    with st.expander(t("Search filters"), icon=":material/tune:", type="compact"):
        for label, field, choices in [
            (t("Time range"), "time_range", _TIME_RANGES),
            (t("Region"), "region", _REGIONS),
        ]:
            titles = {value: say(words) for value, words in choices.items()}
            select(label, titles, **bound(field, getattr(filters, field) or ""))
        label, only = t("Only these sites"), filters.include_domains
        if trusted:
            everywhere = t("All trusted sites")
            st.multiselect(
                label, trusted, placeholder=everywhere, **bound("include_domains", list(only))
            )
        else:
            typed = bound("include_domains", ", ".join(only))
            st.text_input(label, placeholder="who.int, un.org", **typed)
        never = ", ".join(filters.exclude_domains)
        st.text_input(t("Leave out these sites"), **bound("exclude_domains", never))


def show_filter_banner() -> None:
    """Filters outlast a refresh, so they are named beside the box for as long as they are set."""
    if (filters := chosen_filters()) == Filters():
        return
    only, never = (", ".join(sites) for sites in (filters.include_domains, filters.exclude_domains))
    parts = [
        filters.time_range and say(_TIME_RANGES[filters.time_range]),
        filters.region and say(_REGIONS[filters.region]),
        only and t("Only {sites}", sites=only),
        never and t("Not {sites}", sites=never),
    ]

    def clear() -> None:
        _prefer(filters=Filters())
        for key in [key for key in st.session_state if str(key).startswith("filter_")]:
            del st.session_state[key]

    words = textwrap.shorten(" · ".join(filter(None, parts)), _BANNER_CHARS, placeholder=" …")
    _show_banner("filters", words, t("Clear the filters"), clear)


def _show_banner(key: str, words: str, action: str, on_click: Callable[[], None]) -> None:
    with st.container(
        horizontal=True, vertical_alignment="center", wrap=False, key=f"banner_{key}"
    ):
        st.html(f'<span role="status">{escape(words)}</span>')
        st.button(action, type="tertiary", on_click=on_click)


def _show_presenter_controls(page: str) -> None:
    state, runtime, is_presenting = st.session_state, current_runtime(), preferences().is_presenting

    def switch_view() -> None:
        _prefer(is_presenting=not is_presenting)
        state["menu"] = False

    label = t("Back to the editor's view") if is_presenting else t("Switch to the visitor's view")
    st.button(label, icon=":material/co_present:", type="tertiary", on_click=switch_view)
    if page in ("chat", "compare") and Demo(runtime.db).has_recordings():
        st.toggle(
            t("Play recordings"),
            key="plays_recordings",
            persist_state="session",
            help=t("Rehearsed questions play their recording at once, and use no network."),
        )
    if page != "chat":
        return
    with st.expander(t("Outage drill"), icon=":material/power_off:", type="compact"):
        st.caption(
            t(
                "Ask, switch a provider off, then regenerate: the label turns to fallback, and "
                "with all off to stale. Only this conversation is affected."
            )
        )
        for name in runtime.settings.provider_chain:
            label = t("Switch off {name}", name=say(provider_name(name)))
            st.checkbox(label, key=_drill_key(name), persist_state="session")


def plays_recordings() -> bool:
    return st.session_state.get("plays_recordings", False)


def chosen_drill() -> frozenset[str]:
    chain = current_visitor().settings.provider_chain
    return frozenset(name for name in chain if st.session_state.get(_drill_key(name)))


def show_drill_banner() -> None:
    if drill := chosen_drill():
        names = listed(*map(provider_name, sorted(drill)))
        words = t("Outage drill is on. Switched off: {names}", names=names)
        ended = {_drill_key(name): False for name in drill}
        _show_banner("drill", words, t("End the drill"), lambda: st.session_state.update(ended))


def _drill_key(provider: str) -> str:
    return f"drill_{st.session_state.get('conversation')}_{provider}"


def _show_memory() -> None:
    state, topics = st.session_state, Topics(current_runtime().db, current_visitor().id)
    with st.expander(t("Memory"), icon=":material/psychology:", type="compact"):
        state["remembers"] = topics.is_on  # another tab may have switched it
        st.toggle(
            t("Remember my topics"),
            key="remembers",
            on_change=lambda: topics.switch(state["remembers"]),
        )
        st.caption(t("Your questions then help to rewrite those in your other conversations."))
        if remembered := topics.all():
            with st.container(height=160 if len(remembered) > 4 else "content", border=False):
                st.text("\n".join(f"• {topic}" for topic in remembered))
            st.button(t("Clear memory"), on_click=topics.clear)


def _show_name_field() -> None:
    db, visitor = current_runtime().db, current_visitor().id
    saved = name_of(db, visitor)
    with st.expander(t("Your name"), icon=":material/person:", type="compact"):
        with st.form("visitor_name", border=False):
            name = st.text_input(
                t("Your name"),
                saved,
                max_chars=MAX_NAME_CHARS,
                placeholder=t("Optional"),
                label_visibility="collapsed",
            )
            st.caption(
                t(
                    "Editors see it beside how much you ask, what that costs, and any of your "
                    "questions that are logged."
                )
            )
            if st.form_submit_button(t("Save name")):
                with reporting_errors():
                    save_name(db, visitor, name)
                    saved = name_of(db, visitor)
        if saved:
            show_message(t("Editors see you as {name}.", name=saved), "quiet")
