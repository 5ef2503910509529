"""The two-week validation, step by step."""

from collections.abc import Collection, Mapping

import streamlit as st

from pages.validation import criteria, feedback, questions, report, review, runs
from pages.widgets import choose, t
from services.runtime.current import current_runtime
from services.validation.store import Store

# These widgets are kept in the address, for a refresh, Back or a link: widget key to parameter.
_PARAMETERS = {"step": "step", "shown_run": "run", "review_by": "view"}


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
    if st.query_params.to_dict() != st.session_state.get("validation_address"):
        _follow_address({"step": steps, "review_by": review.VIEWS})
    st.session_state.setdefault("step", "run" if store.set_names() else "criteria")
    titles = {name: title for name, (title, _) in steps.items()}
    step = choose(st.pills, t("Step"), titles, "step", default=None, label_visibility="collapsed")
    with st.container(key=f"step_{step}"):
        steps[step][1](runtime, store)
    _write_address()


def _follow_address(options: Mapping[str, Collection[str]]) -> None:
    for key, values in options.items():
        if (value := st.query_params.get(_PARAMETERS[key])) in values:
            st.session_state[key] = value
    if run := st.query_params.get("run"):  # even one that is gone: no other may take its place
        st.session_state["shown_run"] = int(run) if run.isdecimal() and len(run) < 10 else -1


def _write_address() -> None:
    state = st.session_state
    address = {name: str(state[key]) for key, name in _PARAMETERS.items() if state.get(key)}
    state["validation_address"] = address
    if st.query_params.to_dict() != address:
        st.query_params.from_dict(address)
