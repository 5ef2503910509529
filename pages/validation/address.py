"""Keeps the step, the run and the view in the address, for a refresh, Back or a link."""

from collections.abc import Iterable, Mapping

import streamlit as st

_PARAMETERS = {"step": "step", "shown_run": "run", "review_by": "view"}  # by widget key


def is_address_new() -> bool:
    """Tell whether the address is another than the one that the page last wrote."""
    return st.query_params.to_dict() != st.session_state.get("validation_address")


def follow_address(options: Mapping[str, Iterable[object]]) -> None:
    """Set these widgets from the address."""
    for key, values in options.items():
        for value in values:
            if str(value) == st.query_params.get(_PARAMETERS[key]):
                st.session_state[key] = value


def write_address() -> None:
    state = st.session_state
    address = {name: str(state[key]) for key, name in _PARAMETERS.items() if state.get(key)}
    state["validation_address"] = address
    if st.query_params.to_dict() != address:
        st.query_params.from_dict(address)
