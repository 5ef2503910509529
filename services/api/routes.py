"""The routes of the HTTP API."""

import math
from collections.abc import AsyncIterator, Sequence

from anyio.to_thread import current_default_thread_limiter
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException

from services import stream_with
from services.answering.events import Done, Event, SearchDone, Sources
from services.answering.run import UNEXPECTED
from services.api import chatflow, completions
from services.api.asking import Asking, admit, context_for
from services.api.bodies import AskBody, ContextBody, ReadBody, SearchBody
from services.api.errors import (
    may_refuse_to_pay,
    not_found,
    raise_answer_limit,
    raise_search_limit,
    refusal,
)
from services.api.tools import ContextRecord, PageRecord, gather_context, read_url, search_web
from services.common.errors import FootnoteError, RateLimitError, UsageError
from services.operations.counting import count_question
from services.operations.metrics import metrics_text
from services.records import Answer, Notice, Search, SearchRecord, SearchRequest, Step, Text
from services.runtime import Policy, Runtime
from services.runtime.current import current_runtime

_STATUSES = {"private_address": 400, "model_not_found": 404, "storage": 503}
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
# The routes of the schema. The dependency only documents the key, which the gate checks.
tools = APIRouter(prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])
EVENT_NAMES: dict[type, str] = {
    Step: "step",
    SearchDone: "search",
    Sources: "sources",
    Text: "text",
    Notice: "notice",
    Done: "done",
}


@tools.post("/search", operation_id="web_search", summary="Search the web")
def search(body: SearchBody, request: Request, response: Response) -> SearchRecord:
    wanted = SearchRequest(**body.model_dump(exclude_defaults=True))
    runtime = admit(request)
    record = search_web(runtime, wanted, request.state.caller, request.state.stop)
    _report_limits(runtime, [record], response)
    return record


@tools.post(
    "/context", operation_id="context", summary="Find the numbered passages that answer a question"
)
def context(body: ContextBody, request: Request, response: Response) -> ContextRecord:
    runtime = admit(request)
    found = gather_context(body, context_for(request, runtime, filters=body.filters))
    count_question(runtime, request.state.caller, found, Policy())
    record = ContextRecord.of(found)
    if not record.sources:
        _report_limits(runtime, record.searches, response)
    return record


@tools.post(
    "/ask",
    operation_id="ask",
    summary="Answer a question from the web, with citations",
    response_model=Answer,
)
def ask(body: AskBody, request: Request) -> Answer | Response:
    runtime = admit(request)
    ctx = context_for(request, runtime, filters=body.filters)
    events = stream_with(ctx, body.question, body.mode, body.history)
    asking = Asking(runtime, ctx.caller, events, raise_answer_limit)
    if not body.stream:
        return asking.finish()
    # Waiting delays the progress events, so wait only when a 429 or 503 is likely.
    feed = asking.follow(waits_for_text=may_refuse_to_pay(runtime))
    return EventSourceResponse(_as_sse(feed), sep="\n")


@tools.post("/read", operation_id="read_page", summary="Read a web page or PDF")
def read(body: ReadBody, request: Request) -> PageRecord:
    return read_url(admit(request), body.url, request.state.stop)


for router in (tools, completions.router, chatflow.router):
    api.include_router(router)


@api.get("/healthz", include_in_schema=False)
def health() -> Response:
    """Anyone may ask, so the cause is not told."""
    if current_runtime().db.find_fault():
        return JSONResponse({"status": "unavailable"}, 503)
    return JSONResponse({"status": "ok"})


@api.get("/metrics", include_in_schema=False)
def metrics() -> Response:
    return Response(metrics_text(current_runtime()), media_type="text/plain; version=0.0.4")


@api.get("/openapi.json", include_in_schema=False)
def describe(request: Request) -> JSONResponse:
    """The schema, with this server's address and the tool descriptions now in force."""
    runtime = current_runtime()
    document, prompts = api.openapi(), runtime.live_prompts()
    for path, name in {"/v1/search": "tool_web_search", "/v1/read": "tool_read_page"}.items():
        document["paths"][path]["post"]["description"] = prompts[name].text
    address = runtime.settings.public_url or str(request.base_url).rstrip("/")
    return JSONResponse({**document, "servers": [{"url": address}]})


@api.exception_handler(FootnoteError)
def explain_failure(request: Request, error: FootnoteError) -> Response:
    path = request.scope["path"]
    if isinstance(error, RateLimitError):
        return refusal(path, 429, error.code, error.text, _retry_after(error.retry_after_s))
    status = _STATUSES.get(error.code, 400 if isinstance(error, UsageError) else 502)
    return refusal(path, status, error.code, error.text)


@api.exception_handler(RequestValidationError)
def explain_bad_body(request: Request, error: RequestValidationError) -> Response:
    path = request.scope["path"]
    if isinstance(error.body, bytes):
        return refusal(path, 422, "bad_request", "Send JSON, with Content-Type: application/json.")
    problem = error.errors()[0]
    field = next((part for part in problem["loc"][1:] if isinstance(part, str)), "The JSON body")
    return refusal(path, 422, "bad_request", f"{field}: {problem['msg']}.")


@api.exception_handler(HTTPException)
def explain_bad_call(request: Request, error: HTTPException) -> Response:
    if error.status_code == 404:
        return not_found(request.scope["path"])
    text = f"{error.detail}. See /openapi.json, and send JSON as UTF-8."
    headers = dict(error.headers or {})
    return refusal(request.scope["path"], error.status_code, "bad_request", text, headers)


@api.exception_handler(Exception)
def explain_surprise(request: Request, _: Exception) -> Response:
    """The server still logs it."""
    return refusal(request.scope["path"], 500, UNEXPECTED.code, UNEXPECTED.text)


def _report_limits(runtime: Runtime, searches: Sequence[Search], response: Response) -> None:
    """Say by the status if a limit left a reply without results."""
    raise_search_limit(runtime, searches)
    waits = [s.retry_after_s for s in searches if s.origin == "unavailable" and s.retry_after_s]
    if waits:
        response.status_code = 429
        response.headers.update(_retry_after(max(waits)))


def _retry_after(wait_s: float) -> dict[str, str]:
    return {"Retry-After": str(max(1, math.ceil(wait_s)))}


async def _as_sse(events: AsyncIterator[Event]) -> AsyncIterator[dict[str, str]]:
    async for event in events:
        if name := EVENT_NAMES.get(type(event)):
            data = event.answer if isinstance(event, Done) else event
            yield {"event": name, "data": data.model_dump_json()}
