"""Keeps a model's inline reasoning, and tool calls that it wrote as text, out of its reply."""

import codecs
import re

from services.llm.written_calls import CALL_OPENERS, no_tool_calling, without_calls
from services.records import Text

_OPENING = re.compile(r"\s*<(think|thinking)>")
_CLOSING = re.compile(r"</(?<!`</)(?:think|thinking)>")
_TAGS = ("<think>", "<thinking>", "</think>", "</thinking>", *CALL_OPENERS)
_LONGEST_TAG_CHARS = max(map(len, _TAGS))


class ReasoningFilter:
    """Drops `<think>…</think>`, even if a tag is split over chunks or the opener is missing."""

    def __init__(self) -> None:
        self.text = ""
        self._raw = ""
        self._may_hold_call = False
        self._joiner = codecs.getincrementaldecoder("utf-16-le")("replace")  # of a split emoji

    def feed(self, chunk: str, *, is_last: bool = False) -> list[Text]:
        """Return the new text. Raises FootnoteError if a call was all that the reply held."""
        self._raw += self._joiner.decode(chunk.encode("utf-16-le", "surrogatepass"), is_last)
        while ">" in chunk and (closing := _CLOSING.search(self._raw)):
            if not _OPENING.match(self._raw) and "<think" in self._raw[: closing.start()]:
                break  # the answer speaks of these tags
            self._raw = self._raw[closing.end() :]
        visible = "" if _OPENING.match(self._raw) else self._raw.lstrip()
        newest = self._raw[-len(chunk) - _LONGEST_TAG_CHARS :]
        self._may_hold_call |= any(opener in newest for opener in CALL_OPENERS)
        if self._may_hold_call and visible:
            visible = without_calls(visible)
            if is_last and not visible:
                raise no_tool_calling()
        if not is_last:
            visible = _without_unfinished_tag(visible)
        shown, self.text = self.text, visible
        if not visible.startswith(shown):
            return [Text(text=visible, restart=True)]
        return [Text(text=visible[len(shown) :])] if visible != shown else []


def _without_unfinished_tag(text: str) -> str:
    start = max(text.rfind(mark, -_LONGEST_TAG_CHARS) for mark in "<[")
    is_unfinished = start >= 0 and any(tag.startswith(text[start:]) for tag in _TAGS)
    return text[:start] if is_unfinished else text
