"""The manual, and the local documents that citations link to."""

import streamlit as st

from pages.widgets import language, scroll_to, t
from services.chat.rendering import to_html
from services.retrieval.providers.folder import list_files, open_document
from services.runtime import current_runtime

_GUIDES = {"en": "guide.md", "zh": "guide.zh.md"}


def show() -> None:
    settings = current_runtime().settings
    if not (name := st.query_params.get("path")):
        settings = settings.model_copy(update={"folder": None})
        titles = {name: open_document(name, settings).title for name in list_files(settings)}
        names = sorted(titles, key=lambda name: name != _GUIDES[language()])
        name = st.sidebar.radio(t("Manual"), names, format_func=titles.__getitem__)
    text = open_document(name, settings).text
    html = to_html(text, breaks=False, documents=list_files(settings))
    with st.container(key="document"):
        st.html(f'<div class="prose document">{html}</div>')
        scroll_to("document", name)
