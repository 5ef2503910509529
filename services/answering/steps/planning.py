"""Rewrites a question into queries."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, get_args

from services.answering.context import RunContext
from services.common.errors import FootnoteError
from services.common.locales import Bilingual, phrase, sentences
from services.common.text.addresses import find_links, without_links
from services.llm.messages import Message, asked_again, build_messages, find_json
from services.records import Notice, TimeRange
from services.retrieval.queries import fold_query

T = TypeVar("T")
MAX_QUERIES = 3
REWRITE_FAILED = "rewrite_failed"
_SILENCE_S = 10  # a planner that stalls must not hold up the search for long
_MAX_TOKENS = 1000
_LAST_ANSWER_CHARS = 16_000  # the longest reply, so that a follow-up may refer to any part of it
_KEPT_S = 86400  # the prompt holds the date, so a reply is of no use for longer
NO_QUERIES = phrase("The model's reply held no queries.")


@dataclass(frozen=True)
class Plan:
    queries: tuple[str, ...]  # none: do not search
    time_range: TimeRange | None = None
    stable: bool = False
    reuse_sources: bool = False
    file_queries: tuple[str, ...] = ()  # for the asker's own links and files; never sent out
    is_second: bool = False
    notices: tuple[Notice, ...] = ()


def plan_as_typed(question: str) -> Plan:
    """Links are read, not searched for. A question of nothing but links needs no search."""
    query = without_links(question) if find_links(question) else question
    return Plan((query,) if query == question or any(map(str.isalnum, query)) else ())


def plan_search(question: str, ctx: RunContext, files: Sequence[str] = ()) -> Plan:
    """Ask the small model for queries. If that fails, search for the question as typed, and say so.

    `files` describes the asker's own links and files, one a line.
    """
    if not ctx.small_model:
        return plan_as_typed(question)
    messages = planner_messages(question, ctx, files=files)
    plans = None if ctx.history.for_planner.turns else ctx.plans
    key = hashlib.sha256(ascii((ctx.small_model, fold_query(str(messages)))).encode()).hexdigest()
    if plans and (plan := plans.get(key)):
        return plan

    def parse(fields: dict[str, Any]) -> Plan | None:
        wants_only_links = find_links(question) and find_links(str(fields.get("queries")))
        return parse_plan(fields) or (Plan(()) if wants_only_links else None)

    ctx.expect_searches(MAX_QUERIES)
    try:
        plan = ask_planner("plan", messages, parse, ctx)
    except FootnoteError as error:
        return replace(plan_as_typed(question), notices=(explain_failed_rewrite(error),))
    if plans:
        plans.put(key, plan, _KEPT_S)
    return plan


def ask_planner(
    job: str,
    messages: list[Message],
    parse: Callable[[dict[str, Any]], T | None],
    ctx: RunContext,
    silence_s: float = _SILENCE_S,
    max_tokens: int = _MAX_TOKENS,
) -> T:
    """Return the parsed reply. One that cannot be read is asked for again, and then raises."""
    for request in (messages, asked_again(messages)):
        reply = ctx.complete(job, request, small=True, max_tokens=max_tokens, silence_s=silence_s)
        if (parsed := parse(find_json(reply.text))) is not None:
            return parsed
        if not reply.is_whole:  # it stalled or ran out of tokens, and would again
            break
    raise FootnoteError(NO_QUERIES, code=REWRITE_FAILED)


def explain_failed_rewrite(cause: Bilingual) -> Notice:
    failed = phrase("The question could not be rewritten, so it was searched as typed.")
    return Notice.of(REWRITE_FAILED, sentences(failed, cause))


def planner_messages(
    question: str, ctx: RunContext, prompt: str = "plan", files: Sequence[str] = ()
) -> list[Message]:
    history = ctx.history.for_planner
    turns = history.messages(_LAST_ANSWER_CHARS)
    sections = {
        "Topics that this user asked about in other conversations": history.topics,
        "Conversation": [f"{message['role']}: {message['content']}" for message in turns],
        "The user's links and files": files or [file.title[:200] for file in ctx.attachments],
        "Earlier queries": [query[:200] for query in history.queries],
    }
    known = "".join(
        f"{title}:\n" + "\n".join(rows) + "\n\n" for title, rows in sections.items() if rows
    )
    return build_messages(ctx.prompt(prompt), f"{known}Question: {question}")


def parse_plan(fields: dict[str, Any]) -> Plan | None:
    file_queries = _queries(fields.get("file_queries"))
    if fields.get("search") in (False, "false"):
        reuses = fields.get("reuse_sources") is True
        return Plan((), reuse_sources=reuses, file_queries=file_queries)
    if not ((queries := _queries(fields.get("queries"))) or file_queries):
        return None
    time_range = fields["time_range"] if fields.get("time_range") in get_args(TimeRange) else None
    return Plan(queries, time_range, fields.get("stable") is True, file_queries=file_queries)


def _queries(listed: object) -> tuple[str, ...]:
    queries: dict[str, str] = {}
    for query in listed if isinstance(listed, list) else [listed]:
        if isinstance(query, str) and any(map(str.isalnum, query := without_links(query))):
            queries.setdefault(fold_query(query), query)
    return tuple(queries.values())[:MAX_QUERIES]
