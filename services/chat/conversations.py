"""Stored conversations and their files. Each read or change checks the owner."""

import json
import math
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from threading import Event
from urllib.parse import quote

from pydantic import InstanceOf

from services.answering.context import ATTACHMENT
from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.reading.files import read_document
from services.records import Answer, Source, Turn, now
from services.setup.uploads import safe_name
from services.storage import Database

_TITLE_CHARS = 80
OWNED = "conversation IN (SELECT id FROM conversations WHERE visitor = ?)"
_SHOWN_TURNS = f"""
    SELECT *, (
        SELECT json_group_array(id) FROM turns AS version
        WHERE version.conversation = turns.conversation AND version.place = turns.place
            AND (version.id = turns.id OR json_extract(version.record, '$.answer') != '')
    ) AS versions, (
        SELECT max(id) FROM turns AS version
        WHERE version.conversation = turns.conversation AND version.place = turns.place
    ) AS newest
    FROM turns WHERE conversation = ? AND {OWNED} AND NOT hidden AND place < ?
    ORDER BY place DESC LIMIT ?
"""
MAX_ATTACHMENTS = 5


class ShownTurn(Turn):
    """The version of an answer that its conversation shows."""

    place: int
    versions: tuple[int, ...]  # the ids of those that have any text, the oldest first
    newest: int  # the id of the last try, whatever came of it
    suggestions: tuple[str, ...]
    is_recording: bool
    suggested: InstanceOf[Event] | None = None  # to wait for, while suggestions are on their way


class Conversations:
    def __init__(self, db: Database) -> None:
        self._db = db

    def titles(self, visitor: str, limit: int) -> dict[str, str]:
        """Return the visitor's conversations by id, the latest first."""
        sql = (
            "SELECT id, title FROM conversations WHERE visitor = ? ORDER BY updated_at DESC LIMIT ?"
        )
        return {row["id"]: row["title"] for row in self._db.query(sql, (visitor, limit))}

    def is_taken(self, visitor: str, conversation: str) -> bool:
        """Tell whether this id belongs to someone else."""
        sql = "SELECT 1 FROM conversations WHERE id = ? AND visitor != ?"
        return bool(self._db.query(sql, (conversation, visitor)))

    def turns(
        self, visitor: str, conversation: str, limit: int, *, before: int | None = None
    ) -> list[ShownTurn]:
        """Return the last turns of a conversation, or those before a place, the oldest first."""
        rows = self._db.query(_SHOWN_TURNS, (conversation, visitor, before or math.inf, limit))
        return [_shown_turn(row) for row in reversed(rows)]

    def answer(self, visitor: str, turn_id: int) -> Answer | None:
        rows = self._db.query(
            f"SELECT record FROM turns WHERE id = ? AND {OWNED}", (turn_id, visitor)
        )
        return Answer.model_validate_json(rows[0]["record"]) if rows else None

    def summary(self, visitor: str, conversation: str) -> str:
        sql = "SELECT summary FROM conversations WHERE id = ? AND visitor = ?"
        return "".join(row["summary"] for row in self._db.query(sql, (conversation, visitor)))

    def queries(self, visitor: str, conversation: str) -> list[str]:
        """Return all that was searched for in a conversation, in every version."""
        sql = (
            "SELECT json_extract(value, '$.query') FROM turns, json_each(record, '$.searches') "
            f"WHERE conversation = ? AND {OWNED} AND NOT is_recording"
        )
        return [row[0] for row in self._db.query(sql, (conversation, visitor))]

    def add_turn(
        self,
        visitor: str,
        conversation: str,
        answer: Answer,
        *,
        place: int | None = None,
        is_recording: bool = False,
    ) -> int:
        """Add a turn at the end. With a `place`, add a version there, hidden until it is shown."""
        with self._db.transaction() as db:
            touch_conversation(db, visitor, conversation, answer.question)
            record, time = answer.model_dump_json(), now().isoformat()
            [[turn_id]] = db.execute(
                "INSERT INTO turns (conversation, created_at, record, hidden, is_recording) "
                "VALUES (?, ?, ?, ?, ?) RETURNING id",
                (conversation, time, record, place is not None, is_recording),
            ).fetchall()
            db.execute("UPDATE turns SET place = ? WHERE id = ?", (place or turn_id, turn_id))
        return turn_id

    def show_version(self, visitor: str, turn_id: int) -> None:
        """Show this version in place of the others. Only its rating then counts."""
        with self._db.transaction() as db:
            sql = f"SELECT conversation, place FROM turns WHERE id = ? AND hidden AND {OWNED}"
            for conversation, place in db.execute(sql, (turn_id, visitor)).fetchall():
                db.execute(
                    "UPDATE turns SET hidden = 1, shelved_rating = rating, rating = NULL "
                    "WHERE conversation = ? AND place = ? AND NOT hidden",
                    (conversation, place),
                )
                db.execute(
                    "UPDATE turns SET hidden = 0, rating = shelved_rating WHERE id = ?", (turn_id,)
                )

    def amend(self, visitor: str, turn_id: int, change: Callable[[Answer], Answer]) -> None:
        """Change a stored answer. Changes that are made at the same time all take effect."""
        with self._db.transaction() as db:
            sql = f"SELECT record FROM turns WHERE id = ? AND {OWNED}"
            for [record] in db.execute(sql, (turn_id, visitor)).fetchall():
                changed = change(Answer.model_validate_json(record)).model_dump_json()
                db.execute("UPDATE turns SET record = ? WHERE id = ?", (changed, turn_id))

    def suggest(self, visitor: str, turn_id: int, questions: Sequence[str]) -> None:
        sql = f"UPDATE turns SET suggestions = ? WHERE id = ? AND {OWNED}"
        self._db.query(sql, (json.dumps(list(questions)), turn_id, visitor))

    def rate(self, visitor: str, turn_id: int, rating: int | None, comment: str) -> None:
        sql = (
            "UPDATE turns SET rating = ?, comment = ? "
            f"WHERE id = ? AND NOT hidden AND NOT is_recording AND {OWNED}"
        )
        self._db.query(sql, (rating, comment, turn_id, visitor))

    def delete(self, visitor: str, conversation: str) -> None:
        sql = "DELETE FROM conversations WHERE id = ? AND visitor = ?"
        self._db.query(sql, (conversation, visitor))


def touch_conversation(db: sqlite3.Connection, visitor: str, conversation: str, title: str) -> None:
    """Start a conversation, or move it to the top. Its first question is its lasting title."""
    db.execute(
        "INSERT INTO conversations (id, visitor, title, updated_at) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at, title = iif("
        "EXISTS (SELECT 1 FROM turns WHERE conversation = excluded.id), title, excluded.title)",
        (conversation, visitor, " ".join(title.split())[:_TITLE_CHARS], now().isoformat()),
    )


# A page reads its turns again at each click, and a record can have 100 KB.
_parse = lru_cache(maxsize=64)(Answer.model_validate_json)


def _shown_turn(row: sqlite3.Row) -> ShownTurn:
    return ShownTurn(
        id=row["id"],
        answer=_parse(row["record"]),
        rating=row["rating"],
        comment=row["comment"],
        place=row["place"],
        versions=tuple(sorted(json.loads(row["versions"]))),
        newest=row["newest"],
        suggestions=json.loads(row["suggestions"]),
        is_recording=row["is_recording"],
    )


class Attachments:
    def __init__(self, db: Database, visitor: str, conversation: str) -> None:
        self._db, self._visitor, self._conversation = db, visitor, conversation

    def names(self) -> list[str]:
        sql = f"SELECT name FROM attachments WHERE conversation = ? AND {OWNED} ORDER BY rowid"
        return [row[0] for row in self._db.query_or_nothing(sql, self._conversation, self._visitor)]

    def sources(self) -> tuple[Source, ...]:
        sql = f"SELECT * FROM attachments WHERE conversation = ? AND {OWNED} ORDER BY rowid"
        return tuple(
            Source(
                title=row["name"],
                url=f"attachment:{quote(row['name'])}",
                content=row["text"],
                provider=ATTACHMENT,
                origin="primary",
            )
            for row in self._db.query(sql, (self._conversation, self._visitor))
        )

    def add(self, files: Iterable[tuple[str, bytes]]) -> list[FootnoteError]:
        """Keep each readable file, given by name and content. Return why the others were not."""
        refusals = []
        for name, body in files:
            try:
                self._add(safe_name(name), body)
            except FootnoteError as error:
                refusals.append(error)
        return refusals

    def remove(self, name: str) -> None:
        sql = f"DELETE FROM attachments WHERE conversation = ? AND name = ? AND {OWNED}"
        self._db.query(sql, (self._conversation, name, self._visitor))

    def _add(self, name: str, body: bytes) -> None:
        """A file that is sent again under its name replaces the earlier one."""
        if len({*self.names(), name}) > MAX_ATTACHMENTS:
            raise UsageError(
                phrase(
                    "{name} was not attached: a conversation holds {count} files at most. Remove "
                    "one, or start a new conversation.",
                    name=name,
                    count=MAX_ATTACHMENTS,
                )
            )
        text = read_document(name, body).text
        with self._db.transaction() as db:
            touch_conversation(db, self._visitor, self._conversation, name)
            db.execute(
                "REPLACE INTO attachments VALUES (?, ?, ?)", (self._conversation, name, text)
            )
