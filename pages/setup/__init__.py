"""Connects models and search, sets limits and shares the app, without editing a file."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.setup.assistant import show_assistant
from pages.setup.documents import show_documents
from pages.setup.limits import show_limits
from pages.setup.models import show_models
from pages.setup.search import show_search
from pages.setup.sharing import show_sharing
from pages.widgets import language, reporting_errors, say, show_message, show_outcome, t
from pages.widgets.prices import show_prices
from services.runtime.current import current_runtime
from services.setup.first_screen import describe_setup
from services.setup.oddities import find_oddities
from services.setup.passwords import find_bad_passwords


def show() -> None:
    runtime = current_runtime()
    st.title(t("Setup"))
    show_message(say(describe_setup(runtime.settings)), "quiet")
    with st.container():
        for oddity in (*find_oddities(), *find_bad_passwords(runtime.settings)):
            show_message(say(oddity), "warning")
    show_outcome("saved")
    parts = {
        t("Model"): show_models,
        t("Search"): show_search,
        t("Documents"): show_documents,
        t("Assistant"): show_assistant,
        t("Prices"): show_prices,
        t("Limits"): show_limits,
        t("Share"): show_sharing,
    }
    for tab, show_part in zip(_show_tabs(list(parts)), parts.values(), strict=True):
        with tab, reporting_errors():
            show_part(runtime)


def _show_tabs(titles: list[str]) -> Sequence[DeltaGenerator]:
    """The open tab outlasts a change of language, and "Saved" does not follow to another tab."""
    state, key = st.session_state, f"setup_tabs_{language()}"
    state.setdefault(key, titles[state.get("setup_tab", 0)])
    tabs = st.tabs(titles, key=key, on_change="rerun")
    state["setup_tab"] = titles.index(state[key])
    return tabs
