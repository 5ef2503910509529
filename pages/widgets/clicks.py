"""What an editor's click or change does: save, say how that went, or download."""

import base64
import json
import time
from collections.abc import Callable
from typing import Any, Literal

import streamlit as st

from pages.widgets import reporting_errors, run_script, say
from services.common.errors import FootnoteError


def attempt(outcome_key: str, action: Callable[[], str], after_failure: str = "") -> None:
    """Run an action, and leave its message or its error for `show_outcome`."""
    try:
        st.session_state[outcome_key] = action(), "success"
    except FootnoteError as error:
        st.session_state[outcome_key] = f"{say(error)} {after_failure}".strip(), "failure"


def saved_on_change(name: str, value: object, save: Callable[[Any], object]) -> dict[str, Any]:
    """Return the options of a field without a button. It also shows other editors' changes."""
    key = f"{name}_{value}"  # a new value makes a new field, which shows it

    def on_change() -> None:
        with reporting_errors():
            save(st.session_state[key])

    return {"key": key, "on_change": on_change}


def show_download(
    label: str,
    make: Callable[[], str],
    name: str,
    kind: Literal["primary", "secondary"] = "primary",
) -> None:
    """Build a text file after the click. Streamlit's own button builds it before.

    A field that was typed in without Enter reaches the page only with that click.
    """
    with st.container(width="content"):
        if st.button(label, icon=":material/download:", type=kind, key=f"download_{name}"):
            encoded = base64.b64encode(make().encode()).decode()
            run_script(
                f"const bytes = Uint8Array.from(atob('{encoded}'), char => char.charCodeAt(0))\n"
                "const link = document.createElement('a')\n"
                "const file = new Blob([bytes], {type: 'application/octet-stream'})\n"
                "link.href = URL.createObjectURL(file)\n"
                f"link.download = {json.dumps(name)}\n"
                f"link.click() // {time.monotonic()}"
            )
