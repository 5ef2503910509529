"""What a run will roughly cost, before it starts."""

import math

from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import listed
from services.llm.endpoints import budget_price, price_call
from services.llm.responses import search_fee
from services.reading.ranking import default_budget_chars
from services.retrieval.providers import search_price
from services.settings import Settings
from services.spending.money import format_cost
from services.validation.records import OUTSIDE, Setup, Spend, Variant

# For one typical answer: model calls, times that the sources are sent, output tokens, searches.
# One answer of fast in four is taken to search a second time.
_TYPICAL = {
    "off": (1, 0, 200, 0),
    "box": (1, 0.5, 250, 1),
    "fast": (2.25, 1.3, 300, 1.75),
    "builtin": (1, 2, 400, 1.5),
    "agent": (3, 3, 450, 2.5),
    "research": (10, 12, 3000, 8),
}
_PROMPT_TOKENS, _CHARS_PER_TOKEN = 400, 2.5  # between English and Chinese


class Estimate(Spend):
    """A rough figure. Its default caps leave room for twice as much."""

    unpriced: tuple[str, ...]  # the models and providers without a price

    @property
    def cap_usd(self) -> float:
        return max(1, math.ceil(2 * self.counted_usd))

    @property
    def max_calls(self) -> int:
        return 2 * self.calls + 20

    def describe(self, settings: Settings) -> Phrase:
        cost = format_cost(self.spent_usd, settings)
        if not self.unpriced:
            return phrase("about {calls:,} calls and {cost}.", calls=self.calls, cost=cost)
        unknown = phrase(
            "about {calls:,} calls. The price of {names} is unknown. The cap counts such a model "
            "at $3 and $15 for a million tokens in and out.",
            calls=self.calls,
            names=listed(*self.unpriced),
        )
        rest = phrase("The rest costs about {cost}.", cost=cost)
        return sentences(unknown, rest) if self.spent_usd else unknown


def estimate_judging(settings: Settings, setup: Setup, answers: int) -> Estimate:
    """Stored answers cost what another system's do: only the judge."""
    return estimate(settings, setup.replace(variants=(Variant(mode=OUTSIDE),)), answers)


def estimate(settings: Settings, setup: Setup, questions: int) -> Estimate:
    """Estimate a run from typical sizes and the prices in force."""
    context_tokens = (setup.context_chars or default_budget_chars([])) / _CHARS_PER_TOKEN
    # For one question: who is paid, the calls, their cost, and what the cap counts without one.
    items: list[tuple[str, float, float | None, float]] = []

    def add_model(model: str | None, calls: float, contexts: float, tokens_out: int) -> None:
        if model:
            tokens_in = round(calls * _PROMPT_TOKENS + contexts * context_tokens)
            usage = settings, model, tokens_in, tokens_out
            items.append((model, calls, price_call(*usage), budget_price(*usage)))

    def add_fees(name: str, calls: float, fee: float | None) -> None:
        items.append((name, calls, fee and fee * calls, 0))

    is_searched = False  # held results are searched for once
    for variant in setup.variants:
        calls, contexts, tokens_out, searches = _TYPICAL.get(variant.mode, _TYPICAL["agent"])
        add_model(variant.model, calls, contexts, tokens_out)
        if variant.mode == "dify":
            add_fees("Dify", 1, None)
        elif variant.mode == "builtin":
            add_fees("builtin", searches, search_fee(settings, variant.model or ""))
        elif variant.providers and not is_searched:
            searches, provider = searches if variant.model else 1, variant.providers[0]
            if is_searched := setup.hold_search:
                searches = _TYPICAL["fast"][3]
                add_model(variant.small_model, 1, 0, 50)
            add_fees(provider, searches, search_price(provider, settings))
        add_model(setup.judge, 1, 1, 80)
    return Estimate(
        calls=math.ceil(questions * sum(calls for _, calls, _, _ in items)),
        spent_usd=questions * sum(cost or 0 for _, _, cost, _ in items),
        assumed_usd=questions * sum(assumed for _, _, cost, assumed in items if cost is None),
        unpriced=tuple(dict.fromkeys(name for name, _, cost, _ in items if cost is None)),
    )
