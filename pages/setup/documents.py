"""Setup's view of the user's documents: what is searched, what is skipped, and uploads."""

from html import escape

import streamlit as st

from pages.widgets import reporting_errors, say, scroll_to, show_message, t
from services.common.locales import phrase
from services.reading.files import OFFICE_MB
from services.retrieval.documents.library import take_inventory
from services.runtime import Runtime
from services.settings import Settings
from services.setup.uploads import (
    Receipt,
    delete_uploads,
    describe_use,
    is_keyless_by_default,
    store_uploads,
    uploaded_names,
)

_TIMEOUT_S, _REFRESH_S = 1, 2
_SCROLL_FROM_FILES = 8


def show_documents(runtime: Runtime) -> None:
    settings = runtime.settings
    st.caption(say(describe_use(settings)))
    with st.container(), reporting_errors():  # always there, or the uploader would be drawn anew
        if settings.folder:
            is_reading = take_inventory(settings, _TIMEOUT_S).is_reading
            show = st.fragment(_show_inventory, run_every=_REFRESH_S if is_reading else None)
            show(settings, is_reading)
    _show_uploader(settings)
    _show_receipts(st.session_state.get("document_receipts", []))
    with reporting_errors():
        _show_deletion(settings)


def _show_receipts(receipts: list[Receipt]) -> None:
    """Refusals lead, and come into view, since they would be missed under a long list."""
    with st.container(gap=None, key="receipts"):
        for receipt in sorted(receipts, key=lambda receipt: receipt.is_done):
            show_message(say(receipt.words), "success" if receipt.is_done else "failure")
        if receipts:
            scroll_to("receipts", id(receipts), "nearest")


def _show_inventory(settings: Settings, was_reading: bool) -> None:
    with reporting_errors():
        inventory = take_inventory(settings, timeout_s=0)
        if was_reading and not inventory.is_reading:
            st.rerun()  # ends the refreshing
        show_message(say(inventory.summary), "warning" if inventory.warnings else "quiet")
        if inventory.warnings:
            lines = (f"<li>{escape(say(reason))}</li>" for reason in inventory.warnings)
            is_long = len(inventory.warnings) >= _SCROLL_FROM_FILES
            with st.container(height=240 if is_long else "content"):
                st.html(f'<ul style="overflow-wrap: anywhere">{"".join(lines)}</ul>')


def _show_uploader(settings: Settings) -> None:
    turn = st.session_state.get("document_turn", 0)  # a new key empties a widget
    files = st.file_uploader(
        t("Word, Excel, PowerPoint, PDF, CSV, HTML, Markdown or text files"),
        accept_multiple_files=True,
        key=f"document_files_{turn}",
        max_upload_size=OFFICE_MB,
    )
    may_replace = st.checkbox(t("Replace files of the same name"), key=f"document_replace_{turn}")
    keep_keyless = is_keyless_by_default(settings) and st.checkbox(
        t("Keep the keyless web search, which sends queries to public search engines"),
        value=True,
        key="document_keyless",
    )
    st.caption(t("Everyone who can ask Footnote a question can read these documents."))
    if st.button(t("Add the documents"), type="primary", disabled=not files) and files:
        with st.spinner(t("Reading the documents")):
            named = [(file.name, file.getvalue()) for file in files]
            receipts = store_uploads(named, may_replace=may_replace, keep_keyless=keep_keyless)
        st.session_state["document_receipts"] = receipts
        if all(receipt.is_done for receipt in receipts):  # or they stay, for another try
            st.session_state["document_turn"] = turn + 1
        st.rerun()


def _show_deletion(settings: Settings) -> None:
    if not (names := uploaded_names(settings)):
        return
    chosen = st.multiselect(
        t("Uploaded documents"),
        names,
        key="document_choice",
        placeholder=t("Choose those to delete"),
    )
    if st.button(t("Delete"), icon=":material/delete:", disabled=not chosen) and chosen:
        delete_uploads(chosen, settings)
        deleted = phrase("Deleted {name}.")
        st.session_state["document_receipts"] = [
            Receipt(deleted.fill(name=name), is_done=True) for name in chosen
        ]
        st.rerun()
