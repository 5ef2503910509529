import itertools
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from services.chat.conversations import Conversations
from services.records import Answer
from services.runtime import current_runtime
from services.settings import load_settings
from services.validation.running import ANSWERS_AT_ONCE
from services.validation.store import Store
from tests.fakes.model import Say, question_in
from tests.fakes.server import Response, wait_until
from tests.test_validation_runs import Trial, bridge_questions


def test_from_an_upload_through_a_crash_to_a_report(model, tavily, env, start_app, visit):
    env(FOOTNOTE_MODEL_PRICES="writer:2/10")
    rows = "".join(f"How long is bridge {n}?;41 km;桥梁{n % 2}\r\n" for n in range(24))
    Path("桥.csv").write_bytes(f"试用问题\r\n\r\n问题;答案;分类\r\n{rows}".encode("gbk"))
    crashed, turns = threading.Event(), itertools.count(1)

    def reply(body):
        number = int(question_in(body).split()[-1].rstrip("?"))
        if next(turns) > 24 and not crashed.is_set():
            return Say([crashed])
        if "<sources>" not in body["messages"][-1]["content"]:
            return "41 km" if number < 5 else "## No idea\n\n| a | b |\n|---|---|"
        return Response({}, 401) if number == 7 else f"It is {41 if number > 1 else 14} km [1]."

    model.reply = reply
    app = start_app()
    page = visit(f"{app.url}/validation")
    page.get_by_text("2 Questions").click()
    page.locator("input[type=file]").set_input_files("桥.csv")
    expect(page.get_by_text("With an expected answer: 24.")).to_be_visible()
    page.get_by_role("button", name="Save the set").click()
    expect(page.get_by_text("It is ready to run.")).to_be_visible()
    page.get_by_text("3 Run").click()
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    wait_until(lambda: len(model.writes) >= 24 + ANSWERS_AT_ONCE, 60)
    app.kill()
    crashed.set()
    app.start()

    page.reload()
    expect(page.get_by_text("Interrupted: 24 of 48")).to_be_visible()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Complete: 48 of 48 answers")).to_be_visible()
    assert len(model.writes) == 48 + ANSWERS_AT_ONCE
    page.get_by_role("button", name="Open the report").click()
    for button in ("Download the report", "results.jsonl"):
        if button == "results.jsonl":
            page.get_by_role("button", name="Data").click()
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        download.value.save_as(download.value.suggested_filename)

    results = list(map(json.loads, Path("results.jsonl").read_text("utf-8").splitlines()))
    page.goto(Path("report.html").resolve().as_uri())
    for label, mode, right in (("No search", "off", 5), ("Fast", "fast", 21)):
        own = [row for row in results if row["mode"] == mode]
        times = [row["timings"]["total_s"] for row in own]
        failed = [row["status"] == "failed" for row in own]
        cited = [r["status"] != "failed" and any(s["cited"] for s in r["sources"]) for r in own]
        row = page.locator("#variants tr", has=page.get_by_text(label, exact=True))
        assert row.locator("td").all_inner_texts()[:2] == ["24", str(sum(failed))]
        shown = [float(text.strip("$%s\xa0")) for text in row.locator("span").all_inner_texts()]
        assert sum(row["correct"] for row in own) == right
        assert shown[:4] == pytest.approx(
            [100 * right / 24, 100 * np.mean(cited), *np.percentile(times, [50, 95])], abs=0.051
        )
        assert shown[4] == pytest.approx(np.mean([r["usage"]["cost_usd"] for r in own]), abs=5e-5)
    expect(page.locator(".answers").first).to_contain_text("No idea a · b")
    expect(page.locator("#accuracy")).to_contain_text("Undecided")
    expect(page.locator("#cost_usd")).to_contain_text("✓ Met")


def open_step(step):
    script = "from pages import validation, widgets; widgets.identify_visitor(); validation.show()"
    app = AppTest.from_string(script, default_timeout=60)
    app.session_state["step"] = step
    assert not app.run().exception
    return app


def click(app, label):
    assert not next(b for b in app.button if b.label == label).click().run().exception


def test_criteria_and_prices_are_entered_in_yuan_and_kept_in_dollars(model, tavily):
    Path(".env").write_text("FOOTNOTE_CURRENCY=CNY\nFOOTNOTE_YUAN_PER_DOLLAR=8", "utf-8")
    app = open_step("criteria")
    app.number_input("cost_usd_¥").set_value(0.4)
    app.number_input("thumbs_up_¥").set_value(None)
    click(app, "Save the criteria")
    criteria = Store(current_runtime().db).criteria()
    assert (criteria.accuracy, criteria.cost_usd, criteria.thumbs_up) == (0.8, 0.05, None)
    for key, price in {"in_writer": 2.0, "out_writer": 8.0, "tavily": 0.0}.items():
        app.number_input(f"{key}_8.0").set_value(price)
    click(app, "Save the prices")
    assert load_settings().model_prices == {"writer": (0.25, 1)}
    assert load_settings().search_prices == {"tavily": 0}


def test_a_rated_question_joins_a_set_in_one_click():
    db = current_runtime().db
    turn = Conversations(db).add_turn("v", "c", Answer(question="Who?", mode="fast"))
    Conversations(db).rate("v", turn, 0, "Wrong.")
    click(open_step("feedback"), "Add to the set")
    assert [q.question for q in Store(db).question_set("From feedback").questions] == ["Who?"]


def test_a_person_overrules_a_score_and_votes_blind(model, tavily):
    model.reply = lambda body: "Cited [1]." if "<source" in str(body) else "From memory."
    trial = Trial(bridge_questions(8), "off,fast").finish()
    app = open_step("review")
    app.button_group(f"mark_{(trial.id, 0, 1)}").set_value(True).run()
    assert [result.correct for result in trial.results[:2]] == [False, True]
    next(group for group in app.button_group if group.label == "Review by").set_value("votes").run()
    for _ in range(8):
        sides = [html.value for html in app.get("html") if "prose" in html.value]
        assert len(sides) == 2 and "[1]" not in str(sides)
        click(app, "A is better" if "Cited" in sides[0] else "B is better")
    assert trial.store.votes(trial.id, (0, 1)) == dict.fromkeys(range(8), 1)
    assert "Blind votes" in trial.report()
