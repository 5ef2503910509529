"""The agent's loop. It owns the limits, the list of allowed tools, the errors and the trace."""

import json
import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel

from services.answering.context import READ_DATABASE, RunContext
from services.answering.events import Event, Events, Remember, SearchDone, Sources, Text
from services.answering.skills.skill import Refusal, Skill, Work
from services.answering.steps.gathering import defuse_tags
from services.answering.steps.given import fit_given
from services.answering.steps.planning import MAX_QUERIES
from services.answering.steps.quoting import quote_answer
from services.answering.steps.registry import SourceRegistry
from services.answering.steps.tool_calls import parse_arguments, read_arguments
from services.answering.steps.tools import describe_tool
from services.answering.steps.writing import (
    explain_no_sources,
    format_sources,
    report_ending,
    system_prompt,
)
from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.common.threads.pools import relay
from services.llm.completion import Completion, ToolCall
from services.llm.messages import Message, build_messages
from services.llm.shortening import shorten, shorten_sources
from services.records import Notice, Search, Source, Step
from services.retrieval.results import page_key

MAX_ROUNDS = 5  # model calls; the last is a plain request, with no tools and no calls in it
CALLS_PER_ROUND = 5
log = logging.getLogger(__name__)

WEB_CLOSED = Notice.of(
    "web_closed",
    phrase(
        "This conversation has read the database, so it no longer uses the web. Start a new one "
        "to search."
    ),
)


@dataclass
class _Call:
    """One tool call, from its admission to its outcome."""

    call: ToolCall
    skill: Skill | None = None
    arguments: BaseModel | None = None
    found: list[Source] = field(default_factory=list)
    error: str = ""


class Harness:
    """Answers one question with the given skills."""

    def __init__(
        self, question: str, ctx: RunContext, skills: Sequence[Skill], given: Sequence[Source]
    ) -> None:
        registry = SourceRegistry(fit_given(given, question, ctx))
        self._ctx, self._work = ctx, Work(question, ctx, registry)
        self._skills = {skill.name: skill for skill in skills if skill.is_on(ctx.settings)}
        self._made: dict[str, set[object]] = {name: set() for name in self._skills}
        self._is_web_closed = bool(ctx.history.state.get(READ_DATABASE))
        self._searches: list[Search] = []
        self._work.results |= {page_key(source.url): source for source in given}
        self._given = list(registry.sources)
        self._handed = list(self._given)  # each piece of source text that the messages hold
        self.exchange: list[Message] = []  # the tool calls so far, and their replies

    def answer(self) -> Events:
        if self._given:
            yield Sources(sources=self._work.registry.sources)
        try:
            reply = yield from self._take_rounds()
            if self._ctx.stop.is_set():
                return
            sources = self._work.registry.sources
            if self._searches and not sources:
                yield explain_no_sources(self._searches)
            if self._is_web_closed:
                yield WEB_CLOSED
            if reply.tool_calls and sources and not reply.text:  # it would not stop calling
                yield from quote_answer(self._work.question, sources)
            else:
                yield from report_ending(reply)
        except FootnoteError:
            if sources := self._work.registry.sources:  # the audience still gets what was found
                yield from quote_answer(self._work.question, sources)
            raise

    def _take_rounds(self) -> Generator[Event, None, Completion]:
        ctx = self._ctx
        ctx.expect_searches(MAX_QUERIES)
        for number in range(1, MAX_ROUNDS + 1):
            allowed = [s for s in self._skills.values() if not self._obstacle(s)]
            tools = [
                describe_tool(s.name, s.arguments, ctx) for s in allowed if number < MAX_ROUNDS
            ]
            if tools:
                yield Step.of(phrase("Thinking (round {number})", number=number))
            else:
                yield Step.of(phrase("Answering from what is at hand"))
            reply = yield from self._ask_model(tools)
            if not (tools and reply.tool_calls) or ctx.stop.is_set():
                break
            if reply.text:
                yield Text(text="", restart=True)  # text before a tool call is not the answer
            yield from self._call_tools(reply)
        return reply

    def _ask_model(self, tools: Sequence[dict[str, Any]]) -> Generator[Event, None, Completion]:
        messages, shortened = self._messages(bool(tools)), list[Source]()
        registry = self._work.registry

        def shorter(share: float) -> list[Message]:
            shortened[:] = shorten_sources(self._handed if tools else registry.sources, share)
            return shorten(messages, share)

        reply = yield from self._ctx.stream("agent", messages, tools=tools, shorter=shorter)
        if shortened and reply.text:
            yield Sources(sources=registry.holding_only(shortened))
        return reply

    def _messages(self, has_tools: bool) -> list[Message]:
        """Without tools, the messages hold no calls either, which a model would imitate."""
        ctx, question, sources = self._ctx, self._work.question, self._work.registry.sources
        shown = self._given if has_tools else sources
        known = [format_sources(shown)] if shown else []
        if has_tools and (earlier := "; ".join(q[:200] for q in ctx.history.queries[-10:])):
            known.append(f"Earlier queries: {earlier}")
        if known:
            question = "\n\n".join([*known, f"Question: {question}"])
        if has_tools:
            calls = describe_limits(self._skills.values())
            limit = ctx.prompt("agent_rounds", rounds=MAX_ROUNDS - 1, calls=calls)
        else:
            limit = ctx.prompt("agent_limit")
        system = f"{system_prompt(['agent'], sources, ctx)}\n\n{limit}"
        messages = build_messages(system, question, ctx.history.messages())
        return messages + self.exchange if has_tools else messages

    def _obstacle(self, skill: Skill) -> str:
        if skill.reach == "web" and self._is_web_closed:
            return "This conversation has read the database, so the web is closed to it."
        if len(self._made[skill.name]) >= skill.max_calls:
            return f"The limit of {skill.max_calls} calls of this tool is reached."
        return ""

    def _call_tools(self, reply: Completion) -> Events:
        jobs, admitted = [_Call(call) for call in reply.tool_calls], list[_Call]()
        for job in jobs:
            try:
                if len(admitted) == CALLS_PER_ROUND:
                    raise Refusal(f"At most {CALLS_PER_ROUND} calls run at once.")
                admitted.append(self._admit(job))
            except (Refusal, FootnoteError) as refusal:
                yield _refuse(job, refusal)
        # The results are still unknown, so the question stands for their language.
        chars = self._ctx.budget_chars([self._work.question], self._messages(has_tools=True))
        chars //= max(1, len(admitted))
        # The web goes first: these calls were written before any private data was seen.
        for reach in ("web", "private"):
            batch = [job for job in admitted if job.skill and job.skill.reach == reach]
            if batch and reach == "private":
                self._is_web_closed = True
                yield Remember(key=READ_DATABASE, value="yes")
            runs = [partial(self._run, job, chars) for job in batch]
            for event in relay(runs, self._ctx.stop):
                self._searches += [event.search] if isinstance(event, SearchDone) else []
                yield event
        if not self._ctx.stop.is_set():
            self._record(reply, jobs)
            yield Sources(sources=self._work.registry.sources)

    def _admit(self, job: _Call) -> _Call:
        if not (skill := self._skills.get(job.call.name)):
            raise Refusal(f"There is no such tool. The tools are: {', '.join(self._skills)}.")
        if obstacle := self._obstacle(skill):
            raise Refusal(obstacle)
        job.skill, job.arguments = skill, read_arguments(job.call, skill.arguments)
        if (key := skill.admit(job.arguments, self._work)) in self._made[skill.name]:
            raise Refusal("This call was made already. Use its result, or try something else.")
        self._made[skill.name].add(key)
        return job

    def _run(self, job: _Call, chars: int) -> Iterator[Event]:
        assert job.skill
        try:
            job.found = yield from job.skill.run(job.arguments, self._work, chars)
        except Refusal as refusal:
            yield _refuse(job, refusal)
        except FootnoteError as error:
            job.error = error.text
            yield Notice.from_error(error)
        except Exception:  # one broken skill must not cost the answer
            log.exception("The skill %s failed", job.skill.name)
            yield _refuse(job, Refusal("The tool failed."))

    def _record(self, reply: Completion, jobs: Sequence[_Call]) -> None:
        """Add the calls and their replies. Sources are numbered in the order of the calls."""
        used = {message.get("tool_call_id") for message in self.exchange}
        calls, replies = [], []
        for place, job in enumerate(jobs, len(self.exchange)):
            call_id = job.call.id if job.call.id not in {"", *used} else f"call{place:05}"
            used.add(call_id)
            # Endpoints refuse a history that holds broken JSON or a nameless call.
            arguments = json.dumps(parse_arguments(job.call) or {}, ensure_ascii=False)
            function = {"name": job.call.name or "unknown", "arguments": arguments}
            extra = {"extra_content": job.call.extra_content} if job.call.extra_content else {}
            calls.append({"id": call_id, "type": "function", "function": function, **extra})
            found = [self._work.registry.add(source, only_new=True) for source in job.found]
            self._handed += found
            results = [_as_result(source) for source in found]
            outcome = {"error": job.error} if job.error else {"results": results}
            content = defuse_tags(json.dumps(outcome, ensure_ascii=False))
            replies.append({"role": "tool", "tool_call_id": call_id, "content": content})
        said = {"role": "assistant", "content": reply.text, "tool_calls": calls}
        reasoning = {"reasoning_content": reply.reasoning} if reply.reasoning else {}
        self.exchange += [said | reasoning, *replies]


def describe_limits(skills: Iterable[Skill]) -> str:
    return ", ".join(f"{skill.name} {skill.max_calls}" for skill in skills)


def _refuse(job: _Call, reason: Exception) -> Step:
    job.error = str(reason)
    detail = f"{job.call.name[:60]} {job.call.arguments[:200]}"
    return Step.of(phrase("A tool call gave an error"), detail=detail)


def _as_result(source: Source) -> dict[str, object]:
    result = source.model_dump(include={"index", "url", "date", "content", "score"})
    result["title"] = source.title[:200]
    if not source.content:
        result["note"] = "You have been given this page already."
    if source.origin == "stale":
        result["stale"] = f"retrieved {source.retrieved_at:%Y-%m-%d %H:%M} UTC"
    return dict(sorted(result.items(), key=lambda item: item[0] == "content"))
