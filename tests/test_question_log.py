"""The question log: whose questions it shows, which are follow-ups, and the way into a set."""

import pytest

from services.operations.question_log import QuestionLog
from services.records import Search
from services.runtime.current import current_runtime
from services.validation.store import Store
from tests.fakes.page import Page
from tests.fakes.pilot import asked


@pytest.fixture
def runtime(env):
    env(FOOTNOTE_LOG_QUESTIONS="true")
    return current_runtime()


@pytest.mark.parametrize(
    ("question", "query", "is_follow_up"),
    [
        ("And the toll?", "Strait Bridge toll", True),
        ("Who was the architect?", "Strait Bridge architect", True),
        ("Who built it?", None, True),
        ("那过桥费呢？", "那过桥费呢？", True),
        ("Who wrote Dune?", "Dune author", False),
        ("Who wrote Dune?", "Who wrote Dune?", False),
        ("Is it legal to park overnight in Oslo?", "Oslo overnight parking rules", False),
        ("What does the Oslo metro cost?", "Oslo metro fare 2027", False),
        ("How old is the Strait Bridge?", "Strait Bridge opening year", False),
        ("北京今天天气怎么样？", "北京 天气", False),
    ],
)
def test_a_later_question_is_a_follow_up_only_if_it_needs_the_turns_before(
    runtime, question, query, is_follow_up
):
    asked(runtime, "How long is the Strait Bridge?", answer="In 2027 it is 41 km long.")
    asked(runtime, question, searches=[Search(query=query, origin="primary")] if query else [])
    assert [each.is_follow_up for each in QuestionLog(runtime.db).find("all")] == [
        is_follow_up,
        False,
    ]


def test_the_log_is_filtered_by_person(runtime):
    asked(runtime, "Ann's question?", "ann", rating=0)
    asked(runtime, "Bob's question?", "bob", rating=0)
    page = Page("operations", view="log")
    page.choose("log_caller", "visitor:bob")
    assert "Bob" in str(page.texts()) and "Ann" not in str(page.texts())
    assert [h.value for h in page.app.subheader][-2:] == ["Rated bad: 1", "All questions: 1"]


def test_a_follow_up_joins_a_set_once_however_and_wherever_it_is_reworded(runtime):
    asked(runtime, "How long is the bridge?")
    asked(
        runtime, "And its toll?", rating=0, searches=[Search(query="bridge toll", origin="primary")]
    )
    page = Page("operations", view="log")
    page.fill(
        "This was a follow-up. Word it so that it stands alone:", "What is the bridge's toll?"
    )
    page.click("Add to the set")
    assert len(page.widgets("In the set")) == 2  # under Rated bad, and under All questions
    assert Page("validation", step="feedback").widget("In the set").disabled
    [added] = Store(runtime.db).question_set("From the log").questions
    assert added.question == "What is the bridge's toll?"
