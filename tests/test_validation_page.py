"""The Validation page: its logic, and in Chromium an upload, a crash and the report."""

import itertools
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from services.chat.conversations import Conversations
from services.records import Answer
from services.runtime import current_runtime
from services.settings import load_settings
from services.validation.records import QuestionSet
from services.validation.running import ANSWERS_AT_ONCE
from services.validation.store import Store
from tests.fakes.browser import choose, click, download
from tests.fakes.model import Say, question_in
from tests.fakes.page import Page
from tests.fakes.server import Response, wait_until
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
    model.reply = lambda _: "41 km [1]." if next(turns) <= 6 or crashed.is_set() else Say([crashed])
    app = shared_app()
    page = visit(f"{app.url}/validation")
    click(page, "Start the run")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    wait_until(lambda: len(model.writes) >= 6 + ANSWERS_AT_ONCE, 60)
    app.kill()
    crashed.set()
    app.start()
    page.reload()
    expect(page.get_by_text("Interrupted: 6 of 12")).to_be_visible()
    click(page, "Resume")
    expect(page.get_by_text("Complete: 12 of 12 answers")).to_be_visible()
    assert len(model.writes) == 12 + ANSWERS_AT_ONCE


def reply_with_mistakes(body):
    """Right 5 times without search. With it, wrong twice and refused once."""
    number = int(question_in(body).split()[-1].rstrip("?"))
    if "<sources>" not in body["messages"][-1]["content"]:
        return "41 km" if number < 5 else "## No idea\n\n| a | b |\n|---|---|"
    return Response({}, 401) if number == 7 else f"It is {41 if number > 1 else 14} km [1]."


def check_report_row(page, label, results, right):
    row = page.locator("#variants tr", has=page.get_by_text(label, exact=True))
    answered = [result for result in results if result["status"] != "failed"]
    cited = [result for result in answered if any(s["cited"] for s in result["sources"])]
    times = [result["timings"]["total_s"] for result in results]
    costs = [result["usage"]["cost_usd"] for result in results]
    shown = [float(text.strip("$%s\xa0")) for text in row.locator("span").all_inner_texts()]
    assert sum(result["correct"] for result in results) == right
    assert row.locator("td").all_inner_texts()[:2] == ["24", str(24 - len(answered))]
    assert shown[0] == pytest.approx(100 * right / 24, abs=0.051)
    assert shown[1] == pytest.approx(100 * len(cited) / 24, abs=0.051)
    assert shown[2:4] == pytest.approx(np.percentile(times, [50, 95]), abs=0.051)
    assert shown[4] == pytest.approx(np.mean(costs), abs=5e-5)


def test_the_downloaded_report_agrees_with_its_data(model, tavily, env, shared_app, visit):
    env(FOOTNOTE_MODEL_PRICES="writer:2/10")
    model.reply = reply_with_mistakes
    Trial(bridge_questions(24), "off,fast").finish()
    page = visit(f"{shared_app().url}/validation")
    choose(page, "3 Run")
    click(page, "Open the report")
    report = download(page, "Download the report")
    click(page, page.get_by_role("button", name="Data"))
    results = [json.loads(line) for line in download(page, "results.jsonl").splitlines()]
    Path("report.html").write_text(report, "utf-8")
    page.goto(Path("report.html").resolve().as_uri())
    check_report_row(page, "No search", [r for r in results if r["mode"] == "off"], right=5)
    check_report_row(page, "Fast", [r for r in results if r["mode"] == "fast"], right=21)
    expect(page.locator(".answers").first).to_contain_text("No idea a · b")
    expect(page.locator("#accuracy")).to_contain_text("Undecided")
    expect(page.locator("#cost_usd")).to_contain_text("✓ Met")


@pytest.fixture
def in_yuan(model, tavily):
    """The criteria and prices, at 8 yuan to the dollar."""
    Path(".env").write_text("FOOTNOTE_CURRENCY=CNY\nFOOTNOTE_YUAN_PER_DOLLAR=8", "utf-8")
    return Page("validation", step="criteria")


def test_criteria_are_entered_in_yuan_and_kept_in_dollars(in_yuan):
    in_yuan.fill("cost_usd_¥", 0.4)
    in_yuan.fill("thumbs_up_¥", None)
    in_yuan.click("Save the criteria")
    criteria = store().criteria()
    assert criteria.cost_usd == 0.05
    assert criteria.thumbs_up is None
    assert criteria.accuracy == 0.8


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
    assert in_yuan.notices == ["Enter both prices of the model."]
    assert load_settings().model_prices == {}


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


def test_a_person_overrules_a_score(trial):
    Page("validation", step="review").choose(f"mark_{(trial.id, 0, 1)}", True)
    assert [result.correct for result in trial.results[:2]] == [False, True]


def test_blind_votes_hide_the_citations_and_reach_the_report(trial):
    page = Page("validation", step="review", review_by="votes")
    for _ in range(8):
        sides = page.texts("prose")
        assert sorted(sides) == ["Cited.", "From memory."]
        page.click("A is better" if sides[0] == "Cited." else "B is better")
    assert trial.store.votes(trial.id, (0, 1)) == dict.fromkeys(range(8), 1)
    assert "Blind votes" in trial.report()
