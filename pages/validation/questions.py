"""Question sets: adding, editing, splitting, renaming and deleting them."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import pandas as pd
import streamlit as st

from pages.widgets import (
    choose,
    language,
    reporting_errors,
    say,
    select,
    show_message,
    show_outcome,
    t,
)
from pages.widgets.unsaved import mark_unsaved
from services.runtime import Runtime
from services.validation.questions import (
    NoQuestionsError,
    QuestionFile,
    load_set,
    read_list,
    read_questions,
    save_edited_set,
)
from services.validation.records import QuestionSet
from services.validation.store import Store

Subject = str | tuple[str]  # what is edited: a saved set's name, or where a new set comes from
_ENCODINGS = {
    "utf-8": "UTF-8",
    "gb18030": "GBK",
    "utf-16": "UTF-16",
    "big5": "Big5",
    "cp1252": "Windows-1252",
}


@dataclass
class _Edit:
    """Unsaved work on a set. It is kept outside the widgets, which a language switch resets."""

    original: QuestionSet
    is_new: bool
    name: str
    rows: list[dict[str, str]]
    drawn_rows: Sequence[dict[str, str]] = ()  # the table reports changes to these
    id: str = field(default_factory=secrets.token_hex)

    @property
    def key(self) -> str:
        return f"set_{self.id}_{language()}"

    @property
    def is_changed(self) -> bool:
        return (self.name, self.rows) != (self.original.name, _numbered(self.original))

    @property
    def is_idle(self) -> bool:
        """Unchanged and off screen. On screen, a cell may be half typed."""
        return self.key not in st.session_state and not self.is_changed

    def moved_to(self, new: QuestionSet) -> "_Edit":
        """Return these edits on another reading of the same questions, as with one more column."""
        moved, was = _begin(new, is_new=True), _numbered(self.original)
        if [row["question"] for row in was] == [row["question"] for row in moved.rows]:
            fresh, moved.name, moved.rows = moved.rows, self.name, []
            for row in self.rows:
                if n := row.get("n"):  # or else the editor added it
                    typed = {c: cell for c, cell in row.items() if cell != was[int(n)].get(c, "")}
                    row = fresh[int(n)] | typed
                moved.rows.append(row)
        return moved

    # Callbacks, because typed text can arrive together with a click that removes its widget.
    def take_name(self, key: str) -> None:
        self.name = st.session_state[key].strip()

    def take_rows(self, key: str) -> None:
        changes = st.session_state[key]
        rows = [
            row | changes["edited_rows"].get(position, {})
            for position, row in enumerate(self.drawn_rows)
            if position not in changes["deleted_rows"]
        ]
        self.rows = [{c: v or "" for c, v in row.items()} for row in rows + changes["added_rows"]]


def show_sets(_: Runtime, store: Store) -> None:
    names, saves = store.set_names(), st.session_state.get("set_saves", 0)
    st.session_state["set_edits"] = {s: edit for s, edit in _edits().items() if not edit.is_idle}
    # A set that someone else renamed or deleted stays on offer while it has edits here.
    names += [name for name in _edits() if isinstance(name, str) and name not in names]
    show_outcome("saved_set")
    sources = {
        "file": t("Upload a file"),
        "list": t("Paste a list"),
        "starter": t("Starter sets"),
    } | ({"saved": t("Your sets")} if names else {})
    options = {"default": "saved" if names else "file", "persist_state": "session"}
    source = choose(
        st.segmented_control, t("Questions from"), sources, f"source_{saves}", **options
    )
    with reporting_errors():
        if source == "saved":
            _show_saved(store, names, key=f"edited_set_{saves}")
        elif new := {"file": _ask_file, "list": _ask_list, "starter": _ask_starter}[source]():
            edit = _edits().get((source,)) or _begin(new, is_new=True)
            _edits()[source,] = edit if edit.original == new else edit.moved_to(new)
            _show_editor(store, (source,), _edits()[source,])
    mark_unsaved("sets", any(edit.is_changed for edit in _edits().values()))


def _edits() -> dict[Subject, _Edit]:
    return st.session_state.setdefault("set_edits", {})


def _begin(original: QuestionSet, *, is_new: bool) -> _Edit:
    return _Edit(original, is_new, original.name, _numbered(original))


def _numbered(questions: QuestionSet) -> list[dict[str, str]]:
    """Return the table's rows. Two hidden cells tell each one's place and origin."""
    return [
        each.cells | {"n": str(n), "asked_at": str(each.asked_at or "")}
        for n, each in enumerate(questions.questions)
    ]


def _finish(subject: Subject, message: str, *, has_deleted: bool = False) -> None:
    _edits().pop(subject, None)
    if subject == ("file",):
        st.session_state.pop("upload", None)
    saves = st.session_state.get("set_saves", 0) + 1
    st.session_state.update(
        saved_set=(message, "success"), set_saves=saves, has_deleted=has_deleted
    )


def _show_saved(store: Store, names: list[str], key: str) -> None:
    # After a deletion no set is chosen, so that a second click finds nothing to delete.
    index = None if st.session_state.get("has_deleted") else 0
    if not (name := st.selectbox(t("Set"), names, index, key=key, placeholder=t("Choose a set"))):
        return
    saved = store.question_set(name)
    edit = _edits().setdefault(name, _begin(saved, is_new=False))
    with st.container():  # always there, or the table below would be drawn anew
        if saved != edit.original:
            _show_conflict(edit, saved)
    _show_editor(store, name, edit)

    def delete() -> None:
        store.delete_set(name)
        _finish(name, t("Deleted “{name}”.", name=name), has_deleted=True)

    with st.popover(t("Delete this set"), type="tertiary", key=f"ask_delete_{edit.id}"):
        st.button(t("Delete for good"), key=f"delete_{edit.id}", on_click=delete)


def _show_conflict(edit: _Edit, saved: QuestionSet) -> None:
    def drop_mine() -> None:
        _edits().pop(saved.name, None)

    def keep_mine() -> None:
        edit.original, edit.is_new = saved, not saved.questions

    show_message(t("This set was changed, renamed or deleted after you opened it."), "warning")
    with st.container(horizontal=True):
        st.button(t("Load the saved set"), on_click=drop_mine)
        st.button(t("Keep my version, to save over it"), on_click=keep_mine)


def _ask_file() -> QuestionSet | None:
    def keep() -> None:  # the widget forgets its file when the step is left
        file = st.session_state["questions_file"]
        st.session_state["upload"] = file and (file.getvalue(), file.name)

    label = t("Any table, such as a help desk's export: CSV, xlsx or JSON Lines")
    st.file_uploader(label, key="questions_file", max_upload_size=10, on_change=keep)
    if not (upload := st.session_state.get("upload")):
        return None
    titles = {"": t("Automatic"), **_ENCODINGS}
    label = t("Encoding, if the preview is garbled")
    encoding = select(label, titles, "encoding", width=300, persist_state="session")
    return _ask_columns(Path(upload[1]).stem, read_questions, *upload, encoding)


def _ask_list() -> QuestionSet | None:
    label = t("One question a line, or columns copied from a spreadsheet")
    text = st.text_area(label, height=160, key="pasted_questions", persist_state="session")
    st.button(t("Preview"))  # any click submits the text area
    name = st.session_state.setdefault("pasted_name", t("My questions"))
    return _ask_columns(name, read_list, text) if text.strip() else None


@lru_cache(maxsize=2)  # a large file takes a second to read, and every click reruns the page
def _read(
    read: Callable[..., QuestionFile], *source: object, **assigned: str
) -> QuestionFile | list[str]:
    """Return a file's questions, or its columns if it is not known which holds them."""
    try:
        return read(*source, assigned)
    except NoQuestionsError as error:
        return error.columns


def _ask_columns(
    name: str, read: Callable[..., QuestionFile], *source: object
) -> QuestionSet | None:
    """Let the editor say what each column is. One with a usual header is chosen already."""
    found = _read(read, *source)
    columns, usual = (found, {}) if isinstance(found, list) else (found.columns, found.headers)
    titles, assigned = {"": t("None")} | {column: column for column in columns}, {}
    with st.container(horizontal=True):
        for part, label in _labels().items() if columns else ():
            key = f"column_{part}_{hash(tuple(columns))}"
            st.session_state.setdefault(key, usual.get(part, ""))
            assigned[part] = select(label, titles, key, width=200, persist_state="session")
    if assigned.get("question") and any(usual.get(p, "") != c for p, c in assigned.items()):
        found = _read(read, *source, **assigned)
    if isinstance(found, list):
        text = t("Choose the column of the questions. A column of replies can serve as Expected.")
        show_message(text, "quiet")
        return None
    if found.note:
        show_message(say(found.note), "warning")
    return QuestionSet(name=name, questions=found.questions)


def _ask_starter() -> QuestionSet:
    titles = {
        "starter-en": t("The web, in English"),
        "starter-zh": t("The web, in Chinese"),
        "starter-manual": t("Footnote's manual: runs offline on Folder"),
    }
    return load_set(Path(select(t("Set"), titles, "starter")))[0]


def _labels() -> dict[str, str]:
    return {
        "question": t("Question"),
        "expected": t("Expected"),
        "category": t("Category"),
        "rubric": t("Rubric"),
    }


def _show_editor(store: Store, subject: Subject, edit: _Edit) -> None:
    st.caption(
        t(
            "Questions: {count:,}. With an expected answer: {expected:,}. That column is optional. "
            "Separate alternatives with |, and write [decline] where no answer should be given.",
            count=len(edit.original.questions),
            expected=edit.original.with_expected,
        )
        + t(" **This set is model-written.**") * edit.original.is_model_written
    )
    if edit.key not in st.session_state:
        edit.drawn_rows = edit.rows
    titles = _labels() | {c: c for c in (f"answer: {name}" for name in edit.original.systems)}
    st.data_editor(
        pd.DataFrame(edit.drawn_rows, columns=list(titles), dtype="str").fillna(""),
        num_rows="dynamic",
        column_config={
            name: st.column_config.TextColumn(label, width="large" if name == "question" else None)
            for name, label in titles.items()
        },
        key=edit.key,
        on_change=edit.take_rows,
        args=(edit.key,),
    )
    st.session_state.setdefault(name_key := f"name_{edit.id}", edit.name)
    st.text_input(
        t("Name"), max_chars=80, width=300, key=name_key, on_change=edit.take_name, args=(name_key,)
    )
    row = st.container(horizontal=True)
    saves = row.button(t("Save the set"), type="primary", key=f"save_{edit.id}")
    hint = t("A third goes to a set for tuning, and the rest to one for deciding.")
    if (split := row.button(t("Save and split"), key=f"split_{edit.id}", help=hint)) or saves:
        with reporting_errors():
            sets = save_edited_set(
                store, edit.original, edit.name, edit.rows, is_new=edit.is_new, split=split
            )
            parts = (
                t("“{name}” has {count:,} questions.", name=part.name, count=len(part.questions))
                for part in sets[:0:-1]
            )
            saved = t("Saved “{name}”. It is ready to run.", name=edit.name)
            _finish(subject, " ".join([saved, *parts]))
            st.rerun()
