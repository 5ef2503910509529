"""The routes of the HTTP API."""

from collections.abc import AsyncIterator, Sequence

from anyio.to_thread import current_default_thread_limiter, run_sync
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException

from services.answering.events import Done, SearchDone, Sources
from services.answering.run import UNEXPECTED
from services.api import chatflow, completions
from services.api.asking import Asking, EventFeed, admit, context_for
from services.api.bodies import AskBody, ContextBody, ReadBody, SearchBody
from services.api.errors import (
    explain,
    may_refuse_to_pay,
    not_found,
    raise_answer_limit,
    raise_search_limit,
    refusal,
    retry_after,
)
from services.api.messages import read_history
from services.api.tools import ContextRecord, PageRecord, gather_context, read_url, search_web
from services.common.errors import FootnoteError
from services.operations.counting import count_question
from services.operations.metrics import metrics_text
from services.records import Answer, Notice, Search, SearchRecord, SearchRequest, Step, Text
from services.runtime import Policy, Runtime, current_runtime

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
api.include_router(completions.router)
api.include_router(chatflow.router)
EVENT_NAMES: dict[type, str] = {
    Step: "step",
    SearchDone: "search",
    Sources: "sources",
    Text: "text",
    Notice: "notice",
    Done: "done",
}


@api.post("/v1/search", operation_id="web_search", summary="Search the web", dependencies=_KEY)
def search(body: SearchBody, request: Request, response: Response) -> SearchRecord:
    wanted = SearchRequest(**body.model_dump(exclude_defaults=True))
    runtime = admit(request)
    record = search_web(runtime, wanted, request.state.caller, request.state.stop)
    _report_limits(runtime, [record], response)
    return record


@api.post(
    "/v1/context",
    operation_id="context",
    summary="Find the numbered passages that answer a question",
    dependencies=_KEY,
)
def context(body: ContextBody, request: Request, response: Response) -> ContextRecord:
    runtime = admit(request)
    found = gather_context(body, context_for(request, runtime, filters=body.filters))
    count_question(runtime, request.state.caller, found, Policy())
    record = ContextRecord.of(found)
    if not record.sources:
        _report_limits(runtime, record.searches, response)
    return record


@api.post(
    "/v1/ask",
    operation_id="ask",
    summary="Answer a question from the web, with citations",
    response_model=Answer,
    dependencies=_KEY,
)
async def ask(body: AskBody, request: Request) -> Answer | Response:
    def start() -> Asking:
        history = read_history(body.history)
        return Asking(request, body.question, body.mode, history=history, filters=body.filters)

    asking = await run_sync(start)
    if not body.stream:
        answer = await run_sync(asking.run)
        await run_sync(raise_answer_limit, asking.runtime, answer)
        return answer
    # Buffering delays the progress events, so do it only when a 429 or 503 is likely.
    is_doubtful = await run_sync(may_refuse_to_pay, asking.runtime)
    feed = EventFeed(asking)
    if is_doubtful and (ended := await feed.hold()):
        await run_sync(raise_answer_limit, asking.runtime, ended)
    return EventSourceResponse(_as_sse(feed), sep="\n")


@api.post("/v1/read", operation_id="read_page", summary="Read a web page or PDF", dependencies=_KEY)
def read(body: ReadBody, request: Request) -> PageRecord:
    return read_url(admit(request), body.url, request.state.stop)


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
    document, prompts = api.openapi(), current_runtime().live_prompts()
    for path, name in {"/v1/search": "tool_web_search", "/v1/read": "tool_read_page"}.items():
        document["paths"][path]["post"]["description"] = prompts[name].text
    address = current_runtime().settings.public_url or str(request.base_url).rstrip("/")
    return JSONResponse({**document, "servers": [{"url": address}]})


@api.exception_handler(FootnoteError)
def explain_failure(request: Request, error: FootnoteError) -> Response:
    return explain(request.scope["path"], error)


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
        response.headers.update(retry_after(max(waits)))


async def _as_sse(events: EventFeed) -> AsyncIterator[dict[str, str]]:
    async for event in events:
        if name := EVENT_NAMES.get(type(event)):
            data = event.answer if isinstance(event, Done) else event
            yield {"event": name, "data": data.model_dump_json()}
