"""The currency, and the prices that costs are counted in."""

from collections.abc import Callable

import streamlit as st

from pages.widgets import choose, reporting_errors, say, show_message, show_outcome, t
from pages.widgets.clicks import saved_on_change
from pages.widgets.unsaved import kept, reset_fields
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.settings import Settings
from services.setup.changes import list_price
from services.setup.saving import save_settings
from services.setup.variants import known_models
from services.spending.money import chosen_currency
from services.validation import prices
from services.validation.prices import ask_for_price
from services.validation.store import Store


def show_prices(runtime: Runtime) -> None:
    store = Store(runtime.db)
    st.caption(t("An empty box means the list price, where Footnote knows one. Enter 0 for free."))
    show_missing_prices(runtime.settings)
    _show_currency(store, runtime.settings)
    _show_amounts(store, runtime.settings)


def show_missing_prices(settings: Settings, open_prices: Callable[[], None] | None = None) -> None:
    """Say at what price the budget counts each model whose own is unknown."""
    asked = [words for model in known_models(settings) if (words := ask_for_price(settings, model))]
    with st.container(gap=None):
        for words in asked:
            show_message(say(words), "warning")
        if asked and open_prices:
            st.button(t("Enter the prices"), on_click=open_prices)


def _show_amounts(store: Store, settings: Settings) -> None:
    """Show a row for every model, so that no typed price is hidden."""
    sign, saved, entered = chosen_currency(settings).sign, prices.shown_prices(settings), {}

    def ask(label: str, kind: str, owner: str) -> None:
        box = kept(f"{kind}_{owner}_{sign}", saved.get((kind, owner)))
        price = list_price(kind, owner, settings)
        hint = t("unknown") if price is None else t("list price: {price:g}", price=price)
        entered[kind, owner] = st.number_input(
            label, 0.0, value=None, format="%g", placeholder=hint, width=215, **box
        )

    def add_model() -> None:
        added.append(st.session_state["priced_model"].strip())
        st.session_state["priced_model"] = ""

    added = st.session_state.setdefault("priced_models", [])
    for model in dict.fromkeys(
        filter(None, [*known_models(settings), settings.builtin_model, *added])
    ):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(model, width=215)
            ask(t("{sign} a million input tokens", sign=sign), "input", model)
            ask(t("{sign} a million output tokens", sign=sign), "output", model)
    st.text_input(t("Another model's name"), key="priced_model", on_change=add_model, width=215)
    with st.container(horizontal=True):
        for name in prices.priced_providers(settings):
            ask(f"{say(provider_name(name))}, {sign} {t('a search')}", "search", name)
    if st.button(t("Save the prices"), type="primary"):
        with reporting_errors():
            prices.save_prices(store, entered, settings)
            reset_fields("input_", "output_", "search_")
            st.session_state["saved_prices"] = (t("Saved to .env."), "success")
            st.rerun()
    show_outcome("saved_prices")


def _show_currency(store: Store, settings: Settings) -> None:
    signs, currency = {"USD": t("US dollars"), "CNY": t("Yuan")}, settings.currency
    with st.container(horizontal=True):
        box = saved_on_change(
            "currency", currency, lambda to: save_settings({"FOOTNOTE_CURRENCY": to})
        )
        choose(st.segmented_control, t("Currency"), signs, default=currency, **box)
        rate = settings.yuan_per_dollar
        box = saved_on_change("rate", rate, lambda to: prices.change_rate(store, to, settings))
        st.number_input(t("Yuan to the dollar"), 0.01, value=rate, width=160, **box)
