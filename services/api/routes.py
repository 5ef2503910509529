"""The HTTP API. Bodies are flat and plainly typed, as Dify's custom tools require."""

import math
from collections.abc import AsyncIterator
from typing import Any

from anyio.to_thread import current_default_thread_limiter, run_sync
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException

from services.answering.context import RunContext
from services.answering.events import EVENT_NAMES, Done, Event, Events
from services.answering.modes import MODES
from services.answering.run import MAX_QUESTION_CHARS, stream_answer
from services.api.gate import refusal
from services.api.tools import search_web
from services.errors import FootnoteError, RateLimitError, UsageError
from services.records import Answer, Page, SearchRecord, SearchRequest, TimeRange
from services.retrieval import Policy
from services.runtime import Runtime, current_runtime

_THREADS = 256  # requests mostly wait, so the default of 40 would queue them for nothing


async def _allow_more_threads() -> None:
    current_default_thread_limiter().total_tokens = _THREADS


api = FastAPI(
    title="Footnote",
    description="Web search, page reading and cited answers.",
    version="1",
    openapi_url=None,
    dependencies=[Depends(_allow_more_threads)],
)
_KEY = [Depends(HTTPBearer(auto_error=False))]  # only documents the key; the gate checks it


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, fields: Any) -> Any:
        """Tool callers send null or "" for a field that they leave out."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in (None, "")}


class SearchBody(Body):
    query: str = Field(max_length=MAX_QUESTION_CHARS, description="Five to eight keywords.")
    num_results: int = Field(5, ge=1, le=20, description="How many results to return.")
    region: str = Field("", description="A two-letter country code, such as us or cn.")
    language: str = Field("", description="A language code, such as en or zh.")
    time_range: TimeRange | SkipJsonSchema[None] = Field(None, description="Only recent pages.")
    include_domains: list[str] = Field([], description="Keep to these sites.")
    exclude_domains: list[str] = Field([], description="Leave out these sites.")
    get_full_content: bool = Field(False, description="Also return the text of the top pages.")
    stable: bool = Field(False, description="The answer changes slowly, so cache it for longer.")

    @field_validator("include_domains", "exclude_domains", mode="before")
    @classmethod
    def _split_text(cls, sites: Any) -> Any:
        return sites.replace(",", " ").split() if isinstance(sites, str) else sites


class AskBody(Body):
    question: str = Field(description="The question, in any language.")
    mode: str = Field("fast", description=f"One of {', '.join(MODES)}.")
    stream: bool = Field(False, description="Send the events as they happen, as SSE.")


class ReadBody(Body):
    url: str = Field(description="The http(s) address of a public page or PDF.")


@api.post("/v1/search", operation_id="web_search", summary="Search the web", dependencies=_KEY)
def search(body: SearchBody, request: Request, response: Response) -> SearchRecord:
    wanted = SearchRequest(**body.model_dump(exclude_defaults=True))
    record = search_web(_admit(request), wanted, request.state.caller)
    if record.origin == "unavailable" and record.retry_after_s is not None:
        response.status_code = 429
        response.headers.update(_retry_after(record.retry_after_s))
    return record


@api.post(
    "/v1/ask",
    operation_id="ask",
    summary="Answer a question from the web, with citations",
    response_model=Answer,
    dependencies=_KEY,
)
async def ask(body: AskBody, request: Request) -> Answer | Response:
    policy = Policy(purpose="api")
    ctx = await run_sync(lambda: _admit(request).context(request.state.caller, policy))
    events = _follow(stream_answer(body.question, body.mode, ctx), ctx)
    if body.stream:
        return EventSourceResponse(_as_sse(events), sep="\n")
    return [event.answer async for event in events if isinstance(event, Done)].pop()


@api.post("/v1/read", operation_id="read_page", summary="Read a web page or PDF", dependencies=_KEY)
def read(body: ReadBody, request: Request) -> Page:
    return _admit(request).reader.read(body.url)


@api.get("/healthz", include_in_schema=False)
async def health() -> dict[str, str]:
    return {"status": "ok"}


@api.get("/metrics", include_in_schema=False)
def metrics() -> Response:
    return Response(current_runtime().metrics(), media_type="text/plain; version=0.0.4")


@api.get("/openapi.json", include_in_schema=False)
def describe(request: Request) -> JSONResponse:
    """The schema, with this server's address and the tool descriptions now in force."""
    document, prompts = api.openapi(), current_runtime().live_prompts()
    for path, name in {"/v1/search": "tool_web_search", "/v1/read": "tool_read_page"}.items():
        document["paths"][path]["post"]["description"] = prompts[name].text
    return JSONResponse({**document, "servers": [{"url": str(request.base_url).rstrip("/")}]})


@api.exception_handler(FootnoteError)
def explain_failure(_: Request, error: FootnoteError) -> Response:
    if isinstance(error, RateLimitError):
        return refusal(429, error.code, error.text, _retry_after(error.retry_after_s))
    status = 400 if isinstance(error, UsageError) or error.code == "private_address" else 502
    return refusal(status, error.code, error.text)


@api.exception_handler(RequestValidationError)
def explain_bad_body(_: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):
        return refusal(422, "bad_request", "Send JSON, with Content-Type: application/json.")
    problem = error.errors()[0]
    field = next((part for part in problem["loc"][1:] if isinstance(part, str)), "The JSON body")
    return refusal(422, "bad_request", f"{field}: {problem['msg']}.")


@api.exception_handler(HTTPException)
def explain_bad_call(_: Request, error: HTTPException) -> Response:
    text = f"{error.detail}. See /openapi.json, and send JSON as UTF-8."
    return refusal(error.status_code, "bad_request", text, dict(error.headers or {}))


def _admit(request: Request) -> Runtime:
    runtime = current_runtime()
    runtime.retrieval.admit(request.state.caller)
    return runtime


def _retry_after(wait_s: float) -> dict[str, str]:
    return {"Retry-After": str(max(1, math.ceil(wait_s)))}


async def _follow(events: Events, ctx: RunContext) -> AsyncIterator[Event]:
    try:
        while event := await run_sync(lambda: next(events, None), abandon_on_cancel=True):
            yield event
    finally:
        ctx.stop.set()  # a caller who hangs up stops paying, even between two events


async def _as_sse(events: AsyncIterator[Event]) -> AsyncIterator[dict[str, str]]:
    async for event in events:
        if name := EVENT_NAMES.get(type(event)):
            data = event.answer if isinstance(event, Done) else event
            yield {"event": name, "data": data.model_dump_json()}
