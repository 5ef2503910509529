"""What would count as success, and the prices that costs are counted in."""

import streamlit as st

from pages.widgets import reporting_errors, say, show_message, t
from services.retrieval import provider_label
from services.runtime import Runtime
from services.settings import save_settings
from services.spending.money import chosen_currency
from services.validation.records import CRITERIA, Criteria
from services.validation.setup import available_providers, known_models
from services.validation.store import Store


def show_criteria(runtime: Runtime, store: Store) -> None:
    sign, rate = chosen_currency(runtime.settings)
    least, most = t("at least"), t("at most")
    # Each criterion's unit, and the factor from the stored value to the one shown.
    units = {"p95_s": (f"{most}, {t('s')}", 1.0), "cost_usd": (f"{most}, {sign}", rate)}
    st.subheader(t("What would count as success?"), anchor=False)
    st.caption(
        t(
            "Agree on this before you measure: a run keeps the criteria that it began with. Clear "
            "a box to leave that criterion out. 19 in 20 answers are done by the P95 time."
        )
    )
    with st.form("criteria", border=False):
        values = {}
        for (name, saved), column in zip(store.criteria(), st.columns(5), strict=True):
            unit, factor = units.get(name, (f"{least}, %", 100.0))
            st.session_state.setdefault(key := f"{name}_{sign}", saved and round(saved * factor, 6))
            value = column.number_input(
                f"{say(CRITERIA[name])}  \n({unit})",
                min_value=0.0001 if name in units else 0.0,
                max_value=None if name in units else 100.0,
                value=None,
                step=0.01 if name == "cost_usd" else 1.0,
                format="%g",
                key=key,
            )
            values[name] = value and value / factor
        if st.form_submit_button(t("Save the criteria"), type="primary"):
            store.save_criteria(Criteria(**values))
            show_message(t("Saved. Next, add questions."), "success")
    _show_prices(runtime, sign, rate)


def _show_prices(runtime: Runtime, sign: str, rate: float) -> None:
    settings = runtime.settings
    st.subheader(t("Prices"), anchor=False)
    st.caption(t("An empty box means the list price, where Footnote knows one. Enter 0 for free."))

    def ask(label: str, saved_usd: float | None, key: str) -> float | None:
        st.session_state.setdefault(
            key := f"{key}_{rate}", saved_usd and round(saved_usd * rate, 8)
        )
        price = st.number_input(label, 0.0, value=None, format="%g", key=key, width=240)
        return price and price / rate

    def save(changes: dict[str, str]) -> None:
        with reporting_errors():
            save_settings(changes)
            st.session_state["has_saved_prices"] = True
            st.rerun()

    with st.container(horizontal=True):
        signs = {"USD": t("US dollars"), "CNY": t("Yuan")}
        currency = st.segmented_control(
            t("Currency"), signs, format_func=signs.__getitem__, default=settings.currency
        )
        label = t("Yuan to the dollar")
        exchange = st.number_input(label, 0.01, value=settings.yuan_per_dollar, width=160)
    if currency and currency != settings.currency:
        save({"FOOTNOTE_CURRENCY": currency})
    if exchange != settings.yuan_per_dollar:
        save({"FOOTNOTE_YUAN_PER_DOLLAR": str(exchange)})
    models: dict[str, tuple[float | None, ...]] = dict(settings.model_prices)
    searches: dict[str, float | None] = dict(settings.search_prices)
    with st.container(horizontal=True):
        label = t("Model")
        if model := st.selectbox(label, known_models(runtime), accept_new_options=True, width=240):
            saved = models.get(model, (None, None))
            models[model] = (
                ask(
                    t("{sign} a million input tokens", sign=sign),
                    saved[0],
                    f"in_{model}",
                ),
                ask(
                    t("{sign} a million output tokens", sign=sign),
                    saved[1],
                    f"out_{model}",
                ),
            )
    with st.container(horizontal=True):
        for name in available_providers(settings):
            if name not in ("folder", "ddgs"):
                label = f"{provider_label(name)}, {sign} {t('a search')}"
                searches[name] = ask(label, searches.get(name), name)
    if st.button(t("Save the prices")):
        pairs = (f"{name}:{p[0] or 0}/{p[1] or 0}" for name, p in models.items() if None not in p)
        fees = (f"{name}:{fee}" for name, fee in searches.items() if fee is not None)
        if model and models[model].count(None) == 1:
            show_message(t("Enter both prices of the model."), "failure")
        else:
            save(
                {"FOOTNOTE_MODEL_PRICES": ",".join(pairs), "FOOTNOTE_SEARCH_PRICES": ",".join(fees)}
            )
    if st.session_state.pop("has_saved_prices", False):
        show_message(t("Saved to .env."), "success")
