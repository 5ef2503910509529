"""The names that visitors give, and what to call everyone else who asks or pays."""

from services.errors import UsageError
from services.locales import phrase
from services.storage import Database
from services.text import well_formed

MAX_NAME_CHARS = 40


def name_of(db: Database, visitor: str) -> str:
    rows = db.query_or_nothing("SELECT name FROM visitor_names WHERE visitor = ?", visitor)
    return rows[0]["name"] if rows else ""


def save_name(db: Database, visitor: str, name: str) -> None:
    """Store a visitor's name. A blank one removes it."""
    name = " ".join(well_formed(name).split())
    if len(name) > MAX_NAME_CHARS:
        raise UsageError(
            phrase("A name may have {count} characters at most.", count=MAX_NAME_CHARS)
        )
    if name:
        db.query("REPLACE INTO visitor_names VALUES (?, ?)", (visitor, name))
    else:
        db.query("DELETE FROM visitor_names WHERE visitor = ?", (visitor,))
