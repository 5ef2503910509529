import pytest

from services.runtime.current import current_runtime
from services.settings import load_settings
from services.setup.saving import save_settings
from services.validation.records import Question, QuestionSet
from services.validation.store import Store
from tests.fakes.dify import KEY, FakeDify, ending, message
from tests.fakes.page import Page
from tests.fakes.server import wait_until


def connect_dify(url, key):
    page = Page("dify")
    page.fill("API server", url)
    page.fill("API key", key)
    page.click("Save and test the connection")
    return next(iter(page.texts("notice success") + page.texts("notice failure")))


@pytest.fixture
def dify(tavily, cleanup):
    return cleanup(FakeDify())


def test_an_empty_dify_form_says_what_is_needed(tavily):
    assert "needs a published Dify app" in connect_dify("", "")


def test_a_connected_dify_app_answers_in_the_chat(dify):
    dify.reply = [message("Dify says 41 km."), *ending()]
    assert connect_dify(dify.url, dify.env["DIFY_API_KEY"]) == "Connected to “Bridge facts”."
    chat = Page("chat")
    chat.widget("modes").click("dify")
    chat.run()
    chat.ask("How long is the Strait Bridge?")
    assert "Dify says 41 km." in chat.texts("answer done")[0]


def test_a_saved_dify_key_is_not_sent_to_another_server(dify, site):
    connect_dify(dify.url, dify.env["DIFY_API_KEY"])
    assert connect_dify(site.url, "") == "Enter the key for this server. Nothing was saved."
    assert site.requests == []


def test_a_key_from_the_environment_is_not_sent_to_another_server(dify, env, site):
    env(DIFY_API_KEY=KEY)
    assert "set in the environment" in connect_dify(site.url, "app-other")
    assert site.requests == []


def test_a_failed_test_keeps_the_working_key(dify):
    connect_dify(dify.url, KEY)
    assert "rejected the key" in connect_dify(dify.url, "app-mistyped")
    assert load_settings().dify_api_key == KEY


def test_disconnecting_forgets_the_address_and_the_key(dify):
    connect_dify(dify.url, KEY)
    page = Page("dify")
    page.click("Disconnect")
    settings = load_settings()
    assert (settings.dify_base_url, settings.dify_api_key) == ("", "")
    assert (page.widget("API server").value, page.widgets("Disconnect")) == ("", [])


def test_one_click_runs_the_app_against_fast(dify, model, monkeypatch):
    opened = []
    monkeypatch.setattr("pages.dify.go_to", opened.append)  # AppTest has no navigation
    store = Store(current_runtime().db)
    questions = [Question(question="How long is the bridge?", expected="41 km")]
    store.save_set(QuestionSet(name="Bridges", questions=questions))
    connect_dify(dify.url, KEY)
    Page("dify").click("Run Dify against Fast")
    [run] = store.runs()
    wait_until(lambda: store.run(run.id).state == "complete")
    assert ([variant.mode for variant in run.setup.variants], opened) == (
        ["fast", "dify"],
        ["validation"],
    )
    assert [result.correct for result in store.results(run.id)] == [True, False]


def test_the_answer_to_the_first_question_recommends_a_file_and_names_its_plugin(model, tavily):
    page = Page("dify")
    assert "We recommend footnote-model.yml." in page.texts("notice quiet")[0]
    page.app.radio[0].set_value("footnote-standalone.yml").run()
    assert "We recommend footnote-standalone.yml." in page.texts("notice quiet")[0]
    steps = " ".join(text.value for text in page.app.markdown)
    assert "plugins/langgenius/openai_api_compatible)" in steps and "TAVILY_API_KEY" in steps
    assert not page.app.code


def test_the_page_shows_the_public_address_and_makes_a_key_beside_the_others(tavily, env):
    env(FOOTNOTE_PUBLIC_URL="https://acme.example/help")
    save_settings({"FOOTNOTE_API_KEYS": "dify:in-use"})
    page = Page("dify")
    page.click("Make a key for Dify")
    keys = load_settings().api_keys
    assert [code.value for code in page.app.code] == [
        "https://acme.example/help/v1",
        keys["dify-2"],
    ]
    assert keys["dify"] == "in-use"
