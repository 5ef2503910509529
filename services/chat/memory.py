"""Memory beyond the recent turns: a conversation's summary, and a visitor's topics.

Both are made from the visitor's own questions alone, so no page can write to them.
"""

import re

from services.answering.context import HISTORY_TURNS, RunContext
from services.chat.conversations import OWNED
from services.checks.masking import mask_personal_data
from services.common.text.words import BM25, Chunk, words
from services.llm.messages import Message, build_messages
from services.records import Answer
from services.storage import Database

SUMMARY_CHARS = 200
_TOPIC_CHARS = 200
_MAX_TOPICS = 200
_RECALLED_TOPICS = 3
_TOPICS_TITLE = "Topics that this user asked about in other conversations:"  # as the rewrite has it


def update_summary(db: Database, conversation: str, ctx: RunContext) -> None:
    """Fold the newer questions into the summary, once enough of them have gathered."""
    sql = (
        "SELECT summary, summarised_turns FROM conversations WHERE id = ? AND summarised_turns + ? "
        "<= (SELECT count(*) FROM turns WHERE conversation = conversations.id AND NOT hidden)"
    )
    for summary, summarised in db.query(sql, (conversation, HISTORY_TURNS)):
        rows = db.query(
            "SELECT json_extract(record, '$.question') FROM turns "
            "WHERE conversation = ? AND NOT hidden ORDER BY place LIMIT ? OFFSET ?",
            (conversation, HISTORY_TURNS, summarised),
        )
        if not (rows and ctx.small_model):
            return
        questions = "\n".join(f"- {row[0][:400]}" for row in rows)
        messages = build_messages(
            ctx.prompt("summary", max_chars=SUMMARY_CHARS),
            f"Notes so far: {summary}\n\nNewer questions:\n{questions}",
        )
        if notes := ctx.complete("summary", messages, small=True, max_tokens=1000).text:
            db.query(
                "UPDATE conversations SET summary = ?, summarised_turns = ? WHERE id = ?",
                (notes[:SUMMARY_CHARS], summarised + len(rows), conversation),
            )


def without_topics(answer: Answer) -> Answer:
    """Leave the recalled topics out of the record of requests, or they would outlast the memory."""

    def cleared(message: Message) -> Message:
        if _TOPICS_TITLE not in (content := message.get("content") or ""):
            return message
        left_out = f"{_TOPICS_TITLE}\n(sent, but not stored)\n"
        return message | {"content": re.sub(f"{_TOPICS_TITLE}\n(.+\n)+", left_out, content)}

    calls = (call.replace(messages=tuple(map(cleared, call.messages))) for call in answer.calls)
    return answer.replace(calls=tuple(calls))


class Topics:
    """One visitor's long-term memory. It is off until they turn it on."""

    def __init__(self, db: Database, visitor: str) -> None:
        self._db, self._visitor = db, visitor

    @property
    def is_on(self) -> bool:
        sql = "SELECT 1 FROM visitors WHERE id = ? AND remembers"
        return bool(self._db.query(sql, (self._visitor,)))

    def switch(self, on: bool) -> None:
        self._db.query(
            "INSERT INTO visitors (id, remembers) VALUES (?, ?) "
            "ON CONFLICT (id) DO UPDATE SET remembers = excluded.remembers",
            (self._visitor, on),
        )

    def all(self) -> list[str]:
        sql = "SELECT text FROM topics WHERE visitor = ? ORDER BY rowid DESC"
        return [row["text"] for row in self._db.query(sql, (self._visitor,))]

    def clear(self) -> None:
        """Also clear the requests that were stored before they left the topics out."""
        with self._db.transaction() as db:
            db.execute("DELETE FROM topics WHERE visitor = ?", (self._visitor,))
            sql = f"SELECT id, record FROM turns WHERE {OWNED} AND instr(record, ?)"
            for turn, record in db.execute(sql, (self._visitor, _TOPICS_TITLE)).fetchall():
                cleared = without_topics(Answer.model_validate_json(record)).model_dump_json()
                db.execute("UPDATE turns SET record = ? WHERE id = ?", (cleared, turn))

    def remember(self, conversation: str, question: str) -> None:
        if not self.is_on:
            return
        text = mask_personal_data(" ".join(question.split()))[:_TOPIC_CHARS]
        with self._db.transaction() as db:
            sql = "REPLACE INTO topics (visitor, conversation, text, vector) VALUES (?, ?, ?, '')"
            db.execute(sql, (self._visitor, conversation, text))
            db.execute(
                "DELETE FROM topics WHERE rowid IN (SELECT rowid FROM topics WHERE visitor = ? "
                "ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (self._visitor, _MAX_TOPICS),
            )

    def recall(self, conversation: str, question: str) -> list[str]:
        """Return the topics of other conversations nearest to a question; on a tie, the latest."""
        if not self.is_on:
            return []
        sql = "SELECT text FROM topics WHERE visitor = ? AND conversation != ? ORDER BY rowid DESC"
        rows = self._db.query(sql, (self._visitor, conversation))
        topics = {text: Chunk.of(words(text)) for [text] in rows}
        bm25 = BM25(list(topics.values()))
        query = bm25.weigh(words(question))
        return sorted(topics, key=lambda text: -bm25.score(query, topics[text]))[:_RECALLED_TOPICS]
