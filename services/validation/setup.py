"""Turns the choices for a run into its variants, and estimates what it will cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from services.answering.modes import find_mode
from services.errors import UsageError
from services.llm.endpoints import main_model, price_call
from services.locales import Phrase, listed, phrase, sentences
from services.prompts import DEFAULTS
from services.reading.budget import default_budget_chars
from services.retrieval.providers import PROVIDERS
from services.runtime import Runtime
from services.settings import Settings
from services.spending.money import format_cost
from services.validation.records import QuestionSet, Setup, Variant
from services.validation.store import Store

MAX_VARIANTS = 8
# What one answer usually takes: model calls, times the source text is sent, tokens out, searches.
_TYPICAL = {
    "off": (1, 0, 200, 0),
    "box": (1, 0.5, 250, 1),
    "fast": (2, 1, 300, 1.5),
    "agent": (3, 3, 450, 2.5),
    "research": (10, 12, 3000, 8),
}
_PROMPT_TOKENS, _CHARS_PER_TOKEN = 400, 2.5  # between English and Chinese


@dataclass(frozen=True)
class Estimate:
    """A rough figure. Its default caps leave room for twice as much."""

    cost_usd: float  # without the calls whose price is unknown
    calls: int
    unpriced: tuple[str, ...]  # the models and providers without a price

    @property
    def cap_usd(self) -> float:
        return max(1, math.ceil(2 * self.cost_usd))

    @property
    def max_calls(self) -> int:
        return 2 * self.calls + 20

    def describe(self, settings: Settings) -> Phrase:
        cost = format_cost(self.cost_usd, settings)
        if not self.unpriced:
            return phrase("about {calls:,} calls and {cost}.", calls=self.calls, cost=cost)
        unknown = phrase(
            "about {calls:,} calls. The price of {names} is unknown, so the cap counts calls.",
            calls=self.calls,
            names=listed(*self.unpriced),
        )
        rest = phrase("The rest costs about {cost}.", cost=cost)
        return sentences(unknown, rest) if self.cost_usd else unknown


def available_providers(settings: Settings) -> list[str]:
    return list(dict.fromkeys((*settings.provider_chain, *settings.connected_providers, "folder")))


def known_models(runtime: Runtime) -> list[str]:
    settings = runtime.settings
    names = [main_model(settings), settings.small_model, *settings.model_prices]
    return list(dict.fromkeys(filter(None, names))) if settings.has_model else []


def known_prompt_versions(runtime: Runtime) -> list[tuple[str, str]]:
    """Return the name and version of each prompt that has more than its default."""
    choices = []
    for name in DEFAULTS:
        if published := [each.version for each in runtime.prompts.versions(name)]:
            choices += [(name, version) for version in (*published, "default")]
    return choices


def suggested_modes(settings: Settings) -> list[str]:
    """Return a baseline that these settings can run, and the mode to measure against it."""
    return ["off" if settings.has_model else "box", "fast"]


def count_expected(questions: QuestionSet) -> int:
    """Return how many questions can be scored without a judge or a person."""
    return sum(bool(question.expected) for question in questions.questions)


def set_up(
    runtime: Runtime,
    questions: QuestionSet,
    modes: Sequence[str],
    *,
    models: Sequence[str] = (),
    providers: Sequence[str] = (),
    prompts: Sequence[tuple[str, str]] = (),
    judge: str = "",
    hold_search: bool = False,
) -> Setup:
    """Return a run of every combination of the choices. A prompt is its name and a version."""
    settings = runtime.settings
    modes = [find_mode(mode, settings).name for mode in modes]
    _check_choices(settings, modes, providers, bool(models or prompts or judge), hold_search)
    for name, version in prompts:
        runtime.prompts.get(name, version)
    live = {name: prompt.version for name, prompt in runtime.prompts.live().items()}
    usual_model = main_model(settings)
    variants: dict[str, Variant] = {}
    versions: Sequence[tuple[str, str] | None] = prompts or (None,)
    for mode, model, provider, prompt in product(
        sorted(modes, key=lambda mode: mode != "off"),
        models or [""],
        providers or [""],
        versions,
    ):
        if mode == "dify":  # the published app has its own model, search and prompts
            variants[mode] = Variant(mode=mode)
            continue
        if mode == "off":
            provider, prompt = (
                "",
                prompt if prompt and prompt[0] == "answer_without_search" else None,
            )
        details = [model * (len(models) > 1), provider * (len(providers) > 1)]
        chain = (provider,) if provider else settings.provider_chain
        variant = Variant(
            mode=mode,
            model=model or usual_model,
            small_model=usual_model and (settings.small_model or model or usual_model),
            providers=() if mode == "off" else chain,
            prompts=live | dict([prompt] if prompt else []),
            details=tuple(filter(None, [*details, prompt and ":".join(prompt)])),
        )
        variants[variant.name] = variant
    if not 0 < len(variants) <= MAX_VARIANTS:
        raise UsageError(
            phrase(
                "These choices make {count} variants. A run takes 1 to {max_variants}.",
                count=len(variants),
                max_variants=MAX_VARIANTS,
            )
        )
    return Setup(
        set_name=questions.name,
        is_model_written=questions.is_model_written,
        variants=tuple(variants.values()),
        criteria=Store(runtime.db).criteria(),
        context_chars=settings.context_chars,
        judge=judge,
        hold_search=hold_search and any(variant.providers for variant in variants.values()),
    )


def _check_choices(
    settings: Settings, modes: list[str], providers: Sequence[str], needs_model: bool, holds: bool
) -> None:
    if unknown := [name for name in providers if name not in available_providers(settings)]:
        names = ", ".join(available_providers(settings))
        raise UsageError(
            phrase(
                "The provider {name} is not set up. Choose from {names}.",
                name=unknown[0],
                names=names,
            )
        )
    if needs_model and not settings.has_model:
        raise UsageError(
            phrase("Models, prompts and a judge need a model endpoint. Set OPENAI_API_KEY.")
        )
    if holds and (len(set(providers)) > 1 or "dify" in modes):
        raise UsageError(
            phrase("Search results cannot be held fixed while comparing providers, or for Dify.")
        )


def estimate(settings: Settings, setup: Setup, questions: int) -> Estimate:
    """Estimate a run from typical sizes and the prices in force."""
    items: list[tuple[str, float, float | None]] = []  # for one question: name, calls, cost

    def add_model(model: str, calls: int, contexts: float, tokens_out: int) -> None:
        tokens_in = (
            calls * _PROMPT_TOKENS
            + contexts * (setup.context_chars or default_budget_chars([])) / _CHARS_PER_TOKEN
        )
        items.append((model, calls, price_call(settings, model, round(tokens_in), tokens_out)))

    def add_searches(variant: Variant, searches: float) -> None:
        name = variant.providers[0]
        price = settings.search_prices.get(name, PROVIDERS[name].price_usd)
        items.append((name, searches, price and price * searches))

    for variant in setup.variants:
        calls, contexts, tokens_out, searches = _TYPICAL.get(variant.mode, _TYPICAL["agent"])
        if variant.mode == "dify":
            items.append(("Dify", 1, None))
        if variant.model:
            add_model(variant.model, calls, contexts, tokens_out)
        if variant.providers and not setup.hold_search:
            add_searches(variant, searches if variant.model else 1)
        if setup.judge:
            add_model(setup.judge, 1, 0.5, 60)
    if setup.hold_search:
        searcher = next(variant for variant in setup.variants if variant.providers)
        add_searches(searcher, _TYPICAL["fast"][3])
        if searcher.small_model:
            add_model(searcher.small_model, 1, 0, 50)
    return Estimate(
        cost_usd=questions * sum(cost or 0 for _, _, cost in items),
        calls=math.ceil(questions * sum(calls for _, calls, _ in items)),
        unpriced=tuple(dict.fromkeys(name for name, _, cost in items if cost is None)),
    )
