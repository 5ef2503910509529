import shutil

import pytest

from services.common.errors import FootnoteError, RateLimitError, UsageError
from services.common.redis_state import SharedState, connect
from services.common.state import State
from services.operations.figures import todays_allowances
from services.operations.searches import search_overview
from services.retrieval.providers import account
from services.retrieval.worker import check_redis, run_worker
from services.runtime import Runtime
from services.settings import load_settings
from services.spending.budget import CapError
from tests.conftest import require
from tests.fakes.clock import FakeClock
from tests.fakes.providers import BRIDGE, REFUSALS
from tests.fakes.retrieval import Redis, Service, at_once, start_worker
from tests.fakes.server import Response, free_port, wait_until


@pytest.fixture
def redis(env, cleanup):
    require(shutil.which("redis-server"), "redis-server on PATH")
    server = cleanup(Redis())
    env(REDIS_URL=server.url, FOOTNOTE_SEARCH_TIMEOUT_S=60, FOOTNOTE_ATTEMPT_TIMEOUT_S=60)
    return server


@pytest.fixture
def instances(tmp_path):
    """Two services as on two machines: they share nothing but Redis."""
    return lambda **changes: [Service(data_dir=tmp_path / name, **changes) for name in "ab"]


@pytest.mark.parametrize("shared", [False, True])
def test_state_behaves_alike_in_memory_and_in_redis(request, shared):
    state = (
        SharedState(request.getfixturevalue("redis") and load_settings().redis_url)
        if shared
        else State()
    )
    assert [state.put("k", "v", 60, if_new=True) for _ in range(2)] == [True, False]
    assert [state.count("n", 1, 60), state.count("n", -0.5, 60, at_least=7)] == [1, 6.5]
    state.delete("n")
    assert (state.get("k"), state.get("n")) == ("v", None)
    turns = [state.book("w", 2, 1000, max_wait_s=5000, max_waiting=3) for _ in range(6)]
    assert [booked for booked, _ in turns] == [True] * 5 + [False]
    assert [round(wait_s, -3) for _, wait_s in turns] == [0, 0, 1000, 1000, 2000, 2000]
    assert not state.book("w", 2, 1000, max_wait_s=1500, max_waiting=9)[0]
    assert state.book("brief", 1, 0.05)[0]
    wait_until(lambda: state.book("brief", 1, 0.05)[0])
    assert not getattr(state, "fault", None)


def test_instances_share_calls_cache_limits_breakers_and_the_cap(redis, tavily, instances):
    one, two = instances(user_questions_per_minute=1, daily_paid_searches=2)
    tavily.delay_s = 0.2
    records = at_once(lambda service: service.ask("same"), [one, two] * 10)
    assert sorted(record.origin for record in records) == ["cached"] * 19 + ["primary"]
    tavily.delay_s = 0

    one.admit("visitor:ann")
    with pytest.raises(RateLimitError):
        two.admit("visitor:ann")

    tavily.fault = [REFUSALS["tavily"]["key"]]
    one.ask("opens the breaker")
    assert "TAVILY_API_KEY" in two.ask("is not sent").notices[0].text
    one, two = instances(tavily_api_key="a-new-key", daily_paid_searches=2)
    assert one.ask("second paid").origin == "primary"
    assert "FOOTNOTE_DAILY_PAID_SEARCHES" in two.ask("third paid").notices[0].text
    assert tavily.queries == ["same", "opens the breaker", "second paid"]
    with connect(one.settings.redis_url) as client:
        assert not [key for key in client.scan_iter() if "ann" in key or client.ttl(key) == -1]


def test_searches_run_on_a_worker_and_outlive_it_and_redis(redis, tavily, env, cleanup):
    env(TAVILY_PROJECT="worker")  # the client sends this, which shows who made a call
    worker = cleanup(start_worker())
    env(TAVILY_PROJECT="instance")
    service = Service(clock := FakeClock())  # so it waits for the worker however long that takes

    def ask(query):
        assert service.ask(query).origin == "primary"
        return tavily.requests[-1].headers["X-Project-ID"]

    wait_until(lambda: not service.alert_codes(), 60)
    assert ask("private one") == "worker"
    tavily.fault = [Response({"error": tavily.key}, 400)]
    assert "refused this query" in service.ask("private").notices[0].text

    def kill_the_worker_in_mid_call(_):
        if tavily.requests[-1].headers["X-Project-ID"] == "worker":
            worker.kill()
            tavily.hits = BRIDGE
        return BRIDGE

    tavily.hits = kill_the_worker_in_mid_call
    assert ask("private two") == "instance"
    assert tavily.queries[-1] == tavily.queries[-2]
    assert service.capped_searches() == len(tavily.queries) - 1  # all but the refused query
    wait_until(lambda: service.alert_codes() == {"workers"})
    assert "private" not in worker.log
    assert tavily.key not in worker.log

    service.refresh_quotas()
    assert search_overview(service, 1).providers[0].quota_left == tavily.quota
    redis.kill()
    assert ask("without Redis") == "instance"
    assert service.ask("without Redis").origin == "cached"
    assert service.alert_codes() == {"redis"}
    assert search_overview(service, 1).providers[0].quota_left is None
    redis.start()
    clock.advance(3)
    assert service.alert_codes() == {"workers"}


def test_a_job_that_no_worker_takes_runs_locally(redis, tavily):
    service = Service()
    SharedState(service.settings.redis_url).put(
        f"alive:{account('tavily', service.settings)}", 1, 60
    )
    assert service.ask().origin == "primary"
    assert len(tavily.queries) == 1


def test_a_missing_or_wrong_redis_is_explained_and_stops_no_search(tavily, env):
    with pytest.raises(UsageError, match="REDIS_URL"):
        run_worker(load_settings())
    for url in ("localhost", f"redis://:hunter22@127.0.0.1:{free_port()}", "redis://127.0.0.1:x"):
        env(REDIS_URL=url)
        with pytest.raises(FootnoteError, match="REDIS_URL") as caught:
            check_redis(load_settings())
        assert "hunter22" not in caught.value.text
        service = Service()
        assert (service.ask(url).origin, service.alert_codes()) == ("primary", {"redis"})


def test_machines_that_share_redis_keep_one_budget(redis, tmp_path):
    settings = [load_settings().model_copy(update={"data_dir": tmp_path / name}) for name in "ab"]
    one, two = (Runtime(each).context("cli").wallet for each in settings)
    one.pay("model", "m", 1).settle(12)
    two.pay("model", "m", 1).settle(7.5)
    with pytest.raises(CapError):
        one.pay("model", "m", 1)
    assert todays_allowances(two)[0].used == 19.5
