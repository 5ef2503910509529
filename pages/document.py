"""The manual, and the local documents that citations link to."""

import streamlit as st

from pages.widgets import language, scroll_to, select, t
from services.chat.manual import REFERENCE, document_html, manual_html, manual_titles
from services.runtime.current import current_runtime


def show() -> None:
    settings, page = current_runtime().settings, st.container(key="document")
    if name := st.query_params.get("path"):
        html = document_html(name, settings)
    else:
        titles, key = manual_titles(settings, language()), f"manual_{language()}"
        for name, title in titles.items():
            if name.startswith(REFERENCE):
                titles[name] = t("For engineers: {title}", title=title)
        if (linked := st.query_params.get("manual")) in titles:
            st.session_state.setdefault(key, linked)
        with page:
            name = select(
                t("Manual"),
                titles,
                key,
                label_visibility="collapsed",
                on_change=lambda: st.query_params.from_dict({"manual": st.session_state[key]}),
            )
        html = manual_html(name, settings)
    with page:
        st.html(f'<div class="prose document">{html}</div>')
        scroll_to("document", name, section=st.query_params.get("section", ""))
