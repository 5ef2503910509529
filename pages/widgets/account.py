"""Signing in and out, and the choice of language."""

import hashlib
import json
from contextlib import suppress

import streamlit as st

from pages.widgets import (
    choose,
    current_visitor,
    hero_html,
    language,
    read_asset,
    reporting_errors,
    run_script,
    show_message,
    t,
)
from services.access.profiles import delete_user_data, has_user_data
from services.access.visitor import LEAST_CODE_CHARS
from services.runtime.current import current_runtime
from services.setup.branding import brand_of
from services.storage import StorageError

_LANGUAGES = {"en": "English", "zh": "中文"}


def forget_earlier_person() -> None:
    """When the person at the browser has changed, clear the session and reload its other tabs."""
    visitor, state = current_visitor(), st.session_state
    person = hashlib.sha256(f"{visitor.id} {visitor.role}".encode()).hexdigest()[:16]
    if state.get("person", person) != person:
        for key in state.keys() - {"token", "visitor", "language"}:
            del state[key]
    state["person"] = person
    call = f"followOtherTabs('{person}', {json.dumps(not visitor.is_signed_in)})"
    run_script(read_asset("tabs.js") + call)


def show_sign_in() -> None:
    visitor = current_visitor()
    st.html(hero_html(brand_of(current_runtime().settings)))
    if not visitor.can_gain_access:
        show_message(t("This page is for editors, and no editor's password is set yet."), "quiet")
        return
    if visitor.role == "stranger":
        st.caption(t("Whoever sent you this address has the password."))
    label = t("Password") if visitor.role == "stranger" else t("Editor's password")
    with st.form("sign_in"):
        password = st.text_input(label, type="password", autocomplete="current-password")
        if st.form_submit_button(t("Sign in"), type="primary"):
            with reporting_errors():
                visitor.sign_in(password, str(st.context.ip_address))
                st.rerun()


def show_account() -> None:
    visitor, state = current_visitor(), st.session_state

    def choose_language() -> None:
        state.update(language=state["chosen_language"], menu=False)
        visitor.choose_language(state["language"])

    with st.container(horizontal=True, vertical_alignment="center"):
        choose(
            st.segmented_control,
            "Language / 语言",
            _LANGUAGES,
            "chosen_language",
            default=language(),
            on_change=choose_language,
            label_visibility="collapsed",
        )
        wants_out = visitor.is_signed_in and st.button(t("Sign out"), type="tertiary")
    with st.container(), reporting_errors():
        if wants_out:
            _begin_sign_out()


def _begin_sign_out() -> None:
    has_to_choose = False
    with suppress(StorageError):  # signing out says whether it can be done
        has_to_choose = has_user_data(current_runtime().db, current_visitor().id)
    if has_to_choose:
        # The rerun takes up an answer that stood still behind the dialog.
        st.dialog(t("Sign out"), on_dismiss="rerun")(_show_sign_out_choices)()
    else:
        _sign_out()


def _show_sign_out_choices() -> None:
    visitor = current_visitor()
    st.markdown(
        t(
            "The next person at this browser will not see your conversations. Choose a personal "
            "code, and enter it here to get them back. A forgotten code cannot be reset."
        )
    )
    with st.form("sign_out", border=False):
        label = t("Personal code, {count} characters or more", count=LEAST_CODE_CHARS)
        code = st.text_input(label, type="password", autocomplete="off")
        if st.form_submit_button(t("Lock them and sign out"), type="primary"):
            with reporting_errors():
                _sign_out(code)
    with reporting_errors():
        if visitor.role == "editor":
            st.caption(t("Or, if no other editor uses this browser:"))
            if st.button(t("Lock them with the editor's password")):
                _sign_out()
        elif st.button(t("Delete them and sign out"), icon=":material/delete:"):
            delete_user_data(current_runtime(), visitor.id)
            _sign_out()


def _sign_out(code: str | None = None) -> None:
    current_visitor().sign_out(code)
    st.query_params.clear()
    st.rerun()


def show_unlocking() -> None:
    if not current_visitor().can_unlock:
        return
    box = st.popover(t("Unlock my conversations"), icon=":material/lock_open:", type="tertiary")
    with box, st.form("unlock", border=False, clear_on_submit=True):
        code = st.text_input(t("Personal code"), type="password", autocomplete="off")
        if st.form_submit_button(t("Unlock"), type="primary"):
            with reporting_errors():
                current_visitor().unlock(code)
                st.rerun()
