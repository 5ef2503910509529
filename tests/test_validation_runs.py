import io
import json
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from openpyxl import load_workbook
from typer.testing import CliRunner

from services.cli import cli
from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.threads.stopping import CLOCK
from services.prompts.store import draft
from services.records import Notice
from services.runtime import Runtime
from services.settings import load_settings
from services.validation.findings.analysis import analyze
from services.validation.matching import holds_answer
from services.validation.questions import load_set
from services.validation.records import Question, QuestionSet
from services.validation.report.exports import results_xlsx, summary_json
from services.validation.report.rendering import render_report
from services.validation.review import review_sheet
from services.validation.running.estimates import estimate
from services.validation.running.runner import (
    ANSWERS_AT_ONCE,
    Outages,
    change_judge,
    schedule,
    start_run,
)
from services.validation.setup import set_up, set_up_draft
from services.validation.store import Store
from tests.conftest import ROOT
from tests.fakes.app import FOOTNOTE
from tests.fakes.clock import FakeClock
from tests.fakes.dify import FakeDify
from tests.fakes.model import Say, call_tools, plan, question_in
from tests.fakes.server import Response, wait_until


def bridge_questions(count, expected="41 km"):
    return [Question(question=f"How long is bridge {n}?", expected=expected) for n in range(count)]


def footnote(command):
    """Run a command that must succeed, and return what it printed."""
    done = CliRunner().invoke(cli, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


class HastyClock(FakeClock):
    """Any wait is over at once."""

    def wait(self, futures, deadline):
        self.advance(max(0, deadline - self.monotonic()))


class Trial:
    def __init__(
        self, questions, modes="fast", cap_usd=100, max_calls=1000, judge="none", **choices
    ):
        self.runtime = Runtime(load_settings())
        self.store = Store(self.runtime.db)
        chosen = QuestionSet(name="Bridges", questions=questions)
        choices |= {"judge": judge, "systems": chosen.systems}
        self.setup = set_up(self.runtime, chosen, modes.split(","), **choices)
        self.id = self.store.create_run(self.setup, questions, cap_usd, max_calls)

    def finish(self, clock=None):
        start_run(Runtime(load_settings()), self.id, clock or HastyClock()).result(60)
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

    @property
    def findings(self):
        return analyze(self.runtime.db, self.id)

    def report(self, language="en"):
        return render_report(self.runtime, self.findings, language)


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
    assert "Use during the trial" not in trial.report()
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
    trial.store.overrule(trial.id, 1, 1, None, seen=True)
    assert trial.results[3].outcome == "answering_miss"


@pytest.mark.parametrize("fault", ["model", "cut off", "search"])
def test_an_occasional_failure_is_wrong_even_if_it_holds_the_right_words(model, tavily, fault, env):
    env(FOOTNOTE_RETRIES=0)
    if fault == "search":
        tavily.fault = [Response({}, 500), None]
    else:
        broken = Say([]) if fault == "model" else Say(["41 km [1], and"], "length")
        model.reply = [broken, model.reply]
    trial = Trial(bridge_questions(2)).finish()
    [(result, answer)] = [p for p in zip(trial.results, trial.answers, strict=True) if p[0].failure]
    assert trial.run.state == "complete" and "41 km" in answer.answer
    assert (result.correct, result.outcome, result.has_citation) == (False, "failed", False)


@pytest.mark.parametrize(
    ("broken", "response", "cause", "most_asked"),
    [
        ("model", Response({}, 402), "no credit", 1),
        ("model", Response({"error": "model-secret-key"}, 401), "OPENAI_API_KEY", 1),
        ("model", Response({}, 404), "OPENAI_BASE_URL", 5),
        ("search", Response({}, 401), "TAVILY_API_KEY", 5),
        ("search", Response({}, 500), "Tavily has a fault", 5),
    ],
)
@pytest.mark.parametrize("hold_search", [False, True])
def test_an_outage_stops_the_run_and_resume_asks_again(
    model, tavily, broken, response, cause, most_asked, hold_search
):
    right = model.reply
    model.reply, tavily.fault = (response, None) if broken == "model" else (right, response)
    trial = Trial(bridge_questions(7), hold_search=hold_search).finish()
    assert (trial.run.state, trial.run.done) == ("faulted", 0)
    assert len(set(map(question_in, model.plans))) == most_asked
    report = trial.report()
    assert cause in report and "secret-key" not in report and "Do not build" not in report
    model.reply, tavily.fault = right, None
    assert [result.outcome for result in trial.finish().results] == ["right"] * 7
    assert trial.run.cause is None


def test_an_answer_that_began_before_a_failure_does_not_show_that_the_service_is_back():
    outages, saved = Outages([]), []
    outages.note_failure("model", Notice.of("down", phrase("Down.")), lambda: saved.append(1))
    outages.note_success("model", failures_before=0)
    assert not saved
    outages.note_success("model", failures_before=1)
    assert saved == [1]


def test_an_outage_halfway_keeps_the_answers_from_before_it(model):
    def fail(_):  # once the four have arrived, or the outage could cut one of them short
        wait_until(lambda: trial.run.done == 4)
        return Response({}, 404)

    model.reply = [*["41 km"] * 4, fail]
    trial = Trial(bridge_questions(30), "off")
    assert trial.finish().run.state == "faulted"
    assert [result.outcome for result in trial.results] == ["right"] * 4


def test_a_baseline_that_works_hides_no_search_outage(model, tavily):
    tavily.fault = Response({}, 401)
    trial = Trial(bridge_questions(3), "off,fast").finish()
    assert trial.run.state == "faulted" and {result.variant for result in trial.results} == {0}


def test_the_report_says_when_another_provider_stood_in(tavily, add_provider):
    add_provider("bocha")
    tavily.fault = Response({}, 401)
    assert "because the first did not answer: 1." in Trial(bridge_questions(1)).finish().report()


def test_the_judge_reads_every_answer_and_an_unreadable_verdict_is_asked_for_again(model, env):
    env(FOOTNOTE_MODEL_PRICES="writer:1/1,referee:1000/1000")
    verdicts = {
        "in passing": ['{"reason": "回答中的"四公里"不是结论。", "correct": false,}'],
        "other words": ["Let me see.", '```json\n{"reason": "Same.", "correct": true}\n```'],
        "vague": ["Hmm.", '{"reason": "It is", "corr'],
        "unknowable": ['{"correct": null}'],
    }

    def reply(body):
        if body["model"] == "writer":
            return "It is 41 km."
        assert "41 km" not in body["messages"][0]["content"]
        return verdicts[json.loads(body["messages"][1]["content"])["question"]].pop(0)

    model.reply = reply
    rows = zip(verdicts, ["41 km", "a marathon", "9", ""], strict=True)
    questions = [Question(question=question, expected=expected) for question, expected in rows]
    trial = Trial(questions, "off", judge="referee").finish()
    assert [(result.correct, result.scored_by) for result in trial.results] == [
        *[(False, "judge"), (True, "judge"), (False, "match"), (None, None)]
    ]
    assert {result.cost_usd for result in trial.results} == {0.00012}
    assert trial.run.spent_usd == pytest.approx(4 * 0.00012 + 6 * 0.12)
    assert "model-judged: 2" in trial.report()
    assert "could not be read, even asked again: 1." in trial.report()


def judging(verdict, answer="It is 41 km."):
    """A model that gives this answer, and as a judge this verdict."""
    return lambda body: verdict if "You score" in body["messages"][0]["content"] else answer


def test_the_chats_model_is_the_judge_unless_that_is_turned_off(model):
    judged, unjudged = (Trial(bridge_questions(1), "off", judge=judge) for judge in ("", "None"))
    assert (judged.setup.judge, unjudged.setup.judge) == ("writer", "")
    calls = [estimate(load_settings(), trial.setup, 10).calls for trial in (judged, unjudged)]
    assert calls == [20, 10]


def test_a_rubric_or_a_long_reference_goes_to_the_judge_and_is_no_search_miss(model, tavily):
    model.reply = judging('{"correct": false}')
    reference = "Engineers took nine years over it, mostly because storms kept closing the site."
    questions = [
        Question(question="How long?", expected="41 km", rubric="Gives miles too"),
        Question(question="Why so late?", expected=reference),
    ]
    trial = Trial(questions, judge="referee").finish()
    assert [(r.outcome, r.scored_by) for r in trial.results] == [
        ("answering_miss", "judge"),
        ("wrong", "judge"),
    ]
    assert "Gives miles too" in str(model.bodies)


def test_a_broken_judge_stops_the_run_and_no_answer_is_paid_for_twice(model):
    model.reply = judging(Response({"error": "model not found"}, 404))
    trial = Trial(bridge_questions(4, "a marathon"), "off", judge="typo").finish()
    assert trial.run.state == "faulted" and "The judge failed" in trial.run.cause.text
    model.reply = judging('{"correct": true}')
    done, before = trial.run.done, len(model.bodies)
    change_judge(trial.runtime, trial.id, "referee")
    assert [result.correct for result in trial.finish().results] == [True] * 4
    assert done and [b["model"] for b in model.bodies[before:]].count("writer") == 4 - done


def test_a_finished_run_is_judged_again_and_keeps_its_sample_and_peoples_scores(model):
    model.reply = judging('{"correct": true}')
    trial = Trial(bridge_questions(3, "a marathon"), "off").finish()
    strata = [result.stratum for result in trial.findings.results]
    trial.store.overrule(trial.id, 0, 0, False)
    change_judge(trial.runtime, trial.id, "referee")
    assert trial.findings.reason == "unfinished"
    assert [result.correct for result in trial.finish().results] == [False, True, True]
    assert [body["model"] for body in model.bodies] == ["writer"] * 3 + ["referee"] * 3
    assert [result.stratum for result in trial.results] == strata
    change_judge(trial.runtime, trial.id, "none")
    assert [result.correct for result in trial.finish().results] == [False] * 3


@pytest.mark.parametrize(("name", "searches"), [("answer", 1), ("plan", 2)])
def test_a_draft_is_measured_against_the_live_prompt_and_stays_unpublished(
    model, tavily, name, searches
):
    trial = Trial(bridge_questions(1))
    live = trial.runtime.prompts.live()[name]
    chosen = QuestionSet(name="Bridges", questions=bridge_questions(1))
    setup = set_up_draft(trial.runtime, chosen, "fast", draft(name, f"Arr. {live.text}"), "Pirate")
    trial.id = trial.store.create_run(setup, chosen.questions, 1, 100)
    assert [answer.prompt_versions[name] for answer in trial.finish().answers] == [
        "default",
        "draft",
    ]
    assert sum("Arr." in body["messages"][0]["content"] for body in model.bodies) == 1
    assert len(tavily.queries) == searches and trial.runtime.prompts.live()[name] == live
    assert setup.variants[1].label.text == f"Fast · draft {name} prompt (Pirate)"


@pytest.mark.parametrize(("mode", "name"), [("agent", "agent"), ("research", "research_report")])
def test_a_draft_for_a_mode_that_chooses_its_searches_makes_its_own(model, tavily, mode, name):
    chosen = QuestionSet(name="Bridges", questions=bridge_questions(1))
    runtime = Trial(chosen.questions).runtime
    drafted = draft(name, f"Arr. {runtime.prompts.live()[name].text}")
    assert not set_up_draft(runtime, chosen, mode, drafted, "").hold_search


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


def test_a_question_that_cannot_be_asked_fails_alone(tavily):
    questions = [Question(question="\x7f", expected="41 km"), *bridge_questions(1)]
    trial = Trial(questions, hold_search=True).finish()
    assert [result.outcome for result in trial.results] == ["failed", "right"]


def test_a_dify_app_is_one_variant(env, cleanup, tavily):
    env(**cleanup(FakeDify()).env)
    trial = Trial(bridge_questions(1, "hello"), "dify", providers=["tavily", "folder"]).finish()
    assert [(r.outcome, r.reached_model) for r in trial.results] == [("right", None)]
    assert "No model was used" not in trial.report()
    assert trial.results[0].has_citation is None and "does not report its sources" in trial.report()


def test_prompt_versions_are_compared_and_stay_fixed_for_the_run(model, tavily, env):
    prompts = Runtime(load_settings()).prompts
    prompts.publish({"answer": "Be brief. {{today}}"}, "Shorter", prompts.live())
    trial = Trial(bridge_questions(1), prompts=[("answer", "default"), ("answer", "1")])
    prompts.publish({"answer": "Later. {{today}}", "plan": "Later. {{today}}"}, "", prompts.live())
    env(FOOTNOTE_MODEL="another")
    used = [
        (answer.prompt_versions["plan"], answer.prompt_versions["answer"], answer.model)
        for answer in trial.finish().answers
    ]
    assert used == [("default", "default", "writer"), ("default", "1", "writer")]
    assert trial.setup.variants[1].name == "fast · answer:1 (Shorter)"


def test_a_run_stops_within_its_cap_and_resumes_under_a_higher_one(model, env):
    env(FOOTNOTE_MODEL_PRICES="writer:1000/0")
    trial = Trial(bridge_questions(10), "off", cap_usd=0.55).finish()
    assert (trial.run.state, trial.run.done) == ("capped", 5)
    assert "Not enough evidence to decide" in trial.report()
    trial.store.update_run(trial.id, cap_usd=1)
    assert trial.finish().run.state == "complete" and len(model.bodies) == 10


@pytest.mark.parametrize("caps", [{"cap_usd": 0.55}, {"max_calls": 5}])
@pytest.mark.parametrize("judge", ["none", "writer"])
def test_resuming_again_and_again_never_passes_a_cap(model, env, caps, judge):
    env(FOOTNOTE_MODEL_PRICES="writer:1000/0")
    trial = Trial(bridge_questions(10, "a marathon"), "off", judge=judge, **caps)
    for _ in range(3):
        assert trial.finish().run.state == "capped"
    assert trial.run.spent_usd <= trial.run.cap_usd and len(model.bodies) <= trial.run.max_calls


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
        tavily.fault, model.reply = [refusal], [right, right, verdict]
    else:
        model.reply[limited == "judge" : 0] = [refusal, refusal]
    clock = CLOCK if limited == "search" else None  # a provider's own pause runs on real time
    trial = Trial(bridge_questions(1, expected=""), judge="referee").finish(clock)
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
    command = "eval q.csv --modes off --judge none --out out"
    with subprocess.Popen([*FOOTNOTE, *command.split()]) as process:
        try:
            wait_until(lambda: len(model.bodies) == 6 + ANSWERS_AT_ONCE, 90)
        finally:
            process.kill()
    never.set()
    runtime, model.reply = Runtime(load_settings()), "Yes."
    assert [(run.state, run.done) for run in Store(runtime.db).runs()] == [("interrupted", 6)]
    footnote(command)
    asked = Counter(Counter(map(question_in, model.bodies)).values())
    assert asked == {1: 12 - ANSWERS_AT_ONCE, 2: ANSWERS_AT_ONCE}
    rows = list(map(json.loads, Path("out/results.jsonl").read_text("utf-8").splitlines()))
    assert [(row["question"], row["mode"], row["correct"], row["answer"]) for row in rows] == [
        (f"Q{n}?", "off", None, "Yes.") for n in range(12)
    ]
    footnote(command)
    assert len(model.bodies) == 24 + ANSWERS_AT_ONCE


def test_no_text_becomes_markup_or_a_formula(model, tavily):
    hostile = '=HYPERLINK("x") <img src=x> {{7*7}} \x0b'
    tavily.hits = [{"title": hostile, "url": 'https://a.example/"><img', "snippet": "img 41 km"}]
    model.reply = f"{hostile} [1]"
    questions = [Question(question=hostile, expected=hostile, category=c) for c in (hostile, "b")]
    trial = Trial(questions, "off,fast").finish()
    for language in ("en", "zh"):
        assert "<img src=x" not in trial.report(language) and "&lt;img" in trial.report(language)
    results = io.BytesIO(results_xlsx(trial.store, trial.findings))
    for file in (results, io.BytesIO(review_sheet(trial.store, trial.findings, "en"))):
        cells = [cell for sheet in load_workbook(file) for row in sheet for cell in row]
        assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}


def test_the_chat_and_the_help_load_no_statistics():
    code = (
        "import sys, app, pages.chat, services.cli; print({'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_manual_answers_its_starter_set_offline():
    manual = "\n".join(page.read_text("utf-8") for page in (ROOT / "docs").rglob("*.md"))
    questions = load_set(Path("starter-manual"))[0].questions
    assert [q.expected for q in questions if not holds_answer(manual, q.expected)] == []
    out = Path("trial")
    footnote(f"eval starter-manual --out {out} --modes fast --language zh")
    rows = list(map(json.loads, (out / "results.jsonl").read_text("utf-8").splitlines()))
    assert sum(row["correct"] for row in rows) >= 0.7 * len(questions)
    assert "问题和预期答案由模型编写" in (out / "report.html").read_text("utf-8")


def judged_material(model):
    judged = [body for body in model.bodies if "You score" in body["messages"][0]["content"]]
    return [json.loads(body["messages"][1]["content"]) for body in judged]


@pytest.mark.parametrize(
    ("expected", "verdict", "outcome", "reached_model"),
    [
        ("", {"correct": False, "in_sources": False}, "search_miss", False),
        ("", {"correct": False, "in_sources": True}, "answering_miss", True),
        ("", {"correct": False, "declined": True, "in_sources": True}, "declined", True),
        ("", {"correct": None, "declined": True}, "declined", None),
        ("[decline]", {"correct": False, "declined": True}, "right", None),
        ("【拒答】", {"correct": True, "declined": False}, "wrong", None),
        ("41 km|[decline]", {"correct": True, "declined": False}, "right", None),
    ],
)
def test_the_judge_tells_right_declined_and_wrong_and_where_a_miss_lay(
    model, tavily, expected, verdict, outcome, reached_model
):
    model.reply = judging(json.dumps(verdict))
    [result] = Trial(bridge_questions(1, expected), judge="referee").finish().results
    assert (result.outcome, result.reached_model) == (outcome, reached_model)
    assert "41 km" in str(judged_material(model)[0]["sources"])


def test_what_to_fix_works_without_expected_answers(model, tavily):
    model.reply = judging('{"correct": false, "declined": true, "in_sources": false}')
    report = Trial(bridge_questions(10, ""), judge="referee").finish().report()
    assert "has 10 of the first kind and 0 of the second" in report
    assert "Start with the search" in report


def test_tickets_are_masked_and_another_systems_answers_are_judged_blind(model, tavily, env):
    env(FOOTNOTE_SITES="bridges.example,tolls.example", FOOTNOTE_NAME="Acme <Help>")
    rows = (
        "1,Bridge,How long is it? ann@example.net 13912345678,About 41 km [2].\n2,Toll,How much?,\n"
    )
    Path("t.csv").write_text(f"Ticket,Subject,Description,answer: Rival\n{rows}", "utf-8")
    model.reply = judging('{"correct": true}', "It is 41 km [1].")
    said = footnote("eval t.csv --question-column Description --out out")
    assert "masked: 2" in said and "Rival: 100.0% right" in said
    assert "Left out of the shares of “Rival”, with no answer or score: 1." in said
    assert "“Rival” could not be held to the trusted sites." in said
    stored = [path for path in Path().rglob("*") if path.is_file() and path.name != "t.csv"]
    everything = str([said, model.bodies, tavily.queries, *map(Path.read_bytes, stored)])
    assert "ann@" not in everything and "13912345678" not in everything
    [rival] = [each for each in judged_material(model) if each["answer"] == "About 41 km."]
    assert "41 km" in str(rival["other_sources"]) and "Rival" not in str(model.bodies)
    variants = json.loads(Path("out/summary.json").read_text("utf-8"))["variants"]
    assert [(v["name"], v["answers"]) for v in variants] == [("off", 2), ("fast", 2), ("Rival", 1)]
    assert variants[2]["cost_per_answer_usd"] is None
    report = Path("out/report.html").read_text("utf-8")
    assert "Trusted sites: bridges.example, tolls.example" in report
    assert "Acme &lt;Help&gt;" in report and "Footnote" not in report


def test_a_stored_set_with_personal_data_is_masked_before_it_is_searched(tavily):
    trial = Trial([Question(question="Bridge for 13912345678?", expected="41 km")]).finish()
    assert "13912345678" not in str(tavily.queries) + trial.report()


def test_a_run_does_not_go_on_with_other_trusted_sites(model, env):
    trial = Trial(bridge_questions(1), "off")
    env(FOOTNOTE_SITES="example.com")
    with pytest.raises(UsageError, match="trusted sites have changed"):
        trial.finish()


def test_the_report_counts_second_searches_and_failed_rewrites(model, tavily):
    def reply(body):
        is_first = "tools" in body and question_in(body).endswith("0?")
        return call_tools(("web_search", {"query": "more"})) if is_first else "41 km [1]."

    model.plan, model.reply = "No plan.", reply
    trial = Trial(bridge_questions(3)).finish()
    [fast] = json.loads(summary_json(trial.findings, "en"))["variants"]
    assert (fast["second_searches"], fast["failed_rewrites"], fast["failed"]) == (1, 3, 0)
    assert "1 made a second search, and 3 had a failed rewrite" in trial.report()
    assert "The rewrite failed for 3 of 3" in trial.report().partition('id="details"')[0]


def test_the_cap_on_cost_counts_a_model_of_unknown_price_and_shows_no_such_figure(model):
    trial = Trial(bridge_questions(10), "off", cap_usd=0.002).finish()  # each counts as $0.0006
    assert (trial.run.state, trial.run.done, trial.run.spent_usd) == ("capped", 3, 0)
    assert "cost: unknown" in trial.report()


def test_a_judge_that_cannot_take_the_sources_whole_gets_less_of_them(model, tavily):
    too_long = Response({"error": {"message": "context length exceeded"}}, 400)
    model.reply = ["41 km [1].", too_long, '{"correct": true}']
    assert Trial(bridge_questions(1, ""), judge="referee").finish().results[0].correct
    whole, shorter = (len("".join(each["sources"])) for each in judged_material(model))
    assert 0 < shorter < whole
