"""A database from each stored format opens whole. Never regenerate one: add the next.

Each was written by Footnote itself. All hold the same editor, conversation, prompt and first run.
"""

import json
import re
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from services.access.visitor import Visitor
from services.answering.holding import Held
from services.chat.comparing import Comparisons
from services.chat.preferences import load_preferences
from services.chat.session import Chat
from services.chat.sharing import find_share
from services.common.threads.pools import BACKGROUND
from services.demo.rehearsal import last_outcome
from services.demo.script import Demo
from services.operations.figures import measure_pilot
from services.operations.names import name_of
from services.operations.question_log import QuestionLog
from services.records import SearchRecord
from services.runtime import Runtime
from services.settings import Settings
from services.spending.ledger import add_up
from services.storage import Database, StorageError
from services.validation.feedback import current_ratings
from services.validation.findings.analysis import analyze
from services.validation.report.exports import results_jsonl
from services.validation.report.rendering import render_report
from services.validation.store import Store

FILES = {file.stem: file for file in sorted(Path(__file__).parent.glob("data/*.db"))}
QUESTION, ANSWER = "How long is the Strait Bridge?", "The bridge is 41 km long [1]."
RUN = 1


def only(*releases):
    return pytest.mark.parametrize("file", releases, indirect=True)


@pytest.fixture(params=FILES)
def file(request, tmp_path):
    return shutil.copy(FILES[request.param], tmp_path / "footnote.db")


@pytest.fixture
def runtime(file):
    return Runtime(Settings(data_dir=file.parent, providers="folder", admin_password="editor"))


@pytest.fixture
def store(runtime):
    return Store(runtime.db)


@pytest.fixture
def editor(runtime):
    return Visitor("cookie", runtime.settings, runtime.db)


@pytest.fixture
def chat(runtime, editor):
    return only_chat(runtime, editor)


@pytest.fixture
def unlocked_chat(runtime):
    visitor = Visitor("other cookie", runtime.settings, runtime.db)
    visitor.unlock("my code")
    return only_chat(runtime, visitor)


def only_chat(runtime, visitor):
    [conversation] = Chat(runtime, visitor.id).store.titles(visitor.id, 10)
    return Chat(runtime, visitor.id, conversation)


def report_text(runtime, language):
    report = render_report(runtime, analyze(runtime.db, RUN), language)
    return re.sub(r"(?s)<style.*?</style>|<svg.*?</svg>|<[^>]*>", " ", report)


def contents(file):
    with closing(sqlite3.connect(file)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def test_the_newest_file_has_rows_in_every_table(tmp_path):
    shutil.copy([*FILES.values()][-1], tmp_path / "footnote.db")
    db = Database(tmp_path)
    tables = [row[0] for row in db.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert [table for table in tables if not db.query(f"SELECT 1 FROM {table}")] == []


def test_it_opens_sound(runtime):
    assert runtime.db.find_fault(thorough=True) is None


def test_an_editor_is_still_signed_in_with_their_language(editor):
    assert (editor.role, editor.language) == ("editor", "zh")


def test_a_conversation_keeps_its_turns(chat):
    turns = [(turn.answer.question, turn.answer.answer) for turn in chat.turns(10)]
    assert turns == [(QUESTION, ANSWER), ("过桥费是多少？", ANSWER)]


def test_a_turn_keeps_its_rating(chat):
    assert [(turn.rating, turn.comment) for turn in chat.turns(10)] == [(1, "Clear"), (None, "")]


def test_an_answer_keeps_its_citations(chat):
    assert [source.cited for source in chat.turns(10)[0].answer.sources] == [True, False]


def test_an_answer_keeps_its_cost(chat):
    answer = chat.turns(10)[0].answer
    assert answer.usage.cost_usd == pytest.approx(0.008 + 0.00014 * len(answer.calls))


def test_an_answer_keeps_its_prompts_version(chat):
    assert chat.turns(10)[0].answer.prompt_versions["answer"] == "1"


def test_a_topic_is_still_recalled(chat):
    assert chat.topics.recall("another", "bridge")[0] == QUESTION


def test_a_published_prompt_is_still_live(runtime):
    assert runtime.prompts.live()["answer"].text == "Today is {{today}}. 简短回答，$5 {x}."


def test_a_published_prompt_keeps_its_note(runtime):
    assert [version.note for version in runtime.prompts.versions("answer")] == ["Shorter"]


def test_cached_searches_can_be_read(runtime):
    cached = runtime.db.query("SELECT record FROM search_cache")
    assert [len(SearchRecord.model_validate_json(row[0]).results) for row in cached] == [2, 2]


@pytest.mark.parametrize(("file", "count"), [("0.1.0", 2), ("0.2.0", 3)], indirect=["file"])
def test_search_fees_are_in_the_ledger(runtime, count):
    fees = add_up(e for e in runtime.ledger.entries() if e.kind == "search" and e.is_capped)
    assert (fees.searches, fees.cost_usd) == (count, count * 0.008)


def test_the_criteria_are_kept(store):
    assert store.criteria().accuracy == 0.75


def test_a_question_set_and_a_runs_copy_of_it_are_kept(store):
    for questions in (store.question_set("Bridges").questions, store.questions(RUN)):
        assert [question.expected for question in questions] == ["41 km", "2031"]


def test_a_run_keeps_its_scores(runtime):
    assert [summary.outcomes["right"] for summary in analyze(runtime.db, RUN).summaries] == [1, 2]


def test_a_run_keeps_a_persons_score(store):
    overruled = [(r.number, r.variant, r.scored_by) for r in store.results(RUN) if r.is_overruled]
    assert overruled == [(1, 1, "person")]


def test_a_runs_report_shows_its_stored_votes(runtime):
    assert "Blind votes: 1 for “Fast”, 0 for “Search box”, 0 tied." in report_text(runtime, "en")


def test_a_runs_answers_can_be_exported(runtime, store):
    lines = results_jsonl(store, analyze(runtime.db, RUN))
    assert [json.loads(line)["answer"] for line in lines] == [ANSWER] * 4


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_runs_report_shows_its_set_and_its_scores(runtime, language):
    assert {"50%", "100%"} <= set(re.findall(r"\d+%", text := report_text(runtime, language)))
    assert "Bridges" in text


def test_a_runs_report_loses_the_comment_of_a_deleted_conversation(runtime, chat):
    assert "Clear" in report_text(runtime, "en")
    chat.delete()
    assert "Clear" not in report_text(runtime, "en")
    assert [rating.is_up for rating in analyze(runtime.db, RUN).ratings] == [True]


@only("0.1.0")
def test_the_first_releases_model_costs_enter_the_ledger(runtime):
    paid = add_up(e for e in runtime.ledger.entries() if e.kind == "model" and e.is_capped)
    assert (paid.model_calls, paid.cost_usd) == (4, 0.00056)


@only("0.1.0")
def test_the_first_releases_answer_keeps_its_exact_cost(chat):
    assert chat.turns(10)[0].answer.usage.cost_usd == pytest.approx(0.00828)


@only("0.1.0")
def test_the_first_releases_run_is_given_the_chats_ratings(runtime):
    assert analyze(runtime.db, RUN).ratings == current_ratings(runtime.db)


@only("0.1.0")
def test_an_older_format_is_backed_up_as_it_was(runtime, file):
    runtime.db.query("SELECT 1")
    assert contents(file.with_name("footnote-format-4.backup")) == contents(FILES["0.1.0"])


@only("0.1.0")
def test_without_a_backup_nothing_is_migrated(runtime, file):
    file.with_name("footnote-format-4.backup").mkdir()
    with pytest.raises(StorageError):
        runtime.db.query("SELECT 1")
    assert contents(file) == contents(FILES["0.1.0"])


@only("0.1.0")
def test_a_migration_that_fails_halfway_changes_nothing(runtime, file):
    with closing(sqlite3.connect(file)) as db:
        db.execute("CREATE TABLE lockers (in_the_way)")
    before = contents(file)
    with pytest.raises(StorageError, match="lockers"):
        runtime.db.query("SELECT 1")
    assert contents(file) == before


def test_a_new_database_needs_no_backup(tmp_path):
    Database(tmp_path).query("SELECT 1")
    assert list(tmp_path.glob("*.backup")) == []


@only("0.2.0", "0.3.0")
class TestWhatTheSecondFormatAdded:
    def test_a_name(self, runtime, editor):
        assert name_of(runtime.db, editor.id) == "李 Ann"

    def test_a_draft(self, runtime, editor):
        assert runtime.prompts.saved_draft(editor.id, "answer").text == "Answer in one line."

    def test_a_shared_link(self, runtime, chat):
        assert find_share(runtime.db, chat.share.link).answers()[0].question == QUESTION

    def test_an_attachment_behind_a_personal_code(self, unlocked_chat):
        [attached] = unlocked_chat.attachments.sources()
        assert attached.content == "The toll is 9 euros. 过桥费九欧元。"

    def test_the_versions_of_an_answer(self, unlocked_chat):
        [turn] = unlocked_chat.turns(10)
        assert (turn.answer.answer, len(turn.versions)) == ("It is 41 km long [2].", 2)

    def test_a_comparison(self, runtime, editor):
        comparison = Comparisons(runtime, editor.id, is_editor=True).open()
        assert [answer.mode for answer in comparison.answers] == ["off", "fast"]

    def test_a_demos_recording(self, runtime):
        demo = Demo(runtime.db)
        cue = next(demo.script().cues(runtime.settings))
        assert demo.recording(cue).answer == ANSWER

    def test_a_rehearsals_outcome(self, runtime):
        assert last_outcome(runtime).failures == {}

    def test_the_count_of_questions(self, runtime):
        assert measure_pilot(runtime).total.questions == 4

    def test_the_log_of_questions(self, runtime):
        logged = QuestionLog(runtime.db).find("all")
        assert [each.question for each in logged] == ["过桥费是多少？", QUESTION]

    def test_an_amount_in_yuan(self, store):
        assert store.yuan_amounts() == {("criterion", "cost_usd"): (0.21, 0.03)}

    def test_a_blind_score(self, store):
        assert [(r.number, r.variant) for r in store.results(RUN) if r.blind_score] == [(0, 1)]

    def test_a_decision(self, store):
        assert store.run(RUN).next_steps == "Import into Dify"

    def test_an_answer_that_waits_for_the_judge(self, store):
        assert store.unjudged(2) == [(0, 0)]

    def test_why_a_run_stopped(self, store):
        assert store.run(2).cause.text.startswith("The judge failed")

    def test_the_held_search_of_an_unfinished_run(self, store):
        assert Held.model_validate_json(store.held_search(3, 0)).queries == (QUESTION,)


@only("0.3.0")
def test_an_editor_is_still_presenting(runtime, editor):
    assert load_preferences(runtime.db, editor.id).is_presenting


def test_many_threads_can_open_a_fresh_database_at_once(tmp_path):
    together = threading.Barrier(8)

    def add_visitor(db):
        together.wait()
        db.query("INSERT INTO visitors (id) VALUES (random())")

    for attempt in range(30):
        db = Database(tmp_path / str(attempt))
        for adding in [BACKGROUND.submit(add_visitor, db) for _ in range(8)]:
            adding.result()
        assert len(db.query("SELECT * FROM visitors")) == 8
    assert Database(db.path.parent).query("PRAGMA journal_mode")[0][0] == "wal"
