"""The real app in a process of its own, with the settings of the current environment."""

import os
import subprocess
import sys
import tempfile

import dotenv
import psutil
import requests

from services.settings import VARIABLES, is_setting
from tests.fakes.server import free_port, wait_until

FOOTNOTE = [sys.executable, "-m", "services.cli"]
SETTINGS = sorted(VARIABLES)


class App:
    def __init__(self, server=("serve", "--no-open"), command=FOOTNOTE, env=None, cwd=None):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._command = [
            *command,
            *server,
            "--server.port" if "run" in server else "--port",
            str(port),
        ]
        self._env, self._cwd = env, cwd
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.start()

    def start(self):
        self.process = psutil.Popen(
            self._command, env=self._env, cwd=self._cwd, stdout=self._log, stderr=subprocess.STDOUT
        )
        wait_until(self._is_up, 90)

    def kill(self):
        """End the app as a crash would."""
        if self.process.poll() is None:
            children = self.process.children(recursive=True)
            self.process.kill()
            self.process.wait()
            for child in psutil.wait_procs(children, timeout=0)[1]:
                child.kill()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read().decode("utf-8", "replace")

    def _is_up(self):
        assert self.process.poll() is None, self.log
        try:
            return requests.get(f"{self.url}/healthz", timeout=5).ok
        except requests.RequestException:
            return False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.close()


class SharedApp(App):
    """An app that serves one test after another. It reads its `.env` anew for each request."""

    def __init__(self, folder):
        self.env_file = folder / ".env"
        self._write_settings()
        others = {name: value for name, value in os.environ.items() if not is_setting(name)}
        super().__init__(env=others, cwd=folder)

    def take_settings(self):
        """Switch to the current environment's settings, and so to the test's data and fakes."""
        self._write_settings()
        if self.process.poll() is not None:  # a test failed between kill and start
            self.start()
        return self

    def _write_settings(self):
        draft = self.env_file.with_name("next.env")  # the app must never read half of them
        for name in os.environ:
            if is_setting(name):
                dotenv.set_key(draft, name, os.environ[name], encoding="utf-8")
        draft.replace(self.env_file)
