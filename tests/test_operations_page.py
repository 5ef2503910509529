"""The logic of the Operations page."""

import pytest

from services.operations.alerts import start_watcher
from services.operations.figures import measure_pilot
from services.operations.names import save_name, visitor_names
from services.operations.question_log import QuestionLog
from services.operations.searches import search_overview
from services.records import Search, SearchRequest
from services.runtime import Policy
from services.runtime.current import current_runtime
from services.settings import load_settings
from services.setup.saving import save_settings
from services.spending.budget import CapError
from services.validation.store import Store
from tests.fakes.clock import wait_for_pools
from tests.fakes.page import Page
from tests.fakes.pilot import asked
from tests.fakes.server import Response, wait_until


@pytest.fixture
def outage(tavily, add_provider):
    """Five searches that Tavily refused and SerpApi served."""
    add_provider("serpapi")
    tavily.quota, tavily.fault = 1234, Response({}, 401)
    runtime = current_runtime()
    for number in range(5):
        runtime.context("cli").search(SearchRequest(query=f"private {number}"))
    start_watcher()  # as a server does
    wait_until(lambda: search_overview(runtime, 1).total.origins["fallback"] == 5)


def tiles(page):
    return {metric.label: metric.value.replace("\\", "") for metric in page.app.metric}


def limits(page):
    return page.texts('class="limit')


def test_a_quiet_period_says_so():
    page = Page("operations")
    assert page.notices == ["No alerts."]
    assert page.app.caption[-1].value == "Nothing was asked or spent in this period."
    assert (tiles(page)["Rated good"], tiles(page)["Failed"]) == ("–", "–")
    page.choose("view", "searches")
    assert page.app.caption[-1].value == "There were no searches in this period."


def test_the_page_opens_with_people_questions_ratings_failures_and_spend():
    runtime = current_runtime()
    asked(runtime, "One?", "ann", rating=1)
    asked(runtime, "Two?", "ann", status="failed")
    asked(runtime, "Three?", "bo", rating=0)
    asked(runtime, "Four?", "bo", rating=1)
    save_name(runtime.db, "ann", "**Ann**")
    runtime.context("visitor:ann").wallet.note("model", "m", 1.5)
    runtime.context("validation", Policy(is_measurement=True)).wallet.note("model", "m", 2)
    page = Page("operations")
    assert list(tiles(page).values()) == ["2", "4", "66.7%", "25%", "$3.50"]
    assert limits(page)[0] == "Today's budget: $1.50 of $20.00"
    people = page.app.dataframe[0].value
    assert dict(zip(people["Who"].str[:7], people["Spent"], strict=True)) == {
        "**Ann**": "$1.50",
        "Visitor": "$0.00",
        "Validat": "$2.00",
    }


def test_an_unknown_cost_is_never_shown_as_nothing():
    wallet = current_runtime().context("cli").wallet
    wallet.note("model", "unpriced", None)
    page = Page("operations")
    assert tiles(page)["Spent"] == "unknown"
    assert limits(page)[0] == "Today's budget: an unknown part of $20.00"
    wallet.note("search", "tavily", 0.25)
    page.run()
    assert tiles(page)["Spent"] == "at least $0.25"
    assert limits(page)[0] == "Today's budget: at least $0.25 of $20.00"


def test_a_budget_that_refuses_calls_is_shown_as_used_up():
    wallet = current_runtime().context("cli").wallet
    wallet.note("model", "m", 19.5)
    with pytest.raises(CapError):
        wallet.pay("model", "m", 1)
    budget = limits(Page("operations"))[0]
    assert budget == "Today's budget: used up. $19.50 of $20.00 leaves too little."


def test_a_limit_of_nothing_is_used_up(env):
    env(FOOTNOTE_DAILY_PAID_SEARCHES=0)
    assert limits(Page("operations"))[2] == "Today's paid searches: used up (0 of 0)"


def test_a_damaged_database_shows_no_figures(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "footnote.db").write_bytes(b"not a database" * 100)
    page = Page("operations")
    assert "damaged" in page.notices[0]
    assert not tiles(page)


def test_the_switch_saves_the_setting():
    page = Page("operations", view="log")
    page.choose("logs", True)
    assert load_settings().log_questions
    save_settings({"FOOTNOTE_LOG_QUESTIONS": "false"})  # as a second editor would
    page.run()
    assert page.widget("logs").value is False


def test_a_switch_that_cannot_be_saved_springs_back(env):
    env(FOOTNOTE_LOG_QUESTIONS="true")
    page = Page("operations", view="log")
    page.choose("logs", False)
    assert page.widget("logs").value is True
    assert "is set in the environment" in page.notices[0]


def test_one_step_puts_a_follow_up_into_a_set_standing_alone(env):
    env(FOOTNOTE_LOG_QUESTIONS="true")
    runtime = current_runtime()
    asked(runtime, "How long is the bridge?")
    asked(runtime, "And its toll?", searches=(Search(query="bridge toll", origin="primary"),))
    page = Page("operations", view="log")
    page.click("Add to the set")
    [added] = Store(runtime.db).question_set("From the log").questions
    assert added.question == "bridge toll"
    assert page.widget("In the set").disabled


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
    start_watcher()  # as a server does
    wait_until(lambda: search_overview(current_runtime(), 1).providers[0].quota_left)
    page = Page("operations", view="searches", period=1)
    badges = " ".join(page.app.markdown.values)
    assert "Skipped: breaker open" in badges
    assert "Quota left: 1,234" in badges
    assert "Tavily rejected the key; check TAVILY_API_KEY." in page.notices


def test_paid_searches_are_counted_against_the_cap(outage):
    assert "Today's paid searches: 5 of 1,000" in limits(Page("operations"))


def logged_questions():
    wait_for_pools("WRITES")
    return [row.question for row in QuestionLog(current_runtime().db).find("all")]


def test_a_question_is_logged_only_once_the_chat_has_shown_the_notice():
    page = Page("chat")
    save_settings({"FOOTNOTE_LOG_QUESTIONS": "true"})
    page.ask("What is the default mode?")
    assert page.html("log-notice")
    page.ask("What is a drill?")
    assert logged_questions() == ["What is a drill?"]
    assert measure_pilot(current_runtime()).total.questions == 2


def test_a_name_given_in_the_chat_is_saved():
    page = Page("chat")
    page.fill("Your name", " Ann ")
    page.click("Save name")
    assert list(visitor_names(current_runtime().db).values()) == ["Ann"]


def test_a_comparison_counts_once_and_leaves_the_log_when_it_is_deleted(env, model):
    env(FOOTNOTE_LOG_QUESTIONS="true")
    page = Page("compare")
    page.fill("compared_question", "What is a drill?")
    page.click("Compare")
    page.finish()
    assert logged_questions() == ["What is a drill?"]
    page.click("Delete for good")
    assert logged_questions() == []
    assert measure_pilot(current_runtime()).total.questions == 1


@pytest.mark.parametrize(("usd", "tone"), [(0.0312, ""), (17, "low"), (20, "spent")])
def test_the_budgets_bar_changes_colour_and_every_sum_is_to_the_cent(usd, tone):
    current_runtime().context("visitor:ann").wallet.note("model", "m", usd)
    page = Page("operations")
    assert f'class="limit {tone}"' in page.html("budget")[-1]
    assert tiles(page)["Spent"] == f"${usd:.2f}" and f"${usd:.2f} of $20.00" in limits(page)[0]
