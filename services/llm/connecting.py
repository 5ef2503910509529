"""The `openai` client for an endpoint."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from requests.utils import get_environ_proxies, select_proxy

from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.state import State
from services.llm.completion import Chunk
from services.llm.endpoints import Endpoint, is_local

if TYPE_CHECKING:
    import openai

TOKEN_CAPS = ("max_tokens", "max_completion_tokens")  # more endpoints obey the older name
_CONNECT_S = 5
_IDLE_S = 120  # longer than a pause between questions; routers drop older connections


def connect(endpoint: Endpoint, timeout_s: float) -> "openai.OpenAI":
    url = endpoint.base_url
    # Left to choose, the client fails on a SOCKS address in ALL_PROXY that it would not use.
    proxy = None if is_local(url) else select_proxy(url, get_environ_proxies(url))
    return _client(
        url, endpoint.key, timeout_s, proxy and (proxy if "://" in proxy else f"http://{proxy}")
    )


@lru_cache(maxsize=32)
def _client(url: str, key: str, timeout_s: float, proxy: str | None) -> "openai.OpenAI":
    import openai

    # The client peeks into httpx if it is loaded, and fails while another thread loads it.
    with suppress(ImportError):
        import httpx  # noqa: F401

    return openai.OpenAI(
        base_url=url,
        api_key=key or "none",  # local servers need no key
        max_retries=0,
        timeout=openai.Timeout(timeout_s, connect=_CONNECT_S),
        http_client=_connections(proxy, is_local(url)),
    )


@cache
def _connections(proxy: str | None, is_direct: bool) -> Any:
    """Return a route's connection pool, which every client shares and none has to close."""
    import openai

    limits = copy(openai.DEFAULT_CONNECTION_LIMITS)
    limits.keepalive_expiry = _IDLE_S
    try:
        return openai.DefaultHttpxClient(proxy=proxy, trust_env=not is_direct, limits=limits)
    except (ImportError, ValueError):
        raise UsageError(
            phrase(
                "The model cannot be called through this proxy. Set HTTPS_PROXY to an http:// "
                "address, and clear ALL_PROXY."
            )
        ) from None


def first_parameters(endpoint: Endpoint, max_tokens: int, state: State) -> dict[str, Any]:
    """Return the optional parameters that a model is known to take, or else the usual ones.

    They stand in the order in which `resending` gives them up.
    """
    usual = {"temperature": 0, "stream_options": {"include_usage": True}, "max_tokens": 0}
    known = state.get(f"parameters:{endpoint.id}")
    sent = json.loads(known) if known else endpoint.thinking_off | usual
    return sent | {name: max_tokens for name in TOKEN_CAPS if name in sent}


class Chunks:
    """The chunks of a streamed reply, as plain JSON.

    The client's own reader hangs up at the closing event, so every call would need a new
    connection. It also spends more time on typing a chunk than all else takes.
    """

    def __init__(self, stream: "openai.Stream[Any]") -> None:
        import httpx2

        self._response = stream.response
        self._response.headers["Content-Type"] = "text/event-stream"  # some gateways mislabel it
        self._events = iter(httpx2.EventSource(self._response))

    def __iter__(self) -> Iterator[Chunk]:
        import openai

        for event in self._events:
            if event.data.startswith("[DONE]"):
                return
            chunk = json.loads(event.data or "{}")
            if chunk.get("error"):
                raise openai.APIError("", self._response.request, body=chunk["error"])
            yield chunk

    def release(self) -> None:
        """Read the little that follows the closing event, which frees the connection."""
        import httpx2

        with suppress(httpx2.HTTPError, httpx2.StreamError):
            deque(self._events, maxlen=0)
