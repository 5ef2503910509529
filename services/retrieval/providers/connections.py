"""The connections that all providers share. Some are opened before a search needs them."""

import ssl
from contextlib import suppress
from typing import Any

import requests
from urllib3.exceptions import HTTPError
from urllib3.util import wait_for_read

from services.common.threads.pools import ANSWERS, TASKS

CONNECTIONS = requests.adapters.HTTPAdapter(pool_maxsize=64)
_connecting: set[Any] = set()
_CONNECT_S, _MOST_AHEAD = 5, 40
_FIRST_TICKET_S, _NEXT_TICKET_S = 0.2, 0.02


def open_ahead(url: str, count: int) -> None:
    """See that so many connections stand ready, or one for each answer in a crowd. Nothing is sent.

    urllib3 has no public way to do this. A test fails if this one stops working.
    """
    options = requests.Session().merge_environment_settings(url, {}, False, None, None)
    if requests.utils.select_proxy(url, options["proxies"]):
        return
    with suppress(OSError, HTTPError):  # the search will report it
        request = requests.Request("GET", url).prepare()
        pool: Any = CONNECTIONS.get_connection_with_tls_context(request, options["verify"])
        CONNECTIONS.cert_verify(pool, url, options["verify"], None)
        wanted = min(max(count, ANSWERS.unfinished), _MOST_AHEAD) - len(_connecting)
        for connection in [pool._get_conn() for _ in range(wanted)]:
            if connection.is_closed:
                _connecting.add(connection)
                TASKS.start(_connect, connection, pool)
            else:
                pool._put_conn(connection)


def _connect(connection: Any, pool: Any) -> None:
    try:
        connection.timeout = _CONNECT_S
        connection.connect()
        if isinstance(connection.sock, ssl.SSLSocket):
            _read_tickets(connection.sock)
    except (OSError, HTTPError):
        connection.close()
    finally:
        pool._put_conn(connection)
        _connecting.discard(connection)


def _read_tickets(sock: ssl.SSLSocket) -> None:
    """A TLS server sends these unasked, and urllib3 would take them for a closed connection."""
    sock.setblocking(False)
    for wait_s in (_FIRST_TICKET_S, _NEXT_TICKET_S):
        if wait_for_read(sock, wait_s):
            with suppress(ssl.SSLWantReadError):
                sock.recv(1)
    sock.settimeout(_CONNECT_S)
