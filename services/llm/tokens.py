"""Token counts, estimated where the endpoint has not reported them."""

import json
from collections.abc import Sequence

from services.common.text import estimate_tokens
from services.llm.messages import Message
from services.records import ModelCall

REPLY_TOKENS = 4000  # the cap of a call that names none
LEAST_REPLY_TOKENS = 900  # what a narrow window must leave for a reply
_TOKENS_A_MESSAGE = 8


def message_tokens(messages: Sequence[Message]) -> int:
    return sum(estimate_tokens(message["content"]) for message in messages)


def request_tokens(call: ModelCall) -> int:
    """Count a whole request: its messages, their tool calls, and the tools on offer."""
    extras = [*call.tools, *(made for m in call.messages for made in m.get("tool_calls", ()))]
    framing = _TOKENS_A_MESSAGE * len(call.messages)
    return (
        message_tokens(call.messages)
        + estimate_tokens(json.dumps(extras, ensure_ascii=False))
        + framing
    )


def chars_within(tokens: float, samples: Sequence[str]) -> float:
    """Return how many characters of text like the densest sample fit in so many tokens."""
    return tokens * min((len(text) / estimate_tokens(text) for text in samples if text), default=1)
