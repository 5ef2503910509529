"""What a skill is, and what it may use."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from services.answering.context import RunContext
from services.answering.events import Event
from services.answering.steps.registry import SourceRegistry
from services.answering.steps.tool_calls import Refusal
from services.common.text.addresses import NOT_IN_AN_ADDRESS, find_links, trim_address, with_scheme
from services.records import Source
from services.retrieval.results import page_key
from services.settings import Settings

__all__ = ["Found", "Refusal", "Skill", "Work"]

Found = Generator[Event, None, list[Source]]
_ANY_ADDRESS = re.compile(
    rf"(?:https?://|(?<![a-z\d@./-])(?=(?:[a-z\d-]{{1,63}}\.){{1,5}}[a-z]{{2}}))[^{NOT_IN_AN_ADDRESS}]+",
    re.IGNORECASE,
)


@dataclass
class Work:
    """What the calls for one question share."""

    question: str
    ctx: RunContext
    registry: SourceRegistry = field(default_factory=SourceRegistry)
    queries: list[str] = field(default_factory=list)
    results: dict[str, Source] = field(default_factory=dict)  # whole pages, by `page_key`

    def known_page(self, url: str) -> Source | None:
        """Return the page if a search found it or the user typed it, under the address they gave.

        Only that address is ever requested, so nothing that the model adds can leave with it.
        """
        turns = self.ctx.history.turns
        typed = [
            u
            for text in (*(t.question for t in turns), self.question)
            for u in possible_addresses(text)
        ]
        earlier = [source.url for turn in turns for source in turn.sources]
        known = {page_key(each): Source(title="", url=each) for each in (*earlier, *typed)}
        return (known | self.results).get(page_key(with_scheme(url.strip())))


@dataclass(frozen=True)
class Skill:
    """A tool. The model is shown `arguments` as its schema, and the prompt `tool_NAME`."""

    name: str
    arguments: type[BaseModel]
    # (arguments, work, characters of text that it may return) -> sources, yielding progress
    run: Callable[[Any, Work, int], Found]
    max_calls: int  # for one question
    # Once a "private" skill has run, the conversation gets no "web" skill again.
    reach: Literal["web", "private"]
    # Returns what two calls have in common if one repeats the other. May raise Refusal.
    admit: Callable[[Any, Work], object] = lambda arguments, work: arguments.model_dump_json()
    is_on: Callable[[Settings], bool] = lambda settings: True


def possible_addresses(text: str) -> list[str]:
    """Return each way to read the addresses in a message, bare names such as a.example included."""
    spaced = re.sub(r"\]\(|[,;](?=https?://)", " ", text)
    found = _ANY_ADDRESS.findall(f"{spaced} {re.sub('[^!-~]', ' ', spaced)}")
    return [*find_links(text), *(with_scheme(trim_address(url)) for url in found)]
