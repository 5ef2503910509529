"""Edit a prompt, try it beside the live one, publish it, and look back over its versions."""

from collections.abc import Collection, Mapping
from html import escape
from typing import Any

import streamlit as st

from pages.prompts.editor import DraftEditor, show_diff
from pages.prompts.trial import ask_for_set_trial, ask_for_trial, show_trial
from pages.widgets import (
    current_visitor,
    local_time,
    reporting_errors,
    say,
    show_error,
    show_message,
    show_outcome,
    t,
)
from services.answering.labels import mode_name
from services.chat.trials import find_rewrite_fault, modes_of
from services.common.errors import FootnoteError
from services.common.locales import Phrase, phrase
from services.common.locales.wording import joined, listed
from services.prompts import DEFAULTS, Prompt, Prompts
from services.prompts.editing import export_prompts, prompt_for_mode, read_changes
from services.prompts.store import draft
from services.records import Notice
from services.runtime.current import current_runtime

_VARIABLES = {
    "today": phrase("the weekday and date"),
    "name": phrase("the assistant's name"),
    "rounds": phrase("how many rounds of tool calls are allowed"),
    "calls": phrase("how often each tool may be called"),
    "count": phrase("how many passages fit"),
    "max_chars": phrase("the length limit"),
}
# The prompts that a team edits first.
_LEADING = {
    "assistant": phrase("Who it is"),
    "answer": phrase("How it answers"),
    "plan": phrase("How it searches"),
    "follow_ups": phrase("What it suggests"),
}


def show() -> None:
    live = current_runtime().prompts.live()
    st.title(t("Prompts"))
    name = _choose_prompt(live)
    show_outcome("published")
    with st.container():  # always there, so that the tabs keep their place
        if doubted := st.session_state.get("doubted"):
            _show_doubt(*doubted)
    editing, history, exchange = st.tabs([t("Edit and try"), t("History"), t("Export and import")])
    with history:
        _show_history(live[name])
    with exchange:
        _show_exchange(live)
    with editing:
        show_trial(live[name], _show_editor(live[name]))


def _choose_prompt(live: Prompts) -> str:
    state = st.session_state
    if opened := state.get("just_opened"):
        state["prompt_name"] = prompt_for_mode(opened.mode)
    # The address names the prompt, so that a refresh comes back to its draft.
    named = st.query_params.get("prompt", "assistant")
    name = state.setdefault("prompt_name", named if named in live else "assistant")
    if name != named:
        st.query_params["prompt"] = name
    titles = {
        each: say(_LEADING.get(each) or joined(Phrase.as_is(" · "), each, prompt.purpose))
        + t(" (edited)") * (prompt.text != DEFAULTS[each].text)
        for each, prompt in live.items()
    }

    def choose(key: str) -> None:
        state["prompt_name"] = state[key] or name

    def choice(key: str, names: Collection[str]) -> dict[str, Any]:
        state[key] = name if name in names else None
        options = {"options": list(names), "format_func": titles.__getitem__}
        return options | {"key": key, "on_change": choose, "args": (key,)}

    with st.container(horizontal=True):
        leading, others = _LEADING, [each for each in live if each not in _LEADING]
        st.segmented_control(
            t("Prompt"), label_visibility="collapsed", size="large", **choice("leading", leading)
        )
        st.selectbox(
            t("Other prompts"),
            placeholder=t("Other prompts"),
            label_visibility="collapsed",
            **choice("other", others),
        )
    modes = listed(*map(mode_name, modes_of(name)))
    affects = t("Modes that use it: {modes}", modes=modes) if modes.text else ""
    st.caption(" · ".join(filter(None, [f"`{name}`", say(live[name].purpose), affects])))
    return name


def _show_editor(prompt: Prompt) -> str:
    """Return the draft's text."""
    editor, name = DraftEditor(prompt), prompt.name
    text, note, edited = editor.typed.text, editor.typed.note, None
    writing, actions = st.columns([5, 3], gap="medium")
    with writing:
        editor.show_text()
        st.caption(f"{t('Live: ')}{_version_label(prompt.version)} · {_variables_line(name)}")
        with reporting_errors():
            edited = draft(name, text)
        editor.show_status()
    with actions:
        ask_for_trial(edited)
        editor.show_note()
        buttons = st.container(horizontal=True)
    ask_for_set_trial(name, edited, note)
    # Never disabled for an unchanged text: what is being typed arrives only with the click.
    if buttons.button(t("Publish"), type="primary") and edited:
        if text != prompt.text:
            _publish({name: text}, note, {name: editor.base})
        elif st.session_state.get("last_published") == {name: text}:  # a second click
            _report_published({name: text})
        else:
            message = t("The draft is the same as the live prompt.")
            st.session_state["published"] = (message, "quiet")
        st.rerun()
    with buttons:
        editor.show_discard()
    return text


def _variables_line(name: str) -> str:
    variables = [
        f"`{{{{{variable}}}}}` {say(_VARIABLES.get(variable, Phrase.as_is('')))}".strip()
        for variable in DEFAULTS[name].variables
    ]
    return f"{t('Variables: ')}{', '.join(variables) or t('none')}"


def _publish(texts: Mapping[str, str], note: str, seen: Prompts, *, anyway: bool = False) -> None:
    runtime = current_runtime()
    st.session_state.pop("doubted", None)
    try:
        ctx = runtime.context(f"visitor:{current_visitor().id}")
        for name, text in () if anyway else texts.items():
            if fault := find_rewrite_fault(draft(name, text), ctx):
                st.session_state["doubted"] = (fault, texts, note, dict(seen))
                return
        runtime.prompts.publish(texts, note, seen)
    except FootnoteError as error:
        st.session_state["published"] = (say(error), "failure")
    else:
        _report_published(texts)


def _show_doubt(fault: Notice, texts: Mapping[str, str], note: str, seen: Prompts) -> None:
    warning = t("Not published yet. This prompt was tried on a sample question, and failed:")
    show_message(f"{warning} {say(fault)}", "warning")
    buttons = st.container(horizontal=True)
    buttons.button(
        t("Publish anyway"), on_click=_publish, args=(texts, note, seen), kwargs={"anyway": True}
    )
    buttons.button(t("Keep editing"), on_click=st.session_state.pop, args=("doubted", None))


def _report_published(texts: Mapping[str, str]) -> None:
    outcome = t("Published. The next question uses it."), "success"
    st.session_state.update(published=outcome, last_published=texts)


def _show_history(prompt: Prompt) -> None:
    store, name, seen = current_runtime().prompts, prompt.name, {prompt.name: prompt}
    if not (versions := store.versions(name)):
        st.caption(t("Nothing has been published yet."))
        return
    st.button(
        t("Reset to the default"),
        disabled=versions[0].is_default,
        on_click=_publish,
        args=({name: DEFAULTS[name].text}, t("Reset to the default"), seen),
    )
    earlier = [*(version.version for version in versions[1:]), "default"]
    for version, before in zip(versions, earlier, strict=True):
        number, is_live = version.version, version is versions[0]
        title = _version_label(number) + t(" (live)") * is_live
        when = f"{local_time(version.created_at):%Y-%m-%d %H:%M}"
        with st.container(border=True, gap="xsmall"):
            st.html(f"<b>{title}</b> · {when} · {escape(version.note or t('No note'))}")
            details = st.expander(
                t("Changes"), is_live, key=f"changes_{name}_{number}", on_change="rerun"
            )
            text = store.get(name, number).text
            if details.open:
                with details:
                    show_diff(store.get(name, before).text, text)
            if not is_live:
                note = t("Restored version {number}", number=number)
                label = t("Restore version {number}", number=number)
                st.button(label, on_click=_publish, args=({name: text}, note, seen))


def _show_exchange(live: Prompts) -> None:
    st.download_button(
        t("Export all prompts"),
        export_prompts(live),
        "footnote-prompts.yml",
        "application/yaml",
        icon=":material/download:",
    )
    label = t("Import a file of prompts")
    if not (upload := st.file_uploader(label, key="prompts_file", max_upload_size=2)):
        return
    try:
        changes = read_changes(upload.getvalue(), live)
    except FootnoteError as error:
        show_error(error)
        return
    if not changes:
        show_message(t("The live prompts match this file."), "quiet")
        return
    for name, text in changes.items():
        st.markdown(f"`{name}`")
        show_diff(live[name].text, text)
    st.button(
        t("Publish these changes"),
        type="primary",
        on_click=_publish,
        args=(changes, t("Imported from {name}", name=upload.name), live),
    )


def _version_label(version: str) -> str:
    return t("Default") if version == "default" else t("Version {version}", version=version)
