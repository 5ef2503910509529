"""Keeps a model's inline reasoning out of its reply."""

import codecs
import re

from services.records import Text

_OPENING = re.compile(r"\s*<(think|thinking)>")
_CLOSING = re.compile(r"</(?<!`</)(?:think|thinking)>")
_TAGS = ("<think>", "<thinking>", "</think>", "</thinking>")


class ReasoningFilter:
    """Drops `<think>…</think>`, even if a tag is split over chunks or the opener is missing."""

    def __init__(self) -> None:
        self.text = ""
        self._raw = ""
        self._joiner = codecs.getincrementaldecoder("utf-16-le")("replace")  # of a split emoji

    def feed(self, chunk: str, *, is_last: bool = False) -> list[Text]:
        self._raw += self._joiner.decode(chunk.encode("utf-16-le", "surrogatepass"), is_last)
        while ">" in chunk and (closing := _CLOSING.search(self._raw)):
            if not _OPENING.match(self._raw) and "<think" in self._raw[: closing.start()]:
                break  # the answer speaks of these tags
            self._raw = self._raw[closing.end() :]
        visible = "" if _OPENING.match(self._raw) else self._raw.lstrip()
        tail = visible[visible.rfind("<") :]
        if not is_last and any(tag.startswith(tail) for tag in _TAGS):
            visible = visible.removesuffix(tail)
        shown, self.text = self.text, visible
        if not visible.startswith(shown):
            return [Text(text=visible, restart=True)]
        return [Text(text=visible[len(shown) :])] if visible != shown else []
