"""Scoring and voting blind. An answer stays until Next, so no tap reaches an unseen one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import streamlit as st

from pages.widgets import current_visitor, say, show_message, t
from pages.widgets.answer_view import show_question
from services.chat.display.rendering import to_html
from services.validation.findings.conclusions import explain_review
from services.validation.findings.weighing import Findings
from services.validation.records import Question
from services.validation.reviewing.samples import (
    blind_text,
    next_ballot,
    next_item,
    sample_items,
    waiting_for_votes,
)
from services.validation.store import Store

Choice = TypeVar("Choice")


def show_heading(question: Question) -> None:
    show_question(question.question)
    if question.expected:
        st.text(t("Expected: ") + question.expected.replace("|", " / "))
    if question.rubric:
        st.text(t("Rubric: ") + question.rubric)


def show_sample(store: Store, findings: Findings) -> None:
    run, state = findings.run, st.session_state
    if not run.is_finished:
        show_message(say(explain_review(findings)), "quiet")
        return
    key, skipped = f"sample_{run.id}", state.setdefault(f"skipped_{run.id}", [])
    items = {item.id: item for item in sample_items(findings, everyone=True)}
    item = items.get(state.get(key, "")) or next_item(findings, current_visitor().id, skipped)
    if not item:
        show_message(t("Every answer in the sample has a score. Thank you."), "success")
        return
    state[key] = item.id
    st.caption(
        t(
            "Is this answer right, in any wording? Left to score: {left:,}, about {minutes} min.",
            left=len(findings.left_to_review),
            minutes=findings.review_minutes,
        )
    )

    def save(score: bool) -> None:
        store.save_blind_scores(run.id, {item.place: score})

    def skip() -> None:
        skipped.append(item.id)
        state.pop(key, None)

    choices = {True: t("It is right"), False: t("It is wrong")}
    chosen = [] if item.blind_score is None else [item.blind_score]
    with st.container(horizontal=True):
        _show_choices(key, item.id, choices, chosen, save)
        st.button(t("Skip"), key=f"skip_{item.id}", type="tertiary", on_click=skip)
    show_heading(item.question)
    with st.container(border=True):
        _show_text(blind_text(store, run.id, item.place))


def show_ballot(store: Store, run_id: int, pair: Sequence[int]) -> None:
    state, key = st.session_state, f"ballot_{run_id}_{sorted(pair)}"
    ballot = state[key] = state.get(key) or next_ballot(store, run_id, pair, current_visitor().id)
    votes, left = store.votes(run_id, pair), len(waiting_for_votes(store, run_id, pair))
    st.caption(t("Votes: {voted:,}. Left: {left:,}.", voted=len(votes), left=left))
    if not ballot:
        return
    sides = dict(zip(ballot.texts, "AB", strict=True))
    choices: dict[int | None, str] = {
        variant: t("{letter} is better", letter=letter) for variant, letter in sides.items()
    }
    chosen = [votes[ballot.number]] if ballot.number in votes else []
    vote = partial(store.vote, run_id, ballot.number, pair)
    with st.container(horizontal=True):
        _show_choices(key, str(ballot.number), choices | {None: t("A tie")}, chosen, vote)
    show_heading(store.questions(run_id)[ballot.number])
    for column, (variant, letter) in zip(st.columns(2, border=True), sides.items(), strict=True):
        with column:
            st.markdown(f"**{letter}**")
            _show_text(ballot.texts[variant])


def _show_choices(
    key: str,
    subject: str,
    choices: Mapping[Choice, str],
    chosen: Sequence[Choice],
    save: Callable[[Choice], None],
) -> None:
    """Draw a button for each choice, then Next, which forgets what is held under `key`."""
    for choice, label in choices.items():
        kind = "primary" if choice in chosen else "secondary"
        st.button(label, key=f"{key}_{subject}_{choice}", type=kind, on_click=save, args=(choice,))  # type: ignore[arg-type]
    st.button(
        t("Next"),
        key=f"{key}_{subject}_next",
        icon=":material/arrow_forward:",
        disabled=not chosen,
        on_click=st.session_state.pop,
        args=(key, None),
    )


def _show_text(text: str) -> None:
    st.html(f'<div class="prose">{to_html(text or t("(No answer)"))}</div>')
