"""The pilot's counts, names, health and log of questions."""

import io
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from openpyxl import load_workbook

from services.answering.run import get_answer
from services.chat.conversations import Conversations
from services.common.errors import UsageError
from services.demo.rehearsal import start_rehearsal
from services.demo.script import Demo, Opening, Script
from services.operations.alerts import find_alerts, model_condition, search_condition
from services.operations.counting import count_question, outcome_of
from services.operations.figures import measure_pilot, share_used
from services.operations.names import describe_caller, name_of, save_name
from services.operations.question_log import QuestionLog
from services.records import Answer, Notice, Search, now
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.spending.ledger import caller_label, day
from services.validation.feedback import current_ratings
from tests.fakes.clock import wait_for_pools
from tests.fakes.pilot import asked
from tests.fakes.server import Response

FIRST_RELEASE = Path(__file__).parent / "data" / "0.1.0.db"
ANSWER = Answer(question="A secret?", mode="fast")


@pytest.fixture
def runtime(env):
    env(FOOTNOTE_LOG_QUESTIONS="true")
    return Runtime(load_settings())


def logged(runtime, selection="all", words=""):
    return [row.question for row in QuestionLog(runtime.db).find(selection, words=words)]


def test_the_log_is_off_by_default_and_the_counts_hold_no_text():
    runtime = Runtime(load_settings())
    asked(runtime, "A secret?")
    assert logged(runtime) == []
    [count] = runtime.db.query("SELECT * FROM asked")
    assert "secret" not in str(tuple(count))


def test_only_a_visitor_who_was_told_is_logged(runtime):
    asked(runtime, "Before?", told=False)
    asked(runtime, "After?")
    assert logged(runtime) == ["After?"]


def test_regenerating_logs_no_question_from_before_the_notice(runtime):
    asked(runtime, "Before?", instead_of=asked(runtime, "Before?", told=False))
    asked(runtime, "After?", instead_of=asked(runtime, "After?"))
    assert logged(runtime) == ["After?", "After?"]


def test_deleting_a_conversation_empties_the_log_and_keeps_the_counts(runtime):
    asked(runtime, "A secret?", rating=0)
    Conversations(runtime.db).delete("ann", "ann")
    total = measure_pilot(runtime).total
    assert (logged(runtime), total.people, total.questions, total.ratings[0]) == ([], 1, 1, 1)


def test_an_answer_that_ends_after_its_conversation_is_counted_and_not_logged(runtime):
    count_question(runtime, "visitor:ann", ANSWER, Policy(), turn_id=7, was_told=True)
    wait_for_pools("WRITES")
    assert (logged(runtime), measure_pilot(runtime).total.questions) == ([], 1)


def test_clearing_the_log_keeps_the_counts(runtime):
    asked(runtime, "A secret?")
    QuestionLog(runtime.db).clear()
    assert (logged(runtime), measure_pilot(runtime).total.questions) == ([], 1)


def test_a_rating_that_is_taken_back_no_longer_counts(runtime):
    Conversations(runtime.db).rate("ann", asked(runtime, "One?", rating=1), None, "")
    assert measure_pilot(runtime).total.ratings[1] == 0


def test_only_the_shown_versions_rating_counts_here_as_in_the_report(runtime):
    def thumbs():
        ratings = measure_pilot(runtime).total.ratings
        [today] = measure_pilot(runtime).days.values()
        assert today.ratings == ratings
        assert Counter(rating.is_up for rating in current_ratings(runtime.db)) == ratings
        return ratings[1], ratings[0]

    first = asked(runtime, "One?", rating=0)
    second = asked(runtime, "One?", instead_of=first)
    assert thumbs() == (0, 0)
    Conversations(runtime.db).rate("ann", second, 1, "")
    assert thumbs() == (1, 0)
    Conversations(runtime.db).show_version("ann", first)
    assert thumbs() == (0, 1)


def test_a_regenerated_question_counts_once_with_the_outcome_of_its_first_try(runtime):
    first = asked(runtime, "One?", status="cut_off")
    for _ in range(2):
        asked(runtime, "One?", instead_of=first)
    total = measure_pilot(runtime).total
    [today] = measure_pilot(runtime).days.values()
    assert (total.questions, total.failures, today.questions) == (1, 1, 1)


def test_a_question_whose_first_try_was_left_out_counts_when_it_is_regenerated(runtime):
    drill = Conversations(runtime.db).add_turn("ann", "ann", ANSWER)
    asked(runtime, "One?", instead_of=drill)
    assert measure_pilot(runtime).total.questions == 1


def test_the_log_keeps_a_bad_rating_after_its_answer_is_regenerated(runtime):
    asked(runtime, "One?", instead_of=asked(runtime, "One?", rating=0))
    assert logged(runtime, "rated_badly") == ["One?"]
    assert not any(row.is_follow_up for row in QuestionLog(runtime.db).find("all"))


def test_programs_are_counted_but_drills_and_validation_are_not(runtime):
    for policy in (Policy(), Policy(is_measurement=True), Policy(drill=frozenset({"folder"}))):
        count_question(runtime, "key:bot", ANSWER, policy)
    wait_for_pools("WRITES")
    figures = measure_pilot(runtime)
    assert (figures.total.questions, figures.api_questions, figures.total.people) == (1, 1, 0)


def test_quiet_days_are_kept_and_a_period_leaves_earlier_ones_out(runtime):
    asked(runtime, "Old?", created_at=now() - timedelta(days=3))
    asked(runtime, "New?")
    assert [use.questions for use in measure_pilot(runtime).days.values()] == [1, 0, 0, 1]
    assert measure_pilot(runtime, day(2)).total.questions == 1


def test_the_first_releases_questions_are_counted_and_not_logged(runtime):
    runtime.db.path.parent.mkdir()
    shutil.copy(FIRST_RELEASE, runtime.db.path)
    total = measure_pilot(runtime).total
    assert (total.people, total.outcomes, total.ratings[1]) == (1, {"answered": 2}, 1)
    assert logged(runtime) == []


def test_the_first_releases_regenerated_question_counts_once(runtime):
    runtime.db.path.parent.mkdir()
    shutil.copy(FIRST_RELEASE, runtime.db.path)
    with closing(sqlite3.connect(runtime.db.path)) as db, db:
        db.execute("UPDATE turns SET hidden = 1 WHERE rating = 1")
    total = measure_pilot(runtime).total
    assert (total.questions, total.ratings[1]) == (1, 0)


def test_the_first_releases_failures_keep_their_cause_and_its_drills_are_left_out(runtime):
    def ended(status, code, **fields):
        notice = Notice(code=code, text="", text_zh="")
        return ANSWER.replace(status=status, notices=(notice,), **fields)

    search = Search(query="q", origin="unavailable")
    answers = [
        ended("failed", "model_key"),
        ended("failed", "interrupted"),
        ended("stopped", "stopped"),
        ended("complete", "nothing_found"),
        ended("complete", "search_unavailable", searches=(search,)),
    ]
    drill = ANSWER.replace(searches=(search.replace(drill=True),))
    runtime.db.path.parent.mkdir()
    shutil.copy(FIRST_RELEASE, runtime.db.path)
    with closing(sqlite3.connect(runtime.db.path)) as db, db:
        db.executemany(
            "INSERT INTO turns (conversation, created_at, record) "
            "SELECT id, updated_at, ? FROM conversations",
            [(answer.model_dump_json(),) for answer in (*answers, drill)],
        )
    counted = runtime.db.query("SELECT outcome FROM asked ORDER BY id")[2:]
    assert [row["outcome"] for row in counted] == [outcome_of(answer) for answer in answers]


@pytest.mark.parametrize(
    ("trouble", "outcome"),
    [
        (None, "answered"),
        ("model", "model"),
        ("search", "search"),
        ("FOOTNOTE_DAILY_MODEL_CALLS", "limit"),
        ("FOOTNOTE_DAILY_PAID_SEARCHES", "limit"),
    ],
)
def test_a_failure_is_put_down_to_its_cause(trouble, outcome, env, model, tavily, ask):
    if trouble == "model":
        model.reply = Response({}, 401)
    elif trouble == "search":
        tavily.fault = Response({}, 401)
    elif trouble:
        env(**{trouble: 0})
    assert outcome_of(ask()) == outcome


def test_a_failed_model_is_blamed_even_if_no_sentence_can_be_quoted_in_its_place(
    model, tavily, ask
):
    model.reply = Response({}, 401)
    answer = ask("Who painted Guernica?")
    assert "nothing_to_quote" in [notice.code for notice in answer.notices]
    assert outcome_of(answer) == "model"


def test_every_payer_of_a_rehearsal_has_a_name_in_both_languages(model, tavily, env):
    env(FOOTNOTE_ALLOW_HOSTS="example.com")  # or the check of the connections would resolve it
    runtime = Runtime(load_settings())
    Demo(runtime.db).save(
        Script(openings=[Opening(question="Bridge?")]), Script(), runtime.settings
    )
    assert start_rehearsal(runtime, now().date()).done.wait(60)
    names = [describe_caller(label, {}) for label in measure_pilot(runtime).callers]
    assert len(names) == 3 and all(name.text != name.text_zh for name in names)


def test_a_question_over_the_rate_limit_is_not_blamed_on_the_model(env, model):
    env(FOOTNOTE_USER_QUESTIONS_PER_MINUTE=1)
    runtime = Runtime(load_settings())
    answers = [get_answer("Hi?", "off", runtime.context("visitor:ann")) for _ in range(2)]
    assert [outcome_of(answer) for answer in answers] == ["answered", "limit"]


def test_health_is_unknown_until_tried_and_follows_the_faults(model, tavily):
    runtime = Runtime(load_settings())

    def levels():
        alerts = find_alerts(runtime)
        return model_condition(runtime, alerts).level, search_condition(runtime, alerts).level

    assert levels() == ("unknown", "unknown")
    asked(runtime, "One?")
    assert levels() == ("good", "good")
    asked(runtime, "Two?", status="cut_off")
    assert levels() == ("troubled", "good")
    model.reply = tavily.fault = Response({}, 401)
    get_answer("How long?", "box", runtime.context("cli"))
    assert levels() == ("failing", "failing")


def test_a_persons_share_is_that_of_their_nearest_limit(env):
    env(FOOTNOTE_PERSON_SHARE=0.1)
    runtime = Runtime(load_settings())
    runtime.context("visitor:ann").wallet.note("model", "m", 1.5)
    assert share_used(runtime, caller_label("visitor:ann")) == 0.75


def test_a_name_is_tidied_limited_and_can_be_taken_back(runtime):
    save_name(runtime.db, "ann", " 王\n小明 ")
    with pytest.raises(UsageError, match="40 characters"):
        save_name(runtime.db, "ann", "x" * 41)
    assert name_of(runtime.db, "ann") == "王 小明"
    save_name(runtime.db, "ann", " ")
    assert name_of(runtime.db, "ann") == ""


def test_most_asked_goes_by_people_whatever_the_spelling(runtime):
    for visitor, question in [("a", "Toll?"), ("b", " ＴＯＬＬ ？"), *[("c", "Again")] * 3]:
        asked(runtime, question, visitor)
    asked(runtime, "Once", "d", instead_of=asked(runtime, "Once", "d"))
    found = QuestionLog(runtime.db).find("most_asked")
    assert [(row.times, row.people) for row in found] == [(2, 2), (3, 1)]


def test_the_log_singles_out_what_failed_and_what_was_rated_badly(runtime):
    asked(runtime, "Failed?", status="failed")
    asked(runtime, "Stopped?", status="stopped")
    asked(runtime, "Bad?", rating=0)
    asked(runtime, "Good?", rating=1)
    assert (logged(runtime, "failed"), logged(runtime, "rated_badly")) == (["Failed?"], ["Bad?"])


@pytest.mark.parametrize(
    ("words", "found"),
    [("%", ["Is 5% much?"]), ("MUCH", ["Is 5% much?"]), ("大桥", ["大桥多长？"]), ("_", [])],
)
def test_the_log_is_searched_for_plain_text(runtime, words, found):
    asked(runtime, "Is 5% much?")
    asked(runtime, "大桥多长？")
    assert logged(runtime, words=words) == found


def test_a_suggested_wording_tells_nothing_of_a_turn_that_was_not_logged(runtime):
    asked(runtime, "What is lupus?", told=False)
    asked(runtime, "Its cure?", searches=(Search(query="lupus cure", origin="primary"),))
    log = QuestionLog(runtime.db)
    [follow_up] = log.find("all")
    assert follow_up.is_follow_up
    assert log.suggest_wording(follow_up) == ""


def test_the_export_keeps_text_as_text_and_times_on_the_readers_clock(runtime):
    turn_id = asked(runtime, "=1+1\x07 多少", created_at=datetime(2026, 3, 1, 20, tzinfo=UTC))
    Conversations(runtime.db).rate("ann", turn_id, 0, "=A1")
    save_name(runtime.db, "ann", "=B2")
    data = QuestionLog(runtime.db).as_workbook("zh", timedelta(hours=8))
    header, row = load_workbook(io.BytesIO(data)).active.iter_rows()
    assert (header[2].value, row[2].value, row[7].value) == ("问题", "=1+1 多少", "=A1")
    assert row[0].value.isoformat() == "2026-03-02T04:00:00"
    assert [row[column].data_type for column in (1, 2, 7)] == ["s"] * 3
