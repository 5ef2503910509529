"""Starting a run, and following, cancelling and resuming one."""

from typing import Any

import streamlit as st

from pages.widgets import reporting_errors, say, show_message, t
from pages.widgets.controls import mode_label
from services.locales import listed
from services.onboarding import usable_modes
from services.retrieval import provider_label
from services.runtime import Runtime
from services.settings import Settings
from services.spending.money import chosen_currency
from services.validation.entering import in_dollars
from services.validation.records import STATES, Run
from services.validation.running import start_run
from services.validation.setup import (
    available_providers,
    count_expected,
    estimate,
    known_models,
    known_prompt_versions,
    set_up,
    suggested_modes,
)
from services.validation.store import Store


def run_title(run: Run) -> str:
    variants = ", ".join(say(variant.label) for variant in run.setup.variants)
    when = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
    return f"#{run.id} · {run.setup.set_name} · {variants} · {when}"


def show_runs(runtime: Runtime, store: Store) -> None:
    runs = store.runs()
    if active := next((run for run in runs if run.is_active), None):
        _show_progress(runtime.settings, store, active.id)
        return  # one at a time, or they would slow each other and the chat
    for run in runs[:1]:
        _show_run(runtime, store, run)
    with reporting_errors():
        _show_new_run(runtime, store)
    if runs[1:]:
        with st.expander(t("Earlier runs")):
            for run in runs[1:]:
                _show_run(runtime, store, run)


def _show_state(settings: Settings, run: Run) -> None:
    st.text(run_title(run))
    st.progress(run.done / run.total)
    st.text(f"{say(STATES[run.state])}{t(': ')}{say(run.describe(settings))}")


@st.fragment(run_every=1)
def _show_progress(settings: Settings, store: Store, run_id: int) -> None:
    if not (run := store.run(run_id)).is_active:
        st.rerun()
    with st.container(border=True):
        _show_state(settings, run)
        st.button(t("Cancel"), on_click=store.switch_state, args=(run_id, "stopping"))
    st.caption(t("You can leave this page. The run goes on."))


def _show_run(runtime: Runtime, store: Store, run: Run) -> None:
    with st.container(border=True), reporting_errors():
        _show_state(runtime.settings, run)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if run.state != "complete":
                caps = _ask_caps(runtime.settings, run.cap_usd, run.max_calls, f"run_{run.id}")
                if st.button(t("Resume"), key=f"resume_{run.id}", type="primary"):
                    store.update_run(run.id, cap_usd=caps[0], max_calls=caps[1])
                    start_run(runtime, run.id)
                    st.rerun()
            st.button(
                t("Open the report"),
                key=f"report_{run.id}",
                type="primary" if run.state == "complete" else "secondary",
                on_click=st.session_state.update,
                kwargs={"step": "report", "shown_run": run.id},
            )
            with st.popover(t("Delete"), type="tertiary", key=f"ask_delete_{run.id}"):
                label = t("Delete for good")
                st.button(label, key=f"delete_{run.id}", on_click=store.delete_run, args=(run.id,))


def _ask_caps(settings: Settings, cap_usd: float, calls: int, key: str) -> tuple[float, int]:
    sign, rate = chosen_currency(settings)
    label, key = t("Stop at a cost of"), f"{key}_{cap_usd}_{calls}_{rate}"
    cap = st.number_input(
        f"{label} ({sign})", 0.0, value=cap_usd * rate, step=1.0, format="%g", key=key, width=180
    )
    label = t("Stop at this many calls")
    return in_dollars(cap, settings), st.number_input(
        label, 1, value=calls, step=100, key=f"calls_{key}", width=180
    )


def _show_new_run(runtime: Runtime, store: Store) -> None:
    settings = runtime.settings
    if not (names := store.set_names()):
        show_message(t("Save a question set first, in step 2."), "quiet")
        return
    st.subheader(t("New run"), anchor=False)
    left, right = st.columns(2)
    questions = store.question_set(left.selectbox(t("Question set"), names, key="new_set"))
    modes = right.pills(
        t("Modes to compare"),
        usable_modes(settings),
        format_func=mode_label,
        selection_mode="multi",
        default=suggested_modes(settings),
        key="new_modes",
    )
    with st.expander(t("Providers, models, prompts and a judge")):
        left, right = st.columns(2)
        usual, models = t("As in the chat"), known_models(runtime)
        providers = left.multiselect(
            t("Providers"),
            available_providers(settings),
            format_func=provider_label,
            key="new_providers",
            placeholder=usual,
        )
        if not settings.has_model:
            right.caption(t("The rest needs a model: see Setup."))
        choices: Any = settings.has_model and {
            "models": right.multiselect(
                t("Models"),
                models,
                placeholder=usual,
                accept_new_options=True,
                key="new_models",
            ),
            "prompts": left.multiselect(
                t("Prompt versions"),
                known_prompt_versions(runtime),
                format_func=":".join,
                key="new_prompts",
                placeholder=usual,
            ),
            "judge": right.selectbox(
                t("Judge model, for free-form answers"),
                models,
                index=None,
                key="new_judge",
                placeholder=t("None"),
                accept_new_options=True,
            )
            or "",
            "hold_search": st.checkbox(
                t("Give every variant the same search results"),
                key="new_hold",
            ),
        }
    setup = set_up(runtime, questions, modes, providers=providers, **(choices or {}))
    count, cost = len(questions.questions), estimate(settings, setup, len(questions.questions))
    variants = listed(*(variant.label for variant in setup.variants))
    head = t("{count:,} questions × ({variants}): ", count=count, variants=variants)
    show_message(head + say(cost.describe(settings)), "quiet")
    if not setup.judge and (unscored := count - count_expected(questions)):
        text = t(
            "Without an expected answer: {unscored:,}. A judge or a person must score those.",
            unscored=unscored,
        )
        show_message(text, "warning")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        caps = _ask_caps(settings, cost.cap_usd, cost.max_calls, "new")
        if st.button(t("Start the run"), type="primary"):
            start_run(runtime, store.create_run(setup, questions.questions, *caps))
            st.rerun()
