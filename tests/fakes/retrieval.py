"""The retrieval service as its tests and its benchmark set it up, with real Redis and workers."""

import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from services.common.threads.stopping import CLOCK
from services.operations.alerts import find_alerts
from services.operations.searches import refresh_quotas
from services.records import SearchRequest
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.spending.ledger import add_up
from tests.fakes.clock import wait_for_pools
from tests.fakes.server import free_port, wait_until

_WORKER = (
    "from services.retrieval.worker import run_worker; from services.settings import load_settings;"
    "run_worker(load_settings())"
)


class Service(Runtime):
    """Keywords are settings without their FOOTNOTE_ prefix, on top of the environment's."""

    def __init__(self, clock=CLOCK, **changes):
        self.settle()
        super().__init__(load_settings().model_copy(update=changes), clock=clock)

    def ask(self, query="strait bridge", caller="cli", policy=None, stop=None, **filters):
        policy = replace(policy or Policy(), waits_for_documents=caller == "cli")
        return self.retrieval(caller, policy).search(SearchRequest(query=query, **filters), stop)

    def refresh_quotas(self):
        refresh_quotas(self)

    def settle(self):
        """Wait for the writes that searches left to the background."""
        wait_for_pools("WRITES")

    def capped_searches(self):
        return add_up(entry for entry in self.ledger.entries() if entry.is_capped).searches

    def alert_codes(self):
        return {alert.code for alert in find_alerts(self)}


def at_once(function, items):
    """Call the function on every item, each on its own thread, all starting together."""
    start = threading.Barrier(len(items))

    def call(item):
        start.wait(60)
        return function(item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(call, items))


class Process:
    def __init__(self, *command):
        self._command = command
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=self._log, stderr=subprocess.STDOUT)

    def kill(self):
        self._process.kill()
        self._process.wait()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read().decode("utf-8", "replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.close()


class Redis(Process):
    def __init__(self):
        self._port = free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"
        super().__init__(
            "redis-server", "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""
        )

    def start(self):
        super().start()
        wait_until(self._is_up)

    def _is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


def start_worker():
    """Start a worker with the settings of the current environment."""
    return Process(sys.executable, "-c", _WORKER)
