"""The logic of the chat."""

import json

import pytest

from services.prompts import DEFAULTS
from services.runtime.current import current_runtime
from tests.fakes.model import FOLLOW_UPS, call_tools, plan
from tests.fakes.page import Page
from tests.fakes.providers import BRIDGE
from tests.fakes.server import Response, wait_until

QUESTION = "How long is the Strait Bridge?"


def scripted_reply(body):
    """Plays the agent, the research planner and the verifier, and writes one false sentence."""
    system = body["messages"][0]["content"]
    if "read_page" in str(body.get("tools")) and body["messages"][-1]["role"] == "user":
        return call_tools(("web_search", {"query": "strait bridge length"}))
    if system.startswith(DEFAULTS["research_plan"].text[:20]):
        return json.dumps({"parts": [{"topic": "Its length", "searches": ["strait bridge"]}]})
    if system.startswith(DEFAULTS["verify"].text[:20]):
        verdicts = [
            {"claim": 1, "verdict": "supported", "quotation": "The Strait Bridge is 41 km long"},
            {"claim": 2, "verdict": "supported", "quotation": "It opened in 1987"},
        ]
        return json.dumps({"verdicts": verdicts})
    return "The Strait Bridge is 41 km long [1]. It opened in 1987 [1]."


@pytest.fixture
def serpapi(tavily, add_provider):
    return add_provider("serpapi")


@pytest.fixture
def chat(model, serpapi):
    """The chat after one answer."""
    model.reply = scripted_reply
    page = Page("chat")
    page.ask(QUESTION)
    return page


def last_answer(page):
    return page.texts("answer done")[-1]


def details(page):
    page.widgets("Details")[-1].set_value("details")
    page.run()
    return page.texts('class="details"')[-1]


def choose_mode(page, mode):
    page.widget("modes").click(mode)
    page.run()


def modes(page):
    return [option.partition(" · ")[0].strip("*") for option in page.widget("modes").options]


def test_a_repeated_question_is_labelled_cached(tavily, chat):
    assert "Tavily · primary" in last_answer(chat)
    chat.ask(QUESTION)
    assert "Tavily · cached" in last_answer(chat)
    assert len(tavily.queries) == 1


def test_the_drill_turns_the_label_to_fallback_and_then_to_stale(chat):
    for name, label in [("Tavily", "SerpApi · fallback"), ("SerpApi", "Tavily · stale")]:
        chat.choose(f"Switch off {name}", True)
        chat.click("Regenerate")
        chat.finish()
        [answer] = chat.texts("answer done")
        assert label in answer
        assert "outage drill" in answer


def test_a_follow_up_in_an_outage_is_rewritten_for_the_fallback(model, tavily, serpapi, chat):
    tavily.fault, model.plan = Response({}, 500), plan("strait bridge opening date")
    chat.ask("when did it open?")
    assert QUESTION in model.plans[-1]["messages"][-1]["content"]
    assert serpapi.queries == ["strait bridge opening date"]
    assert "SerpApi · fallback" in last_answer(chat)


def test_typed_sites_reach_the_provider(model, tavily):
    page = Page("chat")
    page.fill("Only these sites", "bridges.example， tolls.example")
    page.ask(QUESTION)
    [search] = [request.json for request in tavily.requests if request.path == "/search"]
    assert search["include_domains"] == ["bridges.example", "tolls.example"]


def test_a_new_conversation_starts_empty(chat):
    chat.click("New conversation")
    assert chat.html("answer done") == []


def test_a_stranger_with_the_address_sees_nothing_of_a_conversation(chat):
    stranger = Page("chat", conversation=chat.app.session_state["conversation"])
    assert stranger.html("Strait") == []
    assert stranger.widgets(QUESTION) == []


def test_a_comment_is_there_on_the_next_visit(chat):
    chat.choose("turn_1_rating", 1)
    chat.choose("turn_1_comment", "Clear")
    state = chat.app.session_state
    later = Page("chat", token=state["token"], conversation=state["conversation"])
    assert later.widget("turn_1_comment").value == "Clear"


def test_evidence_names_a_missing_figure_and_claims_no_check(chat):
    chat.choose("Details", "evidence")
    [evidence] = chat.texts('class="evidence"')
    assert "Not in the source: 1987" in evidence
    assert "Checked:" not in evidence


def test_a_check_supports_only_the_sentence_whose_quotation_is_real(chat):
    chat.choose("Details", "evidence")
    chat.click("Check this answer")
    _, true, false = chat.html('class="evidence"')[0].split('class="evidence"')
    assert "Checked: supported" in true
    assert "Checked: unclear" in false


def test_the_chosen_mode_answers(chat):
    choose_mode(chat, "agent")
    chat.ask("And how many lanes has it?")
    assert "mode: Agent" in details(chat)


def test_a_report_shows_its_plan_and_marks_what_is_unconfirmed(chat):
    choose_mode(chat, "research")
    chat.ask("Write a report on the Strait Bridge")
    assert "1/1 Its length" in last_answer(chat)
    assert "1987 [1] (⚠ could not be confirmed)" in last_answer(chat)


@pytest.fixture
def as_visitor(env):
    env(FOOTNOTE_ADMIN_PASSWORD="editor pass")


def box_text(page):
    return page.widget("typed").proto.value


def test_the_drill_shows_until_it_is_ended(chat):
    chat.choose("Switch off Tavily", True)
    assert chat.texts("Outage drill is on") == ["Outage drill is on. Switched off: Tavily"]
    chat.click("End the drill")
    assert (chat.texts("Outage drill is on"), chat.widget("Switch off Tavily").value) == ([], False)


def test_regenerate_keeps_the_answers_mode_and_the_earlier_version(model, chat):
    model.reply = "Second [1]."
    choose_mode(chat, "off")
    chat.click("Regenerate")
    chat.finish()
    assert "Second [1]." in last_answer(chat) and "mode: Fast" in details(chat)
    chat.click("Earlier version")
    assert "1987" in last_answer(chat)


def test_a_suggestion_is_asked_with_one_click(chat):
    wait_until(lambda: chat.run() or chat.widgets(FOLLOW_UPS[1]))
    chat.click(FOLLOW_UPS[1])
    chat.finish()
    assert chat.texts('class="question"') == [QUESTION, FOLLOW_UPS[1]]


def test_a_visitor_gets_the_answering_modes_under_their_one_name(as_visitor, model):
    assert modes(Page("chat")) == ["Fast", "Agent", "Research"]


def test_only_an_editor_sees_what_was_sent_to_the_model(chat, env):
    assert "tokens" in details(chat) and chat.app.code
    env(FOOTNOTE_ADMIN_PASSWORD="editor pass")
    visitor = Page("chat")
    visitor.ask(QUESTION)
    assert "tokens" in details(visitor) and not visitor.app.code


@pytest.mark.parametrize(("reply", "in_view"), [("It costs $8 [2].", 1), ("I cannot say.", 0)])
def test_only_cited_sources_have_a_card_in_view(model, tavily, reply, in_view):
    model.reply = reply
    page = Page("chat")
    page.ask(QUESTION)
    shown, _, folded = page.html("answer done")[0].partition('<details class="more">')
    assert (shown.count('"card"'), folded.count('"card"')) == (in_view, 2 - in_view)


def test_a_card_shows_no_raw_markdown_and_loses_no_figure(model, tavily):
    text = "## Bridge\n\n**41 km**, see [the map](https://m.example) ![plan](x.png)"
    text += "\n\n1. 2*3*4\n7. Toll"
    tavily.hits = [{**BRIDGE[0], "title": "The **Strait** `Bridge`", "text": text}]
    page = Page("chat")
    page.ask(QUESTION)
    shown = " ".join(last_answer(page).split())
    assert (
        "The Strait Bridge" in shown and "Bridge 41 km, see the map plan 1. 2*3*4 7. Toll" in shown
    )
    assert (
        "<img" not in page.html("answer done")[0] and "m.example" not in page.html("answer done")[0]
    )


def test_a_site_filter_narrows_the_trusted_list_after_a_refresh_and_on_compare(model, tavily, env):
    env(FOOTNOTE_SITES="bridges.example,tolls.example")
    page = Page("chat")
    assert page.widget("Only these sites").options == ["bridges.example", "tolls.example"]
    page.choose("Only these sites", ["tolls.example"])
    later = Page("compare", token=page.app.session_state["token"])
    assert later.texts("Only tolls.example")
    later.fill("Question", QUESTION)
    later.click("Compare")
    later.finish()
    assert tavily.sent["include_domains"] == ["tolls.example"]
    env(FOOTNOTE_SITES="bridges.example")
    page.run()
    assert not page.texts("Only tolls.example")


def test_each_tab_shows_the_memory_as_it_is_and_no_request_keeps_a_topic(model, chat):
    other_tab = Page("chat", token=chat.app.session_state["token"])
    other_tab.choose("Remember my topics", True)
    other_tab.ask("Where is my secret tunnel?")
    wait_until(lambda: chat.run() or chat.widgets("Clear memory"))
    assert chat.widget("Remember my topics").value
    chat.ask("And the toll?")
    details(chat)
    assert "secret tunnel" in str(model.plans[-1])
    assert "not stored" in chat.app.code[0].value and "secret" not in chat.app.code[0].value
    chat.click("Clear memory")
    assert not any("secret" in text.value for text in chat.app.text)


def test_clearing_the_memory_clears_the_requests_that_an_earlier_release_stored(model, chat):
    chat.choose("Remember my topics", True)
    chat.ask("And the toll?")
    wait_until(lambda: chat.run() or chat.widgets("Clear memory"))
    db = current_runtime().db
    recalled = "Topics that this user asked about in other conversations:\nMy secret\n\nQuestion: Q"
    sql = "UPDATE turns SET record = json_set(record, '$.calls[0].messages[1].content', ?)"
    db.query(sql, (recalled,))
    chat.click("Clear memory")
    records = str([row[0] for row in db.query("SELECT record FROM turns")])
    assert "My secret" not in records and "Question: Q" in records


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_visitor_is_told_no_setting(as_visitor, model, tavily, serpapi, language):
    tavily.fault = model.reply = Response({}, 401)
    page = Page("chat", language=language)
    page.ask(QUESTION)
    page.choose("turn_1_panel", "copy")
    shown = last_answer(page) + page.app.code[0].value
    assert "41 km" in shown and "SerpApi" in shown and "_API_KEY" not in shown


def test_an_editor_finds_the_setting_behind_a_fold(model, tavily):
    model.reply = Response({}, 401)
    page = Page("chat")
    page.ask(QUESTION)
    in_view, _, folded = page.html("answer done")[0].partition("For the editor")
    assert "OPENAI_API_KEY" in folded and "OPENAI_API_KEY" not in in_view


def test_a_question_that_is_refused_goes_back_into_the_box(model, tavily, env):
    env(FOOTNOTE_USER_QUESTIONS_PER_MINUTE=1)
    page = Page("chat")
    page.fill("Only these sites", "??")
    page.ask(QUESTION)
    assert (box_text(page), "is not a site" in page.notices[0]) == (QUESTION, True)
    page.fill("Only these sites", "")
    page.ask(QUESTION)
    page.ask("And the toll?")
    assert (box_text(page), "a minute" in page.notices[0]) == ("And the toll?", True)
    assert page.texts('class="question"') == [QUESTION]


def test_a_spent_budget_is_told_once_and_not_as_a_fault_of_search(as_visitor, model, tavily, env):
    env(FOOTNOTE_DAILY_BUDGET=0, FOOTNOTE_MODEL_PRICES="writer:1/1")
    page = Page("chat")
    page.ask(QUESTION)
    assert page.html("answer done")[0].count('class="notice') == 1
    shown = last_answer(page)
    assert "lifts at midnight UTC" in shown and "limit reached" in shown
    assert "Searched for" not in shown and "unavailable" not in shown


def test_an_unreadable_file_is_named_and_nothing_else_is_lost(model, tavily):
    page = Page("chat")
    page.widget("typed").upload("old.doc", b"x").upload("notes.txt", b"The bridge is 42 km long.")
    page.ask(QUESTION)
    assert "old.doc" in page.notices[0] and "save it as docx" in page.notices[0]
    assert (box_text(page), model.bodies) == (QUESTION, [])
    page.ask(QUESTION)
    assert "notes.txt" in last_answer(page) and "Attachment" in last_answer(page)


def test_a_shared_link_shows_the_conversation_until_it_is_revoked(chat):
    chat.choose("Details", "share")
    previewed = last_answer(chat)
    assert len(chat.html("answer done")) == 2 and not chat.app.code
    chat.click("Create a link")
    reader = Page("shared")
    reader.app.query_params["link"] = chat.app.code[0].value.partition("link=")[2]
    reader.run()
    assert "41 km" in previewed and last_answer(reader) == previewed
    chat.click("Revoke the link")
    reader.run()
    assert reader.html("Strait") == [] and "revoked" in reader.notices[0]
    assert reader.widgets("Ask your own question")


def test_without_a_model_no_mode_that_needs_one_is_offered():
    assert modes(Page("chat")) == ["Search box", "Fast"]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_without_keys_every_suggestion_finds_an_answer(language):
    page = Page("chat", language=language)
    page.click("example_0")
    for turn in (1, 2):
        page.finish()
        wait_until(lambda turn=turn: page.run() or page.widgets(f"suggestion_{turn}_0"))
        page.click(f"suggestion_{turn}_0")
    page.finish()
    assert len(set(page.texts('class="question"'))) == 3
    assert all('class="cite"' in answer for answer in page.html("answer done"))
