"""Turns the choices for a run into its variants, and estimates what it will cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from services.answering.modes import find_mode
from services.errors import UsageError
from services.llm.endpoints import main_model, price_call
from services.locales import Phrase, listed, phrase, sentences
from services.prompts import DEFAULTS, Prompt
from services.reading.budget import default_budget_chars
from services.retrieval.providers import search_price
from services.runtime import Runtime
from services.settings import Settings
from services.spending.money import format_cost
from services.validation.records import DRAFT, NO_JUDGE, QuestionSet, Setup, Variant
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
_NOTE_CHARS = 60
# These are sent only when a search goes wrong, so a run cannot measure them.
FAULT_PROMPTS = ("nothing_found", "search_unavailable", "stale_results")
# A draft of one of these changes what is searched for, so its searches cannot be held.
_QUERY_PROMPTS = ("plan", "research_plan", "tool_web_search")
_NEEDS_MODEL = phrase("Models, prompts and a judge need a model endpoint. Set OPENAI_API_KEY.")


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


def known_prompt_versions(runtime: Runtime) -> dict[tuple[str, str], str]:
    """Return a title for each version of the prompts that have more than their default."""
    titles = {}
    for name in DEFAULTS:
        if notes := {each.version: each.note for each in runtime.prompts.versions(name)}:
            for version, note in (notes | {"default": ""}).items():
                titles[name, version] = f"{name}:{version} {_short(note)}".strip()
    return titles


def suggested_modes(settings: Settings) -> list[str]:
    """Return a baseline that these settings can run, and the mode to measure against it."""
    return ["off" if settings.has_model else "box", "fast"]


def count_expected(questions: QuestionSet) -> int:
    """Return how many questions can be scored without a judge or a person."""
    return sum(bool(question.expected) for question in questions.questions)


def choose_judge(runtime: Runtime, judge: str) -> str:
    """Return the judge's model: the one named, none for NO_JUDGE, or else the chat's if any."""
    if judge.strip().lower() == NO_JUDGE:
        return ""
    if model := main_model(runtime.settings):
        return judge.strip() or model
    if judge.strip():
        raise UsageError(_NEEDS_MODEL)
    return ""


def set_up_draft(
    runtime: Runtime, questions: QuestionSet, mode: str, draft: Prompt, note: str
) -> Setup:
    """Return a run of an unpublished draft against the live prompt."""
    live = runtime.prompts.live()[draft.name]
    holds = draft.name not in _QUERY_PROMPTS
    setup = set_up(
        runtime, questions, [mode], prompts=[(live.name, live.version)], hold_search=holds
    )
    [published] = setup.variants
    drafted = published.replace(
        prompts=published.prompts | {draft.name: DRAFT}, note=_short(note), draft=draft.text
    )
    return setup.replace(variants=(published, drafted))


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
    _check_choices(settings, modes, providers, bool(models or prompts), hold_search)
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
            details=tuple(filter(None, details)),
            compared_prompt=prompt[0] if prompt else "",
            note=_change_note(runtime, *prompt) if prompt else "",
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
        judge=choose_judge(runtime, judge),
        yuan_per_dollar=settings.yuan_per_dollar,
        judge_prompt=live["judge"],
        hold_search=hold_search and any(variant.providers for variant in variants.values()),
    )


def _change_note(runtime: Runtime, name: str, version: str) -> str:
    notes = {each.version: each.note for each in runtime.prompts.versions(name)}
    return _short(notes.get(version, ""))


def _short(note: str) -> str:
    note = " ".join(note.split())
    return note if len(note) <= _NOTE_CHARS else f"{note[: _NOTE_CHARS - 1]}…"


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
        raise UsageError(_NEEDS_MODEL)
    if holds and (len(set(providers)) > 1 or "dify" in modes):
        raise UsageError(
            phrase("Search results cannot be held fixed while comparing providers, or for Dify.")
        )


def estimate(settings: Settings, setup: Setup, questions: int) -> Estimate:
    """Estimate a run from typical sizes and the prices in force, as if every answer were judged."""
    items: list[_Item] = []
    for variant in setup.variants:
        calls, contexts, tokens_out, searches = _TYPICAL.get(variant.mode, _TYPICAL["agent"])
        if variant.mode == "dify":
            items.append(_Item("Dify", 1, None))
        if variant.model:
            items.append(_model_item(settings, setup, variant.model, calls, contexts, tokens_out))
        if variant.providers and not setup.hold_search:
            items.append(_search_item(settings, variant, searches if variant.model else 1))
        items += _judge_items(settings, setup)
    if setup.hold_search:
        searcher = next(variant for variant in setup.variants if variant.providers)
        items.append(_search_item(settings, searcher, _TYPICAL["fast"][3]))
        if searcher.small_model:
            items.append(_model_item(settings, setup, searcher.small_model, 1, 0, 50))
    return _add_up(items, questions)


def estimate_judging(settings: Settings, setup: Setup, answers: int) -> Estimate:
    return _add_up(_judge_items(settings, setup), answers)


class _Item(NamedTuple):
    """What one model or provider takes for one question."""

    name: str
    calls: float
    cost_usd: float | None


def _model_item(
    settings: Settings, setup: Setup, model: str, calls: int, contexts: float, tokens_out: int
) -> _Item:
    context_tokens = (setup.context_chars or default_budget_chars([])) / _CHARS_PER_TOKEN
    tokens_in = round(calls * _PROMPT_TOKENS + contexts * context_tokens)
    return _Item(model, calls, price_call(settings, model, tokens_in, tokens_out))


def _search_item(settings: Settings, variant: Variant, searches: float) -> _Item:
    price = search_price(variant.providers[0], settings)
    return _Item(variant.providers[0], searches, price and price * searches)


def _judge_items(settings: Settings, setup: Setup) -> list[_Item]:
    return [_model_item(settings, setup, setup.judge, 1, 0.25, 60)] if setup.judge else []


def _add_up(items: Sequence[_Item], times: int) -> Estimate:
    return Estimate(
        cost_usd=times * sum(item.cost_usd or 0 for item in items),
        calls=math.ceil(times * sum(item.calls for item in items)),
        unpriced=tuple(dict.fromkeys(item.name for item in items if item.cost_usd is None)),
    )
