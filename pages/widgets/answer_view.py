"""Draws an answer, live or stored. Every value from outside is escaped here."""

from collections.abc import Iterable
from html import escape

import streamlit as st

from pages.widgets import message_html, say, t
from services.chat.excerpts import source_openings, split_sources, without_unfinished_table
from services.chat.labels import (
    Label,
    answer_labels,
    is_mended_in_setup,
    notice_tone,
    search_labels,
)
from services.chat.live import LiveAnswer
from services.chat.rendering import anchor, site_of, to_html
from services.checks.masking import mask_personal_data
from services.records import Answer, Notice, Source
from services.runtime import current_runtime


def show_question(question: str) -> None:
    st.html(f'<div class="question">{escape(question)}</div>')


def show_side(title: str, about: str = "") -> None:
    """Head one of the answers that stand side by side."""
    st.html(f'<div class="side">{escape(title)} <small>{escape(about)}</small></div>')


def show_answer(answer: Answer) -> None:
    st.html(_answer_html(answer, is_done=True))


def show_live(live: LiveAnswer) -> None:
    """Show an answer as it grows, and rerun the page when it is done."""
    if live.done.is_set():
        show_answer(live.answer)
    else:
        _redraw(live)


@st.fragment(run_every=0.1)
def _redraw(live: LiveAnswer) -> None:
    st.html(_answer_html(live.answer, is_done=False))
    if live.done.is_set():
        st.rerun()


def labels_html(labels: Iterable[Label]) -> str:
    spans = (
        f'<span class="label {label.kind}">{escape(say(label.words))}</span>' for label in labels
    )
    return f'<div class="labels">{" ".join(spans)}</div>'


def passage_html(text: str) -> str:
    return f'<div class="passage">{escape(mask_personal_data(text))}</div>'


def _answer_html(answer: Answer, *, is_done: bool) -> str:
    labels = answer_labels(answer, current_runtime().settings) if is_done else search_labels(answer)
    notices = [_notice_html(notice, answer) for notice in answer.notices if notice.code != "drill"]
    text = answer.answer if is_done else without_unfinished_table(answer.answer)
    return (
        f'<div class="answer {"done" if is_done else "live"}">'
        f"{_steps_html(answer, is_running=not (is_done or answer.answer))}"
        f'<div class="prose">{to_html(text, answer.sources)}</div>'
        f"{''.join(notices)}{labels_html(labels)}{_cards_html(answer) if is_done else ''}</div>"
    )


def _notice_html(notice: Notice, answer: Answer) -> str:
    text = say(notice)
    if is_mended_in_setup(notice):
        text += t(" An editor can test and change the connection on the Setup page.")
    return message_html(text, notice_tone(notice, answer))


def _steps_html(answer: Answer, *, is_running: bool) -> str:
    rows = "".join(
        f"<li>{escape(say(step))} {f'<q>{escape(step.detail[:200])}</q>' * bool(step.detail)}</li>"
        for step in answer.steps
    )
    if is_running:
        return f'<div class="steps running"><ol>{rows}</ol></div>'
    queries = " ".join(f"<q>{escape(search.query[:80])}</q>" for search in answer.searches[:3])
    summary = f"{t('Searched for')} {queries}" if queries else t("Steps")
    return f'<details class="steps"><summary>{summary}</summary><ol>{rows}</ol></details>'


def _cards_html(answer: Answer) -> str:
    """The cited sources, and folded away the others that the model was given."""
    openings = source_openings(answer)
    in_view, others = (
        [_card_html(source, openings[source.index]) for source in sources]
        for sources in split_sources(answer)
    )
    html = f'<div class="cards">{"".join(in_view)}</div>' * bool(in_view)
    if others:
        summary = t("{count} more, read but not cited", count=len(others))
        html += (
            f'<details class="more"><summary>{summary}</summary>'
            f'<div class="cards">{"".join(others)}</div></details>'
        )
    return html


def _card_html(source: Source, opening: str) -> str:
    facts = " · ".join(filter(None, [site_of(source), (source.date or "")[:10], source.author]))
    title = anchor(source, f"[{source.index}] {mask_personal_data(source.title)}", "title")
    return (
        f'<div class="card">{title}<small>{escape(facts[:120])}</small><details>'
        f"<summary>{escape(opening)}</summary>{passage_html(source.content)}</details></div>"
    )
