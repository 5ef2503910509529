import math

import pytest

from services.chat.conversations import Conversations
from services.records import Answer
from services.runtime import Runtime
from services.settings import load_settings
from services.validation import statistics
from services.validation.findings import find
from services.validation.records import Criteria, Question, Result, Setup, Variant
from services.validation.report import render_report
from services.validation.store import Store

UNRATED = Criteria(thumbs_up=None)


def findings_of(count, right, criteria=UNRATED, *, done=None, failed=(), cost_usd=0.01, ratings=()):
    """`right` is the number of right answers of each mode."""
    runtime = Runtime(load_settings())
    store, conversations = Store(runtime.db), Conversations(runtime.db)
    variants = tuple(Variant(mode=mode, model="writer") for mode in right)
    setup = Setup(
        set_name="s", is_model_written=False, variants=variants, criteria=criteria, context_chars=1
    )
    questions = [Question(question=f"Q{n}", category="ab"[n % 2]) for n in range(count)]
    run = store.run(store.create_run(setup, questions, 1, 1))
    for variant, mode in enumerate(right):
        for number in range(count if done is None else done):
            result = Result(
                number=number,
                variant=variant,
                correct=number < right[mode],
                scored_by="match",
                failure=("Down.", "故障。")
                if number >= count - dict(failed).get(mode, 0)
                else None,
                reached_model=None,
                has_citation=mode != "off",
                total_s=2,
                cost_usd=cost_usd,
            )
            store.save_result(run, result, Answer(question="Q", mode=mode))
    for mode, rating in ratings:
        turn = conversations.add_turn("v", "c", Answer(question="Q", mode=mode))
        conversations.rate("v", turn, rating, "A comment")
    findings = find(runtime.db, run.id)
    assert all(render_report(runtime, findings, language, 100) for language in ("en", "zh"))
    return findings


def test_intervals_and_tests_agree_with_textbook_values():
    share = statistics.share([True] * 81 + [False] * 182 + [None])
    assert (share.count, round(share.low, 4), round(share.high, 4)) == (263, 0.2553, 0.3662)
    assert statistics.paired_p_values([(9, 1)]) == [pytest.approx(22 / 1024)]
    assert statistics.paired_p_values([(9, 1), (0, 0)]) == [pytest.approx(44 / 1024), 1]
    assert statistics.mean_cost([1, 2, 3]).high == pytest.approx(2 + 4.3027 / 3**0.5, abs=1e-3)
    assert [statistics.quantile(range(n), 0.95).high for n in (71, 72)] == [math.inf, 71]


@pytest.mark.parametrize(
    ("count", "right", "options", "reason"),
    [
        (100, {"off": 40, "fast": 92}, {}, "all_met"),
        (100, {"off": 40, "box": 50, "fast": 92}, {}, "all_met"),
        (100, {"off": 40, "fast": 84}, {}, "undecided"),
        (100, {"off": 40, "fast": 60}, {}, "not_met"),
        (100, {"off": 40, "fast": 92}, {"cost_usd": 0.5}, "not_met"),
        (100, {"off": 40, "fast": 92}, {"cost_usd": None}, "undecided"),
        (100, {"off": 40, "fast": 92}, {"failed": {"fast": 8}}, "undecided"),
        (100, {"off": 40, "fast": 92}, {"failed": {"off": 60}}, "no_gain_shown"),
        (100, {"off": 40, "fast": 92}, {"done": 90}, "unfinished"),
        (100, {"off": 40, "fast": 92}, {"done": 0}, "unfinished"),
        (100, {"off": 90, "fast": 92}, {}, "no_gain_shown"),
        (100, {"off": 100, "fast": 92}, {}, "search_is_worse"),
        (100, {"off": 100}, {}, "no_search"),
        (100, {"fast": 100}, {"criteria": Criteria(**dict.fromkeys(dict(UNRATED)))}, "undecided"),
    ],
)
def test_the_recommendation_follows_from_the_criteria(count, right, options, reason):
    assert findings_of(count, right, **options).reason == reason


def test_a_few_perfect_answers_settle_nothing():
    findings = findings_of(10, {"off": 0, "fast": 10}, Criteria(accuracy=0.5))
    assert len(findings.standings[1].having("undecided")) == 5
    assert findings.gain.winner is None


def test_thumbs_count_for_the_mode_that_was_rated():
    ratings = [("fast", 1)] * 25 + [("off", 0)] * 25
    assert findings_of(80, {"off": 0, "fast": 80}, Criteria(), ratings=ratings).reason == "all_met"
