"""Reading, exporting and clearing the log of questions. `counting.py` writes it."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from services.common.locales import in_language, phrase
from services.common.text.words import words as words_of
from services.operations.counting import FAILURES, OUTCOMES, fold_question
from services.operations.names import describe_caller, visitor_names
from services.records import Turn
from services.spending.ledger import caller_label
from services.storage import Database

Selection = Literal["most_asked", "failed", "rated_badly", "all"]
_LOGGED = "question_log JOIN asked USING (id)"
_FIELDS = (
    "id, question_log.turn, at, caller, mode, question, is_follow_up, outcome, "
    "question_log.rating, comment"
)
_CONDITIONS = {
    "failed": f"outcome IN ({', '.join(map(repr, FAILURES))})",
    "rated_badly": "question_log.rating = 0",
    "all": "1",
}
_MATCHES = "(instr(folded, :words) OR instr(lower(comment), :words)) AND :caller IN ('', caller)"
_REFERS_BACK = re.compile(
    r"(?i)\b(?:it|its|they|them|their|s?he|him|his|her|that|those|these|this|there|same|else)\b"
    r"|^(?:and|but|or|so|(?:what|how) about)\b|[它他她这那该]|呢\W*$"
)
# With min(), SQLite takes the other columns from that row: one that is no follow-up, if any is.
_MOST_ASKED = f"""
    SELECT {_FIELDS}, times, people FROM {_LOGGED} JOIN (
        SELECT id, min(is_follow_up), count(*) AS times, count(DISTINCT caller) AS people
        FROM {_LOGGED} WHERE NOT is_repeat GROUP BY folded HAVING times > 1
        ORDER BY people DESC, times DESC LIMIT :limit
    ) USING (id) ORDER BY people DESC, times DESC
"""
_COLUMNS = {  # and their widths
    phrase("Time"): 20,
    phrase("Who"): 24,
    phrase("Question"): 70,
    phrase("Follow-up"): 10,
    phrase("Mode"): 10,
    phrase("Outcome"): 28,
    phrase("Rating"): 10,
    phrase("Comment"): 40,
}
RATINGS = {1: phrase("Rated good"), 0: phrase("Rated bad")}


@dataclass(frozen=True)
class LoggedQuestion:
    id: int
    turn: int | None
    at: float
    caller: str
    mode: str
    question: str
    is_follow_up: bool
    outcome: str
    rating: int | None
    comment: str
    times: int = 1  # these two are counted only among the most asked
    people: int = 1


class QuestionLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def count(
        self, selection: Literal["failed", "rated_badly", "all"], words: str = "", caller: str = ""
    ) -> int:
        sql = f"SELECT count(*) FROM {_LOGGED} WHERE {_CONDITIONS[selection]} AND {_MATCHES}"
        return self._db.query(sql, _parameters(words, caller))[0][0]

    def find(
        self, selection: Selection, limit: int = -1, words: str = "", caller: str = ""
    ) -> list[LoggedQuestion]:
        """Return the latest questions, or those that the most people asked more than once."""
        if selection == "most_asked":
            sql = _MOST_ASKED
        else:
            sql = (
                f"SELECT {_FIELDS} FROM {_LOGGED} WHERE {_CONDITIONS[selection]} AND {_MATCHES} "
                "ORDER BY question_log.id DESC LIMIT :limit"
            )
        rows = self._db.query(sql, _parameters(words, caller, limit))
        # The column says only that a question was not its conversation's first.
        return [
            replace(each, is_follow_up=each.is_follow_up and is_follow_up(self._db, each.turn))
            for each in (LoggedQuestion(**row) for row in rows)
        ]

    def callers(self) -> list[str]:
        """Return who has logged questions, those with the most first."""
        sql = f"SELECT caller FROM {_LOGGED} GROUP BY caller ORDER BY count(*) DESC"
        return [row["caller"] for row in self._db.query(sql)]

    def suggest_wording(self, follow_up: LoggedQuestion) -> str:
        """Return a follow-up's rewrite, or "" if that could reveal a turn that is not logged."""
        rows = self._db.query(
            "SELECT * FROM turns AS this WHERE id = ? AND NOT EXISTS ("
            "SELECT 1 FROM turns WHERE conversation = this.conversation AND id < this.id "
            "AND NOT EXISTS (SELECT 1 FROM question_log WHERE turn = turns.id))",
            (follow_up.turn,),
        )
        return suggest_wording(Turn.from_row(rows[0])) if rows else ""

    def clear(self) -> None:
        self._db.query("DELETE FROM question_log")

    def as_workbook(self, language: str, utc_offset: timedelta) -> bytes:
        """Return the whole log as xlsx, with its times on the reader's clock."""
        # Imported here, since openpyxl is slow to load and the page seldom needs it.
        from services.common.workbooks import Sheet, write_workbook

        names = visitor_names(self._db)

        def cells(logged: LoggedQuestion) -> tuple[object, ...]:
            time = datetime.fromtimestamp(int(logged.at), UTC) + utc_offset
            return (
                time.replace(tzinfo=None),
                in_language(describe_caller(caller_label(logged.caller), names), language),
                logged.question,
                in_language(phrase("Yes"), language) if logged.is_follow_up else None,
                logged.mode,
                in_language(OUTCOMES[logged.outcome], language),
                None if logged.rating is None else in_language(RATINGS[logged.rating], language),
                logged.comment or None,
            )

        title = in_language(phrase("Question log"), language)
        widths = {in_language(name, language): width for name, width in _COLUMNS.items()}
        return write_workbook(Sheet(title, widths, map(cells, self.find("all"))))


def is_follow_up(db: Database, turn_id: int | None) -> bool:
    """Tell whether a question needs the turns before it: its rewrite took words from them.

    Without a rewrite, its own words must tell.
    """
    rows = db.query(
        "SELECT other.* FROM turns AS other JOIN turns AS this USING (conversation) "
        "WHERE this.id = ? AND (other.id = this.id OR other.place < this.place "
        "AND NOT other.hidden) ORDER BY other.place DESC LIMIT 3",
        (turn_id,),
    )
    if len(rows) < 2:
        return False
    turn, *earlier = map(Turn.from_row, rows)
    own = set(words_of(turn.answer.question))
    seems_so = len(own) < 2 or bool(_REFERS_BACK.search(turn.answer.question))
    if not (rewrite := suggest_wording(turn)):
        return seems_so or (bool(turn.answer.sources) and not turn.answer.searches)
    said = " ".join(f"{each.answer.question} {each.answer.answer}" for each in earlier)
    # One word may be the year or the firm's name, which a rewrite adds to any question.
    return len((set(words_of(rewrite)) - own) & set(words_of(said))) > (0 if seems_so else 1)


def suggest_wording(follow_up: Turn) -> str:
    """Return a follow-up as it was rewritten for search, or "" if it was searched for as typed."""
    queries = [search.query for search in follow_up.answer.searches]
    return next((query for query in queries if query != follow_up.answer.question), "")


def _parameters(words: str, caller: str, limit: int = -1) -> Any:  # query is typed for sequences
    return {"words": fold_question(words), "caller": caller, "limit": limit}
