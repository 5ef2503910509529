"""Reads `.env` in the working folder, however an editor has saved it."""

import io
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from dotenv.parser import parse_stream

from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.text import decode

ENV_FILE = Path(".env")
_READERS_LOCK = os.name == "nt"  # Windows cannot replace a file that a reader has open
_LOCK_TIMEOUT_S = 10
_THREAD_LOCK = threading.RLock()  # so that threads wake each other, and only processes poll


def read_variables() -> Mapping[str, str]:
    return _parse(read_bytes())


@contextmanager
def changing() -> Iterator[None]:
    """Keep other threads and processes from changing the file. It may be entered again inside."""
    from filelock import FileLock

    try:
        path = f"{ENV_FILE.resolve()}.lock"
        with _THREAD_LOCK, FileLock(path, timeout=_LOCK_TIMEOUT_S, is_singleton=True):
            yield
    except OSError as error:
        words = phrase("Could not write .env in the working folder: {strerror}.")
        raise UsageError(words.fill(strerror=error.strerror or error)) from error


def read_bytes() -> bytes:
    if not ENV_FILE.is_file():
        return b""
    with ExitStack() as stack:
        if _READERS_LOCK:
            with suppress(UsageError):  # a folder that this account may only read
                stack.enter_context(changing())
        return ENV_FILE.read_bytes()


@lru_cache(maxsize=1)
def _parse(content: bytes) -> dict[str, str]:
    lines = list(parse_stream(io.StringIO(decode(content), newline=None)))
    if broken := [line.original.line for line in lines if line.error]:  # it could be a password
        raise UsageError(
            phrase(
                "Line {line} of .env cannot be read. Write NAME=value, and close any quote.",
                line=broken[0],
            ),
            code="settings",
        )
    return {line.key.upper(): line.value or "" for line in lines if line.key}
