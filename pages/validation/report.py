"""A run's report, with the editor's decision, and its data files."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from pages.validation.runs import ask_earlier, choose_run
from pages.widgets import language, local_time, show_outcome, t
from pages.widgets.clicks import saved_on_change, show_download
from pages.widgets.handover import show_handover
from services.dify.handover import exportable_variants
from services.runtime import Runtime
from services.validation.findings.analysis import Findings, analyze
from services.validation.records import (
    MAX_DECISION_CHARS,
    MAX_NAME_CHARS,
    MAX_NEXT_STEPS_CHARS,
    Run,
)
from services.validation.report.exports import results_jsonl, results_xlsx, summary_json
from services.validation.report.rendering import render_report
from services.validation.store import Store


def show_report(runtime: Runtime, store: Store) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        if not (run := choose_run(store)):
            return
    findings = analyze(runtime.db, run.id)
    report = render_report(runtime, findings, language())
    with row:
        volume = _saving(store, run, "monthly_volume")
        st.number_input(t("Questions a month"), 1, 10**12, step=1000, width=150, **volume)
        show_download(t("Download the report"), lambda: report, _file_name(run, "report.html"))
        with st.popover(t("Data")):
            _show_data_files(store, findings)
        if run.is_finished and exportable_variants(run):
            box = st.popover(t("Export to Dify"), key="handover", on_change="rerun")
            if box.open:
                with box:
                    show_handover(runtime, findings)
    show_outcome("replaced")
    with st.expander(t("Your decision, the run's name and an earlier run"), key="own_part"):
        _show_decision(store, run)
    st.iframe(report, height=900)  # the report escapes all text, and its policy forbids scripts


def _show_data_files(store: Store, findings: Findings) -> None:
    files: dict[str, Callable[[], str | bytes]] = {
        "results.xlsx": partial(results_xlsx, store, findings),
        "results.jsonl": lambda: b"".join(results_jsonl(store, findings)),
        "summary.json": partial(summary_json, findings, language()),
    }
    for name, make in files.items():
        file = _file_name(findings.run, name)
        st.download_button(name, make, file, icon=":material/download:", on_click="ignore")


def _file_name(run: Run, name: str) -> str:
    """Return a name such as report-3-Tickets-2027-01-02.html."""
    subject = "-".join(re.findall(r"\w+", run.setup.set_name[:40]))
    return name.replace(".", f"-{run.id}-{subject}-{local_time(run.created_at).date()}.")


def _show_decision(store: Store, run: Run) -> None:
    left, right = st.columns(2)
    with left:
        decision = _saving(store, run, "decision")
        st.text_area(t("Our decision"), max_chars=MAX_DECISION_CHARS, **decision)
        st.text_input(t("Name of the run"), max_chars=MAX_NAME_CHARS, **_saving(store, run, "name"))
    with right:
        next_steps = _saving(store, run, "next_steps")
        st.text_area(t("Next steps"), max_chars=MAX_NEXT_STEPS_CHARS, **next_steps)
        ask_earlier(store, run)


def _saving(store: Store, run: Run, column: str) -> dict[str, Any]:
    """Return the options of a field that saves on change, and shows other editors' changes."""
    value = getattr(run, column)

    def save(typed: object) -> None:
        if (theirs := getattr(store.run(run.id), column)) not in (value, typed, ""):
            text = t("That replaced what another editor had just entered: {theirs}", theirs=theirs)
            st.session_state["replaced"] = (text, "warning")
        store.update_run(run.id, **{column: typed})

    return {"value": value, **saved_on_change(f"{column}_{run.id}", hash(value), save)}
