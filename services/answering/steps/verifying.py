"""Has a model check each cited sentence, and accepts "supported" only with a real quotation."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from unicodedata import normalize

from services.answering.context import RunContext
from services.answering.steps.gathering import defuse_tags
from services.answering.steps.writing import format_sources
from services.checks.evidence import (
    DOUBT_MARK,
    Claim,
    SourceText,
    find_claims,
    missing_figures,
    search_words,
)
from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.common.text import CJK, is_chinese
from services.common.threads.pools import relay
from services.llm.endpoints import window_tokens
from services.llm.messages import Message, asked_again, build_messages, find_json
from services.llm.tokens import chars_within, message_tokens
from services.records import Answer, Verdict

_CLAIMS_PER_CALL = 8
_CALLS_AT_ONCE = 4
_REPLY_TOKENS = 1200
_LEAST_CHARS = 200  # of source text for one call
_SHORTEST_QUOTATION, _LONGEST_QUOTATION = 3, 300  # in words, or in Chinese characters
_MARKS = {
    "not_supported": phrase(" (⚠ not supported by its source)"),
    "unclear": phrase(" (⚠ could not be confirmed)"),
}
_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")


def verify(answer: Answer, ctx: RunContext, max_tokens: float = math.inf) -> tuple[Verdict, ...]:
    """Return a verdict for each cited sentence, in order. Raises FootnoteError if it cannot."""
    if not ctx.model:
        raise UsageError(
            phrase(
                "Checking an answer needs a model. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a "
                "local one."
            )
        )
    claims = find_claims(answer)
    # Claims of the same source go together, so that its text is sent as few times as possible.
    grouped = sorted(claims, key=lambda claim: claim.sources[0].index)
    batches = [grouped[i : i + _CLAIMS_PER_CALL] for i in range(0, len(claims), _CLAIMS_PER_CALL)]
    texts = {source.index: SourceText(source) for source in answer.sources}
    jobs = [
        (batch, _messages(batch, texts, search_words(answer), ctx, max_tokens / len(batches)))
        for batch in batches
    ]

    def check(first: int) -> Iterator[tuple[int, Verdict]]:
        for batch, messages in jobs[first::_CALLS_AT_ONCE]:
            can_ask_twice = 2 * (message_tokens(messages) + _REPLY_TOKENS) * len(jobs) <= max_tokens
            findings = _ask(messages, ctx, tries=2 if can_ask_twice else 1)
            for number, claim in enumerate(batch, 1):
                yield claim.end, _judge(claim, findings.get(str(number), {}), texts)

    checkers = [partial(check, first) for first in range(min(_CALLS_AT_ONCE, len(jobs)))]
    verdicts = dict(relay(checkers, ctx.stop))
    return tuple(verdicts[end] for end in sorted(verdicts))


def mark_doubts(answer: Answer, verdicts: Sequence[Verdict]) -> str:
    """Return the answer's text with a mark on each claim that was not found to be supported."""
    said = {verdict.sentence: verdict.verdict for verdict in verdicts}
    text = DOUBT_MARK.sub("", answer.answer)
    for claim in reversed(find_claims(answer)):
        if marks := _MARKS.get(said.get(claim.sentence, "")):
            # Before the full stop or the row's last bar, so that it stays with its sentence.
            end = claim.end - len(claim.sentence) + len(claim.sentence.rstrip(".!?。！？| "))
            text = text[:end] + marks[is_chinese(answer.question)] + text[end:]
    return text


def find_quotation(quotation: str, content: str) -> str:
    """Return the source's own text for a quotation, or "". Case and punctuation may differ."""
    quotation = normalize("NFC", quotation)
    words = list(_WORD.finditer(quotation))
    if len(words) < _SHORTEST_QUOTATION or len(words) > _LONGEST_QUOTATION:
        return ""
    pattern = _either_form(words[0][0])
    for before, word in pairwise(words):
        if not (before[0][-1].isdigit() and word[0][0].isdigit()):
            pattern += r"(?:[^\w…]|_){0,8}" + _either_form(word[0])
        else:  # 4.1 is not 41
            pattern += re.escape(quotation[before.end() : word.start()] + word[0])
    opening = "" if re.match(f"[{CJK}]", words[0][0]) else r"(?<![a-z\d])(?<!\d[.,](?=\d))"
    closing = "" if re.match(f"[{CJK}]", words[-1][0]) else r"(?![a-z\d]|(?<=\d)[.,]\d)"
    found = re.search(rf"[$€£¥]?{opening}{pattern}{closing}%?[.。]?", content, re.IGNORECASE)
    return found[0] if found else ""


def _either_form(word: str) -> str:
    """Return a pattern for a word, whether its accents are stored with their letters or apart."""
    return "".join(c if c.isascii() else f"(?:{c}|{normalize('NFD', c)})" for c in word)


def _messages(
    claims: Sequence[Claim], texts: dict[int, SourceText], hint: str, ctx: RunContext, tokens: float
) -> list[Message]:
    """Give the cited sources whole if they fit, else the parts that best match their claims."""
    cited = {source.index: source for claim in claims for source in claim.sources}
    sources = sorted(cited.values(), key=lambda source: len(source.content))
    sentences = (defuse_tags(f"{claim.heading} {claim.sentence}".strip()) for claim in claims)
    listed = "\n".join(f"{number}. {text}" for number, text in enumerate(sentences, 1))

    def with_contents(contents: Sequence[str]) -> list[Message]:
        given = [s.replace(content=text) for s, text in zip(sources, contents, strict=True)]
        return build_messages(ctx.prompt("verify"), f"{format_sources(given)}\n\nClaims:\n{listed}")

    contents = [source.content for source in sources]
    tokens -= message_tokens(with_contents([""] * len(sources))) + _REPLY_TOKENS
    # A report has more sources than an answer, so double the budget unless the window is small.
    is_narrow = window_tokens(ctx.settings, ctx.model or "")
    chars = ctx.budget_chars(contents, [{"content": listed}]) * (1 if is_narrow else 2)
    room = min(chars, chars_within(tokens, contents))
    if room < _LEAST_CHARS:
        raise over_budget()
    # Shortest first, so that what a short source leaves over goes to the longer ones.
    for done, source in enumerate(sources):
        if len(source.content) > (share := int(room / (len(sources) - done))):
            own = " ".join(claim.statement for claim in claims if source in claim.sources)
            contents[done] = texts[source.index].best_passage(own, hint, share, fill=True)
        room -= len(contents[done])
    return with_contents(contents)


def _ask(messages: list[Message], ctx: RunContext, tries: int) -> dict[str, dict[str, Any]]:
    """Return the findings by claim number. A reply that was cut off keeps its whole ones."""
    for request in [messages, asked_again(messages)][:tries]:
        reply = ctx.complete("verify", request, max_tokens=_REPLY_TOKENS).text
        found = [find_json(reply[start.start() :]) for start in re.finditer("{", reply)]
        if findings := {str(f["claim"]): f for f in found if {"claim", "verdict"} <= f.keys()}:
            return findings
        ctx.stop.check()
    raise FootnoteError(
        phrase("The model's reply held no verdicts. Try again, or choose another FOOTNOTE_MODEL."),
        code="no_verdicts",
    )


def _judge(claim: Claim, finding: dict[str, Any], texts: dict[int, SourceText]) -> Verdict:
    said = re.sub("[ -]", "_", str(finding.get("verdict")).lower())
    quoted = str(finding.get("quotation") or "")
    verdict = Verdict(sentence=claim.sentence, verdict="unclear")
    for source in claim.sources:
        if not verdict.quotation and (quotation := find_quotation(quoted, source.content)):
            verdict = verdict.replace(source_index=source.index, quotation=quotation)
    lacks_figure = missing_figures(claim, [texts[source.index] for source in claim.sources])
    if said == "not_supported" or (said == "supported" and verdict.quotation and not lacks_figure):
        return verdict.replace(verdict=said)
    return verdict


def check_answer(answer: Answer, ctx: RunContext) -> tuple[Verdict, ...]:
    """Return the answer's verdicts. One that has been checked is not paid for again."""
    return answer.verdicts or verify(answer, ctx)


def with_verdicts(answer: Answer, verdicts: tuple[Verdict, ...]) -> Answer:
    """Mark each doubtful claim in the text itself, so that no copy of it can lose the mark."""
    return answer.replace(
        answer=mark_doubts(answer, verdicts),
        verdicts=verdicts,
        notices=tuple(notice for notice in answer.notices if notice.code != "not_verified"),
    )


def over_budget() -> FootnoteError:
    return FootnoteError(
        phrase("The report's budget of tokens is used up. Ask a narrower question."), code="budget"
    )
