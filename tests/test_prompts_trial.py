import threading
from itertools import count

import pytest

from services.chat.trials import fill_in, start_trial, trial_mode
from services.prompts import DEFAULTS, VARIABLE
from services.prompts.store import draft
from services.runtime import Runtime
from services.settings import load_settings
from tests.fakes.model import Say, call_tools, plan
from tests.fakes.providers import BRIDGE
from tests.fakes.server import Response, wait_until

QUESTION = "How long is the Strait Bridge?"
MARK = "Talk like a pirate."


def context():
    return Runtime(load_settings()).context("visitor:editor")


def edited(name):
    return draft(name, f"{DEFAULTS[name].text}\n{MARK}")


def run_trial(name):
    variants = start_trial(edited(name), QUESTION, trial_mode(name), context())
    assert all(variant.done.wait(30) for variant in variants)
    return [variant.answer for variant in variants]


@pytest.fixture
def pirate(model):
    model.reply = lambda body: "Arr, 41 km [1]." if MARK in str(body) else "It is 41 km [1]."
    return model


def test_both_variants_get_one_plan_one_search_and_one_reading(pirate, tavily, site, env):
    env(FOOTNOTE_FRESH_TTL=0, FOOTNOTE_MODEL_PRICES="writer:1/1")
    turn = count()
    site.routes["/p"] = lambda _: Response(
        f"<p>{f'The Strait Bridge is {next(turn)} km long. ' * 20}</p>"
    )
    tavily.hits = [{"title": "Bridge", "url": f"{site.url}/p", "snippet": "About the bridge."}]
    pirate.plan = lambda _: plan(f"Strait Bridge length {next(turn)}")
    live, drafted = run_trial("answer")
    assert (live.answer, drafted.answer) == ("It is 41 km [1].", "Arr, 41 km [1].")
    assert live.sources == drafted.sources and "km long" in live.sources[0].content
    assert (len(pirate.plans), len(tavily.queries)) == (1, 1)
    assert live.usage == drafted.usage and live.usage.cost_usd == pytest.approx(0.008 + 240e-6)
    assert [variant.prompt_versions["answer"] for variant in (live, drafted)] == [
        "default",
        "draft",
    ]
    assert context().prompts == DEFAULTS


def test_a_planner_draft_shows_its_own_queries(pirate, tavily):
    pirate.plan = lambda body: plan("pirate bridge" if MARK in str(body) else "bridge")
    assert [variant.searches[0].query for variant in run_trial("plan")] == [
        "bridge",
        "pirate bridge",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "answer_without_search",
        "nothing_found",
        "search_unavailable",
        "stale_results",
        "agent",
        "tool_web_search",
    ],
)
def test_a_trial_brings_about_the_case_that_its_prompt_is_for(pirate, tavily, name):
    live, drafted = run_trial(name)
    assert drafted.prompt_versions[name] == "draft"
    assert (live.answer[:3], drafted.answer[:3]) == ("It ", "Arr")
    assert all(search.drill for search in drafted.searches)


@pytest.mark.parametrize("name", ["research_plan", "research_notes", "research_report", "verify"])
def test_research_prompts_are_tried_on_one_search(pirate, tavily, name):
    live, drafted = run_trial(name)
    assert (live.prompt_versions[name], drafted.prompt_versions[name]) == ("default", "draft")
    assert live.sources[0].content == drafted.sources[0].content
    assert len(tavily.queries) == 1


def test_both_agents_get_the_results_of_one_search(model, tavily, env):
    env(FOOTNOTE_FRESH_TTL=0)
    search = call_tools(("web_search", {"query": "bridge length"}))
    has_results = threading.Event()

    def reply(body):
        if body["messages"][-1]["role"] == "tool":
            has_results.set()
            return "41 km [1]."
        assert MARK not in str(body) or has_results.wait(20)  # the draft searches afterwards
        return search

    model.reply = reply
    live, drafted = run_trial("agent")
    assert live.sources and live.sources == drafted.sources
    assert len(tavily.queries) == 1


def test_a_shared_call_that_fails_is_reported_on_both_variants(model, tavily):
    model.reply = Response({"error": {"message": "bad api key"}}, 401)
    assert [variant.notices[-1].code for variant in run_trial("plan")] == ["model_key"] * 2


def test_stop_ends_both_variants(model, tavily):
    model.reply = Say(["It is long.\n", gate := threading.Event()])
    variants = start_trial(edited("plan"), QUESTION, "fast", context())
    wait_until(lambda: all(variant.answer.answer for variant in variants))
    variants[0].stop()
    assert all(variant.done.wait(20) and variant.answer.status == "stopped" for variant in variants)
    gate.set()


def test_without_a_model_the_prompt_is_filled_in_with_the_sources(tavily):
    live, drafted = fill_in(edited("answer"), QUESTION, context())
    assert drafted[0]["content"] == f"{live[0]['content']}\n{MARK}"
    assert live[1] == drafted[1] and "41 km" in live[1]["content"]


def test_every_prompt_can_be_shown_with_all_its_variables_filled():
    ctx = context()
    for name in DEFAULTS:
        text = fill_in(edited(name), "", ctx)[1][0]["content"]
        assert text.endswith(MARK) and not VARIABLE.search(text), name


def test_a_second_search_is_real_although_the_first_is_held(model, tavily):
    tavily.hits = lambda query: BRIDGE[1:] if "toll" in query else BRIDGE[:1]
    searching = call_tools(("web_search", {"query": "bridge toll"}))
    model.reply = lambda body: searching if "tools" in body and MARK in str(body) else "So [1]."
    live, drafted = run_trial("answer")
    assert [len(answer.sources) for answer in (live, drafted)] == [1, 2]
    assert [answer.usage.searches for answer in (live, drafted)] == [1, 2]
