"""Turns the choices for a run into its variants."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from services.answering.holding import can_hold
from services.answering.modes import MODES, find_mode
from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.llm.endpoints import find_endpoint, main_model
from services.prompts import DEFAULTS, Prompt
from services.prompts.store import DEFAULTS_CHECKSUM
from services.retrieval.documents.listing import list_folder
from services.runtime import Runtime
from services.settings import Settings, endpoint_variable, env_name
from services.validation.records import DRAFT, NO_JUDGE, OUTSIDE, QuestionSet, Run, Setup, Variant
from services.validation.store import Store

MAX_VARIANTS = 8
_NOTE_CHARS = 60
# These are sent only when a search goes wrong, so a run cannot measure them.
FAULT_PROMPTS = ("nothing_found", "search_unavailable", "stale_results")
_NEEDS_MODEL = phrase("Models, prompts and a judge need a model endpoint. Set OPENAI_API_KEY.")


def available_providers(settings: Settings) -> list[str]:
    return list(dict.fromkeys((*settings.provider_chain, *settings.connected_providers, "folder")))


def known_prompt_versions(runtime: Runtime) -> dict[tuple[str, str], str]:
    """Return a title for each version of the prompts that have more than their default."""
    return {
        (name, version): f"{name}:{version} {notes.get(version, '')}".strip()
        for name in DEFAULTS
        if (notes := _change_notes(runtime, name))
        for version in (*notes, "default")
    }


def suggested_modes(settings: Settings) -> list[str]:
    """Return a baseline that these settings can run, the mode to build, and one to buy."""
    bought = [] if MODES["builtin"].obstacle(settings) else ["builtin"]
    return ["off" if settings.has_model else "box", "fast", *bought]


def choose_judge(runtime: Runtime, judge: str) -> str:
    """Return the judge's model: the one named, none for NO_JUDGE, or else the chat's if any."""
    if judge.strip().lower() == NO_JUDGE:
        return ""
    if model := main_model(runtime.settings):
        return judge.strip() or model
    if judge.strip():
        raise UsageError(_NEEDS_MODEL)
    return ""


def describe_conditions(settings: Settings) -> dict[str, str]:
    """Return what shapes an answer besides its prompts, by the name of its setting."""
    model = main_model(settings)
    small_model = model and (settings.small_model or model)
    values = {
        "model": model,
        "small_model": small_model,
        "fallback_model": settings.fallback_model,
        "second_search": {True: "true", False: "false", None: "default"}[settings.second_search],
        "providers": ",".join(settings.provider_chain),
        "sites": ",".join(sorted(settings.sites)),
        "context_chars": settings.context_chars or "default",
        "rerank_model": settings.rerank_model,
    }
    if "folder" in settings.provider_chain:
        with suppress(FootnoteError):  # the run's searches report it
            stamps = sorted(list_folder(settings.folder).documents.items())
            checksum = zlib.crc32(ascii(stamps).encode())  # of their names, sizes and times
            values["folder"] = f"{len(stamps)} file(s), checksum {checksum:08x}"
    conditions = {env_name(name): str(value or "") for name, value in values.items()}
    for endpoint in (find_endpoint(settings, name) for name in (model, small_model) if name):
        address = re.sub("//[^/]*@", "//", endpoint.base_url)  # without a password
        conditions[endpoint_variable(endpoint.name, "URL")] = settings.redact(address)
    return conditions


def with_conditions(run: Run, settings: Settings) -> Setup:
    """Return the setup of a run that starts or resumes. A changed condition reads "old → new".

    Conditions that no answer was made with are forgotten, such as a mistyped address.
    """
    variants = []
    for variant in run.setup.variants:
        now = describe_conditions(run.setup.settings_of(variant, settings))
        if run.done:
            now = {
                name: " → ".join(dict.fromkeys([*then.split(" → "), now.get(name, "")]))
                for name, then in variant.conditions.items()
            }
        variants.append(variant.replace(conditions=now))
    return run.setup if run.done == run.total else run.setup.replace(variants=tuple(variants))


def set_up_draft(
    runtime: Runtime, questions: QuestionSet, mode: str, draft: Prompt, note: str
) -> Setup:
    """Return a run of an unpublished draft against the live prompt."""
    live = runtime.prompts.live()[draft.name]
    holds = can_hold(mode, draft.name)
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
    systems: Sequence[str] = (),
) -> Setup:
    """Return a run of every combination of the choices, and of these other systems' answers.

    A prompt is its name and a version.
    """
    settings = runtime.settings
    modes = [find_mode(mode, settings).name for mode in modes]
    _check_choices(settings, modes, providers, bool(models or prompts), hold_search)
    for name, version in prompts:
        runtime.prompts.get(name, version)
    live = {name: prompt.version for name, prompt in runtime.prompts.live().items()}
    usual_model = main_model(settings)
    variants: dict[str, Variant] = {}
    modes.sort(key=lambda mode: mode != "off")
    choices = product(modes, models or [""], providers or [""], prompts or [("", "")])
    for mode, model, provider, (name, version) in choices:
        if mode == "dify":  # the published app has its own model, search and prompts
            variants[mode] = Variant(mode=mode)
            continue
        if mode == "builtin":
            model = find_endpoint(settings, settings.builtin_model).full_name
            variants[mode] = Variant(mode=mode, model=model, prompts=live)
            continue
        if mode == "off":
            provider, name = "", name if name == "answer_without_search" else ""
        details = [model * (len(models) > 1), provider * (len(providers) > 1)]
        chain = (provider,) if provider else settings.provider_chain
        variant = Variant(
            mode=mode,
            model=model or usual_model,
            small_model=usual_model and (settings.small_model or model or usual_model),
            providers=() if mode == "off" else chain,
            prompts=live | {name: version} if name else live,
            details=tuple(filter(None, details)),
            compared_prompt=name,
            note=_change_notes(runtime, name).get(version, ""),
        )
        variants[variant.name] = variant
    variants |= {f"answer: {name}": Variant(mode=OUTSIDE, system=name) for name in systems}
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
        defaults_checksum=DEFAULTS_CHECKSUM,
        sites=settings.sites,
        hold_search=hold_search and any(variant.providers for variant in variants.values()),
    )


def _change_notes(runtime: Runtime, name: str) -> dict[str, str]:
    return {each.version: _short(each.note) for each in runtime.prompts.versions(name)}


def _short(note: str) -> str:
    note = " ".join(note.split())
    return note if len(note) <= _NOTE_CHARS else f"{note[: _NOTE_CHARS - 1]}…"


def _check_choices(
    settings: Settings, modes: list[str], providers: Sequence[str], needs_model: bool, holds: bool
) -> None:
    known = available_providers(settings)
    if unknown := [name for name in providers if name not in known]:
        words = phrase("The provider {name} is not set up. Choose from {names}.")
        raise UsageError(words.fill(name=unknown[0], names=", ".join(known)))
    if needs_model and not settings.has_model:
        raise UsageError(_NEEDS_MODEL)
    if holds and (len(set(providers)) > 1 or "dify" in modes):
        raise UsageError(
            phrase("Search results cannot be held fixed while comparing providers, or for Dify.")
        )
