"""The logic of the Operations page."""

import pytest

from services.records import SearchRequest
from services.runtime import current_runtime
from tests.fakes.page import Page
from tests.fakes.server import Response, wait_until


@pytest.fixture
def outage(tavily, add_provider):
    """Five searches that Tavily refused and SerpApi served."""
    add_provider("serpapi")
    tavily.quota, tavily.fault = 1234, Response({}, 401)
    runtime = current_runtime()
    for number in range(5):
        runtime.context("cli").search(SearchRequest(query=f"private {number}"))
    wait_until(lambda: runtime.retrieval.monitor.report(1).total.origins["fallback"] == 5)


def test_a_quiet_period_says_so():
    page = Page("operations")
    assert page.notices == ["No alerts."]
    assert page.app.caption[-1].value == "There were no searches in this period."


@pytest.mark.parametrize(
    ("language", "alert"),
    [
        ("en", "5 searches went to a fallback in the last 5 minutes."),
        ("zh", "最近 5 分钟内有 5 次搜索改用了备用服务。"),
    ],
)
def test_an_outage_raises_an_alert(outage, language, alert):
    assert alert in Page("operations", language=language).notices


def test_a_skipped_provider_shows_its_fault_and_its_quota(outage):
    wait_until(lambda: current_runtime().retrieval.monitor.report(1).providers[0].quota_left)
    page = Page("operations", period=1)
    badges = " ".join(page.app.markdown.values)
    assert "Skipped: breaker open" in badges
    assert "Quota left: 1,234" in badges
    assert "Tavily rejected the key; check TAVILY_API_KEY." in page.notices


def test_paid_searches_are_counted_against_the_cap(outage):
    captions = " ".join(Page("operations").app.caption.values)
    assert "5 of today's 1,000 paid searches are used." in captions
