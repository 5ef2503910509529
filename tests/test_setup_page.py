"""The logic of the Setup page."""

import pytest

from services.settings import load_settings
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
