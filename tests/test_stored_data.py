"""A database from each released format opens whole. Never regenerate one: add the next."""

import shutil
import threading
from pathlib import Path

import pytest

from services.chat.session import Chat
from services.records import SearchRecord
from services.runtime import Runtime
from services.settings import Settings
from services.storage import Database
from services.threads.pools import BACKGROUND
from services.validation.feedback import current_feedback
from services.validation.findings.weighing import find
from services.validation.report.rendering import render_report
from services.validation.store import Store
from services.visitors.visitor import Visitor


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("data/*.db")), ids=lambda f: f.stem
)
def test_everything_that_was_stored_is_still_there(file, tmp_path):
    shutil.copy(file, tmp_path / "footnote.db")
    runtime = Runtime(Settings(data_dir=tmp_path, providers="folder", admin_password="editor"))
    db = runtime.db

    visitor = Visitor("cookie", runtime.settings, db)
    assert (visitor.language, visitor.role) == ("zh", "editor")
    [conversation] = Chat(runtime, visitor.id).store.titles(visitor.id, 10)
    chat = Chat(runtime, visitor.id, conversation)
    first, second = chat.turns(10)
    assert (first.answer.answer, first.rating, first.comment) == (
        "The bridge is 41 km long [1].",
        1,
        "Clear",
    )
    assert (first.answer.sources[0].cited, first.answer.usage.cost_usd) == (
        True,
        pytest.approx(0.00828),
    )
    assert (second.answer.question, second.answer.prompt_versions["answer"]) == (
        "过桥费是多少？",
        "1",
    )
    assert chat.topics.recall("another", "bridge")[0] == first.answer.question

    assert runtime.prompts.live()["answer"].text == "Today is {{today}}. 简短回答，$5 {x}."
    assert runtime.prompts.versions("answer")[0].note == "Shorter"

    cached = db.query("SELECT record FROM search_cache")
    assert [len(SearchRecord.model_validate_json(row[0]).results) for row in cached] == [2, 2]
    assert db.query("SELECT sum(calls) FROM ledger WHERE kind = 'search'")[0][0] == 2

    store = Store(db)
    assert store.criteria().accuracy == 0.75
    [run] = store.runs()
    assert store.questions(run.id) == store.question_set("Bridges").questions
    findings = find(db, run.id)
    assert [standing.outcomes["right"] for standing in findings.standings] == [1, 2]
    assert store.votes(run.id, (0, 1)) == {0: 1}
    assert [r.scored_by for r in findings.results if r.is_overruled] == ["person"]
    assert findings.feedback == current_feedback(db)
    chat.store.delete(visitor.id, conversation)
    report = render_report(runtime, find(db, run.id), "en")
    assert "Bridges" in report and "Clear" in report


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
