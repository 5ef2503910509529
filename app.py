"""Navigation and sign-in. Run it with `footnote` or `streamlit run app.py`."""

import contextlib
import importlib
from collections.abc import AsyncIterator
from importlib.util import find_spec
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from pages.widgets import current_visitor, identify_visitor, reporting_errors, say, t
from pages.widgets.formulas import enable_formulas
from services.api.gate import Gate
from services.errors import UsageError
from services.locales import Phrase, phrase
from services.runtime import current_runtime
from services.serving import set_up_logging

# The module in pages/, its title and its icon.
VISITOR_PAGES = [
    ("chat", phrase("Chat"), "forum"),
    ("compare", phrase("Compare"), "compare"),
    ("document", phrase("Manual"), "menu_book"),
    ("review", phrase("Review"), "rate_review"),
    ("shared", phrase("Shared conversation"), "link"),
]
EDITOR_PAGES = [
    ("demo", phrase("Demo"), "slideshow"),
    ("prompts", phrase("Prompts"), "edit_note"),
    ("validation", phrase("Validation"), "fact_check"),
    ("dify", Phrase.as_is("Dify"), "account_tree"),
    ("operations", phrase("Operations"), "monitoring"),
    ("setup", phrase("Setup"), "settings"),
]
UNLISTED_PAGES = {"review", "shared"}  # opened by a link
WIDE_PAGES = {"compare", "prompts", "validation", "dify"}
LANGUAGES = {"en": "English", "zh": "中文"}
ASSETS = Path(__file__).parent / "pages" / "assets"


def main() -> None:
    # One layout for all: changing it races with the drawing. The style sheet narrows a page.
    st.set_page_config("Footnote", str(ASSETS / "icon.svg"), "wide", initial_sidebar_state=264)
    st.html(ASSETS / "style.css")
    enable_formulas()
    st.logo(str(ASSETS / "logo.svg"), icon_image=str(ASSETS / "icon.svg"), size="large")
    with reporting_errors():
        identify_visitor()
        pages = {
            row[0]: make_page(*row)
            for row in VISITOR_PAGES + EDITOR_PAGES
            if find_spec(f"pages.{row[0]}")
        }
        st.session_state["pages"] = pages
        page = st.navigation(list(pages.values()), position="top")
        with st.sidebar:
            show_account()
        st.html(
            f"<style>:root {{ --page: {80 if page.url_path in WIDE_PAGES else 48}rem }}</style>"
        )
        page.run()


def make_page(name: str, title: Phrase, icon: str) -> st.Page:
    visitor = current_visitor()
    is_for_editors = name in (row[0] for row in EDITOR_PAGES)
    is_locked = not visitor.may_open(is_for_editors=is_for_editors)

    def show() -> None:
        if is_locked:
            show_sign_in()
        else:  # imported here, so that the chat loads none of the other pages' libraries
            importlib.import_module(f"pages.{name}").show()

    is_door = visitor.role == "visitor" and name == "setup"  # one way in, in place of five locks
    is_hidden = name in UNLISTED_PAGES or (is_locked and not is_door)
    return st.Page(
        show,
        title=t("For editors") if is_door else say(title),
        visibility="hidden" if is_hidden else "visible",
        icon=f":material/{'lock' if is_locked else icon}:",
        url_path=name,
        default=name == "chat",
    )


def show_sign_in() -> None:
    visitor = current_visitor()
    st.title(t("Sign in"))
    if not visitor.can_gain_access:
        st.info(
            t("This page is for editors. It stays locked until FOOTNOTE_ADMIN_PASSWORD is set.")
        )
        return
    is_stranger = visitor.role == "stranger"
    label = t("Password") if is_stranger else t("Editor's password")
    with st.form("sign_in"):
        password = st.text_input(label, type="password", autocomplete="current-password")
        if st.form_submit_button(t("Sign in"), type="primary"):
            with reporting_errors():
                visitor.sign_in(password, str(st.context.ip_address))
                st.rerun()


def show_account() -> None:
    visitor = current_visitor()

    def remember_language() -> None:
        with reporting_errors():
            visitor.choose_language(st.session_state["language"])

    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "Language / 语言",
            LANGUAGES,
            format_func=LANGUAGES.__getitem__,
            key="language",
            required=True,
            on_change=remember_language,
            label_visibility="collapsed",
        )
        if visitor.is_signed_in:
            st.button(t("Sign out"), on_click=visitor.sign_out, type="tertiary")


@contextlib.asynccontextmanager
async def start_up(_: object) -> AsyncIterator[None]:
    set_up_logging()
    with contextlib.suppress(UsageError):  # the gate tells each visitor what is wrong
        current_runtime()
    yield


app = st.App(
    main,
    lifespan=start_up,
    middleware=[Middleware(Gate, listens_on=lambda: st.get_option("server.address"))],
)
