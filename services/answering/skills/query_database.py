"""Runs read-only SQL on the SQLite file in FOOTNOTE_SQL_DATABASE."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from sqlite3 import SQLITE_FUNCTION, SQLITE_READ, SQLITE_RECURSIVE, SQLITE_SELECT
from urllib.parse import quote

from pydantic import BaseModel

from services.answering.skills.skill import Found, Refusal, Skill, Work
from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.common.threads.stopping import Stop
from services.reading.ranking import PAGE_CHARS
from services.records import Source, Step, now

MAX_QUERIES = 8
TIMEOUT_S = 5
_MAX_VALUE_BYTES = 1_000_000
_READING = (SQLITE_SELECT, SQLITE_READ, SQLITE_FUNCTION, SQLITE_RECURSIVE)
_HARMLESS_PRAGMAS = ("table_info", "table_list", "foreign_key_list", "data_version")
_MORE_ROWS = "\n(More rows follow. Select less, or aggregate.)"


class Arguments(BaseModel):
    sql: str


def run(arguments: Arguments, work: Work, chars: int) -> Found:
    path, sql = Path(work.ctx.settings.sql_database or ""), arguments.sql
    yield Step.of(phrase("Querying the database"), detail=sql)
    with closing(_open(path)) as db, Stop(work.ctx.stop, TIMEOUT_S) as stop:
        db.set_progress_handler(lambda: stop.is_over, 100)
        try:
            text = _as_table(db.execute(sql), min(chars, PAGE_CHARS) - len(_MORE_ROWS))
        except (sqlite3.Error, ValueError) as error:
            raise Refusal(
                f"SQLite: {error}. Send one SELECT that ends within {TIMEOUT_S} s."
            ) from None
    url = f"database:{quote(path.name)}?{quote(sql)}"
    return [
        Source(
            title=sql,
            url=url,
            content=text,
            provider="database",
            origin="primary",
            retrieved_at=now(),
        )
    ]


def _open(path: Path) -> sqlite3.Connection:
    db = None
    try:
        db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        db.execute("SELECT 1 FROM sqlite_master")
    except sqlite3.Error:
        if db:
            db.close()
        raise FootnoteError(
            phrase("FOOTNOTE_SQL_DATABASE is not a SQLite file that can be read."),
            code="sql_database",
        ) from None
    db.text_factory = lambda data: data.decode("utf-8", "replace")
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    db.set_authorizer(_authorize)  # a read-only connection could still ATTACH or VACUUM INTO
    return db


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    is_harmless = action == sqlite3.SQLITE_PRAGMA and name in _HARMLESS_PRAGMAS
    # SQLite asks for this when it opens a virtual table, and writes nothing.
    is_harmless |= (action, name) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    return sqlite3.SQLITE_OK if action in _READING or is_harmless else sqlite3.SQLITE_DENY


def _as_table(cursor: sqlite3.Cursor, chars: int) -> str:
    """Return the column names, then as many whole rows as fit."""
    text = " | ".join(column[0] for column in cursor.description or ())[:chars]
    for count, row in enumerate(cursor):
        line = "\n" + " | ".join(
            json.dumps(v, ensure_ascii=False, default=lambda _: "(binary)") for v in row
        )
        if len(text) + len(line) > chars:
            return (text if count else f"{(text + line)[: chars - 1]}…") + _MORE_ROWS
        text += line
    return text if "\n" in text else f"{text}\n(No rows.)"


SKILL = Skill(
    "query_database", Arguments, run, MAX_QUERIES, "private", is_on=lambda s: bool(s.sql_database)
)
