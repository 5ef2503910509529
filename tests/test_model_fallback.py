"""Several endpoints, and the fallback beside a model that fails or stays silent."""

import builtins
import threading

import pytest

from services.answering.labels import answer_labels
from services.answering.run import get_answer
from services.common.errors import UsageError
from services.common.threads.pools import BACKGROUND
from services.llm.attempt import model_breaker
from services.llm.endpoints import PRESETS, Preset
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.setup.variants import known_models
from tests.fakes.clock import FakeClock, wait_for_pools
from tests.fakes.model import FakeModel, Say
from tests.fakes.server import HANG, Response, wait_until
from tests.test_context_size import ENGLISH, long_pages

DOWN = Response({"error": {"message": "down"}}, 503)


@pytest.fixture
def second(env, cleanup):
    fake = cleanup(FakeModel())
    fake.reply = "From the second."
    env(FOOTNOTE_ENDPOINT_SECOND_URL=fake.base_url, FOOTNOTE_ENDPOINT_SECOND_KEY="second-key")
    return fake


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def runtime(model, second, env, clock):
    env(FOOTNOTE_FALLBACK_MODEL="spare@second")
    return Runtime(load_settings(), clock=clock)


def start(runtime, mode="off", policy=None):
    return BACKGROUND.submit(get_answer, "How long?", mode, runtime.context("cli", policy))


def pass_time(clock, seconds):
    """Move on to a moment that something is waiting for."""
    moment = clock.monotonic() + seconds
    wait_until(lambda: moment in clock.alarms)
    clock.advance(seconds)


def test_a_named_endpoint_gets_its_own_key_and_the_bare_model_name(ask, model, second, env):
    env(FOOTNOTE_MODEL="other@Second")
    assert ask(mode="off").model == "other@second"
    [request] = second.requests
    assert (request.json["model"], request.headers["Authorization"]) == (
        "other",
        "Bearer second-key",
    )
    assert model.requests == []


def test_an_at_sign_in_a_models_own_name_picks_no_endpoint(ask, model, second, env):
    env(FOOTNOTE_MODEL="@cf/meta/llama@2024")
    ask(mode="off")
    assert model.bodies[0]["model"] == "@cf/meta/llama@2024"


def test_without_a_main_endpoint_a_bare_name_is_sent_nowhere(ask, second, env):
    env(FOOTNOTE_MODEL="other@second")
    assert "has no endpoint" in ask(mode="off", model="bare").notices[-1].text


def test_a_named_endpoints_refusal_names_its_own_variable(ask, second, env):
    env(FOOTNOTE_MODEL="other@second")
    second.reply = Response({"error": {"message": "Bad second-key"}}, 401)
    assert ask(mode="off").notices[-1].text.endswith("Check FOOTNOTE_ENDPOINT_SECOND_KEY.")


def test_a_key_without_its_address_is_named(env):
    env(FOOTNOTE_ENDPOINT_SECOND_KEY="second-key")
    with pytest.raises(UsageError, match="FOOTNOTE_ENDPOINT_SECOND_URL"):
        load_settings()


def test_the_models_on_offer_come_from_the_settings(runtime):
    assert known_models(runtime.settings) == ["writer", "spare@second"]


@pytest.mark.parametrize("fault", [DOWN, Response({}, 401), Response("<html>Sign in</html>")])
def test_the_fallback_answers_for_a_failing_model_and_is_labelled(runtime, model, fault):
    model.reply = fault
    answer = start(runtime).result(20)
    assert (answer.answer, answer.status) == ("From the second.", "complete")
    assert [notice.code for notice in answer.notices] == ["model_fallback"]
    labels = [label.words.text for label in answer_labels(answer, runtime.settings)]
    assert "spare@second · fallback" in labels


def test_only_the_first_answer_waits_for_a_model_that_hangs(runtime, model, clock, tavily):
    model.plan = model.reply = HANG
    first = start(runtime, "fast")
    wait_until(lambda: model.requests)
    pass_time(clock, 4)
    assert first.result(20).model == "spare@second"
    assert start(runtime, "fast").result(20).model == "spare@second"
    assert len(model.requests) == 1


def test_loading_the_client_library_is_not_the_models_silence(runtime, model, clock, monkeypatch):
    load, delays_s = builtins.__import__, [10]

    def load_slowly(name, *arguments, **options):
        if name == "openai" and delays_s:
            clock.advance(delays_s.pop())
        return load(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", load_slowly)
    answer = start(runtime).result(20)
    assert (delays_s, [call.model for call in answer.calls]) == ([], [runtime.settings.model])


def test_nobody_waits_for_the_probe_of_a_model_that_still_hangs(runtime, model, clock):
    model.reply = [Response({}, 401), HANG]
    start(runtime).result(20)
    clock.advance(61)
    assert start(runtime).result(20).model == "spare@second"


def test_a_model_that_is_back_answers_again(runtime, model, second, clock):
    model.reply, second.reply = [Response({}, 401), "From the first."], ["From the second.", HANG]
    start(runtime).result(20)
    clock.advance(61)
    assert [start(runtime).result(20).answer for _ in range(2)] == ["From the first."] * 2


def test_a_model_that_shows_its_thinking_is_waited_for(runtime, model, second, clock):
    thought = threading.Event()
    model.reply = Say([{"reasoning_content": "Hm."}, thought, "From the first."])
    ctx = runtime.context("cli")
    answer = BACKGROUND.submit(get_answer, "How long?", "off", ctx)
    wait_until(lambda: model.requests and not clock.alarms)
    clock.advance(50)
    thought.set()
    assert (answer.result(20).answer, second.requests) == ("From the first.", [])


def test_a_model_that_proves_only_slow_is_given_longer_from_then_on(runtime, model, clock):
    ready = threading.Event()
    model.reply = lambda _: ready.wait(20) and "From the first."
    first = start(runtime)
    pass_time(clock, 4)
    first.result(20)
    clock.advance(6)
    ready.set()
    wait_for_pools("TASKS")

    ready.clear()
    later = start(runtime)
    wait_until(lambda: 10 + 20 in clock.alarms)
    clock.advance(12)
    ready.set()
    assert later.result(20).answer == "From the first."


def test_when_both_fail_the_first_models_cause_is_told(runtime, model, second):
    model.reply, second.reply = Response({}, 401), Response({}, 402)
    assert start(runtime).result(20).notices[-1].code == "model_key"


def test_the_fallback_answers_for_a_model_that_breaks_off_while_thinking(runtime, model):
    model.reply = Say([{"reasoning_content": "Hm."}], finish_reason=None)
    answer = start(runtime).result(20)
    assert (answer.answer, answer.model) == ("From the second.", "spare@second")


@pytest.mark.parametrize("fault", [DOWN, Response({}, 401)])
def test_a_fallback_with_a_narrow_window_is_given_less(
    model, second, tavily, env, monkeypatch, ask, fault
):
    monkeypatch.setitem(PRESETS, "Ollama", Preset(second.base_url, "qwen3:8b", {}))
    env(FOOTNOTE_FALLBACK_MODEL="spare@second")
    tavily.hits, model.reply = long_pages(ENGLISH), fault
    answer = ask()
    assert (answer.answer, answer.status) == ("From the second.", "complete")
    assert all(s.content in second.writes[-1]["messages"][-1]["content"] for s in answer.sources)


def test_a_spent_budget_is_not_blamed_on_the_model_that_failed_earlier(runtime, model, env):
    model.reply = Response({}, 401)
    start(runtime).result(20)
    env(FOOTNOTE_DAILY_MODEL_CALLS=0)
    assert start(Runtime(load_settings(), runtime)).result(20).notices[-1].code == "cap"


def test_a_probe_that_was_stopped_leaves_the_next_answer_to_probe(runtime, model, second, clock):
    model.reply, second.reply = [Response({}, 401), HANG, "Back."], ["From the second.", HANG]
    start(runtime).result(20)
    clock.advance(61)
    ctx = runtime.context("cli")
    BACKGROUND.submit(get_answer, "How long?", "off", ctx)
    wait_until(lambda: len(model.requests) == len(second.requests) == 2)
    ctx.stop.set()
    probe = f"probe:{model_breaker('writer', runtime.settings, runtime.state).name}"
    wait_until(lambda: not runtime.state.get(probe))
    assert start(runtime).result(20).answer == "Back."


def test_a_validation_run_is_never_answered_by_the_fallback(runtime, model, second):
    model.reply = Response({}, 401)
    answer = start(runtime, policy=Policy(is_measurement=True)).result(20)
    assert (answer.status, second.requests) == ("failed", [])


def test_without_a_fallback_a_hanging_planner_holds_the_search_up_once(model, tavily, clock):
    model.plan = HANG
    runtime = Runtime(load_settings(), clock=clock)
    first = start(runtime, "fast")
    pass_time(clock, 4)
    assert first.result(20).status == "complete"
    assert tavily.queries == ["How long?"]


def test_the_fallback_answers_for_a_model_that_only_thinks(runtime, model):
    model.reply = Say([{"reasoning_content": "Hm."}])
    assert start(runtime).result(20).answer == "From the second."


def test_once_both_models_are_known_to_be_down_a_question_waits_for_seconds(
    runtime, model, second, clock
):
    model.reply = second.reply = HANG
    first = start(runtime)
    pass_time(clock, 4)
    wait_until(lambda: second.requests and 64 in clock.alarms)
    clock.advance(60)
    assert first.result(20).status == "failed"
    name = model_breaker("spare@second", runtime.settings, runtime.state).name
    wait_until(lambda: runtime.state.get(f"down:{name}"))
    later = start(runtime)
    wait_until(lambda: len(second.requests) == 2)
    pass_time(clock, 4)
    assert later.result(20).notices[-1].code == "model_timeout"
    second.reply = "Back."
    assert start(runtime).result(20).answer == "Back."
