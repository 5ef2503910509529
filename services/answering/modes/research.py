"""A report: a planner splits the task, searchers take notes, a writer drafts, a verifier marks."""

import logging
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from services.answering.context import RunContext
from services.answering.events import Event, Events, Sources, Text, Verdicts
from services.answering.modes import fast
from services.answering.steps.compression import choose_passages
from services.answering.steps.gathering import defuse_tags, read, safe_results, search
from services.answering.steps.given import fit_given, read_given
from services.answering.steps.planning import (
    Plan,
    ask_planner,
    explain_failed_rewrite,
    parse_plan,
    plan_as_typed,
    planner_messages,
)
from services.answering.steps.quoting import quote_sources
from services.answering.steps.registry import SourceRegistry
from services.answering.steps.verifying import mark_doubts, over_budget, verify
from services.answering.steps.writing import (
    format_sources,
    report_ending,
    system_prompt,
    write_answer,
)
from services.checks.citations import check_citations, cited_indexes
from services.checks.evidence import find_claims
from services.checks.output import OutputFilter
from services.common.errors import FootnoteError
from services.common.locales import phrase, sentences
from services.common.text import fold
from services.common.threads.pools import relay
from services.llm.messages import Message, build_messages
from services.llm.shortening import shorten_sources
from services.llm.tokens import chars_within, message_tokens
from services.records import Answer, Notice, SearchRecord, Source, Step

MAX_PARTS = 4  # of up to 3 queries each, which makes 12 searches
MAX_TOKENS = 60_000
_SEARCHERS_SHARE = 0.5  # of the tokens; the rest is for the writer and the verifier
_REPLY_TOKENS = {"research_plan": 800, "research_notes": 800, "research_report": 3000}
_FILE_NOTES = "research_files"  # this job has FOOTNOTE_FILE_CHARS as a budget of its own
_SOURCES_PER_PART = 10
_QUESTION_CHARS = 1000  # what a searcher is told of the whole task
_PLANNER_SILENCE_S = 20
log = logging.getLogger(__name__)

NOTES_ONLY = Notice.of(
    "notes_only",
    phrase("The report could not be written, so these are the searchers' notes, unchecked."),
)
_SHORT_REPLY_TOKENS = 200


@dataclass
class Part:
    """One searcher's share of the task, and what came of it."""

    topic: str
    plan: Plan
    given: Sequence[Source] = ()  # the asker's links and files
    searches: list[SearchRecord] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)  # as its searcher was given them
    notes: str = ""


def answer(question: str, ctx: RunContext) -> Events:
    given = yield from read_given(question, ctx)
    yield Step.of(phrase("Planning the research"))
    if not (parts := plan_research(question, ctx)):  # nothing to look up
        yield from fast.answer_with(given, question, ctx)
        return
    if given:
        parts.insert(0, Part(question[:200], Plan(()), fit_given(given, question, ctx)))
    for number, part in enumerate(parts, 1):
        label = f"{number}/{len(parts)}"
        yield Step.of(phrase("Plan {label}", label=label), detail=part.topic)
    sources = yield from _gather(question, parts, ctx)
    searches = tuple(record.without_results() for part in parts for record in part.searches)
    if ctx.stop.is_set():
        return
    if not (given or any(record.results for part in parts for record in part.searches)):
        yield from write_answer(question, (), searches, ctx)
        return
    if not any(part.notes for part in parts):
        raise FootnoteError(
            phrase(
                "No searcher could make notes from its results. Try again, or try the mode fast."
            ),
            code="no_notes",
        )
    yield Sources(sources=sources)
    draft = yield from _write(question, parts, sources, ctx)
    report = Answer(question=question, mode="research", sources=sources, searches=searches)
    yield from _check(report.replace(answer=draft), ctx)


def plan_research(question: str, ctx: RunContext) -> list[Part]:
    """Ask for the parts of the task. Without a usable reply, the question is the only part."""
    messages = planner_messages(question, ctx, "research_plan")
    limits = (_PLANNER_SILENCE_S, _REPLY_TOKENS["research_plan"])
    try:
        return ask_planner("research_plan", messages, _parse_parts, ctx, *limits)
    except FootnoteError as error:
        plan = replace(plan_as_typed(question), notices=(explain_failed_rewrite(error),))
        return [Part(question[:200], plan)] if plan.queries else []


def _parse_parts(reply: dict[str, Any]) -> list[Part] | None:
    if (listed := reply.get("parts")) == []:
        return []
    parts, seen = [], set[str]()
    for fields in listed if isinstance(listed, list) else []:
        if not isinstance(fields, dict):
            continue
        topic = " ".join(str(fields.get("topic") or "").split())[:200]
        plan = parse_plan(fields | {"queries": fields.get("searches") or topic})
        if plan and (queries := tuple(q for q in plan.queries if fold(q) not in seen)):
            seen.update(map(fold, queries))
            parts.append(Part(topic or queries[0], replace(plan, queries=queries)))
    return parts[:MAX_PARTS] or None


def _gather(
    question: str, parts: Sequence[Part], ctx: RunContext
) -> Generator[Event, None, tuple[Source, ...]]:
    """Run the searchers side by side, each on an equal share of the tokens."""
    registry, done = SourceRegistry(s.replace(content="") for s in parts[0].given), 0
    tokens = _SEARCHERS_SHARE * _tokens_left(ctx) / len(parts)

    def work(part: Part) -> Iterator[Event | Part]:
        try:
            yield from _take_notes(question[:_QUESTION_CHARS], part, registry, tokens, ctx)
        except FootnoteError as error:
            yield Notice.from_error(error)
        except Exception:  # the other parts still make a report
            log.exception("A searcher failed")
        yield part

    for event in relay([partial(work, part) for part in parts], ctx.stop):
        if not isinstance(event, Part):
            yield event
            continue
        done += 1
        label = f"{done}/{len(parts)}"
        outcome = phrase("Notes ready ({label})") if event.notes else phrase("No notes ({label})")
        yield Step.of(outcome.fill(label=label), detail=event.topic)
    gaps = ", ".join(str(number) for number, part in enumerate(parts, 1) if not part.notes)
    if gaps and any(part.notes for part in parts):
        yield Notice.of(
            "research_gap", phrase("The report has nothing on part {gaps} of its plan.", gaps=gaps)
        )
    return registry.holding_only(source for part in parts for source in part.sources)


def _take_notes(
    question: str, part: Part, registry: SourceRegistry, tokens: float, ctx: RunContext
) -> Events:
    def messages(sources: Sequence[Source]) -> list[Message]:
        asked = f"The whole task: {question}\nQuestion: {part.topic}"
        return build_messages(ctx.prompt("research_notes"), f"{format_sources(sources)}\n\n{asked}")

    part.searches = yield from search(part.plan, ctx, with_text=True)
    results = yield from safe_results(part.searches, ctx)
    results = yield from read(part.topic, results, ctx, part.plan, long_timeout=True)
    chosen = list(part.given)
    if results:
        samples = [result.content or result.snippet for result in results]
        heads = [result.replace(content="") for result in results[:_SOURCES_PER_PART]]
        tokens -= message_tokens(messages(heads)) + _REPLY_TOKENS["research_notes"]
        if (chars := int(min(ctx.budget_chars(samples), chars_within(tokens, samples)))) <= 0:
            raise over_budget()
        spare = tokens - chars / chars_within(1, samples)
        chosen = yield from choose_passages(
            part.topic, part.plan.queries, results, ctx, chars, spare
        )
    sources = [source for source in map(registry.add, chosen[:_SOURCES_PER_PART]) if source.content]
    if not sources:
        return
    part.sources = sources

    def shorter(share: float) -> list[Message]:
        part.sources = shorten_sources(sources, share)
        return messages(part.sources)

    try:
        reply = ctx.complete(
            _FILE_NOTES if part.given else "research_notes",
            messages(sources),
            small=True,
            max_tokens=_REPLY_TOKENS["research_notes"],
            shorter=shorter,
        )
        part.notes = check_citations(reply.text, {source.index for source in sources})
    finally:
        if not cited_indexes(part.notes):  # the writer can use only what is cited
            part.notes = quote_sources(" ".join([part.topic, *part.plan.queries]), part.sources)


def _write(
    question: str, parts: Sequence[Part], sources: Sequence[Source], ctx: RunContext
) -> Generator[Event, None, str]:
    """Stream the report, and return it as the reader sees it."""
    notes = "\n\n".join(f"## {part.topic}\n\n{part.notes or '—'}" for part in parts)
    system = system_prompt(["research_report"], sources, ctx)
    heads = format_sources(
        [source.replace(content="") for source in sources if source.index in cited_indexes(notes)]
    )
    asked = f"{heads}\n\n<source>\n{defuse_tags(notes)}\n</source>\n\nQuestion: {question}"
    messages = build_messages(system, asked, ctx.history.messages()[-2:])
    try:
        if message_tokens(messages) + _REPLY_TOKENS["research_report"] > _tokens_left(ctx):
            raise over_budget()
        yield Step.of(phrase("Writing the report"))
        reply = yield from ctx.stream(
            "research_report", messages, max_tokens=_REPLY_TOKENS["research_report"]
        )
        yield from report_ending(reply)
    except FootnoteError:
        yield NOTES_ONLY
        yield Text(text=notes, restart=True)
        raise
    output = OutputFilter(ctx.settings.allow_hosts, checks_citations=True)
    output.sources = sources
    return output.feed(reply.text) + output.finish()


def _check(report: Answer, ctx: RunContext) -> Events:
    if not (count := len(find_claims(report))):
        return
    many = phrase("Checking {count} cited claims", count=count)
    yield Step.of(many if count > 1 else phrase("Checking 1 cited claim"))
    try:
        verdicts = verify(report, ctx, _tokens_left(ctx))
    except FootnoteError as error:
        yield Notice.of("not_verified", sentences(phrase("This report was not checked."), error))
        return
    yield Verdicts(verdicts=verdicts)
    if (marked := mark_doubts(report, verdicts)) != report.answer:
        yield Text(text=marked, restart=True)


def _tokens_left(ctx: RunContext) -> int:
    """A call without usage counts with the longest reply for its job."""
    return MAX_TOKENS - sum(
        message_tokens(call.messages) + _REPLY_TOKENS.get(call.job, _SHORT_REPLY_TOKENS)
        if call.input_tokens is None
        else call.input_tokens + (call.output_tokens or 0)
        for call in ctx.tally.calls
        if call.job != _FILE_NOTES
    )
