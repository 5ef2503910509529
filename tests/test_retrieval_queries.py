import subprocess
import sys
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.common.errors import UsageError
from services.records import SearchRecord, SearchRequest, Source, now
from services.retrieval.providers import Hit
from services.retrieval.queries import clean_query, clean_request
from services.retrieval.results import iso_date, merge, page_key, tidy
from services.retrieval.rewording import simplify, sites_as_operators

PIECES = st.sampled_from([" ", "\n", "\u3000", "\u200b", "\x00", "\ud800", "C++", "苹果" * 60, '"'])
TEXTS = st.lists(PIECES | st.text(max_size=30), max_size=120).map("".join)
WORDS = st.lists(st.text("abcXYZ019+#&:\"'-.%苹果é²", min_size=1, max_size=12), max_size=25)


@given(TEXTS)
def test_any_text_cleans_to_one_sendable_line(text):
    query = clean_query(text)
    assert len(query.encode().decode()) <= 400
    assert len(query.split()) <= 50
    assert query == " ".join(query.split()) == clean_query(query)
    assert all(character >= " " for character in query)
    rest = iter(text)
    assert all(character in rest for character in query.replace(" ", ""))
    assert bool(simplify(query)) == bool(query)
    assert len(simplify(query)) <= len(query)
    sites = tuple(f"site{number}.example" for number in range(8))
    sent = sites_as_operators(
        SearchRequest(query=query, include_domains=sites, exclude_domains=sites)
    )
    assert sent.replace("″", '"').startswith(query.replace("″", '"'))
    assert len(sent) <= 400


@given(WORDS, st.sampled_from([" ", "\t\n", "\u3000 ", " \u200b"]))
def test_cleaning_changes_only_the_spacing_of_a_short_query(words, gap):
    assert clean_query(gap + gap.join(words) + gap) == " ".join(words)


@pytest.mark.parametrize(
    ("query", "simpler"),
    [
        ('What is the "exact toll" of the Strait Bridge?', "exact toll Strait Bridge"),
        ("Strait Bridge toll prices lorry 2031", "Strait Bridge toll prices 2031"),
        ('site:a.example "red fox"', "site:a.example red fox"),
        ("请问海峡大桥的长度是多少？", "海峡大桥的长度"),
        ("AT&T", "AT&T"),
    ],
)
def test_a_simpler_query_keeps_names_numbers_and_sites(query, simpler):
    assert simplify(query) == simpler


def test_filters_have_one_normal_form():
    domains = ("HTTPS://www.B.example:8080/x?y", " *.a.example ", "b.example/", "", "例子.中国")
    request = SearchRequest(query="q", region=" UK", language="zh_Hant", include_domains=domains)
    clean = clean_request(request)
    assert (clean.region, clean.language) == ("gb", "zh-tw")
    assert clean.include_domains == ("a.example", "b.example", "xn--fsqu00a.xn--fiqs8s")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"query": " \u200b\n"}, "empty"),
        ({"num_results": 0}, "num_results"),
        ({"num_results": 21}, "num_results"),
        ({"region": "Norway"}, "region"),
        ({"language": "English"}, "language"),
        ({"include_domains": ("a.example OR b",)}, "not a site"),
        ({"exclude_domains": ("http://[",)}, "not a site"),
        ({"exclude_domains": ("a.example",) * 101}, "at most 100"),
    ],
)
def test_a_bad_request_names_its_fault(fields, message):
    with pytest.raises(UsageError, match=message):
        clean_request(SearchRequest(**{"query": "q", **fields}))


def test_odd_hits_are_cleaned_or_dropped():
    hits = [
        Hit("A", "javascript:alert(1)"),
        Hit("B", "folder:secret.md"),
        Hit("C", None),
        Hit("D", "http://["),
        Hit("<b>AT&amp;T</b>\n vector<int> \ud83d", "https://a.example/a b", "x?a=1&copy=2"),
        Hit(None, "https://b.example/", 7, "text", date=20260102, score=float("nan")),
    ]
    first, second = tidy(hits, SearchRequest(query="q"), local=False)
    assert (first.title, first.url) == ("AT&T vector<int>", "https://a.example/a%20b")
    assert first.snippet == "x?a=1&copy=2"
    assert second == Source(index=2, title="b.example", url="https://b.example/")


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("Fri, 02 Jan 2026 08:00:00 GMT", "2026-01-02"),
        ("2026-01-02T01:00:00+08:00", "2026-01-02"),
        ("Jan 2, 2026", "2026-01-02"),
        ("2026年1月2日", "2026-01-02"),
        ("March 2026", None),
        ("0001-01-01T00:00:00", None),
        ("9" * 50, None),
        ("soon", None),
    ],
)
def test_dates(text, date):
    assert iso_date(text) == date


def test_relative_dates():
    before = now()
    found = {iso_date("3 days ago"), iso_date("3天前")}
    assert found <= {(moment - timedelta(days=3)).date().isoformat() for moment in (before, now())}


def test_merging_interleaves_and_keeps_one_source_a_page():
    def record(*paths):
        results = [Source(title="T", url=f"https://a.example{p}", snippet=p[:2]) for p in paths]
        return SearchRecord(query="q", origin="primary", results=tuple(results))

    merged = merge([record("/p", "/q?id=1", "/p#top"), record("/q?id=2", "/p?utm_source=x")])
    assert [(source.index, source.url[17:], source.snippet) for source in merged] == [
        (1, "/p", "/p"),
        (2, "/q?id=2", "/q"),
        (3, "/q?id=1", "/q"),
    ]
    fresh, old = record("/p"), Source(title="T", url="https://a.example/p", snippet="Older.")
    for origin, snippet in [("cached", "/p … Older."), ("stale", "/p")]:
        other = fresh.replace(results=(old.replace(origin=origin),))
        assert merge([fresh, other])[0].snippet == snippet
    assert page_key("http://www.A.example/p/?b=2&a=1") == page_key("https://a.example/p?a=1&b=2")
    assert page_key("https://a.example/#/one") != page_key("https://a.example/#/two")
    assert page_key("http://a.example:81/") != page_key("http://a.example:82/")


def test_a_snippet_is_kept_beside_the_text_that_another_query_brought():
    bare = Source(title="T", url="https://a.example/p", snippet="It is 4127 m long.")
    full = bare.replace(snippet="A bridge.", content="Sign in to read on.")
    for pair in ([bare, full], [full, bare]):
        [source] = merge([SearchRecord(query="q", origin="primary", results=(s,)) for s in pair])
        assert (source.snippet, source.content) == ("A bridge. … It is 4127 m long.", full.content)


def test_building_the_service_imports_no_client_and_starts_no_thread(tavily):
    script = """
import sys, threading
from tests.fakes.retrieval import Service
Service()
heavy = {"tavily", "ddgs", "redis", "celery"}
print(threading.active_count(), *heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1"]
