"""Setup's model endpoints, and the models' roles."""

from functools import partial
from typing import Any

import streamlit as st

from pages.setup.forms import ask_secret, box_key, field, show_disconnect, show_test_and_save
from pages.widgets import choose, language, show_message, t
from pages.widgets.prices import show_missing_prices
from services.common.locales.wording import listed
from services.llm.endpoints import PRESETS
from services.runtime import Runtime
from services.settings import Settings
from services.setup import models
from services.setup.changes import Change
from services.setup.variants import known_models

_FORM, _NEW, _OTHER = "model", "+", "other"


def show_models(runtime: Runtime) -> None:
    settings = runtime.settings
    prices_tab = {f"setup_tabs_{language()}": t("Prices")}
    show_missing_prices(settings, partial(st.session_state.update, prices_tab))
    name = _choose_endpoint(settings)
    _show_endpoint(settings, name)
    if name in models.connected_endpoints(settings):
        warning = t("This erases the endpoint's key, and its models are no longer used.")
        show_disconnect(_FORM, warning, partial(models.disconnection, settings, name))
    if settings.has_model:
        _show_roles(settings)


def _choose_endpoint(settings: Settings) -> str:
    if not (names := models.connected_endpoints(settings)):
        st.caption(t("Choose a service, paste its key and press Save. Saving tests it first."))
        return models.MAIN
    titles = {f"@{name}": f"`@{name}`" if name else t("First endpoint") for name in names}
    titles[_NEW] = t("Add another")
    chosen = choose(st.segmented_control, t("Endpoint"), titles, box_key(_FORM, "endpoint"))
    return chosen.removeprefix("@")


def _show_endpoint(settings: Settings, name: str) -> None:
    saved = models.saved_endpoint(settings, name)
    current = (models.preset_of(saved.base_url) or _OTHER) if saved else None
    titles = {preset: preset.replace("China", t("China")) for preset in PRESETS}
    titles[_OTHER] = t("Other")
    service_box, first = box_key(_FORM, f"{name}_service"), current or next(iter(PRESETS))
    service = choose(st.pills, t("Service"), titles, service_box, default=first)
    shown = saved if service == current else PRESETS.get(service)
    served = models.roles_at(settings, name)
    has_model_name = shown and (served or service != _OTHER)
    place = f"{name}_{service}"  # each endpoint and service has boxes of its own

    def ask(label: str, box: str, text: str, **options: Any) -> str:
        return st.text_input(label, **options, **field(_FORM, f"{place}_{box}", text))

    with st.grid(2):
        base_url = ask(t("Base URL"), "url", shown.base_url if shown else "")
        is_saved = bool(saved and saved.key and service == current)
        key = ask_secret(t("API key"), box_key(_FORM, f"{place}_key"), is_saved=is_saved)
        model = ask(t("Model name"), "model", shown.model if shown and has_model_name else "")
        if name == _NEW:
            label = t("A name for the endpoint (optional)")
            typed_name = ask(label, "name", "", placeholder="backup")
    as_fallback = (settings.has_model and not served) and st.checkbox(
        t("Let this model answer when the main one fails"),
        **field(_FORM, f"{place}_fallback", name == _NEW and not settings.fallback_model),
    )

    def make_change() -> Change:
        target = models.new_endpoint_name(settings, typed_name, base_url) if name == _NEW else name
        return models.endpoint_change(
            settings, target, base_url, key, model, as_fallback=as_fallback
        )

    show_test_and_save(_FORM, make_change)


def _show_roles(settings: Settings) -> None:
    st.subheader(t("Which model does what"), anchor=False)
    hint = t(
        "Type a model's name, or MODEL@name for one at a further endpoint. Known so far: {models}",
        models=listed(*known_models(settings)),
    )
    show_message(hint, "quiet")
    labels = {
        "model": t("Main model: writes the answers"),
        "small_model": t("Small model: rewrites questions for search (optional)"),
        "fallback_model": t("Fallback: answers when another fails (optional)"),
    }
    typed = {
        role: st.text_input(labels[role], **field("roles", role, model))
        for role, model in models.roles(settings).items()
    }
    show_test_and_save("roles", partial(models.roles_change, settings, typed))
