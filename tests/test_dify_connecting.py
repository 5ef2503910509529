import pytest

from tests.fakes.dify import FakeDify, ending, message
from tests.fakes.page import Page


def connect_dify(url, key):
    page = Page("dify")
    page.fill("API server", url)
    page.fill("API key", key)
    page.click("Save and test the connection")
    return page.notices[0]


@pytest.fixture
def dify(tavily, cleanup):
    return cleanup(FakeDify())


def test_an_empty_dify_form_says_what_is_needed(tavily):
    assert "needs a published Dify app" in connect_dify("", "")


def test_a_connected_dify_app_answers_in_the_chat(dify):
    dify.reply = [message("Dify says 41 km."), *ending()]
    assert connect_dify(dify.url, dify.env["DIFY_API_KEY"]) == "Connected to “Bridge facts”."
    chat = Page("chat")
    chat.click("mode_dify")
    chat.ask("How long is the Strait Bridge?")
    assert "Dify says 41 km." in chat.texts("answer done")[0]


def test_a_saved_dify_key_is_not_sent_to_another_server(dify, site):
    connect_dify(dify.url, dify.env["DIFY_API_KEY"])
    assert connect_dify(site.url, "") == "Enter the key for this server."
    assert site.requests == []
