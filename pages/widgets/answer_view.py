"""Draws an answer, live or stored. Every value from outside is escaped here."""

import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape

import streamlit as st

from pages.widgets import Html, current_visitor, is_editor, language, say, t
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
from services.records import Answer, Notice, Source, Step

_DETAIL_CHARS = 200
_LONG_MODES, _LATEST_STEPS = ("agent", "research"), 6  # these show their steps while they work
_CARDS_IN_ROW = 4
_DETAIL_LABELS = ("plain", "recording")  # a recording also has a notice, which stays in view


def show_question(question: str) -> None:
    st.html(f'<div class="question">{escape(question)}</div>')


def show_answer(answer: Answer, *, in_chat: bool = False, is_shared: bool = False) -> None:
    """In a chat, the sources come first, and the mode, time and cost are left to `show_details`.

    Suggestions add to the cost later, and changing this element would close an opened passage.
    """
    for_editor = is_editor() and not is_shared
    labels = answer_labels(answer, current_visitor().settings)
    above = [notice for notice in answer.notices if notice.code == "recording"]
    below = [each for each in notices_to_show(answer) if each.code not in ("recording", "drill")]
    if in_chat:
        labels = [label for label in labels if label.kind not in _DETAIL_LABELS]
        below = [notice for notice in below if not repeats_label(notice, answer)]
    cards = _cards_html(answer.sources, language())
    leading, trailing = (cards, "") if in_chat else ("", cards)
    html = Html(
        f'<div class="answer done">{_notices_html(above, answer, for_editor)}'
        f"{_steps_html(answer, for_editor)}{leading}"
        f'<div class="prose">{_finished_html(answer.answer, answer.sources)}</div>'
        f"{_notices_html(below, answer, for_editor)}{labels_html(labels)}{trailing}</div>"
    )
    st.html(html)


def show_details(answer: Answer) -> None:
    """Show the mode, model, time and cost, and why a provider was passed over."""
    labels = answer_labels(answer, current_visitor().settings)
    details = labels_html([label for label in labels if label.kind in _DETAIL_LABELS])
    causes = [notice for notice in answer.notices if repeats_label(notice, answer)]
    st.html(f'<div class="details">{details}{_notices_html(causes, answer, is_editor())}</div>')


def show_failed_attempt(attempt: Answer) -> None:
    words = t("This answer was kept, since a newer try fell short.")
    causes = [notice for notice in attempt.notices if notice.code != "quoted"][-1:]
    reason = "".join(_notice_text_html(cause, is_editor()) for cause in causes)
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
    cards = f'<div class="answer-part">{_found_html(sources, language())}</div>'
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
    # As they were while it was written, so that their renderer need not be built again.
    return to_html(text, [source.replace(cited=False) for source in sources])


def _notices_html(notices: Sequence[Notice], answer: Answer, for_editor: bool) -> str:
    """Pages that could not be read are common and harmless, so they share one folded line."""
    unread = [notice for notice in notices if notice.code == "page_unread"]
    boxes = dict.fromkeys(
        f'<div class="notice {notice_tone(notice, answer)}" role="status">'
        f"{_notice_text_html(notice, for_editor)}</div>"
        for notice in notices
        if notice not in unread
    )
    if not unread:
        return "".join(boxes)
    summary = t("Pages that could not be read: {count}", count=len(unread))
    rows = "".join(f"<li>{_notice_text_html(notice, for_editor)}</li>" for notice in unread)
    fold = f'<details class="steps"><summary>{summary}</summary><ol>{rows}</ol></details>'
    return "".join(boxes) + fold


def _notice_text_html(notice: Notice, for_editor: bool) -> str:
    """Only an editor gets the setting to change, and folded away, since others may watch."""
    plain = say(plainly(notice))
    if not for_editor or plain == say(notice):
        return escape(plain)
    remedy = f"<summary>{t('For the editor')}</summary> {escape(say(notice))}"
    return f"{escape(plain)} <details>{remedy}</details>"


def _steps_html(answer: Answer, for_editor: bool, *, is_running: bool = False) -> str:
    """One line, so that the cards under it stay where they are. It opens to show every step."""
    steps = _step_lines(answer.steps, for_editor, language())
    rows, is_waiting = [f"<li>{step}</li>" for step in steps], is_running and not answer.answer
    if not (steps or is_running):  # a shared answer has neither steps nor queries
        return ""
    if is_waiting and answer.mode in _LONG_MODES:
        return f'<div class="steps running"><ol>{"".join(rows[-_LATEST_STEPS:])}</ol></div>'
    queries = dict.fromkeys(each.query for each in answer.searches if each.origin != "unavailable")
    quoted = " ".join(f"<q>{escape(_shortened(query))}</q>" for query in list(queries)[:3])
    if is_waiting:
        kind, summary = "steps running", steps[-1] if steps else t("Let me check")
    else:
        kind, summary = "steps", f"{t('Searched for')} {quoted}" if queries else t("Steps")
    return f'<details class="{kind}"><summary>{summary}</summary><ol>{"".join(rows)}</ol></details>'


@lru_cache(maxsize=256)
def _step_lines(steps: tuple[Step, ...], for_editor: bool, _language: str) -> list[str]:
    return [_step_html(step, for_editor) for step in steps]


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


@lru_cache(maxsize=64)  # they stay as they are while the words come
def _found_html(sources: tuple[Source, ...], _language: str) -> str:
    """Return cards for the first sources that were found, with no passage to open yet."""
    if not sources:
        return ""
    row = _row([_card(source) for source in sources[:_CARDS_IN_ROW]])
    return f'{row}<div class="more">{t("Sources found: {count}", count=len(sources))}</div>'


@lru_cache(maxsize=256)  # a page draws its finished answers again at each click
def _cards_html(sources: tuple[Source, ...], _language: str) -> str:
    """Return a row of the cited sources in their order, and the others folded away."""
    cited = [source for source in sources if source.cited]
    row = _row_with_passages(cited[:_CARDS_IN_ROW])
    if not (others := [source for source in sources if source not in cited[:_CARDS_IN_ROW]]):
        return row
    summary = t("Sources: {cited} cited, {count} read", cited=len(cited), count=len(sources))
    if len(cited) == len(sources):  # as on a shared page, which is not told how many were read
        summary = t("Sources: {cited} cited", cited=len(cited))
    folded = (others[at : at + _CARDS_IN_ROW] for at in range(0, len(others), _CARDS_IN_ROW))
    rows = "".join(map(_row_with_passages, folded))
    return f'{row}<details class="more"><summary>{summary}</summary>{rows}</details>'


def passage_html(text: str) -> str:
    return f'<div class="passage source">{passage_to_html(mask_personal_data(text))}</div>'


def _row_with_passages(sources: Sequence[Source]) -> str:
    """The style sheet shows an opened card's passage under the row. One is open at a time."""
    name = f"row{hash(tuple(sources))}"
    opener = f'<details name="{name}"><summary>{t("Passage")}</summary></details>'
    return _row([_card(source, opener) + passage_html(source.content) for source in sources])


def _row(cards: Sequence[str]) -> str:
    row = f'<div class="cards" style="--count: {len(cards)}">{"".join(cards)}</div>'
    return row if cards else ""


def _card(source: Source, opener: str = "") -> str:
    site = site_of(source) if site_of(source) != source.title else ""
    kind = say(source_kind(source))
    is_web = source.url.startswith("http") and source.provider != LINK  # its site says so
    facts = [kind if site and not is_web else "", (source.date or "")[:10], source.author]
    facts.insert(0, say(cited_pages(source)))
    number = f'<b class="{"cited" * source.cited}">{source.index}</b>'
    title = anchor(source, mask_personal_data(re.sub(r"\*\*|`|^#+ ", "", source.title)), "title")
    below = f"<small>{escape(' · '.join(filter(None, facts))[:120]) or '&nbsp;'}</small>"
    return (
        f'<div class="card"><div class="site">{number}<span>{escape(site or kind)}</span></div>'
        f"{title}<footer>{below}{opener}</footer></div>"
    )
