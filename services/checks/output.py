"""Checks an answer while it streams: its citations, its links and personal data.

The stream is cut into pieces, and each is checked once and never changed after it is shown. A cut
is made only where no later text could move it, so the pieces do not depend on how the text arrives.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from services.checks import DASHES, LOOKAHEAD_CHARS, LOOKBACK_CHARS
from services.checks.citations import CODE, check_citations
from services.checks.formulas import FORMULA, UNFINISHED_FORMULA
from services.records import Source

# Most pieces hold nothing to check, and these patterns are much quicker than the checks.
_MAY_CITE = re.compile(r"\d.{0,100}[\])】］〕）]")
_MAY_LINK = re.compile(r"!\[|\]\(|://|www\.")
_MAY_BE_PERSONAL = re.compile(r"@|\d{3}")
_BROKEN_CITATION = re.compile(r" ?[\[【][\d, -]{0,8}\Z")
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


class _Piece(NamedTuple):
    text: str
    is_code: bool = False


class OutputFilter:
    def __init__(self, allow_hosts: Collection[str], *, checks_citations: bool) -> None:
        self.sources: Sequence[Source] = ()
        self.checks_citations = checks_citations
        self.has_masked = False
        self._allow_hosts = allow_hosts
        self._splitter = _Splitter()
        self._before = ""  # the last words shown on this line

    def feed(self, chunk: str) -> str:
        """Take the next chunk, and return the text that is now safe to show."""
        return "".join(map(self._show, self._splitter.feed(chunk)))

    def finish(self) -> str:
        """Return what was held back, and start afresh."""
        *pieces, last = self._splitter.finish()
        if self.checks_citations and not last.is_code:
            last = _Piece(_BROKEN_CITATION.sub("", last.text))
        text = "".join(map(self._show, [*pieces, last]))
        self._splitter, self._before = _Splitter(), ""
        return text

    def _show(self, piece: _Piece) -> str:
        text, is_prose = piece.text, not piece.is_code
        if is_prose and self.checks_citations and _MAY_CITE.search(text):
            text = self._check_citations(text)
        if is_prose and _MAY_LINK.search(text):
            text = self._check_links(text)
        if _MAY_BE_PERSONAL.search(text):
            text = self._mask(text)
        self._before = (self._before + text).rpartition("\n")[2][-LOOKBACK_CHARS:]
        return text

    def _check_citations(self, text: str) -> str:
        valid = {source.index for source in self.sources}
        texts = [source.content for source in self.sources]
        return check_citations(text, valid, before=self._before, texts=texts)

    def _check_links(self, text: str) -> str:
        from services.checks.links import disarm_links

        lead = "…" if self._before else ""  # so that " ~~~" in mid-line opens no code block
        urls = {source.url for source in self.sources}
        return disarm_links(lead + text, urls, self._allow_hosts)[len(lead) :]

    def _mask(self, text: str) -> str:
        from services.checks.masking import mask_personal_data

        masked = mask_personal_data(text, before=self._before)
        self.has_masked |= masked != text
        return masked


class _Splitter:
    """Gives fenced code line by line, and prose about word by word."""

    def __init__(self) -> None:
        self._last_char = "\n"
        self._fence = ""  # the line that opened the code block which the stream is in
        self._waiting: list[str] = []
        self._chars_until_scan = 0

    def feed(self, chunk: str) -> list[_Piece]:
        """Take the next chunk, and return the pieces that are now whole."""
        self._waiting.append(chunk)
        self._chars_until_scan -= len(chunk)
        return self._cut() if self._chars_until_scan <= 0 else []

    def finish(self) -> list[_Piece]:
        """Return the remaining pieces. The last is the end of the text, and may be empty."""
        pieces = self._cut()
        return [*pieces, _Piece("".join(self._waiting), is_code=bool(self._fence))]

    def _cut(self) -> list[_Piece]:
        text = self._last_char + "".join(self._waiting)
        pieces, start = [], 1
        while piece := self._next_piece(text, start):
            pieces.append(piece)
            start += len(piece.text)
        self._last_char, rest = text[start - 1], text[start:]
        self._waiting = [rest]
        # A runaway line of dashes or digits never ends, so it is scanned less and less often.
        self._chars_until_scan = len(rest) // 4 if len(rest) > _LONG_WAIT_CHARS else 0
        return pieces

    def _next_piece(self, text: str, start: int) -> _Piece | None:
        if _UNFINISHED_WORD.fullmatch(text, start):
            return None
        if self._fence or (text[start - 1] == "\n" and _MAY_BE_FENCE.match(text, start)):
            line = text[start : text.find("\n", start) + 1]
            if not line:
                return None
            return _Piece(line, is_code=self._follow_fence(line))
        if words := _PLAIN_WORDS.match(text, start):
            return _Piece(words[0])
        end = _end_of_prose(text, start)
        return _Piece(text[start:end]) if end else None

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
