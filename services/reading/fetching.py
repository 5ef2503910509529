"""Downloads from public addresses only, within limits of size and time."""

import contextlib
import ipaddress
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests_hardened.ip_filter import InvalidIPAddress, get_ip_address
from urllib3.exceptions import HTTPError

from services.common.threads.stopping import Stop
from services.reading.formats.parsing import Document, check_kind, check_size
from services.reading.problems import ReadError
from services.settings import Settings

MAX_REDIRECTS = 8
CONNECT_S = 5  # short, because a stop cannot cut a socket that is still connecting
_SLOT_POLL_S = 0.05
_FAKE_IPS = ipaddress.ip_network("198.18.0.0/15")
_BLOCKED_STATUSES = (401, 402, 403, 429, 451)
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Footnote)",
    "Accept": "text/html,application/xhtml+xml,application/pdf,text/plain,*/*;q=0.8",
}
# A refused address becomes a notice, so the library need not log it too.
logging.getLogger("requests_hardened").setLevel(logging.ERROR)


def request_host(url: str) -> str:
    """Return the host that a request for this URL would go to, or "" if it is no web address."""
    try:
        # Parsers differ on odd URLs, so judge the form that is really sent.
        parts = urlsplit(requests.Request("GET", url).prepare().url or "")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.scheme in ("http", "https") else ""


def is_allowed(url: str, settings: Settings) -> bool:
    """Tell whether FOOTNOTE_ALLOW_HOSTS lists the URL's host."""
    return request_host(url) in settings.allow_hosts


def listed_site(url: str, settings: Settings) -> str:
    """Return the entry of FOOTNOTE_SITES that covers this URL, or ""."""
    host = f".{request_host(url).rstrip('.')}"
    return next((site for site in settings.sites if host.endswith(f".{site}")), "")


def check_address(url: str, settings: Settings) -> str | None:
    """Return the public IP address to connect to, None for an allowed host, or raise ReadError."""
    if not (host := request_host(url)):
        raise ReadError.because("bad_url", quote(url[:80], safe=":/", errors="replace"))
    if is_allowed(url, settings):
        return None
    try:
        return str(get_ip_address(host, 0, allow_loopback=False)[0])
    except InvalidIPAddress as error:
        reason = "fake_ip" if error.args[0] in _FAKE_IPS else "private_address"
        raise ReadError.because(reason, host) from None
    except (OSError, ValueError):
        is_proxied = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
        raise ReadError.because("unchecked" if is_proxied else "unknown_host", host) from None


def download(
    url: str,
    settings: Settings,
    stop: Stop,
    take_turn: Callable[[str], None] | None = None,
) -> Document:
    """Follow a URL to its document. `take_turn` is called before each request to a public host."""
    cookies = requests.cookies.RequestsCookieJar()  # some sites set one, then redirect
    for _ in range(MAX_REDIRECTS + 1):
        if settings.sites and request_host(url) and not listed_site(url, settings):
            raise ReadError.because("unlisted", request_host(url))
        address, host = check_address(url, settings), request_host(url)
        if address and take_turn:
            take_turn(host)
        try:
            with contextlib.ExitStack() as stack:
                response = _send(url, address, cookies, stop, stack)
                if not response.is_redirect:
                    return _receive(response, host)
                url = urljoin(url, requests.Session().get_redirect_target(response))
        except (OSError, HTTPError, ValueError) as error:
            stop.check()
            raise ReadError.because(_reason(error), host) from None
    raise ReadError.because("redirects", host)


def _reason(error: Exception) -> str:
    if isinstance(error, requests.exceptions.ProxyError | requests.exceptions.InvalidSchema):
        return "proxy"
    return "certificate" if isinstance(error, requests.exceptions.SSLError) else "unreachable"


def _send(
    url: str, address: str | None, cookies: Any, stop: Stop, stack: contextlib.ExitStack
) -> requests.Response:
    """Send one request. A Session would read a redirect's whole body, and send .netrc logins."""
    request = requests.Request("GET", url, {**requests.utils.default_headers(), **_HEADERS})
    request.cookies = cookies
    prepared = request.prepare()
    url = prepared.url or url
    options = requests.Session().merge_environment_settings(url, {}, True, None, None)
    proxied = requests.utils.select_proxy(url, options["proxies"])
    adapter = _Adapter(None if proxied else address, stop, stack)
    stack.callback(adapter.close)
    timeout = (min(CONNECT_S, stop.check()), stop.check())
    response = stack.enter_context(adapter.send(prepared, timeout=timeout, **options))
    cookies.update(response.cookies)
    return response


def _receive(response: requests.Response, host: str) -> Document:
    status, headers = response.status_code, response.headers
    if status in _BLOCKED_STATUSES or "cf-mitigated" in headers or "x-amzn-waf-action" in headers:
        raise ReadError.because("blocked", host)
    if status >= 300:
        raise ReadError.because("site_error" if status >= 500 else "missing", host, status)
    content_type = headers.get("Content-Type", "").lower()
    check_kind(content_type, host)
    body = bytearray()
    for chunk in response.iter_content(65_536):
        body += chunk
        check_size(max(len(body), response.raw.length_remaining or 0), body, host)
    return Document(response.url, host, content_type, bytes(body))


@contextlib.contextmanager
def holding(slots: threading.Semaphore, stop: Stop) -> Iterator[None]:
    """Wait for one of the slots, for as long as the work lasts."""
    while not slots.acquire(timeout=_SLOT_POLL_S):
        stop.check()
    try:
        yield
    finally:
        slots.release()


@contextlib.contextmanager
def _cutting(handle: socket.socket, stop: Stop) -> Iterator[None]:
    """Cut the connection if the stop comes while the block runs, and then close this handle."""
    lock = threading.Lock()  # or the number of a closed socket could already be another's

    def cut() -> None:
        with lock, contextlib.suppress(OSError):
            if stop.is_set():
                handle.shutdown(socket.SHUT_RDWR)

    try:
        with Stop(stop) as watching:
            watching.on_set(cut)
            stop.check()
            yield
    finally:
        with lock:
            handle.close()


class _Adapter(HTTPAdapter):
    """Connects to the address that was checked, over a socket that a stop can cut."""

    def __init__(self, address: str | None, stop: Stop, stack: contextlib.ExitStack) -> None:
        super().__init__()
        self._address, self._stop, self._stack = address, stop, stack

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        address, stop, stack = self._address, self._stop, self._stack

        # urllib3 has no public way to choose the address. A test fails if this one stops working.
        class Connection(pool.ConnectionCls):
            def _new_conn(self) -> socket.socket:
                if address:
                    connected = socket.create_connection((address, self.port), self.timeout)
                else:
                    connected = super()._new_conn()
                stack.enter_context(connected)
                stack.enter_context(_cutting(connected.dup(), stop))  # TLS takes the original over
                return connected

        pool.ConnectionCls = Connection
        return pool
