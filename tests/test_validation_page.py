"""The Validation page: its logic, and in Chromium an upload, a crash and the report."""

import io
import itertools
import json
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from services.chat.conversations import Conversations
from services.prompts.store import draft
from services.records import Answer, Search
from services.runtime.current import current_runtime
from services.settings import load_settings
from services.setup.saving import save_settings
from services.validation.questions import add_rated_question
from services.validation.records import (
    MAX_DECISION_CHARS,
    MAX_NAME_CHARS,
    MAX_NEXT_STEPS_CHARS,
    Criteria,
    Mark,
    Question,
    QuestionSet,
)
from services.validation.review import sample_items
from services.validation.running.runner import ANSWERS_AT_ONCE
from services.validation.setup import set_up_draft
from services.validation.store import Store
from tests.fakes.browser import choose, choose_language, click, download, expand, settle
from tests.fakes.model import Say, question_in
from tests.fakes.page import Page
from tests.fakes.server import Response, wait_until
from tests.test_validation_findings import Scenario
from tests.test_validation_runs import Trial, bridge_questions


def store():
    return Store(current_runtime().db)


def test_a_chinese_spreadsheet_is_uploaded_and_saved_as_a_set():
    rows = "".join(f"How long is bridge {n}?;41 km;桥梁{n % 2}\r\n" for n in range(24))
    upload = f"试用问题\r\n\r\n问题;答案;分类\r\n{rows}".encode("gbk")
    page = Page("validation", step="questions")
    page.choose("questions_file", ("桥.csv", upload, "text/csv"))
    assert "With an expected answer: 24." in page.app.caption[0].value
    page.click("Save the set")
    assert page.notices == ["Saved “桥”. It is ready to run."]
    assert [q.category for q in store().question_set("桥").questions] == ["桥梁0", "桥梁1"] * 12


def test_a_run_resumes_after_a_crash_and_repeats_no_saved_answer(model, tavily, shared_app, visit):
    store().save_set(QuestionSet(name="Bridges", questions=tuple(bridge_questions(6))))
    crashed, turns = threading.Event(), itertools.count(1)

    def reply(body):
        if "You score" in body["messages"][0]["content"]:
            return '{"correct": true}'
        return "41 km [1]." if next(turns) <= 6 or crashed.is_set() else Say([crashed])

    def count_answers():
        return sum("You score" not in body["messages"][0]["content"] for body in model.writes)

    model.reply = reply
    app = shared_app()
    page = visit(f"{app.url}/validation")
    click(page, "Start the run")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    wait_until(lambda: count_answers() >= 6 + ANSWERS_AT_ONCE, 60)
    app.kill()
    crashed.set()
    app.start()
    page.reload()
    expect(page.get_by_text("Interrupted: 6 of 12")).to_be_visible()
    click(page, "Resume")
    expect(page.get_by_text("Complete: 12 of 12 answers")).to_be_visible()
    assert count_answers() == 12 + ANSWERS_AT_ONCE
    assert {result.scored_by for result in store().results(1)} == {"judge"}


def reply_with_mistakes(body):
    """Right 5 times without search. With it, wrong twice and refused once."""
    number = int(question_in(body).split()[-1].rstrip("?"))
    if "<sources>" not in body["messages"][-1]["content"]:
        return "41 km" if number < 5 else "## No idea\n\n| a | b |\n|---|---|"
    return Response({}, 413) if number == 7 else f"It is {41 if number > 1 else 14} km [1]."


def check_report_row(page, label, results, right):
    row = page.locator("#variants tr", has_text=label)
    answered = [result for result in results if result["status"] != "failed"]
    cited = [result for result in answered if any(s["cited"] for s in result["sources"])]
    times = [result["timings"]["total_s"] for result in results]
    costs = [result["usage"]["cost_usd"] for result in answered]
    cells = row.locator("td").all_inner_texts()[2:]
    shown = [float(cell.split()[0].strip("$%")) for cell in cells]
    assert sum(result["correct"] for result in results) == right
    assert row.locator("td").all_inner_texts()[:2] == ["24", str(24 - len(answered))]
    assert shown[0] == pytest.approx(100 * right / 24, abs=0.051)
    assert shown[1:3] == pytest.approx([0, 100 - shown[0]], abs=0.101)
    del shown[1:3]
    assert shown[1] == pytest.approx(100 * len(cited) / 24, abs=0.051)
    assert shown[2:4] == pytest.approx(np.percentile(times, [50, 95]), abs=0.051)
    assert shown[4] == pytest.approx(np.mean(costs), abs=5e-5)
    assert shown[5] == pytest.approx(777 * np.mean(costs), abs=0.0051)


def test_the_downloaded_report_agrees_with_its_data(model, tavily, env, shared_app, visit):
    env(FOOTNOTE_MODEL_PRICES="writer:2/10")
    model.reply = reply_with_mistakes
    Trial(bridge_questions(24), "off,fast").finish()
    page = visit(f"{shared_app().url}/validation")
    choose(page, "3 Run")
    click(page, "Open the report")
    page.get_by_label("Questions a month").fill("777")  # and no Enter
    report = download(page, "Download the report")
    click(page, page.get_by_role("button", name="Data"))
    results = [json.loads(line) for line in download(page, "results.jsonl").splitlines()]
    Path("report.html").write_text(report, "utf-8")
    page.goto(Path("report.html").resolve().as_uri())
    check_report_row(page, "No search", [r for r in results if r["mode"] == "off"], right=5)
    check_report_row(page, "Fast", [r for r in results if r["mode"] == "fast"], right=21)
    expect(page.locator("article").first).to_contain_text("No idea a · b")
    expect(page.locator("#accuracy")).to_contain_text("Undecided")
    expect(page.locator("#cost_usd")).to_contain_text("✓ Met")


@pytest.fixture
def in_yuan(model, tavily):
    """The criteria and prices, at 8 yuan to the dollar."""
    Path(".env").write_text("FOOTNOTE_CURRENCY=CNY\nFOOTNOTE_YUAN_PER_DOLLAR=8", "utf-8")
    return Page("validation", step="criteria")


def test_criteria_are_entered_in_yuan_and_kept_in_dollars(in_yuan):
    in_yuan.fill("Cost per answer  \n(at most, ¥)", 0.4)
    in_yuan.fill("Valid citations  \n(at least, %)", None)
    in_yuan.fill("Wrong answers  \n(at most, %)", 5)
    in_yuan.click("Save the criteria")
    criteria = store().criteria()
    assert criteria.cost_usd == 0.05
    assert (criteria.citations, criteria.wrong, criteria.thumbs_up) == (None, 0.05, None)
    assert criteria.accuracy == 0.8


def test_saving_the_criteria_keeps_my_edit_and_another_editors(in_yuan):
    in_yuan.fill("Right answers  \n(at least, %)", 60)
    store().save_criteria(Criteria(accuracy=0.9, citations=0.5))
    in_yuan.click("Save the criteria")
    assert (store().criteria().accuracy, store().criteria().citations) == (0.6, 0.5)


def test_prices_are_entered_in_yuan_and_kept_in_dollars(in_yuan):
    in_yuan.fill("¥ a million input tokens", 2.0)
    in_yuan.fill("¥ a million output tokens", 8.0)
    in_yuan.fill("Tavily, ¥ a search", 0.0)
    in_yuan.click("Save the prices")
    assert load_settings().model_prices == {"writer": (0.25, 1)}
    assert load_settings().search_prices == {"tavily": 0}


def test_half_a_model_price_is_refused(in_yuan):
    in_yuan.fill("¥ a million input tokens", 2.0)
    in_yuan.click("Save the prices")
    assert in_yuan.notices[-1] == "Enter both prices of the model writer."
    assert load_settings().model_prices == {}


def test_prices_typed_for_one_model_outlast_adding_another(in_yuan):
    in_yuan.fill("¥ a million input tokens", 2.0)
    in_yuan.fill("¥ a million output tokens", 8.0)
    in_yuan.choose("priced_model", "other@lab")
    in_yuan.widgets("¥ a million input tokens")[1].set_value(4.0)
    in_yuan.widgets("¥ a million output tokens")[1].set_value(16.0)
    in_yuan.click("Save the prices")
    assert load_settings().model_prices == {"writer": (0.25, 1), "other@lab": (0.5, 2)}


def test_a_new_exchange_rate_keeps_each_amount_in_the_currency_that_it_was_typed_in(in_yuan):
    save_settings({"FOOTNOTE_SEARCH_PRICES": "tavily:0.01"})
    in_yuan.run()
    in_yuan.fill("¥ a million input tokens", 2.0)
    in_yuan.fill("¥ a million output tokens", 8.0)
    in_yuan.click("Save the prices")
    in_yuan.fill("Cost per answer  \n(at most, ¥)", 0.4)
    in_yuan.click("Save the criteria")
    trial = Trial(bridge_questions(1))
    for rate in (5.0, 4.0):
        in_yuan.choose("Yuan to the dollar", rate)
    assert load_settings().model_prices == {"writer": (0.5, 2)}
    assert load_settings().search_prices == {"tavily": 0.01}
    assert store().criteria().cost_usd == 0.1 and "¥0.40" in trial.report()


def test_an_unused_column_is_named_and_can_become_the_expected_answer():
    page = Page("validation", step="questions")
    page.choose("questions_file", ("q.csv", b"question,Truth\nWho?,Ada", "text/csv"))
    assert page.notices == ["Columns that are not used: Truth."]
    page.choose("Expected", "Truth")
    page.click("Save the set")
    assert store().question_set("q").questions[0].expected == "Ada"


def save_sets(*names):
    for name in names:
        store().save_set(QuestionSet(name=name, questions=tuple(bridge_questions(2))))


def test_renaming_a_set_leaves_no_copy():
    save_sets("Old")
    page = Page("validation", step="questions")
    page.fill("Name", "New")
    page.click("Save the set")
    assert store().set_names() == ["New"]


def test_after_a_deletion_no_other_set_is_ready_to_be_deleted():
    save_sets("One", "Two")
    page = Page("validation", step="questions")
    page.click("Delete for good")
    assert store().set_names() == ["One"] and not page.widgets("Delete for good")


def test_a_set_that_someone_else_saved_is_overwritten_only_on_request():
    save_sets("Bridges")
    page = Page("validation", step="questions")
    store().add_question("Bridges", Question(question="Theirs?"))
    page.click("Save the set")
    assert "nothing was saved" in page.notices[-1]
    assert len(store().question_set("Bridges").questions) == 3
    page.click("Keep my version, to save over it")
    page.click("Save the set")
    assert len(store().question_set("Bridges").questions) == 2


def type_in_first_cell(page, text):
    choose(page, "2 Questions")
    table = page.get_by_test_id("stDataFrame").locator(".dvn-scroller")
    expect(table).to_be_visible()
    settle(page)
    table.dblclick(position={"x": 120, "y": 52})
    page.locator("#portal textarea").fill(text)


def test_an_edited_cell_outlasts_a_language_switch_and_another_editors_save(shared_app, visit):
    save_sets("Bridges")
    page = visit(f"{shared_app().url}/validation")
    type_in_first_cell(page, "Mine?")
    store().add_question("Bridges", Question(question="Theirs?"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("after you opened it")).to_be_visible()
    choose_language(page, "中文")
    click(page, "保留我的版本，保存时覆盖")
    expect(page.get_by_text("在你打开之后")).to_have_count(0)
    click(page, "保存问题集")
    expect(page.locator(".notice.success")).to_be_visible()
    assert store().question_set("Bridges").questions[0].question == "Mine?"


def test_a_cell_that_is_still_being_typed_is_saved_with_the_click(shared_app, visit):
    save_sets("Bridges")
    page = visit(f"{shared_app().url}/validation")
    type_in_first_cell(page, "Mine?")
    page.get_by_role("button", name="Save the set").click()
    expect(page.locator(".notice.success")).to_be_visible()
    assert store().question_set("Bridges").questions[0].question == "Mine?"


def test_a_cell_and_a_name_typed_without_enter_outlast_a_language_switch(shared_app, visit):
    save_sets("Bridges")
    page = visit(f"{shared_app().url}/validation")
    type_in_first_cell(page, "Mine?")
    choose_language(page, "中文")
    page.get_by_label("名称").fill("Renamed")
    choose_language(page, "English")
    click(page, "Save the set")
    expect(page.locator(".notice.success")).to_be_visible()
    assert store().question_set("Renamed").questions[0].question == "Mine?"


def test_an_untouched_set_follows_a_change_made_elsewhere():
    save_sets("Bridges")
    page = Page("validation", step="questions")
    page.choose("step", "feedback")
    store().add_question("Bridges", Question(question="Theirs?"))
    page.choose("step", "questions")
    assert "Questions: 3." in page.app.caption[0].value and not page.notices


def test_a_follow_up_joins_a_set_as_a_question_that_stands_alone():
    conversations = Conversations(current_runtime().db)
    conversations.add_turn("v", "c", Answer(question="Who won the 2022 final?", mode="fast"))
    search = Search(query="who lost the 2022 final", origin="primary")
    answer = Answer(question="And who lost it?", mode="fast", searches=[search])
    conversations.rate("v", conversations.add_turn("v", "c", answer), 0, "")
    page = Page("validation", step="feedback")
    box = "This was a follow-up. Word it so that it stands alone:"
    assert page.widget(box).value == search.query
    page.fill(box, "Who lost the final in 2022?")
    page.click("Add to the set")
    page = Page("validation", step="questions")
    page.click("Save the set")  # the editor's table keeps where a question came from
    assert Page("validation", step="feedback").widget("In the set").disabled
    add_rated_question(store(), "From feedback", "Again?", answer.created_at.timestamp())
    [question] = store().question_set("From feedback").questions
    assert question.question == "Who lost the final in 2022?"


def test_a_rated_question_joins_a_set_in_one_click():
    conversations = Conversations(current_runtime().db)
    turn = conversations.add_turn("v", "c", Answer(question="Who?", mode="fast"))
    conversations.rate("v", turn, 0, "Wrong.")
    Page("validation", step="feedback").click("Add to the set")
    assert [q.question for q in store().question_set("From feedback").questions] == ["Who?"]


@pytest.fixture
def trial(model, tavily):
    model.reply = lambda body: "Cited [1]." if "<source" in str(body) else "From memory."
    return Trial(bridge_questions(8), "off,fast").finish()


def test_an_overrule_under_a_filter_stays_on_its_question_and_can_be_undone(trial):
    page = Page("validation", step="review", review_by="scores", outcome="answering_miss")
    page.click("Next question")
    page.choose(f"mark_{(trial.id, 1, 1)}", Mark.RIGHT)
    assert [result.number for result in trial.results if result.correct] == [1]
    page.choose(f"mark_{(trial.id, 1, 1)}", None)
    assert not any(result.is_overruled for result in trial.results)


def test_an_overrule_replaces_no_other_editors_unseen(trial):
    page = Page("validation", step="review", review_by="scores")
    trial.store.overrule(trial.id, 0, 1, Mark.DECLINED)
    page.choose(f"mark_{(trial.id, 0, 1)}", Mark.RIGHT)
    assert trial.results[1].outcome == "declined" and "A colleague has just" in str(page.notices)
    page.choose(f"mark_{(trial.id, 0, 1)}", Mark.RIGHT)
    assert trial.results[1].outcome == "right"


def test_review_shows_the_questions_of_the_chosen_run(trial):
    Trial([Question(question="Who?", expected="Ada")], "off").finish()
    page = Page("validation", step="review", review_by="scores")
    page.choose("shown_run", trial.id)
    assert page.widget("Question").options[0] == "1. How long is bridge 0?"


def test_colleagues_score_blind_once_the_editor_opens_the_run(trial):
    assert "Nothing to review yet" in Page("review").notices[0]
    Page("validation", step="review").choose(f"shared_{trial.id}_False", True)
    page = Page("review")
    page.click("Skip")
    for _ in range(16):
        assert not re.search("Fast|No search|miss|Bridges", str(page.html()))
        assert page.texts("prose") in (["Cited."], ["From memory."])
        assert page.widget("Next").disabled
        for _ in range(2):  # a second tap scores no other answer
            page.click("It is right" if page.texts("prose") == ["Cited."] else "It is wrong")
        page.click("Next")
    assert page.notices == ["Every answer in the sample has a score. Thank you."]
    assert [s.figures["accuracy"].value for s in trial.findings.summaries] == [0, 1]
    assert not trial.findings.is_provisional


def test_the_visitors_password_opens_the_review_where_a_double_click_counts_once(
    trial, env, shared_app, visit
):
    env(FOOTNOTE_PASSWORD="colleague", FOOTNOTE_ADMIN_PASSWORD="editor")
    trial.store.update_run(trial.id, is_shared=True)
    page = visit(f"{shared_app().url}/review")
    page.get_by_label("Password", exact=True).fill("colleague")
    click(page, "Sign in")
    wrong = page.get_by_role("button", name="It is wrong")
    click(page, "It is right")
    expect(page.get_by_text("Left to score: 15")).to_be_visible()
    wrong.dispatch_event("click", {"detail": 2})  # as if it had moved under the pointer
    click(page, "Next")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    assert [r.blind_score for r in trial.results if r.blind_score is not None] == [True]


def test_a_filled_sheet_is_uploaded(trial):
    rows = "".join(f"{item.id},是\n" for item in sample_items(trial.findings))
    page = Page("validation", step="review")
    page.choose(f"sheet_{trial.id}", ("review.csv", f"id,right\n{rows}".encode("gbk"), "text/csv"))
    assert "Scores read: 16. Rows left blank: 0." in page.notices
    assert not trial.findings.is_provisional


def test_the_editors_decision_reaches_the_report(trial):
    Page("validation", step="report").choose("Our decision", "Pilot it <in May>.")
    assert "Pilot it &lt;in May&gt;." in trial.report()


def test_a_decision_that_replaces_another_editors_shows_theirs(trial):
    page = Page("validation", step="report")
    trial.store.update_run(trial.id, decision="Wait.")
    page.choose("Our decision", "Build.")
    assert page.notices == ["That replaced what another editor had just entered: Wait."]
    assert trial.run.decision == "Build."


def test_the_grid_lists_every_question(trial):
    page = Page("validation", step="review", review_by="grid")
    assert page.app.dataframe[0].value.shape == (8, 4)


def test_a_finished_run_is_judged_again_from_its_card(model, trial):
    model.reply = '{"correct": true}'
    Page("validation", step="run", **{f"rejudge_{trial.id}": True}).click("Score again")
    wait_until(lambda: trial.run.state == "complete", 60)
    assert {(result.correct, result.scored_by) for result in trial.results} == {(True, "judge")}


def test_a_click_starts_no_run_of_a_set_that_changed_after_its_estimate(model):
    save_sets("Bridges")
    page = Page("validation", step="run")
    store().add_question("Bridges", Question(question="Theirs?"))
    page.click("Start the run")
    assert store().runs() == []


def test_a_link_a_refresh_and_back_keep_the_step_the_run_and_the_view(trial, shared_app, visit):
    Trial([Question(question="Who?", expected="Ada")], "off").finish()
    page = visit(f"{shared_app().url}/validation?step=review&run={trial.id}")
    choose(page, "Check the scores")
    expect(page).to_have_url(re.compile("view=scores"))
    page.reload()
    expect(page.locator(".question")).to_have_text("How long is bridge 0?")
    choose(page, "1 Criteria")
    expect(page).to_have_url(re.compile("step=criteria"))
    page.go_back()
    expect(page.locator(".question")).to_have_text("How long is bridge 0?")


def test_a_typed_cap_outlasts_a_new_estimate_which_the_other_cap_follows(model):
    save_sets("Bridges")
    page = Page("validation", step="run")
    page.choose("new_modes", ["off"])
    calls = page.widget("Stop at this many calls").value
    page.choose("Stop at a cost of ($)", 0.5)
    store().add_question("Bridges", Question(question="Theirs?"))
    page.run()
    assert page.widget("Stop at a cost of ($)").value == 0.5
    assert page.widget("Stop at this many calls").value > calls


def test_no_judge_is_still_no_judge_in_the_other_language(model, shared_app, visit):
    save_sets("Bridges")
    page = visit(f"{shared_app().url}/validation")
    expand(page, "Providers, models")
    click(page, page.get_by_role("combobox", name="Judge model"))
    page.get_by_role("option", name="No judge").click()
    expect(page.get_by_text("includes the judge")).to_have_count(0)
    choose_language(page, "中文")
    click(page, "开始验证")
    expect(page.get_by_text("已完成")).to_be_visible()
    assert store().runs()[0].setup.judge == ""


@pytest.mark.parametrize(
    ("host", "link"),
    [("127.0.0.1", "http://localhost/review"), ("192.0.2.7", "http://192.0.2.7:8501/review")],
)
def test_colleagues_are_never_sent_to_localhost_unawares(trial, monkeypatch, host, link):
    trial.store.update_run(trial.id, is_shared=True)
    monkeypatch.setattr("streamlit.get_option", {"server.address": host, "server.port": 8501}.get)
    page = Page("validation", step="review")
    assert [code.value for code in page.app.code] == [link]
    is_told = any("only on this computer" in caption.value for caption in page.app.caption)
    assert is_told == ("localhost" in link)


def test_a_run_that_a_fault_stopped_names_it_and_resumes(model):
    save_sets("Bridges")
    model.reply = Response({}, 402)
    page = Page("validation", step="run", new_name="First try")
    page.choose("new_modes", ["off"])
    page.click("Start the run")
    wait_until(lambda: store().runs()[0].state == "faulted", 60)
    page.run()
    assert "no credit" in page.notices[0] and store().runs()[0].title == "#1 First try"
    model.reply = "41 km"
    page.click("Resume")
    wait_until(lambda: store().runs()[0].state == "complete", 60)


@pytest.mark.parametrize(("language", "letter"), [("en", "word "), ("zh", "字")])
def test_the_first_printed_page_stands_alone_however_long_its_texts(browser, language, letter):
    text = letter * 400
    right = {"off": 9, f"fast/{text[:70]}": 30, f"fast/{text[:69]}": 50}
    scenario = Scenario(
        80, right, Criteria(wrong=0.1, thumbs_up=0.7), judged=False, failed={"off": 20}, text=text
    )
    own = {"decision": text[:MAX_DECISION_CHARS], "next_steps": text[:MAX_NEXT_STEPS_CHARS]}
    scenario.store.update_run(scenario.id, name=text[:MAX_NAME_CHARS], earlier=scenario.id, **own)
    with browser.new_page() as page:
        page.set_content(scenario.report(language))
        page.add_style_tag(content="#details, #method { display: none }")
        for paper in ("A4", "Letter"):
            assert len(PdfReader(io.BytesIO(page.pdf(format=paper))).pages) == 1


def test_a_draft_is_offered_for_dify_with_a_word_on_publishing_it(model, tavily):
    trial, prompt = Trial(bridge_questions(1)), draft("answer", "Be brief. {{today}}")
    chosen = QuestionSet(name="Bridges", questions=bridge_questions(1))
    setup = set_up_draft(trial.runtime, chosen, "fast", prompt, "")
    trial.id = trial.store.create_run(setup, chosen.questions, 1, 100)
    page = Page("validation", step="report", handover=True, shown_run=trial.finish().id)
    assert "unpublished draft" not in str(page.notices)
    page.choose(f"handover_{trial.id}", "2")
    assert "Publish it under Prompts first" in str(page.notices)
    assert "Export to Dify" in [b.proto.label for b in page.app.get("download_button")]


def test_tickets_are_picked_masked_and_split_and_edits_outlast_another_column_and_step():
    rows = "".join(f"{n},{'ab'[n % 2]},Ticket {n % 30} of ann@example.com?,Hi\n" for n in range(36))
    page = Page("validation", step="questions")
    upload = f"Ticket,Subject,Description,Reply\n{rows}".encode()
    page.choose("questions_file", ("t.csv", upload, "text/csv"))
    assert page.notices[0].startswith("Choose the column of the questions")
    page.choose("Question", "Description")
    assert "masked: 36" in page.notices[0]
    page.choose("Name", "Desk")
    page.app.session_state["set_edits"]["file",].rows[0]["rubric"] = "Polite"
    page.choose("Category", "Subject")
    page.choose("step", "criteria")
    page.choose("step", "questions")
    page.click("Save and split")
    assert store().set_names() == ["Desk · tuning", "Desk · deciding", "Desk"]
    tuning, deciding, whole = (store().question_set(name).questions for name in store().set_names())
    assert whole[0] == Question(
        question="Ticket 0 of a•••@example.com?", category="a", rubric="Polite"
    )
    assert sorted(map(str, tuning + deciding)) == sorted(map(str, whole))
    texts = [{question.question for question in part} for part in (tuning, deciding)]
    assert list(map(len, texts)) == [10, 20] and not texts[0] & texts[1]
    assert {question.category for question in tuning} == {"a", "b"}


def test_a_model_that_searches_by_itself_is_named_on_the_page_and_joins_the_run(model):
    save_sets("Bridges")
    page = Page("validation", step="run")
    page.choose("To measure buying: a model that searches by itself", "seeker")
    assert load_settings().builtin_model == "seeker"
    assert "(No search, Fast, Built-in search)" in page.notices[0]


def test_a_typed_criterion_outlasts_saving_the_prices(in_yuan):
    in_yuan.fill("Right answers  \n(at least, %)", 60)
    in_yuan.click("Save the prices")
    in_yuan.click("Save the criteria")
    assert store().criteria().accuracy == 0.6


def test_a_reviewer_goes_back_and_replaces_no_colleagues_score_unseen(trial):
    trial.store.update_run(trial.id, is_shared=True)
    page = Page("review")
    first = page.app.session_state[f"sample_{trial.id}"]
    assert Page("review").app.session_state[f"sample_{trial.id}"] != first

    def score():
        return next(r.blind_score for r in trial.results if (r.number, r.variant) == first)

    trial.store.save_blind_scores(trial.id, {first: Mark.WRONG}, {})
    page.click("It is right")
    assert score() == Mark.WRONG and "A colleague has just" in page.notices[0]
    page.click("It is right")
    page.click("Next")
    page.click("Back")
    page.click("It declines")
    assert score() == Mark.DECLINED and page.widget("Back").disabled


def test_the_evidence_stands_above_the_buttons_and_an_approved_answer_becomes_expected(
    model, tavily
):
    model.reply = "41 km | 25 miles [1]."
    trial = Trial(bridge_questions(2, ""), "fast").finish()
    page = Page("validation", step="review")
    shown = [
        getattr(node, "label", None) or str(getattr(node, "value", "")) for node in page.app.main
    ]
    marks = ('class="question"', 'class="prose"', 'class="evidence"', "It is right")
    places = [next(n for n, text in enumerate(shown) if mark in text) for mark in marks]
    assert places == sorted(places)
    page.click("It is right")
    page.click("Keep the approved answers as expected: 1")
    expected = sorted(q.expected for q in store().question_set("Bridges").questions)
    assert expected == ["", "41 km / 25 miles."]
    assert not any(question.expected for question in store().questions(trial.id))


@pytest.mark.parametrize("run", ["1", "x"])
def test_a_link_to_a_deleted_run_opens_no_other(run):
    deleted, kept = (Scenario(1, {"fast": 1}) for _ in range(2))
    page = Page("validation")
    deleted.store.delete_run(deleted.id)
    page.app.query_params.update(step="report", run=run)
    page.run()
    assert page.notices == ["This run has been deleted."] and not page.widgets(
        "Download the report"
    )
    page.choose("shown_run", kept.id)
    assert page.widget("Download the report").key.startswith("download_report-2-s-20")


@pytest.mark.parametrize(("language", "letter"), [("en", "word "), ("zh", "字")])
def test_build_buy_and_no_search_fit_one_page_and_no_word_breaks_on_a_phone(
    browser, language, letter
):
    text, criteria = letter * 400, Criteria(wrong=0.1, thumbs_up=0.7)
    right = {"off": 9, "fast": 30, "outside/Acme Assistant": 70}
    scenario = Scenario(80, right, criteria, failed={"off": 20}, text=text, declined=4)
    own = {"decision": text[:MAX_DECISION_CHARS], "next_steps": text[:MAX_NEXT_STEPS_CHARS]}
    setup = scenario.findings.run.setup.replace(sites=("example.com",) * 30).model_dump_json()
    scenario.store.update_run(scenario.id, earlier=scenario.id, setup=setup, **own)
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        page.set_content(scenario.report(language))
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.add_style_tag(content="#details, #method { display: none }")
        for paper in ("A4", "Letter"):
            assert len(PdfReader(io.BytesIO(page.pdf(format=paper))).pages) == 1


BROKEN_WORDS = """() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)
    while (texts.nextNode())
        for (const word of texts.currentNode.data.matchAll(/[A-Za-z\\d]{2,20}/g)) {
            const range = new Range()
            range.setStart(texts.currentNode, word.index)
            range.setEnd(texts.currentNode, word.index + word[0].length)
            if (range.getClientRects().length > 1) broken.push(word[0])
        }
    return broken
}"""
