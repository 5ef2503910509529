"""What callers send. Bodies are flat and plainly typed, as Dify's custom tools require."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from services.answering.modes import MODES
from services.answering.run import MAX_QUESTION_CHARS
from services.common.text.addresses import split_sites
from services.records import Filters, TimeRange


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
    include_domains: list[str] = Field([], description="Keep to these sites.")
    exclude_domains: list[str] = Field([], description="Leave out these sites.")

    @field_validator("include_domains", "exclude_domains", mode="before")
    @classmethod
    def _split_sites(cls, sites: Any) -> Any:
        sites = _list_in_text(sites)
        return split_sites(sites) if isinstance(sites, str) else sites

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
    history: list[dict[str, Any]] = Field(
        [],
        description="The conversation so far, oldest first: objects with question and answer, "
        "or with role and content.",
    )

    @field_validator("history", mode="before")
    @classmethod
    def _read_history(cls, history: Any) -> Any:
        return _list_in_text(history)


class ContextBody(FilteredBody):
    question: str = Field(description="The question as asked.")
    queries: list[str] = Field(
        [], description="Up to three queries. If left out, Footnote writes them."
    )
    stable: bool = Field(False, description="The answer changes slowly, so cache it for longer.")

    @field_validator("queries", mode="before")
    @classmethod
    def _split_queries(cls, queries: Any) -> Any:
        queries = _list_in_text(queries)
        return queries.splitlines() if isinstance(queries, str) else queries


class ReadBody(Body):
    url: str = Field(description="The http(s) address of a public page or PDF.")


def _list_in_text(value: Any) -> Any:
    """A tool caller may send a list as the text of its JSON."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
    return parsed if isinstance(parsed, list) else value
