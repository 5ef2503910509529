"""Makes a request shorter, for a model that cannot take it whole."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial

from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.llm.completion import Completion
from services.llm.messages import Message
from services.llm.tokens import LEAST_REPLY_TOKENS, REPLY_TOKENS
from services.records import ModelCall, Notice, Source, Text

SHORTENED = Notice.of(
    "shortened",
    phrase(
        "The request was too long for the model, so it was given less of the sources or the "
        "conversation."
    ),
)
# A source's first two lines are its number, title and address.
_SOURCE_TEXT = re.compile(r"(<source>\n(?:\[\d+\] .*\n.*\n)?)((?s:.*?))(?=\n</source>)")
_KEPT_CHARS = 400  # of a message without sources
_SHARES = (0.6, 0.3, 0.12)


def send_shorter(
    send: Callable[..., Generator[Text, None, Completion]],
    call: ModelCall,
    max_tokens: int | None,
    shorter: Callable[[float], Sequence[Message]] | None,
) -> Generator[Text, None, Completion]:
    """Send a request that was too long with less and less of its text, until it is taken."""
    shorter = shorter or partial(shorten, call.messages)
    for share in _SHARES:
        call = call.replace(messages=tuple(shorter(share)), notices=(SHORTENED,))
        # Some endpoints count the room for the reply too.
        room = max(LEAST_REPLY_TOKENS, int(REPLY_TOKENS * share))
        try:
            return (yield from send(call, max_tokens=min(max_tokens or room, room)))
        except FootnoteError as error:
            if error.code != "too_long":
                raise
            refusal = error
    raise refusal


def shorten(messages: Sequence[Message], share: float) -> list[Message]:
    """Keep this share of the earlier turns and of each source's text. The prompt stays whole."""
    asked_at = max(i for i, message in enumerate(messages) if message["role"] == "user")
    earlier = last_turns(messages[1:asked_at], share)
    return [messages[0], *earlier, *(_cut(message, share) for message in messages[asked_at:])]


def shorten_sources(sources: Iterable[Source], share: float) -> list[Source]:
    """Return the sources as `shorten` leaves them in a request."""
    return [source.replace(content=_head(source.content, share)) for source in sources]


def last_turns(history: Sequence[Message], share: float) -> list[Message]:
    """Return the latest of the earlier turns, with this share of their text."""
    room, kept = share * sum(len(message["content"]) for message in history), list[Message]()
    for end in range(len(history), 1, -2):
        turn = history[end - 2 : end]
        length = sum(len(message["content"]) for message in turn)
        if length > room:
            cut = [{**m, "content": m["content"][: int(room / 2)]} for m in turn]
            return kept or (cut if room > _KEPT_CHARS / 2 else [])
        room, kept = room - length, [*turn, *kept]
    return kept


def _cut(message: Message, share: float) -> Message:
    text = message["content"]
    if message["role"] == "tool":
        reply = json.loads(text)
        for result in reply.get("results", ()):
            result["content"] = _head(result["content"], share)
        text = json.dumps(reply, ensure_ascii=False)
    elif "<source>" in text:
        text = _SOURCE_TEXT.sub(lambda found: found[1] + _head(found[2], share), text)
    elif len(text) > _KEPT_CHARS and not text.startswith("{"):  # the question stands last
        half = max(int(len(text) * share), _KEPT_CHARS) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return {**message, "content": text}


def _head(text: str, share: float) -> str:
    return text[: int(len(text) * share)]
