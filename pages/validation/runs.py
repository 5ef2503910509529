"""Starting a run, and following, cancelling, resuming and judging one again."""

from typing import Any, Literal

import streamlit as st

from pages.widgets import local_time, reporting_errors, say, select, show_message, t
from pages.widgets.clicks import saved_on_change
from pages.widgets.controls import mode_label
from services.common.locales.wording import listed
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.settings import Settings
from services.setup.saving import save_settings
from services.setup.variants import known_models, offered_modes
from services.spending.money import chosen_currency
from services.validation.prices import in_dollars
from services.validation.records import MAX_NAME_CHARS, NO_JUDGE, QuestionSet, Run, Setup
from services.validation.running.estimates import estimate, estimate_judging
from services.validation.running.runner import change_judge, start_new_run, start_run
from services.validation.setup import (
    available_providers,
    choose_judge,
    known_prompt_versions,
    set_up,
    suggested_modes,
)
from services.validation.store import Store


def run_title(run: Run) -> str:
    variants = t(" vs ").join(say(variant.label) for variant in run.setup.variants)
    return f"{run.title} · {local_time(run.created_at):%Y-%m-%d %H:%M} · {variants}"


def choose_run(store: Store) -> Run | None:
    runs = {run.id: run for run in store.runs()}
    titles = {run_id: run_title(run) for run_id, run in runs.items()}
    if wanted := st.session_state.get("shown_run"):
        titles.setdefault(wanted, t("Choose a run"))
    if not titles:
        show_message(t("Start a run first, in step 3."), "quiet")
        return None
    if not (run := runs.get(select(t("Run"), titles, "shown_run", persist_state="session"))):
        show_message(t("This run has been deleted."), "warning")
    return run


def ask_earlier(store: Store, run: Run) -> None:
    others = {other.id: run_title(other) for other in store.runs() if other.id < run.id}
    if not others:
        return
    st.session_state[key := f"earlier_{run.id}"] = run.earlier or 0
    select(
        t("Compare with an earlier run"),
        {0: t("None")} | others,
        key,
        on_change=lambda: store.update_run(run.id, earlier=st.session_state[key] or None),
    )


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
    state = say(run.progress(settings))
    if run.cause:
        advice = t("The failures were not scored. Mend the cause, and Resume asks again.")
        show_message(f"{state} {advice}", "failure")
    elif run.state == "capped":
        show_message(f"{state} {t('Raise the cap, and press Resume.')}", "warning")
    else:
        st.text(state)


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
                settings = run.setup.at_its_rate(runtime.settings)
                caps = _ask_caps(settings, run.cap_usd, run.max_calls, f"run_{run.id}")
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
            if runtime.settings.has_model:
                box = st.popover(t("Judge again"), key=f"rejudge_{run.id}", on_change="rerun")
                if box.open:
                    with box, reporting_errors():
                        _show_rejudging(runtime, store, run)
            with st.popover(t("Delete"), type="tertiary", key=f"ask_delete_{run.id}"):
                label = t("Delete for good")
                st.button(label, key=f"delete_{run.id}", on_click=store.delete_run, args=(run.id,))


def _show_rejudging(runtime: Runtime, store: Store, run: Run) -> None:
    judge = _ask_judge(runtime, f"judge_{run.id}")
    setup = run.setup.replace(judge=choose_judge(runtime, judge))
    cost = estimate_judging(runtime.settings, setup, run.done)
    head = t("Scores the stored answers again, with the live judge prompt: ")
    show_message(head + say(cost.describe(runtime.settings)), "quiet")
    if st.button(t("Score again"), key=f"score_again_{run.id}", type="primary"):
        change_judge(runtime, run.id, judge)
        if run.done == run.total:  # an unfinished run would go on asking, within its own caps
            cap_usd, max_calls = run.counted_usd + cost.cap_usd, run.calls + cost.max_calls
            store.update_run(run.id, cap_usd=cap_usd, max_calls=max_calls)
            start_run(runtime, run.id)
        st.session_state.pop(f"rejudge_{run.id}")
        st.rerun()


def _ask_judge(runtime: Runtime, key: str) -> str:
    titles = {model: model for model in known_models(runtime.settings)} | {NO_JUDGE: t("No judge")}
    if typed := st.session_state.get(key):
        titles.setdefault(typed, typed)
    return select(
        t("Judge model"),
        titles,
        key,
        accept_new_options=True,
        help=t("It reads every answer. Without one, people must score the sample."),
    )


def _ask_caps(settings: Settings, cap_usd: float, calls: int, key: str) -> tuple[float, int]:
    """A cap follows the suggestion only until the editor types one."""
    sign, rate = chosen_currency(settings)
    state = st.session_state

    def ask(label: str, name: str, suggested: Any, **options: Any) -> Any:
        if name not in state or state[name] == state.get(f"{name}_suggested"):
            state[name] = suggested
        state[f"{name}_suggested"] = suggested
        return st.number_input(label, key=name, width=180, persist_state="session", **options)

    label, options = f"{t('Stop at a cost of')} ({sign})", {"step": 1.0, "format": "%g"}
    cap = ask(label, f"cap_{key}_{sign}", float(cap_usd * rate), min_value=0.0, **options)
    calls = ask(t("Stop at this many calls"), f"calls_{key}", calls, min_value=1, step=100)
    return in_dollars(cap, settings), calls


def _ask_builtin_model(settings: Settings) -> None:
    def save(model: str) -> None:
        save_settings({"FOOTNOTE_BUILTIN_MODEL": model.strip()})
        st.session_state.pop("new_modes", None)  # so that the suggestion is taken anew

    st.text_input(
        t("To measure buying: a model that searches by itself"),
        settings.builtin_model,
        help=t("One of OpenAI's or Perplexity's. At a second endpoint, write MODEL@name."),
        width=400,
        **saved_on_change("builtin", settings.builtin_model, save),
    )


def _show_new_run(runtime: Runtime, store: Store) -> None:
    settings = runtime.settings
    st.subheader(t("New run"), anchor=False)
    if not (questions := choose_set(store, "new_set")):
        return
    modes = st.pills(
        t("Modes to compare"),
        offered_modes(settings, is_editor=True),
        format_func=mode_label,
        selection_mode="multi",
        default=suggested_modes(settings),
        key="new_modes",
    )
    _ask_builtin_model(settings)
    systems = questions.systems and st.multiselect(
        t("Other systems' answers in this set"),
        questions.systems,
        questions.systems,
        key=f"new_systems_{questions.systems}",
    )
    with st.expander(t("Providers, models, prompts and a judge"), key="more_choices"):
        choices = _ask_choices(runtime)
    setup = set_up(runtime, questions, modes, systems=systems, **choices)
    name = st.text_input(
        t("Name of the run"),
        max_chars=MAX_NAME_CHARS,
        key="new_name",
        placeholder=questions.name,
        width=400,
    )
    if offer_run(runtime, questions, setup, t("Start the run"), "new", name, "primary"):
        st.rerun()


def _ask_choices(runtime: Runtime) -> dict[str, Any]:
    """Return the options of `set_up` beside the modes."""
    (left, right), settings = st.columns(2), runtime.settings

    def ask(label: str, name: str, options: Any, **more: Any) -> None:
        usual = t("As in the chat")
        choices[name] = st.multiselect(label, options, key=f"new_{name}", placeholder=usual, **more)

    choices: dict[str, Any] = {}
    with left:
        names = {name: say(provider_name(name)) for name in available_providers(settings)}
        ask(t("Providers"), "providers", names, format_func=names.get)
    if not settings.has_model:
        right.caption(t("The rest needs a model: see Setup."))
        return choices
    with left:
        versions = known_prompt_versions(runtime)
        ask(t("Prompt versions"), "prompts", versions, format_func=versions.__getitem__)
    with right:
        ask(t("Models"), "models", known_models(settings), accept_new_options=True)
        choices["judge"] = _ask_judge(runtime, "new_judge")
    holds = st.checkbox(t("Give every variant the same search results"), key="new_hold")
    return choices | {"hold_search": holds}


def choose_set(store: Store, key: str) -> QuestionSet | None:
    if not (names := store.set_names()):
        st.caption(t("To run many questions, first save a question set under Validation, step 2."))
        return None
    name = st.selectbox(t("Question set"), names, key=key, width=400, persist_state="session")
    return store.question_set(name)


def offer_run(
    runtime: Runtime,
    questions: QuestionSet,
    setup: Setup,
    label: str,
    key: str,
    name: str = "",
    kind: Literal["primary", "secondary"] = "secondary",
) -> bool:
    """Show a run's estimate, its caps and its button. Tell whether a click has started it."""
    settings, count = runtime.settings, len(questions.questions)
    cost = estimate(settings, setup, count)
    variants = listed(*(variant.label for variant in setup.variants))
    head = t("{count:,} questions × ({variants}): ", count=count, variants=variants)
    show_message(head + say(cost.describe(settings)), "quiet")
    if setup.judge:
        st.caption(t("The estimate includes the judge."))
    elif unscored := count - questions.with_expected:
        text = t(
            "Without an expected answer: {unscored:,}. A judge or a person must score those.",
            unscored=unscored,
        )
        show_message(text, "warning")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        caps = _ask_caps(settings, cost.cap_usd, cost.max_calls, key)
        # If the set changes, so does the button: a click never starts what was not estimated.
        if is_asked := st.button(label, type=kind, key=f"start_{hash(questions)}"):
            st.session_state["shown_run"] = start_new_run(runtime, setup, questions, caps, name)
    return is_asked
