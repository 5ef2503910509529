"""How search is doing: alerts, each provider's status, charts, spend and recent searches."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets import say, show_message, t
from services.chat.labels import ORIGINS_ZH
from services.retrieval import provider_label
from services.retrieval.monitor import Health, Overview, ProviderStatus
from services.runtime import current_runtime
from services.settings import Settings

_PERIODS = {1: ("Last hour", "最近 1 小时"), 24: ("24 hours", "24 小时"), 168: ("7 days", "7 天")}
_COLOURS = {
    "primary": "#14a394",
    "cached": "#60a5fa",
    "fallback": "#f59e0b",
    "stale": "#a78bfa",
    "unavailable": "#ef4444",
}
_NO_FIGURE = "–"


def show() -> None:
    st.title(t("Operations", "运维"))
    st.caption(
        t(
            "Searches of visitors and programs. Drills and validation runs are left out.",
            "访客和程序发起的搜索，不含故障演练和验证任务。",
        )
    )
    _show_report()


@st.fragment(run_every=15)
def _show_report() -> None:
    runtime = current_runtime()
    hours = st.segmented_control(
        t("Period", "时间段"),
        _PERIODS,
        format_func={hours: t(*names) for hours, names in _PERIODS.items()}.__getitem__,
        default=24,
        key="period",
        required=True,
        label_visibility="collapsed",
    )
    report = runtime.retrieval.monitor.report(hours)
    for alert in report.alerts:
        show_message(say(alert), "failure")
    if not report.alerts:
        show_message(t("No alerts.", "目前没有告警。"), "quiet")
    _show_figures(report.total, t("Searches", "搜索次数"), report.total.origins.total())
    if report.recent:
        _show_charts(report)
    st.subheader(t("Providers", "搜索服务"))
    for status in report.providers:
        _show_provider(status)
    _show_spend(report, runtime.settings)
    _show_recent(report)


def _show_figures(figures: Health, count_label: str, count: int) -> None:
    values = {
        count_label: f"{count:,}",
        t("Median (P50)", "中位数 P50"): _seconds(figures.p50_s),
        t("Slow (P99)", "较慢 P99"): _seconds(figures.p99_s),
        t("Success", "成功率"): _share(figures.success),
        t("Cache hits", "缓存命中"): _share(figures.cache_hits),
        t("As fallback", "作为备用"): f"{figures.origins['fallback']:,}",
    }
    with st.container(horizontal=True):
        for label, value in values.items():
            st.metric(label, value, width=96)


def _show_charts(report: Overview) -> None:
    steps = report.timeline.items()
    counts = [(at, _origin(name), step.origins[name]) for at, step in steps for name in _COLOURS]
    colours = {_origin(name): colour for name, colour in _COLOURS.items()}
    st.caption(t("Searches, by origin", "搜索次数（按结果来源）"))
    _show_chart(counts, {"type": "bar"}, colours)
    seconds = [(at, "P50", step.p50_s) for at, step in steps]
    seconds += [(at, "P99", step.p99_s) for at, step in steps]
    st.caption(t("Seconds a search, without cache hits", "每次搜索的秒数（不含缓存命中）"))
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
                st.badge(t("In use: breaker closed", "使用中：未熔断"), color="green")
            elif status.breaker == "open":
                st.badge(t("Skipped: breaker open", "已跳过：熔断中"), color="red")
            else:
                st.badge(t("To be tried: breaker half-open", "等待试探：半开"), color="orange")
            if (left := status.quota_left) is not None:
                st.badge(t(f"Quota left: {left:,}", f"剩余额度：{left:,}"), color="gray")
        if status.fault:
            show_message(say(status.fault), "warning")
        _show_figures(status.figures, t("Calls", "调用次数"), status.calls)


def _show_spend(report: Overview, settings: Settings) -> None:
    st.subheader(t("Spend by caller", "各调用方的花费"))
    used, cap = report.paid_today, settings.daily_paid_searches
    st.caption(
        t(
            f"{used:,} of today's {cap:,} paid searches are used. Fees are at list prices, "
            f"since {report.spend_since} (UTC).",
            f"今天的 {cap:,} 次付费搜索已使用 {used:,} 次。"
            f"费用按标价计算，统计自 {report.spend_since}（UTC）。",
        )
    )
    rows = [
        {
            t("Caller", "调用方"): row["caller"],
            t("Provider", "搜索服务"): provider_label(row["provider"]),
            t("Paid calls", "付费调用"): row["calls"],
            t("Fees", "费用"): settings.format_cost(row["cost_usd"], t("unknown", "未知")),
        }
        for row in report.spend
    ]
    if rows:
        st.dataframe(rows, hide_index=True)


def _show_recent(report: Overview) -> None:
    st.subheader(t("Recent searches", "最近的搜索"))
    if not report.recent:
        st.caption(t("There were no searches in this period.", "这段时间内没有搜索。"))
        return
    times = _local_times([row["at"] for row in report.recent]).strftime("%m-%d %H:%M:%S")
    rows = [
        {
            t("Time", "时间"): time,
            t("Caller", "调用方"): row["caller"],
            t("Query (length)", "查询（长度）"): row["query"],
            t("Provider", "搜索服务"): provider_label(row["provider"] or _NO_FIGURE),
            t("Origin", "来源"): _origin(row["origin"]),
            t("Results", "结果数"): row["results"],
            t("Took", "耗时"): _seconds(row["seconds"]),
        }
        for time, row in zip(times, report.recent, strict=True)
    ]
    st.dataframe(rows, hide_index=True)


def _local_times(timestamps: list[float]) -> pd.DatetimeIndex:
    offset = pd.Timedelta(minutes=st.context.timezone_offset or 0)
    return pd.to_datetime(timestamps, unit="s") - offset


def _origin(origin: str) -> str:
    return t(origin, ORIGINS_ZH[origin])


def _seconds(seconds: float | None) -> str:
    return _NO_FIGURE if seconds is None else f"{seconds:.2f} {t('s', '秒')}"


def _share(share: float | None) -> str:
    return _NO_FIGURE if share is None else f"{share:.1%}".replace(".0%", "%")
