"""What the chat adds to the evidence: the answers that visitors rated."""

import json

from services.checks.masking import mask_personal_data
from services.records import Record, Turn
from services.storage import Database
from services.validation.records import Variant


class Rating(Record):
    is_up: bool
    comment: str
    question: str  # empty unless there is a comment
    mode: str
    model: str | None  # the writer
    models: set[str]
    providers: set[str]
    prompts: dict[str, str]

    def is_of(self, variant: Variant) -> bool:
        """Tell whether the answer was made as this variant makes them."""
        if self.mode != variant.mode or variant.mode == "dify":  # a Dify app has its own settings
            return self.mode == variant.mode
        return (
            self.model == variant.model
            and (not variant.small_model or self.models <= {variant.model, variant.small_model})
            and self.providers <= {*variant.providers, variant.mode}
            and all(variant.prompts.get(name, "default") == v for name, v in self.prompts.items())
        )


def rated_turns(db: Database, limit: int = -1) -> list[Turn]:
    """Return everyone's rated turns, the latest first. A visitor shares a turn by rating it."""
    sql = (
        "SELECT * FROM turns WHERE rating IS NOT NULL AND NOT hidden AND NOT is_recording "
        "ORDER BY id DESC LIMIT ?"
    )
    return [Turn.from_row(row) for row in db.query(sql, (limit,))]


def current_ratings(db: Database) -> list[Rating]:
    """Return the latest first. A deleted conversation's rating counts, and its words are gone."""
    rows = db.query(
        "SELECT id, rating, comment, iif(comment = '', '', question), made_with FROM ratings "
        "UNION ALL SELECT 0, rating, '', '', made_with FROM asked "
        "WHERE made_with IS NOT NULL AND rating IS NOT NULL ORDER BY id DESC"
    )
    return [
        Rating(
            is_up=rating,
            comment=mask_personal_data(comment, own_words=comment),
            question=mask_personal_data(question, own_words=question),
            **json.loads(made_with),
        )
        for _, rating, comment, question, made_with in rows
    ]
