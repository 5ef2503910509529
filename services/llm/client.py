"""The model client: streamed chat completions."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from services.common.threads.stopping import Stop
from services.llm.attempt import ModelAttempt, Pace, Terms
from services.llm.completion import Completion
from services.llm.endpoints import find_endpoint
from services.llm.tokens import REPLY_TOKENS
from services.records import ModelCall, Text
from services.spending.budget import Wallet


@dataclass(frozen=True)
class ModelClient:
    """One caller's way to the models.

    Unless it `fails_over`, only the named model answers, however long it takes, and no breaker
    hears of it. That is for measuring or checking that very model.
    """

    wallet: Wallet
    fails_over: bool = True
    pace: Pace = lambda chunks, _job: chunks

    def stream(
        self,
        call: ModelCall,
        calls: list[ModelCall],
        stop: Stop,
        *,
        max_tokens: int | None = None,
        silence_s: float | None = None,
    ) -> Generator[Text, None, Completion]:
        """Yield the reply's text and return the reply. Each request and its usage go into `calls`.

        A call with `silence_s` is one that the answer can do without, and is given up sooner.
        Raises FootnoteError only if nothing arrived: a broken stream returns what it had.
        """
        import openai  # noqa: F401  (takes seconds on a slow computer, which are not the model's)

        cap = max_tokens or REPLY_TOKENS
        terms = Terms(calls, self.wallet, stop, cap, silence_s, self.fails_over, self.pace)
        settings = self.wallet.settings
        fallback = settings.fallback_model if self.fails_over else ""
        if fallback and (fallback := find_endpoint(settings, fallback).full_name) != call.model:
            from services.llm.fallback import stream_with_fallback

            return (yield from stream_with_fallback(call, fallback, terms))
        with closing(ModelAttempt(call, terms)) as attempt:
            if attempt.run_alone(stop):
                return (yield from attempt.read())
            if attempt.fault and not stop.is_set():
                raise attempt.fault
            return Completion()
