"""Sees every request first: checks Host, Origin and key, then hands it to the API or the UI."""

import asyncio
import hmac
import re
from collections.abc import Callable
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from services.access.visitor import COOKIE, new_token
from services.api.errors import CHAT_PATH, not_found, refusal
from services.common.errors import UsageError
from services.common.locales import Phrase, phrase, sentences
from services.common.text.addresses import is_loopback
from services.common.threads.stopping import Stop
from services.settings import Settings, load_settings
from services.setup.passwords import find_short_password
from services.storage import close_databases

_OPEN_PATHS = ("/healthz", "/openapi.json")
_KEYED_PATHS = ("/v1", "/mcp", "/metrics", "/_stcore/metrics")
_COOKIE_AGE_S = 400 * 86400  # the longest that browsers allow
_POLICY = "img-src 'self' data: blob:; frame-ancestors 'self'"
# Headers that proxies and tunnels add. A forged client address needs one of them too.
_PROXY_HEADER = re.compile(
    r"forwarded|tunnel|ngrok|tailscale|(?:real|client|connecting|remote)-?(?:ip|addr)"
    r"|^(?:via|cdn-loop|x-host|x-scheme|x-varnish|x-arr-log-id|x-amzn-trace-id)$"
    r"|^(?:cf|cloudfront|fly|x-azure|x-envoy|x-original|x-proxy|x-ms-proxy|x-vscode|vssaas)-"
)
_ASK_FOR_LOCK = phrase(
    "This request may come from another computer, a proxy or a tunnel ({sign}). Set {lock} "
    "in .env to allow that. If you followed a link on this computer, type the address instead."
)
# It does not say which password is short, or how short, since a stranger reads it.
_ASK_FOR_LONGER = phrase(
    "This app is closed to other computers until its passwords are changed. Whoever runs it can "
    "see why with: footnote doctor"
)
MAX_BODY_BYTES = 200_000
MAX_CHAT_BYTES = 20_000_000  # a chat client sends every earlier turn, with its pictures


class Gate:
    """ASGI middleware around the UI, or with `app=None` the API alone."""

    def __init__(
        self,
        app: ASGIApp | None,
        listens_on: Callable[[], str | None],
        base_path: Callable[[], str] = str,
    ) -> None:
        """`base_path` is where the UI itself expects to be, if it was told of a sub-path."""
        self._ui, self._listens_on, self._base_path = app, listens_on, base_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await (self._ui or Router())(scope, receive, send)
            close_databases()  # uvicorn ends by raising the signal again, so no exit hook runs
            return
        scope = dict(scope)
        target = self._route(HTTPConnection(scope))
        if scope["type"] == "websocket" and isinstance(target, Response):
            await send({"type": "websocket.close", "code": 1008})
        else:
            await target(scope, receive, send)

    def _route(self, request: HTTPConnection) -> ASGIApp:
        whole_path = path = request.scope["path"]
        try:
            settings = load_settings()
            host = request.headers.get("host", "").lower()
            origin = urlsplit(request.headers.get("origin", f"//{host}")).netloc.lower()
            outside_sign = find_outside_sign(request, self._listens_on())
        except UsageError as error:
            if _wants_page(request):
                told = sentences(error, phrase("Correct it in .env, and reload this page."))
                return PlainTextResponse("\n\n".join(told), 503)
            return refusal(path, 503, error.code, error.text)
        except ValueError:
            text = "The Host, Origin or Referer header is malformed."
            return refusal(path, 400, "bad_request", text)
        # A proxy may pass the sub-path on, or take it off. Every check sees the path without it.
        public = urlsplit(settings.public_url)
        is_public = host == public.netloc.lower()
        prefix = f"/{self._base_path().strip('/') or unquote(public.path).strip('/')}".rstrip("/")
        if path.startswith(f"{prefix}/"):
            path = request.scope["path"] = path.removeprefix(prefix)
        elif path == prefix and is_public:  # or the page would look for its files above the prefix
            return RedirectResponse(f"{prefix}/?{request.url.query}".removesuffix("?"))
        is_keyed = path.startswith(_KEYED_PATHS)
        if outside_sign and not _is_locked(path, settings):
            lock = "FOOTNOTE_API_KEYS" if is_keyed else "FOOTNOTE_PASSWORD"
            return _refuse_outsider(request, _ASK_FOR_LOCK.fill(sign=outside_sign, lock=lock))
        if origin != host:
            text = "Requests from other web sites are refused. A proxy must pass on the Host."
            return refusal(path, 403, "forbidden", text)
        if is_keyed:
            return _route_to_api(request, settings)
        if path in _OPEN_PATHS:
            return _api(path)
        if not self._ui or path.endswith(CHAT_PATH):
            return not_found(path)
        if outside_sign and find_short_password(settings):
            return _refuse_outsider(request, _ASK_FOR_LONGER)
        cookie = ""
        if COOKIE not in request.cookies and (_wants_page(request) or path == "/"):
            scheme = public.scheme if is_public else request.scope["scheme"]
            cookie = _new_cookie(prefix if is_public else "", is_secure=scheme == "https")
        if path != whole_path:
            request.scope.update(path=whole_path, root_path="" if self._base_path() else prefix)
        return _with_page_headers(self._ui, cookie)


def _is_locked(path: str, settings: Settings) -> bool:
    """Tell whether this path may be served to others, since a key or a password protects it."""
    if path.startswith(_KEYED_PATHS):
        return bool(settings.api_keys or settings.password or settings.admin_password)
    if path in _OPEN_PATHS:
        return bool(settings.api_keys or settings.password)
    return bool(settings.password)


def _wants_page(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _refuse_outsider(request: HTTPConnection, told: Phrase) -> Response:
    if _wants_page(request):
        return PlainTextResponse("\n\n".join(told), 403)
    return refusal(request.scope["path"], 403, "forbidden", told.text)


def _route_to_api(request: HTTPConnection, settings: Settings) -> ASGIApp:
    path = request.scope["path"]
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    names = [
        name
        for name, key in settings.api_keys.items()
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), key.encode())
    ]
    if not names and _is_locked(path, settings):
        text = "Send Authorization: Bearer KEY, with a key from FOOTNOTE_API_KEYS."
        return refusal(path, 401, "unauthorized", text, {"WWW-Authenticate": "Bearer"})
    request.state.caller = f"key:{names[0] if names else 'local'}"
    return _api(path)


def _api(path: str) -> ASGIApp:
    # Imported on first use, since both are slow to load and the pages need neither.
    if path.startswith("/mcp"):
        from services.api.mcp_server import serve_request

        return with_limit_and_stop(serve_request)
    from services.api.routes import api

    return with_limit_and_stop(api)


def _new_cookie(prefix: str, *, is_secure: bool) -> str:
    """Its path keeps it from the other programs on the same host."""
    options = f"Path={quote(prefix) or '/'}; Max-Age={_COOKIE_AGE_S}; HttpOnly; SameSite=Lax"
    return f"{COOKIE}={new_token()}; {options}{'; Secure' * is_secure}"


def _with_page_headers(ui: ASGIApp, cookie: str) -> ASGIApp:
    """Add the image policy to a page, and a new browser's cookie."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                if cookie:
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await ui(scope, receive, send_with_headers)

    return serve


def find_outside_sign(request: HTTPConnection, listens_on: str | None) -> str | None:
    """Name the first sign that a request is not local. Raises ValueError for a malformed header.

    The Host alone proves nothing, since a proxy may rewrite it to this machine's own.
    """
    headers = request.headers
    if proxy_header := next(filter(_PROXY_HEADER.search, headers), None):
        return proxy_header[:40]
    hosts = {
        "--host": listens_on,
        "Host": urlsplit(f"//{headers.get('host', '')}").hostname,
        "IP": request.client and request.client.host,
    }
    for name in ("Origin", "Referer"):
        if name in headers:
            hosts[name] = urlsplit(headers[name]).hostname
    for name, host in hosts.items():
        if not is_loopback(host):
            return name
    # By default nginx adds no header, but it speaks HTTP/1.0, which no browser does.
    return "HTTP/1.0" if request.scope.get("http_version") == "1.0" else None


def with_limit_and_stop(app: ASGIApp) -> ASGIApp:
    """Give each request a `state.stop`, which is set once nobody waits for the reply."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close", "code": 1008})
            return
        request = Request(scope, receive)
        limit = MAX_CHAT_BYTES if scope["path"].endswith(CHAT_PATH) else MAX_BODY_BYTES
        try:
            body = await _read_within_limit(request, limit)
        except ClientDisconnect:
            return
        if body is None:
            text = f"A request may have {limit:,} bytes at most, with any history."
            await refusal(scope["path"], 413, "too_large", text)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]
        hanging_up = asyncio.ensure_future(receive())  # only a disconnect follows a body

        async def receive_again() -> Message:
            return unread.pop() if unread else await asyncio.shield(hanging_up)

        with Stop() as stop:
            request.state.stop = stop
            hanging_up.add_done_callback(lambda _: stop.set())
            try:
                await app(scope, receive_again, send)
            finally:
                hanging_up.cancel()

    return serve


async def _read_within_limit(request: Request, limit: int) -> bytes | None:
    length = request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limit:
        return None
    body = bytearray()
    async for chunk in request.stream():  # a chunked body states no length
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)
