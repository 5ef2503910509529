"""What the chat adds to the evidence: the answers that visitors rated, and its use by day."""

from dataclasses import dataclass

from services.records import Turn
from services.storage import Database


@dataclass(frozen=True)
class Day:
    date: str
    questions: int
    visitors: int
    thumbs_up: int
    thumbs_down: int


def rated_turns(db: Database, limit: int = -1) -> list[Turn]:
    """Return the rated turns of all visitors, the latest first. Rating one shares it."""
    sql = "SELECT * FROM turns WHERE rating IS NOT NULL ORDER BY id DESC LIMIT ?"
    return [Turn.from_row(row) for row in db.query(sql, (limit,))]


def daily_use(db: Database) -> list[Day]:
    rows = db.query(
        "SELECT date(created_at, 'localtime') AS day, count(*), count(DISTINCT visitor), "
        "sum(rating IS 1), sum(rating IS 0) "
        "FROM turns JOIN conversations ON conversation = conversations.id "
        "GROUP BY day ORDER BY day"
    )
    return [Day(*row) for row in rows]
