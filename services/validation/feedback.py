"""What the chat adds to the evidence: the answers that visitors rated, and its use by day."""

from services.records import Record, Turn
from services.storage import Database


class Day(Record):
    date: str
    questions: int
    visitors: int
    thumbs_up: int
    thumbs_down: int


class Rating(Record):
    mode: str
    is_up: bool
    comment: str
    question: str  # kept only beside a comment


class Feedback(Record):
    ratings: tuple[Rating, ...] = ()  # the latest first
    days: tuple[Day, ...] = ()


def rated_turns(db: Database, limit: int = -1) -> list[Turn]:
    """Return the rated turns of all visitors, the latest first. Rating one shares it."""
    sql = "SELECT * FROM turns WHERE rating IS NOT NULL ORDER BY id DESC LIMIT ?"
    return [Turn.from_row(row) for row in db.query(sql, (limit,))]


def is_follow_up(db: Database, turn: Turn) -> bool:
    """Tell whether a question may lean on earlier ones, which its visitor has not shared."""
    sql = (
        "SELECT 1 FROM turns AS earlier JOIN turns AS this USING (conversation) "
        "WHERE this.id = ? AND earlier.id < this.id AND NOT earlier.hidden LIMIT 1"
    )
    return bool(db.query(sql, (turn.id,)))


def daily_use(db: Database) -> list[Day]:
    rows = db.query(
        "SELECT date(created_at, 'localtime') AS date, count(*) AS questions, "
        "count(DISTINCT visitor) AS visitors, "
        "sum(rating IS 1) AS thumbs_up, sum(rating IS 0) AS thumbs_down "
        "FROM turns JOIN conversations ON conversation = conversations.id "
        "GROUP BY 1 ORDER BY 1"
    )
    return [Day(**row) for row in rows]


def current_feedback(db: Database) -> Feedback:
    ratings = (
        Rating(
            mode=turn.answer.mode,
            is_up=bool(turn.rating),
            comment=turn.comment,
            question=turn.answer.question if turn.comment else "",
        )
        for turn in rated_turns(db)
    )
    return Feedback(ratings=tuple(ratings), days=tuple(daily_use(db)))
