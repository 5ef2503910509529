"""The sources that the asker brings: links in the conversation, and attached files."""

from collections.abc import Generator, Iterator, Sequence

from services.answering.context import LINK, RunContext, is_given
from services.answering.events import Event
from services.answering.steps.planning import Plan, plan_search
from services.common.locales import phrase
from services.common.text import SCANS_MARK
from services.common.text.addresses import find_links
from services.records import Notice, Source


def read_given(question: str, ctx: RunContext) -> Generator[Event, None, list[Source]]:
    """Return the linked pages, the newest first, and then the attachments, each with its text."""
    links, earlier = find_links(question), ctx.history.links
    if not (links or earlier):
        return list(ctx.attachments)
    from services.answering.steps.links import read_links

    return [*(yield from read_links(links, earlier, ctx)), *ctx.attachments]


def describe_given(given: Sequence[Source], question: str, ctx: RunContext) -> list[str]:
    """Return a line on each link and file for the planner, which must not see their text."""
    if not given:
        return []
    from services.answering.steps.fitting import divide_room

    names = [(source.url if source.provider == LINK else source.title)[:200] for source in given]
    shares = divide_room(given, question, ctx, searches=True)
    return [
        name + " (too long to read whole)" * (len(source.content) > chars)
        for name, source, chars in zip(names, given, shares, strict=True)
    ]


def fit_given(
    given: Sequence[Source], question: str, ctx: RunContext, plan: Plan | None = None
) -> list[Source]:
    """Return the sources whole if they fit. If not, a missing `plan` is made for its queries."""
    if not given:
        return []
    from services.answering.steps.fitting import cut_to, divide_room

    shares = divide_room(given, question, ctx, searches=not plan or bool(plan.queries))
    if not plan and shares != [len(source.content) for source in given]:
        plan = plan_search(question, ctx, describe_given(given, question, ctx))
    asked = [question, *(plan.file_queries or plan.queries if plan else ())]
    return [cut_to(chars, source, asked) for source, chars in zip(given, shares, strict=True)]


def explain_unread(sources: Sequence[Source]) -> Iterator[Notice]:
    """Say which of the asker's and the team's own documents were read only in part."""
    for source in sources:
        name = source.title[:100]
        if (is_given(source) or source.provider == "folder") and SCANS_MARK.match(source.content):
            from services.common.text.page_marks import describe_scans

            yield Notice.of("scanned_pages", describe_scans(name, source.content))
        if source.whole_chars:
            words = phrase(
                "{name} is too long to read whole, so this answer rests on {percent}% of it. A "
                "count or a total over all of it may be wrong.",
                name=name,
                percent=source.percent_read,
            )
            yield Notice.of("read_in_part", words)
