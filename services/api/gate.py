"""Sees every request first: checks Host, Origin and key, then hands it to the API or the UI."""

import hmac
import ipaddress
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from services.errors import UsageError
from services.locales import phrase, sentences
from services.settings import Settings, load_settings
from services.visitors import COOKIE, new_token

_OPEN_PATHS = ("/healthz", "/openapi.json")
_KEYED_PATHS = ("/v1", "/mcp", "/metrics", "/_stcore/metrics")
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-real-ip"}
_MAX_BODY_BYTES = 200_000
_COOKIE_AGE_S = 400 * 86400  # the longest that browsers allow
_POLICY = "img-src 'self' data: blob:; frame-ancestors 'self'"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(status: int, code: str, text: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": {"code": code, "text": text}}, status, headers)


class Gate:
    """ASGI middleware around the UI, or with `app=None` the API alone."""

    def __init__(self, app: ASGIApp | None, listens_on: Callable[[], str | None]) -> None:
        self._ui, self._listens_on = app, listens_on

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        target = self._ui if scope["type"] == "lifespan" else self._route(HTTPConnection(scope))
        if scope["type"] == "websocket" and isinstance(target, Response):
            await send({"type": "websocket.close", "code": 1008})
        elif target:
            await target(scope, receive, send)

    def _route(self, request: HTTPConnection) -> ASGIApp:
        try:
            settings = load_settings()
            host = request.headers.get("host", "").lower()
            origin = urlsplit(request.headers.get("origin", f"//{host}")).netloc.lower()
            names = (self._listens_on(), urlsplit(f"//{host}").hostname)
            # A proxy or a tunnel may name this machine as the Host of a caller from anywhere.
            is_local = all(map(is_loopback, names)) and _PROXY_HEADERS.isdisjoint(request.headers)
        except UsageError as error:
            if "text/html" in request.headers.get("accept", ""):
                told = sentences(error, phrase("Correct it in .env, and reload this page."))
                return PlainTextResponse("\n\n".join(told), 503)
            return refusal(503, error.code, error.text)
        except ValueError:
            return refusal(400, "bad_request", "The Host or Origin header is malformed.")
        path = request.scope["path"]
        if origin != host:
            return refusal(403, "forbidden", "Requests from other web sites are refused.")
        if path.startswith(_KEYED_PATHS):
            return _route_to_api(request, settings, is_local=is_local)
        if path in _OPEN_PATHS and (is_local or settings.password or settings.api_keys):
            return _api(path)
        if not (is_local or settings.password):
            return refusal(
                403, "forbidden", "Set FOOTNOTE_PASSWORD to serve any address but localhost."
            )
        if not self._ui:
            return refusal(404, "not_found", "Nothing is here. See /openapi.json.")
        return _with_page_headers(self._ui, request)


def _route_to_api(request: HTTPConnection, settings: Settings, *, is_local: bool) -> ASGIApp:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    names = [
        name
        for name, key in settings.api_keys.items()
        if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), key.encode())
    ]
    has_lock = settings.api_keys or settings.password or settings.admin_password
    if not names and has_lock:
        text = "Send Authorization: Bearer KEY, with a key from FOOTNOTE_API_KEYS."
        return refusal(401, "unauthorized", text, {"WWW-Authenticate": "Bearer"})
    if not names and not is_local:
        return refusal(
            403, "forbidden", "Set FOOTNOTE_API_KEYS to serve any address but localhost."
        )
    length = request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > _MAX_BODY_BYTES:
        return refusal(413, "too_large", f"A request may have {_MAX_BODY_BYTES:,} bytes at most.")
    request.state.caller = f"key:{names[0] if names else 'local'}"
    return _api(request.scope["path"])


def _api(path: str) -> ASGIApp:
    # Imported on first use: a team that only opens the page never pays for either.
    if path.startswith("/mcp"):
        from services.api.mcp_server import serve_request

        return serve_request
    from services.api.routes import api

    return api


def _with_page_headers(ui: ASGIApp, request: HTTPConnection) -> ASGIApp:
    """Add the image policy to a page, and give a new browser its visitor cookie."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                is_page = "text/html" in request.headers.get("accept", "")
                if COOKIE not in request.cookies and (is_page or scope["path"] == "/"):
                    secure = "; Secure" if scope["scheme"] == "https" else ""
                    options = f"Path=/; Max-Age={_COOKIE_AGE_S}; HttpOnly; SameSite=Lax{secure}"
                    headers.append("Set-Cookie", f"{COOKIE}={new_token()}; {options}")
            await send(message)

        await ui(scope, receive, send_with_headers)

    return serve
