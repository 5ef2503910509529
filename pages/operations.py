"""How search is doing: alerts, each provider's status, charts, spend and recent searches."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets import say, show_message, t
from services.locales import phrase
from services.records import Origin
from services.retrieval import provider_label
from services.retrieval.labels import ORIGINS
from services.retrieval.monitor import Health, Overview, ProviderStatus
from services.runtime import current_runtime
from services.settings import Settings
from services.spending.money import format_cost

_PERIODS = {1: phrase("Last hour"), 24: phrase("24 hours"), 168: phrase("7 days")}
_COLOURS: dict[Origin, str] = {
    "primary": "#14a394",
    "cached": "#60a5fa",
    "fallback": "#f59e0b",
    "stale": "#a78bfa",
    "unavailable": "#ef4444",
}
_NO_FIGURE = "–"


def show() -> None:
    st.title(t("Operations"))
    st.caption(t("Searches of visitors and programs. Drills and validation runs are left out."))
    _show_report()


@st.fragment(run_every=15)
def _show_report() -> None:
    runtime = current_runtime()
    hours = st.segmented_control(
        t("Period"),
        _PERIODS,
        format_func={hours: say(names) for hours, names in _PERIODS.items()}.__getitem__,
        default=24,
        key="period",
        required=True,
        label_visibility="collapsed",
    )
    report = runtime.retrieval.monitor.report(hours)
    alerts = runtime.alerts()
    for alert in alerts:
        show_message(say(alert), "failure")
    if not alerts:
        show_message(t("No alerts."), "quiet")
    _show_figures(report.total, t("Searches"), report.total.origins.total())
    if report.recent:
        _show_charts(report)
    st.subheader(t("Providers"))
    for status in report.providers:
        _show_provider(status)
    _show_spend(report, runtime.settings)
    _show_recent(report)


def _show_figures(figures: Health, count_label: str, count: int) -> None:
    values = {
        count_label: f"{count:,}",
        t("Median (P50)"): _seconds(figures.p50_s),
        t("Slow (P99)"): _seconds(figures.p99_s),
        t("Success"): _share(figures.success),
        t("Cache hits"): _share(figures.cache_hits),
        t("As fallback"): f"{figures.origins['fallback']:,}",
    }
    with st.container(horizontal=True):
        for label, value in values.items():
            st.metric(label, value, width=96)


def _show_charts(report: Overview) -> None:
    steps = report.timeline.items()
    counts = [(at, _origin(name), step.origins[name]) for at, step in steps for name in _COLOURS]
    colours = {_origin(name): colour for name, colour in _COLOURS.items()}
    st.caption(t("Searches, by origin"))
    _show_chart(counts, {"type": "bar"}, colours)
    seconds = [(at, "P50", step.p50_s) for at, step in steps]
    seconds += [(at, "P99", step.p99_s) for at, step in steps]
    st.caption(t("Seconds a search, without cache hits"))
    _show_chart(seconds, {"type": "line", "point": True}, {"P50": "#14a394", "P99": "#f59e0b"})


def _show_chart(
    points: Sequence[tuple[float, str, float | None]], mark: dict[str, Any], colours: dict[str, str]
) -> None:
    frame = pd.DataFrame(points, columns=["at", "series", "value"])
    frame["at"] = _local_times(list(frame["at"])).strftime("%m-%d %H:%M")
    times = list(frame["at"].unique())
    axis = {"labelAngle": 0, "values": times[::4]}
    encoding = {
        "x": {"field": "at", "scale": {"domain": times}, "axis": axis, "title": None},
        "y": {"field": "value", "type": "quantitative", "title": None},
        "color": {
            "field": "series",
            "scale": {"domain": list(colours), "range": list(colours.values())},
            "legend": {"orient": "bottom", "columns": 3, "title": None},
        },
    }
    st.vega_lite_chart(frame, {"mark": {**mark, "tooltip": True}, "encoding": encoding}, height=230)


def _show_provider(status: ProviderStatus) -> None:
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{provider_label(status.name)}**", width="content")
            if status.breaker == "closed":
                st.badge(t("In use: breaker closed"), color="green")
            elif status.breaker == "open":
                st.badge(t("Skipped: breaker open"), color="red")
            else:
                st.badge(t("To be tried: breaker half-open"), color="orange")
            if (left := status.quota_left) is not None:
                st.badge(t("Quota left: {left:,}", left=left), color="gray")
        if status.fault:
            show_message(say(status.fault), "warning")
        _show_figures(status.figures, t("Calls"), status.calls)


def _show_spend(report: Overview, settings: Settings) -> None:
    st.subheader(t("Spend by caller"))
    used, cap = report.paid_today, settings.daily_paid_searches
    st.caption(
        t(
            "{used:,} of today's {cap:,} paid searches are used. Fees are at list prices, since "
            "{spend_since} (UTC).",
            used=used,
            cap=cap,
            spend_since=report.spend_since,
        )
    )
    rows = [
        {
            t("Caller"): row.caller,
            t("Provider"): provider_label(row.name),
            t("Paid calls"): row.calls,
            t("Fees"): t("unknown") if row.unpriced_calls else format_cost(row.cost_usd, settings),
        }
        for row in report.spend
    ]
    if rows:
        st.dataframe(rows, hide_index=True)


def _show_recent(report: Overview) -> None:
    st.subheader(t("Recent searches"))
    if not report.recent:
        st.caption(t("There were no searches in this period."))
        return
    times = _local_times([row["at"] for row in report.recent]).strftime("%m-%d %H:%M:%S")
    rows = [
        {
            t("Time"): time,
            t("Caller"): row["caller"],
            t("Query (length)"): row["query"],
            t("Provider"): provider_label(row["provider"] or _NO_FIGURE),
            t("Origin"): _origin(row["origin"]),
            t("Results"): row["results"],
            t("Took"): _seconds(row["seconds"]),
        }
        for time, row in zip(times, report.recent, strict=True)
    ]
    st.dataframe(rows, hide_index=True)


def _local_times(timestamps: list[float]) -> pd.DatetimeIndex:
    offset = pd.Timedelta(minutes=st.context.timezone_offset or 0)
    return pd.to_datetime(timestamps, unit="s") - offset


def _origin(origin: Origin) -> str:
    return say(ORIGINS[origin])


def _seconds(seconds: float | None) -> str:
    return _NO_FIGURE if seconds is None else f"{seconds:.2f} {t('s')}"


def _share(share: float | None) -> str:
    return _NO_FIGURE if share is None else f"{share:.1%}".replace(".0%", "%")
