"""Checks a finished answer. What is found stays with it."""

from services.answering.context import RunContext
from services.answering.steps.verifying import mark_doubts, verify
from services.records import Answer, Verdict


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
