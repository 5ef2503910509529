"""The two-week validation, step by step."""

import streamlit as st

from pages.validation import criteria, questions, results, runs
from pages.widgets import reporting_errors as reporting_errors
from pages.widgets import show_message as show_message
from pages.widgets import t
from services.retrieval import provider_label as provider_label
from services.runtime import Runtime as Runtime
from services.runtime import current_runtime
from services.settings import save_settings as save_settings
from services.validation.records import CRITERIA as CRITERIA
from services.validation.records import Criteria as Criteria
from services.validation.setup import available_providers as available_providers
from services.validation.setup import known_models as known_models
from services.validation.setup import money_unit as money_unit
from services.validation.store import Store


def show() -> None:
    runtime = current_runtime()
    store = Store(runtime.db)
    st.title(t("Validation", "验证"))
    steps = {
        "criteria": (t("1 Criteria", "1 标准"), criteria.show_criteria),
        "questions": (t("2 Questions", "2 问题"), questions.show_sets),
        "run": (t("3 Run", "3 运行"), runs.show_runs),
        "review": (t("4 Review", "4 复核"), results.show_review),
        "report": (t("5 Report", "5 报告"), results.show_report),
        "feedback": (t("Feedback", "反馈"), questions.show_feedback),
    }
    st.session_state.setdefault("step", "run" if store.set_names() else "criteria")
    step = st.pills(
        t("Step", "步骤"),
        steps,
        format_func=lambda name: steps[name][0],
        key="step",
        required=True,
        label_visibility="collapsed",
    )
    with st.container(key=f"step_{step}"):
        steps[step or "run"][1](runtime, store)
