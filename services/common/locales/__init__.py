"""The code speaks English. `zh.po`, a gettext catalogue, holds the Chinese of every phrase."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import polib

CATALOGUE = Path(__file__).parent / "zh.po"


class Phrase(NamedTuple):
    """Words for a person, in both languages, since a record outlives its reader's choice."""

    text: str
    text_zh: str

    @classmethod
    def as_is(cls, text: str) -> "Phrase":
        """Return a name, or text from outside, which no catalogue knows."""
        return cls(text, text)

    def fill(self, **values: object) -> "Phrase":
        """Fill in the `{names}`. A value that is bilingual follows the language."""
        return Phrase(
            self.text.format_map({n: getattr(v, "text", v) for n, v in values.items()}),
            self.text_zh.format_map({n: getattr(v, "text_zh", v) for n, v in values.items()}),
        )


class Bilingual(Protocol):
    """A phrase, an error, a notice or a step."""

    @property
    def text(self) -> str: ...
    @property
    def text_zh(self) -> str: ...


def phrase(english: str, /, **values: object) -> Phrase:
    """Translate a literal, and fill it in if values are given."""
    translated = Phrase(english, _translations().get(english, english))
    return translated.fill(**values) if values else translated


def in_language(words: Bilingual, language: str | None) -> str:
    return words.text_zh if language == "zh" else words.text


def sentences(*parts: Bilingual) -> Phrase:
    """Join sentences, which in Chinese takes no space."""
    return Phrase(" ".join(p.text for p in parts), "".join(p.text_zh for p in parts))


@cache
def _translations() -> dict[str, str]:
    entries = polib.pofile(str(CATALOGUE), encoding="utf-8")
    return {entry.msgid: entry.msgstr for entry in entries.translated_entries()}
