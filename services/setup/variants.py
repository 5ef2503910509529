"""The modes, models and search providers that the settings offer, to use or to compare."""

from dataclasses import replace
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from services.answering.context import RunContext
from services.answering.labels import mode_name
from services.answering.modes import MODES, find_mode
from services.common.errors import UsageError
from services.common.locales import Phrase, phrase
from services.llm.client import ModelClient
from services.llm.endpoints import PRESETS, find_endpoint, main_model
from services.retrieval.providers import provider_name
from services.runtime import Policy, Runtime
from services.settings import Settings

VariantKind = Literal["mode", "model", "provider"]
_BASELINES = ("off", "box")


class AnswerVariant(NamedTuple):
    kind: VariantKind
    name: str

    @property
    def mode(self) -> str:
        return self.name if self.kind == "mode" else "fast"

    @property
    def title(self) -> Phrase:
        if self.kind == "mode":
            return mode_name(self.name)
        return provider_name(self.name) if self.kind == "provider" else Phrase.as_is(self.name)

    def context(self, runtime: Runtime, caller: str, policy: Policy) -> RunContext:
        """Return a context that uses only this model or provider, with no fallback."""
        if self.kind == "provider":
            policy = replace(policy, providers=(self.name,))
        ctx = runtime.context(caller, policy)
        if self.kind == "model":
            alone = ModelClient(ctx.wallet, fails_over=False)
            return replace(ctx, model=self.name, client=alone)
        return ctx


def offered_variants(settings: Settings, *, is_editor: bool) -> list[AnswerVariant]:
    modes = offered_modes(settings, is_editor=is_editor, is_comparing=True)
    models = known_models(settings) if settings.has_model else []
    return [
        *(AnswerVariant("mode", name) for name in modes),
        *(AnswerVariant("model", name) for name in models),
        *(AnswerVariant("provider", name) for name in settings.provider_chain),
    ]


def require_comparable(
    variants: tuple[AnswerVariant, ...], settings: Settings, *, is_editor: bool
) -> None:
    if (
        not 2 <= len(set(variants)) == len(variants) <= 3
        or len({variant.kind for variant in variants}) > 1
    ):
        raise UsageError(phrase("Choose two or three of one kind: modes, models or providers."))
    offered = offered_variants(settings, is_editor=is_editor)
    if withheld := [variant for variant in variants if variant not in offered]:
        name = withheld[0].title
        raise UsageError(phrase("{name} is not offered here. Choose another.", name=name))


def offered_modes(settings: Settings, *, is_editor: bool, is_comparing: bool = False) -> list[str]:
    """Return the modes that can run and that this person may choose."""
    withheld = set[str]()
    if not (is_editor or is_comparing):
        withheld.update(_BASELINES)
    if not (is_editor or settings.visitor_research):
        withheld.add("research")
    usable = (name for name, mode in MODES.items() if not mode.obstacle(settings))
    return [name for name in usable if name not in withheld]


def require_mode(
    name: str, settings: Settings, *, is_editor: bool, is_comparing: bool = False
) -> None:
    if is_editor:
        find_mode(name, settings)  # which names what is missing
    elif name not in offered_modes(settings, is_editor=False, is_comparing=is_comparing):
        raise UsageError(phrase("That mode is not offered here. Choose another."))


def known_models(settings: Settings) -> list[str]:
    """Return the models that the settings name, and the usual one of each well-known endpoint."""
    hosts = {urlsplit(preset.base_url).netloc for preset in PRESETS.values()}
    usual = [
        f"@{name}" for name, e in settings.endpoints.items() if urlsplit(e.url).netloc in hosts
    ]
    named = [main_model(settings), settings.small_model, settings.fallback_model]
    served = [
        find_endpoint(settings, model).full_name
        for model in (*named, *settings.model_prices, *usual)
        if model and (settings.has_main_endpoint or settings.endpoint_of(model))
    ]
    return list(dict.fromkeys(served))
