"""The app's address, and links to its pages that work on other computers."""

from urllib.parse import urljoin

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from pages.widgets import t
from services.runtime.current import current_runtime
from services.setup.sharing import shared_urls


def listening_at() -> tuple[str, int]:
    return st.get_option("server.address") or "0.0.0.0", st.get_option("server.port")


def shared_addresses() -> list[str]:
    """Return where other computers reach the app. Empty: only this one does."""
    return shared_urls(current_runtime().settings, _opened_at(), *listening_at())


def show_link(page: str) -> None:
    """Show a link to copy, and say if it will not work for others."""
    addresses = shared_addresses()
    for address in addresses or [_opened_at()]:
        st.code(f"{address}/{page}", language=None, wrap_lines=True)
    if len(addresses) > 1:
        st.caption(t("This computer is on several networks. Send the address on theirs."))
    elif not addresses:
        st.caption(t("For now, this address works only on this computer. See Setup, Share."))


def _opened_at() -> str:
    """Return this browser's address without the page.

    `st.context.url` would cut off a sub-path that ends in a page's name, such as /demo.
    """
    run = get_script_run_ctx()
    url = run and run.context_info and run.context_info.url
    return urljoin(url or "http://localhost", ".").rstrip("/")
