"""One question in two or three modes, or with two or three models or providers, side by side."""

import streamlit as st

from pages.widgets import (
    current_visitor,
    is_editor,
    menu,
    reporting_errors,
    say,
    scroll_to,
    select,
    show_message,
    t,
    visitor_today,
)
from pages.widgets.answer_view import show_question
from pages.widgets.controls import as_label, show_log_notice, was_told
from pages.widgets.streaming import show_side_by_side
from services.answering.labels import made_on
from services.answering.modes import MODES
from services.answering.run import MAX_QUESTION_CHARS
from services.chat.comparing import Comparisons, LiveComparison
from services.demo.script import Demo, Opening
from services.records import Answer, Filters
from services.runtime.current import current_runtime
from services.setup.first_screen import policy_for
from services.setup.variants import AnswerVariant, offered_variants


def show() -> None:
    is_told, runtime, state = was_told(), current_runtime(), st.session_state
    comparisons = Comparisons(
        runtime, current_visitor().id, is_editor=is_editor(), today=visitor_today()
    )
    offered, demo = offered_variants(runtime.settings, is_editor=is_editor()), Demo(runtime.db)
    filters = menu.chosen_filters()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(t("Compare live"))
        earlier = st.container(width="content")
    variants = _choose_variants(offered)
    with st.container():
        menu.show_filter_banner()
    show_log_notice()
    with st.form("compare", border=False), st.container(horizontal=True):
        question = st.text_input(
            t("Question"),
            max_chars=MAX_QUESTION_CHARS,
            key="compared_question",
            placeholder=t("Ask anything"),
            label_visibility="collapsed",
        )
        st.form_submit_button(
            t("Compare"), type="primary", on_click=state.update, kwargs={"is_compared": True}
        )
    with st.container(horizontal=True, gap="xsmall", key="rehearsed"):
        for number, opening in enumerate(demo.script().openings):
            if opening.compared and set(opening.compared) <= set(offered):
                st.button(
                    as_label(opening.question),
                    key=f"rehearsed_{number}",
                    icon=":material/search:",
                    on_click=_take_opening,
                    args=(opening,),
                )
        if state.pop("is_compared", False):
            with reporting_errors():
                started = comparisons.start(
                    question,
                    variants,
                    policy_for(question, runtime.settings),
                    filters=filters,
                    prefers_recording=menu.plays_recordings(),
                    was_told=is_told,
                )
                state.update(compared_earlier=0, started_comparison=started.id)
    with earlier:
        chosen = _choose_earlier(comparisons)
    if comparison := comparisons.open(chosen):
        with st.container(key="exchange_compared"):
            is_repeat = not chosen and filters == Filters()  # filters are not stored
            _show_comparison(comparison, comparisons.better_than(comparison) if is_repeat else None)


def _choose_variants(offered: list[AnswerVariant]) -> tuple[AnswerVariant, ...]:
    titles = {"mode": t("Modes"), "model": t("Models"), "provider": t("Search providers")}
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        kind = select(
            t("What to compare"),
            titles,
            "compared_kind",
            width=180,
            label_visibility="collapsed",
            persist_state="session",
        )
        variants = {variant.name: variant for variant in offered if variant.kind == kind}
        # Looked up now: the widget's labels are also asked for outside a run of the page.
        labels = {name: say(variant.title) for name, variant in variants.items()}
        usual = [next(iter(variants)), "fast"] if kind == "mode" else list(variants)[:2]
        st.session_state.setdefault(f"compared_{kind}s", usual)
        names = st.pills(
            t("Two or three"),
            labels,
            selection_mode="multi",
            format_func=lambda name: labels[name] if kind != "model" else as_label(name),
            key=f"compared_{kind}s",
            label_visibility="collapsed",
            persist_state="session",
        )
    with st.container():
        if len(variants) < 2 and is_editor():
            st.caption(t("To compare these, connect a second one under Setup."))
        elif len(variants) < 2:
            st.caption(t("Fewer than two of these are connected."))
        elif kind == "mode" and "off" not in variants and is_editor():
            st.caption(t("Add a model in Setup to compare with no search."))
    return tuple(variant for name, variant in variants.items() if name in names)


def _take_opening(opening: Opening) -> None:
    kind = opening.compared[0].kind
    st.session_state.update(
        {
            "compared_kind": kind,
            f"compared_{kind}s": [variant.name for variant in opening.compared],
            "compared_question": opening.question,
            "is_compared": True,
        }
    )


def _choose_earlier(comparisons: Comparisons) -> int | None:
    if not (questions := comparisons.questions()):
        return None
    titles = {0: t("The latest")} | {
        number: f"{len(questions) - back}. {question[:80]}"
        for back, (number, question) in enumerate(questions.items())
    }
    with st.popover(t("Your comparisons"), icon=":material/history:", type="tertiary"):
        chosen = select(t("Show"), titles, "compared_earlier", width=300)
        with st.expander(t("Delete them all"), icon=":material/delete:", type="compact"):
            if st.button(t("Delete for good"), type="primary"):
                with reporting_errors():
                    comparisons.clear()
                    st.rerun()
    return chosen or None


def _show_comparison(comparison: LiveComparison, better: LiveComparison | None) -> None:
    is_running = bool(comparison.running)
    if st.session_state.get("started_comparison") == comparison.id:
        scroll_to("exchange_compared", comparison.id)
    else:
        st.empty()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        show_question(comparison.question)
        if is_running:
            st.button(t("Stop"), icon=":material/stop:", on_click=comparison.stop)
    with st.container():
        if better:
            words = t(
                "The newest try fell short, so this is the earlier result, from {date}. Both are "
                "under Your comparisons.",
                date=min(made_on(each) for each in better.answers if isinstance(each, Answer)),
            )
            show_message(words, "quiet")
    headings = [
        (say(each.title), say(MODES[each.name].about) if each.kind == "mode" else "")
        for each in comparison.variants
    ]
    show_side_by_side(headings, (better or comparison).answers, is_running=is_running)
