"""Setup's model endpoints, and the models' roles."""

from functools import partial

import streamlit as st

from pages.setup.forms import Edits, ask_secret, box_key, show_disconnect, show_test_and_save
from pages.widgets import t
from services.llm.endpoints import PRESETS, known_models
from services.onboarding import models
from services.onboarding.changes import Change
from services.runtime import Runtime
from services.settings import Settings

_FORM, _NEW, _OTHER = "model", "+", "other"


def show_models(runtime: Runtime) -> None:
    settings = runtime.settings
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
    chosen = st.segmented_control(
        t("Endpoint"),
        titles,
        format_func=titles.__getitem__,
        default=next(iter(titles)),
        key=box_key(_FORM, f"endpoint_{'_'.join(names)}"),
        required=True,
    )
    return chosen.removeprefix("@")


def _show_endpoint(settings: Settings, name: str) -> None:
    saved = models.saved_endpoint(settings, name)
    current = (models.preset_of(saved.base_url) or _OTHER) if saved else None
    titles = {preset: preset.replace("China", t("China")) for preset in PRESETS}
    titles[_OTHER] = t("Other")
    service = st.pills(
        t("Service"),
        titles,
        format_func=titles.__getitem__,
        default=current or next(iter(PRESETS)),
        key=box_key(_FORM, f"{name}_service"),
        required=True,
    )
    shown = saved if service == current else PRESETS.get(service)
    served = models.roles_at(settings, name)
    has_model_name = shown and (served or service != _OTHER)

    def key_of(box: str) -> str:
        return box_key(_FORM, f"{name}_{service}_{box}")

    with st.form(key_of("form"), border=False):
        left, right = st.columns(2)
        base_url = left.text_input(
            t("Base URL"), shown.base_url if shown else "", key=key_of("url")
        )
        with right:
            is_saved = bool(saved and saved.key and service == current)
            key = ask_secret(t("API key"), key_of("key"), is_saved=is_saved)
        left, right = st.columns(2)
        first_model = shown.model if shown and has_model_name else ""
        model = left.text_input(t("Model name"), first_model, key=key_of("model"))
        typed_name = ""
        if name == _NEW:
            label = t("A name for the endpoint (optional)")
            typed_name = right.text_input(label, placeholder="backup", key=key_of("name"))
        as_fallback = (settings.has_model and not served) and st.checkbox(
            t("Let this model answer when the main one fails"),
            name == _NEW and not settings.fallback_model,
            key=key_of("fallback"),
        )

        def make_change() -> Change:
            target = name
            if name == _NEW:
                target = models.new_endpoint_name(settings, typed_name, base_url)
            return models.endpoint_change(
                settings, target, base_url, key, model, as_fallback=as_fallback
            )

        show_test_and_save(_FORM, make_change)


def _show_roles(settings: Settings) -> None:
    st.subheader(t("Which model does what"), anchor=False)
    st.caption(t("Choose a model, or type its name. `MODEL@name` is one at a further endpoint."))
    labels = {
        "model": t("Main model: writes the answers"),
        "small_model": t("Small model: plans the searches (optional)"),
        "fallback_model": t("Fallback: answers when another fails (optional)"),
    }
    saved = models.roles(settings)

    def choose(role: str, first: str, key: str) -> str:
        options = dict.fromkeys(filter(None, [first, *known_models(settings)]))
        st.session_state.setdefault(key, first or None)
        chosen = st.selectbox(
            labels[role], options, None, key=key, accept_new_options=True, placeholder=t("None")
        )
        return chosen or ""

    # Saving an endpoint may change the roles, so the two forms start anew together.
    edits = Edits(_FORM)
    with st.form("roles", border=False):
        for role, model in saved.items():
            edits.ask(role, model, partial(choose, role))
        show_test_and_save(_FORM, lambda: models.roles_change(settings, edits.changed), "roles")
