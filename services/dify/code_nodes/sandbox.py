"""What Dify's sandbox lacks, from the standard library of Python 3.10.

In a code node, each name of `__all__` takes the place of Footnote's own.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any, Self

__all__ = ["UTC", "Record", "_stemmer", "iso_date"]

UTC = timezone.utc  # noqa: UP017
# How Bocha, Tavily and SerpApi write a day.
_DAYS = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    r"\d{1,2} [A-Za-z]{3} \d{4}": "%d %b %Y",
    r"[A-Za-z]{3} \d{1,2}, \d{4}": "%b %d, %Y",
    r"\d{4}年\d{1,2}月\d{1,2}日": "%Y年%m月%d日",
}


class Record:
    """Pydantic's model, without the validation."""

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        fields = ((name, getattr(self, name)) for name in dir(self) if not name.startswith("_"))
        return (field for field in fields if not callable(field[1]))

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)


class _EndingStemmer:
    """Takes off the commonest English endings, in the place of PyStemmer."""

    def stemWord(self, word: str) -> str:
        word = re.sub(r"(?<=\w\w)ie[sd]$", "y", word)
        word = re.sub(r"(?<=\w\w[^su])s$", "", word)
        word = re.sub(r"(?<=\w{3})(?:ing|ed|ly)$|(?<=\w{3}[st])ion$|(?<=\w{3})e$", "", word)
        return re.sub(r"([b-df-hj-np-tv-z])\1$", r"\1", word)


_stemmer = _EndingStemmer()


def iso_date(text: str) -> str | None:
    for pattern, form in _DAYS.items():
        if day := re.search(pattern, text):
            with suppress(ValueError):
                return datetime.strptime(day[0], form).replace(tzinfo=UTC).date().isoformat()
    return None
