"""The manual, and the local documents that citations link to."""

import streamlit as st

from pages.widgets import scroll_to, t
from services.chat.rendering import to_html
from services.retrieval.providers.folder import list_files, open_document
from services.runtime import current_runtime


def show() -> None:
    settings = current_runtime().settings
    if not (name := st.query_params.get("path")):
        settings = settings.model_copy(update={"folder": None})
        titles = {name: open_document(name, settings).title for name in list_files(settings)}
        names = sorted(titles, key=lambda name: name != t("guide.md", "guide.zh.md"))
        name = st.sidebar.radio(t("Manual", "手册"), names, format_func=titles.__getitem__)
    text = open_document(name, settings).text
    html = to_html(text, breaks=False, documents=list_files(settings))
    with st.container(key="document"):
        st.html(f'<div class="prose document">{html}</div>')
        scroll_to("document", name)
