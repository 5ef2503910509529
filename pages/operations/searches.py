"""How search is doing, for engineers: times, each provider's status and recent searches."""

import streamlit as st

from pages.operations.widgets import (
    NO_FIGURE,
    Series,
    as_percent,
    as_time,
    choose_period,
    show_chart,
)
from pages.widgets import say, show_message, t
from services.operations.names import describe_caller
from services.operations.searches import Overview, ProviderStatus, SearchFigures, search_overview
from services.records import Origin
from services.retrieval.labels import ORIGINS
from services.retrieval.providers import provider_name
from services.runtime import Runtime

_COLOURS: dict[Origin, str] = {
    "primary": "#14a394",
    "cached": "#60a5fa",
    "fallback": "#f59e0b",
    "stale": "#a78bfa",
    "unavailable": "#ef4444",
}


def show_searches(runtime: Runtime) -> None:
    st.caption(t("Searches of visitors and programs. Drills and validation runs are left out."))
    hours = choose_period({1: t("Last hour"), 24: t("24 hours"), 168: t("7 days")}, 24, "period")
    report = search_overview(runtime, hours)
    if report.is_partial:
        count = report.total.origins.total()
        st.caption(t("Only the last {count:,} searches are kept.", count=count))
    _show_figures(report.total, t("Searches"), report.total.origins.total())
    if report.recent:
        _show_charts(report)
    st.subheader(t("Providers"))
    for status in report.providers:
        _show_provider(status)
    _show_recent(report)


def _show_figures(figures: SearchFigures, count_label: str, count: int) -> None:
    values = {
        count_label: f"{count:,}",
        t("Median (P50)"): _seconds(figures.p50_s),
        t("Slow (P99)"): _seconds(figures.p99_s),
        t("Success"): as_percent(figures.success),
        t("Cache hits"): as_percent(figures.cache_hits),
        t("As fallback"): f"{figures.origins['fallback']:,}",
    }
    with st.container(horizontal=True, gap="xsmall"):
        for label, value in values.items():
            st.metric(label, value, width=96)


def _show_charts(report: Overview) -> None:
    times, steps = list(map(as_time, report.timeline)), report.timeline.values()
    counts = [
        Series(say(ORIGINS[origin]), colour, [step.origins[origin] for step in steps])
        for origin, colour in _COLOURS.items()
    ]
    st.caption(t("Searches, by origin"))
    show_chart({"type": "bar"}, times, counts)
    median = Series("P50", "#14a394", [step.p50_s for step in steps])
    slowest = Series("P99", "#f59e0b", [step.p99_s for step in steps])
    st.caption(t("Seconds a search, without cache hits"))
    show_chart({"type": "line", "point": True}, times, [median, slowest])


def _show_provider(status: ProviderStatus) -> None:
    state, colour = {
        "closed": (t("In use: breaker closed"), "green"),
        "open": (t("Skipped: breaker open"), "red"),
    }.get(status.breaker, (t("To be tried: breaker half-open"), "orange"))
    title = f"**{say(provider_name(status.name))}** &ensp; :{colour}-badge[{state}]"
    if (left := status.quota_left) is not None:
        title += f" :gray-badge[{t('Quota left: {left:,}', left=left)}]"
    with st.container(border=True):
        st.markdown(title)
        if status.fault:
            show_message(say(status.fault), "warning")
        _show_figures(status.figures, t("Calls"), status.calls)


def _show_recent(report: Overview) -> None:
    st.subheader(t("Recent searches"))
    if not report.recent:
        st.caption(t("There were no searches in this period."))
        return
    rows = [
        {
            t("Time"): as_time(row["at"], "%m-%d %H:%M:%S"),
            t("Caller"): _caller(row["caller"]),
            t("Query (length)"): row["query"],
            t("Provider"): say(provider_name(row["provider"] or NO_FIGURE)),
            t("Origin"): say(ORIGINS[row["origin"]]),
            t("Results"): row["results"],
            t("Took"): _seconds(row["seconds"]),
        }
        for row in report.recent
    ]
    st.dataframe(rows, hide_index=True)


def _caller(label: str) -> str:
    """A visitor's code would tie their name to the first letters of their queries."""
    return t("A visitor") if label.startswith("visitor:") else say(describe_caller(label, {}))


def _seconds(seconds: float | None) -> str:
    return NO_FIGURE if seconds is None else f"{seconds:.2f} {t('s')}"
