"""The fallback model: asked when the named one fails, or beside it while that stays silent."""

from collections.abc import Generator
from contextlib import ExitStack, closing

from services.common.errors import FootnoteError
from services.common.locales import phrase
from services.common.racing import race
from services.common.threads.stopping import Stop
from services.llm.attempt import CALLERS_FAULTS, ModelAttempt, Terms
from services.llm.completion import Completion
from services.records import ModelCall, Notice, Text

Reply = Generator[Text, None, Completion]


def stream_with_fallback(call: ModelCall, fallback: str, terms: Terms) -> Reply:
    with ExitStack() as stack:
        first = stack.enter_context(closing(_FirstAttempt(call, terms)))
        second = stack.enter_context(closing(_FallbackAttempt(call, fallback, terms)))
        if first in race([first, second], terms.stop):
            second.close()
            try:
                return (yield from first.read())
            except FootnoteError as error:  # it began, and then failed before any word
                if error.code in CALLERS_FAULTS:
                    raise
                first.withdraw(error)
            second = stack.enter_context(closing(_FallbackAttempt(call, fallback, terms)))
            second.run_alone(terms.stop)
        if second.has_succeeded:
            return (yield from second.read())
        if terms.stop.is_set():
            return Completion()
        # What the caller can mend comes first, then the day's limit, then the named model.
        faults = filter(None, (first.fault, second.fault))
        raise max(faults, key=lambda fault: (fault.code in CALLERS_FAULTS, fault.code == "cap"))


class _FirstAttempt(ModelAttempt):
    is_alone = may_retry = False

    def hedge_delay_s(self) -> float:
        return 0 if self.is_probe else super().hedge_delay_s()  # no visitor waits for a probe

    def read(self) -> Reply:
        reply = yield from super().read()
        if not (reply.text or reply.tool_calls or self._terms.stop.is_set()):
            raise self._explain("model_empty")
        return reply

    def withdraw(self, error: FootnoteError) -> None:
        """Count a model that began, and then gave no answer, as having failed."""
        self.fault = error
        self.breaker.record(error)
        self._update(has_replied=False)
        self.close()


class _FallbackAttempt(ModelAttempt):
    is_alone = False

    def __init__(self, call: ModelCall, model: str, terms: Terms) -> None:
        super().__init__(call.replace(model=model), terms)
        self._instead_of = call.model

    def prepare(self) -> None:
        if self._is_down and self._is_optional:
            raise self._explain("model_timeout")

    def is_final(self, fault: FootnoteError) -> bool:
        # A fallback without tools is no reason to stop waiting for a model that has them.
        return fault.code == "too_long"

    def send(self, stop: Stop) -> None:
        self.counts = False  # until the request is out
        self._pay(stop)
        try:
            super().send(stop)
        except FootnoteError as error:
            self.counts &= not (stop.is_over and error.code == "model_timeout")  # it simply lost
            raise

    def read(self) -> Reply:
        words = phrase(
            "The fallback model {model} answered, because {first} failed or stayed silent.",
            model=self.call.model,
            first=self._instead_of,
        )
        self._update(notices=(*self.call.notices, Notice.of("model_fallback", words)))
        return super().read()
