"""The two-week validation, step by step."""

import streamlit as st

from pages.validation import criteria, feedback, questions, report, review, runs
from pages.validation.address import follow_address, is_address_new, write_address
from pages.widgets import t
from services.runtime import current_runtime
from services.validation.store import Store


def show() -> None:
    runtime = current_runtime()
    store = Store(runtime.db)
    st.title(t("Validation"))
    steps = {
        "criteria": (t("1 Criteria"), criteria.show_criteria),
        "questions": (t("2 Questions"), questions.show_sets),
        "run": (t("3 Run"), runs.show_runs),
        "review": (t("4 Review"), review.show_review),
        "report": (t("5 Report"), report.show_report),
        "feedback": (t("Feedback"), feedback.show_feedback),
    }
    if is_address_new():
        run_ids = [run.id for run in store.runs()]
        follow_address({"step": steps, "shown_run": run_ids, "review_by": review.VIEWS})
    st.session_state.setdefault("step", "run" if store.set_names() else "criteria")
    step = st.pills(
        t("Step"),
        steps,
        format_func=lambda name: steps[name][0],
        key="step",
        required=True,
        label_visibility="collapsed",
    )
    with st.container(key=f"step_{step}"):
        steps[step or "run"][1](runtime, store)
    write_address()
