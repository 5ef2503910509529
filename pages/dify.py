"""The flow as Dify chatflows: draw one, download it, import it, and connect to it."""

import streamlit as st

from pages.widgets import language, reporting_errors, show_message, t
from pages.widgets.clicks import show_download
from services.answering.modes.dify import check_connection
from services.dify.connecting import dify_changes
from services.dify.drawing import draw_chatflow
from services.dify.export import (
    BACKED,
    STANDALONE,
    export_workflows,
    exported_providers,
)
from services.dify.models import default_model_provider
from services.llm.endpoints import find_endpoint
from services.locales import (
    joined,
    phrase,
)
from services.retrieval import provider_label
from services.runtime import current_runtime
from services.settings import Settings, load_settings, save_settings


def show() -> None:
    runtime = current_runtime()
    settings = runtime.settings
    st.title(t("Take it to Dify"))
    steps, drawing = st.columns([5, 4], gap="large")
    with steps:
        name = _choose_chatflow(settings)
        with st.container(horizontal=True):
            provider = st.text_input(
                t("Model provider in Dify"),
                default_model_provider(settings),
                key="dify_provider",
            )
            model = st.text_input(t("Model"), find_endpoint(settings).model, key="dify_model")
        with reporting_errors():
            prompts = runtime.prompts.live()
            text = export_workflows(settings, prompts, model_provider=provider, model=model)[name]
            show_download(t("Download with the live prompts"), lambda: text, name)
            drawing.graphviz_chart(draw_chatflow(name, settings, prompts, language()))
        _show_import_steps(name, settings)
        _show_connection(settings)


def _choose_chatflow(settings: Settings) -> str:
    providers = [provider_label(name) for name in exported_providers(settings)]
    labels = {
        STANDALONE: t("Standalone"),
        BACKED: t("Backed by Footnote"),
    }
    captions = [
        t(
            "Needs only a model and a search key. Asks {providers}.",
            providers=joined(phrase(", then "), *providers),
        ),
        t("Searches through this app, and so gains its providers, cache, breakers and quota."),
    ]
    return st.radio(
        t("Chatflow"),
        labels,
        format_func=labels.__getitem__,
        captions=captions,
        key="chatflow",
    )


def _show_import_steps(name: str, settings: Settings) -> None:
    if name == STANDALONE:
        keys = t(" or ").join(f"`{p.upper()}_API_KEY`" for p in exported_providers(settings))
        secrets = t("fill in {keys}.", keys=keys)
    else:
        secrets = t(
            "set `FOOTNOTE_API_KEY` to a key from `FOOTNOTE_API_KEYS`, and `FOOTNOTE_BASE_URL` to "
            "this app's address as Dify sees it. The manual's Dify page covers Docker."
        )
    st.subheader(t("Import it"), anchor=False)
    st.markdown(
        t(
            "1. In Dify's Studio, choose **Import DSL file** and pick the download.\n"
            "2. Install the model's plugin, enter its key, and check the model in each LLM "
            "node.\n3. Open **ENV** above the canvas, and {secrets}\n"
            "4. Ask a question in **Preview**, then **Publish**.",
            secrets=secrets,
        )
    )


def _show_connection(settings: Settings) -> None:
    st.subheader(t("Chat with it here"), anchor=False)
    st.markdown(
        t(
            "Copy these from the app's **API Access** page in Dify, and the chat offers the mode "
            "Dify."
        )
    )
    with st.form("dify", border=False):
        url = st.text_input(
            t("API server"),
            settings.dify_base_url,
            placeholder="https://api.dify.ai/v1",
            key="dify_url",
        )
        saved = t("Saved") if settings.dify_api_key else "app-…"
        key = st.text_input(
            t("API key"),
            type="password",
            placeholder=saved,
            autocomplete="off",
            key="dify_key",
        )
        is_asked = st.form_submit_button(t("Save and test the connection"), icon=":material/cable:")
    if is_asked:
        with reporting_errors():
            if changes := dify_changes(settings, url, key):
                save_settings(changes)
            app = check_connection(load_settings())
            show_message(t("Connected to “{app}”.", app=app), "success")
