"""Scores one answer: by matching, and where that settles nothing, by a judge model."""

import json

from services.answering.context import RunContext
from services.errors import FootnoteError, RateLimitError
from services.llm.messages import build_messages, find_json
from services.locales import Phrase, phrase
from services.records import Answer
from services.validation.matching import alternatives, holds_answer, yes_or_no
from services.validation.records import Question, Result

# Notices that come with a failure without being its cause.
_SIDE_NOTES = ("quoted", "uncited", "masked", "page_unread", "fallback", "dify_no_sources")


def score(number: int, variant: int, question: Question, answer: Answer) -> Result:
    """Match an answer. A failed one is wrong, even if a fallback quoted the right words."""
    failure, correct, reached_model = _find_failure(answer), None, None
    if question.expected:
        correct = not failure and holds_answer(answer.answer, question.expected)
        # What Dify gave its model is not known here, and a source seldom spells out a yes or no.
        is_findable = not all(map(yes_or_no, alternatives(question.expected)))
        if answer.mode not in ("off", "dify") and is_findable:
            texts = (f"{source.title}\n{source.content}" for source in answer.sources)
            reached_model = any(holds_answer(text, question.expected) for text in texts)
    return Result(
        number=number,
        variant=variant,
        correct=correct,
        scored_by="match" if question.expected and not failure else None,
        failure=failure,
        reached_model=reached_model,
        has_citation=not failure and any(source.cited for source in answer.sources),
        used_fallback=any(search.origin == "fallback" for search in answer.searches),
        total_s=answer.timings.total_s,
        cost_usd=answer.usage.cost_usd,
    )


def judge(result: Result, question: Question, answer: Answer, ctx: RunContext) -> Result:
    """Let `ctx.model` score an answer that did not match. Without its verdict, nothing changes."""
    if result.correct or result.failure:
        return result.replace(correct=bool(result.correct))
    cited = [source.content for source in answer.sources if source.cited]
    material = {
        "question": question.question,
        "answer": answer.answer,
        "expected": alternatives(question.expected),
        "sources": [] if question.expected else cited,
    }
    messages = build_messages(ctx.prompt("judge"), json.dumps(material, ensure_ascii=False))
    try:
        verdict = find_json(ctx.complete("judge", messages, max_tokens=1000).text)
    except RateLimitError:
        raise
    except FootnoteError:
        return result
    if not isinstance(correct := verdict.get("correct"), bool):
        return result
    reason = str(verdict.get("reason", ""))[:500]
    return result.replace(correct=correct, scored_by="judge", reason=reason)


def _find_failure(answer: Answer) -> Phrase | None:
    outages = [search for search in answer.searches if search.origin == "unavailable"]
    if outages and not answer.sources:  # an answer from memory is no credit to a search
        causes = [notice for search in outages for notice in search.notices]
    elif answer.status != "complete":
        causes = [notice for notice in answer.notices if notice.code not in _SIDE_NOTES]
    else:
        return None
    return Phrase(causes[-1].text, causes[-1].text_zh) if causes else phrase("No answer came.")
