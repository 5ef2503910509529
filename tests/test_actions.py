"""An action runs only while the browser has the access that its page was drawn for."""

from functools import partial

import pytest
from streamlit.testing.v1 import AppTest

from services.runtime.current import current_runtime
from services.validation.store import Store
from tests.fakes.page import Page
from tests.test_validation_page import save_sets, trial  # noqa: F401

CHANGED = {"FOOTNOTE_PASSWORD": "new guest pass", "FOOTNOTE_ADMIN_PASSWORD": "new editor pass"}
NEW_PAGE = """
import streamlit as st
from pages.widgets import identify_visitor

identify_visitor()
done = st.session_state["done"]
st.button("Act", on_click=done.append, args=("acted",))
st.download_button("Export", lambda: done.append("exported") or b"private")
st.session_state["files"] = st.runtime.get_instance().media_file_mgr
"""


def test_a_new_pages_callback_and_download_are_checked_without_asking(env):
    page, done = AppTest.from_string(NEW_PAGE, default_timeout=60), []
    page.session_state["done"] = done
    page.run().button[0].click().run()
    offered = page.get("download_button")[0].proto.deferred_file_id
    download = partial(page.session_state["files"].execute_deferred, offered)
    download()
    env(**CHANGED)
    with pytest.raises(Exception, match="lost its access"):
        download()
    assert not page.button[0].click().run().exception
    assert done == ["acted", "exported"]


def test_an_open_delete_button_does_nothing_after_the_passwords_change(env):
    save_sets("Bridges")
    page = Page("validation", step="questions")
    env(**CHANGED)
    page.click("Delete for good")
    assert Store(current_runtime().db).set_names() == ["Bridges"]


def test_no_score_is_saved_once_scoring_is_closed(trial, env):  # noqa: F811
    env(FOOTNOTE_ADMIN_PASSWORD="editor pass")
    trial.store.update_run(trial.id, is_shared=True)
    page = Page("review")
    page.click("It is right")
    trial.store.update_run(trial.id, is_shared=False)
    page.click("It is wrong")
    assert [r.blind_score for r in trial.results if r.blind_score is not None] == [True]
    assert page.notices[0].startswith("Nothing to review")
