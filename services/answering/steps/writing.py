"""The step that writes the answer: by the model, or without one from quoted sentences."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

from services.answering.context import RunContext
from services.answering.events import Event, Events, Sources, Text
from services.answering.steps.gathering import defuse_tags
from services.answering.steps.tools import WEB_SEARCH, SearchArguments, describe_tool
from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.llm.completion import EMPTY_REPLY, Completion, ToolCall
from services.llm.endpoints import find_endpoint
from services.llm.messages import Message, build_messages
from services.prompts import writer_prompts
from services.records import Notice, Search, Source, Step

_REMEMBERED_S = 86400
NOTHING_FOUND = Notice.of(
    "nothing_found", phrase("The search found nothing, so nothing here rests on a source.")
)
SEARCH_UNAVAILABLE = Notice.of(
    "search_unavailable",
    phrase("No search could be made, so nothing here was checked against the web."),
)
UNCITED = Notice.of(
    "uncited", phrase("This answer could not be tied to its sources: it has no valid citation.")
)
CUT_OFF = Notice.of(
    "cut_off", phrase("The answer was cut off before its end. This is the part that arrived.")
)


def write_answer(
    question: str,
    sources: Sequence[Source],
    searches: Sequence[Search],
    ctx: RunContext,
    *,
    may_search: bool = False,
) -> Generator[Event, None, list[ToolCall]]:
    """Answer from the sources, or say why there are none.

    A writer that `may_search` can ask for that in place of answering. Its calls are returned.
    """
    if not sources and not searches:
        raise FootnoteError(
            phrase("Nothing that the question points to could be read."), code="link_unread"
        )
    if not sources:
        gap = explain_no_sources(searches)
        yield gap
        if ctx.model:
            yield from write_without_sources(system_prompt([gap.code], (), ctx), question, ctx)
        return []
    yield Sources(sources=tuple(sources))
    failure = None
    if ctx.model:
        try:
            write = _write_or_search if may_search else _write_from
            return (yield from write(question, sources, searches, ctx))
        except FootnoteError as error:
            failure = error
    from services.answering.steps.quoting import quote_answer

    yield from quote_answer(question, sources)  # the audience still gets what the search found
    if failure:
        raise failure
    return []


def write_without_search(question: str, ctx: RunContext) -> Events:
    system = system_prompt(["answer_without_search"], (), ctx)
    return write_without_sources(system, question, ctx)


def write_without_sources(system: str, question: str, ctx: RunContext) -> Events:
    yield from _write(build_messages(system, question, ctx.history.messages()), ctx)


def _write_or_search(
    question: str, sources: Sequence[Source], searches: Sequence[Search], ctx: RunContext
) -> Generator[Event, None, list[ToolCall]]:
    """Offer the tool. An endpoint that turns out to have no tools is asked again without it."""
    endpoint, is_wanted = find_endpoint(ctx.settings, ctx.model or ""), ctx.settings.second_search
    if is_wanted is None:  # Ollama's window has no room for more sources
        is_wanted = not endpoint.is_ollama
    if not is_wanted or ctx.wallet.state.get(f"no tools:{endpoint.id}"):
        return (yield from _write_from(question, sources, searches, ctx))
    tools = [describe_tool(WEB_SEARCH, SearchArguments, ctx)]
    try:
        return (yield from _write_from(question, sources, searches, ctx, tools))
    except FootnoteError as error:
        if error.code not in ("no_tool_calling", "model_refused"):
            raise
    yield from _write_from(question, sources, searches, ctx)
    if ctx.tally.calls[-1].model == ctx.model:  # and not its fallback
        ctx.wallet.state.put(f"no tools:{endpoint.id}", 1, _REMEMBERED_S)
    return []


def _write_from(
    question: str,
    sources: Sequence[Source],
    searches: Sequence[Search],
    ctx: RunContext,
    tools: Sequence[dict[str, Any]] = (),
) -> Generator[Event, None, list[ToolCall]]:
    shortened: list[Source] = []

    def shorter(share: float) -> list[Message]:
        from services.answering.steps.fitting import choose_less
        from services.llm.shortening import last_turns

        shortened[:] = choose_less(share, sources, question, [s.query for s in searches], ctx)
        system, *earlier, asked = answer_messages(question, shortened, ctx, may_search=bool(tools))
        return [system, *last_turns(earlier, share), asked]

    messages = answer_messages(question, sources, ctx, may_search=bool(tools))
    writing = _write(messages, ctx, shorter, tools)
    while True:
        try:
            event = next(writing)
        except StopIteration as end:
            return end.value
        if shortened:  # only these can be cited now
            yield Sources(sources=tuple(shortened))
            shortened.clear()
        yield event


def _write(
    messages: Sequence[Message],
    ctx: RunContext,
    shorter: Callable[[float], list[Message]] | None = None,
    tools: Sequence[dict[str, Any]] = (),
) -> Generator[Event, None, list[ToolCall]]:
    yield Step.of(phrase("Writing the answer"))
    reply = yield from ctx.stream("answer", messages, shorter=shorter, tools=tools)
    if tools and reply.tool_calls:
        if reply.text:
            yield Text(text="", restart=True)  # text before a tool call is not the answer
        return reply.tool_calls
    yield from report_ending(reply)
    return []


def report_ending(reply: Completion) -> Events:
    """Say so if a final reply is empty or unfinished."""
    if not reply.text:
        raise FootnoteError(EMPTY_REPLY, code="model_empty")
    if not reply.is_whole:
        yield CUT_OFF


def explain_no_sources(searches: Sequence[Search]) -> Notice:
    """Return the notice for searches that gave no source. Its code names the prompt to use."""
    has_failed = any(search.origin == "unavailable" for search in searches)
    return SEARCH_UNAVAILABLE if has_failed else NOTHING_FOUND


def system_prompt(names: Sequence[str], sources: Sequence[Source], ctx: RunContext) -> str:
    """Join a writer's prompts. The first of `names` is the one for its task."""
    names = [*writer_prompts(names[0], has_trusted_sites=bool(ctx.settings.sites)), *names[1:]]
    if any(source.origin == "stale" for source in sources):
        names = [*names, "stale_results"]
    return "\n\n".join(map(ctx.prompt, names))


def answer_messages(
    question: str, sources: Sequence[Source], ctx: RunContext, *, may_search: bool = False
) -> list[Message]:
    system = system_prompt(["answer", "search_again"] if may_search else ["answer"], sources, ctx)
    return build_messages(
        system, f"{format_sources(sources)}\n\nQuestion: {question}", ctx.history.messages()
    )


def format_sources(sources: Sequence[Source]) -> str:
    blocks = []
    for source in sources:
        facts = [source.url[:200], f"published {source.date or 'on an unknown date'}"]
        if source.retrieved_at:
            facts.append(f"retrieved {source.retrieved_at:%Y-%m-%d %H:%M} UTC")
        if source.origin == "stale":
            facts.append("stale")
        if source.whole_chars:
            part = f"{source.percent_read}%" if source.content else "a part"
            facts.append(f"only {part} of it was read: say so if the answer needs all of it")
        title = " ".join(source.title.split())[:200]
        head = defuse_tags(f"[{source.index}] {title}\n{' | '.join(facts)}")
        blocks.append(f"<source>\n{head}\n{source.content}\n</source>")
    return "<sources>\n" + "\n".join(blocks) + "\n</sources>"
