"""The one SQLite file, and its numbered migrations."""

import atexit
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.common.threads.pools import WRITES

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
_PRAGMAS = "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
_DAMAGED = phrase("it is damaged; restore footnote.db from a backup or move it away, and restart")
_LOCK_TIMEOUT_S = 5
_EMPTYING_TIMEOUT_S = 0.2  # writers wait meanwhile
_IDLE_CONNECTIONS = 32  # enough for a full room
_MAX_WAITING_WRITES = 2000
_LAST_WRITES_S = 2
BACKUPS = "footnote-format-*.backup"
log = logging.getLogger(__name__)

Statement = tuple[str, Sequence[Any]]
_databases: "WeakSet[Database]" = WeakSet()


@atexit.register
def close_databases() -> None:
    """Finish the last writes, and leave no deleted text in a write-ahead log."""
    WRITES.wait_until_idle(_LAST_WRITES_S)
    for database in list(_databases):
        database.close()


class StorageError(FootnoteError):
    """The database is locked, full, damaged or from a newer release."""

    def __init__(self, reason: object, *, is_passing: bool = False) -> None:
        super().__init__(
            phrase("The database in FOOTNOTE_DATA_DIR could not be used: {reason}.", reason=reason),
            code="storage",
        )
        self.is_passing = is_passing  # it is sound, and only locked or full


class Database:
    """Safe to share between threads. It opens on first use, so a bad disk stops only its users."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "footnote.db"
        self._idle: deque[sqlite3.Connection] = deque()
        self._damage: StorageError | None = None
        self._writing = threading.Lock()
        _databases.add(self)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[sqlite3.Row]:
        """Run one statement on its own, and return its rows."""
        with self._connect() as connection:
            return connection.execute(sql, parameters).fetchall()

    def query_or_nothing(self, sql: str, *parameters: Any) -> list[sqlite3.Row]:
        """Read for a caller that can go on without the rows. No writer holds up a reader."""
        try:
            return self.query(sql, parameters)
        except StorageError as error:
            log.warning("Going on without the database. %s", error)
            return []

    def write_later(self, *statements: Statement) -> None:
        """Write in the background, so that another process's lock holds up no answer."""

        def write() -> None:
            with self.transaction() as connection:
                for statement in statements:
                    connection.execute(*statement)

        if WRITES.unfinished < _MAX_WAITING_WRITES:
            WRITES.start(write)
        else:
            log.warning("A write was dropped, since the database does not keep up.")

    def find_fault(self, *, thorough: bool = False) -> StorageError | None:
        """Return why the database cannot be relied on. A thorough look reads every table."""
        try:
            if thorough and (finding := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
                log.warning("The database is damaged: %s", finding)
                self._damage = StorageError(_DAMAGED)
            with self.transaction(lock_timeout_s=0) as connection:
                # A read-only file grants the lock, and refuses only a write.
                connection.execute(f"PRAGMA user_version = {_version(connection)}")
                connection.rollback()
                return None
        except StorageError as error:
            return self._damage or (None if error.is_passing else error)

    def empty_log(self) -> None:
        """Empty the write-ahead log, which holds text that was deleted. A busy one is left."""
        if self._idle and not self._damage:
            with suppress(StorageError), self._connect() as connection:
                _execute_within(connection, "PRAGMA wal_checkpoint(TRUNCATE)", _EMPTYING_TIMEOUT_S)

    def close(self) -> None:
        """Let go of the file. Work that is still under way opens it again."""
        self.empty_log()  # SQLite does so only for the last connection of all processes
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def transaction(self, lock_timeout_s: float = _LOCK_TIMEOUT_S) -> Iterator[sqlite3.Connection]:
        """Hold the write lock for several statements, which take effect together or not at all."""
        deadline = time.monotonic() + lock_timeout_s
        with ExitStack() as stack:
            # Threads queue here, since SQLite would have each sleep up to 100 ms between tries.
            if self._writing.acquire(timeout=lock_timeout_s):
                stack.callback(self._writing.release)
            with self._connect() as connection, connection:
                _execute_within(connection, "BEGIN IMMEDIATE", max(0, deadline - time.monotonic()))
                yield connection

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._open()
            try:
                if self._damage:  # whatever can still be saved from the file stays as it is
                    connection.execute("PRAGMA query_only = ON")
                yield connection
            finally:
                if len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error | OSError) -> StorageError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without its extension
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self._damage = StorageError(_DAMAGED)
        if self._damage:
            return StorageError(_DAMAGED)
        if code == sqlite3.SQLITE_READONLY:
            return StorageError(phrase("it is read-only; let Footnote write to it and its folder"))
        is_passing = code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL)
        return StorageError(getattr(error, "strerror", None) or error, is_passing=is_passing)

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        try:
            connection.executescript(_PRAGMAS)
            if _version(connection) != len(MIGRATIONS):
                _migrate(connection, self.path)
        except (sqlite3.Error, StorageError):
            connection.close()  # or Windows would let nobody replace the file
            raise
        # This does not wait for a busy database. Both modes work, and the next opening tries again.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = WAL")
        return connection


def _execute_within(connection: sqlite3.Connection, sql: str, lock_timeout_s: float) -> None:
    connection.execute(f"PRAGMA busy_timeout = {round(lock_timeout_s * 1000)}")
    try:
        connection.execute(sql).fetchall()
    finally:
        connection.execute(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT_S * 1000}")


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")  # another process may be migrating too
        if (version := _version(connection)) > len(MIGRATIONS):
            raise StorageError(phrase("a newer release of Footnote wrote it; upgrade to open it"))
        if 0 < version < len(MIGRATIONS):
            _back_up(path, path.with_name(f"footnote-format-{version}.backup"))
        elif version == 0:  # the earlier database is gone, so its copy must never expire
            for backup in path.parent.glob(BACKUPS):
                backup.rename(backup.with_suffix(f".kept-{int(time.time())}"))
        for migration in MIGRATIONS[version:]:
            # executescript would commit, and so give up the lock halfway.
            for statement in migration.read_text(encoding="utf-8").split(";\n"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _back_up(path: Path, backup: Path) -> None:
    """Copy the file through a connection of its own, which sees no half-made change."""
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(backup)) as copy:
        source.backup(copy)
