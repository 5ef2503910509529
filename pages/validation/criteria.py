"""What would count as success, and the prices that costs are counted in."""

import streamlit as st

from pages.widgets import reporting_errors, say, show_message, t
from services.retrieval import provider_label
from services.runtime import Runtime
from services.settings import Settings, save_settings
from services.spending.money import chosen_currency
from services.validation.entering import (
    Amount,
    currency_changes,
    entered_criteria,
    price_changes,
    priced_providers,
    shown_criteria,
    shown_price,
)
from services.validation.records import CRITERIA
from services.validation.setup import known_models
from services.validation.store import Store


def show_criteria(runtime: Runtime, store: Store) -> None:
    settings = runtime.settings
    sign = chosen_currency(settings).sign
    least, most = t("at least"), t("at most")
    units = {"p95_s": f"{most}, {t('s')}", "cost_usd": f"{most}, {sign}"}  # the rest are shares
    st.subheader(t("What would count as success?"), anchor=False)
    st.caption(
        t(
            "Agree on this before you measure: a run keeps the criteria that it began with. Clear "
            "a box to leave that criterion out. 19 in 20 answers are done by the P95 time."
        )
    )
    with st.form("criteria", border=False):
        values = {}
        saved = shown_criteria(store.criteria(), settings)
        for name, column in zip(saved, st.columns(5), strict=True):
            unit = units.get(name, f"{least}, %")
            st.session_state.setdefault(key := f"{name}_{sign}", saved[name])
            values[name] = column.number_input(
                f"{say(CRITERIA[name])}  \n({unit})",
                min_value=0.0001 if name in units else 0.0,
                max_value=None if name in units else 100.0,
                value=None,
                step=0.01 if name == "cost_usd" else 1.0,
                format="%g",
                key=key,
            )
        if st.form_submit_button(t("Save the criteria"), type="primary"):
            store.save_criteria(entered_criteria(values, settings))
            show_message(t("Saved. Next, add questions."), "success")
    _show_prices(runtime)


def _show_prices(runtime: Runtime) -> None:
    settings = runtime.settings
    sign, rate = chosen_currency(settings)
    st.subheader(t("Prices"), anchor=False)
    st.caption(t("An empty box means the list price, where Footnote knows one. Enter 0 for free."))

    def ask(label: str, saved_usd: Amount, key: str) -> Amount:
        st.session_state.setdefault(key := f"{key}_{rate}", shown_price(saved_usd, settings))
        return st.number_input(label, 0.0, value=None, format="%g", key=key, width=240)

    _show_currency(settings)
    models, searches = {}, {}
    with st.container(horizontal=True):
        label = t("Model")
        if model := st.selectbox(label, known_models(runtime), accept_new_options=True, width=240):
            saved = settings.model_prices.get(model, (None, None))
            models[model] = (
                ask(t("{sign} a million input tokens", sign=sign), saved[0], f"in_{model}"),
                ask(t("{sign} a million output tokens", sign=sign), saved[1], f"out_{model}"),
            )
    with st.container(horizontal=True):
        for name in priced_providers(settings):
            label = f"{provider_label(name)}, {sign} {t('a search')}"
            searches[name] = ask(label, settings.search_prices.get(name), name)
    if st.button(t("Save the prices")):
        with reporting_errors():
            _save(price_changes(settings, models, searches))
    if st.session_state.pop("has_saved_prices", False):
        show_message(t("Saved to .env."), "success")


def _show_currency(settings: Settings) -> None:
    with st.container(horizontal=True):
        signs = {"USD": t("US dollars"), "CNY": t("Yuan")}
        currency = st.segmented_control(
            t("Currency"), signs, format_func=signs.__getitem__, default=settings.currency
        )
        label = t("Yuan to the dollar")
        rate = st.number_input(label, 0.01, value=settings.yuan_per_dollar, width=160)
    if changes := currency_changes(settings, currency, rate):
        with reporting_errors():
            _save(changes)


def _save(changes: dict[str, str]) -> None:
    save_settings(changes)
    st.session_state["has_saved_prices"] = True
    st.rerun()
