"""Draws an answer, live or stored. Every value from outside is escaped here."""

import re
from collections.abc import Iterable
from html import escape

import streamlit as st

from pages.widgets import message_html, say, t
from services.chat.labels import Label, answer_labels, search_labels
from services.chat.live import LiveAnswer
from services.chat.rendering import anchor, site_of, to_html
from services.checks.masking import mask_personal_data
from services.records import Answer, Notice, Source
from services.runtime import current_runtime
from services.text import split_sentences
from services.text.words import words

_CARDS_IN_VIEW = 3
_QUIET_NOTICES = {"quoted", "stopped", "masked", "page_unread", "simplified"}
_MENDED_IN_SETUP = {
    *("model_key", "model_quota", "model_name", "model_url", "model_region", "model_refused"),
    *("model_unreachable", "model_timeout", "model_empty", "unavailable"),
}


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
    text = answer.answer if is_done else _without_unfinished_table(answer.answer)
    return (
        f'<div class="answer {"done" if is_done else "live"}">'
        f"{_steps_html(answer, is_running=not (is_done or answer.answer))}"
        f'<div class="prose">{to_html(text, answer.sources)}</div>'
        f"{''.join(notices)}{labels_html(labels)}{_cards_html(answer) if is_done else ''}</div>"
    )


def _without_unfinished_table(text: str) -> str:
    """A table shows as bare pipes until its second line is whole."""
    before, _, last = text.rpartition("\n\n")
    return before if last.startswith("|") and last.count("\n") < 2 else text


def _notice_html(notice: Notice, answer: Answer) -> str:
    if notice.code in _QUIET_NOTICES:
        return message_html(say(notice), "quiet")
    is_cause = answer.status == "failed" and notice == answer.notices[-1]
    text = say(notice)
    if notice.code in _MENDED_IN_SETUP:
        text += t(" An editor can test and change the connection on the Setup page.")
    return message_html(text, "failure" if is_cause else "warning")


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
    said = set(words(f"{answer.question} {answer.answer}"))
    cards = {source.index: _card_html(source, said) for source in answer.sources}
    cited = [source.index for source in answer.sources if source.cited]
    in_view = [cards.pop(index) for index in cited or list(cards)[:_CARDS_IN_VIEW]]
    others = list(cards.values())
    html = f'<div class="cards">{"".join(in_view)}</div>' * bool(in_view)
    if others:
        summary = t("{count} more, read but not cited", count=len(others))
        html += (
            f'<details class="more"><summary>{summary}</summary>'
            f'<div class="cards">{"".join(others)}</div></details>'
        )
    return html


def _card_html(source: Source, said: set[str]) -> str:
    """Closed, a card starts at the sentence that has most in common with the answer."""
    facts = " · ".join(filter(None, [site_of(source), (source.date or "")[:10], source.author]))
    sentences = split_sentences(re.sub(r"(?m)^#+ .*|[*`]", "", source.content))
    shared = [len(said.intersection(words(sentence))) for sentence in sentences] or [0]
    opening = mask_personal_data("".join(sentences[shared.index(max(shared)) :][:3]))[:240]
    title = anchor(source, f"[{source.index}] {mask_personal_data(source.title)}", "title")
    return (
        f'<div class="card">{title}<small>{escape(facts[:120])}</small><details>'
        f"<summary>{escape(opening)}</summary>{passage_html(source.content)}</details></div>"
    )
