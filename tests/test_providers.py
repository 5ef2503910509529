import logging
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from services.common.errors import FootnoteError, UsageError
from services.common.threads.stopping import Stop
from services.operations.metrics import metrics_text
from services.operations.searches import search_overview
from services.runtime import Policy
from services.setup.doctor import check_provider
from tests.fakes.providers import BRIDGE, NAMES, REFUSALS, FakeProvider
from tests.fakes.retrieval import Service
from tests.fakes.server import HANG, RESET, Response, Server, free_port

FILTERS = {
    "region": "DE",
    "language": "de-DE",
    "time_range": "week",
    "include_domains": ("https://WWW.Bridges.example/a", "tolls.example"),
    "exclude_domains": ("spam.example",),
}
WITH_SITES = "bridge (site:bridges.example OR site:tolls.example) -site:spam.example"


def check(service, provider):
    check_provider(service, provider)


@pytest.fixture
def keyless(add_provider, monkeypatch):
    fake = add_provider("ddgs")
    fake.stand_in_for_ddgs(monkeypatch.setattr)
    return fake


@pytest.fixture(params=[*NAMES, "ddgs"])
def provider(request, add_provider):
    name = request.param
    return request.getfixturevalue("keyless") if name == "ddgs" else add_provider(name)


def test_results_are_labelled_and_priced(provider):
    record = Service().ask(get_full_content=True)
    first = record.results[0]
    assert (record.origin, record.provider, record.notices) == ("primary", provider.name, ())
    assert [(s.index, s.title, s.url, s.snippet) for s in record.results] == [
        (index, hit["title"], hit["url"], hit["snippet"]) for index, hit in enumerate(BRIDGE, 1)
    ]
    assert (first.provider, first.origin) == (provider.name, "primary")
    assert first.retrieved_at == record.retrieved_at is not None
    assert first.date == (None if provider.name == "ddgs" else "2026-01-02")
    assert first.content == (BRIDGE[0]["text"] if provider.name == "tavily" else "")
    fees = {"tavily": (1, 0.008), "serpapi": (1, 0.015), "bocha": (1, None), "brave": (1, 0.005)}
    assert (record.paid_calls, record.cost_usd) == fees.get(provider.name, (0, 0))
    sent = provider.requests[0]
    credentials = {
        "tavily": sent.headers.get("Authorization", "").removeprefix("Bearer "),
        "bocha": sent.headers.get("Authorization", "").removeprefix("Bearer "),
        "serpapi": sent.query.get("api_key"),
        "brave": sent.headers.get("X-Subscription-Token"),
    }
    assert credentials.get(provider.name, provider.key) == provider.key


def test_filters_become_each_providers_parameters(provider):
    expected = {
        "tavily": {
            "country": "germany",
            "language": "de",
            "time_range": "week",
            "include_domains": ["bridges.example", "tolls.example"],
            "exclude_domains": ["spam.example"],
            "max_results": 5,
        },
        "serpapi": {"q": WITH_SITES, "gl": "de", "hl": "de", "tbs": "qdr:w"},
        "bocha": {
            "freshness": "oneWeek",
            "include": "bridges.example|tolls.example",
            "exclude": "spam.example",
        },
        "brave": {"q": WITH_SITES, "country": "DE", "search_lang": "de", "freshness": "pw"},
        "searxng": {"q": WITH_SITES, "language": "de-DE", "time_range": "week", "format": "json"},
        "ddgs": {"q": WITH_SITES, "l": "de-de", "df": "w"},
    }[provider.name]
    strays = ["https://spam.example/", "https://notbridges.example/"]
    provider.hits = BRIDGE + [{"title": "bridge", "url": url, "snippet": "s"} for url in strays]
    record = Service().ask("bridge", **FILTERS)
    assert {name: provider.sent.get(name) for name in expected} == expected
    assert {source.url for source in record.results} == {hit["url"] for hit in BRIDGE}
    assert [notice.text for notice in record.notices] == [
        f"Bocha could not apply the {name} filter."
        for name in ("region", "language")
        if provider.name == "bocha"
    ]


def test_the_provider_receives_the_same_meaning(provider):
    service = Service()
    queries = ["C++ vs C#", "AT&T", "苹果 发布会"]
    assert [service.ask(query).notices for query in queries] == [()] * 3
    assert provider.queries == queries
    chinese = {
        "tavily": {"language": "zh-cn", "country": "china"},
        "serpapi": {"hl": "zh-cn", "gl": "cn"},
        "bocha": {},
        "brave": {"search_lang": "zh-hans", "country": "CN"},
        "searxng": {"language": "zh-CN"},
        "ddgs": {"l": "cn-zh"},
    }[provider.name]
    assert chinese.items() <= provider.sent.items()

    service.ask(query := 'site:a.example "exact phrase"')
    first = provider.requests[3]
    sent = first.json if first.method == "POST" else first.query
    expected = {
        "tavily": {
            "query": '"exact phrase"',
            "include_domains": ["a.example"],
            "exact_match": True,
        },
        "bocha": {"query": '"exact phrase"', "include": "a.example"},
    }.get(provider.name, {"q": query})
    assert expected.items() <= sent.items()


@pytest.mark.parametrize(
    ("query", "for_an_engine", "is_exact"),
    [
        ('27" vs 32" monitor', "27″ vs 32″ monitor", False),
        ('27"显示器和32"显示器', "27″显示器和32″显示器", False),
        ('27" monitor', '27" monitor', False),
        ('"phone 16" review', '"phone 16" review', True),
        ('27" "studio display" 32"', '27″ "studio display" 32″', True),
    ],
)
def test_an_inch_mark_opens_no_phrase(tavily, add_provider, env, query, for_an_engine, is_exact):
    serpapi = add_provider("serpapi")
    for name in ("tavily", "serpapi"):
        env(FOOTNOTE_PROVIDERS=name)
        Service().ask(f"{query} {name}")
    assert tavily.sent.get("exact_match", False) == is_exact
    assert serpapi.queries == [f"{for_an_engine} serpapi"]


@pytest.mark.parametrize("name", ["tavily", "brave", "searxng"])
def test_a_region_that_the_provider_lacks_is_reported(add_provider, name):
    add_provider(name)
    [notice] = Service().ask(region="aq").notices
    assert (notice.code, "region" in notice.text) == ("filter_ignored", True)


@pytest.mark.parametrize("name", NAMES)
def test_each_refusal_and_empty_reply_is_taken_as_that_provider_means_it(add_provider, name):
    fake = add_provider(name, hits=[])
    record = Service().ask("bridge")
    assert (record.origin, record.results, record.notices) == ("primary", (), ())
    faults = [
        *REFUSALS[name].items(),
        ("outage", Response("Bad gateway", 502)),
        ("network", RESET),
        ("garbage", Response("<html>Sign in</html>")),
        ("garbage", Response(b"")),
        ("garbage", Response([1])),
        ("garbage", Response({"error": "Something went wrong"})),
        ("garbage", Response(b"", 302, {"Location": f"{fake.url}/elsewhere"})),
    ]
    for code, fake.fault in faults:
        with pytest.raises(FootnoteError) as caught:
            check(Service(), name)
        assert caught.value.code == code
        setting = {"key": "API_KEY", "quota": "API_KEY", "garbage": "BASE_URL"}.get(code)
        assert not setting or f"{name.upper()}_{setting}" in caught.value.text
    assert "/elsewhere" not in [request.path for request in fake.requests]


@pytest.mark.parametrize(
    ("name", "body", "code"),
    [
        (
            "serpapi",
            {"search_metadata": {"status": "Error"}, "error": "No valid results"},
            "outage",
        ),
        ("bocha", {"code": "403", "message": "You do not have enough money"}, "quota"),
        ("searxng", {"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}, "silent"),
    ],
)
def test_a_failure_with_status_200_is_a_failure(add_provider, name, body, code):
    add_provider(name).fault = Response(body)
    with pytest.raises(FootnoteError) as caught:
        check(Service(), name)
    assert caught.value.code == code


def test_retry_after_may_be_a_date(tavily):
    tavily.fault = Response({}, 429, {"Retry-After": formatdate(time.time() + 600, usegmt=True)})
    assert 500 < Service().ask().retry_after_s <= 600


def test_searxng_is_sent_no_command(add_provider):
    searxng = add_provider("searxng")
    Service().ask("!!g :fr <3 wow! a:b")
    assert searxng.queries == ["g fr 3 wow! a:b"]


def test_no_key_or_query_reaches_a_log_message_or_record(add_provider, caplog):
    caplog.set_level(logging.DEBUG)
    fakes = [add_provider(name) for name in NAMES]
    service = Service()
    for fake in fakes:
        fake.fault = Response({"error": f"Invalid key {fake.key}"}, 401)
    records = [service.ask("private matter"), service.ask("private matter again")]
    service.refresh_quotas()
    closed = Service(serpapi_base_url=f"http://127.0.0.1:{free_port()}", providers=("serpapi",))
    records.append(closed.ask("private matter"))
    assert "SERPAPI_BASE_URL" in records[-1].notices[0].text
    closed.settle()
    assert "/search.json" in caplog.text
    kept = caplog.text + metrics_text(service).decode() + str(search_overview(service, 1))
    kept += "".join(path.read_text("latin-1") for path in service.settings.data_dir.iterdir())
    assert "private matter" not in kept.replace("+", " ")
    assert "secret-key" not in kept + "".join(record.model_dump_json() for record in records)


def test_searches_use_the_proxy(provider, env, cleanup):
    proxy = cleanup(FakeProvider(provider.name))
    env(HTTP_PROXY=proxy.url, NO_PROXY="localhost")
    assert Service().ask().results
    assert proxy.requests[0].target.startswith(provider.url)
    assert provider.requests == []


@pytest.mark.parametrize("name", ["tavily", "serpapi", "bocha", "brave"])
def test_quota_is_read_off_the_path_of_a_search(add_provider, name):
    fake = add_provider(name)
    fake.quota = 40
    service = Service()
    service.ask()
    assert len(fake.requests) == 1
    service.refresh_quotas()
    service.refresh_quotas()
    assert len(fake.requests) == (1 if name == "brave" else 2)
    assert search_overview(service, 1).providers[0].quota_left == 40


@pytest.mark.parametrize(
    ("key_limit", "plan_usage", "paygo_usage", "paygo_limit", "left"),
    [
        (None, 900, 0, None, 100),
        (50, 900, 0, None, 43),
        (None, 1025, 25, 100, 75),
        (None, 1025, 25, None, None),
    ],
)
def test_tavily_quota(env, cleanup, key_limit, plan_usage, paygo_usage, paygo_limit, left):
    plan = {"plan_usage": plan_usage, "plan_limit": 1000}
    plan |= {"paygo_usage": paygo_usage, "paygo_limit": paygo_limit}
    usage = Response({"key": {"usage": 7, "limit": key_limit}, "account": plan})
    server = cleanup(Server({"/usage": usage}))
    env(FOOTNOTE_PROVIDERS="tavily", TAVILY_API_KEY="key", TAVILY_BASE_URL=server.url)
    service = Service()
    service.refresh_quotas()
    assert search_overview(service, 1).providers[0].quota_left == left


def test_extract_is_accounted_and_capped(tavily, add_provider):
    add_provider("serpapi")
    tavily.pages = {"https://a.example/": "Text of A."}
    urls = ["https://a.example/", "https://b.example/"]
    service = Service(daily_paid_searches=1)
    stop, fees = Stop(timeout_s=20), []
    drill = Policy(drill=frozenset({"tavily"}))
    assert service.retrieval("cli", drill).extract(urls, stop, fees) == {}
    assert service.retrieval("key:bot").extract(urls, stop, fees) == tavily.pages
    assert fees == [pytest.approx(0.0016)]
    assert service.retrieval("key:bot").extract(urls, stop, fees) == {}
    service.settle()
    assert [entry.caller for entry in service.ledger.entries()] == ["key:bot"]
    without = Service(providers=("serpapi",))
    assert (service.retrieval("cli").can_extract, without.retrieval("cli").can_extract) == (
        True,
        False,
    )
    assert without.retrieval("cli").extract(urls, stop, fees) == {}
    assert len(tavily.requests) == 1


def test_check_goes_past_the_cache_and_closes_the_breaker(tavily):
    service = Service()
    tavily.fault = [REFUSALS["tavily"]["key"]]
    assert service.ask().origin == "unavailable"
    check(service, "tavily")
    check(service, "tavily")
    assert (service.ask().origin, len(tavily.queries)) == ("primary", 4)
    with pytest.raises(UsageError, match="BRAVE_API_KEY"):
        check(service, "brave")


def test_a_blocked_or_empty_keyless_search_claims_neither_and_opens_no_breaker(keyless):
    service = Service(breaker_failures=1)
    keyless.fault = [Response("Prove that you are human", 202)]
    record = service.ask()
    assert record.origin == "unavailable"
    assert "found nothing or was blocked" in record.notices[0].text
    keyless.hits = lambda query: BRIDGE if query == "bridge" else []
    record = service.ask("What is the bridge?")
    assert (record.origin, record.notices[0].code) == ("primary", "simplified")


@pytest.mark.parametrize("fault", [RESET, HANG])
def test_with_no_network_the_manual_answers_or_the_reader_is_told(keyless, env, fault):
    env(FOOTNOTE_PROVIDERS="ddgs,folder", FOOTNOTE_SLOW_AFTER_S=600, FOOTNOTE_SEARCH_TIMEOUT_S=600)
    keyless.fault = fault
    record = Service().ask("What happens when a search provider fails?")
    assert (record.origin, record.provider) == ("fallback", "folder")
    assert "folder:reference/providers.md" in [source.url for source in record.results]
    keyless.fault = RESET
    record = Service().ask("Oslo Opera House architect")
    assert record.origin == "unavailable"
    assert "keyless search could not be reached" in record.notices[0].text


def test_an_abandoned_keyless_search_lets_the_process_exit(env):
    env(FOOTNOTE_PROVIDERS="ddgs")
    script = """
import threading
from tests.fakes.providers import FakeProvider
from tests.fakes.retrieval import Service
from tests.fakes.server import HANG, wait_until
fake = FakeProvider("ddgs")
fake.fault = HANG
fake.stand_in_for_ddgs()
threading.Thread(target=Service(search_timeout_s=600).ask, daemon=True).start()
wait_until(lambda: fake.queries)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
