"""Cuts a stream of Markdown into pieces that can each be checked on their own.

A cut is made only where no later text could move it, so the pieces depend on the text alone and
not on the chunks that it came in.
"""

import re
from typing import NamedTuple

from services.checks.citations import CODE
from services.checks.formulas import FORMULA, UNFINISHED_FORMULA
from services.checks.masking import DASHES, LOOKAHEAD_CHARS

_LONG_WAIT_CHARS = 200
_CLOSER_OF = dict(zip("[(【［〔（", "])】］〕）", strict=True))
_CLOSERS = frozenset(_CLOSER_OF.values())
_MAY_BE_FENCE = re.compile(r"[ \t>]*(?:[-*+] *|\d+\.? *)?(?:```|~~~|[`~]{0,2}\Z)")
# Words that no check changes, so it does not matter how many of them make one piece.
_PLAIN_WORDS = re.compile(r"(?: *[A-Za-z]+[,.;:]?(?= )|[\u4e00-\u9fff，。、；：]+)+")
_UNFINISHED_WORD = re.compile(r" *[A-Za-z]*")
_TOKEN = re.compile(
    r" *[A-Za-z]+"
    rf"|(?P<long_number>\d(?:[ \xa0\u202f.{DASHES}-]?\d){{6,}})"
    r"|(?P<ticks>`+)(?!`)[^\n]*?(?<!`)(?P=ticks)(?!`)"
    rf"|{FORMULA}"
    rf"|(?P<unfinished>`[^\n]*\Z|{UNFINISHED_FORMULA})"
    r"| +|`+|[\s\S]"
)


class Piece(NamedTuple):
    text: str
    is_code: bool = False


class Cutter:
    """Gives fenced code line by line, and prose about word by word."""

    def __init__(self) -> None:
        self._last_char = "\n"
        self._fence = ""  # the line that opened the code block which the stream is in
        self._waiting: list[str] = []
        self._chars_until_look = 0

    def feed(self, chunk: str) -> list[Piece]:
        """Take the next chunk, and return the pieces that are now whole."""
        self._waiting.append(chunk)
        self._chars_until_look -= len(chunk)
        return self._cut() if self._chars_until_look <= 0 else []

    def finish(self) -> list[Piece]:
        """Return the remaining pieces. The last is the end of the text, and may be empty."""
        pieces = self._cut()
        return [*pieces, Piece("".join(self._waiting), is_code=bool(self._fence))]

    def _cut(self) -> list[Piece]:
        text = self._last_char + "".join(self._waiting)
        pieces, start = [], 1
        while piece := self._next_piece(text, start):
            pieces.append(piece)
            start += len(piece.text)
        self._last_char, rest = text[start - 1], text[start:]
        self._waiting = [rest]
        # A runaway line of dashes or digits never ends, so it is looked at less and less often.
        self._chars_until_look = len(rest) // 4 if len(rest) > _LONG_WAIT_CHARS else 0
        return pieces

    def _next_piece(self, text: str, start: int) -> Piece | None:
        if _UNFINISHED_WORD.fullmatch(text, start):
            return None
        if self._fence or (text[start - 1] == "\n" and _MAY_BE_FENCE.match(text, start)):
            line = text[start : text.find("\n", start) + 1]
            if not line:
                return None
            return Piece(line, is_code=self._follow_fence(line))
        if words := _PLAIN_WORDS.match(text, start):
            return Piece(words[0])
        end = _end_of_prose(text, start)
        return Piece(text[start:end]) if end else None

    def _follow_fence(self, line: str) -> bool:
        """Note a line that opens or closes a code block, and tell whether it is part of one."""
        code = CODE.match(self._fence + line)
        if not (code and code["fence"]):
            return False
        self._fence = "" if code["unclosed"] is None else self._fence or line
        return True


def _end_of_prose(text: str, start: int) -> int | None:
    """Return where the piece that starts here ends, or None if that cannot be told yet."""
    closers_due: list[str] = []
    earliest_end = start
    for token in _TOKEN.finditer(text, start):
        mark, end = token[0], token.end()
        if token.lastgroup == "unfinished":
            return None
        if mark == "\n":
            return end
        if token.lastgroup == "long_number":  # its unit tells an amount from a phone number
            earliest_end = end + LOOKAHEAD_CHARS
        if mark in _CLOSER_OF:
            closers_due.append(_CLOSER_OF[mark])
        elif closers_due:
            if mark == closers_due[-1]:
                closers_due.pop()
        elif end >= earliest_end and _ends_piece(mark[-1], text[end : end + 1]):
            return end
    return None


def _ends_piece(char: str, following: str) -> bool:
    if char.isspace() or char.isdigit() or char in _CLOSERS:
        return False  # what follows a number or a bracket says what it is
    return following == " " or not (char.isascii() or char in DASHES)
