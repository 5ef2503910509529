"""Reads a page that a search found or the user named."""

from pydantic import BaseModel

from services.answering.context import is_given
from services.answering.skills.skill import Found, Refusal, Skill, Work
from services.answering.steps.compression import choose_passages
from services.answering.steps.gathering import DANGEROUS_SOURCE, is_welcome
from services.checks.danger import is_dangerous
from services.common.locales import phrase
from services.reading.fetcher import with_page
from services.reading.ranking import GAP, PAGE_CHARS
from services.records import Source, Step, now

MAX_PAGES = 5


class Arguments(BaseModel):
    url: str


def admit(arguments: Arguments, work: Work) -> object:
    return _known_page(arguments, work).url


def run(arguments: Arguments, work: Work, chars: int) -> Found:
    ctx, source = work.ctx, _known_page(arguments, work)
    if is_dangerous(source.url, ctx.settings.allow_hosts):
        yield DANGEROUS_SOURCE
        raise Refusal("This address leads to a program or looks like phishing.")
    if source.url.startswith("folder:") and not source.content:
        raise Refusal("This is a local document. Search with get_full_content to get its text.")
    yield Step.of(phrase("Reading"), detail=source.url)
    if not source.content:
        page = with_page(source, ctx.reader.read(source.url, ctx.stop))
        if page.url != source.url and not is_welcome(page.url, ctx):
            raise Refusal("This page leads to a site that may not be used.")
        source = page.replace(
            origin=source.origin or "primary", retrieved_at=source.retrieved_at or now()
        )
    held_chars = 0 if is_given(source) else len(work.registry.given(source.url))
    chars = min(chars, max(0, PAGE_CHARS - held_chars - len(GAP)))
    rest = [work.registry.unseen(source).replace(snippet="")]
    if rest[0].content.strip() and len(rest[0].content) <= chars:
        return rest
    if not (found := (yield from choose_passages(work.question, work.queries, rest, ctx, chars))):
        raise Refusal("You have already been given all that you can get of this page.")
    return found


def _known_page(arguments: Arguments, work: Work) -> Source:
    if not (source := work.known_page(arguments.url)):
        raise Refusal("Only a URL from the search results or the user's messages can be read.")
    return source


SKILL = Skill("read_page", Arguments, run, MAX_PAGES, "web", admit)
