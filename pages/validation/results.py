"""A run's results: overruling scores, voting blind, and the report."""

from functools import partial

import streamlit as st

from pages.validation.runs import run_title
from pages.widgets import current_visitor, language, say, select, show_message, t
from pages.widgets.answer_view import show_answer, show_question
from services.chat.rendering import to_html
from services.runtime import Runtime
from services.validation.findings import find
from services.validation.records import MONTHLY_VOLUME, OUTCOMES, SCORERS, Question, Result, Run
from services.validation.report import render_report, write_jsonl, write_xlsx
from services.validation.reviewing import data_file, next_vote, numbers_with_outcome
from services.validation.store import Store


def _choose_run(store: Store) -> Run | None:
    if not (runs := {run.id: run for run in store.runs()}):
        show_message(t("Start a run first, in step 3."), "quiet")
        return None
    titles = {run_id: run_title(run) for run_id, run in runs.items()}
    return runs[select(t("Run"), titles, "shown_run")]


def show_report(runtime: Runtime, store: Store) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        if not (run := _choose_run(store)):
            return
    findings = find(runtime.db, run.id)
    with row:
        label = t("Questions a month")
        volume = st.number_input(label, 1, value=MONTHLY_VOLUME, step=1000, key="volume", width=130)
        report = render_report(runtime, findings, language(), volume)
        download = partial(st.download_button, icon=":material/download:", on_click="ignore")
        download(t("Download the report"), report, "report.html", type="primary")
        with st.popover(t("Data")):
            download(
                "results.xlsx", partial(data_file, write_xlsx, runtime, findings), "results.xlsx"
            )
            download(
                "results.jsonl", partial(data_file, write_jsonl, runtime, findings), "results.jsonl"
            )
    st.iframe(report, height=900)  # the report escapes all text, and its policy forbids scripts


def show_review(_: Runtime, store: Store) -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        if not (run := _choose_run(store)):
            return
    ways = {"scores": t("Check the scores"), "votes": t("Vote blind")}
    way = row.segmented_control(
        t("Review by"),
        ways,
        format_func=ways.__getitem__,
        default="scores",
        key="review_by",
        required=True,
    )
    (_show_ballot if way == "votes" else _show_scores)(store, run)


def _show_heading(question: Question) -> None:
    show_question(question.question)
    if question.expected:
        st.text(t("Expected: ") + question.expected)


def _show_scores(store: Store, run: Run) -> None:
    questions, results = store.questions(run.id), store.results(run.id)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    kinds = {"": t("All")} | {name: say(titles) for name, titles in OUTCOMES.items()}
    with row:
        kind = select(t("Show"), kinds, "outcome", width=180)
    numbers = numbers_with_outcome(results, kind)
    if not numbers:
        show_message(t("There is no such answer."), "quiet")
        return
    number = row.selectbox(
        t("Question"),
        numbers,
        format_func=lambda n: f"{n + 1}. {questions[n].question[:120]}",
        key="reviewed",
    )
    following = next((n for n in numbers if n > number), numbers[0])
    row.button(
        t("Next question"),
        on_click=st.session_state.update,
        kwargs={"reviewed": following},
    )
    _show_heading(questions[number])
    answered = [result for result in results if result.number == number]
    for start in range(0, len(answered), 2):
        for column, result in zip(st.columns(2), answered[start : start + 2], strict=False):
            with column, st.container(border=True):
                _show_score(store, run, result)


def _show_score(store: Store, run: Run, result: Result) -> None:
    place = (run.id, result.number, result.variant)
    how = result.scored_by and say(SCORERS[result.scored_by])
    facts = [say(run.setup.variants[result.variant].label), say(OUTCOMES[result.outcome]), how]
    show_message(
        " · ".join(filter(None, [*facts, result.reason])),
        "quiet" if result.correct is None else "success" if result.correct else "failure",
    )
    marks, key = (
        {True: t("It is right"), False: t("It is wrong")},
        f"mark_{place}",
    )
    st.segmented_control(
        t("Your score; click it again to undo"),
        marks,
        format_func=marks.__getitem__,
        default=result.correct if result.scored_by == "person" else None,
        key=key,
        on_change=lambda: store.overrule(*place, st.session_state[key]),
    )
    show_answer(store.answer(*place))


def _show_ballot(store: Store, run: Run) -> None:
    labels = [say(variant.label) for variant in run.setup.variants]
    pair = st.multiselect(
        t("Between"),
        range(len(labels)),
        default=range(len(labels))[:2],
        format_func=labels.__getitem__,
        max_selections=2,
    )
    if len(pair) < 2:
        show_message(t("A vote needs two variants."), "quiet")
        return
    voting = next_vote(store, run.id, pair, current_visitor().id)
    st.caption(t("Votes: {voted:,}. Left: {left:,}.", voted=voting.voted, left=voting.left))
    if not (ballot := voting.ballot):
        return
    number = ballot.number
    _show_heading(store.questions(run.id)[number])

    def show_vote(label: str, winner: int | None) -> None:
        arguments = (run.id, number, pair, winner)
        st.button(label, key=f"vote_{label}_{number}", on_click=store.vote, args=arguments)

    for column, letter, variant in zip(st.columns(2), "AB", ballot.texts, strict=True):
        with column, st.container(border=True):
            show_vote(t("{letter} is better", letter=letter), variant)
            text = ballot.texts[variant]
            st.html(f'<div class="prose">{to_html(text or t("(No answer)"))}</div>')
    show_vote(t("A tie"), None)
