"""Setup's limits on what a day may cost."""

from functools import partial
from typing import Any

import streamlit as st

from pages.setup.forms import field, save
from pages.widgets import t
from services.runtime import Runtime
from services.setup.changes import limits_change, shown_limits
from services.spending.money import chosen_currency


def show_limits(runtime: Runtime) -> None:
    settings = runtime.settings
    currency, saved = chosen_currency(settings), shown_limits(settings)
    form = f"limits_{currency.per_dollar}"  # a typed amount never changes its currency
    entered: dict[str, float] = {}

    def ask(name: str, label: str, explanation: str, **bounds: Any) -> None:
        with st.container(gap="xxsmall"):
            box = field(form, name, saved[name])
            entered[name] = st.number_input(label, **box, **bounds)
            st.caption(explanation)

    st.caption(
        t(
            "Paid calls stop at the first limit that is reached, until midnight UTC. Validation "
            "runs have their own caps."
        )
    )
    with st.grid(2):
        label = t("Daily budget, in {sign}", sign=currency.sign)
        explanation = t("For models and searches together. An unknown price is estimated.")
        ask("daily_budget", label, explanation, min_value=0.0, step=1.0, format="%g")
        explanation = t("The most that one person may use of each limit.")
        bounds = {"min_value": min(1.0, saved["person_share"]), "max_value": 100.0, "step": 5.0}
        ask("person_share", t("Each person's share, in %"), explanation, **bounds, format="%g")
        explanation = t("This holds for free models too. A question takes two or three.")
        ask("daily_model_calls", t("Model calls a day"), explanation, min_value=0, step=100)
        explanation = t("Searches of your documents and the keyless search do not count.")
        ask("daily_paid_searches", t("Paid searches a day"), explanation, min_value=0, step=100)
    label = t("Visitors may use Research, which makes many calls for one question")
    box = field(form, "visitor_research", settings.visitor_research)
    entered["visitor_research"] = st.checkbox(label, **box)
    if st.button(t("Save the limits"), type="primary"):
        save(form, partial(limits_change, settings, entered))
