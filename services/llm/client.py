"""The model client: streamed chat completions on any OpenAI-compatible endpoint."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from requests.utils import get_environ_proxies, select_proxy

from services.errors import FootnoteError, UsageError
from services.llm.endpoints import find_endpoint, is_local, price_call
from services.llm.reasoning import ReasoningFilter
from services.llm.refusals import blame_parameters, explain_error, explain_refusal
from services.locales import phrase
from services.records import ModelCall, Text
from services.settings import Settings
from services.text import well_formed
from services.threads import Stop, relay
from services.threads.pools import MODEL_CALLS

if TYPE_CHECKING:
    import openai

_RETRY_WAIT_S = 0.5
_LONGEST_RETRY_WAIT_S = 3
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

    @property
    def is_whole(self) -> bool:
        return self.finish_reason is not None and not _BROKEN_ENDING.search(self.finish_reason)


class ModelClient:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.endpoint = find_endpoint(settings)
        self._refused: dict[str, set[str]] = {}  # the optional parameters each model rejects

    @cached_property
    def client(self) -> "openai.OpenAI":
        import openai

        # The client peeks into httpx if it is loaded, and fails while another thread loads it.
        with suppress(ImportError):
            import httpx  # noqa: F401

        url = self.endpoint.base_url
        # Left to choose, the client fails on a SOCKS address in ALL_PROXY that it would not use.
        proxy = None if is_local(url) else select_proxy(url, get_environ_proxies(url))
        try:
            http_client = _connections(
                proxy and (proxy if "://" in proxy else f"http://{proxy}"), is_local(url)
            )
        except (ImportError, ValueError):
            raise UsageError(
                phrase(
                    "The model cannot be called through this proxy. Set HTTPS_PROXY to an http:// "
                    "address, and clear ALL_PROXY."
                )
            ) from None
        return openai.OpenAI(
            base_url=url,
            api_key=self._settings.openai_api_key or "none",  # local servers need no key
            max_retries=0,
            timeout=openai.Timeout(self._settings.model_timeout_s, connect=5),
            http_client=http_client,
        )

    def stream(
        self,
        call: ModelCall,
        calls: list[ModelCall],
        stop: Stop,
        *,
        max_tokens: int | None = None,
        silence_s: float | None = None,
    ) -> Generator[Text, None, Completion]:
        """Yield the reply's text and return the reply. The call and its usage go into `calls`.

        Raises FootnoteError only if nothing arrived: a broken stream returns what it had.
        """
        reply, visible, opened = Completion(), ReasoningFilter(), list[Any]()
        if stop.is_set():
            return reply
        calls.append(call)

        def read_chunks() -> Iterator[Any]:
            try:
                with self._open(call, max_tokens, calling) as stream:
                    opened.append(stream)
                    yield from stream
            except Exception as error:  # the client, its HTTP library and json each raise their own
                raise explain_error(error) from None

        outcome, by_index, calling = call, dict[int, ToolCall](), Stop(stop)
        silence_s = silence_s or self._settings.model_timeout_s
        try:
            for chunk in relay(MODEL_CALLS, [read_chunks], calling, silence_s):
                if chunk.usage and chunk.usage.prompt_tokens is not None:
                    outcome = self._with_usage(call, chunk.usage)
                for choice in (chunk.choices or [])[:1]:
                    reply.finish_reason = choice.finish_reason or reply.finish_reason
                    reply.reasoning += getattr(choice.delta, "reasoning_content", None) or ""
                    for piece in getattr(choice.delta, "tool_calls", None) or []:
                        _add_tool_piece(reply.tool_calls, by_index, piece)
                    yield from visible.feed(_as_text(getattr(choice.delta, "content", None)))
        except Exception as error:  # also a chunk of a shape that no endpoint should send
            if not opened and not isinstance(error, TimeoutError):
                outcome = call.replace(input_tokens=0, output_tokens=0, cost_usd=0.0)
                outcome = outcome.replace(retry_after_s=getattr(error, "retry_after_s", None))
            if not visible.text:
                raise explain_error(error) from None
        finally:
            calling.set()
            calls[next(i for i, listed in enumerate(calls) if listed is call)] = outcome
            for stream in opened:
                stream.close()
        yield from visible.feed("", is_last=True)
        reply.text, reply.reasoning = visible.text, well_formed(reply.reasoning)
        for tool_call in reply.tool_calls:
            tool_call.arguments = well_formed(tool_call.arguments)
        if not reply.text and reply.finish_reason == "content_filter":
            raise explain_refusal(200, reply.finish_reason)
        if not (reply.text or reply.finish_reason or stop.is_set()):
            raise FootnoteError(
                phrase(
                    "The model endpoint sent no answer. Check OPENAI_BASE_URL; it usually ends in "
                    "/v1."
                ),
                code="model_url",
            )
        return reply

    def _open(self, call: ModelCall, max_tokens: int | None, stop: Stop) -> Any:
        """Start the stream, without the parameters that the endpoint turns out to refuse."""
        import openai

        optional = {"temperature": 0, "stream_options": {"include_usage": True}}
        optional |= self.endpoint.thinking_off
        if max_tokens:
            optional |= {"max_tokens": max_tokens, "max_completion_tokens": max_tokens}
        request: Any = {"tools": call.tools} if call.tools else {}
        refused, may_retry = set(self._refused.get(call.model, ())), True
        while True:
            extras = {name: value for name, value in optional.items() if name not in refused}
            if "max_tokens" in extras:  # more endpoints obey the older name
                extras.pop("max_completion_tokens", None)
            try:
                stream = self.client.chat.completions.create(
                    model=call.model,
                    messages=[],  # in extra_body they skip the client's slow type conversion
                    stream=True,
                    extra_body={"messages": call.messages, **request, **extras},
                )
            except openai.APIError as error:
                if blamed := blame_parameters(error, list(extras), has_tools=bool(call.tools)):
                    refused |= blamed
                    continue
                failure = explain_error(error)
                wait_s = getattr(failure, "retry_after_s", _RETRY_WAIT_S)
                is_passing = failure.code in ("rate_limited", "model_failed", "model_unreachable")
                if not (may_retry and is_passing and wait_s <= _LONGEST_RETRY_WAIT_S):
                    raise failure from None
                if stop.wait(wait_s):
                    raise failure from None
                may_retry = False
            else:
                self._refused[call.model] = refused
                return stream

    def _with_usage(self, call: ModelCall, usage: Any) -> ModelCall:
        tokens = (usage.prompt_tokens, usage.completion_tokens or 0)
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
        cost_usd = price_call(self._settings, call.model, *tokens, cached)
        return call.replace(input_tokens=tokens[0], output_tokens=tokens[1], cost_usd=cost_usd)


@cache
def _connections(proxy: str | None, is_direct: bool) -> Any:
    """Return a route's connection pool, which every client shares and none has to close."""
    import openai

    return openai.DefaultHttpxClient(proxy=proxy, trust_env=not is_direct)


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
