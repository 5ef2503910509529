"""Stored conversations. Whatever reads or changes one checks whose it is."""

import math

from services.answering.context import HISTORY_TURNS, History
from services.records import Answer, Turn, now
from services.storage import Database

_TITLE_CHARS = 80
_OWNED = "conversation IN (SELECT id FROM conversations WHERE visitor = ?)"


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
    ) -> list[Turn]:
        """Return the last turns of a conversation, the oldest first."""
        rows = self._db.query(
            f"SELECT * FROM turns WHERE conversation = ? AND {_OWNED} AND NOT hidden AND id < ? "
            "ORDER BY id DESC LIMIT ?",
            (conversation, visitor, before or math.inf, limit),
        )
        return [Turn.from_row(row) for row in reversed(rows)]

    def history(self, visitor: str, conversation: str, *, before: int | None = None) -> History:
        """Return what a mode knows of the conversation now, or knew before one of its turns."""
        turns = self.turns(visitor, conversation, HISTORY_TURNS, before=before)
        sql = "SELECT summary FROM conversations WHERE id = ? AND visitor = ?"
        summary = "".join(row["summary"] for row in self._db.query(sql, (conversation, visitor)))
        return History([turn.answer for turn in turns], summary)

    def queries(self, visitor: str, conversation: str) -> list[str]:
        """Return all that was searched for in a conversation, regenerated turns included."""
        sql = (
            "SELECT json_extract(value, '$.query') FROM turns, json_each(record, '$.searches') "
            f"WHERE conversation = ? AND {_OWNED}"
        )
        return [row[0] for row in self._db.query(sql, (conversation, visitor))]

    def add_turn(
        self, visitor: str, conversation: str, answer: Answer, *, instead_of: int | None = None
    ) -> int:
        title, time = " ".join(answer.question.split())[:_TITLE_CHARS], now().isoformat()
        with self._db.transaction() as db:
            db.execute(
                "INSERT INTO conversations (id, visitor, title, updated_at) VALUES (?, ?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at",
                (conversation, visitor, title, time),
            )
            db.execute(
                f"UPDATE turns SET hidden = 1 WHERE id = ? AND {_OWNED}", (instead_of, visitor)
            )
            return db.execute(
                "INSERT INTO turns (conversation, created_at, record) VALUES (?, ?, ?) "
                "RETURNING id",
                (conversation, time, answer.model_dump_json()),
            ).fetchall()[0]["id"]

    def save_answer(self, visitor: str, turn_id: int, answer: Answer) -> None:
        sql = f"UPDATE turns SET record = ? WHERE id = ? AND {_OWNED}"
        self._db.query(sql, (answer.model_dump_json(), turn_id, visitor))

    def rate(self, visitor: str, turn_id: int, rating: int | None, comment: str) -> None:
        sql = f"UPDATE turns SET rating = ?, comment = ? WHERE id = ? AND {_OWNED}"
        self._db.query(sql, (rating, comment, turn_id, visitor))

    def delete(self, visitor: str, conversation: str) -> None:
        sql = "DELETE FROM conversations WHERE id = ? AND visitor = ?"
        self._db.query(sql, (conversation, visitor))
