import json
import math
import re

import pytest

from services.chat.conversations import Conversations
from services.operations.counting import count_question
from services.records import Answer, ModelCall, Search
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.validation.findings import calibration, statistics
from services.validation.findings.analysis import analyze
from services.validation.findings.calibration import Scores
from services.validation.findings.conclusions import (
    explain_doubt,
    explain_headline,
    explain_review,
    headline,
)
from services.validation.findings.grid import build_grid, find_earlier
from services.validation.records import Criteria, Mark, Question, Result, Setup, Variant
from services.validation.report.exports import summary_json
from services.validation.report.rendering import excerpt, render_report
from services.validation.store import Store
from tests.fakes.clock import wait_for_pools

USUAL = Criteria()


class Scenario:
    """A stored run. `right` counts the right answers of each variant, named MODE or MODE/MODEL."""

    def __init__(
        self,
        count,
        right,
        criteria=USUAL,
        *,
        done=None,
        failed=(),
        cost_usd=0.01,
        judged=True,
        model="writer",
        text="",
        distinct=math.inf,
        declined=0,
    ):
        self.runtime = Runtime(load_settings())
        self.store = Store(self.runtime.db)
        names = [name.split("/") for name in right]
        variants = tuple(
            Variant(mode=mode, system=rest[0])
            if mode == "outside"
            else Variant(mode=mode, model=model, details=rest)
            for mode, *rest in names
        )
        setup = Setup(
            set_name="s",
            is_model_written=False,
            variants=variants,
            criteria=criteria,
            context_chars=None,
        )
        questions = [
            Question(
                question=f"Q{n % min(count, distinct)}{text}",
                expected="A",
                category="ab"[n % 2],
                answers=[(variant.system, "A") for variant in variants if variant.system],
            )
            for n in range(count)
        ]
        self.id = self.store.create_run(setup, questions, 1, 1)
        run = self.store.run(self.id)
        for variant, (name, right_count) in enumerate(right.items()):
            for number in range(count if done is None else done):
                has_failed = number >= count - dict(failed).get(name, 0)
                correct = None if right_count is None else number < right_count
                result = Result(
                    number=number,
                    variant=variant,
                    correct=correct,
                    scored_by=None
                    if has_failed or correct is None
                    else "judge"
                    if judged
                    else "match",
                    is_match=bool(correct),
                    is_declined=correct is False and number >= count - declined,
                    failure=("Down.", "故障。") if has_failed else None,
                    reached_model=None,
                    has_citation=not name.startswith("off") and not has_failed,
                    total_s=2,
                    cost_usd=0 if has_failed else cost_usd,
                )
                if name.startswith("outside"):
                    result = result.replace(has_citation=None, total_s=None, cost_usd=None)
                self.store.save_result(
                    run, result, Answer(question="Q", answer=f"A{number}{text} [1]", mode="fast")
                )

    @property
    def findings(self):
        return analyze(self.runtime.db, self.id)

    def report(self, language="en"):
        return render_report(self.runtime, self.findings, language)

    def first_page(self):
        page = self.report().partition('id="first-page">')[2].partition('id="details"')[0]
        return " ".join(re.sub("<[^>]*>", " ", page).split())

    def accuracy(self, variant=-1):
        return self.findings.summaries[variant].figures["accuracy"]

    def review(self, is_right, rows=slice(None)):
        left = self.findings.left_to_review[rows]
        marks = {(r.number, r.variant): Mark(is_right(r)) for r in left}
        self.store.save_blind_scores(self.id, marks, {})
        return self

    def rate(self, mode, rating, **fields):
        conversations = Conversations(self.runtime.db)
        turn = conversations.add_turn(
            "v", "c", Answer(question="Q", mode=mode, **{"model": "writer"} | fields)
        )
        conversations.rate("v", turn, rating, "A comment")


def test_intervals_agree_with_textbook_values():
    share = statistics.share([True] * 81 + [False] * 182 + [None])
    assert (share.count, round(share.low, 4), round(share.high, 4)) == (263, 0.2553, 0.3662)
    assert statistics.mean_cost([1, 2, 3]).high == pytest.approx(2 + 4.3027 / 3**0.5, abs=1e-3)
    assert [statistics.quantile(range(n), 0.95).high for n in (71, 72)] == [math.inf, 71]


def test_a_paired_difference_has_bonett_and_prices_interval():
    pairs = [(1, 0)] * 1 + [(0, 1)] * 7 + [(1, 1)] * 13
    first, second = ([Scores(dict(enumerate(side)))] for side in zip(*pairs, strict=True))
    figure = calibration.difference(first, second)
    assert (figure.value, figure.low, figure.high) == pytest.approx(
        (-6 / 21, -0.508, -0.013), abs=1e-3
    )


@pytest.mark.parametrize(
    ("right", "options", "reason"),
    [
        ({"off": 40, "fast": 92}, {}, "all_met"),
        ({"off": 40, "box": 50, "fast": 92}, {}, "all_met"),
        ({"off": 40, "fast": 84}, {}, "undecided"),
        ({"off": 40, "fast": 60}, {}, "not_met"),
        ({"off": 40, "fast": 60}, {"judged": False}, "undecided"),
        ({"off": 40, "fast": 92}, {"judged": False}, "undecided"),
        ({"off": 100, "fast": 90}, {"judged": False}, "undecided"),
        ({"off": 40, "fast": 92}, {"cost_usd": 0.5}, "not_met"),
        ({"off": 40, "fast": 92}, {"cost_usd": None}, "undecided"),
        ({"off": 40, "fast": 92}, {"failed": {"fast": 8}}, "undecided"),
        ({"off": 40, "fast": 60}, {"failed": {"fast": 40}}, "undecided"),
        ({"off": 10, "fast": 30}, {"failed": {"fast": 10}}, "not_met"),
        ({"off": 40, "fast": 92}, {"failed": {"off": 60}}, "no_gain_shown"),
        ({"off": 40, "fast": 92}, {"done": 90}, "unfinished"),
        ({"off": 40, "fast": 92}, {"done": 0}, "unfinished"),
        ({"off": 40, "fast": 92}, {"distinct": 5}, "undecided"),
        ({"off": 90, "fast": 92}, {}, "no_gain_shown"),
        ({"off": 100, "fast": 92}, {}, "search_is_worse"),
        ({"off": 100}, {}, "no_search"),
        ({"off": 20, "fast": 50, "builtin": 100}, {}, "only_bought_meets"),
        ({"off": 20, "fast": 50, "outside/Bot": 100}, {}, "only_bought_meets"),
        ({"off": 20, "fast": 95, "outside/Bot": 95}, {"cost_usd": 0.5}, "only_bought_meets"),
        ({"off": 20, "fast": 95, "outside/Bot": 95}, {"cost_usd": None}, "undecided"),
        ({"off": 20, "fast": 50, "outside/A": 60, "outside/B": 95}, {}, "only_bought_meets"),
        ({"outside/Bot": 100}, {}, "only_bought_meets"),
        ({"off": 20, "fast": 91, "builtin": 100}, {}, "bought_is_better"),
        ({"off": 20, "fast": 98, "builtin": 100}, {}, "all_met"),
        ({"off": 20, "fast": 50, "builtin": 100}, {"cost_usd": 0.5}, "not_met"),
        ({"off": 20, "fast": 50, "builtin": 84}, {}, "not_met"),
        ({"off": 20, "fast": 50, "outside/Bot": None}, {}, "not_met"),
        ({"off": 20, "fast": 50, "outside/Bot": 100}, {"judged": False}, "undecided"),
        ({"off": 20, "fast": 50, "outside/Bot": 100}, {"done": 90}, "unfinished"),
        ({"off": 20, "fast": 60, "builtin": 95}, {"failed": {"fast": 40}}, "undecided"),
        ({"fast": 100}, {}, "no_baseline"),
        ({"fast/a": 20, "fast/b": 30}, {}, "comparison"),
        ({"off": 40, "fast/a": 20, "fast/b": 92}, {}, "all_met"),
        ({"box": 10, "fast": 20}, {"model": None}, "no_model"),
        ({"off": None, "box": None, "fast": None}, {}, "undecided"),
        ({"off": 100, "box": 100, "fast": 100}, {}, "no_gain_shown"),
        ({"fast": 100}, {"criteria": Criteria(**dict.fromkeys(dict(USUAL)))}, "undecided"),
    ],
)
def test_the_recommendation_follows_from_the_evidence(right, options, reason):
    scenario = Scenario(100, right, **options)
    assert scenario.findings.reason == reason
    assert headline(scenario.findings).text_zh in scenario.report("zh")


def test_a_few_perfect_answers_settle_nothing():
    findings = Scenario(10, {"off": 0, "fast": 10}, Criteria(accuracy=0.5)).findings
    assert len(findings.summaries[1].having("undecided")) == 4
    assert findings.against_no_search.winner is None


def test_the_interval_reaches_up_to_cover_unconfirmed_misses():
    scenario = Scenario(100, {"fast": 60}, judged=False)
    assert (scenario.accuracy().value, scenario.accuracy().high) == (0.6, 1)
    for number in range(60, 100):
        scenario.store.overrule(scenario.id, number, 0, False)
    assert scenario.findings.recommendation == "do_not_build"


def test_failed_answers_are_left_out_of_the_cost():
    summary = Scenario(100, {"fast": 20}, failed={"fast": 80}).findings.summaries[0]
    assert summary.figures["cost_usd"].value == pytest.approx(0.01)


def test_thumbs_count_for_the_mode_that_was_rated():
    scenario = Scenario(80, {"off": 0, "fast": 80}, Criteria(thumbs_up=0.7))
    for mode, rating in [("fast", 1), ("off", 0)] * 25:
        scenario.rate(mode, rating)
    assert scenario.findings.reason == "all_met"


def test_only_the_leader_and_the_baseline_are_sampled_with_more_misses_than_matches():
    findings = Scenario(200, {"off": 80, "box": 100, "fast": 160}, judged=False).findings
    off, box, fast = ([r.correct for r in s.results if r.is_sampled] for s in findings.summaries)
    assert (len(off), len(box), len(fast)) == (60, 0, 60)
    assert sum(off) < 30 and sum(fast) < 30
    assert findings.is_provisional and "about 40 minutes" in explain_review(findings).text


@pytest.mark.parametrize(("misses", "matches"), [(10, 50), (19, 41), (20, 19), (30, 29)])
def test_matches_outnumber_misses_only_where_misses_are_very_few(misses, matches):
    results = Scenario(200, {"fast": 200 - misses}).findings.results
    sample = [result.correct for result in results if result.is_sampled]
    assert (sample.count(False), sample.count(True)) == (misses, matches)


def test_people_correct_the_share_each_stratum_by_its_size():
    scenario = Scenario(200, {"fast": 140}, judged=False)
    misses = [r.number for r in scenario.findings.left_to_review if not r.correct]
    scenario.review(lambda result: result.correct or result.number in misses[:20])
    assert scenario.accuracy().value == pytest.approx(0.7 + 0.3 * 20 / len(misses))
    assert not scenario.findings.is_provisional
    assert scenario.accuracy().low < statistics.wilson(scenario.accuracy().value, 200)[0]


def test_a_review_of_every_answer_gives_the_plain_share():
    scenario = Scenario(40, {"fast": 20}, judged=False).review(lambda result: result.number < 30)
    assert scenario.accuracy() == statistics.share([True] * 30 + [False] * 10)


def test_overrules_outside_the_sample_change_neither_the_sample_nor_the_share():
    scenario = Scenario(200, {"fast": 100}, judged=False).review(lambda result: result.correct)
    before, sampled = scenario.accuracy(), [r.is_sampled for r in scenario.findings.results]
    for result in [r for r in scenario.findings.results if not (r.correct or r.is_sampled)][:30]:
        scenario.store.overrule(scenario.id, result.number, 0, True)
    assert scenario.accuracy() == before
    assert [result.is_sampled for result in scenario.findings.results] == sampled


def test_a_partly_scored_sample_stays_provisional_and_narrows_nothing():
    scenario = Scenario(200, {"fast": 100}, judged=False)
    scenario.review(lambda result: result.correct, slice(0, None, 2))
    assert scenario.findings.is_provisional and len(scenario.findings.left_to_review) == 30
    assert scenario.accuracy().high > 0.85 and scenario.findings.recommendation == "undecided"
    assert scenario.review(lambda r: r.correct).findings.recommendation == "do_not_build"


def test_the_gain_from_search_rests_on_the_corrected_scores():
    scenario = Scenario(200, {"off": 100, "fast": 190})
    assert scenario.findings.recommendation == "build"
    scenario.review(lambda result: result.number < 190)  # the judge was harsh on the baseline
    assert scenario.findings.against_no_search.difference.value == pytest.approx(0, abs=0.06)
    assert scenario.findings.reason == "no_gain_shown"


def test_people_can_score_a_set_that_has_no_expected_answers():
    scenario = Scenario(100, {"fast": None}).review(lambda result: True)
    assert (scenario.accuracy().value, scenario.accuracy().count) == (1, 100)


def test_a_rival_that_takes_the_lead_after_the_review_gets_a_sample_of_its_own():
    scenario = Scenario(100, {"box": 85, "fast": 90}).review(lambda result: result.number < 30)
    assert scenario.findings.leader.index == 0
    assert {result.variant for result in scenario.findings.left_to_review} == {0}


@pytest.mark.parametrize(
    ("right", "words"), [(90, "“Fast · b” is better"), (72, "No variant is shown to be better")]
)
def test_a_comparison_leads_with_which_is_better_and_at_what_cost(right, words):
    scenario = Scenario(100, {"fast/a": 70, "fast/b": right})
    findings = scenario.findings
    assert headline(findings).text == words
    why = explain_headline(findings, scenario.runtime.settings).text
    assert f"+{right - 70} points" in why and "$0.01 against $0.01" in why
    assert "Not enough evidence to decide" not in scenario.report()


def test_the_grid_puts_regressions_first():
    scenario = Scenario(6, {"fast/a": 4, "fast/b": 3})
    scenario.store.overrule(scenario.id, 5, 1, True)
    rows = build_grid(scenario.findings).rows
    assert [(row.number, row.change) for row in rows[:4]] == [
        *[(3, "worse"), (5, "better"), (4, "missed"), (0, "same")]
    ]


def test_a_run_is_compared_with_an_earlier_one_on_their_common_questions():
    before, after = Scenario(50, {"off": 10, "fast": 45}), Scenario(60, {"fast": 30})
    after.store.update_run(after.id, earlier=before.id)
    earlier = find_earlier(after.runtime.db, after.findings)
    figure = earlier.comparison.difference
    assert (figure.count, figure.value) == (50, pytest.approx(-0.3)) and figure.high < 0
    assert [row.change for row in build_grid(after.findings, earlier).rows].count("worse") == 15
    assert "−30 points" in after.report()
    before.store.delete_run(before.id)
    assert find_earlier(after.runtime.db, after.findings) is None


def test_a_question_that_is_asked_ten_times_counts_as_one():
    figure = Scenario(100, {"fast": 90}, distinct=10).accuracy()
    assert (figure.low, figure.high) == pytest.approx(statistics.wilson(0.9, 10))


def test_correcting_one_side_alone_makes_no_difference_between_equals():
    before, after = (Scenario(200, {"box": 120, "fast": 120}) for _ in range(2))
    after.store.update_run(after.id, earlier=before.id)
    findings = after.review(lambda result: True).findings  # the judge was harsh on them all
    assert findings.comparisons[0].winner is None
    assert find_earlier(after.runtime.db, findings).comparison.winner is None
    assert "corrected only one variant" in after.report()


def test_more_questions_are_not_advised_where_the_sample_is_what_leaves_the_doubt():
    scenario = Scenario(200, {"fast": 167}).review(lambda result: result.correct)
    [summary] = scenario.findings.summaries
    doubt = explain_doubt(summary.checks["accuracy"], summary)
    assert doubt.text == "Too close to the target to tell."


@pytest.mark.parametrize(("right", "change"), [(3, "maybe_worse"), (5, "maybe_better")])
def test_an_unconfirmed_miss_is_not_called_a_change(right, change):
    grid = build_grid(Scenario(6, {"fast/a": 4, "fast/b": right}, judged=False).findings)
    assert grid.rows[0].change == change


@pytest.mark.parametrize(("mode", "label"), [("agent", "Agent"), ("dify", "Dify")])
def test_two_searching_modes_alone_are_compared_and_both_reviewed(mode, label):
    scenario = Scenario(100, {"fast": 90, mode: 60})
    assert headline(scenario.findings).text == "“Fast” is better"
    assert {result.variant for result in scenario.findings.left_to_review} == {0, 1}
    assert f"and “{label}” 60%" in scenario.report().partition('id="details"')[0]


def test_the_first_page_names_the_model_and_the_search_that_were_measured():
    scenario = Scenario(30, {"off": 9, "fast": 25})
    setup = scenario.findings.run.setup
    searching = setup.variants[1].replace(providers=("tavily", "brave"))
    setup = setup.replace(variants=(setup.variants[0], searching))
    scenario.store.update_run(scenario.id, setup=setup.model_dump_json())
    first_page = " ".join(scenario.report().partition('id="details"')[0].split())
    assert "reads the pages · Model: writer · Search: Tavily → Brave" in first_page
    assert "$0.01 – $0.01" not in first_page


def test_without_scores_the_report_is_about_fast_and_not_the_search_box():
    assert Scenario(3, dict.fromkeys(["off", "box", "fast"])).findings.leader.index == 2


def test_a_rating_of_an_outage_drill_does_not_count():
    scenario = Scenario(1, {"fast": 1})
    scenario.rate("fast", 0, searches=[Search(query="Q", origin="unavailable", drill=True)])
    scenario.rate("fast", 1)
    assert scenario.findings.summaries[0].figures["thumbs_up"] == statistics.share([True])


def test_a_share_that_a_harsh_judge_could_explain_waits_for_people():
    scenario = Scenario(200, {"off": 100, "fast": 146})
    assert scenario.accuracy().high < 0.8 and scenario.findings.recommendation == "undecided"
    assert "The judge may be wrong by this much" in scenario.report()
    assert Scenario(200, {"fast": 130}).findings.recommendation == "do_not_build"


@pytest.mark.parametrize(("judged", "status"), [(10, "met"), (30, "undecided")])
def test_a_share_that_a_kind_judge_could_explain_waits_for_people(judged, status):
    scenario = Scenario(200, {"fast": 176})
    for result in scenario.store.results(scenario.id)[:judged]:
        scenario.store.save_score(scenario.id, result.replace(is_match=False))
    assert scenario.findings.summaries[0].checks["accuracy"].status == status


def test_page_one_shows_the_best_of_each_and_names_what_is_unknown():
    right = {"off": 20, "box": 30, "fast": 50, "outside/Old": 40, "outside/Acme": 100}
    scenario = Scenario(100, right, declined=10)
    page = scenario.first_page()
    assert "Buy it" in page and "Criteria for “Acme”" in page and "Old" not in page
    assert (
        "Build : Fast 50% 10% 40% 2.0 s $100.00 Buy : Acme 100% 0% 0% – unknown No search" in page
    )
    assert "Unknown for “Acme”: Valid citations, P95 time, Cost per answer." in page
    assert {result.variant for result in scenario.findings.left_to_review} == {0, 2, 4}
    summary = json.loads(summary_json(scenario.findings, "en"))
    assert (summary["recommendation"], summary["best_bought"]) == ("buy", "Acme")
    fast = summary["variants"][2]
    assert [fast[name]["value"] for name in ("accuracy", "declined", "wrong")] == [0.5, 0.1, 0.4]
    assert (fast["wrong"]["low"], fast["wrong"]["high"]) == pytest.approx(
        statistics.wilson(0.4, 100)
    )


def test_where_both_fall_short_the_answer_is_neither():
    findings = Scenario(100, {"off": 20, "fast": 50, "builtin": 55}).findings
    assert headline(findings).text == "Neither build nor buy, as they stand"


@pytest.mark.parametrize(("declined", "status"), [(60, "met"), (0, "not_met")])
def test_the_criterion_on_wrong_answers_lets_an_honest_decline_pass(declined, status):
    criteria = Criteria(accuracy=None, wrong=0.15)
    scenario = Scenario(200, {"fast": 140}, criteria, declined=declined)
    assert scenario.review(lambda r: r.mark).findings.summaries[0].checks["wrong"].status == status


def test_people_correct_all_three_shares_and_they_add_up():
    scenario = Scenario(200, {"fast": 100}, declined=40)
    scenario.review(lambda result: Mark.RIGHT if result.correct else Mark.DECLINED)
    figures = scenario.findings.summaries[0].figures
    assert [figures[name].value for name in ("accuracy", "declined", "wrong")] == [0.5, 0.5, 0]
    assert 0 < figures["wrong"].high < 0.15


def test_word_matches_alone_meet_no_criterion_until_people_have_read_the_sample():
    scenario = Scenario(100, {"outside/Bot": 100}, judged=False)
    assert scenario.findings.recommendation == "undecided"
    assert "Matching words prove nothing" in scenario.first_page()
    assert scenario.review(lambda result: True).findings.recommendation == "buy"


@pytest.mark.parametrize(
    ("made_with", "counts"),
    [
        ({"prompt_versions": {"answer": "default"}}, True),
        ({"prompt_versions": {"answer": "3"}}, False),
        ({"model": "cheaper"}, False),
        ({"searches": [Search(query="Q", provider="brave", origin="primary")]}, False),
    ],
)
def test_only_ratings_of_what_was_measured_count(made_with, counts):
    scenario = Scenario(80, {"off": 0, "fast": 80}, Criteria(thumbs_up=0.7))
    assert "Nobody has rated" in scenario.first_page()
    for _ in range(20):
        scenario.rate("fast", 0, **made_with)
    assert scenario.findings.recommendation == ("do_not_build" if counts else "undecided")
    assert ("Nobody has rated" in scenario.first_page()) != counts


def test_thumbs_are_no_default_criterion():
    scenario = Scenario(80, {"off": 0, "fast": 80})
    for _ in range(20):
        scenario.rate("fast", 0)
    assert scenario.findings.recommendation == "build"
    assert "0% thumbs up, of 20 ratings" in scenario.report()


def test_a_deleted_conversation_leaves_its_rating_and_none_of_its_words():
    scenario = Scenario(1, {"fast": 1})
    conversations, db = Conversations(scenario.runtime.db), scenario.runtime.db
    calls = [ModelCall(job="answer", model="writer")]
    answer = Answer(question="My rash?", mode="fast", model="writer", calls=calls)
    turn = conversations.add_turn("v", "c", answer)
    count_question(scenario.runtime, "visitor:v", answer, Policy(), turn_id=turn)
    wait_for_pools()
    conversations.rate("v", turn, 1, "Handy, says ann@example.com")
    assert "My rash?" in scenario.report() and "Handy, says a•••@" in scenario.report()
    conversations.delete("v", "c")
    assert not re.search("rash|Handy", scenario.report())
    assert scenario.findings.summaries[0].figures["thumbs_up"] == statistics.share([True])
    with db.transaction() as connection:
        assert not re.search("rash|Handy", "".join(connection.iterdump()))


@pytest.mark.parametrize(
    ("answer", "expected", "reason", "words"),
    [
        ("Many clubs took part. " * 30 + "**PSG** won [1].", "PSG", "", "PSG won."),
        ("It is, " + "as many say, " * 40 + "41 km long", "41 km", "", "41 km"),
        (
            "参赛球队很多。" * 40 + "冠军是巴黎圣日耳曼。",
            "巴黎圣日耳曼",
            "",
            "冠军是巴黎圣日耳曼。",
        ),
        ("Thank you for asking. " * 30 + "Refunds take 14 days.", "", "Says 14 days.", "14 days"),
    ],
    ids=["last sentence", "one sentence", "chinese", "judged"],
)
def test_an_example_shows_the_words_that_its_score_rests_on(answer, expected, reason, words):
    shown = excerpt(answer, Question(question="Q?", expected=expected), reason)
    assert words in shown and shown.startswith("…") and len(shown) < 170


def test_page_one_counts_the_regressions_of_a_variant_that_is_better_on_the_whole():
    scenario = Scenario(100, {"fast/live": 60, "fast/draft": 90})
    for number in (3, 4):
        scenario.store.overrule(scenario.id, number, 1, Mark.WRONG)
    assert "got worse: 2. “Fast · live” had them right, such as: Q3" in scenario.first_page()


def test_what_is_missing_is_counted_in_questions():
    assert "Needs 72 questions or more." in Scenario(40, {"off": 9, "fast": 40}).first_page()


def test_an_answer_that_declines_lacks_no_citation():
    scenario = Scenario(100, {"fast": 70}, declined=30)
    for result in scenario.store.results(scenario.id)[70:]:
        scenario.store.save_score(scenario.id, result.replace(has_citation=False))
    assert scenario.findings.summaries[0].figures["citations"] == statistics.share([True] * 70)
