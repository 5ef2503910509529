"""Draws an answer, live or stored. Every value from outside is escaped here."""

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape

import streamlit as st

from pages.widgets import is_editor, language, say, t
from services.answering.labels import (
    Label,
    answer_labels,
    cited_pages,
    search_labels,
    site_of,
    source_kind,
)
from services.answering.steps.given import LINK
from services.chat.display import (
    names_setting,
    notice_tone,
    notices_to_show,
    plainly,
    repeats_label,
    without_settings,
    without_unfinished_table,
)
from services.chat.rendering import anchor, passage_to_html, to_html
from services.checks.masking import mask_personal_data
from services.common.locales import in_language, phrase
from services.records import Answer, Notice, Source, Step
from services.runtime import current_runtime

_DETAIL_CHARS = 200
_LONG_MODES, _LATEST = ("agent", "research"), 6  # their latest steps are worth watching
_IN_VIEW = 4
_DETAILS = ("plain", "recording")  # kinds of label; a recording has its notice on top


def show_question(question: str) -> None:
    st.html(f'<div class="question">{escape(question)}</div>')


def show_answer(answer: Answer, *, in_chat: bool = False, is_shared: bool = False) -> None:
    """In a chat, sources come first, and what `show_details` has is left out.

    The cost grows when suggestions arrive. If it stood here, an opened passage would close.
    """
    for_editor = is_editor() and not is_shared
    labels = answer_labels(answer, current_runtime().settings)
    above = [notice for notice in answer.notices if notice.code == "recording"]
    below = [each for each in notices_to_show(answer) if each.code not in ("recording", "drill")]
    if in_chat:
        labels = [label for label in labels if label.kind not in _DETAILS]
        below = [notice for notice in below if not repeats_label(notice, answer)]
    cards = cards_html(answer.sources, language(), is_finished=True)
    leading, trailing = (cards, "") if in_chat else ("", cards)
    st.html(
        f'<div class="answer done">{_notices_html(above, answer, for_editor)}'
        f"{_steps_html(answer, for_editor)}{leading}"
        f'<div class="prose">{_finished_html(answer.answer, answer.sources)}</div>'
        f"{_notices_html(below, answer, for_editor)}{labels_html(labels)}{trailing}</div>"
    )


def show_details(answer: Answer) -> None:
    """Show the mode, model, time and cost, and why a provider was passed over."""
    labels = answer_labels(answer, current_runtime().settings)
    causes = [notice for notice in answer.notices if repeats_label(notice, answer)]
    st.html(
        f'<div class="details">{labels_html([each for each in labels if each.kind in _DETAILS])}'
        f"{_notices_html(causes, answer, is_editor())}</div>"
    )


def show_setback(attempt: Answer, words: str) -> None:
    """Say that a later attempt went wrong, and why."""
    causes = [notice for notice in attempt.notices if notice.code != "quoted"][-1:]
    reason = "".join(_told_html(cause, is_editor()) for cause in causes)
    st.html(f'<div class="notice quiet" role="status">{escape(words)} {reason}</div>')


def live_html(
    answer: Answer, sources: tuple[Source, ...], quotes: str, *, in_chat: bool
) -> list[str]:
    """Return an answer under way in parts, so that new words leave the cards as they are."""
    for_editor = is_editor()
    if quotes:
        told = t("The answer is taking a while. Until it comes, here is what the sources say:")
        prose = f'<div class="interim"><p>{told}</p>{to_html(quotes, sources)}</div>'
    else:
        prose = answer.answer and to_html(without_unfinished_table(answer.answer), answer.sources)
    notices = [notice for notice in answer.notices if not repeats_label(notice, answer)]
    steps = _steps_html(answer, for_editor, is_running=True)
    cards = f'<div class="answer-part">{cards_html(sources, language(), is_finished=False)}</div>'
    text = (
        f'<div class="answer live"><div class="prose">{prose}</div>'
        f"{_notices_html(notices, answer, for_editor)}{labels_html(search_labels(answer))}</div>"
    )
    return [steps, cards, text] if in_chat else [steps, text, cards]


def labels_html(labels: Sequence[Label]) -> str:
    spans = (f'<span class="label {each.kind}">{escape(say(each.words))}</span>' for each in labels)
    return f'<div class="labels">{" ".join(spans)}</div>'


@lru_cache(maxsize=256)
def _finished_html(text: str, sources: tuple[Source, ...]) -> str:
    return to_html(text, sources)


def _notices_html(notices: Sequence[Notice], answer: Answer, for_editor: bool) -> str:
    """Pages that could not be read are common and harmless, so they share one folded line."""
    unread = [notice for notice in notices if notice.code == "page_unread"]
    boxes = dict.fromkeys(
        f'<div class="notice {notice_tone(notice, answer)}" role="status">'
        f"{_told_html(notice, for_editor)}</div>"
        for notice in notices
        if notice not in unread
    )
    if not unread:
        return "".join(boxes)
    summary = t("Pages that could not be read: {count}", count=len(unread))
    rows = "".join(f"<li>{_told_html(notice, for_editor)}</li>" for notice in unread)
    fold = f'<details class="steps"><summary>{summary}</summary><ol>{rows}</ol></details>'
    return "".join(boxes) + fold


def _told_html(notice: Notice, for_editor: bool) -> str:
    """An editor may have an audience, so what to change is folded away even for them."""
    plain = say(plainly(notice))
    if not for_editor or plain == say(notice):
        return escape(plain)
    remedy = f"<summary>{t('For the editor')}</summary> {escape(say(notice))}"
    return f"{escape(plain)} <details>{remedy}</details>"


def _steps_html(answer: Answer, for_editor: bool, *, is_running: bool = False) -> str:
    """One line, so that the cards under it stay where they are. It opens to show every step."""
    rows = "".join(f"<li>{_step_html(step, for_editor)}</li>" for step in answer.steps)
    queries = dict.fromkeys(each.query for each in answer.searches if each.origin != "unavailable")
    if not (rows or is_running):  # a shared answer has neither steps nor queries
        return ""
    if is_running and not answer.answer and answer.mode in _LONG_MODES:
        latest = (f"<li>{_step_html(step, for_editor)}</li>" for step in answer.steps[-_LATEST:])
        return f'<div class="steps running"><ol>{"".join(latest)}</ol></div>'
    if is_running and not answer.answer:
        summary = _step_html(answer.steps[-1], for_editor) if answer.steps else t("Let me check")
        return (
            f'<details class="steps running"><summary>{summary}</summary><ol>{rows}</ol></details>'
        )
    quoted = " ".join(f"<q>{escape(_shortened(query))}</q>" for query in list(queries)[:3])
    summary = f"{t('Searched for')} {quoted}" if queries else t("Steps")
    return f'<details class="steps"><summary>{summary}</summary><ol>{rows}</ol></details>'


def _step_html(step: Step, for_editor: bool) -> str:
    words = escape(say(step if for_editor else without_settings(step)))
    is_shown = step.detail and (for_editor or not names_setting(step.detail))
    return f"{words} <q>{escape(_shortened(step.detail))}</q>" if is_shown else words


def _shortened(text: str) -> str:
    """Cut between words, where there are any."""
    if len(text) <= _DETAIL_CHARS:
        return text
    whole_words = text[: _DETAIL_CHARS + 1].rpartition(" ")[0]
    return (whole_words if len(whole_words) > _DETAIL_CHARS / 2 else text[:_DETAIL_CHARS]) + "…"


@lru_cache(maxsize=256)  # a page draws its finished answers again at each click
def cards_html(sources: tuple[Source, ...], language: str, *, is_finished: bool) -> str:
    """Return a row of the cited sources in their order, and the others folded away.

    Until the answer is finished, the row has the first that were found, with no passage to open.
    """
    if not sources:
        return ""
    if not is_finished:
        count = in_language(phrase("Sources found: {count}", count=len(sources)), language)
        return f'{_row(sources[:_IN_VIEW], language, False)}<div class="more">{count}</div>'
    cited = [source for source in sources if source.cited]
    row = _row(cited[:_IN_VIEW], language, True)
    if not (others := [source for source in sources if source not in cited[:_IN_VIEW]]):
        return row
    words = phrase("Sources: {cited} cited, {count} read", cited=len(cited), count=len(sources))
    if len(cited) == len(sources):  # as on a shared page, which is not told how many were read
        words = phrase("Sources: {cited} cited", cited=len(cited))
    summary = in_language(words, language)
    folded = (others[at : at + _IN_VIEW] for at in range(0, len(others), _IN_VIEW))
    rows = "".join(_row(each, language, True) for each in folded)
    return f'{row}<details class="more"><summary>{summary}</summary>{rows}</details>'


def passage_html(text: str) -> str:
    return f'<div class="passage source">{passage_to_html(mask_personal_data(text))}</div>'


def _row(sources: Sequence[Source], language: str, has_passages: bool) -> str:
    """A passage follows its card, and the style sheet shows it under the row."""
    cards = "".join(
        _card(source, language, hash(tuple(sources))) + passage_html(source.content)
        if has_passages
        else _card(source, language, None)
        for source in sources
    )
    return cards and f'<div class="cards" style="--count: {len(sources)}">{cards}</div>'


def _card(source: Source, language: str, row: int | None) -> str:
    """Of the cards with the same `row`, one is open at a time. None: it does not open."""
    site = site_of(source) if site_of(source) != source.title else ""
    kind = in_language(source_kind(source), language)
    is_web = source.url.startswith("http") and source.provider != LINK  # its site says so
    facts = [kind if site and not is_web else "", (source.date or "")[:10], source.author]
    facts.insert(0, in_language(cited_pages(source), language))
    number = f'<b class="{"cited" * source.cited}">{source.index}</b>'
    title = anchor(source, mask_personal_data(re.sub(r"\*\*|`|^#+ ", "", source.title)), "title")
    below = f"<small>{escape(' · '.join(filter(None, facts))[:120]) or '&nbsp;'}</small>"
    if row is not None:
        opener = in_language(phrase("Passage"), language)
        below += f'<details name="row{row}"><summary>{opener}</summary></details>'
    return (
        f'<div class="card"><div class="site">{number}<span>{escape(site or kind)}</span></div>'
        f"{title}<footer>{below}</footer></div>"
    )
