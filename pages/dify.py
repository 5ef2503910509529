"""Recommends a chatflow, says how to import it, connects to it, and measures it."""

import itertools
import json
from dataclasses import replace

import streamlit as st

from pages.validation.runs import choose_set, offer_run, run_title
from pages.widgets import (
    go_to,
    language,
    reporting_errors,
    say,
    select,
    show_message,
    show_outcome,
    t,
)
from pages.widgets.clicks import attempt, show_download
from pages.widgets.handover import live_export, show_handover
from pages.widgets.links import shared_addresses
from pages.widgets.unsaved import kept, reset_fields
from services.dify.chatflows import BACKED, CHATFLOWS, GAPS, MODEL, STANDALONE
from services.dify.connecting import connect, disconnect
from services.dify.export import Export
from services.dify.handover import exportable_variants
from services.dify.models import default_model_provider
from services.llm.dify import split_title
from services.llm.endpoints import find_endpoint
from services.runtime import Runtime
from services.runtime.current import current_runtime
from services.settings import Settings
from services.setup.changes import save_change
from services.setup.sharing import new_key
from services.validation.findings.analysis import analyze
from services.validation.setup import set_up
from services.validation.store import Store

_NETWORK_HELP = "document?manual=reference/dify.md&section=let-dify-reach-footnote"
_NODE_COLOURS = {"llm": "#dbe7ff", "http-request": "#d9f2e3", "if-else": "#fdf0cf"}
_DRAWING_STYLE = """
bgcolor=transparent; ranksep=0.2; edge [color="#8b93a1", arrowsize=0.6]
node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11, height=0.3]
node [color="#8b93a1", fontcolor="#1c2024"]
"""


def show() -> None:
    runtime = current_runtime()
    export = live_export(runtime)
    st.title(t("Take it to Dify"))
    steps, aside = st.columns([5, 3], gap="large")
    with steps:
        name = _recommend_chatflow()
        st.subheader(t("2. Import it"), anchor=False)
        with st.container(), reporting_errors():  # one place, however many fields there are
            chosen = export if name == MODEL else _choose_model(export)
            show_download(t("Download {file}", file=name), lambda: chosen.text(name), name)
            _show_import_steps(runtime, chosen, name)
        _show_measured(runtime)
        _show_connection(runtime.settings)
        st.subheader(t("4. Measure it against Fast"), anchor=False)
        with reporting_errors():
            _show_trial(runtime)
    with aside:
        _show_drawing(export, name)
        gaps = "".join(f"\n- {say(gap.words)}" for gap in GAPS if name in gap.chatflows)
        st.markdown(f"**{t('What Fast has, and this file lacks')}**{gaps}")


def _recommend_chatflow() -> str:
    question = t("1. Will Footnote keep running?")
    st.subheader(question, anchor=False)
    answers = {
        MODEL: t("Yes, and we will edit the prompts in Footnote"),
        BACKED: t("Yes, and we will edit the prompts in Dify"),
        STANDALONE: t("No, Dify must work without it"),
    }
    chosen = st.session_state.get("chosen_chatflow", MODEL)  # outlasts a change of language
    name = st.session_state["chosen_chatflow"] = st.radio(
        question,
        answers,
        list(answers).index(chosen),
        format_func=answers.__getitem__,
        key=f"chatflow_{language()}",
        label_visibility="collapsed",
    )
    summary = CHATFLOWS[name].summary
    show_message(t("We recommend {file}. {summary}", file=name, summary=summary), "quiet")
    return name


def _choose_model(export: Export) -> Export:
    with st.container(horizontal=True):
        usual = find_endpoint(export.settings).full_name
        model = st.text_input(t("Model"), usual, key="dify_model", persist_state="session")
        provider = st.text_input(
            t("Model provider in Dify"),
            placeholder=default_model_provider(export.settings, model.strip()),
            key="dify_provider",
            persist_state="session",
        )
    return replace(export, model_provider=provider, model=model)


def _show_import_steps(runtime: Runtime, export: Export, name: str) -> None:
    steps = [
        t("In Dify's Studio, choose **Import DSL file** and pick the download."),
        *map(say, export.setup(name, "[{name}](https://marketplace.dify.ai/plugins/{name})")),
        t("Ask a question in **Preview**, then **Publish**."),
    ]
    st.markdown("\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)))
    if name != STANDALONE:
        with st.container(key="to_copy"):
            _show_address(export, name)
            _show_key(runtime.settings)


def _show_address(export: Export, name: str) -> None:
    st.markdown(f"**{'API Base URL' if name == MODEL else 'FOOTNOTE_BASE_URL'}**")
    shared = shared_addresses()
    for address in shared or [export.settings.public_url]:
        st.code(address + ("/v1" if name == MODEL else ""), language=None, wrap_lines=True)
    advice = t("[How to let Dify reach Footnote]({link})", link=_NETWORK_HELP)
    if not shared:
        only_here = t(
            "This address is for a Dify in Docker on this computer. For any other, first share "
            "Footnote on [Setup](setup), under Share."
        )
        advice = f"{only_here} {advice}"
    st.caption(advice)


def _show_key(settings: Settings) -> None:
    if key := settings.api_keys.get(st.session_state.get("dify_key_name", "")):
        st.markdown(f"**{t('API key')}**")
        st.code(key, language=None, wrap_lines=True)
        st.caption(t("Copy it now. After a refresh it is only in .env."))
        return
    if st.button(t("Make a key for Dify"), icon=":material/key:"):
        names = itertools.chain(["dify"], (f"dify-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name not in settings.api_keys)
        save_change(new_key(settings, name))
        st.session_state["dify_key_name"] = name
        st.rerun()
    if not (settings.api_keys or settings.password or settings.admin_password):
        st.caption(t("Once there is a key, every program that calls Footnote needs one."))


def _show_drawing(export: Export, name: str) -> None:
    graph, lines = export.document(name)["workflow"]["graph"], [_DRAWING_STYLE]
    for node in graph["nodes"]:
        if kind := node["data"]["type"]:  # a note has none
            title = json.dumps(say(split_title(node["data"]["title"])), ensure_ascii=False)
            colour = _NODE_COLOURS.get(kind, "#f1f2f4")
            lines.append(f'{node["id"]} [label={title}, fillcolor="{colour}"]')
    for edge in graph["edges"]:
        style = "dashed" if edge["sourceHandle"] == "fail-branch" else "solid"
        lines.append(f"{edge['source']} -> {edge['target']} [style={style}]")
    st.graphviz_chart("digraph {" + "\n".join(lines) + "}")


def _show_measured(runtime: Runtime) -> None:
    finished = (run for run in Store(runtime.db).runs() if run.is_finished)
    runs = {run.id: run_title(run) for run in finished if exportable_variants(run)}
    if not runs:
        return
    box = st.expander(t("Or export what a run measured"), key="measured", on_change="rerun")
    if box.open:
        with box:
            show_handover(runtime, analyze(runtime.db, select(t("Run"), runs, "handed_run")))


def _show_connection(settings: Settings) -> None:
    st.subheader(t("3. Connect the published app"), anchor=False)
    st.markdown(
        t(
            "Copy these from the app's **API Access** page in Dify, and the chat offers the mode "
            "Dify."
        )
    )
    is_saved = bool(settings.dify_base_url or settings.dify_api_key)
    url_key, key_key = "dify_connection_url", "dify_connection_key"

    def save() -> str:
        app = connect(settings, st.session_state[url_key], st.session_state[key_key])
        reset_fields("dify_connection_")
        return t("Connected to “{app}”.", app=app)

    def forget() -> str:
        disconnect()
        reset_fields("dify_connection_")
        return t("Disconnected. The address and the key were removed.")

    with st.form("dify", border=False):
        usual = "https://api.dify.ai/v1"
        st.text_input(t("API server"), placeholder=usual, **kept(url_key, settings.dify_base_url))
        st.text_input(
            t("API key"),
            type="password",
            placeholder=t("Saved") if settings.dify_api_key else "app-…",
            autocomplete="off",
            **kept(key_key, ""),
        )
        with st.container(horizontal=True):
            label, icon = t("Save and test the connection"), ":material/cable:"
            saving = "dify_outcome", save, t("Nothing was saved.")
            st.form_submit_button(label, icon=icon, on_click=attempt, args=saving)
            if is_saved:
                st.form_submit_button(
                    t("Disconnect"), on_click=attempt, args=("dify_outcome", forget)
                )
    show_outcome("dify_outcome")


def _show_trial(runtime: Runtime) -> None:
    if not (runtime.settings.dify_base_url and runtime.settings.dify_api_key):
        show_message(t("Connect the app first."), "quiet")
    elif questions := choose_set(Store(runtime.db), "dify_set"):
        setup = set_up(runtime, questions, ["fast", "dify"])
        if offer_run(runtime, questions, setup, t("Run Dify against Fast"), "dify", kind="primary"):
            st.session_state["step"] = "run"
            go_to("validation")
