"""Connections are opened ahead of need, and used again."""

import shutil
import ssl
import subprocess
import threading
from socket import socketpair

import pytest

from services.common.threads.pools import ANSWERS
from services.common.threads.stopping import Stop
from services.reading.fetching import _cutting
from tests.conftest import require
from tests.fakes.clock import FakeClock, wait_for_pools
from tests.fakes.model import plan
from tests.fakes.retrieval import Service
from tests.fakes.server import wait_until


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_search_uses_the_connection_that_was_opened_for_it(add_provider, env, tmp_path, scheme):
    serpapi = add_provider("serpapi")
    if scheme == "https":
        options = "-x509 -newkey rsa:2048 -nodes -keyout key.pem -out site.pem -subj /CN=local"
        openssl = require(shutil.which("openssl"), "openssl on PATH")
        command = [openssl, "req", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("site.pem", "key.pem")
        serpapi._http.socket = context.wrap_socket(serpapi._http.socket, server_side=True)
        url = serpapi.url.replace("http", "https")
        env(SERPAPI_BASE_URL=url, REQUESTS_CA_BUNDLE=tmp_path / "site.pem")
    service = Service()
    service.retrieval("cli").open_connections(1)
    wait_for_pools("TASKS")
    assert serpapi.requests == []
    assert (service.ask().origin, serpapi.connections) == ("primary", 1)


def test_the_provider_is_connected_while_the_planner_writes(ask, model, tavily):
    model.plan = lambda _: wait_until(lambda: tavily.connections) and plan("bridge")
    ask()
    assert tavily.queries == ["bridge"]


def test_the_planner_and_the_writer_share_one_connection(ask, model, tavily):
    ask(stop=Stop(clock=FakeClock()))
    assert (len(model.requests), model.connections) == (2, 1)


def test_a_crowd_gets_a_connection_each_and_no_more(tavily):
    retrieval, release = Service().retrieval("cli"), threading.Event()
    for _ in range(8):
        ANSWERS.start(release.wait, 20)
    for _ in range(8):
        retrieval.open_connections(3)
    wait_for_pools("TASKS")
    release.set()
    assert wait_until(lambda: tavily.connections >= 8) and tavily.connections == 8


def test_a_stop_cuts_a_download_only_while_it_runs():
    stop, (done, done_peer), (running, running_peer) = Stop(), socketpair(), socketpair()
    with done, done_peer, running, running_peer:
        with _cutting(done.dup(), stop):
            pass
        with _cutting(running.dup(), stop):
            stop.set()
        running_peer.settimeout(20)
        done.sendall(b"open")
        assert (done_peer.recv(4), running_peer.recv(4)) == (b"open", b"")
