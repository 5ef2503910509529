"""Setup's search providers, and their failover order."""

from functools import partial

import streamlit as st

from pages.setup.forms import ask_secret, box_key, field, save, show_disconnect, show_test_and_save
from pages.widgets import choose, say, t
from pages.widgets.unsaved import kept
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.settings import PROVIDER_SETTINGS, Settings
from services.setup import search

_FORM = "search"


def show_search(runtime: Runtime) -> None:
    settings = runtime.settings
    titles = {name: say(provider_name(name)) for name in PROVIDER_SETTINGS}
    connectable = {name: titles[name] for name, setting in PROVIDER_SETTINGS.items() if setting}
    name = choose(st.pills, t("Provider"), connectable, "provider", default="tavily")
    is_saved = name in settings.connected_providers
    if name == "folder":
        label = t("A folder of documents, on the computer that runs Footnote")
        value = st.text_input(label, **field(_FORM, name, str(settings.folder or "")))
    elif name == "searxng":
        box = field(_FORM, name, settings.searxng_base_url)
        value = st.text_input(t("SearXNG's address"), **box)
    else:
        value = ask_secret(t("Search key"), box_key(_FORM, name), is_saved=is_saved)
    show_test_and_save(_FORM, partial(search.provider_change, settings, name, value))
    if is_saved:
        warning = t("This erases its key or address. No document is deleted.")
        show_disconnect(_FORM, warning, partial(search.provider_removal, settings, name))
    _show_order(
        settings, titles if settings.folder else titles | {"folder": t("Footnote's manual")}
    )


def _show_order(settings: Settings, titles: dict[str, str]) -> None:
    st.subheader(t("Failover order"), anchor=False)
    chain = settings.provider_chain
    # The browser holds the chosen titles, so another language or order needs another box.
    key = box_key("order", "_".join(titles[name] for name in chain))
    order = st.multiselect(
        t("Queries go only to these, in this order"),
        search.orderable_providers(settings),
        format_func=titles.__getitem__,
        **kept(key, list(chain)),
    )
    if tuple(order) != chain and st.button(t("Save the order"), type="primary"):
        save("order", partial(search.order_change, order))
    if longer := search.order_with_fallback(settings):
        st.caption(
            t(
                "With one provider there is nothing to fall back on. The keyless search can be "
                "the fallback; it sends queries to DuckDuckGo, Yahoo and Startpage."
            )
        )
        if st.button(t("Add the keyless search as a fallback")):
            save("order", partial(search.order_change, longer))
