"""What callers send. Bodies are flat and plainly typed, as Dify's custom tools require."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from services.answering.modes import MODES
from services.answering.run import MAX_QUESTION_CHARS
from services.common.text.addresses import split_sites
from services.records import Filters, TimeRange


def _list_or_text(split: Callable[[str], object] = str) -> BeforeValidator:
    """A tool caller may send a list as the text of its JSON. Other text is `split`."""

    def read(value: object) -> object:
        if not isinstance(value, str):
            return value
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(value), list):
                return parsed
        return split(value)

    return BeforeValidator(read)


Sites = Annotated[list[str], _list_or_text(split_sites)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, fields: Any) -> Any:
        """Tool callers send null or "" for a field that they leave out."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in (None, "")}


class FilteredBody(Body):
    region: str = Field("", description="A two-letter country code, such as us or cn.")
    language: str = Field("", description="A language code, such as en or zh.")
    time_range: TimeRange | SkipJsonSchema[None] = Field(None, description="Only recent pages.")
    include_domains: Sites = Field([], description="Keep to these sites.")
    exclude_domains: Sites = Field([], description="Leave out these sites.")

    @property
    def filters(self) -> Filters:
        return Filters(**self.model_dump(include=set(Filters.model_fields), exclude_defaults=True))


class SearchBody(FilteredBody):
    query: str = Field(max_length=MAX_QUESTION_CHARS, description="Five to eight keywords.")
    num_results: int = Field(5, ge=1, le=20, description="How many results to return.")
    get_full_content: bool = Field(False, description="Also return the text of the top pages.")
    stable: bool = Field(False, description="The answer changes slowly, so cache it for longer.")


class AskBody(FilteredBody):
    question: str = Field(description="The question, in any language.")
    mode: str = Field("fast", description=f"One of {', '.join(MODES)}.")
    stream: bool = Field(False, description="Send the events as they happen, as SSE.")
    history: Annotated[list[dict[str, Any]], _list_or_text()] = Field(
        [],
        description="The conversation so far, oldest first: objects with question and answer, "
        "or with role and content.",
    )


class ContextBody(FilteredBody):
    question: str = Field(description="The question as asked.")
    queries: Annotated[list[str], _list_or_text(str.splitlines)] = Field(
        [], description="Up to three queries. If left out, Footnote writes them."
    )
    stable: bool = Field(False, description="The answer changes slowly, so cache it for longer.")


class ReadBody(Body):
    url: str = Field(description="The http(s) address of a public page or PDF.")
