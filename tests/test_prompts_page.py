"""The logic of the Prompts page."""

import re

import pytest
from playwright.sync_api import expect

from services.chat.trials import modes_of
from services.prompts import DEFAULTS
from services.prompts.editing import export_prompts
from services.runtime.current import current_runtime
from services.validation.records import QuestionSet
from services.validation.store import Store
from tests.fakes.browser import click
from tests.fakes.page import Page
from tests.test_chat_page import scripted_reply
from tests.test_validation_runs import bridge_questions

QUESTION = "How long is the Strait Bridge?"
PIRATE = 'Talk like a pirate. {{today}} {"cost": "$8"} <b>海盗</b>'
BRIEF = "Be brief. {{today}}"


def editor(**state):
    return Page("prompts", prompt_name="answer", **state)


def publish(text, note=""):
    page = editor()
    page.fill("Draft", text)
    page.fill("What changed", note)
    page.click("Publish")
    return page


def live_prompt():
    return current_runtime().prompts.live()["answer"]


def test_the_next_question_uses_a_published_prompt(model, tavily):
    assert publish(PIRATE).notices == ["Published. The next question uses it."]
    Page("chat").ask(QUESTION)
    assert '{"cost": "$8"} <b>海盗</b>' in model.writes[-1]["messages"][0]["content"]


def test_an_unchanged_draft_is_not_published():
    assert publish(DEFAULTS["answer"].text).notices == ["The draft is the same as the live prompt."]
    assert live_prompt().version == "default"


def test_a_second_click_on_publish_still_says_published():
    page = publish(BRIEF)
    page.click("Publish")
    assert page.notices == ["Published. The next question uses it."]
    assert live_prompt().version == "1"


def test_a_comparison_is_marked_once_the_draft_changes_and_goes_once_it_is_published(model, tavily):
    page = editor()
    page.fill("Draft", PIRATE)
    page.fill("Question", QUESTION)
    page.click("Compare with live")
    page.finish()
    assert len(page.html("answer done")) == 2 and not page.notices
    page.choose("Draft", BRIEF)
    assert page.notices == ["The draft has changed since this comparison."]
    page.click("Publish")
    assert not page.html("answer done")


def test_the_address_names_the_chosen_prompt_for_a_refresh(shared_app, visit):
    page = visit(f"{shared_app().url}/prompts?prompt=plan")
    expect(page.get_by_label("Draft", exact=True)).to_have_value(DEFAULTS["plan"].text)
    click(page, page.get_by_role("combobox"))
    page.get_by_role("option", name="judge ·").click()
    expect(page).to_have_url(re.compile("prompt=judge"))


def test_a_draft_with_an_unknown_variable_is_not_published():
    assert "has no variable {{pirate}}" in publish("Talk like a {{pirate}}.").notices[0]
    assert live_prompt().version == "default"


def test_another_editor_sees_nothing_of_a_draft():
    editor().choose("Draft", PIRATE)
    assert editor().widget("Draft").value == DEFAULTS["answer"].text


def test_a_draft_and_its_note_survive_a_refresh():
    page = editor(token="cookie")
    page.fill("What changed", "Arr")
    page.choose("Draft", "Half done, and no variable yet")
    refreshed = editor(token="cookie")
    assert refreshed.widget("Draft").value == "Half done, and no variable yet"
    assert refreshed.widget("What changed").value == "Arr"


def test_a_published_or_discarded_draft_does_not_come_back():
    page = editor(token="cookie")
    for button in ("Publish", "Discard draft"):
        page.fill("What changed", "Arr")
        page.choose("Draft", f"{button} {BRIEF}")
        page.click(button)
        publish(f"{button} {PIRATE}")
        page = editor(token="cookie")
        assert page.widget("Draft").value == f"{button} {PIRATE}"
        assert not page.widget("What changed").value


def test_a_draft_is_tried_on_a_question_set_without_being_published(
    model, tavily, shared_app, visit
):
    store = Store(current_runtime().db)
    store.save_set(QuestionSet(name="Bridges", questions=tuple(bridge_questions(2))))
    page = visit(f"{shared_app().url}/prompts?prompt=answer")
    page.get_by_label("Draft", exact=True).fill(PIRATE)
    page.get_by_label("What changed").fill("Arr")
    click(page, "Try on a question set")
    expect(page.get_by_text("Complete: 4 of 4 answers")).to_be_visible()
    [_, drafted] = store.runs()[0].setup.variants
    assert (drafted.draft, drafted.name) == (PIRATE, "fast · answer:draft (Arr)")
    assert store.runs()[0].title == "#1 Arr"
    assert live_prompt().version == "default" and len(tavily.queries) == 2


def test_the_page_leads_with_four_prompts_and_marks_the_edited():
    publish(BRIEF)
    page = Page("prompts")
    assert page.widget("Draft").value == DEFAULTS["assistant"].text
    assert page.widget("Prompt").options[:2] == ["Who it is", "How it answers (edited)"]
    page.choose("Prompt", "answer")
    assert page.app.caption[0].value.endswith("Modes that use it: Fast, Search box")


@pytest.mark.parametrize("mode", ["off", "box", "fast", "agent", "research"])
def test_every_prompt_that_a_mode_sends_is_said_to_affect_it(model, tavily, ask, mode):
    model.reply = scripted_reply
    sent = set(ask(mode=mode).prompt_versions)
    tavily.hits = []
    sent |= set(ask("Where is the tunnel?", mode=mode).prompt_versions)
    assert sent and [name for name in sent if mode not in modes_of(name)] == []


def test_a_draft_says_that_it_is_saved_and_what_it_changes():
    page = publish(BRIEF)
    page.choose("Draft", "Be kind. {{today}}")
    assert any(caption.value.startswith("Saved") for caption in page.app.caption)
    assert page.html("<del>brief</del><ins>kind</ins>")


def test_a_discard_can_be_undone():
    page = editor(token="cookie")
    page.fill("Draft", BRIEF)
    page.click("Discard draft")
    assert page.widget("Draft").value == DEFAULTS["answer"].text
    page.click("Undo the discard")
    assert page.widget("Draft").value == editor(token="cookie").widget("Draft").value == BRIEF


@pytest.mark.parametrize(
    ("choice", "kept"), [("Keep this tab's draft", PIRATE), ("Take the other tab's", BRIEF)]
)
def test_a_second_tab_overwrites_a_draft_only_when_told_to(choice, kept):
    first, second = editor(token="cookie"), editor(token="cookie")
    first.choose("Draft", BRIEF)
    second.choose("Draft", PIRATE)
    assert "another tab" in second.notices[0]
    assert editor(token="cookie").widget("Draft").value == BRIEF
    second.click(choice)
    first.run()
    assert first.widget("Draft").value == second.widget("Draft").value == kept
    assert not first.notices + second.notices


def test_an_untouched_draft_follows_the_live_prompt():
    page = editor()
    publish(PIRATE)
    page.run()
    assert page.widget("Draft").value == PIRATE


def test_an_overtaken_draft_is_kept_and_published_only_once_the_change_is_seen():
    page = editor()
    page.choose("Draft", BRIEF)
    publish(PIRATE)
    page.click("Publish")
    assert "Someone else published version 1" in page.notices[0]
    assert live_prompt().text == PIRATE
    page.click("I have seen it: keep my draft")
    page.click("Publish")
    assert live_prompt().text == BRIEF


def test_a_restore_is_a_new_version_in_the_history():
    publish(PIRATE, "For the demo")
    publish(BRIEF).click("Restore version 1")
    page = editor()
    assert page.widget("Draft").value == PIRATE
    assert [re.sub(r" · 20.* · ", ": ", row) for row in page.texts("<b>Version")] == [
        "Version 3 (live): Restored version 1",
        "Version 2: No note",
        "Version 1: For the demo",
    ]


def test_the_history_shows_the_words_that_changed():
    publish(BRIEF)
    [diff] = publish("Be <kind>. {{today}}").html("passage diff")
    assert re.findall(r"<(del|ins)>(.*?)</", diff)[0] == ("del", "brief")
    assert "<kind>" not in diff


def test_a_reset_brings_the_default_back_as_a_new_version():
    publish(PIRATE).click("Reset to the default")
    assert live_prompt().text == DEFAULTS["answer"].text
    assert live_prompt().version == "2"


def test_an_imported_file_is_published_on_request():
    page = publish(PIRATE)
    saved = export_prompts(current_runtime().prompts.live()).encode()
    page.click("Reset to the default")
    page.choose("prompts_file", ("saved.yml", saved, "application/yaml"))
    assert live_prompt().text == DEFAULTS["answer"].text
    page.click("Publish these changes")
    assert live_prompt().text == PIRATE
    assert "The live prompts match this file." in page.notices


def test_without_a_model_a_trial_shows_the_prompt_filled_in(tavily):
    page = editor()
    page.fill("Draft", PIRATE)
    page.fill("Question", QUESTION)
    page.click("Compare with live")
    *_, system, user = page.texts('class="passage"')
    assert re.search(r"pirate\. \w+day, 20.*<b>海盗", system)
    assert "41 km long" in user


def test_a_rewrite_prompt_that_fails_is_published_only_after_a_warning(model):
    model.reply = "I would search for the fare."  # the draft no longer asks for JSON
    page = Page("prompts", prompt_name="plan")
    page.fill("Draft", "Suggest a search. {{today}}")
    for _ in range(2):  # a double click is no consent
        page.click("Publish")
    assert "could not be rewritten" in page.notices[0]
    assert current_runtime().prompts.live()["plan"].version == "default"
    page.click("Publish anyway")
    assert current_runtime().prompts.live()["plan"].version == "1"


def test_a_rewrite_prompt_that_works_is_published_at_once(model):
    page = Page("prompts", prompt_name="plan")
    page.fill("Draft", DEFAULTS["plan"].text + " Be brief.")
    page.click("Publish")
    assert page.notices == ["Published. The next question uses it."]
