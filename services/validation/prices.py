"""Turns the criteria and prices that an editor enters into what is stored, which is in dollars.

An amount that was typed in yuan is remembered as such, and keeps its figure when the rate changes.
"""

import math
from collections.abc import Mapping

from services.common.errors import UsageError
from services.common.locales import Phrase, phrase
from services.llm.endpoints import UNKNOWN_PRICES_USD, price_call
from services.settings import Settings
from services.setup.saving import save_settings
from services.spending.money import chosen_currency
from services.validation.records import Criteria
from services.validation.setup import available_providers
from services.validation.store import Store

Amount = float | None  # None is an empty box
# A price is named by its kind and owner: ("input", model), ("output", model), ("search", provider).
Prices = Mapping[tuple[str, str], Amount]
_COST = ("criterion", "cost_usd")


def shown_criteria(criteria: Criteria, settings: Settings) -> dict[str, Amount]:
    """Return the criteria in percent, seconds and the chosen currency."""
    return {name: value and round(value * _factor(name, settings), 6) for name, value in criteria}


def save_criteria(store: Store, shown: Mapping[str, Amount], settings: Settings) -> None:
    before = store.criteria()
    unchanged = shown_criteria(before, settings)
    changed = {name: value for name, value in shown.items() if value != unchanged[name]}
    stored = {name: value and value / _factor(name, settings) for name, value in changed.items()}
    store.save_criteria(Criteria(**dict(before) | stored))
    if "cost_usd" in changed:
        _remember(store, {_COST: changed["cost_usd"]}, settings)


def in_dollars(amount: float, settings: Settings) -> float:
    return amount / chosen_currency(settings).per_dollar


def priced_providers(settings: Settings) -> list[str]:
    paid = [name for name in available_providers(settings) if name not in ("folder", "ddgs")]
    return [*paid, "builtin"] if settings.builtin_model else paid


def shown_prices(settings: Settings) -> Prices:
    rate = chosen_currency(settings).per_dollar
    return {name: round(dollars * rate, 8) for name, dollars in _stored(settings).items()}


def save_prices(store: Store, entered: Prices, settings: Settings) -> None:
    """Take prices in the chosen currency. Empty boxes clear a price; those not named are kept."""
    shown = shown_prices(settings)
    changed = {name: amount for name, amount in entered.items() if amount != shown.get(name)}
    dollars = {name: amount and in_dollars(amount, settings) for name, amount in changed.items()}
    save_settings(_as_settings({**_stored(settings), **dollars}))
    _remember(store, changed, settings)


def change_rate(store: Store, rate: float, settings: Settings) -> None:
    criteria = store.criteria()
    stored: dict[tuple[str, str], Amount] = {**_stored(settings), _COST: criteria.cost_usd}
    # Skip any amount that has since been edited in .env.
    typed = {
        name: yuan
        for name, (yuan, dollars) in store.yuan_amounts().items()
        if math.isclose(stored.get(name) or 0, dollars)
    }
    stored |= {name: yuan / rate for name, yuan in typed.items()}
    cost_usd = stored.pop(_COST)
    prices = _as_settings(stored) if typed.keys() - {_COST} else {}
    save_settings({"FOOTNOTE_YUAN_PER_DOLLAR": str(rate), **prices})
    store.save_criteria(criteria.replace(cost_usd=cost_usd))
    store.save_yuan_amounts(typed, rate)


def _remember(store: Store, changed: Prices, settings: Settings) -> None:
    in_yuan = changed if settings.currency == "CNY" else dict.fromkeys(changed)
    store.save_yuan_amounts(in_yuan, settings.yuan_per_dollar)


def _stored(settings: Settings) -> dict[tuple[str, str], float]:
    prices = {("search", name): fee for name, fee in settings.search_prices.items()}
    for model, (tokens_in, tokens_out) in settings.model_prices.items():
        prices |= {("input", model): tokens_in, ("output", model): tokens_out}
    return prices


def _as_settings(prices: Prices) -> dict[str, str]:
    known = {name: dollars for name, dollars in prices.items() if dollars is not None}
    pairs = []
    for model in dict.fromkeys(owner for kind, owner in known if kind != "search"):
        if not {("input", model), ("output", model)} <= known.keys():
            raise UsageError(phrase("Enter both prices of the model {model}.", model=model))
        pairs.append(f"{model}:{known['input', model]}/{known['output', model]}")
    fees = [f"{owner}:{fee}" for (kind, owner), fee in known.items() if kind == "search"]
    return {"FOOTNOTE_MODEL_PRICES": ",".join(pairs), "FOOTNOTE_SEARCH_PRICES": ",".join(fees)}


def _factor(criterion: str, settings: Settings) -> float:
    """Return the factor from a criterion's stored value to the one shown."""
    return {"p95_s": 1.0, "cost_usd": chosen_currency(settings).per_dollar}.get(criterion, 100.0)


def ask_for_price(settings: Settings, model: str) -> Phrase | None:
    """Say how the budget counts a model whose price is not known."""
    if price_call(settings, model, 1, 1) is not None:
        return None
    return phrase(
        "The price of {model} is not known, so the budget counts it at ${price_in} and "
        "${price_out} for a million tokens in and out. Enter its real price under Setup, Prices, "
        "or 0 if it is free.",
        model=model,
        price_in=UNKNOWN_PRICES_USD[0],
        price_out=UNKNOWN_PRICES_USD[1],
    )
