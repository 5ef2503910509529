"""Spending in words. Amounts are kept in dollars, and shown in the currency that the user chose."""

from typing import NamedTuple

from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import describe_age
from services.settings import Settings

_USED_UP = {
    "usd": phrase("Today's budget is used up."),
    "model_calls": phrase("Today's model calls are used up."),
    "searches": phrase("Today's paid searches are used up."),
}
_SETTINGS = {
    "usd": "FOOTNOTE_DAILY_BUDGET",
    "model_calls": "FOOTNOTE_DAILY_MODEL_CALLS",
    "searches": "FOOTNOTE_DAILY_PAID_SEARCHES",
}


class Currency(NamedTuple):
    sign: str
    per_dollar: float


def find_currency(code: str, settings: Settings) -> Currency | None:
    yuan = Currency("¥", settings.yuan_per_dollar)
    return {"USD": Currency("$", 1.0), "CNY": yuan, "RMB": yuan}.get(code)


def chosen_currency(settings: Settings) -> Currency:
    currency = find_currency(settings.currency, settings)
    assert currency  # the setting allows no other
    return currency


def format_total(cost_usd: float, settings: Settings) -> str:
    """Return a sum to the cent, so that those on one page can be compared at a glance."""
    sign, per_dollar = chosen_currency(settings)
    amount = cost_usd * per_dollar
    return f"<{sign}0.01" if 0 < amount < 0.005 else f"{sign}{amount:,.2f}"


def format_cost(cost_usd: float, settings: Settings) -> str:
    """Return a cost in the chosen currency, with enough digits to tell it from nothing."""
    sign, per_dollar = chosen_currency(settings)
    amount = cost_usd * per_dollar
    if 0 < amount < 0.00005:
        return f"<{sign}0.0001"
    return f"{sign}{amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def describe_cap(measure: str, is_personal: bool, wait_s: float, names_setting: bool) -> Phrase:
    words = [
        phrase("You have used your share for today.") if is_personal else _USED_UP[measure],
        phrase("The limit lifts at midnight UTC, in about {wait}.", wait=describe_age(wait_s)),
    ]
    if names_setting:
        words.append(phrase("{name} sets it.", name=_SETTINGS[measure]))
    return sentences(*words)
