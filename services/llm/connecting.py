"""The `openai` client for an endpoint."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from requests.utils import get_environ_proxies, select_proxy

from services.errors import UsageError
from services.llm.endpoints import Endpoint, is_local
from services.locales import phrase

if TYPE_CHECKING:
    import openai

_CONNECT_S = 5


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

    try:
        return openai.DefaultHttpxClient(proxy=proxy, trust_env=not is_direct)
    except (ImportError, ValueError):
        raise UsageError(
            phrase(
                "The model cannot be called through this proxy. Set HTTPS_PROXY to an http:// "
                "address, and clear ALL_PROXY."
            )
        ) from None
