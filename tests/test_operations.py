import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from services.answering.run import get_answer
from services.common.threads.pools import BACKGROUND
from services.operations.alerts import Watcher, find_alerts, model_condition, search_condition
from services.operations.counting import count_question
from services.operations.figures import measure_pilot
from services.operations.metrics import metrics_text
from services.operations.searches import search_overview
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.setup.doctor import check_provider
from services.spending.budget import CapError
from tests.fakes.clock import wait_for_pools
from tests.fakes.providers import BRIDGE
from tests.fakes.retrieval import Service
from tests.fakes.server import HANG, Response, Server, wait_until

HEALTHY = [("primary", 0.5)] * 70 + [("cached", 0.001)] * 30


def add_searches(service, searches, ago_s=0):
    with service.db.transaction() as connection:
        connection.executemany(
            "INSERT INTO searches VALUES (NULL, ?, 'cli', '…', 'tavily', ?, 1, ?)",
            [(time.time() - ago_s, origin, seconds) for origin, seconds in searches],
        )


@pytest.mark.parametrize(
    ("searches", "alerts"),
    [
        (HEALTHY, set()),
        ([("unavailable", 8)] + [("fallback", 8)] * 4, set()),
        ([("unavailable", 8)] * 3, {"success"}),
        ([("primary", 2)] * 20 + [("cached", 0.001)] * 80, {"p50"}),
        (HEALTHY * 2 + [("primary", 5)] * 2, {"p99"}),
        (HEALTHY + [("stale", 0.5)] * 3, {"success"}),
        ([("primary", 0.5)] * 50, {"cache_hit"}),
        ([("fallback", 0.5)] * 5, {"fallbacks"}),
    ],
)
def test_each_alert_needs_its_cause_and_enough_samples(searches, alerts):
    service = Service()
    add_searches(service, [("fallback", 9)] * 200, ago_s=1000)
    add_searches(service, searches)
    assert service.alert_codes() == alerts


def test_the_quota_alert_compares_with_a_days_use(tavily):
    tavily.quota = 20
    service = Service()
    service.refresh_quotas()
    for query in "abcdef":
        service.ask(query)
    service.settle()
    assert service.alert_codes() == set()
    service.ask("g")
    service.settle()
    [alert] = find_alerts(service)
    assert alert.text == "Tavily has 13 searches left, and a day uses about 7."


def test_an_incident_is_announced_once(env, cleanup, caplog):
    hook = cleanup(Server({"/hook": Response({})}))
    env(FOOTNOTE_ALERT_WEBHOOK=f"{hook.url}/hook")
    runtime = Runtime(load_settings())
    watcher = Watcher()
    for incident in (1, 2):
        add_searches(runtime, [("fallback", 0.5)] * 5)
        watcher.look(runtime)
        watcher.look(runtime)
        assert len(hook.requests) == caplog.text.count("Alert: 5 searches") == incident
        runtime.db.query("DELETE FROM searches")
        watcher.look(runtime)
    assert hook.requests[0].json["code"] == "fallbacks"


def test_a_webhook_that_fails_is_logged_without_its_address(env, cleanup, caplog):
    env(FOOTNOTE_ALERT_WEBHOOK=f"{cleanup(Server()).url}/secret-path")
    runtime = Runtime(load_settings())
    add_searches(runtime, [("fallback", 0.5)] * 5)
    watching = BACKGROUND.submit((watcher := Watcher()).watch)
    wait_until(lambda: "did not take the alert" in caplog.text)
    watcher.stop.set()
    watching.result(20)
    assert "secret-path" not in caplog.text


def test_figures_spend_and_metrics(tavily, add_provider):
    add_provider("bocha")
    service = Service(retries=0)
    tavily.fault = [None, Response({}, 500), Response({}, 401)]
    for query in ("a private matter", "a private matter", "two", "three"):
        service.ask(query, "key:bot" if query == "two" else "visitor:0123456789abcdef")
    service.settle()
    report, spend = search_overview(service, 24), service.ledger.entries()
    assert report.total.origins == {"primary": 1, "cached": 1, "fallback": 2}
    assert (report.total.success, report.total.cache_hits, service.capped_searches()) == (
        1,
        0.25,
        3,
    )
    assert [(p.breaker, p.calls, p.figures.success) for p in report.providers] == [
        ("open", 3, 1 / 3),
        ("closed", 2, 1),
    ]
    assert {(e.caller[:7], e.name, e.cost_usd or None) for e in spend if e.calls} == {
        ("visitor", "tavily", 0.008),
        ("visitor", "bocha", None),
        ("key:bot", "bocha", None),
    }
    assert report.recent[-1]["query"] == "a p… (16)"

    text = metrics_text(service).decode()
    samples = {
        (sample.name.removeprefix("footnote_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["search_seconds_count", "bocha", "fallback"] == 2
    assert samples["provider_seconds_count", "key", "tavily"] == 1
    assert samples["fees_usd_total", "tavily", "visitors"] == 0.008
    assert samples["breaker_open", "tavily"] == 1
    assert "0123456789" not in text + str([tuple(row) for row in report.recent + spend])


def test_the_log_of_searches_is_bounded(tavily):
    service = Service()
    add_searches(service, [("cached", 0.001)] * 20_500)
    service.ask()
    service.settle()
    assert service.db.query("SELECT count(*) FROM searches")[0][0] == 20_000
    assert search_overview(service, 1).is_partial


def codes(runtime):
    return [alert.code for alert in find_alerts(runtime)]


def test_an_open_breaker_is_an_alert_at_any_volume(tavily):
    tavily.fault, runtime = Response({}, 401), Runtime(load_settings())
    get_answer("How long?", "box", runtime.context("cli"))
    assert codes(runtime) == ["breaker_tavily"]


def test_a_failing_model_is_an_alert_until_it_answers_again(model):
    model.reply, runtime = [Response({}, 401), "Fine."], Runtime(load_settings())
    get_answer("How long?", "off", runtime.context("cli"))
    assert codes(runtime) == ["model"]
    get_answer("How long?", "off", runtime.context("cli"))
    assert codes(runtime) == []


@pytest.mark.parametrize(
    ("usd", "alerts"), [(15.9, []), (16, ["usd_nearly_spent"]), (20, ["usd_spent"])]
)
def test_the_budget_is_an_alert_from_four_fifths_on(usd, alerts):
    runtime = Runtime(load_settings())
    runtime.context("cli").wallet.note("model", "m", usd)
    assert codes(runtime) == alerts


def test_the_budget_counts_as_spent_once_it_has_refused_a_call():
    wallet = (runtime := Runtime(load_settings())).context("cli").wallet
    wallet.note("model", "m", 19.99)
    with pytest.raises(CapError):
        wallet.pay("model", "m", 0.02)
    assert codes(runtime) == ["usd_spent"]


@pytest.mark.parametrize(
    ("fault", "cause"), [(Response("Down", 500), "has a fault"), (HANG, "did not answer in time")]
)
def test_a_provider_that_fails_in_a_quiet_pilot_is_named_with_its_cause(
    tavily, add_provider, fault, cause
):
    add_provider("serpapi").hits = lambda query: (
        wait_until(lambda: query in tavily.queries) and BRIDGE
    )
    tavily.fault, service = fault, Service(retries=0, slow_after_s=0.3 if fault is HANG else 60)
    for query in ("one", "two"):
        service.ask(query)
    service.settle()
    [alert] = find_alerts(service)
    assert (alert.code, cause in alert.text) == ("failing_tavily", True)
    assert "Tavily" in search_condition(service, [alert]).words.text
    tavily.fault = None
    check_provider(service, "tavily")
    service.settle()
    assert find_alerts(service) == []


def test_a_failed_rewrite_is_counted_and_troubles_the_models_condition(model, tavily):
    model.plan, runtime = "Sure!", Runtime(load_settings())
    answer = get_answer("And what does it cost?", "fast", runtime.context("cli"))
    count_question(runtime, "visitor:ann", answer, Policy())
    wait_for_pools("WRITES")
    total = measure_pilot(runtime).total
    assert (total.outcomes["unrewritten"], total.failures) == (1, 0)
    level, words = model_condition(runtime, [])
    assert (level, "the rewrite failed for 1 of 1" in words.text) == ("troubled", True)
