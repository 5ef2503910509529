"""Footnote as a model: OpenAI's chat completions, and its list of models."""

import json
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from sse_starlette import EventSourceResponse

from services import stream_with
from services.answering.events import Done, Event, Text
from services.answering.modes import find_mode
from services.api.asking import Asking, admit, context_for
from services.api.bodies import Body
from services.api.errors import found_nothing, raise_answer_limit
from services.api.messages import ChatMessage, MessageWriter, provider_labels
from services.common.errors import FootnoteError, RateLimitError, UsageError
from services.common.locales import phrase, sentences
from services.records import Answer, Notice
from services.runtime import Runtime

MODELS = {f"footnote-{mode}": mode for mode in ("fast", "agent", "research")}
KEEP_ALIVE_S = 10
_RELEASED_AT = 1767225600  # OpenAI's shape wants a date for each model
_DATA_FIELDS = {"answer", "status", "model", "sources", "searches", "notices", "usage"}

SYSTEM_IGNORED = Notice.of(
    "system_ignored",
    phrase("The system message was not used. This assistant follows its own prompts."),
)
ONLY_TEXT = Notice.of(
    "only_text", phrase("Only the text of your message was read, and no image or file in it.")
)

router = APIRouter(include_in_schema=False)  # Dify would make a tool of each route in the schema


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatBody(Body):
    model_config = ConfigDict(extra="ignore")

    model: str
    messages: list[ChatMessage]
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()


@router.get("/v1/models")
async def list_models() -> dict[str, Any]:
    return {"object": "list", "data": [await describe_model(name) for name in MODELS]}


@router.get("/v1/models/{name}")
async def describe_model(name: str) -> dict[str, Any]:
    _mode_of(name)
    return {"id": name, "object": "model", "created": _RELEASED_AT, "owned_by": "footnote"}


@router.post("/v1/chat/completions")
def complete_chat(body: ChatBody, request: Request) -> Response:
    mode, reply = _mode_of(body.model), _Reply(body)
    earlier, asked = _split_at_question(body.messages)
    runtime = admit(request)
    if (text := _reply_to_client_probe(earlier, asked.text)) is not None:
        find_mode(mode, runtime.settings)
        return reply.at_once(text, Answer(question=asked.text, mode=mode))
    notices = [ONLY_TEXT] if asked.has_more_than_text else []
    if any(message.role in ("system", "developer") and message.text for message in body.messages):
        notices.append(SYSTEM_IGNORED)
    ctx = context_for(request, runtime, notices)
    events = stream_with(ctx, asked.text, mode, earlier)
    asking = Asking(runtime, ctx.caller, events, _raise_failure)
    writer = MessageWriter(asked.text, runtime.settings.name)
    if not body.stream:
        answer = asking.finish()
        return reply.at_once(writer.finish(answer), answer)
    # The agent and research often replace their text. A chat stream cannot, so it waits for them.
    chunks = reply.follow(asking.follow(waits_for_text=True), writer, is_live=mode == "fast")
    return EventSourceResponse(chunks, sep="\n", ping=KEEP_ALIVE_S)


class _Reply:
    """One completion in OpenAI's shapes. A stream has only `data:` lines, as Dify requires."""

    def __init__(self, body: ChatBody) -> None:
        self._body = body
        identity = f"chatcmpl-{uuid.uuid4().hex}"
        self._head = {"id": identity, "created": int(time.time()), "model": body.model}

    def at_once(self, text: str, answer: Answer) -> Response:
        message = {"role": "assistant", "content": text, **_annotations(text, answer)}
        if self._body.stream:
            return EventSourceResponse([self._delta(message), *self._ending(answer)], sep="\n")
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
        fields = {"choices": [choice], "usage": _usage(answer), "footnote": _data(answer)}
        return JSONResponse({**self._head, "object": "chat.completion", **fields})

    async def follow(
        self, feed: AsyncIterator[Event], writer: MessageWriter, *, is_live: bool
    ) -> AsyncIterator[str]:
        yield self._delta({"role": "assistant", "content": ""})
        sent = ""
        async for event in feed:
            if is_live and isinstance(event, Text) and (text := writer.add(event)):
                sent += text
                yield self._delta({"content": text})
            elif isinstance(event, Done):
                rest = writer.finish(event.answer)
                yield self._delta({"content": rest, **_annotations(sent + rest, event.answer)})
                for chunk in self._ending(event.answer):
                    yield chunk

    def _ending(self, answer: Answer) -> list[str]:
        chunks = [self._delta({}, _finish_reason(answer), footnote=_data(answer))]
        if self._body.stream_options.include_usage:
            chunks.append(self._chunk(choices=[], usage=_usage(answer)))
        return [*chunks, "[DONE]"]

    def _delta(self, delta: dict[str, Any], finish_reason: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._chunk(choices=[choice], **more)

    def _chunk(self, **fields: Any) -> str:
        return json.dumps({**self._head, "object": "chat.completion.chunk", **fields})


def _mode_of(model: str) -> str:
    if not (mode := MODELS.get(model.strip().lower())):
        names = ", ".join(MODELS)
        raise UsageError(
            phrase("The model must be one of {names}.", names=names), code="model_not_found"
        )
    return mode


def _split_at_question(messages: list[ChatMessage]) -> tuple[list[ChatMessage], ChatMessage]:
    for place in reversed(range(len(messages))):
        if messages[place].role == "user":
            return messages[:place], messages[place]
    raise UsageError(phrase("The messages must hold a question, with the role user."))


def _reply_to_client_probe(earlier: Sequence[ChatMessage], question: str) -> str | None:
    """Answer a client's automatic requests without a search or a model call."""
    if any(message.role == "assistant" for message in earlier):
        return None
    if question == "ping":  # Dify, on saving a model
        return "pong"
    if question.startswith("You are asked to generate a concise chat title"):
        return "{}"  # Dify then takes the first question for the title
    if question.startswith("### Task:") and "<chat_history>" in question:
        return "{}"  # Open WebUI wants a title, tags or follow-ups, and takes this for none
    return None


def _raise_failure(runtime: Runtime, answer: Answer) -> None:
    """Raise the cause of a failed answer that has no text."""
    raise_answer_limit(runtime, answer)
    if answer.answer or not answer.notices or found_nothing(answer):
        return
    told = sentences(*(notice for notice in answer.notices if notice != SYSTEM_IGNORED))
    if answer.retry_after_s:
        raise RateLimitError(told, retry_after_s=answer.retry_after_s)
    raise FootnoteError(told, code=answer.notices[-1].code)


def _annotations(text: str, answer: Answer) -> dict[str, Any]:
    """Open WebUI draws its source chips from these. Each points at its source's first citation."""
    annotations = []
    for source in answer.sources:
        start = text.find(mark := f"[{source.index}]")
        if source.cited and start >= 0 and source.url.lower().startswith("http"):
            place = {"start_index": start, "end_index": start + len(mark)}
            citation = {"url": source.url, "title": source.title, **place}
            annotations.append({"type": "url_citation", "url_citation": citation})
    return {"annotations": annotations} if annotations else {}


def _finish_reason(answer: Answer) -> str:
    return "length" if answer.status == "cut_off" else "stop"


def _usage(answer: Answer) -> dict[str, int] | None:
    sent, written = answer.usage.input_tokens, answer.usage.output_tokens
    if sent is None or written is None:
        return None
    return {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}


def _data(answer: Answer) -> dict[str, Any]:
    fields = answer.model_dump(mode="json", include=_DATA_FIELDS)
    return {**fields, "labels": provider_labels(answer)}
