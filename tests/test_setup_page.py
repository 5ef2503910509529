"""The logic of the Setup page, and of connecting Dify."""

import pytest

from services.settings import load_settings
from tests.fakes.dify import FakeDify, ending, message
from tests.fakes.model import FakeModel
from tests.fakes.page import Page
from tests.fakes.server import Response


@pytest.fixture
def endpoint(cleanup):
    """A model that the settings do not know yet."""
    return cleanup(FakeModel())


def enter_model(endpoint):
    page = Page("setup")
    page.choose("Service", "other")
    page.fill("Base URL", endpoint.base_url)
    page.fill("API key", "pasted-secret")
    page.fill("Model name", "writer")
    return page


def test_another_service_starts_without_an_address():
    page = Page("setup")
    page.choose("Service", "other")
    assert page.widget("Base URL").value == ""


@pytest.mark.parametrize(
    ("reply", "outcome"), [(Response({}, 401), "rejected the key"), ("Yes.", "It works.")]
)
def test_a_test_tells_the_outcome_and_saves_nothing(endpoint, reply, outcome):
    endpoint.reply = reply
    page = enter_model(endpoint)
    page.click("Test")
    assert outcome in page.notices[0]
    assert not load_settings().has_model


def test_a_saved_key_is_in_force_and_leaves_the_page(endpoint):
    page = enter_model(endpoint)
    page.click("Save")
    assert page.notices == ["Saved to .env, and in force now."]
    assert load_settings().openai_api_key == "pasted-secret"
    assert page.widget("API key").value == ""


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
