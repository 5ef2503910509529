"""Changes of settings: trying and saving one, and the limits and prices in an editor's units."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from services.common.errors import FootnoteError
from services.common.locales import Bilingual, Phrase, phrase, sentences
from services.llm.endpoints import price_call
from services.llm.responses import search_fee
from services.retrieval.providers import search_price
from services.runtime import Runtime
from services.settings import Settings, env_name, load_settings
from services.setup.doctor import check_model, check_provider, examine_documents
from services.setup.saving import check_changeable, save_settings
from services.spending.money import chosen_currency

_FOLDER_TIMEOUT_S = 5
_TOKENS = 1000  # a call of a million would be priced at a model's rate for long requests


@dataclass(frozen=True)
class Change:
    variables: Mapping[str, str]
    models: tuple[str, ...] = ()  # tested before saving
    provider: str = ""  # tested before saving
    notes: tuple[Phrase, ...] = ()  # side effects of saving, to tell the editor


def save_change(change: Change) -> bool:
    """Put a change in force, and tell whether the settings are now any different."""
    before = load_settings()
    if change.variables:
        save_settings(change.variables)
    return load_settings() != before


def try_change(change: Change, findings: list[Bilingual]) -> None:
    """Try a change without saving it, and raise what fails. Remarks are added to `findings`."""
    # The environment wins over typed values, so its key could be sent to a typed address.
    check_changeable(change.variables)
    with closing(Runtime(load_settings(change.variables))) as runtime:
        for model in change.models:
            try:
                check_model(runtime, model)
            except FootnoteError as error:
                failed = phrase("{model} did not answer.", model=model)
                raise FootnoteError(sentences(failed, error), code=error.code) from None
        if change.provider == "folder":
            checkup = examine_documents(runtime.settings, _FOLDER_TIMEOUT_S)
            findings += checkup.notes
            if checkup.problem:
                raise checkup.problem
        elif change.provider:
            check_provider(runtime, change.provider)


def shown_limits(settings: Settings) -> dict[str, float]:
    """Return each limit by its field of the settings."""
    factors = _factors(settings)
    return {
        **{name: round(getattr(settings, name) * factor, 6) for name, factor in factors.items()},
        "daily_model_calls": settings.daily_model_calls,
        "daily_paid_searches": settings.daily_paid_searches,
        "visitor_research": settings.visitor_research,
    }


def limits_change(settings: Settings, entered: Mapping[str, float]) -> Change:
    """Only a changed limit is written, so that the others are not rounded."""
    factors, shown = _factors(settings), shown_limits(settings)
    changed = {name: value for name, value in entered.items() if value != shown[name]}
    stored = {n: value / factors[n] if n in factors else value for n, value in changed.items()}
    return Change({env_name(name): str(value).lower() for name, value in stored.items()})


def _factors(settings: Settings) -> dict[str, float]:
    return {"daily_budget": chosen_currency(settings).per_dollar, "person_share": 100.0}


def list_price(kind: str, owner: str, settings: Settings) -> float | None:
    """Return the price of a search, or of a million input or output tokens, as it is shown."""
    unpriced = settings.model_copy(update={"model_prices": {}, "search_prices": {}})
    if (kind, owner) == ("search", "builtin"):
        price_usd = search_fee(unpriced, settings.builtin_model)
    elif kind == "search":
        price_usd = search_price(owner, unpriced)
    else:
        tokens = (_TOKENS, 0) if kind == "input" else (0, _TOKENS)
        cost_usd = price_call(unpriced, owner, *tokens)
        price_usd = cost_usd and cost_usd * 1e6 / _TOKENS
    return price_usd and round(price_usd * chosen_currency(settings).per_dollar, 4)
