"""Navigation and sign-in. Run it with `footnote` or `streamlit run app.py`."""

import contextlib
import importlib
from collections.abc import AsyncIterator

import streamlit as st
from starlette.middleware import Middleware
from streamlit import config
from streamlit.web import bootstrap

from pages.widgets import (
    ASSETS,
    current_visitor,
    identify_visitor,
    is_editor,
    read_asset,
    reporting_errors,
    run_script,
    say,
    show_message,
    t,
)
from pages.widgets.account import forget_earlier_person, show_sign_in
from pages.widgets.menu import preferences, show_menu
from pages.widgets.runs import in_turn
from pages.widgets.streaming import streaming
from pages.widgets.unsaved import show_unsaved
from services.api.gate import Gate
from services.api.serving import announce_problems, describe_fault, set_up_logging
from services.common.errors import UsageError
from services.common.locales import Phrase, phrase
from services.runtime.current import current_runtime, may_warm_up
from services.setup.branding import Brand, brand_of
from services.setup.first_screen import is_review_open

# By the module in pages/: its title and its icon.
VISITOR_PAGES = {
    "chat": (phrase("Chat"), "forum"),
    "compare": (phrase("Compare"), "compare"),
    "review": (phrase("Review"), "rate_review"),
    "document": (phrase("Manual"), "menu_book"),
    "shared": (phrase("Shared conversation"), "link"),
}
EDITOR_PAGES = {
    "demo": (phrase("Demo"), "co_present"),
    "prompts": (phrase("Prompts"), "edit_note"),
    "validation": (phrase("Validation"), "fact_check"),
    "dify": (Phrase.as_is("Dify"), "account_tree"),
    "operations": (phrase("Operations"), "monitoring"),
    "setup": (phrase("Setup"), "settings"),
}
WIDE_PAGES = {"compare", "review", "prompts", "validation", "dify"}


def main() -> None:
    with streaming(), in_turn():
        draw()


def draw() -> None:
    # Every page is "wide", since a change of layout races with drawing. CSS narrows some pages.
    st.set_page_config(layout="wide", initial_sidebar_state=264)
    st.html(ASSETS / "style.css")
    run_script("".join(map(read_asset, ("formulas.js", "clicks.js", "sidebar.js"))))
    with reporting_errors():
        brand = brand_of(current_runtime().settings)
        if set_theme(brand):
            st.rerun()
        st.set_page_config(brand.name, brand.icon)
        st.logo(brand.header, size="large")
        identify_visitor()
        forget_earlier_person()
        page, links = navigate()
        width = 80 if page.url_path in WIDE_PAGES else 48
        color = f"light-dark({brand.color}, {brand.dark_link_color})"
        st.html(f"<style>:root {{ --page: {width}rem; --accent: {color} }}</style>")
        show_menu(page.url_path or "chat", links)
        show_storage_fault()
        page.run()
    may_warm_up.set()


def navigate() -> tuple[st.Page, list[st.Page]]:
    """Return the page to show, and the menu's links. Only an editor has a bar of pages."""
    state, has_rights = st.session_state, current_visitor().role == "editor"
    pages = {name: make_page(name, *look) for name, look in (VISITOR_PAGES | EDITOR_PAGES).items()}
    state["pages"] = pages
    has_bar = has_rights and not preferences().is_presenting
    page = st.navigation(list(pages.values()), position="top" if has_bar else "hidden")
    state["is_presenting"] = has_rights and not has_bar and page.url_path not in EDITOR_PAGES
    names = [name for name, each in pages.items() if each.visibility == "visible"]
    if has_rights:
        names = [name for name in names if not (has_bar or name in EDITOR_PAGES)]
    if current_visitor().settings.name != "Footnote":  # the manual is about another product
        names = [name for name in names if name != "document"]
    return page, [pages[name] for name in names]


def set_theme(brand: Brand) -> bool:
    """Tell whether the colours changed. Streamlit sends its theme at the start of each run."""
    colors = {
        "theme.light.primaryColor": brand.color,
        "theme.light.linkColor": brand.color,
        "theme.dark.primaryColor": brand.dark_color,
        "theme.dark.linkColor": brand.dark_link_color,
    }
    changed = {option: color for option, color in colors.items() if st.get_option(option) != color}
    for option, color in changed.items():  # Streamlit has no public way to change its theme
        config.set_option(option, color)
    return bool(changed)


def is_unlisted(name: str) -> bool:
    """A shared conversation is opened by its link. Editors review under Validation."""
    if name == "review":
        return current_visitor().role == "editor" or not is_review_open(current_runtime().db)
    return name == "shared"


def show_storage_fault() -> None:
    if words := describe_fault(current_runtime().db, is_plain=not is_editor()):
        show_message(say(words), "failure")
    else:
        st.empty()  # keeps the place, or the page would be drawn anew when a fault comes


def make_page(name: str, title: Phrase, icon: str) -> st.Page:
    visitor = current_visitor()
    is_locked = not visitor.may_open(is_for_editors=name in EDITOR_PAGES)

    def show() -> None:
        if is_locked:
            show_sign_in()
        else:  # imported here, so that the chat loads none of the other pages' libraries
            st.session_state["page_title"] = say(title)
            importlib.import_module(f"pages.{name}").show()
            if name in EDITOR_PAGES:
                show_unsaved()

    # A visitor's menu has one link to the editors' sign-in, and not each locked page.
    is_sign_in_link = visitor.role == "visitor" and name == "setup"
    is_listed = is_sign_in_link or not (is_locked or is_unlisted(name))
    return st.Page(
        show,
        title=t("For editors") if is_sign_in_link else say(title),
        visibility="visible" if is_listed else "hidden",
        icon=f":material/{'lock' if is_locked else icon}:",
        url_path=name,
        default=name == "chat",
    )


@contextlib.asynccontextmanager
async def start_up(_: object) -> AsyncIterator[None]:
    set_up_logging()
    may_warm_up.clear()
    with contextlib.suppress(UsageError):  # the gate tells each visitor what is wrong
        announce_problems()
        set_theme(brand_of(current_runtime().settings))
    yield


# Streamlit would poll its config files five times a second, even with `fileWatcherType = "none"`.
bootstrap._install_config_watchers = lambda flag_options: None
app = st.App(
    main,
    lifespan=start_up,
    middleware=[
        Middleware(
            Gate,
            listens_on=lambda: st.get_option("server.address"),
            base_path=lambda: st.get_option("server.baseUrlPath"),
        )
    ],
)
