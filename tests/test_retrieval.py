"""Failover, retries, breakers, limits and drills."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from services.common.errors import RateLimitError
from services.common.threads.pools import BACKGROUND
from services.common.threads.stopping import Stop
from services.operations.searches import search_overview
from services.retrieval.attempt import ProviderAttempt
from services.retrieval.providers import account, default_rate
from services.runtime import Policy
from services.settings import Settings
from tests.fakes.clock import FakeClock
from tests.fakes.providers import BRIDGE, REFUSALS
from tests.fakes.retrieval import Service, at_once
from tests.fakes.server import HANG, RESET, Response, wait_until

DOWN = Response("Internal error", 500)


@pytest.fixture(autouse=True)
def long_timeouts(env):
    """Nothing counts as slow unless a test says so, however busy the machine is."""
    env(FOOTNOTE_SLOW_AFTER_S=60, FOOTNOTE_ATTEMPT_TIMEOUT_S=60, FOOTNOTE_SEARCH_TIMEOUT_S=60)


@pytest.fixture
def serpapi(tavily, add_provider):
    return add_provider("serpapi")


def breaker(service):
    return search_overview(service, 1).providers[0].breaker


def hold(fake):
    """Make the provider keep its replies back until the event is set."""
    release = threading.Event()
    fake.hits = lambda _: release.wait(60) and BRIDGE
    return release


@pytest.mark.parametrize(
    ("fault", "attempts", "cause"),
    [
        (DOWN, 3, "Tavily has a fault"),
        (RESET, 3, "could not be reached"),
        (REFUSALS["tavily"]["rate"], 3, "limiting the rate"),
        (REFUSALS["tavily"]["key"], 1, "TAVILY_API_KEY"),
        (REFUSALS["tavily"]["quota"], 1, "no quota left"),
        (REFUSALS["tavily"]["query"], 1, "refused this query"),
        (Response("<html>Sign in</html>"), 1, "TAVILY_BASE_URL"),
    ],
)
def test_only_passing_faults_are_retried_before_the_fallback(
    tavily, serpapi, fault, attempts, cause
):
    tavily.fault = fault
    record = Service().ask()
    assert (record.origin, record.provider, len(tavily.queries)) == (
        "fallback",
        "serpapi",
        attempts,
    )
    assert {(source.origin, source.provider) for source in record.results} == {
        ("fallback", "serpapi")
    }
    assert (record.paid_calls, record.cost_usd) == (1, 0.015)
    assert [(notice.code, cause in notice.text) for notice in record.notices] == [
        ("fallback", True)
    ]


def test_retry_after_is_honoured_and_the_first_results_are_kept(tavily):
    tavily.fault = [None, *[Response({}, 429, {"Retry-After": 1})] * 2]
    records = at_once(Service().ask, ["one", "two", "three"])
    assert [(record.origin, len(record.results)) for record in records] == [("primary", 2)] * 3
    for query in set(tavily.queries):
        times = [request.at for request in tavily.requests if request.json["query"] == query]
        assert times[1:] == [] or times[1] - times[0] >= 0.95
    assert len(tavily.queries) == 5


def test_a_long_retry_after_sends_every_search_to_the_fallback(tavily, serpapi):
    tavily.fault = Response({}, 429, {"Retry-After": 600})
    service = Service()
    assert [service.ask(query).origin for query in ("one", "two")] == ["fallback"] * 2
    assert tavily.queries == ["one"]


def test_bad_keys_are_named_and_not_tried_again(tavily, serpapi):
    tavily.fault = serpapi.fault = Response({}, 401)
    service = Service()
    for query in ("one", "two"):
        record = service.ask(query)
        assert (record.origin, record.retry_after_s, record.paid_calls) == ("unavailable", None, 0)
        for text in (record.notices[0].text, record.notices[0].text_zh):
            assert "TAVILY_API_KEY" in text
            assert "SERPAPI_API_KEY" in text
    assert tavily.queries == serpapi.queries == ["one"]


def test_the_next_provider_starts_beside_a_slow_one_which_then_has_failed(tavily, serpapi):
    release = hold(tavily)
    service = Service(clock := FakeClock(), slow_after_s=3, breaker_failures=1)
    search = BACKGROUND.submit(service.ask)
    wait_until(lambda: tavily.queries and 3 in clock.alarms)
    clock.advance(3)
    record = search.result(20)
    assert (record.origin, breaker(service)) == ("fallback", "open")
    assert "did not answer in time" in record.notices[0].text
    assert (record.paid_calls, record.cost_usd) == (2, pytest.approx(0.008 + 0.015))
    release.set()
    wait_until(lambda: service.capped_searches() == 2)


def test_a_slow_provider_may_still_win(tavily, serpapi):
    serpapi.fault = HANG
    tavily.hits = lambda _: wait_until(lambda: serpapi.queries) and BRIDGE
    service = Service(slow_after_s=0.05, breaker_failures=1)
    assert (service.ask().origin, breaker(service)) == ("primary", "closed")


def test_when_two_finish_together_and_the_first_found_nothing_the_seconds_results_count(
    tavily, serpapi, monkeypatch
):
    both_done, record = threading.Barrier(2), ProviderAttempt.record
    monkeypatch.setattr(ProviderAttempt, "record", lambda self: (record(self), both_done.wait(20)))
    tavily.hits = []
    found = Service(slow_after_s=0.05).ask("Bridge")
    assert (found.provider, found.origin, len(found.results)) == ("serpapi", "fallback", 2)


def test_an_attempt_times_out_but_the_last_provider_gets_all_the_time(tavily, serpapi):
    tavily.fault, serpapi.delay_s = HANG, 0.3
    serpapi.hits = lambda _: wait_until(lambda: len(tavily.queries) == 3) and BRIDGE
    assert Service(attempt_timeout_s=0.05).ask().origin == "fallback"
    assert len(serpapi.queries) == 1


def test_when_everything_hangs_the_deadline_ends_the_search(tavily, serpapi):
    tavily.fault = serpapi.fault = HANG
    service = Service(clock := FakeClock(), slow_after_s=3, search_timeout_s=8)
    search = BACKGROUND.submit(service.ask)
    wait_until(lambda: tavily.queries and 3 in clock.alarms)
    clock.advance(3)
    wait_until(lambda: serpapi.queries)
    assert not search.done()
    clock.advance(5)
    assert search.result(20).origin == "unavailable"
    assert "Tavily did not answer" in search.result().notices[0].text


def test_time_that_runs_out_before_any_turn_blames_no_provider(tavily):
    assert Service(search_timeout_s=1e-9).ask().retry_after_s
    assert tavily.queries == []


def test_a_call_held_back_by_the_last_check_of_the_rate_is_never_sent(tavily):
    service = Service(FakeClock(), search_timeout_s=0.2, provider_rates={"tavily": (1, 1)})
    service.state.book(f"sent:{account('tavily', service.settings)}", 1, 1.25)
    record = service.ask()
    assert (record.origin, record.retry_after_s) == ("unavailable", 1.25)
    assert (tavily.queries, service.capped_searches()) == ([], 0)


def test_calls_that_waited_for_the_ledger_still_keep_to_the_rate(tavily, monkeypatch):
    service = Service(FakeClock(), provider_rates={"tavily": (1, 60)})
    add_if = service.ledger.add_if

    def add_while_another_call_goes_out(*arguments):
        service.state.book(f"sent:{account('tavily', service.settings)}", 1, 60)
        add_if(*arguments)

    monkeypatch.setattr(service.ledger, "add_if", add_while_another_call_goes_out)
    assert service.ask().retry_after_s
    assert tavily.queries == []


def test_stop_ends_the_retries_and_sends_nothing_to_the_fallback(tavily, serpapi):
    tavily.fault = DOWN
    service, stop = Service(clock := FakeClock(), retry_wait_s=1), Stop()
    search = BACKGROUND.submit(service.ask, stop=stop)
    wait_until(lambda: any(0 < alarm < 2 for alarm in clock.alarms))  # the wait before a retry
    stop.set()
    assert search.result(20).origin == "unavailable"
    wait_until(lambda: not clock.alarms)
    assert (len(tavily.queries), serpapi.queries) == (1, [])


def test_a_stopped_search_counts_against_no_provider(tavily):
    tavily.fault = HANG
    service, stop = Service(clock := FakeClock(), breaker_failures=1), Stop()
    search = BACKGROUND.submit(service.ask, stop=stop)
    wait_until(lambda: tavily.queries)
    stop.set()
    search.result(20)
    wait_until(lambda: not clock.alarms)
    service.settle()
    assert (breaker(service), search_overview(service, 1).total.origins) == ("closed", {})


def test_a_shared_search_goes_on_when_the_one_who_began_it_stops(tavily):
    release, service, stop = hold(tavily), Service(), Stop()
    first = BACKGROUND.submit(service.ask, stop=stop)
    wait_until(lambda: tavily.queries)
    second = BACKGROUND.submit(service.ask)
    wait_until(lambda: service.cache.flights.askers == 2)
    stop.set()
    first.result(20)
    release.set()
    assert (len(second.result(20).results), len(tavily.queries)) == (2, 1)


@pytest.mark.parametrize(
    ("query", "filters", "sent"),
    [
        ("site:tolls.example", {}, ["tolls.example"]),
        ("(site:a.example OR site:www.tolls.example)", {}, ["a.example", "tolls.example"]),
        ("site:bridges.example", {"include_domains": ("tolls.example",)}, ["tolls.example"]),
        ("site:tolls.example", {"include_domains": ("example",)}, ["tolls.example"]),
        ("site:bridges.example", {"exclude_domains": ("bridges.example",)}, None),
    ],
)
def test_a_site_in_the_query_is_enforced_and_only_narrows_the_filters(tavily, query, filters, sent):
    record = Service().ask(f"bridge {query}", **filters)
    assert [source.url for source in record.results] == ["https://tolls.example/strait"]
    assert [(r.json["query"], r.json.get("include_domains")) for r in tavily.requests] == [
        ("bridge", sent)
    ]


def test_the_breaker_opens_after_ten_failures_in_a_row(tavily, serpapi):
    service = Service(retries=0, breaker_wait_s=600)
    tavily.fault = [DOWN] * 9 + [None] + [DOWN] * 20
    for number in range(25):
        service.ask(f"query {number}")
    assert (len(tavily.queries), breaker(service)) == (20, "open")


def test_an_open_breaker_lets_a_single_probe_through_after_its_wait(tavily, serpapi):
    service = Service(clock := FakeClock(), breaker_wait_s=60)
    tavily.fault = [Response({}, 401), DOWN]
    for query in ("opens", "fails the probe"):
        assert service.ask(query).origin == "fallback"
        clock.advance(61)
        assert breaker(service) == "half-open"
    release = hold(tavily)
    with ThreadPoolExecutor() as pool:
        probe = pool.submit(service.ask, "probe")
        wait_until(lambda: "probe" in tavily.queries)
        assert service.ask("beside the probe").origin == "fallback"
        release.set()
    assert (probe.result().origin, breaker(service)) == ("primary", "closed")
    assert tavily.queries == ["opens", "fails the probe", "probe"]


@pytest.mark.parametrize("fault", [None, REFUSALS["tavily"]["query"]])
def test_empty_and_malformed_queries_leave_the_breaker_closed(tavily, fault):
    tavily.hits, tavily.fault = [], fault
    service = Service()
    for number in range(12):
        service.ask(f"query {number}")
    assert (len(tavily.queries), breaker(service)) == (12, "closed")


def test_an_empty_search_is_retried_once_with_a_simpler_query(tavily, serpapi):
    tavily.hits = lambda query: BRIDGE if query == "Strait Bridge" else []
    service = Service(search_prices={"tavily": 0.5})
    record = service.ask('What is the "Strait Bridge"?')
    assert (len(record.results), record.paid_calls, record.cost_usd) == (2, 2, 1)
    assert [notice.code for notice in record.notices] == ["simplified"]
    record = service.ask("Who is the troll?")
    assert (record.origin, record.results) == ("primary", ())
    assert (tavily.queries[2:], serpapi.queries) == (["Who is the troll?", "troll"], [])


def test_sixty_searches_run_side_by_side(tavily):
    everyone = threading.Barrier(60)
    tavily.hits = lambda _: everyone.wait(50) + 1 and BRIDGE
    records = at_once(Service().ask, [f"query {number}" for number in range(60)])
    assert {record.origin for record in records} == {"primary"}


def test_visitors_and_keys_have_their_own_limits():
    service = Service(user_questions_per_minute=2, key_requests_per_second=1)
    for caller in ["visitor:ann", "visitor:ann", "visitor:bob", *["cli"] * 20]:
        service.admit(caller)
    with pytest.raises(RateLimitError, match="2 questions a minute") as caught:
        service.admit("visitor:ann")
    assert 30 < caught.value.retry_after_s <= 60
    with pytest.raises(RateLimitError, match="FOOTNOTE_KEY_REQUESTS_PER_SECOND"):
        for _ in range(100):
            service.admit("key:bot")


def test_a_burst_waits_for_the_providers_rate(tavily, serpapi):
    service = Service(clock := FakeClock(), provider_rates={"tavily": (2, 1)})
    searches = [BACKGROUND.submit(service.ask, query) for query in "abc"]
    wait_until(lambda: sum(search.done() for search in searches) == 2 and 1.25 in clock.alarms)
    assert len(tavily.queries) == 2
    clock.advance(1.25)
    assert {search.result(20).origin for search in searches} == {"primary"}


def test_a_full_queue_refuses_at_once(tavily):
    service = Service(provider_rates={"tavily": (1, 60)}, search_timeout_s=600, queue_size=1)
    service.ask("first")
    with Stop() as stop:
        searches = [BACKGROUND.submit(service.ask, query, stop=stop) for query in ("two", "three")]
        [record] = wait_until(lambda: [search.result() for search in searches if search.done()])
    assert (record.origin, record.retry_after_s > 60) == ("unavailable", True)
    assert (tavily.queries, breaker(service)) == (["first"], "closed")


@pytest.mark.parametrize(("key", "calls"), [("tvly-dev-a", 100), ("tvly-prod-a", 1000)])
def test_tavilys_rate_follows_the_kind_of_key(key, calls):
    assert default_rate("tavily", Settings(tavily_api_key=key)) == (calls, 60)


def test_the_daily_cap_holds_in_a_burst_and_after_a_restart(tavily, add_provider):
    service = Service(daily_paid_searches=3, retries=0)
    tavily.fault = [DOWN]
    service.ask("a failure is free")
    records = at_once(service.ask, list("abcdefgh"))
    assert sum(record.paid_calls for record in records) == 3 == len(tavily.queries) - 1
    add_provider("searxng")
    record = Service(daily_paid_searches=3).ask("after a restart")
    assert (record.origin, record.provider) == ("fallback", "searxng")
    assert "FOOTNOTE_DAILY_PAID_SEARCHES" in record.notices[0].text


def test_the_next_provider_takes_over_before_the_quota_runs_out(tavily, serpapi):
    tavily.quota = 7
    service = Service(retries=0)
    service.refresh_quotas()
    records = [service.ask(query) for query in "abc"]
    assert [record.provider for record in records] == ["tavily", "tavily", "serpapi"]
    assert "almost no quota" in records[2].notices[0].text
    serpapi.fault = DOWN
    assert service.ask("the reserve is the last resort").provider == "tavily"


def test_a_drill_goes_from_fallback_to_stale_and_leaves_no_trace(tavily, serpapi):
    service = Service(breaker_failures=1)
    first = service.ask()
    serpapi.hits = BRIDGE[:1]
    one, both = (Policy(drill=frozenset(names)) for names in (["tavily"], ["tavily", "serpapi"]))
    records = [service.ask(policy=one), service.ask(policy=both), service.ask("new", policy=both)]
    assert [record.origin for record in records] == ["fallback", "stale", "unavailable"]
    assert all(record.drill and record.notices[0].code == "drill" for record in records)
    serpapi.fault = DOWN
    assert service.ask(policy=one).origin == "stale"
    service.settle()
    assert search_overview(service, 1).total.origins == {"primary": 1}
    other = service.ask(caller="visitor:other")
    assert (other.origin, other.drill, other.notices) == ("cached", False, ())
    assert (other.provider, other.retrieved_at) == ("tavily", first.retrieved_at)


def test_validation_stays_out_of_the_cache_the_figures_and_the_cap(tavily, serpapi):
    service = Service(
        daily_paid_searches=1, provider_rates={"tavily": (4, 60)}, search_timeout_s=600
    )
    records = [service.ask(policy=Policy(is_measurement=True)) for _ in range(3)]
    assert [record.origin for record in records] == ["primary", "primary", "unavailable"]
    assert (records[1].cost_usd, records[2].retry_after_s > 30) == (0.008, True)
    assert service.ask().origin == "primary"
    variant = service.ask(policy=Policy(is_measurement=True, providers=("serpapi",)))
    assert (variant.origin, variant.provider) == ("primary", "serpapi")
    service.settle()
    report = search_overview(service, 1)
    assert (report.total.origins, service.capped_searches()) == ({"primary": 1}, 1)
