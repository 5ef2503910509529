"""How the parts of Operations write shares and times."""

from datetime import timedelta

import pandas as pd
import streamlit as st

NO_FIGURE = "–"


def as_percent(share: float | None) -> str:
    if share is None:
        return NO_FIGURE
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def utc_offset() -> timedelta:
    """Return how far the browser's clock is ahead of UTC."""
    return -timedelta(minutes=st.context.timezone_offset or 0)


def local_times(timestamps: list[float]) -> pd.DatetimeIndex:
    return pd.to_datetime(timestamps, unit="s") + utc_offset()
