"""The logic of the Setup page."""

from pathlib import Path

import pytest

from services.settings import load_settings
from services.setup.saving import save_settings
from tests.fakes.model import FakeModel
from tests.fakes.page import Page
from tests.fakes.server import Response

SAVED = "Saved to .env, and in force now."


@pytest.fixture
def endpoint(cleanup):
    """A model that the settings do not know yet."""
    return cleanup(FakeModel())


@pytest.fixture
def connected(cleanup):
    """A model in .env, where Setup can change it."""
    fake = cleanup(FakeModel())
    save_settings(
        {"OPENAI_BASE_URL": fake.base_url, "OPENAI_API_KEY": "working", "FOOTNOTE_MODEL": "writer"}
    )
    return fake


def enter_model(page, endpoint):
    page.choose("Service", "other")
    page.fill("Base URL", endpoint.base_url)
    page.fill("API key", "pasted-secret")
    page.fill("Model name", "writer")
    return page


def test_another_service_starts_without_an_address():
    page = Page("setup")
    page.choose("Service", "other")
    assert page.widget("Base URL").value == ""


def test_a_test_saves_nothing(endpoint):
    page = enter_model(Page("setup"), endpoint)
    page.click("test_model")
    assert "It works." in page.notices
    assert not load_settings().has_model


def test_a_saved_key_is_in_force_and_leaves_the_page(endpoint):
    page = enter_model(Page("setup"), endpoint)
    page.click("save_model")
    assert SAVED in page.notices
    assert load_settings().openai_api_key == "pasted-secret"
    assert page.widget("API key").value == ""


def test_a_wrong_key_replaces_no_working_one_even_with_a_fallback(connected, endpoint):
    save_settings({"FOOTNOTE_ENDPOINT_B_URL": endpoint.base_url, "FOOTNOTE_FALLBACK_MODEL": "m@b"})
    connected.reply = Response({}, 401)
    page = Page("setup")
    page.fill("API key", "wrong")
    page.click("save_model")
    assert "Nothing was saved. writer did not answer." in page.texts("failure")[0]
    assert load_settings().openai_api_key == "working"


def test_a_key_from_the_environment_is_not_sent_to_a_typed_address(model, endpoint, env):
    env(OPENAI_BASE_URL="")
    page = enter_model(Page("setup"), endpoint)
    page.fill("API key", "")
    page.click("test_model")
    assert "OPENAI_API_KEY is set in the environment" in page.texts("failure")[0]
    assert endpoint.requests == []


def test_a_further_endpoint_becomes_the_fallback_and_then_the_main_model(connected, endpoint):
    page = Page("setup")
    page.choose("Endpoint", "+")
    enter_model(page, endpoint).fill("A name for the endpoint (optional)", "Backup")
    page.click("save_model")
    assert load_settings().fallback_model == "writer@backup"
    page.fill("Main model: writes the answers", "writer@backup")
    page.fill("Fallback: answers when another fails (optional)", "writer")
    page.click("save_roles")
    assert (load_settings().model, load_settings().fallback_model) == ("writer@backup", "writer")


def test_the_endpoints_form_follows_a_change_of_the_main_model(connected):
    page = Page("setup")
    page.fill("Main model: writes the answers", "better")
    page.click("save_roles")
    assert page.widget("Model name").value == "better"


def test_a_model_can_be_disconnected(connected):
    Page("setup").click("disconnect_model")
    assert not load_settings().has_model


def test_an_empty_search_key_is_not_called_saved():
    page = Page("setup")
    page.click("save_search")
    assert page.texts("failure") == ["Nothing was saved. Enter the key for this service."]


def test_a_folder_must_exist_and_its_test_names_skipped_files(tmp_path):
    page, label = Page("setup"), "A folder of documents, on the computer that runs Footnote"
    page.choose("Provider", "folder")
    page.fill(label, f'"{tmp_path / "notes"}"')
    page.click("save_search")
    assert "is not a folder" in page.texts("failure")[0]
    assert not load_settings().folder
    (tmp_path / "notes").mkdir()
    for name in ("parking.txt", "plan.doc"):
        (tmp_path / "notes" / name).write_text("Parking is free.", encoding="utf-8")
    page.click("test_search")
    assert "It works." in page.notices
    assert any("plan.doc" in notice for notice in page.notices)


def test_the_keyless_search_is_offered_as_a_lone_providers_fallback(tavily, env):
    env(FOOTNOTE_PROVIDERS="")
    page = Page("setup")
    page.click("Add the keyless search as a fallback")
    assert load_settings().provider_chain == ("tavily", "ddgs")
    assert not page.widgets("Add the keyless search as a fallback")


def test_limits_are_entered_in_the_currency_and_undo_no_other_editors_change():
    save_settings({"FOOTNOTE_CURRENCY": "CNY", "FOOTNOTE_YUAN_PER_DOLLAR": "8"})
    page = Page("setup")
    save_settings({"FOOTNOTE_DAILY_MODEL_CALLS": "7"})
    page.fill("Daily budget, in ¥", 40.0)
    page.fill("Each person's share, in %", 25.0)
    page.fill("Visitors may use Research, which makes many calls for one question", False)
    page.click("Save the limits")
    saved = load_settings()
    assert (saved.daily_budget, saved.person_share, saved.visitor_research) == (5, 0.25, False)
    assert saved.daily_model_calls == 7


def test_a_misspelt_setting_is_named():
    Path(".env").write_text("FOOTNOTE_DAILY_PAID_SEARCH=50", encoding="utf-8")
    assert "FOOTNOTE_DAILY_PAID_SEARCHES?" in Page("setup").texts("warning")[0]


def test_the_next_steps_come_only_after_two_long_passwords():
    page = Page("setup")
    page.fill("For visitors: chat", "1")
    page.fill("For editors: every page", "editor pass")
    page.click("Save the passwords")
    assert page.texts("failure")[0].startswith("The visitors' password needs 8 characters")
    assert not any("**2.**" in step.value for step in page.app.markdown)
    page.fill("For visitors: chat", "guest pass")
    page.click("Save the passwords")
    assert any("**2.**" in step.value for step in page.app.markdown)


@pytest.fixture
def sharing():
    save_settings({"FOOTNOTE_API_KEYS": "bot:bots-own-key"})
    page = Page("setup")
    page.fill("For visitors: chat", "guest pass")
    page.fill("For editors: every page", "editor pass")
    page.click("Save the passwords")
    return page


def make_key(page, name):
    page.fill("The program's name", name)
    page.click("Make a key")


def test_a_new_key_is_saved_beside_the_others_and_shown_alone(sharing):
    make_key(sharing, "dify")
    keys, shown = load_settings().api_keys, {code.value for code in sharing.app.code}
    assert (list(keys), shown & set(keys.values())) == (["bot", "dify"], {keys["dify"]})


@pytest.mark.parametrize("name", ["bot", "", "a:b,c"])
def test_a_key_with_a_taken_or_unusable_name_changes_nothing(sharing, name):
    make_key(sharing, name)
    assert load_settings().api_keys == {"bot": "bots-own-key"}


def test_an_invitation_starts_with_the_public_address_and_can_be_revoked(sharing):
    sharing.fill("Public address", "https://x.example/help/")
    sharing.click("save_assistant")
    sharing.fill("For whom", "董事会 May")
    sharing.click("Make an invitation")
    key = load_settings().invitations["董事会-May"]
    links = [code.value for code in sharing.app.code]
    assert links == ["https://x.example/help/", f"https://x.example/help/?invite={key}"]
    sharing.click("Yes, revoke")
    assert load_settings().invitations == {}


def test_a_key_can_be_taken_away(sharing):
    sharing.click("disconnect_key_bot")
    assert load_settings().api_keys == {}


def test_a_typed_price_outlasts_another_editors_save(connected):
    page = Page("setup")
    page.fill("$ a million input tokens", 3.0)
    save_settings({"FOOTNOTE_MODEL_PRICES": "writer:1/2"})
    page.click("Save the prices")
    assert load_settings().model_prices == {"writer": (3, 2)}
