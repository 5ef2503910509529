"""The MCP server, with the tools `web_search` and `read_page`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, TypeVar

from anyio.to_thread import run_sync
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.types import Receive, Scope, Send

from services.api.errors import raise_search_limit, refusal
from services.api.tools import PageRecord, read_url, search_web
from services.common.errors import FootnoteError
from services.common.threads.stopping import Stop
from services.reading.ranking import PAGE_CHARS
from services.records import SearchRecord, SearchRequest, TimeRange
from services.runtime import Runtime
from services.runtime.current import current_runtime

T = TypeVar("T")


def build_server(caller: str) -> MCPServer:
    """Return a server for this caller, with the tool descriptions now in force."""
    prompts = current_runtime().live_prompts()
    return _server(caller, prompts["tool_web_search"].text, prompts["tool_read_page"].text)


@lru_cache(maxsize=64)  # working out the tools' schemas takes longer than a search
def _server(caller: str, about_search: str, about_reading: str) -> MCPServer:
    server = MCPServer("footnote", log_level="WARNING")
    read_only = ToolAnnotations(read_only_hint=True, open_world_hint=True)

    async def run(call: Context, work: Callable[[Runtime, Stop], T]) -> T:
        """Do a tool's work, until the caller hangs up or cancels the call."""
        http = call.request_context.request  # None on standard input

        def admit_and_work(stop: Stop) -> T:
            runtime = current_runtime()
            runtime.admit(caller)
            return work(runtime, stop)

        try:
            with Stop(http.state.stop if http else None) as stop:
                return await run_sync(admit_and_work, stop, abandon_on_cancel=True)
        except FootnoteError as error:
            raise ToolError(error.text) from None

    @server.tool(description=about_search, annotations=read_only)
    async def web_search(
        call: Context,
        query: str,
        num_results: Annotated[int, Field(ge=1, le=20)] = 5,
        region: str | None = None,
        time_range: TimeRange | None = None,
        get_full_content: bool = False,
    ) -> SearchRecord:
        request = SearchRequest(
            query=query,
            num_results=num_results,
            region=region,
            time_range=time_range,
            get_full_content=get_full_content,
        )

        def search(runtime: Runtime, stop: Stop) -> SearchRecord:
            record = search_web(runtime, request, caller, stop)
            raise_search_limit(runtime, [record])
            return record

        return await run(call, search)

    @server.tool(description=about_reading, annotations=read_only)
    async def read_page(
        call: Context, url: str, start: Annotated[int, Field(ge=0)] = 0
    ) -> PageRecord:
        page = await run(call, lambda runtime, stop: read_url(runtime, url, stop))
        end = start + PAGE_CHARS
        more = f"\n\n(The page goes on: read it again with start={end}.)" * (len(page.text) > end)
        return page.replace(text=page.text[start:end] + more)

    return server


async def serve_request(scope: Scope, receive: Receive, send: Send) -> None:
    """Answer one HTTP request, with a session manager of its own."""
    if scope.get("method") != "POST":  # no sessions, so no stream to listen to or close
        refused = refusal(scope["path"], 405, "bad_request", "Use POST.", {"Allow": "POST"})
        await refused(scope, receive, send)
        return
    server = await run_sync(build_server, scope["state"]["caller"])
    checked_by_the_gate = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = server.streamable_http_app(
        stateless_http=True, json_response=True, transport_security=checked_by_the_gate
    )
    async with server.session_manager.run():
        await app(scope, receive, send)
