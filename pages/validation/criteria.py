"""What would count as success, and the prices that costs are counted in."""

import streamlit as st

from pages.widgets import reporting_errors, say, show_outcome, t
from services.retrieval import provider_label
from services.runtime import Runtime
from services.settings import Settings, save_settings
from services.spending.money import chosen_currency
from services.validation import prices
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
        saved = prices.shown_criteria(store.criteria(), settings)
        for name, column in zip(saved, st.columns(5), strict=True):
            unit = units.get(name, f"{least}, %")
            _follow(key := f"{name}_{sign}", saved[name])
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
            prices.save_criteria(store, values, settings)
            st.session_state["saved_criteria"] = (t("Saved. Next, add questions."), "success")
            st.rerun()
    show_outcome("saved_criteria")
    st.subheader(t("Prices"), anchor=False)
    st.caption(t("An empty box means the list price, where Footnote knows one. Enter 0 for free."))
    _show_currency(store, settings)
    _show_prices(runtime, store)


def _follow(key: str, saved: prices.Amount) -> None:
    """Put what is saved into a box, unless this editor has typed something else there."""
    state, seen_key = st.session_state, f"{key}_seen"
    if key not in state or state[key] == state.get(seen_key) != saved:
        state[key] = saved
    state[seen_key] = saved


def _show_prices(runtime: Runtime, store: Store) -> None:
    """Every model has a row of its own, so that no typed price is ever out of sight."""
    settings = runtime.settings
    sign, saved, entered = chosen_currency(settings).sign, prices.shown_prices(settings), {}

    def ask(label: str, kind: str, owner: str) -> None:
        _follow(key := f"{kind}_{owner}_{sign}", saved.get((kind, owner)))
        entered[kind, owner] = st.number_input(
            label, 0.0, value=None, format="%g", key=key, width=240
        )

    def add_model() -> None:
        added.append(st.session_state["priced_model"].strip())
        st.session_state["priced_model"] = ""

    added = st.session_state.setdefault("priced_models", [])
    for model in dict.fromkeys(filter(None, [*known_models(runtime), *added])):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(model, width=240)
            ask(t("{sign} a million input tokens", sign=sign), "input", model)
            ask(t("{sign} a million output tokens", sign=sign), "output", model)
    with st.container(horizontal=True):
        st.text_input(t("Another model's name"), key="priced_model", on_change=add_model, width=240)
        for name in prices.priced_providers(settings):
            ask(f"{provider_label(name)}, {sign} {t('a search')}", "search", name)
    if st.button(t("Save the prices")):
        with reporting_errors():
            prices.save_prices(store, entered, settings)
            st.session_state["saved_prices"] = (t("Saved to .env."), "success")
            st.rerun()
    show_outcome("saved_prices")


def _show_currency(store: Store, settings: Settings) -> None:
    """These two save themselves, and only when this editor changes them."""
    state, signs = st.session_state, {"USD": t("US dollars"), "CNY": t("Yuan")}
    currency_key, rate_key = f"currency_{settings.currency}", f"rate_{settings.yuan_per_dollar}"

    def save_currency() -> None:
        with reporting_errors():
            save_settings({"FOOTNOTE_CURRENCY": state[currency_key]})

    def save_rate() -> None:
        with reporting_errors():
            prices.change_rate(store, state[rate_key], settings)

    with st.container(horizontal=True):
        st.segmented_control(
            t("Currency"),
            signs,
            format_func=signs.__getitem__,
            default=settings.currency,
            required=True,
            key=currency_key,
            on_change=save_currency,
        )
        label, rate = t("Yuan to the dollar"), settings.yuan_per_dollar
        st.number_input(label, 0.01, value=rate, width=160, key=rate_key, on_change=save_rate)
