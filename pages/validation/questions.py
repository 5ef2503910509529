"""Question sets: adding and editing them, and the feedback list that feeds them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import streamlit as st

from pages.widgets import reporting_errors, select, show_message, show_outcome, t
from pages.widgets.answer_view import show_answer
from services.runtime import Runtime
from services.validation.entering import save_edited_set, uploaded_set
from services.validation.feedback import rated_turns
from services.validation.questions import load_set, read_list
from services.validation.records import Question, QuestionSet
from services.validation.setup import count_expected
from services.validation.store import Store

_ENCODINGS = {
    "utf-8": "UTF-8",
    "gb18030": "GBK",
    "utf-16": "UTF-16",
    "big5": "Big5",
    "cp1252": "Windows-1252",
}
_FEEDBACK_PAGE = 20


def show_sets(_: Runtime, store: Store) -> None:
    names, saves = store.set_names(), st.session_state.get("set_saves", 0)
    show_outcome("saved_set")
    sources = {
        "file": t("Upload a file"),
        "list": t("Paste a list"),
        "starter": t("Starter sets"),
    } | ({"saved": t("Your sets")} if names else {})
    source = st.segmented_control(
        t("Questions from"),
        sources,
        format_func=sources.__getitem__,
        default="saved" if names else "file",
        required=True,
        key=f"source_{saves}",
    )
    with reporting_errors():
        if source == "saved":
            chosen: QuestionSet | None = store.question_set(
                st.selectbox(t("Set"), names, key=f"edited_set_{saves}")
            )
        else:
            chosen = {"file": _ask_file, "list": _ask_list, "starter": _ask_starter}[source]()
        if chosen:
            _show_editor(store, chosen, is_new=source != "saved")


def _ask_file() -> QuestionSet | None:
    label = t("CSV, xlsx or JSON Lines, with the columns question, expected and category")
    if not (file := st.file_uploader(label, key="questions_file", max_upload_size=10)):
        return None
    titles = {"": t("Automatic"), **_ENCODINGS}
    label = t("Encoding, if the preview is garbled")
    encoding = select(label, titles, "encoding", width=300)
    return uploaded_set(file.getvalue(), file.name, encoding)


def _ask_list() -> QuestionSet | None:
    label = t("One question a line, or columns copied from a spreadsheet")
    text = st.text_area(label, height=160, key="pasted_questions")
    st.button(t("Preview"))  # a click makes the box hand over its text
    name = t("My questions")
    return QuestionSet(name=name, questions=tuple(read_list(text))) if text.strip() else None


def _ask_starter() -> QuestionSet:
    titles = {
        "starter-en": t("The web, in English"),
        "starter-zh": t("The web, in Chinese"),
        "starter-manual": t("Footnote's manual: runs offline on Folder"),
    }
    return load_set(Path(select(t("Set"), titles, "starter")))


def _show_editor(store: Store, chosen: QuestionSet, *, is_new: bool) -> None:
    count, expected = len(chosen.questions), count_expected(chosen)
    st.caption(
        t(
            "Questions: {count:,}. With an expected answer: {expected:,}. Separate alternatives "
            "with |. Aim for 100 questions or more.",
            count=count,
            expected=expected,
        )
        + t(" **This set is model-written.**") * chosen.is_model_written
    )
    with st.form(f"set_{hash(chosen)}", border=False):
        table = st.data_editor(
            pd.DataFrame(map(dict, chosen.questions), columns=list(Question.model_fields)),
            num_rows="dynamic",
            column_config={
                "question": st.column_config.TextColumn(t("Question"), width="large"),
                "expected": st.column_config.TextColumn(t("Expected")),
                "category": st.column_config.TextColumn(t("Category")),
            },
        )
        name = st.text_input(t("Name"), chosen.name, max_chars=80, width=300).strip()
        if st.form_submit_button(t("Save the set"), type="primary"):
            rows = table.fillna("").to_numpy().tolist()
            save_edited_set(store, chosen, name, rows, is_new=is_new)
            saved = t("Saved “{name}”. It is ready to run.", name=name)
            st.session_state.update(
                saved_set=(saved, "success"), set_saves=st.session_state.get("set_saves", 0) + 1
            )
            st.rerun()
    if not is_new:
        with st.popover(t("Delete this set"), type="tertiary"):
            st.button(t("Delete for good"), on_click=store.delete_set, args=(chosen.name,))


def show_feedback(runtime: Runtime, store: Store) -> None:
    limit = st.session_state.setdefault("listed_feedback", _FEEDBACK_PAGE)
    if not (turns := rated_turns(runtime.db, limit + 1)):
        text = t("Answers that visitors rate in the chat appear here.")
        show_message(text, "quiet")
        return
    names: Sequence[str] = [*dict.fromkeys([*store.set_names(), t("From feedback")])]
    label = t("Add questions to")
    target = store.question_set(st.selectbox(label, names, key="feedback_set", width=300))
    listed = {question.question for question in target.questions}
    for turn in turns[:limit]:
        question = turn.answer.question
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(f"{'👍' if turn.rating else '👎'} {question[:500]}", width="stretch")
                st.button(
                    t("In the set") if question in listed else t("Add to the set"),
                    key=f"add_{turn.id}",
                    disabled=question in listed,
                    on_click=store.add_question,
                    args=(target.name, Question(question=question)),
                )
            if turn.comment:
                show_message(turn.comment, "quiet")
            with st.expander(f"{t('Answer')} · {turn.answer.created_at.astimezone():%Y-%m-%d}"):
                show_answer(turn.answer)
    if len(turns) > limit and st.button(t("Show more"), type="tertiary"):
        st.session_state["listed_feedback"] *= 2
        st.rerun()
