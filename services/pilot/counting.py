"""Counts each question, and logs it where the visitor was told so.

The database does the rest: it copies a turn's rating here, and when a conversation is deleted it
removes its questions from the log and keeps their counts.
"""

from typing import Literal

from services.records import Answer
from services.retrieval import Policy
from services.runtime import Runtime
from services.storage import Statement
from services.text import fold

Outcome = Literal["answered", "stopped", "model", "search", "nothing_found", "limit", "other"]

# The turn may have been rated or deleted by the time that these are written.
_COUNT = """
    INSERT INTO asked (day, caller, outcome, turn, rating) VALUES (
        ?1, ?2, ?3, (SELECT id FROM turns WHERE id = ?4), (SELECT rating FROM turns WHERE id = ?4)
    )
"""
_LOG = """
    INSERT INTO question_log
    SELECT last_insert_rowid(), ?1, ?3, ?4,
        EXISTS (
            SELECT 1 FROM turns AS earlier JOIN turns AS this USING (conversation)
            WHERE this.id = ?1 AND earlier.id < this.id AND NOT earlier.hidden
        ),
        coalesce((SELECT comment FROM turns WHERE id = ?1), ''), ?5, ?6
    WHERE (?1 IS NULL OR ?1 IN (SELECT id FROM turns))
        AND (?2 IS NULL OR ?2 IN (SELECT turn FROM question_log))
"""


def count_question(
    runtime: Runtime,
    caller: str,
    answer: Answer,
    policy: Policy,
    *,
    turn_id: int | None = None,
    instead_of: int | None = None,
    was_told: bool = False,
) -> None:
    """Count a finished answer, in the background. Drills and validation runs are left out.

    `was_told` says that the page showed the log's notice when the question was asked. A question
    that is regenerated `instead_of` another turn is logged only if that one was.
    """
    if not policy.is_live:
        return
    day = answer.created_at.date().isoformat()
    statements: list[Statement] = [(_COUNT, (day, caller, outcome_of(answer), turn_id))]
    if was_told and runtime.settings.log_questions:
        at, question = answer.created_at.timestamp(), answer.question
        folded = fold_question(question)
        statements.append((_LOG, (turn_id, instead_of, at, answer.mode, folded, question)))
    runtime.db.write_later(*statements)


def fold_question(question: str) -> str:
    return fold(question).rstrip("?!.。 ") or fold(question)


def outcome_of(answer: Answer) -> Outcome:
    """Return what the person got. An answer that a failed search left unchecked is a failure."""
    codes = {notice.code for notice in answer.notices}
    if answer.status == "stopped":
        return "stopped"
    # With a call, it was the model's endpoint that limited the rate.
    is_refused = "cap" in codes or ("rate_limited" in codes and not answer.calls)
    if is_refused and answer.status != "complete":
        return "limit"
    if answer.status == "cut_off":
        return "model"
    if answer.searches and not answer.sources:
        failed = [search for search in answer.searches if search.origin == "unavailable"]
        if failed:
            return "limit" if all(search.retry_after_s for search in failed) else "search"
    if codes & {"nothing_found", "nothing_to_quote"}:
        return "nothing_found"
    if answer.status == "complete":
        return "answered"
    blames_model = any(code.startswith(("model_", "dify_", "rate_", "too_long")) for code in codes)
    return "model" if blames_model else "other"
