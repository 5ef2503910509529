"""Turns what an editor enters (criteria, prices, question sets) into what is stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from services.errors import UsageError
from services.locales import phrase
from services.settings import Settings
from services.spending.money import chosen_currency
from services.validation.questions import check_questions, read_questions
from services.validation.records import Criteria, QuestionSet
from services.validation.setup import available_providers
from services.validation.store import Store

Amount = float | None  # None is an empty box


def shown_criteria(criteria: Criteria, settings: Settings) -> dict[str, Amount]:
    """Return the criteria in percent, seconds and the chosen currency."""
    return {name: value and round(value * _factor(name, settings), 6) for name, value in criteria}


def entered_criteria(shown: Mapping[str, Amount], settings: Settings) -> Criteria:
    stored = {name: value and value / _factor(name, settings) for name, value in shown.items()}
    return Criteria(**stored)


def shown_price(price_usd: Amount, settings: Settings) -> Amount:
    return price_usd and round(price_usd * chosen_currency(settings).per_dollar, 8)


def in_dollars(amount: float, settings: Settings) -> float:
    return amount / chosen_currency(settings).per_dollar


def priced_providers(settings: Settings) -> list[str]:
    return [name for name in available_providers(settings) if name not in ("folder", "ddgs")]


def currency_changes(settings: Settings, currency: str | None, rate: float) -> dict[str, str]:
    changes = {}
    if currency and currency != settings.currency:
        changes["FOOTNOTE_CURRENCY"] = currency
    if rate != settings.yuan_per_dollar:
        changes["FOOTNOTE_YUAN_PER_DOLLAR"] = str(rate)
    return changes


def price_changes(
    settings: Settings, models: Mapping[str, tuple[Amount, Amount]], searches: Mapping[str, Amount]
) -> dict[str, str]:
    """Take prices in the chosen currency. Empty boxes clear a price; those not named are kept."""
    model_prices, search_prices = dict(settings.model_prices), dict(settings.search_prices)
    for name, (tokens_in, tokens_out) in models.items():
        if tokens_in is None and tokens_out is None:
            model_prices.pop(name, None)
        elif tokens_in is None or tokens_out is None:
            raise UsageError(phrase("Enter both prices of the model."))
        else:
            model_prices[name] = (in_dollars(tokens_in, settings), in_dollars(tokens_out, settings))
    for name, fee in searches.items():
        if fee is None:
            search_prices.pop(name, None)
        else:
            search_prices[name] = in_dollars(fee, settings)
    pairs = (f"{name}:{prices[0]}/{prices[1]}" for name, prices in model_prices.items())
    fees = (f"{name}:{fee}" for name, fee in search_prices.items())
    return {"FOOTNOTE_MODEL_PRICES": ",".join(pairs), "FOOTNOTE_SEARCH_PRICES": ",".join(fees)}


def uploaded_set(data: bytes, file_name: str, encoding: str) -> QuestionSet:
    questions = read_questions(data, file_name, encoding)
    return QuestionSet(name=Path(file_name).stem, questions=tuple(questions))


def save_edited_set(
    store: Store, original: QuestionSet, name: str, rows: Sequence[list[str]], *, is_new: bool
) -> None:
    """Check the rows and save them. Under another name, a saved set is copied."""
    edited = original.replace(name=name, questions=tuple(check_questions(rows)))
    store.save_set(edited, is_new=is_new or name != original.name)


def _factor(criterion: str, settings: Settings) -> float:
    """Return the factor from a criterion's stored value to the one shown."""
    return {"p95_s": 1.0, "cost_usd": chosen_currency(settings).per_dollar}.get(criterion, 100.0)
