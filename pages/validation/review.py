"""Reviewing a run: the blind sample, the grid of questions, and overruling scores."""

from functools import partial

import pandas as pd
import streamlit as st

from pages.validation.runs import ask_earlier, choose_run
from pages.widgets import (
    choose,
    language,
    say,
    select,
    show_message,
    show_outcome,
    t,
)
from pages.widgets.answer_view import show_answer
from pages.widgets.blind import mark_labels, show_heading, show_sample, warn_of_other_score
from pages.widgets.clicks import attempt
from pages.widgets.links import show_link
from services.common.locales import phrase
from services.runtime import Runtime
from services.validation.findings.analysis import Findings, analyze
from services.validation.findings.conclusions import explain_review
from services.validation.findings.grid import CHANGES, build_grid, find_earlier
from services.validation.questions import approved_answers, keep_as_expected
from services.validation.records import OUTCOMES, SCORERS, Question, Result, Run
from services.validation.review import review_sheet, take_sheet
from services.validation.store import Store

VIEWS = {
    "sample": phrase("Score blind"),
    "grid": phrase("Question by question"),
    "scores": phrase("Check the scores"),
}
_TINTS = {
    "✓": "background-color: #30a46c26",
    "✗": "background-color: #e5484d26",
    "?": "background-color: #f5a62326",
}


def show_review(runtime: Runtime, store: Store) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        if not (run := choose_run(store)):
            return
    ways = {name: say(title) for name, title in VIEWS.items()}
    st.session_state.setdefault("review_by", "sample")
    way = choose(row.segmented_control, t("Review by"), ways, "review_by", default=None)
    findings = analyze(runtime.db, run.id)
    if way == "grid":
        _show_grid(runtime, store, findings)
    elif way == "scores":
        _show_scores(store, findings)
    else:
        if run.is_finished:
            show_message(say(explain_review(findings)), "quiet")
            left, right = st.columns(2)
            with left:
                _show_sharing(store, run)
            with right:
                _show_sheet(store, findings)
        show_sample(store, findings)
    if approved := approved_answers(store, run, findings.results):
        label = t("Keep the approved answers as expected: {count:,}", count=len(approved))
        _show_keeping(store, run, approved, label)
    show_outcome("kept_answers")


def _show_keeping(store: Store, run: Run, approved: dict[str, Result], label: str) -> None:
    def keep() -> str:
        keep_as_expected(store, run, approved)
        return t("Saved in “{name}”, for later runs.", name=run.setup.set_name)

    key = f"keep_{run.id}_{hash(tuple(result.place for result in approved.values()))}_{label}"
    st.button(label, key, icon=":material/bookmark:", on_click=attempt, args=("kept_answers", keep))


def _show_sharing(store: Store, run: Run) -> None:
    st.toggle(
        t("Let colleagues score this run"),
        run.is_shared,
        key=f"shared_{run.id}_{run.is_shared}",
        help=t("They see its questions and answers, but no variant, score or report."),
        on_change=partial(store.update_run, run.id, is_shared=not run.is_shared),
    )
    if run.is_shared:
        show_link("review")


def _show_sheet(store: Store, findings: Findings) -> None:
    key = f"sheet_{findings.run.id}"

    def take() -> None:
        if file := st.session_state[key]:
            data = file.getvalue()
            attempt("taken_sheet", lambda: say(take_sheet(store, findings, data, file.name)))

    with st.expander(t("Score in a spreadsheet instead"), key="sheet_box"):
        sheet = partial(review_sheet, store, findings, language())
        name = f"review-{findings.run.id}.xlsx"
        st.download_button(
            "review.xlsx", sheet, name, icon=":material/download:", on_click="ignore"
        )
        label = t("The filled sheet, as xlsx or CSV")
        st.file_uploader(label, key=key, max_upload_size=10, on_change=take)
        show_outcome("taken_sheet")


def _show_grid(runtime: Runtime, store: Store, findings: Findings) -> None:
    run = findings.run
    ask_earlier(store, run)
    grid = build_grid(findings, find_earlier(runtime.db, findings))
    st.text(t("Measured against “{name}”, regressions first.", name=grid.labels[0]))
    rows = [[say(CHANGES[row.change]), row.question, *map(_mark, row.results)] for row in grid.rows]
    titles = [t("Change"), t("Question"), *map(say, grid.labels)]
    key = f"grid_{run.id}_{hash(tuple(row.number for row in grid.rows))}"

    def open_question() -> None:
        for position, _ in st.session_state[key].selection.cells:
            opened = {"outcome": "", f"reviewed_{run.id}_": grid.rows[position].number}
            st.session_state.update(review_by="scores", **opened)

    table = pd.DataFrame(rows, columns=[f"c{n}" for n in range(len(titles))])
    st.dataframe(
        table.style.map(lambda mark: _TINTS.get(str(mark)[:1]), subset=table.columns[2:]),
        column_config={f"c{n}": title for n, title in enumerate(titles)},
        hide_index=True,
        height=560,
        key=key,
        on_select=open_question,
        selection_mode="single-cell",
    )
    st.caption(t("Click a row to read its answers."))


def _mark(result: Result | None) -> str:
    if not result:
        return ""
    sign = ("✓" if result.correct else "✗") if result.is_settled else "?"
    return f"{sign} {say(result.verdict)}"


def _show_scores(store: Store, findings: Findings) -> None:
    run, questions = findings.run, findings.questions
    row = st.container(horizontal=True, vertical_alignment="bottom")
    kinds = {"": t("All")} | {name: say(titles) for name, titles in OUTCOMES.items()}
    with row:
        kind = select(t("Show"), kinds, "outcome", width=180)
    key = f"reviewed_{run.id}_{kind}"
    # The question on screen stays there, even once an overrule has taken it out of the filter.
    shown = st.session_state.get(key)
    numbers = sorted(
        {r.number for r in findings.results if kind in ("", r.outcome) or r.number == shown}
    )
    if not numbers:
        show_message(t("There is no such answer."), "quiet")
        return
    with row:
        number = select(
            t("Question"), {n: f"{n + 1}. {questions[n].question[:120]}" for n in numbers}, key
        )
    following = next((n for n in numbers if n > number), numbers[0])
    row.button(t("Next question"), on_click=st.session_state.update, args=({key: following},))
    show_heading(questions[number])
    answered = [result for result in findings.results if result.number == number]
    for start in range(0, len(answered), 2):
        for column, result in zip(st.columns(2), answered[start : start + 2], strict=False):
            with column, st.container(border=True):
                _show_score(store, run, questions[number], result)
    st.caption(t("An overrule changes that one score. Only the blind sample corrects the others."))


def _show_score(store: Store, run: Run, question: Question, result: Result) -> None:
    place = (run.id, *result.place)
    how = say(SCORERS[result.scored_by]) if result.is_settled and result.scored_by else ""
    facts = [say(run.setup.variants[result.variant].label), say(result.verdict), how]
    show_message(
        " · ".join(filter(None, [*facts, result.reason])),
        ("success" if result.correct else "failure") if result.is_settled else "quiet",
    )
    if run.setup.variants[result.variant].system:
        st.text(store.answer(*place).answer)
    else:
        show_answer(store.answer(*place))
    marks, key = mark_labels(question), f"mark_{place}"
    st.session_state[key] = seen = result.mark if result.is_overruled else None

    def save() -> None:
        if not store.overrule(*place, st.session_state[key], seen):
            warn_of_other_score(f"overruled_{result.variant}")

    label = t("Your score; click it again to undo")
    st.segmented_control(label, marks, format_func=marks.__getitem__, key=key, on_change=save)
    show_outcome(f"overruled_{result.variant}")
    if approved := approved_answers(store, run, [result]):
        _show_keeping(store, run, approved, t("Keep as the expected answer"))
