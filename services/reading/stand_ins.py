"""Drops the text that came in the place of a result's page. `walls` knows it by its words."""

from services.reading.choosing import is_web_page
from services.reading.fetching import request_host
from services.reading.problems import ReadError
from services.reading.visits import PageOrError
from services.reading.walls import asks_to_sign_in, is_another_page, is_bot_wall
from services.records import Page, Source


def without_stand_ins(source: Source, question: str) -> Source:
    """Drop the provider's text if it is a wall's, so that the page itself can be tried."""
    source = without_walls(source, question)
    if source.content and is_web_page(source) and _is_stand_in(source.content, source, question):
        return source.replace(content="")
    return source


def without_walls(source: Source, question: str) -> Source:
    """Drop a bot wall's text, except for someone who asks about such a message."""
    texts = {"content": source.content, "snippet": source.snippet}
    walls = {name: "" for name, text in texts.items() if is_bot_wall(text) or text.isspace()}
    if not walls or source.url.startswith(("folder:", "file:")) or is_bot_wall(question):
        return source
    return source.replace(**walls)


def unless_stand_in(outcome: PageOrError, source: Source, question: str) -> PageOrError:
    if isinstance(outcome, Page) and _is_stand_in(outcome.text, source, question):
        return ReadError.because("unrelated", request_host(source.url))
    return outcome


def _is_stand_in(text: str, source: Source, question: str) -> bool:
    return asks_to_sign_in(text) or is_another_page(text, source.snippet, question)
