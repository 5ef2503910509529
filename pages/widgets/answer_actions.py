"""What a reader can do with a finished answer: rate it, check it, copy it, see what was sent."""

import time
from collections.abc import Callable
from html import escape
from typing import Any

import streamlit as st

from pages.widgets import (
    go_to,
    is_editor,
    language,
    reporting_errors,
    say,
    scroll_to,
    show_error,
    t,
)
from pages.widgets.answer_view import labels_html, passage_html, show_details
from pages.widgets.sharing import show_share
from services.answering.context import ATTACHMENT
from services.chat.conversations import ShownTurn
from services.chat.display import describe_evidence, transcript
from services.chat.downloads import UNCHECKED, file_name, to_html_file, to_markdown
from services.chat.rendering import to_html
from services.chat.session import Chat
from services.chat.trials import OpenedQuestion
from services.common.errors import FootnoteError
from services.records import Answer, Turn
from services.runtime.current import current_runtime
from services.setup.branding import brand_of


def show_actions(chat: Chat, turn: ShownTurn, show_again: Callable[[], None] | None) -> None:
    """Draw the row under an answer. The last turn has `show_again`, for ways to ask it again."""
    answer, key, row = turn.answer, f"turn_{turn.id}", f"actions_{turn.id}"
    with st.container(horizontal=True, vertical_alignment="center", gap="xxsmall", key=row):
        if not turn.is_recording:
            _show_thumbs(chat, turn)
        panel = choose_panel(
            answer,
            f"{key}_panel",
            *(("share", "details") if show_again else ("details",)),
            on_change=lambda: st.session_state.update(touched_turn=turn.id),
        )
        if show_again:
            show_again()
        if len(turn.versions) > 1:
            _show_versions(chat, turn)
    if error := st.session_state.pop(f"failure_{turn.id}", None):
        show_error(error)
    if turn.rating is not None:
        if any(source.provider == ATTACHMENT for source in answer.sources):
            st.caption(t("With a rating, editors also see the passages used from your files."))
        st.text_input(
            t("Your rating shares this question and answer with the editors. Add a comment?"),
            turn.comment,
            max_chars=1000,
            key=f"{key}_comment",
            on_change=lambda: _rate(chat, turn, turn.rating, st.session_state[f"{key}_comment"]),
        )
    if panel == "evidence":
        if not (answer.verdicts or turn.is_recording):
            _show_check(chat, turn)
        show_evidence(answer)
    elif panel == "details":
        show_details(answer)
        if is_editor():
            _show_way_to_prompts(chat, turn)
            _show_calls(answer)
    elif panel == "copy":
        show_copy(answer, key)
    elif panel == "share":
        show_share(chat.share)
    if st.session_state.get("touched_turn") == turn.id:  # what it opened may be out of view
        del st.session_state["touched_turn"]
        scroll_to(row, time.monotonic())


def choose_panel(answer: Answer, key: str, *more: str, **options: Any) -> str | None:
    """Offer the panels that this answer has, and `more`. Return the one that is open."""
    titles = {
        "evidence": f":material/fact_check: {t('Evidence')}",
        "copy": f":material/content_copy: {t('Copy')}",
        "share": f":material/share: {t('Share')}",
        "details": f":material/info: {t('Details')}",
    }
    names = ["evidence"] * any(s.cited for s in answer.sources) + ["copy"] * bool(answer.answer)
    return st.pills(
        t("Details"),
        [*names, *more],
        format_func=titles.__getitem__,
        key=key,
        label_visibility="collapsed",
        **options,
    )


def show_evidence(answer: Answer) -> None:
    if not answer.verdicts:
        st.caption(say(UNCHECKED))
    rows = (
        f'<div class="evidence"><div class="prose">{to_html(sentence, answer.sources)}</div>'
        f"{labels_html(labels)}{passage_html(passage)}</div>"
        for sentence, labels, passage in describe_evidence(answer)
    )
    st.html("".join(rows) or "<p></p>")


def show_copy(answer: Answer, key: str) -> None:
    brand = brand_of(current_runtime().settings)
    markdown, html = (write(answer, language(), brand) for write in (to_markdown, to_html_file))
    files = {"Markdown": ("md", markdown), "HTML": ("html", html)}
    with st.container(horizontal=True):
        for kind, (suffix, text) in files.items():
            st.download_button(
                t("Download {kind}", kind=kind),
                text,
                file_name(answer, suffix, brand),
                key=f"{key}_{kind}",
                on_click="ignore",
                icon=":material/download:",
            )
    st.code(markdown, language=None, wrap_lines=True)


def _show_thumbs(chat: Chat, turn: ShownTurn) -> None:
    key = f"turn_{turn.id}_rating"
    st.feedback(
        "thumbs",
        key=key,
        default=turn.rating,
        on_change=lambda: _rate(chat, turn, st.session_state[key], turn.comment),
    )


def _rate(chat: Chat, turn: Turn, rating: int | None, comment: str) -> None:
    st.session_state["touched_turn"] = turn.id
    _change(turn, chat.rate, turn, rating, comment)


def _change(turn: Turn, action: Callable[..., None], *arguments: object) -> None:
    """Keep a callback's failure for the turn to show: a callback has no place on the page."""
    try:
        action(*arguments)
    except FootnoteError as error:
        st.session_state[f"failure_{turn.id}"] = error


def _show_versions(chat: Chat, turn: ShownTurn) -> None:
    def show_arrow(label: str, icon: str, others: tuple[int, ...]) -> None:
        st.button(
            label,
            key=f"version_{icon}_{turn.place}",
            icon=f":material/chevron_{icon}:",
            type="tertiary",
            disabled=not others,
            on_click=_change,
            args=(turn, chat.show_version, *others[:1]),
        )

    at = turn.versions.index(turn.id)
    with st.container(horizontal=True, vertical_alignment="center", gap=None, width="content"):
        show_arrow(t("Earlier version"), "left", turn.versions[:at][::-1])
        st.html(f'<span class="version">{at + 1}/{len(turn.versions)}</span>', width="content")
        show_arrow(t("Later version"), "right", turn.versions[at + 1 :])


def _show_check(chat: Chat, turn: ShownTurn) -> None:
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


def _show_way_to_prompts(chat: Chat, turn: ShownTurn) -> None:
    key, answer = f"turn_{turn.id}_trial", turn.answer
    if st.button(t("Open in Prompts"), key=key, icon=":material/edit_note:"):
        history = chat.history(before=turn.place)
        st.session_state["just_opened"] = OpenedQuestion(answer.question, answer.mode, history)
        go_to("prompts")


def _show_calls(answer: Answer) -> None:
    if not answer.calls:
        return
    st.html(f'<div class="related">{t("Sent to the model")}</div>')
    versions = ", ".join(f"{name}: {version}" for name, version in answer.prompt_versions.items())
    st.text(f"{t('Prompt versions')} · {versions}")
    for number, call in enumerate(answer.calls, 1):
        st.html(f"<b>{number}. {escape(call.job)} · {escape(call.model)}</b>")
        st.code(transcript(call), language=None, wrap_lines=True, height=260)
