"""A loopback HTTP server that records its requests. The other fakes are built on it."""

import contextlib
import json
import socket
import struct
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: object
    body: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """`body` is JSON (dict, list), HTML (str), bytes, or an iterator of bytes to stream."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


RESET = Response()  # the connection is reset
HANG = Response()  # no reply until the server closes


class Server:
    """Answers from `routes` (path: Response, or a function of the Request), or by `handle`."""

    def __init__(self, routes=None, host="127.0.0.1"):
        self.routes = routes or {}
        self.requests = []
        self.connections = 0
        self.connect_s = 0  # what a new connection costs, as its handshakes would
        self.closed = threading.Event()
        self._http = _HTTPServer((host, 0), _Handler)
        self._http.fake = self
        self.url = f"http://{host}:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def handle(self, request):
        route = self.routes.get(request.path, Response("Not found", 404))
        return route(request) if callable(route) else route

    def close(self):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _HTTPServer(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    timeout = 75  # for an idle connection, as in nginx

    def handle(self):
        self.server.fake.connections += 1
        time.sleep(self.server.fake.connect_s)
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        fake = self.server.fake
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        fake.requests.append(request)
        response = RESET if fake.closed.is_set() else fake.handle(request)
        if response is HANG:
            fake.closed.wait(120)
        if response is HANG or response is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            self.connection.close()
        else:
            self._send(response)

    do_POST = do_GET

    def _send(self, response):
        body, headers = response.body, {}
        if isinstance(body, dict | list):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        elif isinstance(body, str):
            body, headers = body.encode(), {"Content-Type": "text/html; charset=utf-8"}
        streamed = isinstance(body, Iterable) and not isinstance(body, bytes)
        headers |= {"Transfer-Encoding": "chunked"} if streamed else {"Content-Length": len(body)}
        self.send_response(response.status)
        for name, value in (headers | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if not streamed:
            self.wfile.write(body)
            return
        for piece in filter(None, body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def wait_until(condition, timeout_s=20):
    """Return the condition's first true value, or fail."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
