"""Reads and checks the tool calls of a model, for `fast` and the agent alike."""

import json
import re
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from services.answering.steps.tools import SearchArguments
from services.llm.completion import ToolCall
from services.records import SearchRequest
from services.retrieval.queries import clean_request

A = TypeVar("A", bound=BaseModel)
_ADDRESS = re.compile(r'https?://[^\s"]+|[a-z\d.-]+\.[a-z]{2,}[^\s"?]*\?[^\s"=]+=[^\s"]*', re.I)


class Refusal(Exception):
    """A call is not made. The message goes back to the model, and not to the reader."""


def read_arguments(call: ToolCall, arguments: type[A]) -> A:
    """Return a call's checked arguments, or raise Refusal."""
    if (given := parse_arguments(call)) is None:
        raise Refusal("The arguments are not a JSON object.")
    stated = {name: value for name, value in given.items() if value not in (None, "")}
    try:
        return arguments.model_validate(stated)
    except ValidationError as error:
        problems = (f"{problem['loc'][0]}: {problem['msg']}." for problem in error.errors())
        raise Refusal(" ".join(problems)) from None


def parse_arguments(call: ToolCall) -> dict[str, object] | None:
    try:
        given = json.loads(call.arguments or "{}")
        json.dumps(given, ensure_ascii=False).encode()  # half a surrogate pair cannot be sent on
    except (ValueError, RecursionError):
        return None
    return given if isinstance(given, dict) else None


def search_request(arguments: SearchArguments, is_known: Callable[[str], object]) -> SearchRequest:
    """Return the search that a model asks for. Raises Refusal, or UsageError for a bad one."""
    # Some engines fetch an address that they are asked for, or hand it back as a result.
    if not all(map(is_known, _ADDRESS.findall(arguments.query))):
        raise Refusal("A query may not hold a new URL. Search with keywords.")
    fields = arguments.model_dump(exclude={"time_range"} if arguments.time_range == "any" else None)
    return clean_request(SearchRequest(**fields))
