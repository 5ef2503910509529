"""Which parts of an answer's record a reader is shown, and in which words."""

import json
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from services.answering.labels import Label
from services.checks.evidence import find_evidence
from services.common.errors import FootnoteError
from services.common.locales import Bilingual, Phrase, phrase
from services.common.text import split_sentences
from services.records import Answer, ModelCall, Notice
from services.settings import VARIABLES

_VERDICTS = {
    "supported": Label(phrase("Checked: supported"), "supported"),
    "not_supported": Label(phrase("Checked: not supported"), "not_supported"),
    "unclear": Label(phrase("Checked: unclear"), "unclear"),
}
_QUIET_NOTICES = {"quoted", "stopped", "masked", "page_unread", "simplified", "recording"}
_QUIET_NOTICES |= {"any_time", "words_held_back"}
_LIMITS = {"rate_limited", "cap"}
_MODEL_IS_AWAY = phrase("The model is not available just now. Try again later.")
_PLAIN_WORDS = {
    **dict.fromkeys(
        ("model_key", "model_quota", "model_name", "model_url", "model_region", "model_refused"),
        _MODEL_IS_AWAY,
    ),
    "model_unreachable": phrase("The model could not be reached. Try again shortly."),
    "model_timeout": phrase("The model did not answer in time. Try again shortly."),
    "model_empty": phrase("The model's reply was empty. Try again."),
    "no_verdicts": phrase("The check gave no result. Try again."),
    "too_long": phrase("That was too much for the model. Ask less, or start a new conversation."),
    "storage": phrase("Nothing can be stored just now. Tell whoever runs it."),
    "unexpected": phrase("Something went wrong. Try again."),
    "rewrite_failed": phrase("The question could not be rewritten, so it was searched as typed."),
    "link_unread": phrase("A link in the question could not be read."),
    "page_unread": phrase("A page could not be read."),
    "private_address": phrase("A page could not be read."),
}
# These keep their own words, unless those name a setting.
_OFTEN_PLAIN = {"link_unread", "page_unread", "private_address"}
_NEEDS_EDITOR = phrase("Part of this assistant is not working. Tell whoever runs it.")
_NAMES_SETTING = re.compile(
    "|".join([*VARIABLES, r"FOOTNOTE_\w", r"(?:HTTPS?|NO)_PROXY", r"\.env\b", r"settings\.yml"]),
    re.ASCII,
)


def without_unfinished_table(text: str) -> str:
    """A table shows as bare pipes until its second line is whole."""
    before, _, last = text.rpartition("\n\n")
    return before if last.startswith("|") and last.count("\n") < 2 else text


class ShownEvidence(NamedTuple):
    sentence: str
    labels: list[Label]
    passage: str  # the verifier's quotation, or else the passage that matches best


def describe_evidence(answer: Answer) -> Iterator[ShownEvidence]:
    for evidence in find_evidence(answer):
        verdict = next((v for v in answer.verdicts if v.sentence == evidence.sentence), None)
        labels = [_VERDICTS[verdict.verdict]] if verdict else []
        if missing := ", ".join(evidence.missing):
            labels.append(Label(phrase("Not in the source: {missing}", missing=missing), "unclear"))
        passage = f"[{evidence.source_index}] {evidence.passage}"
        if verdict and verdict.quotation:
            passage = f"[{verdict.source_index}] “{verdict.quotation}”"
        sentence = evidence.sentence.strip("| ").replace(" | ", " · ")  # it may be a table's row
        yield ShownEvidence(sentence, labels, passage)


def transcript(call: ModelCall) -> str:
    """Return all that a model was sent in one call, as plain text."""
    parts = []
    for message in call.messages:
        lines = [f"── {message['role']} ──", message.get("content") or ""]
        lines += [json.dumps(used, ensure_ascii=False) for used in message.get("tool_calls", ())]
        parts.append("\n".join(lines))
    parts += [f"── tool ──\n{json.dumps(tool, ensure_ascii=False)}" for tool in call.tools]
    return "\n\n".join(parts)


def notices_to_show(answer: Answer) -> list[Notice]:
    """For a failed answer with no text, drop the notices that only follow from the cause."""
    notices = list(answer.notices)
    if answer.answer or answer.status != "failed" or not notices:
        return notices
    *earlier, cause = notices
    consequences = {"nothing_to_quote", "search_unavailable", "rewrite_failed", cause.code}
    return [*(notice for notice in earlier if notice.code not in consequences), cause]


def repeats_label(notice: Notice, answer: Answer) -> bool:
    """A label already says these. Old results keep their warning, unless a drill asked for them."""
    is_drill = any(search.drill for search in answer.searches)
    return notice.code in ("drill", "fallback") or (notice.code == "stale" and is_drill)


def notice_tone(notice: Notice, answer: Answer) -> Literal["quiet", "warning", "failure"]:
    """Red is for the cause of a failure that left nothing to read. A limit is no failure."""
    if notice.code in _QUIET_NOTICES:
        return "quiet"
    is_cause = answer.status == "failed" and notice == answer.notices[-1]
    return "failure" if is_cause and not (answer.answer or notice.code in _LIMITS) else "warning"


def plainly(told: Notice | FootnoteError) -> Phrase:
    """Return a notice or an error as a visitor is told it: with no setting to change."""
    is_usable = told.code in _OFTEN_PLAIN and not names_setting(told.text)
    if told.code in _PLAIN_WORDS and not is_usable:
        return _PLAIN_WORDS[told.code]
    return without_settings(told)


def without_settings(words: Bilingual) -> Phrase:
    """Leave out each sentence that names a setting."""
    if not names_setting(words.text + words.text_zh):
        return Phrase(words.text, words.text_zh)
    english, chinese = (
        "".join(part for part in split_sentences(text) if not names_setting(part)).strip()
        for text in (words.text, words.text_zh)
    )
    return Phrase(english, chinese) if english and chinese else _NEEDS_EDITOR


def names_setting(text: str) -> bool:
    return bool(_NAMES_SETTING.search(text))
