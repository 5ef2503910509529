"""What a page needs to show the formulas and tags of an answer."""

from pathlib import Path

import streamlit as st

_ASSETS = Path(__file__).parent.parent / "assets"


def enable_formulas() -> None:
    """Call this once on each run of a page. Without it, formulas are shown as typed."""
    st.html(_ASSETS / "answer.css")
    script = (_ASSETS / "formulas.js").read_text(encoding="utf-8")
    # The style sheet hides whatever holds a "scroller", so the script takes up no room.
    st.html(f'<i class="scroller"></i><script>{script}</script>', unsafe_allow_javascript=True)
