"""What every page shares: the visitor, their language, and safe ways to show text."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, timedelta, timezone
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, Literal, TypeVar

import streamlit as st

from services.access.visitor import COOKIE, Visitor, new_token
from services.chat.display import plainly
from services.common.errors import FootnoteError, RateLimitError
from services.common.locales import Bilingual, in_language, phrase
from services.records import now
from services.runtime.current import current_runtime
from services.setup.branding import Brand

Option = TypeVar("Option")
ASSETS = Path(__file__).parent.parent / "assets"


class Html(str):
    """For `st.html`, which would search a plain string for indentation at each run."""

    def _repr_html_(self) -> str:
        return self


def identify_visitor() -> None:
    """Look the visitor up, once a rerun. Without cookies, a visitor lasts as long as the tab."""
    cookie = st.context.cookies.get(COOKIE)
    token = st.session_state.setdefault("token", cookie if isinstance(cookie, str) else new_token())
    runtime = current_runtime()
    visitor = st.session_state["visitor"] = Visitor(token, runtime.settings, runtime.db)
    st.session_state.setdefault("language", visitor.language_for(st.context.locale))
    with st.container():  # always there, or the page would be drawn anew after an invitation
        if key := st.query_params.get("invite"):
            with reporting_errors():
                visitor.accept_invitation(key)
                if cookie:  # without one, a refresh needs the key again
                    del st.query_params["invite"]  # an audience may see the address bar


def current_visitor() -> Visitor:
    return st.session_state["visitor"]


def is_editor() -> bool:
    """Tell whether to draw for an editor. One who presents keeps the role, and sees less."""
    visitor = st.session_state.get("visitor")
    return bool(visitor and visitor.role == "editor" and not st.session_state.get("is_presenting"))


def local_time(at: datetime) -> datetime:
    """Return a time as it is where the browser is, or else where the server is."""
    minutes_behind = st.context.timezone_offset
    if not isinstance(minutes_behind, int) or abs(minutes_behind) >= 24 * 60:
        return at.astimezone()
    return at.astimezone(timezone(-timedelta(minutes=minutes_behind)))


def visitor_today() -> date:
    return local_time(now()).date()


def language() -> str:
    return st.session_state.get("language", "en")


def t(english: str, /, **values: object) -> str:
    """Return a literal in the visitor's language, with its `{names}` filled in."""
    return say(phrase(english, **values))


def say(words: Bilingual) -> str:
    """Return a phrase, an error, a notice or a step in the visitor's language."""
    return in_language(words, language())


def go_to(page: str) -> None:
    st.switch_page(st.session_state["pages"][page])


def select(label: str, titles: Mapping[Option, str], key: str, **options: Any) -> Option:
    """A select box that keeps its choice when the language changes."""
    state = st.session_state
    if key in state and state[key] in titles and state.get(f"{key}_titles") != titles:
        state[key] = state[key]  # the browser holds the old title until the value is set again
    state[f"{key}_titles"] = titles
    return st.selectbox(label, list(titles), format_func=titles.__getitem__, key=key, **options)


def choose(
    widget: Callable[..., Any], label: str, titles: Mapping[Option, str], key: str, **options: Any
) -> Option:
    """Draw `st.pills` or `st.segmented_control`. One option is always on: by default the first."""
    options = {"default": next(iter(titles)), "required": True, **options}
    return widget(label, titles, format_func=titles.__getitem__, key=key, **options)


def scroll_to(
    key: str, occasion: object, block: Literal["start", "nearest"] = "start", *, section: str = ""
) -> None:
    """Bring the container with this key into view, or a heading in it, once for each occasion."""
    heading = f' [id="{section}"]' if re.fullmatch(r"[\w-]+", section) else ""
    target = f"document.querySelector('.st-key-{key}{heading}')"
    run_script(f"{target}?.scrollIntoView({{block: '{block}'}}) // {hash(occasion)}")


def run_script(script: str) -> None:
    """Run JavaScript in the browser, again whenever its text changes. It takes up no room."""
    html = Html(f'<i class="script"></i><script>{{{script}\n}}</script>')
    st.html(html, unsafe_allow_javascript=True)


@cache
def read_asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def show_outcome(key: str) -> None:
    """Show the text and tone that an action left under this key, and scroll it into view."""
    with st.container(key=key):  # always there, or what follows would be drawn anew
        if outcome := st.session_state.pop(key, None):
            show_message(*outcome)
            scroll_to(key, time.monotonic(), "nearest")


def show_message(text: str, tone: Literal["warning", "quiet", "failure", "success"]) -> None:
    """Show any text as it is. Streamlit's own boxes would read it as Markdown."""
    st.html(message_html(text, tone))


def hero_html(brand: Brand, title: str = "") -> str:
    """Return the greeting of the first screen and of the sign-in page."""
    tagline = brand.tagline or t("Ask the live web. Every answer shows its sources.")
    return (
        f'<div class="hero"><img src="{brand.icon}" alt=""><h1>{escape(title or brand.name)}</h1>'
        f"<p>{escape(tagline)}</p></div>"
    )


def message_html(text: str, tone: str) -> str:
    return f'<div class="notice {tone}" role="status">{escape(text)}</div>'


def show_error(error: FootnoteError) -> None:
    """Hide settings from a visitor. An error before any visitor is known is about the settings."""
    is_plain = "visitor" in st.session_state and not is_editor()
    tone: Literal["warning", "failure"] = (
        "warning" if isinstance(error, RateLimitError) else "failure"
    )
    show_message(say(plainly(error) if is_plain else error), tone)


@contextmanager
def reporting_errors() -> Iterator[None]:
    """Show an expected failure in place, and go on with the page."""
    try:
        yield
    except FootnoteError as error:
        show_error(error)
