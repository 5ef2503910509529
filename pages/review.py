"""Where colleagues score answers blind, on the runs that an editor has opened to them."""

import streamlit as st

from pages import allowed_while
from pages.widgets import select, show_message, t
from pages.widgets.blind import show_sample
from services.runtime.current import current_runtime
from services.validation.findings.analysis import analyze
from services.validation.store import Store


def show() -> None:
    db = current_runtime().db
    store = Store(db)
    st.title(t("Review answers"))
    # A run's name may tell what is being compared, so only its number is shown.
    titles = {run.id: t("Run {number}", number=run.id) for run in store.runs() if run.is_shared}
    if not titles:
        text = t("Nothing to review yet. An editor opens a run to you under Validation, Review.")
        show_message(text, "quiet")
        return
    run_id = select(t("Run"), titles, "reviewed_run", width=160)
    with allowed_while(lambda: store.run(run_id).is_shared):
        show_sample(store, analyze(db, run_id))
