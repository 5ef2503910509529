"""Keeps a model's inline reasoning, and tool calls that it wrote as text, out of its reply."""

import codecs
import re

from services.records import Text

_OPENING = re.compile(r"\s*<(think|thinking)>")
_CLOSING = re.compile(r"</(?<!`</)(?:think|thinking)>")
_UNFINISHED_TAG = re.compile(r"(?:<(?:[A-Za-z/|｜][^\s<>]{0,60})?|\[[A-Z_]{0,10}|\A\{[^,]{0,40})\Z")
_ANY_MARKUP = re.compile(r'<|\[TOOL|"name"')
_TAG_CHARS = 130


class ReplyFilter:
    """Drops `<think>…</think>`, even if a tag is split over chunks or the opener is missing."""

    def __init__(self) -> None:
        self.text = ""
        self._raw = ""
        self._may_hold_call = False
        self._joiner = codecs.getincrementaldecoder("utf-16-le")("replace")  # mends a split emoji

    def feed(self, chunk: str, *, is_last: bool = False) -> list[Text]:
        """Return the new text. Raises FootnoteError if a call was all that the reply held."""
        self._raw += self._joiner.decode(chunk.encode("utf-16-le", "surrogatepass"), is_last)
        while ">" in chunk and (closing := _CLOSING.search(self._raw)):
            if not _OPENING.match(self._raw) and "<think" in self._raw[: closing.start()]:
                break  # the answer speaks of these tags
            self._raw = self._raw[closing.end() :]
        visible = "" if _OPENING.match(self._raw) else self._raw.lstrip()
        ending = visible[-len(chunk) - _TAG_CHARS :]
        if visible and (self._may_hold_call or _ANY_MARKUP.search(ending)):
            from services.llm.written_calls import CALL_OPENER, without_calls

            self._may_hold_call |= bool(re.search(CALL_OPENER, ending))
            visible = without_calls(visible, is_last=is_last) if self._may_hold_call else visible
        if not is_last and (tag := _UNFINISHED_TAG.search(visible, len(visible) - _TAG_CHARS)):
            visible = visible[: tag.start()]
        shown, self.text = self.text, visible
        if not visible.startswith(shown):
            return [Text(text=visible, restart=True)]
        return [Text(text=visible[len(shown) :])] if visible != shown else []
