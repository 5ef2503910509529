"""One request to one model: paid for, sent, and read."""

import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from services.common.errors import FootnoteError, UsageError
from services.common.failover import Attempt, Breaker
from services.common.locales import phrase
from services.common.state import State
from services.common.text import well_formed
from services.common.threads.pools import TASKS, relay
from services.common.threads.stopping import Stop
from services.llm.completion import Chunk, Completion, shows_work, written_text
from services.llm.connecting import Chunks, connect, first_parameters
from services.llm.endpoints import budget_price, find_endpoint, price_call, window_tokens
from services.llm.filtering import ReplyFilter
from services.llm.tokens import LEAST_REPLY_TOKENS, estimate_tokens, request_tokens
from services.records import ModelCall, Text
from services.settings import Settings
from services.spending.budget import Wallet

Pace = Callable[[Iterator[Chunk], str], Iterator[Chunk]]  # when to read a reply, given its job
# Another model would not mend these. The caller asks for less, or in another way.
CALLERS_FAULTS = {"too_long", "no_tool_calling"}
_LASTING = {"model_timeout", "model_key", "model_quota", "model_region", "model_name"}
_BLAMELESS = {*CALLERS_FAULTS, "model_filtered", "model_refused"}
_MAX_FAILURES = 3
_HEDGE_S, _HEDGE_ONCE_ACCEPTED_S, _HEDGE_AFTER_SILENCE_S = 4, 7, 1
_SILENCE_KEPT_S, _DOWN_KEPT_S, _LATENCY_KEPT_S = 15, 3600, 86400
_RELEASE_S = 0.05
_RUNAWAY = 4 / 3  # times the token cap, since the estimate of a text errs high by this much
_DEADLINE = 2  # times the longest silence, for the whole reply


def model_breaker(
    model: str, settings: Settings, state: State, *, is_read_only: bool = False
) -> Breaker:
    name, wait_s = find_endpoint(settings, model).id, settings.breaker_wait_s
    return Breaker(name, state, wait_s, _MAX_FAILURES, _LASTING, _BLAMELESS, is_read_only)


class Terms(NamedTuple):
    """What the attempts at one call have in common. Each keeps its record in `calls` up to date."""

    calls: list[ModelCall]
    wallet: Wallet
    stop: Stop
    max_tokens: int
    silence_s: float | None
    is_recorded: bool
    pace: Pace


class ModelAttempt(Attempt):
    """Succeeds when the model shows that it is at work. Then `read` it, and always `close` it."""

    is_alone = may_retry = True

    def __init__(self, call: ModelCall, terms: Terms) -> None:
        self._settings, self._state = settings, state = terms.wallet.settings, terms.wallet.state
        is_recorded = terms.is_recorded
        super().__init__(model_breaker(call.model, settings, state, is_read_only=not is_recorded))
        self.call, self._terms, self._max_tokens = call, terms, terms.max_tokens
        self.endpoint = find_endpoint(settings, call.model)
        self._is_optional = is_recorded and bool(terms.silence_s)
        self._silence_s = terms.silence_s or settings.model_timeout_s
        self._written = ""
        self._is_accepted = self._is_late = False
        self._connection = Stop()
        self._silence_key = f"silent:{self.endpoint.account}"
        self._down_key = f"down:{self.endpoint.id}"  # it has been silent for the whole timeout
        self._is_down = is_recorded and bool(state.get(self._down_key))
        self._latency_key = f"latency:{self.endpoint.id}:{call.job}"

    def prepare(self) -> None:
        # With no fallback, a model is spared only the optional calls that would wait in vain.
        known = self.breaker.look()[1] if self._is_optional else None
        if not self.is_alone or (known and known.code == "model_timeout"):
            super().prepare()
        self._pay(self._terms.stop)  # here, since a wait for the budget is not the model's silence

    def hedge_delay_s(self) -> float:
        """A model that thinks in silence, or a slow local one, gets twice what it last took."""
        if self.endpoint.is_ollama:  # it may be loading the model, and refuses at once when off
            return self._silence_s
        usual_s = _HEDGE_ONCE_ACCEPTED_S if self._is_accepted else _HEDGE_S
        if self._state.get(self._silence_key):  # of any model at this endpoint
            usual_s = _HEDGE_AFTER_SILENCE_S
        latency_s = float(self._state.get(self._latency_key) or 0)
        return min(max(usual_s, 2 * latency_s), self._silence_s)

    def is_final(self, fault: FootnoteError) -> bool:
        return fault.code in CALLERS_FAULTS

    def send(self, stop: Stop) -> None:
        self._opening, self.counts = TASKS.submit(self._open), True
        while not (self._opening.done() or stop.is_over) and self._timeout_s() > self.elapsed_s:
            stop.wait_for([self._opening], self._timeout_s() - self.elapsed_s)
        if not self._opening.done():
            raise self._explain("model_timeout")
        self._opening.result()

    def record(self) -> None:
        super().record()
        if self.breaker.is_read_only:
            return
        if self.fault and self.fault.code == "model_timeout":
            self._state.put(self._silence_key, 1, _SILENCE_KEPT_S)
            self._is_late = True
            TASKS.start(self._wait_for_late_reply)
        elif not self.fault:
            self._note_latency()

    def close(self) -> None:
        """Hang up and settle the payment."""
        if not self._is_late:
            self._connection.set()

    def read(self) -> Generator[Text, None, Completion]:
        """Yield the text and return the reply. A stream that breaks returns what it had."""
        self._update(has_replied=True)
        reply, visible, stop = Completion(), ReplyFilter(), self._terms.stop
        try:
            deadline = self._clock.monotonic() + _DEADLINE * self._silence_s
            for chunk in relay([self._chunks], stop, self._silence_s):
                if (chunk.get("usage") or {}).get("prompt_tokens") is not None:
                    self._note_usage(chunk["usage"])
                self._written += written_text(chunk)
                yield from visible.feed(reply.add(chunk))
                # An endpoint may ignore the token cap, or never come to an end.
                is_too_long = estimate_tokens(self._written) > _RUNAWAY * self._max_tokens
                if is_too_long or self._clock.monotonic() > deadline:
                    reply.finish_reason = reply.finish_reason or "length"
                    break
            if reply.is_whole and not stop.is_set():
                stop.wait_for([TASKS.submit(self._stream.release)], _RELEASE_S)
        except Exception as error:  # also a chunk of a shape that no endpoint should send
            if not visible.text:
                raise self._explain(error) from None
        yield from visible.feed("", is_last=True)
        reply.text, reply.reasoning = visible.text, well_formed(reply.reasoning)
        for tool_call in reply.tool_calls:
            tool_call.arguments = well_formed(tool_call.arguments)
        if not reply.text and reply.finish_reason in ("content_filter", "sensitive"):
            raise self._explain("model_filtered")
        if not (reply.text or reply.finish_reason or stop.is_set()):
            raise self._explain("model_failed")
        return reply

    def _pay(self, stop: Stop) -> None:
        """Set aside the price of the longest reply, so that no reply can pass the budget."""
        settings, model = self._settings, self.call.model
        if not (settings.has_main_endpoint or settings.endpoint_of(model)):
            words = phrase(
                "The model {model} has no endpoint. Write it as MODEL@name, or set OPENAI_BASE_URL."
            )
            raise UsageError(words.fill(model=model), code="model_name")
        if window := window_tokens(settings, model):
            room = window - request_tokens(self.call)
            if room < min(self._max_tokens, LEAST_REPLY_TOKENS):
                raise self._explain("too_long")
            self._max_tokens = min(self._max_tokens, room)
        most_usd = self._estimate_usd(self._max_tokens)
        self._payment = self._terms.wallet.pay("model", model, most_usd, stop)
        self._terms.calls.append(self.call)
        self._connection = Stop(None, settings.model_timeout_s, self._clock)
        self._connection.on_set(self._settle)

    def _timeout_s(self) -> float:
        """A model that is known to be down gets only the usual time to begin."""
        if self._is_down:
            return min(_HEDGE_S, self._silence_s)
        is_skippable = self._is_optional and self.is_alone
        return self.hedge_delay_s() if is_skippable else self._silence_s

    def _wait_for_late_reply(self) -> None:
        """Find out whether a model that was given up on was only slow. Its reply is not read."""
        with self._connection:
            is_done = self._connection.wait_for([self._opening])
            error = self._opening.exception() if is_done else self.fault
            if not error:
                self.breaker.record(None)
                self._note_latency()
            elif getattr(error, "code", "") == "model_timeout":
                self._state.put(self._down_key, 1, _DOWN_KEPT_S)

    def _note_latency(self) -> None:
        self._state.delete(self._silence_key, self._down_key)
        self._state.put(self._latency_key, self.elapsed_s, _LATENCY_KEPT_S)

    def _update(self, **changes: Any) -> None:
        place = next(i for i, call in enumerate(self._terms.calls) if call is self.call)
        self._terms.calls[place] = self.call = self.call.replace(**changes)

    def _open(self) -> Iterator[Chunk]:
        try:
            stream = self._send()
            self._is_accepted = True
            self._connection.on_set(stream.close)
            self._stream = Chunks(stream)
            is_stream, chunks = False, iter(self._stream)
            for chunk in chunks:
                is_stream = True
                if shows_work(chunk):
                    return itertools.chain([chunk], chunks)
            raise self._explain("model_failed" if is_stream else "model_url")
        except Exception as error:  # the client, its HTTP library and json each raise their own
            failure = self._explain(error)
            # A refusal is free, but an answer that has ended already calls the cost unknown.
            is_refused = not self._is_accepted and failure.code != "model_timeout"
            if is_refused and not self._connection.is_set():
                self._payment.cancel()
                wait_s = getattr(failure, "retry_after_s", None)
                free = {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0}
                self._update(**free, retry_after_s=wait_s)
            raise failure from None

    def _chunks(self) -> Iterator[Chunk]:
        try:
            chunks = self._terms.pace(self._opening.result(), self.call.job)
            # An empty chunk is no sign of life, so it does not end a silence.
            yield from (chunk for chunk in chunks if shows_work(chunk) or chunk.get("usage"))
        except Exception as error:  # explained here, or the pool would log it as unexpected
            raise self._explain(error) from None

    def _send(self) -> Any:
        """Start the stream, with the parameters that the endpoint turns out to take."""
        import openai

        client = connect(self.endpoint, self._settings.model_timeout_s)
        body = {"messages": self.call.messages}
        body |= {"tools": self.call.tools} if self.call.tools else {}
        parameters, resender = first_parameters(self.endpoint, self._max_tokens, self._state), None
        while True:
            self._connection.check()
            try:
                # In extra_body, the messages skip the client's slow type conversion.
                stream = client.chat.completions.create(
                    model=self.endpoint.model,
                    messages=[],
                    stream=True,
                    extra_body=body | parameters,
                )
            except openai.APIError as error:
                from services.llm.resending import Resender

                resender = resender or Resender(self.endpoint, parameters, self._state)
                wait_s = resender.prepare(error, self._explain(error), bool(self.call.tools))
                if wait_s and (not self.may_retry or self._connection.wait(wait_s)):
                    raise self._explain(error) from None
                self.may_retry &= not wait_s
            else:
                if resender:
                    resender.remember()
                return stream

    def _note_usage(self, usage: dict[str, Any]) -> None:
        sent, details = usage["prompt_tokens"], usage.get("prompt_tokens_details") or {}
        # Gemini counts its thinking only in the total.
        written = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - sent)
        cached = (details.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens"))
        cost_usd = price_call(self._settings, self.call.model, sent, written, *cached)
        self._update(input_tokens=sent, output_tokens=written, cost_usd=cost_usd)

    def _settle(self) -> None:
        """Enter the cost. Where it is unknown, the budget counts what was sent and what arrived."""
        if self.call.cost_usd is None:
            arrived = min(estimate_tokens(self._written), self._max_tokens)
            self._payment.estimate(self._estimate_usd(self.call.output_tokens or arrived))
        elif not self._payment.is_cancelled:
            self._payment.settle(self.call.cost_usd)

    def _estimate_usd(self, reply_tokens: int) -> float:
        sent = self.call.input_tokens or request_tokens(self.call)
        return budget_price(self._settings, self.call.model, sent, reply_tokens)

    def _explain(self, cause: Exception | str) -> FootnoteError:
        """Return the error for what the client raised, or for a code of ours."""
        from services.llm.refusals import explain_error, fault

        if isinstance(cause, str):
            return fault(cause, self.endpoint)
        return explain_error(cause, self.endpoint, self._settings)
