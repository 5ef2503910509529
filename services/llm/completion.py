"""A model's reply, put together from the chunks of its stream."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from services.common.locales import phrase

Chunk = dict[str, Any]
EMPTY_REPLY = phrase("The model's reply was empty. Try again, or choose another FOOTNOTE_MODEL.")
_BROKEN_ENDING = re.compile("length|content_filter|sensitive|error|abort|insufficient")


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""  # JSON as the model wrote it, so possibly invalid
    extra_content: Any = None  # Gemini wants its signature sent back


@dataclass
class Completion:
    text: str = ""
    reasoning: str = ""  # DeepSeek wants it sent back after a tool call
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None  # None: the stream broke off, or was stopped
    _by_index: dict[int, ToolCall] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return self.finish_reason is not None and not _BROKEN_ENDING.search(self.finish_reason)

    def add(self, chunk: Chunk) -> str:
        """Take in a chunk, but for its text, which is returned."""
        finish_reason, delta = _first_choice(chunk)
        self.finish_reason = finish_reason or self.finish_reason
        self.reasoning += delta.get("reasoning_content") or ""
        for piece in delta.get("tool_calls") or []:
            _add_tool_piece(self.tool_calls, self._by_index, piece)
        return _as_text(delta.get("content"))


def shows_work(chunk: Chunk) -> bool:
    """Tell whether a model is behind this chunk. Its thinking counts, and a mere greeting not."""
    finish_reason, delta = _first_choice(chunk)
    fields = ("content", "reasoning_content", "reasoning", "tool_calls")
    return bool(finish_reason) or any(map(delta.get, fields))


def written_text(chunk: Chunk) -> str:
    """Return all that a chunk is billed for: its text, its thinking and its tool calls."""
    delta = _first_choice(chunk)[1]
    thinking = delta.get("reasoning_content") or delta.get("reasoning") or ""
    functions = (piece.get("function") or {} for piece in delta.get("tool_calls") or ())
    arguments = (function.get("arguments") or "" for function in functions)
    return "".join(map(str, [_as_text(delta.get("content")), thinking, *arguments]))


def _first_choice(chunk: Chunk) -> tuple[str | None, dict[str, Any]]:
    choice = (chunk.get("choices") or [{}])[0]
    return choice.get("finish_reason"), choice.get("delta") or {}


def _as_text(content: str | list[dict[str, Any]] | None) -> str:
    """Some reasoning models send a list of parts, with their thinking among them."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _add_tool_piece(calls: list[ToolCall], by_index: dict[int, ToolCall], piece: Chunk) -> None:
    index, piece_id = piece.get("index") or 0, piece.get("id")
    call = by_index.get(index)
    # Some endpoints number every call 0, and only a new id tells them apart.
    if call is None or (piece_id and call.id and piece_id != call.id):
        call = by_index[index] = ToolCall()
        calls.append(call)
    function = piece.get("function") or {}
    call.id = piece_id or call.id
    call.extra_content = piece.get("extra_content") or call.extra_content
    call.name = function.get("name") or call.name
    arguments = function.get("arguments") or ""
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
