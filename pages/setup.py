"""Connects a model and search providers, and shares the app, without editing a file."""

from collections.abc import Callable

import streamlit as st

from pages.widgets import (
    current_visitor,
    identify_visitor,
    reporting_errors,
    say,
    show_message,
    show_outcome,
    t,
)
from services.doctor import check_model, model_names
from services.llm.endpoints import PRESETS, find_endpoint
from services.onboarding import (
    describe_setup,
    model_changes,
    order_changes,
    order_with_fallback,
    orderable_providers,
    password_changes,
    provider_changes,
    saved_preset,
    try_changes,
)
from services.retrieval import provider_label
from services.runtime import Runtime, current_runtime
from services.settings import PROVIDER_SETTINGS, Settings, load_settings, save_settings


def show() -> None:
    settings = current_runtime().settings
    st.title(t("Setup"))
    st.caption(say(describe_setup(settings)))
    show_outcome("saved")
    titles = [t("Model"), t("Search"), t("Share")]
    for tab, show_part in zip(
        st.tabs(titles), (_show_model, _show_search, _show_sharing), strict=True
    ):
        with tab:
            show_part(settings)


def _show_model(settings: Settings) -> None:
    saved = find_endpoint(settings)
    current = saved_preset(settings) or "other"
    titles = {name: name for name in PRESETS} | {"other": t("Other")}
    name = st.pills(
        t("Service"),
        titles,
        format_func=titles.__getitem__,
        default=current,
        key=_key("service"),
        required=True,
    )
    preset = saved if name == current else PRESETS.get(name)
    with st.form(f"model_{name}", border=False):
        left, right = st.columns(2)
        base_url = left.text_input(
            t("Base URL"), preset.base_url if preset else "", key=_key(f"{name}_url")
        )
        with right:
            is_saved = name == current and bool(settings.openai_api_key)
            key = _ask_secret(t("API key"), name, is_saved=is_saved)
        left, right = st.columns(2)
        model = left.text_input(
            t("Model name"), preset.model if preset else "", key=_key(f"{name}_model")
        )
        small_model = right.text_input(
            t("Small model, for planning (optional)"),
            settings.small_model if name == current else "",
            key=_key(f"{name}_small_model"),
        )
        _test_or_save(
            lambda: model_changes(settings, base_url, key, model, small_model), _try_models
        )


def _try_models(runtime: Runtime) -> None:
    for model in model_names(runtime):
        check_model(runtime, model)


def _show_search(settings: Settings) -> None:
    connectable = [name for name, field in PROVIDER_SETTINGS.items() if field]
    name = st.pills(
        t("Provider"),
        connectable,
        format_func=provider_label,
        default="tavily",
        key="provider",
        required=True,
    )
    is_saved = name in settings.connected_providers
    with st.form(f"provider_{name}", border=False):
        if name == "folder":
            label = t("Folder of Markdown, text, HTML or PDF files")
            value = st.text_input(label, str(settings.folder or ""))
        elif name == "searxng":
            value = st.text_input(t("SearXNG's address"), settings.searxng_base_url)
        else:
            value = _ask_secret(t("Search key"), name, is_saved=is_saved)
        _test_or_save(
            lambda: provider_changes(settings, name, value) if value.strip() else {},
            lambda runtime: runtime.retrieval.check(name),
        )
    if is_saved and st.button(t("Disconnect"), type="tertiary", icon=":material/link_off:"):
        _save(provider_changes(settings, name, ""))
    _show_order(settings)


def _show_order(settings: Settings) -> None:
    st.subheader(t("Failover order"), anchor=False)
    chain = settings.provider_chain
    order = st.multiselect(
        t("Queries go only to these, in this order"),
        orderable_providers(settings),
        chain,
        format_func=provider_label,
    )
    if tuple(order) != chain and st.button(t("Save the order"), type="primary"):
        _save(order_changes(order))
    if longer := order_with_fallback(settings):
        st.caption(
            t(
                "With one provider there is nothing to fall back on. The keyless search can stand "
                "in; it sends queries to DuckDuckGo, Yahoo and Startpage."
            )
        )
        if st.button(t("Add the keyless search as a fallback")):
            _save(order_changes(longer))


def _show_sharing(settings: Settings) -> None:
    st.markdown(
        t("Only this computer can open Footnote until you share it. **1.** Set two passwords.")
    )
    with st.form("passwords", border=False):
        password = _ask_secret(
            t("For visitors: chat"),
            "visitors",
            is_saved=bool(settings.password),
        )
        admin_password = _ask_secret(
            t("For editors: every page"),
            "editors",
            is_saved=bool(settings.admin_password),
        )
        if st.form_submit_button(t("Save the passwords"), type="primary"):
            with reporting_errors():
                save_settings(password_changes(settings, password, admin_password))
                identify_visitor()
                current_visitor().sign_in(load_settings().admin_password, "setup")
                _save({})
    st.markdown(t("**2.** Start Footnote again, with this command."))
    st.code("uv run footnote serve --host 0.0.0.0", language=None)
    st.markdown(
        t(
            "**3.** Send colleagues `http://<this computer's address>:8501` and the visitors' "
            "password. The connection is not encrypted, so outside a network that you trust, put "
            "an HTTPS proxy in front."
        )
    )


def _key(name: str) -> str:
    """A box keeps its text when the language changes, and starts anew after a save."""
    return f"setup_{name}_{st.session_state.get('saves', 0)}"


def _ask_secret(label: str, name: str, *, is_saved: bool) -> str:
    return st.text_input(
        label,
        type="password",
        placeholder=t("Saved. Leave it blank to keep it.") if is_saved else "",
        key=_key(name),
    )


def _test_or_save(changes: Callable[[], dict[str, str]], test: Callable[[Runtime], None]) -> None:
    with st.container(horizontal=True):
        wants_test = st.form_submit_button(t("Test"))
        wants_save = st.form_submit_button(t("Save"), type="primary")
    with reporting_errors():
        if wants_test:
            with st.spinner(t("Testing…")):
                try_changes(changes(), test)
            show_message(t("It works."), "success")
        elif wants_save:
            _save(changes())


def _save(changes: dict[str, str]) -> None:
    with reporting_errors():
        save_settings(changes)
        saved = (t("Saved to .env, and in force now."), "success")
        st.session_state.update(saved=saved, saves=st.session_state.get("saves", 0) + 1)
        st.rerun()
