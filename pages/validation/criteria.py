"""What would count as success, and the prices that costs are counted in."""

import streamlit as st

from pages.widgets import say, show_outcome, t
from pages.widgets.clicks import follow_saved
from pages.widgets.prices import show_prices
from services.runtime import Runtime
from services.spending.money import chosen_currency
from services.validation import prices
from services.validation.records import CRITERIA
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
            follow_saved(key := f"{name}_{sign}", saved[name])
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
            text = t("The criteria are saved. Next, check the prices below.")
            st.session_state["saved_criteria"] = (text, "success")
            st.rerun()
    show_outcome("saved_criteria")
    st.subheader(t("Prices"), anchor=False)
    show_prices(runtime)
