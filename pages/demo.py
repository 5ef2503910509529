"""The editor writes the demo here, and rehearses it so that it also works with no network."""

from html import escape
from itertools import zip_longest
from typing import Any

import streamlit as st

from pages.widgets import (
    local_time,
    reporting_errors,
    say,
    scroll_to,
    select,
    show_message,
    show_outcome,
    t,
    visitor_today,
)
from pages.widgets.controls import mode_label
from pages.widgets.unsaved import kept, reset_fields
from services.answering.labels import made_on
from services.common.errors import FootnoteError
from services.common.locales import sentences
from services.common.locales.wording import listed
from services.demo.rehearsal import (
    Rehearsal,
    RehearsalOutcome,
    last_outcome,
    running_rehearsal,
    start_rehearsal,
)
from services.demo.script import MAX_OPENINGS, MAX_TITLE_CHARS, Cue, Demo, Opening, Script
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.runtime.current import current_runtime
from services.setup.variants import AnswerVariant, offered_modes, offered_variants
from services.spending.money import format_cost


def show() -> None:
    runtime, state = current_runtime(), st.session_state
    demo = Demo(runtime.db)
    saved = demo.script()
    st.title(t("Demo"))
    st.caption(
        t(
            "Your title and questions replace the examples on the first screen. Rehearse records "
            "their answers, and a recording plays whenever its live answer cannot start."
        )
    )
    title = st.text_input(
        t("Title"),
        max_chars=MAX_TITLE_CHARS,
        placeholder=runtime.settings.name,
        **kept("demo_field_title", saved.title),
    )
    openings = []
    tabs = st.tabs([t("Question {number}", number=n + 1) for n in range(MAX_OPENINGS)])
    for number, (tab, opening) in enumerate(zip_longest(tabs, saved.openings)):
        with tab:
            openings.append(_edit_opening(number, opening or Opening(question=""), runtime))
    script = Script(title=title.strip(), openings=tuple(filter(None, openings)))
    if script == saved or "demo_opened" not in state:  # what this editor's changes start from
        state["demo_opened"] = saved
    with st.container(horizontal=True):
        icon = ":material/radio_button_checked:"
        is_rehearsed = st.button(t("Save and rehearse"), type="primary", icon=icon)
        if st.button(t("Save")) or is_rehearsed:
            _save(script, runtime, is_rehearsed)
    show_outcome("demo_outcome")
    if rehearsal := running_rehearsal():
        with st.container(key="rehearsing"):
            _show_progress(rehearsal)
            st.button(t("Stop"), icon=":material/stop:", on_click=rehearsal.stop.set)
            scroll_to("rehearsing", id(rehearsal))
    else:
        with reporting_errors():
            _show_readiness(demo, last_outcome(runtime), runtime)


def _edit_opening(number: int, saved: Opening, runtime: Runtime) -> Opening | None:
    def field(name: str, value: object) -> dict[str, Any]:
        return kept(f"demo_field_{name}_{number}", value)

    question = st.text_input(t("Opening question"), **field("question", saved.question))
    follow_ups = st.text_area(
        t("Follow-ups, one a line"), height=80, **field("follow_ups", "\n".join(saved.follow_ups))
    )
    modes = {name: mode_label(name) for name in offered_modes(runtime.settings, is_editor=True)}
    variants = {
        ":".join(variant): variant for variant in offered_variants(runtime.settings, is_editor=True)
    }
    titles = {key: _variant_title(variant) for key, variant in variants.items()}
    narrow, wide = st.columns([1, 2])
    with narrow:
        mode = select(
            t("Mode"), modes, **field("mode", saved.mode if saved.mode in modes else "fast")
        )
    options = field("compared", [key for key, each in variants.items() if each in saved.compared])
    state, key = st.session_state, options["key"]
    if state.get(f"{key}_titles", titles) != titles:  # the language has changed
        state[key] = state[key]
    state[f"{key}_titles"] = titles
    compared = wide.multiselect(
        t("Also on Compare"),
        variants,
        format_func=titles.__getitem__,
        placeholder=t("Two or three"),
        **options,
    )
    opening = Opening(
        question=question.strip(),
        mode=mode,
        follow_ups=tuple(line.strip() for line in follow_ups.splitlines() if line.strip()),
        compared=tuple(variant for key, variant in variants.items() if key in compared),
    )
    return opening if opening.question or opening.follow_ups or opening.compared else None


def _variant_title(variant: AnswerVariant) -> str:
    kinds = {"mode": t("Mode"), "model": t("Model"), "provider": t("Provider")}
    return f"{kinds[variant.kind]} · {say(variant.title)}"


def _save(script: Script, runtime: Runtime, is_rehearsed: bool) -> None:
    demo, state = Demo(runtime.db), st.session_state
    try:
        demo.save(script, state["demo_opened"], runtime.settings)
        state["demo_opened"] = script
        reset_fields("demo_field_")
        if is_rehearsed:
            start_rehearsal(runtime, visitor_today())
        state["demo_outcome"] = t("Saved. The first screen now shows it."), "success"
    except FootnoteError as error:
        if error.code == "conflict":
            state["demo_opened"] = demo.script()
        state["demo_outcome"] = say(error), "failure"
    st.rerun()


@st.fragment(run_every=0.3)
def _show_progress(rehearsal: Rehearsal) -> None:
    words = t(
        "Rehearsing: {asked} of {count} answers. You may leave this page.",
        asked=rehearsal.asked,
        count=rehearsal.count,
    )
    st.progress(min(1.0, rehearsal.asked / rehearsal.count), words)
    if rehearsal.done.is_set():
        st.rerun()


def _show_readiness(demo: Demo, outcome: RehearsalOutcome | None, runtime: Runtime) -> None:
    recordings = {cue: demo.recording(cue) for cue in demo.script().cues(runtime.settings)}
    if not recordings:
        return
    failures = outcome.failures if outcome else {}
    if missing := sum(not recording for recording in recordings.values()):
        words = t(
            "Not ready: {missing} of {count} answers have no recording.",
            missing=missing,
            count=len(recordings),
        )
        show_message(words, "warning")
    elif outcome and not outcome.is_flawless:
        words = t(
            "Every answer has a recording, but the last rehearsal was stopped or met a fault. "
            "Check the dates and connections below."
        )
        show_message(words, "warning")
    else:
        words = t("Ready: every answer has a recording, so the demo works with no network.")
        show_message(words, "success")
    if outcome:
        _show_connections(outcome, runtime)
    rows = []
    for cue, recording in recordings.items():
        status = (
            t("Recorded on {date}", date=made_on(recording)) if recording else t("No recording")
        )
        if cue.key in failures:
            status += " · " + t("The last try failed: ") + say(sentences(*failures[cue.key]))
        row = _row(bool(recording), "↳ " * bool(cue.opening) + cue.question, _how(cue), status)
        if recording:  # so that the editor can read what the audience would see
            said = recording.answer or say(sentences(*recording.notices))
            text = f'<div class="passage">{escape(said)}</div>'
            row = f"<details><summary>{row}</summary>{text}</details>"
        rows.append(row)
    st.subheader(t("Recordings"))
    st.html(f'<div class="checklist">{"".join(rows)}</div>')


def _show_connections(outcome: RehearsalOutcome, runtime: Runtime) -> None:
    cost_usd = outcome.cost_usd
    st.subheader(t("Connections"))
    st.caption(
        t(
            "Checked at the last rehearsal, {time}. Its answers: {cost}.",
            time=f"{local_time(outcome.at):%Y-%m-%d %H:%M}",
            cost=t("cost unknown") if cost_usd is None else format_cost(cost_usd, runtime.settings),
        )
    )
    rows = [
        _row(not each.problem, say(each.part), "", say(each.problem) if each.problem else "")
        for each in outcome.connections
    ]
    st.html(f'<div class="checklist">{"".join(rows)}</div>')


def _how(cue: Cue) -> str:
    if not cue.drill:
        return _variant_title(cue.variant)
    return t("Outage drill without {names}", names=listed(*map(provider_name, sorted(cue.drill))))


def _row(is_good: bool, title: str, how: str, status: str) -> str:
    mark = '<b class="good">✓</b>' if is_good else '<b class="bad">✗</b>'
    facts = escape(" · ".join(filter(None, [how, status])))
    return f'<div class="row">{mark} <div>{escape(title)} <small>{facts}</small></div></div>'
