"""Starts the servers. The app is run by its path, so no service imports Streamlit."""

import logging
import runpy
import socket
import sys

from services.errors import UsageError
from services.settings import APP_ROOT, load_settings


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


def serve_app(host: str, port: int, *, open_browser: bool) -> None:
    _check_address(host, port, "FOOTNOTE_PASSWORD", is_locked=bool(load_settings().password))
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
    from services.runtime import current_runtime

    _check_address(host, port, "FOOTNOTE_API_KEYS", is_locked=bool(load_settings().api_keys))
    current_runtime()
    print(f"The API is at http://{host}:{port}", flush=True)
    uvicorn.run(Gate(None, lambda: host), host=host, port=port, lifespan="off", log_level="warning")


def _check_address(host: str, port: int, lock: str, *, is_locked: bool) -> None:
    from services.api.gate import is_loopback

    if not (is_loopback(host) or is_locked):
        raise UsageError(f"Set {lock} before serving {host}: others could reach it there.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}:{port}; it may be in use. Choose another --port or --host."
        ) from error
