"""A model's reply, put together from the chunks of its stream."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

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

    def add(self, chunk: Any) -> str:
        """Take in a chunk, but for its text, which is returned."""
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        self.finish_reason = choice.finish_reason or self.finish_reason
        self.reasoning += getattr(choice.delta, "reasoning_content", None) or ""
        for piece in getattr(choice.delta, "tool_calls", None) or []:
            _add_tool_piece(self.tool_calls, self._by_index, piece)
        return _as_text(getattr(choice.delta, "content", None))


def shows_work(chunk: Any) -> bool:
    """Tell whether a model is behind this chunk. Its thinking counts, and a mere greeting not."""
    fields = ("content", "reasoning_content", "reasoning", "tool_calls")
    return any(
        choice.finish_reason or any(getattr(choice.delta, name, None) for name in fields)
        for choice in chunk.choices or []
    )


def _as_text(content: str | list[dict[str, Any]] | None) -> str:
    """Some reasoning models send a list of parts, with their thinking among them."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _add_tool_piece(calls: list[ToolCall], by_index: dict[int, ToolCall], piece: Any) -> None:
    call = by_index.get(piece.index)
    # Some endpoints number every call 0, and only a new id tells them apart.
    if call is None or (piece.id and call.id and piece.id != call.id):
        call = by_index[piece.index] = ToolCall()
        calls.append(call)
    call.id = piece.id or call.id
    call.extra_content = getattr(piece, "extra_content", None) or call.extra_content
    call.name = getattr(piece.function, "name", None) or call.name
    arguments = getattr(piece.function, "arguments", None) or ""
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
