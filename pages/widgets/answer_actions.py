"""What a reader can do with a finished answer: rate it, check it, copy it, see what was sent."""

from collections.abc import Callable
from html import escape

import streamlit as st

from pages.widgets import current_visitor, go_to, language, reporting_errors, scroll_to, t
from pages.widgets.answer_view import labels_html, passage_html
from services.chat.drafts import OpenedQuestion
from services.chat.excerpts import find_verdict, supporting_passage, transcript
from services.chat.labels import evidence_labels
from services.chat.rendering import to_html, to_html_file, to_markdown
from services.chat.session import Chat
from services.checks.evidence import Evidence, find_evidence
from services.records import Answer, Turn
from services.runtime import current_runtime


def show_actions(chat: Chat, turn: Turn, regenerate: Callable[[], None] | None) -> None:
    """Draw the row under an answer."""
    answer, key = turn.answer, f"turn_{turn.id}"
    panels = {
        "evidence": t("Evidence") if any(s.cited for s in answer.sources) else "",
        "sent": t("Sent to the model") if answer.calls else "",
        "copy": t("Copy") if answer.answer else "",
    }
    with st.container(horizontal=True, vertical_alignment="center", gap="small", key=key):
        st.feedback(
            "thumbs",
            key=f"{key}_rating",
            default=turn.rating,
            on_change=lambda: _rate(chat, turn, st.session_state[f"{key}_rating"], turn.comment),
        )
        panel = st.pills(
            t("Details"),
            [name for name, title in panels.items() if title],
            format_func=panels.__getitem__,
            key=f"{key}_panel",
            on_change=lambda: st.session_state.update(touched_turn=turn.id),
            label_visibility="collapsed",
        )
        if regenerate:
            st.button(
                t("Regenerate"),
                key=f"{key}_again",
                icon=":material/refresh:",
                type="tertiary",
                on_click=regenerate,
            )
        if current_visitor().role == "editor" and st.button(
            t("Open in Prompts"),
            key=f"{key}_trial",
            icon=":material/edit_note:",
            type="tertiary",
        ):
            history = chat.store.history(current_visitor().id, chat.id, before=turn.id)
            st.session_state["just_opened"] = OpenedQuestion(answer.question, answer.mode, history)
            go_to("prompts")
    if turn.rating is not None:
        st.text_input(
            t("Your rating shares this question and answer with the editors. Add a comment?"),
            turn.comment,
            max_chars=1000,
            key=f"{key}_comment",
            on_change=lambda: _rate(chat, turn, turn.rating, st.session_state[f"{key}_comment"]),
        )
    if panel == "evidence":
        _show_evidence(chat, turn)
    elif panel == "sent":
        _show_calls(answer)
    elif panel == "copy":
        _show_copy(answer, key)
    if st.session_state.get("touched_turn") == turn.id:  # what it opened is below the window
        del st.session_state["touched_turn"]
        scroll_to(key, (panel, turn.rating))


def _rate(chat: Chat, turn: Turn, rating: int | None, comment: str) -> None:
    st.session_state["touched_turn"] = turn.id
    with reporting_errors():
        chat.rate(turn, rating, comment)


def _show_evidence(chat: Chat, turn: Turn) -> None:
    answer = turn.answer
    if not answer.verdicts:
        st.caption(
            t(
                "The closest passage for each cited sentence, found by matching words. Nothing "
                "here has been checked yet."
            )
        )
        has_model = current_runtime().settings.has_model
        if st.button(
            t("Check this answer"),
            key=f"turn_{turn.id}_check",
            icon=":material/fact_check:",
            disabled=not has_model,
            help=None if has_model else t("This needs a model."),
        ):
            with reporting_errors(), st.spinner(t("Checking…")):
                chat.check(turn)
                st.rerun()
    st.html("".join(_evidence_html(item, answer) for item in find_evidence(answer)) or "<p></p>")


def _evidence_html(evidence: Evidence, answer: Answer) -> str:
    verdict = find_verdict(evidence, answer)
    labels, passage = evidence_labels(evidence, verdict), supporting_passage(evidence, verdict)
    row = evidence.sentence.strip("| ").replace(" | ", " · ")  # it may be one row of a table
    sentence = to_html(row, answer.sources)
    return (
        f'<div class="evidence"><div class="prose">{sentence}</div>'
        f"{labels_html(labels)}{passage_html(passage)}</div>"
    )


def _show_calls(answer: Answer) -> None:
    versions = ", ".join(f"{name}: {version}" for name, version in answer.prompt_versions.items())
    st.text(f"{t('Prompt versions')} · {versions}")
    for number, call in enumerate(answer.calls, 1):
        st.html(f"<b>{number}. {escape(call.job)} · {escape(call.model)}</b>")
        st.code(transcript(call), language=None, wrap_lines=True, height=260)


def _show_copy(answer: Answer, key: str) -> None:
    markdown = to_markdown(answer, language())
    st.code(markdown, language=None, wrap_lines=True)
    files = {
        "Markdown": ("answer.md", markdown),
        "HTML": ("answer.html", to_html_file(answer, language())),
    }
    with st.container(horizontal=True):
        for kind, (name, text) in files.items():
            label = t("Download {kind}", kind=kind)
            st.download_button(label, text, name, key=f"{key}_{kind}", on_click="ignore")
