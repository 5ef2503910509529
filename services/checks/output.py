"""Checks an answer while it streams: its citations, its links and personal data.

Text is held back only while its end could still change how it reads, so the result is the same
however the stream is cut into chunks.
"""

import re
from collections.abc import Collection, Sequence

from services.checks.citations import CODE, check_citations
from services.checks.links import disarm_links
from services.checks.masking import DASHES, LOOKAHEAD_CHARS, mask_personal_data
from services.records import Source

_LONG_NUMBER = re.compile(rf"\d(?:[\s.){DASHES}-]{{0,2}}\d){{8,}}")
_FENCE = re.compile(r"[ \t>]*(?:[-*+] +|\d+\. +)?(?:```|~~~)")
_LOOKBACK_CHARS = 60
_LONG_HOLD_CHARS = 200
_CLOSER_OF = dict(zip("[(【［〔（", "])】］〕）", strict=True))


class OutputFilter:
    def __init__(self, allow_hosts: Collection[str], *, checks_citations: bool) -> None:
        self.sources: Sequence[Source] = ()
        self.has_masked = False
        self._allow_hosts = allow_hosts
        self.checks_citations = checks_citations
        self._start("")

    def _start(self, raw: str) -> None:
        self._raw = raw  # the end of this line, after the first line of an open code fence
        self._cuts = [0]  # the places up to which it has been shown
        self._shown = 0  # the length of that part once filtered
        self._next_look = 0

    def feed(self, chunk: str) -> str:
        """Take the next chunk, and return the text that is now safe to show."""
        self._raw += chunk
        line_start, text = self._raw.rfind("\n") + 1, ""
        if line_start > self._cuts[-1]:
            text = self._show(line_start)
            codes = CODE.finditer(self._raw[:line_start])
            fence = "".join(c[0].partition("\n")[0] + "\n" for c in codes if c["unclosed"])
            self._start(fence + self._raw[line_start:])
            self._show(line_start := len(fence))
        held = self._raw[self._cuts[-1] :]
        if len(held) < self._next_look or _FENCE.match(self._raw, line_start):
            return text
        if settled := _settled_length(held):
            text += self._show(self._cuts[-1] + settled)
        # A runaway line of dashes or digits never settles, so it is looked at less and less often.
        self._next_look = 0 if settled or len(held) < _LONG_HOLD_CHARS else len(held) * 5 // 4
        if not line_start:
            self._forget_far_text()
        return text

    def finish(self) -> str:
        """Return what was held back, and start afresh."""
        if self.checks_citations:  # a stream that broke off in a citation leaves its opening
            self._raw = re.sub(r" ?[\[【][\d, -]{0,8}\Z", "", self._raw)
        text = self._show(len(self._raw))
        self._start("")
        return text

    def _show(self, end: int) -> str:
        checked = self._check(self._raw[:end])
        text = mask_personal_data(checked)
        self.has_masked |= text[self._shown :] != checked[self._shown :]
        new, self._shown = text[self._shown :], max(self._shown, len(text))
        self._cuts.append(end)
        return new

    def _forget_far_text(self) -> None:
        """Keep a long line from being filtered over and over. A filter looks back only so far."""
        if self._cuts[-1] > 2 * _LOOKBACK_CHARS:
            far = max(cut for cut in self._cuts if cut <= self._cuts[-1] - _LOOKBACK_CHARS)
            if far > 1:  # the mark keeps the rest from passing for the start of a line
                self._raw = "…" + self._raw[far:]
                self._cuts = [cut - far + 1 for cut in self._cuts if cut >= far]
                self._shown = len(mask_personal_data(self._check(self._raw[: self._cuts[-1]])))

    def _check(self, raw: str) -> str:
        if self.checks_citations:
            raw = check_citations(raw, {source.index for source in self.sources})
        return disarm_links(raw, {source.url for source in self.sources}, self._allow_hosts)


def _settled_length(line: str) -> int:
    """Return how much of the rest of an unfinished line no later text can change."""
    prose = CODE.sub(lambda code: "x" * len(code[0]), line)
    unit_gaps = [(n.start(), n.end() + LOOKAHEAD_CHARS) for n in _LONG_NUMBER.finditer(prose)]
    settled, unclosed = 0, []
    for position, char in enumerate(prose):
        if char == "`":
            break
        if char in _CLOSER_OF:
            unclosed.append(_CLOSER_OF[char])
        elif unclosed[-1:] == [char]:
            unclosed.pop()
        end, after = position + 1, prose[position + 1 : position + 2]
        if unclosed or char.isspace() or any(start < end < stop for start, stop in unit_gaps):
            continue
        if char.isdigit() or char in _CLOSER_OF.values():  # either may go on after a space
            ends_word = bool(re.match(r" +[^\W\d]", prose[end : end + 8]))
        else:
            ends_word = after == " " or not (char.isascii() or char in DASHES)
        if ends_word:
            settled = end
    return settled
