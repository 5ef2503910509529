"""What the views of Operations share: periods, times, percentages and charts."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import streamlit as st

from pages.widgets import choose, local_time, t

NO_FIGURE = "–"
_LEAST_PLACES = 7  # or a single day's bar would fill the chart


class Series(NamedTuple):
    name: str
    colour: str
    values: Sequence[float | None]


def choose_period(titles: Mapping[int, str], default: int, key: str) -> int:
    options = {"default": default, "label_visibility": "collapsed"}
    return choose(st.segmented_control, t("Period"), titles, key, **options)


def as_percent(share: float | None) -> str:
    if share is None:
        return NO_FIGURE
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def as_time(timestamp: float, pattern: str = "%m-%d %H:%M") -> str:
    return local_time(datetime.fromtimestamp(timestamp, UTC)).strftime(pattern)


def show_chart(
    mark: dict[str, Any],
    times: Sequence[str],
    series: Sequence[Series],
    layers: Sequence[dict[str, Any]] = (),
    **axis: Any,
) -> None:
    """`layers` are drawn over the series, and `axis` changes the axis of the values."""
    points = [
        {"at": at, "series": each.name, "value": value, "order": order}
        for order, each in enumerate(series)
        for at, value in zip(times, each.values, strict=True)
    ]
    labels = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 12}
    room = {"paddingOuter": max((_LEAST_PLACES - len(times)) / 2, 0.1)}
    encoding = {
        "x": {"field": "at", "sort": None, "scale": room, "axis": labels, "title": None},
        "y": {"field": "value", "type": "quantitative", "axis": axis, "title": None},
        "color": {
            "field": "series",
            "scale": {"domain": [s.name for s in series], "range": [s.colour for s in series]},
            "legend": {"orient": "bottom", "columns": 3, "title": None},
        },
        "tooltip": [
            {"field": "at", "title": t("Time")},
            {"field": "series", "title": t("Kind")},
            {"field": "value", "type": "quantitative", "format": ",.4~f", "title": t("Amount")},
        ],
    }
    if mark["type"] == "bar":  # the first series lies at the bottom
        encoding["order"] = {"field": "order"}
    spec = {"layer": [{"mark": mark, "encoding": encoding}, *layers]}
    st.vega_lite_chart(points, spec, height=230)
