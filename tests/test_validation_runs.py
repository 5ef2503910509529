import io
import json
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from openpyxl import load_workbook

from services.errors import UsageError
from services.runtime import Runtime
from services.settings import load_settings
from services.validation.command import evaluate
from services.validation.feedback import daily_use
from services.validation.findings import find
from services.validation.matching import holds_answer
from services.validation.questions import load_set
from services.validation.records import Question, QuestionSet
from services.validation.report import render_report, write_xlsx
from services.validation.running import ANSWERS_AT_ONCE, schedule, start_run
from services.validation.setup import estimate, set_up
from services.validation.store import Store
from tests.conftest import ROOT
from tests.fakes.app import FOOTNOTE
from tests.fakes.dify import FakeDify
from tests.fakes.model import Say, call_tools, plan, question_in
from tests.fakes.server import Response, wait_until


def bridge_questions(count, expected="41 km"):
    return [Question(question=f"How long is bridge {n}?", expected=expected) for n in range(count)]


class Trial:
    def __init__(self, questions, modes="fast", cap_usd=100, max_calls=1000, **choices):
        self.runtime = Runtime(load_settings())
        self.store = Store(self.runtime.db)
        chosen = QuestionSet(name="Bridges", questions=questions)
        self.setup = set_up(self.runtime, chosen, modes.split(","), **choices)
        self.id = self.store.create_run(self.setup, questions, cap_usd, max_calls)

    def finish(self):
        start_run(Runtime(load_settings()), self.id).result(60)
        return self

    @property
    def run(self):
        return self.store.run(self.id)

    @property
    def results(self):
        return self.store.results(self.id)

    @property
    def answers(self):
        return [self.store.answer(self.id, r.number, r.variant) for r in self.results]

    def report(self, language="en"):
        return render_report(self.runtime, find(self.runtime.db, self.id), language, 1000)


def test_variants_are_the_combinations_that_differ(model, tavily):
    trial = Trial(
        bridge_questions(1), "fast,off", models=["a", "b"], providers=["tavily", "folder"]
    )
    assert [variant.name for variant in trial.setup.variants] == [
        *("off · a", "off · b"),
        *("fast · a · tavily", "fast · a · folder", "fast · b · tavily", "fast · b · folder"),
    ]
    trial.finish()
    assert [answer.model for answer in trial.answers] == list("abaabb")
    assert len(tavily.queries) == 2
    assert [trial.setup.baseline(index) for index in (2, 4)] == [0, 1]


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"modes": "quick"}, "must be one of"),
        ({"providers": ["ddgs"]}, "not set up"),
        ({"prompts": [("answer", "9")]}, "no version 9"),
        ({"providers": ["tavily", "folder"], "hold_search": True}, "cannot be held"),
        ({"models": list("abcdefghi")}, "9 variants"),
    ],
)
def test_impossible_choices_are_refused_before_anything_is_spent(model, tavily, choices, cause):
    with pytest.raises(UsageError, match=cause):
        Trial(bridge_questions(1), **choices)


def test_every_pair_is_scheduled_once_and_variants_take_turns_to_go_first():
    order = schedule(45, 3)
    assert sorted(order) == [(number, variant) for number in range(45) for variant in range(3)]
    assert Counter(dict(reversed(order)).values()) == {0: 15, 1: 15, 2: 15}


def test_a_run_neither_uses_nor_warms_the_caches_and_is_not_usage(model, tavily):
    trial = Trial(bridge_questions(1) * 2, "box,fast").finish()
    assert len(tavily.queries) == 4 and len(model.plans) == 2
    assert {search.origin for answer in trial.answers for search in answer.searches} == {"primary"}
    assert daily_use(trial.runtime.db) == []
    assert "Repeated questions: 1" in trial.report()


def test_a_search_miss_is_told_from_an_answering_miss(model, tavily):
    asked = "How long is the Strait Bridge, and when did it open?"
    questions = [Question(question=asked, expected=e) for e in ("41 km", "2019", "Snøhetta", "")]
    trial = Trial(questions, "off,fast").finish()
    outcomes = [result.outcome for result in trial.results]
    assert outcomes[1::2] == ["right", "answering_miss", "search_miss", "unscored"]
    assert outcomes[::2] == ["right", "wrong", "wrong", "unscored"]
    trial.store.overrule(trial.id, 1, 1, True)
    assert (trial.results[3].correct, trial.results[3].scored_by) == (True, "person")
    trial.store.overrule(trial.id, 1, 1, None)
    assert trial.results[3].outcome == "answering_miss"


@pytest.mark.parametrize("fault", ["model", "cut off", "search"])
def test_a_failed_answer_is_wrong_even_if_it_holds_the_right_words(model, tavily, fault):
    if fault == "search":
        tavily.fault = Response({}, 401)
    else:
        model.reply = Response({}, 401) if fault == "model" else Say(["41 km [1], and"], "length")
    trial = Trial(bridge_questions(1)).finish()
    [result], [answer] = trial.results, trial.answers
    assert "41 km" in answer.answer
    assert (result.correct, result.outcome, result.has_citation) == (False, "failed", False)
    cause = {"model": "OPENAI_API_KEY", "cut off": "cut off", "search": "TAVILY_API_KEY"}[fault]
    assert cause in result.failure[0] and "secret-key" not in trial.report()


def test_the_report_says_when_another_provider_stood_in(tavily, add_provider):
    add_provider("bocha")
    tavily.fault = Response({}, 401)
    assert "because the first did not answer: 1." in Trial(bridge_questions(1)).finish().report()


def test_a_judge_scores_what_matching_cannot(model, tavily, env):
    env(FOOTNOTE_MODEL_PRICES="writer:1/1,referee:1000/1000")
    verdicts = {"long": '```json\n{"reason": "Same.", "correct": true}\n```', "vague": "Hmm."}

    def reply(body):
        if body["model"] == "writer":
            return "It is 41 km."
        assert "41 km" not in body["messages"][0]["content"]
        return verdicts[json.loads(body["messages"][1]["content"])["question"]]

    model.reply = reply
    rows = [("exact", "41 km"), ("long", "41,000 m"), ("long", ""), ("vague", "9"), ("vague", "")]
    questions = [Question(question=question, expected=expected) for question, expected in rows]
    trial = Trial(questions, "off", judge="referee").finish()
    assert [(result.correct, result.scored_by) for result in trial.results] == [
        *[(True, "match"), (True, "judge"), (True, "judge"), (False, "match"), (None, None)]
    ]
    assert {result.cost_usd for result in trial.results} == {0.00012}
    assert trial.run.spent_usd == pytest.approx(5 * 0.00012 + 4 * 0.12)
    assert "Model-judged scores (referee): 2" in trial.report()


def test_held_results_survive_other_queries_and_a_resume_and_cost_all_the_same(
    model, tavily, site, env
):
    env(FOOTNOTE_MODEL_PRICES="a:1/1,b:1/1")
    site.routes["/p"] = lambda _: Response(
        f"<article><p>{f'The bridge is 41 km long, says visit {len(site.requests)}. ' * 9}</p>"
    )
    tavily.hits = lambda query: [{"title": query, "url": f"{site.url}/p", "snippet": "A bridge."}]
    tavily.delay_s = 0.2
    model.plan = lambda body: plan(f"bridge {body['model']} {len(model.requests)}")
    trial = Trial(bridge_questions(1), max_calls=4, models=["a", "b"], hold_search=True).finish()
    assert (trial.run.state, trial.run.done) == ("capped", 1)
    trial.store.update_run(trial.id, max_calls=100)
    first, second = trial.finish().answers
    assert (len(tavily.queries), len(site.requests)) == (1, 1)
    assert first.searches[0].query != second.searches[0].query
    assert first.sources == second.sources and "visit 1" in first.sources[0].content
    assert first.usage == second.usage and first.usage.cost_usd == pytest.approx(0.008 + 0.00024)
    assert min(first.timings.total_s, second.timings.total_s) >= 0.2
    assert trial.run.spent_usd == pytest.approx(0.008 + 5 * 0.00012)
    assert trial.store.held_search(trial.id, 0) is None


@pytest.mark.parametrize("hold_search", [False, True])
def test_agent_and_research_run_like_any_mode(model, tavily, hold_search):
    def reply(body):
        if "tools" in body and body["messages"][-1]["role"] == "user":
            return call_tools(("web_search", {"query": "strait bridge length"}))
        return "The Strait Bridge is 41 km long [1]."

    model.reply = reply
    trial = Trial(bridge_questions(1), "agent,research", hold_search=hold_search).finish()
    assert [(r.outcome, r.has_citation, r.reached_model) for r in trial.results] == [
        ("right", True, True)
    ] * 2
    assert len(tavily.queries) == (1 if hold_search else 2)
    assert trial.run.calls == len(model.bodies) + len(tavily.queries)


def test_a_held_query_that_cannot_be_sent_fails_only_its_question(tavily):
    questions = [Question(question="\x7f", expected="41 km"), *bridge_questions(1)]
    trial = Trial(questions, hold_search=True).finish()
    assert [result.outcome for result in trial.results] == ["failed", "right"]


def test_a_dify_app_is_one_variant(env, cleanup, tavily):
    env(**cleanup(FakeDify()).env)
    trial = Trial(bridge_questions(1, "hello"), "dify", providers=["tavily", "folder"]).finish()
    assert [(r.outcome, r.reached_model) for r in trial.results] == [("right", None)]
    assert "No model was used" not in trial.report()


def test_prompt_versions_are_compared_and_stay_fixed_for_the_run(model, tavily, env):
    prompts = Runtime(load_settings()).prompts
    prompts.publish({"answer": "Be brief. {{today}}"}, "", prompts.live())
    trial = Trial(bridge_questions(1), prompts=[("answer", "default"), ("answer", "1")])
    prompts.publish({"answer": "Later. {{today}}", "plan": "Later. {{today}}"}, "", prompts.live())
    env(FOOTNOTE_MODEL="another")
    used = [(answer.prompt_versions, answer.model) for answer in trial.finish().answers]
    assert used == [({"plan": "default", "answer": v}, "writer") for v in ("default", "1")]


def test_a_run_stops_within_its_cap_and_resumes_under_a_higher_one(model, env):
    env(FOOTNOTE_MODEL_PRICES="writer:1000/0")
    trial = Trial(bridge_questions(10), "off", cap_usd=0.55).finish()
    assert (trial.run.state, trial.run.done) == ("capped", 5)
    assert "Not enough evidence to decide" in trial.report()
    trial.store.update_run(trial.id, cap_usd=1)
    assert trial.finish().run.state == "complete" and len(model.bodies) == 10


def test_without_a_price_the_cap_counts_calls_and_no_cost_is_zero(model, tavily):
    trial = Trial(bridge_questions(10), max_calls=10).finish()
    assert (trial.run.state, trial.run.calls) == ("capped", 9)
    assert len(model.bodies) + len(tavily.queries) == 9
    assert estimate(trial.runtime.settings, trial.setup, 10).unpriced == ("writer",)
    assert "$0.00" not in trial.report() and "at least $0.024" in trial.report()


@pytest.mark.parametrize("limited", ["planner", "writer", "judge", "search"])
def test_a_rate_limit_is_waited_out_and_not_scored(model, tavily, env, limited):
    env(FOOTNOTE_RETRIES=0)
    refusal = Response({}, 429, {"Retry-After": 0})
    right, verdict = model.reply, '{"correct": true}'
    model.reply = [right, verdict]
    if limited == "planner":
        model.plan, model.reply = [refusal, refusal, plan("planned")], [right, right, verdict]
    elif limited == "search":
        tavily.fault, model.reply = [Response({}, 429, {"Retry-After": 1})], [right, right, verdict]
    else:
        model.reply[limited == "judge" : 0] = [refusal, refusal]
    trial = Trial(bridge_questions(1, expected=""), judge="referee").finish()
    assert [result.outcome for result in trial.results] == ["right"]
    assert limited != "planner" or trial.answers[0].searches[0].query == "planned"


def test_a_lasting_rate_limit_stops_the_run_without_a_score(model):
    model.reply = Response({}, 429, {"Retry-After": 3600})
    trial = Trial(bridge_questions(5), "off").finish()
    assert (trial.run.state, trial.run.done, len(model.bodies)) == ("rate_limited", 0, 1)


def test_cancelling_keeps_what_is_done_and_scores_nothing_in_flight(model):
    never = threading.Event()
    model.reply = ["41 km", Say(["It is", never])]
    trial = Trial(bridge_questions(9), "off")
    work = start_run(trial.runtime, trial.id)
    wait_until(lambda: len(model.bodies) == 1 + ANSWERS_AT_ONCE)
    assert trial.run.state == "running"
    with pytest.raises(UsageError, match="already under way"):
        start_run(trial.runtime, trial.id)
    trial.store.switch_state(trial.id, "stopping")
    work.result(30)
    never.set()
    assert (trial.run.state, trial.run.done, len(model.bodies)) == ("stopped", 1, 4)


def test_the_command_resumes_after_a_kill_and_never_reuses_a_finished_run(model):
    Path("q.csv").write_text("question\n" + "\n".join(f"Q{n}?" for n in range(12)), "utf-8")
    never = threading.Event()
    model.reply = [*["Yes."] * 6, Say([never])]
    with subprocess.Popen(
        [*FOOTNOTE, "eval", "q.csv", "--modes", "off", "--out", "out"]
    ) as process:
        try:
            wait_until(lambda: len(model.bodies) == 6 + ANSWERS_AT_ONCE, 90)
        finally:
            process.kill()
    never.set()
    runtime, model.reply, said = Runtime(load_settings()), "Yes.", []
    assert [(run.state, run.done) for run in Store(runtime.db).runs()] == [("interrupted", 6)]
    assert evaluate(runtime, Path("q.csv"), Path("out"), modes="off", say=said.append)
    asked = Counter(Counter(map(question_in, model.bodies)).values())
    assert asked == {1: 12 - ANSWERS_AT_ONCE, 2: ANSWERS_AT_ONCE}
    rows = list(map(json.loads, Path("out/results.jsonl").read_text("utf-8").splitlines()))
    assert [(row["question"], row["mode"], row["correct"], row["answer"]) for row in rows] == [
        (f"Q{n}?", "off", None, "Yes.") for n in range(12)
    ]
    assert evaluate(runtime, Path("q.csv"), Path("out"), modes="off", say=said.append)
    assert len(model.bodies) == 24 + ANSWERS_AT_ONCE


def test_no_text_becomes_markup_or_a_formula(model, tavily):
    hostile = '=HYPERLINK("x") <img src=x> {{7*7}} \x0b'
    tavily.hits = [{"title": hostile, "url": 'https://a.example/"><img', "snippet": "img 41 km"}]
    model.reply = f"{hostile} [1]"
    questions = [Question(question=hostile, expected=hostile, category=c) for c in (hostile, "b")]
    trial = Trial(questions, "off,fast").finish()
    for language in ("en", "zh"):
        assert "<img" not in trial.report(language) and "&lt;img" in trial.report(language)
    write_xlsx(trial.runtime, find(trial.runtime.db, trial.id), file := io.BytesIO())
    cells = [cell for sheet in load_workbook(file) for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}


def test_the_chat_and_the_help_load_no_statistics():
    code = (
        "import sys, app, pages.chat, services.cli; print({'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_manual_answers_its_starter_set_offline():
    manual = "\n".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    questions = load_set(Path("starter-manual")).questions
    assert [q.expected for q in questions if not holds_answer(manual, q.expected)] == []
    runtime, out = Runtime(load_settings()), Path("trial")
    assert evaluate(runtime, Path("starter-manual"), out, modes="fast", language="zh", say=print)
    rows = list(map(json.loads, (out / "results.jsonl").read_text("utf-8").splitlines()))
    assert sum(row["correct"] for row in rows) >= 0.7 * len(questions)
    assert "问题和预期答案由模型编写" in (out / "report.html").read_text("utf-8")
