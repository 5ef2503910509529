"""How the pilot is going: its use and spend, the log of questions, and the detail of search."""

import streamlit as st

from pages.operations.overview import show_overview
from pages.operations.question_log import show_log
from pages.operations.searches import show_searches
from pages.widgets import choose, reporting_errors, say, show_message, t
from services.operations.alerts import find_alerts
from services.records import Notice
from services.runtime.current import current_runtime

_REDRAW_S = 15
# These stop answers. Any other alert only warns.
_GRAVE = {"storage", "model", "success", "usd_spent", "model_calls_spent", "searches_spent"}


def show() -> None:
    st.title(t("Operations"))
    views = {"overview": t("Overview"), "log": t("Question log"), "searches": t("Search details")}
    view = choose(st.pills, t("View"), views, "view", label_visibility="collapsed")
    with st.container(key=f"view_{view}"):
        if view == "log":  # not redrawn by the clock, or rows would move under the pointer
            show_log(current_runtime())
        else:
            _show_live(view)


@st.fragment(run_every=_REDRAW_S)
def _show_live(view: str) -> None:
    with reporting_errors():
        runtime = current_runtime()
        alerts = find_alerts(runtime)
        _show_alerts(alerts)
        if view == "overview":
            show_overview(runtime, alerts)
        else:
            show_searches(runtime)


def _show_alerts(alerts: list[Notice]) -> None:
    with st.container(gap=None):
        for alert in sorted(alerts, key=lambda alert: alert.code not in _GRAVE):
            show_message(say(alert), "failure" if alert.code in _GRAVE else "warning")
        if not alerts:
            show_message(t("No alerts."), "quiet")
