"""One ledger, and the day's limits that read it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from services.answering.run import get_answer
from services.common.threads.pools import BACKGROUND
from services.common.threads.stopping import Stop
from services.llm.endpoints import PRESETS, Preset
from services.operations.alerts import Watcher, find_alerts
from services.operations.metrics import metrics_text
from services.operations.searches import search_overview
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.spending.budget import CapError
from services.spending.ledger import add_up
from services.storage import MIGRATIONS
from services.validation.prices import ask_for_price
from tests.fakes.clock import FakeClock
from tests.fakes.model import Say
from tests.fakes.providers import BRIDGE
from tests.fakes.retrieval import Service, at_once
from tests.fakes.server import HANG, Response, wait_until


@pytest.fixture
def priced(model, env):
    """Each call then costs 1.2 cents: 100 tokens in, and 20 out."""
    env(FOOTNOTE_MODEL_PRICES="writer:100/100")
    return model


def answer(runtime, caller="visitor:ann", mode="off", policy=None):
    return get_answer("How long is the Strait Bridge?", mode, runtime.context(caller, policy))


def spent(runtime):
    return add_up(Runtime(runtime.settings).ledger.entries())


def test_the_ledger_agrees_with_the_answers_even_beside_a_provider_that_hangs(
    priced, tavily, add_provider, env
):
    add_provider("serpapi").hits = lambda _: wait_until(lambda: tavily.queries) and BRIDGE
    env(FOOTNOTE_SLOW_AFTER_S=0.01, FOOTNOTE_SEARCH_TIMEOUT_S=60)
    tavily.fault, runtime = HANG, Runtime(load_settings())
    cost_usd = answer(runtime, mode="fast").usage.cost_usd
    assert cost_usd == pytest.approx(2 * 0.012 + 0.008 + 0.015)
    assert spent(runtime).cost_usd == pytest.approx(cost_usd)


def test_the_metrics_report_the_ledger(priced):
    answer(Runtime(load_settings()))
    metrics = metrics_text(Runtime(load_settings())).decode()
    assert 'footnote_model_cost_usd_total{caller="visitors",model="writer"} 0.012' in metrics


def test_a_refused_call_is_not_counted(priced):
    priced.reply = Response({}, 401)
    answer(runtime := Runtime(load_settings()))
    assert spent(runtime) == (0, 0, 0, 0, 0)


def test_a_call_without_usage_counts_with_its_estimate(priced):
    priced.reply = Say(["abc" * 3000], usage=None)
    answer(runtime := Runtime(load_settings()))
    assert (spent(runtime).unpriced_calls, spent(runtime).cost_usd) == (1, 0)
    assert spent(runtime).counted_usd == pytest.approx(0.3, rel=0.1)  # 3,000 tokens, and a prompt


@pytest.mark.parametrize("caller", ["visitor:ann", "key:bot", "cli"])
@pytest.mark.parametrize("mode", ["off", "box", "fast", "agent", "research"])
def test_a_spent_budget_stops_every_paid_call(priced, tavily, env, caller, mode):
    env(FOOTNOTE_DAILY_BUDGET=0)
    told = " ".join(
        notice.text for notice in answer(Runtime(load_settings()), caller, mode).notices
    )
    assert (priced.requests, tavily.queries) == ([], [])
    assert "Today's budget is used up. The limit lifts at midnight UTC" in told


def test_the_budget_is_never_passed(priced, env):
    env(FOOTNOTE_DAILY_BUDGET=1)
    priced.reply = Say(
        ["As long as may be."], usage={"prompt_tokens": 100, "completion_tokens": 4000}
    )
    runtime = Runtime(load_settings())
    statuses = [answer(runtime, "cli").status for _ in range(4)]
    assert statuses == ["complete"] * 2 + ["failed"] * 2
    assert spent(runtime).cost_usd == pytest.approx(0.82)


def test_the_ceiling_holds_in_a_burst_where_prices_are_unknown(model, env):
    env(FOOTNOTE_DAILY_MODEL_CALLS=3)
    runtime = Runtime(load_settings())
    at_once(lambda n: answer(runtime, f"visitor:{n}"), range(12))
    assert len(model.requests) == 3


@pytest.mark.parametrize("is_locked", [False, True])
def test_processes_that_share_a_data_folder_keep_one_cap(env, cleanup, is_locked):
    env(FOOTNOTE_DAILY_MODEL_CALLS=150)
    if is_locked:
        (db := Runtime(load_settings()).db).query("SELECT 1")
        cleanup(closing(sqlite3.connect(db.path))).execute("BEGIN EXCLUSIVE")
    script = """
import contextlib
from services.common.state import State
from services.settings import load_settings
from services.spending.budget import CapError, Wallet
from services.spending.ledger import Ledger
from services.storage import Database
wallet = Wallet(Ledger(Database(load_settings().data_dir)), State(), load_settings(), "cli")
with contextlib.suppress(CapError):
    while wallet.pay("model", "m", None):
        print(end=".")
"""
    processes = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(3)
    ]
    assert sum(len(process.communicate()[0]) for process in processes) == 150


def test_one_person_cannot_use_up_the_others_share(model, env):
    env(FOOTNOTE_DAILY_MODEL_CALLS=4, FOOTNOTE_PERSON_SHARE=0.5)
    runtime = Runtime(load_settings())
    answers = [answer(runtime, f"visitor:{name}") for name in ("ann", "ann", "ann", "bob")]
    assert [each.status for each in answers] == ["complete", "complete", "failed", "complete"]
    assert answers[2].notices[-1].text.startswith("You have used your share for today.")


def test_a_visitor_is_not_told_to_change_a_variable(model, env):
    env(FOOTNOTE_DAILY_MODEL_CALLS=0)
    runtime = Runtime(load_settings())
    assert "FOOTNOTE_" not in answer(runtime).notices[-1].text
    assert "FOOTNOTE_DAILY_MODEL_CALLS" in answer(runtime, "cli").notices[-1].text


def test_a_validation_run_is_entered_but_has_its_own_caps(model, env):
    env(FOOTNOTE_DAILY_MODEL_CALLS=1)
    runtime = Runtime(load_settings())
    for _ in range(2):
        answer(runtime, "validation", policy=Policy(is_measurement=True))
    assert answer(runtime).status == "complete"
    assert spent(runtime).model_calls == 3


def test_the_rate_limit_counts_questions_that_do_not_search(model, env):
    env(FOOTNOTE_USER_QUESTIONS_PER_MINUTE=1)
    runtime = Runtime(load_settings())
    _, second = answer(runtime), answer(runtime)
    assert (second.notices[-1].code, len(model.requests)) == ("rate_limited", 1)


def test_every_model_call_has_a_token_cap(model, tavily):
    for mode in ("off", "fast", "agent", "research"):
        answer(Runtime(load_settings()), mode=mode)
    assert [body for body in model.bodies if not body.get("max_tokens")] == []


def test_spending_under_a_lock_is_capped_and_stored_afterwards(env):
    env(FOOTNOTE_DAILY_MODEL_CALLS=2)
    runtime = Runtime(load_settings())
    wallet = runtime.context("cli").wallet
    lock = sqlite3.connect(runtime.db.path)
    lock.execute("BEGIN EXCLUSIVE")
    for _ in range(2):
        wallet.pay("model", "m", None).settle(0.5)
    with pytest.raises(CapError):
        wallet.pay("model", "m", None)
    lock.close()
    Watcher().look(runtime)
    assert spent(runtime) == (2, 0, 0, 1, 1)


def break_database(path, how):
    if how == "damaged":
        path.write_bytes(b"not a database" * 100)
        return
    with sqlite3.connect(path) as db:
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    db.close()


@pytest.mark.parametrize("how", ["damaged", "newer"])
def test_with_an_unusable_database_nothing_is_spent_and_the_file_stays(model, tavily, how):
    runtime = Runtime(load_settings())
    runtime.db.path.parent.mkdir()
    break_database(runtime.db.path, how)
    before = runtime.db.path.read_bytes()
    given = answer(runtime, mode="fast")
    assert (model.requests, tavily.queries) == ([], [])
    assert how in given.notices[0].text
    assert how in runtime.db.find_fault().text
    assert runtime.db.path.read_bytes() == before


def test_a_damaged_table_is_found_and_then_nothing_more_is_written(model):
    runtime = Runtime(load_settings())
    [[page]] = runtime.db.query("SELECT rootpage FROM sqlite_master WHERE name = 'turns'")
    runtime.db.close()
    with runtime.db.path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "damaged" in runtime.db.find_fault(thorough=True).text
    assert (answer(runtime).status, model.requests) == ("failed", [])


def test_what_is_only_set_aside_makes_a_call_wait_and_raises_no_alert():
    wallet = (runtime := Runtime(load_settings())).context("cli").wallet
    under_way, stop = wallet.pay("model", "m", 17), Stop(clock=(clock := FakeClock()))
    waiting = BACKGROUND.submit(wallet.pay, "model", "m", 15, stop)
    wait_until(lambda: clock.alarms)
    assert find_alerts(runtime) == []
    under_way.settle(1)
    clock.advance(1)
    waiting.result(20).settle(2)
    assert spent(runtime).cost_usd == 3


def test_a_burst_waits_its_turn_within_a_small_budget(priced, env):
    env(FOOTNOTE_DAILY_BUDGET=1)  # each call sets about $0.40 aside
    runtime = Runtime(load_settings())
    answers = at_once(lambda n: answer(runtime, f"visitor:{n}"), range(8))
    assert {each.status for each in answers} == {"complete"}


def test_a_budget_that_has_refused_a_call_is_still_used_up_after_a_restart(env):
    wallet = Runtime(load_settings()).context("cli").wallet
    wallet.note("model", "m", 19.9)
    with pytest.raises(CapError):
        wallet.pay("model", "m", 0.2)
    assert [alert.code for alert in find_alerts(Runtime(load_settings()))] == ["usd_spent"]
    env(FOOTNOTE_DAILY_BUDGET=40)
    assert find_alerts(Runtime(load_settings())) == []


@pytest.mark.parametrize(("kind", "counted_usd"), [("unknown", 18), ("Ollama", 0), ("free", 0)])
def test_the_budget_counts_a_model_without_a_known_price(
    model, env, monkeypatch, kind, counted_usd
):
    model.reply = Say(["Hello."], usage={"prompt_tokens": 10**6, "completion_tokens": 10**6})
    if kind == "Ollama":
        monkeypatch.setitem(PRESETS, "Ollama", Preset(model.base_url, "qwen3:8b", {}))
    env(FOOTNOTE_MODEL_PRICES="writer:0/0" if kind == "free" else "")
    cost_usd = answer(runtime := Runtime(load_settings())).usage.cost_usd
    assert (cost_usd, spent(runtime).counted_usd) == (None if counted_usd else 0, counted_usd)
    assert bool(ask_for_price(runtime.settings, "writer")) == bool(counted_usd)


def test_the_budget_stops_a_provider_without_a_known_price(add_provider, env):
    bocha = add_provider("bocha")
    env(FOOTNOTE_PROVIDERS="bocha", FOOTNOTE_DAILY_BUDGET=0.04)
    runtime = Runtime(load_settings())
    answers = [get_answer(f"Bridge {n}?", "box", runtime.context("test")) for n in range(3)]
    assert (len(bocha.queries), answers[0].usage.cost_usd) == (2, None)
    assert spent(runtime).counted_usd == pytest.approx(0.03)


def test_a_search_that_the_cap_refuses_says_when_to_ask_again_and_is_no_outage(tavily):
    service = Service(daily_paid_searches=0)
    record = service.ask()
    service.settle()
    assert (record.notices[0].code, 0 < record.retry_after_s <= 86400) == ("cap", True)
    assert search_overview(service, 1).total.origins == {}


def test_a_counter_does_not_fall_when_a_call_is_taken_out_again():
    runtime = Runtime(load_settings())
    payment = runtime.context("cli").wallet.pay("model", "m", None)
    metrics_text(runtime)
    payment.cancel()
    assert b'footnote_model_calls_total{caller="cli",model="m"} 1.0' in metrics_text(runtime)
