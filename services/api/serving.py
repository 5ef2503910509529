"""Starts the servers. The app is run by its path, so no service imports Streamlit."""

import logging
import runpy
import socket
import sys

from services.common.console import warn
from services.common.errors import UsageError
from services.common.locales import Phrase, phrase, sentences
from services.common.text.addresses import is_loopback
from services.settings import APP_ROOT, load_settings
from services.setup.oddities import announce_oddities
from services.setup.passwords import find_bad_passwords, find_short_password
from services.storage import Database


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        try:
            return load_settings().redact(super().format(record))
        except UsageError:
            return f"{record.levelname} {record.name}: not shown while the settings are invalid"


def set_up_logging(level: int = logging.WARNING) -> None:
    """Log Footnote's own messages without keys. Libraries' ones can hold queries, so drop them."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    log = logging.getLogger("services")
    log.handlers, log.propagate = [handler], False
    log.setLevel(level)
    logging.basicConfig(handlers=[logging.NullHandler()])


def describe_fault(
    db: Database, *, thorough: bool = False, is_plain: bool = False
) -> Phrase | None:
    """Say why the database cannot be relied on, if so. Plain words name no setting or file."""
    if not (fault := db.find_fault(thorough=thorough)):
        return None
    if is_plain:
        return phrase(
            "Nothing can be saved right now, so conversations are not kept and answers "
            "are limited. Please tell whoever runs it."
        )
    return sentences(fault, phrase("Until then, nothing is stored and no paid call is made."))


def announce_problems() -> None:
    """Start a server's runtime, and say what is wrong with its settings and its database."""
    from services.operations.alerts import start_watcher
    from services.runtime.current import current_runtime

    announce_oddities()
    start_watcher()
    runtime = current_runtime()
    for problem in find_bad_passwords(runtime.settings):
        warn(problem.text)
    if words := describe_fault(runtime.db, thorough=True):
        warn(words.text)


def serve_app(host: str, port: int, *, open_browser: bool) -> None:
    try:
        settings = load_settings()
    except UsageError:
        announce_oddities()  # they may explain it
        raise
    if not is_loopback(host) and (problem := find_short_password(settings)):
        raise UsageError(problem)
    announce_oddities()
    _check_address(host, port, "FOOTNOTE_PASSWORD", is_locked=bool(settings.password))
    script = str(APP_ROOT / "app.py")
    sys.path.insert(0, str(APP_ROOT))
    sys.argv = [script]  # Streamlit looks for .streamlit/config.toml beside this
    config = {"server.address": host, "server.port": port, "server.headless": not open_browser}
    if host in ("0.0.0.0", "::") and not open_browser:
        # Or Streamlit would ask an outside service for this machine's public address, to print it.
        config["browser.serverAddress"] = "localhost"
    runpy.run_path(script)["app"].run(config=config)


def serve_api(host: str, port: int) -> None:
    import uvicorn

    from services.api.gate import Gate

    announce_oddities()
    _check_address(host, port, "FOOTNOTE_API_KEYS", is_locked=bool(load_settings().api_keys))
    announce_problems()
    print(f"The API is at http://{host}:{port}", flush=True)
    uvicorn.run(Gate(None, lambda: host), host=host, port=port, log_level="warning")


def _check_address(host: str, port: int, lock: str, *, is_locked: bool) -> None:
    if not (is_loopback(host) or is_locked):
        raise UsageError(f"Set {lock} before serving {host}: others could reach it there.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}; it may be in use. Choose another --port or --host."
        ) from error
