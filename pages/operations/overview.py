"""The pilot for its owner: people, questions, ratings, failures, health and spend."""

from collections.abc import Sequence
from html import escape

import streamlit as st

from pages.operations.widgets import NO_FIGURE, Series, as_percent, choose_period, show_chart
from pages.widgets import local_time, say, show_message, t
from pages.widgets.prices import show_missing_prices
from services.common.locales import phrase
from services.operations.alerts import (
    MEASURES,
    NEARLY_SPENT,
    Condition,
    model_condition,
    search_condition,
)
from services.operations.counting import FAILURES
from services.operations.figures import (
    Activity,
    PilotFigures,
    describe_spend,
    has_uncounted_calls,
    measure_pilot,
    share_used,
    todays_allowances,
)
from services.operations.names import describe_caller, visitor_names
from services.records import Notice, now
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.settings import Settings
from services.spending.budget import Allowance
from services.spending.ledger import day
from services.spending.money import chosen_currency, format_total

_BARS = {"type": "bar", "width": {"band": 0.8}}
_NEAR_BUDGET = 0.25  # below this, the budget's line would flatten the bars
_BADGES = {
    "good": (phrase("No faults"), "green"),
    "troubled": (phrase("Some trouble"), "orange"),
    "failing": (phrase("Not working"), "red"),
    "unknown": (phrase("Not in use"), "gray"),
}


def show_overview(runtime: Runtime, alerts: Sequence[Notice]) -> None:
    settings = runtime.settings
    periods = {0: t("Whole pilot"), 7: t("7 days"), 1: t("Today")}
    days = choose_period(periods, 0, "pilot_period")
    midnight = f"{local_time(now().replace(hour=0, minute=0)):%H:%M}"
    st.caption(t("Days here are UTC days. Each ends at {time}, your time.", time=midnight))
    figures = measure_pilot(runtime, day(days - 1) if days else "")
    _show_headline(figures, settings)
    health, limits = st.columns(2, border=True)
    with health:
        _show_condition(t("Model"), model_condition(runtime, alerts))
        _show_condition(t("Search"), search_condition(runtime, alerts))
    with limits:
        for allowance in todays_allowances(runtime):
            is_floor = allowance.measure == "usd" and has_uncounted_calls(runtime)
            _show_limit(allowance, settings, is_floor=is_floor)
    show_missing_prices(settings)
    if not figures.days:
        st.caption(t("Nothing was asked or spent in this period."))
        return
    _show_callers(figures, runtime)
    _show_spend(figures, settings)
    if figures.total.questions:
        _show_questions(figures)
    with st.expander(t("Figures by day")):
        rows = [
            {t("Day (UTC)"): name, t("People"): activity.people, **_cells(activity, settings)}
            for name, activity in reversed(figures.days.items())
        ]
        st.dataframe(rows, hide_index=True)
    with st.expander(t("Spend by model and provider")):
        _show_services(figures.total, settings)


def _show_headline(figures: PilotFigures, settings: Settings) -> None:
    total = figures.total
    good, rated = total.ratings[1], total.ratings[0] + total.ratings[1]
    failed_share = total.failures / total.questions if total.questions else None
    with st.container(horizontal=True, gap="medium"):
        _show_tile(t("People"), f"{total.people:,}", t("who asked"))
        through_api = t("{count:,} through the API", count=figures.api_questions)
        _show_tile(t("Questions asked"), f"{total.questions:,}", through_api)
        ratings = t("{good:,} of {rated:,} ratings", good=good, rated=rated)
        _show_tile(t("Rated good"), as_percent(good / rated if rated else None), ratings)
        failures = t("{failed:,} of {count:,}", failed=total.failures, count=total.questions)
        _show_tile(t("Failed"), as_percent(failed_share), failures)
        _show_tile(t("Spent"), say(describe_spend(total.spend, settings)), t("validation included"))


def _show_tile(label: str, value: str, remark: str) -> None:
    with st.container(width="content", gap=None):
        st.metric(label, value.replace("$", r"\$"), width="content")  # a pair marks a formula
        st.caption(remark, width="content")


def _show_condition(part: str, condition: Condition) -> None:
    badge, colour = _BADGES[condition.level]
    with st.container(gap="xsmall"):
        st.markdown(f"**{part}** &ensp; :{colour}-badge[{say(badge)}]")
        st.caption(say(condition.words))


def _show_limit(allowance: Allowance, settings: Settings, *, is_floor: bool) -> None:
    if allowance.measure == "usd":
        used, most = format_total(allowance.used, settings), format_total(allowance.limit, settings)
    else:
        used, most = f"{allowance.used:,.0f}", f"{allowance.limit:,.0f}"
    if allowance.is_spent and round(allowance.used, 6) < allowance.limit:
        wording = phrase("{name}: used up. {used} of {most} leaves too little.")
    elif allowance.is_spent:
        wording = phrase("{name}: used up ({used} of {most})")
    elif is_floor and allowance.used:
        wording = phrase("{name}: at least {used} of {most}")
    elif is_floor:
        wording = phrase("{name}: an unknown part of {most}")
    else:
        wording = phrase("{name}: {used} of {most}")
    words = wording.fill(name=MEASURES[allowance.measure], used=used, most=most)
    share = 1.0 if allowance.is_spent else max(allowance.used, 0) / allowance.limit
    tone = "spent" if allowance.is_spent else "low" if share >= NEARLY_SPENT else ""
    bar = f'<progress value="{share}"></progress>'
    st.html(f'<label class="limit {tone}">{escape(say(words))}{bar}</label>')


def _show_spend(figures: PilotFigures, settings: Settings) -> None:
    total, days = figures.total, len(figures.days)
    st.subheader(t("Spend by day (UTC)"))
    st.text(
        t(
            "Everyday use since {first_day}: {spent}. The budget for that time: {allowed}, at "
            "{budget} a day. Validation runs, which have their own caps: {validation}.",
            spent=describe_spend(total.budgeted_spend, settings),
            allowed=format_total(settings.daily_budget * days, settings),
            budget=format_total(settings.daily_budget, settings),
            first_day=next(iter(figures.days)),
            validation=describe_spend(total.validation_spend, settings),
        )
    )
    if unpriced := total.spend.unpriced_calls:
        words = t(
            "Calls of unknown cost: {count:,}. They have no price, broke off or are under way. "
            "Today's budget counts an estimate for each model call and search.",
            count=unpriced,
        )
        show_message(words, "quiet")
    if total.spend.cost_usd:
        _show_spend_chart(figures, settings)
        if unpriced:
            st.caption(t("A day marked +? cost more than its bar shows."))


def _show_spend_chart(figures: PilotFigures, settings: Settings) -> None:
    """A day with calls of unknown cost is marked, so that a low bar does not pass for all of it."""
    (sign, per_dollar), days = chosen_currency(settings), figures.days.values()
    labels = [
        label + " +?" * bool(activity.spend.unpriced_calls)
        for label, activity in zip(_day_labels(figures), days, strict=True)
    ]
    everyday = [activity.budgeted_spend.cost_usd * per_dollar for activity in days]
    validation = [activity.validation_spend.cost_usd * per_dollar for activity in days]
    series = [
        Series(t("Everyday use"), "#14a394", everyday),
        Series(t("Validation runs"), "#a78bfa", validation),
    ]
    layers = []
    if max(activity.spend.cost_usd for activity in days) >= _NEAR_BUDGET * settings.daily_budget:
        level = {"y": {"datum": settings.daily_budget * per_dollar}}
        line = {"type": "rule", "strokeDash": [4, 4]}
        name = {"type": "text", "text": t("Daily budget"), "x": 0, "align": "left", "dy": -8}
        layers = [
            {"transform": [{"sample": 1}], "encoding": level, "mark": mark | {"color": "#d97706"}}
            for mark in (line, name)
        ]
    amounts = f"'{sign}' + format(datum.value, ',.2f')"
    show_chart(_BARS, labels, series, layers, labelExpr=amounts, tickMinStep=0.01)


def _day_labels(figures: PilotFigures) -> list[str]:
    return [date if len(figures.days) > 365 else date[5:] for date in figures.days]


def _show_questions(figures: PilotFigures) -> None:
    st.subheader(t("Questions by day (UTC)"))
    st.caption(t("Recordings, drills and validation are not counted."))
    days = figures.days.values()
    series = [
        Series(t("Did not fail"), "#14a394", [each.questions - each.failures for each in days]),
        Series(t("Failed"), "#ef4444", [each.failures for each in days]),
    ]
    show_chart(_BARS, _day_labels(figures), series, tickMinStep=1)
    causes = [
        {t("Why questions failed"): say(FAILURES[outcome]), t("Failed"): count}
        for outcome, count in figures.total.outcomes.most_common()
        if outcome in FAILURES
    ]
    if causes:
        st.dataframe(causes, hide_index=True)
    if count := figures.total.outcomes["unrewritten"]:
        st.caption(t("Searched as typed, because the rewrite failed: {count:,}", count=count))


def _show_callers(figures: PilotFigures, runtime: Runtime) -> None:
    st.subheader(t("Who asked and spent"))
    st.caption(t("Each browser counts as a person. Visitors can give a name in the menu."))
    rows, settings, names = [], runtime.settings, visitor_names(runtime.db)
    for label, activity in figures.callers.items():
        row = {t("Who"): say(describe_caller(label, names)), **_cells(activity, settings)}
        if settings.person_share < 1:
            row[t("Today's share used")] = as_percent(share_used(runtime, label))
        rows.append({**row, t("Last asked"): activity.last_day or NO_FIGURE})
    st.dataframe(rows, hide_index=True)


def _cells(activity: Activity, settings: Settings) -> dict[str, object]:
    return {
        t("Questions asked"): activity.questions,
        t("Spent"): say(describe_spend(activity.spend, settings)),
        t("Failed"): activity.failures,
        t("Rated good"): activity.ratings[1],
        t("Rated bad"): activity.ratings[0],
    }


def _show_services(total: Activity, settings: Settings) -> None:
    rows = [
        {
            t("Model or provider"): say(provider_name(name)) if kind == "search" else name,
            t("Calls"): amounts.model_calls + amounts.searches,
            t("Of unknown cost"): amounts.unpriced_calls,
            t("Spent"): say(describe_spend(amounts, settings)),
        }
        for (kind, name), amounts in total.spend_by_service.items()
    ]
    if rows:
        st.dataframe(rows, hide_index=True)
    else:
        st.caption(t("No paid call was made in this period."))
