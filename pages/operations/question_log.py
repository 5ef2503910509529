"""The log of questions: its switch, what stands out in it, and the way from it into a set."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from html import escape

import streamlit as st

from pages.operations.widgets import as_time
from pages.widgets import (
    language,
    local_time,
    reporting_errors,
    say,
    select,
    show_message,
    show_outcome,
    t,
)
from pages.widgets.unsaved import kept
from services.common.errors import FootnoteError
from services.operations.counting import FAILURES
from services.operations.names import describe_caller, visitor_names
from services.operations.question_log import RATINGS, LoggedQuestion, QuestionLog, Selection
from services.records import now
from services.runtime import Runtime
from services.settings import env_name
from services.setup.saving import save_settings
from services.spending.ledger import caller_label
from services.validation.questions import add_rated_question
from services.validation.records import QuestionSet
from services.validation.store import Store

_FIRST_ROWS, _MORE_ROWS = 5, 20
_SHOWN_CHARS = 500


@dataclass(frozen=True)
class _LogView:
    """What every row of the log is drawn with."""

    log: QuestionLog
    store: Store
    names: dict[str, str]
    caller: str  # whose questions are shown, or "" for everyone's
    target: QuestionSet


def show_log(runtime: Runtime) -> None:
    log, is_on = QuestionLog(runtime.db), runtime.settings.log_questions
    _show_switch(is_on)
    if not log.count("all"):
        empty = t("No question has been logged yet.") if is_on else t("The log is off and empty.")
        show_message(empty, "quiet")
        return
    _show_actions(log)
    store, names = Store(runtime.db), visitor_names(runtime.db)
    search, person, target = st.columns(3)
    words = search.text_input(t("Search the log"), key="log_words", icon=":material/search:")
    with person:
        people = {each: say(describe_caller(caller_label(each), names)) for each in log.callers()}
        caller = select(t("Who"), {"": t("Everyone")} | people, "log_caller")
    with target:
        sets = {name: name for name in (*store.set_names(), t("From the log"))}
        set_name = select(t("Add questions to"), sets, "log_set")
    view = _LogView(log, store, names, caller, store.question_set(set_name))
    count = partial(log.count, words=words, caller=caller)
    if words.strip():
        _show_list(view, "all", t("Found: {count:,}", count=count("all")), words)
        return
    if not caller:
        _show_list(view, "most_asked", t("Asked most"))
    _show_list(view, "failed", t("Failed: {count:,}", count=count("failed")))
    _show_list(view, "rated_badly", t("Rated bad: {count:,}", count=count("rated_badly")))
    _show_list(view, "all", t("All questions: {count:,}", count=count("all")))


def _show_switch(is_on: bool) -> None:
    def save() -> None:
        try:
            save_settings({env_name("log_questions"): str(st.session_state["logs"]).lower()})
        except FootnoteError as error:
            st.session_state["log_outcome"] = (say(error), "failure")

    st.session_state["logs"] = is_on  # the saved setting, whoever changed it or failed to
    st.toggle(t("Keep a log of questions"), key="logs", on_change=save)
    st.caption(
        t(
            "Visitors are told before they ask, and only what they ask from then on is logged. "
            "Deleting a conversation takes its questions out. Questions through the API are "
            "never logged."
        )
    )
    show_outcome("log_outcome")


def _show_actions(log: QuestionLog) -> None:
    with st.container(horizontal=True):
        st.download_button(
            t("Export the whole log"),
            partial(log.as_workbook, language(), local_time(now()).utcoffset() or timedelta()),
            "question-log.xlsx",
            icon=":material/download:",
            on_click="ignore",
        )
        with st.popover(t("Clear the log"), icon=":material/delete:"):
            st.text(t("This cannot be undone. The counts and the visitors' conversations stay."))
            if st.button(t("Delete every logged question"), type="primary"):
                with reporting_errors():
                    log.clear()
                    st.rerun()


def _show_list(view: _LogView, selection: Selection, title: str, words: str = "") -> None:
    key = f"listed_{selection}"
    limit = st.session_state.get(key, _MORE_ROWS if words else _FIRST_ROWS)
    found = view.log.find(selection, limit + 1, words, view.caller)
    st.subheader(title)
    if not found and selection == "most_asked":
        st.caption(t("No question has been asked twice."))
    for logged in found[:limit]:
        with st.container(border=True, gap="xsmall"):
            _show_question(view, logged, f"{selection}_{logged.id}")
    if len(found) > limit and st.button(t("Show more"), key=f"more_{selection}", type="tertiary"):
        st.session_state[key] = limit + _MORE_ROWS
        st.rerun()


def _show_question(view: _LogView, logged: LoggedQuestion, key: str) -> None:
    wording = logged.question
    shown = wording if len(wording) <= _SHOWN_CHARS else f"{wording[:_SHOWN_CHARS]}…"
    row = st.container(horizontal=True, vertical_alignment="center")
    row.html(
        f'<div style="overflow-wrap: anywhere">{escape(shown)}</div>'
        f'<div class="steps">{escape(_describe(logged, view.names))}</div>'
    )
    if logged.comment and logged.times == 1:
        show_message(logged.comment, "quiet")
    if logged.is_follow_up:
        label = t("This was a follow-up. Word it so that it stands alone:")
        typed = st.session_state.get(f"wording_{key}", "")
        is_added = typed and view.target.holds(typed, logged.at)
        saved = typed if is_added else view.log.suggest_wording(logged)
        wording = st.text_input(label, **kept(f"wording_{key}", saved))
    is_listed = view.target.holds(wording, logged.at)
    label = t("In the set") if is_listed else t("Add to the set")
    if row.button(label, key=f"add_{key}", disabled=is_listed):
        with reporting_errors():
            add_rated_question(view.store, view.target.name, wording, logged.at)
            st.rerun()


def _describe(logged: LoggedQuestion, names: dict[str, str]) -> str:
    if logged.times > 1:
        return t("Times: {times:,} · People: {people:,}", times=logged.times, people=logged.people)
    facts = [as_time(logged.at), say(describe_caller(caller_label(logged.caller), names))]
    if logged.outcome in FAILURES:
        facts.append(say(FAILURES[logged.outcome]))
    if logged.rating is not None:
        facts.append(say(RATINGS[logged.rating]))
    return " · ".join(facts)
