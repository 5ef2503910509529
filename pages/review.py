"""Where colleagues score and vote blind, on the runs that an editor has opened to them."""

import streamlit as st

from pages.widgets import select, show_message, t
from pages.widgets.blind import show_ballot, show_sample
from services.runtime import current_runtime
from services.validation.findings.weighing import find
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
    with st.container(horizontal=True, vertical_alignment="bottom"):
        run_id = select(t("Run"), titles, "reviewed_run", width=160)
        findings = find(db, run_id)
        ways = {"sample": t("Score blind")} | ({"votes": t("Vote blind")} if findings.pair else {})
        way = st.segmented_control(
            t("Review by"),
            ways,
            format_func=ways.__getitem__,
            default="sample",
            key="colleague_way",
            required=True,
        )
    if way == "votes" and findings.pair:
        show_ballot(store, run_id, st.session_state.setdefault(f"pair_{run_id}", findings.pair))
    else:
        show_sample(store, findings)
