"""Keeps criteria, question sets, runs, results and votes in the database."""

import sqlite3
from collections.abc import Sequence

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import TypeAdapter

from services.errors import UsageError
from services.locales import phrase
from services.records import Answer, now
from services.storage import Database
from services.validation.records import (
    Criteria,
    Question,
    QuestionSet,
    Result,
    Run,
    RunState,
    Setup,
    Spend,
)

_QUESTIONS = TypeAdapter(tuple[Question, ...])
_RUNS = (
    "SELECT id, created_at, state, cap_usd, max_calls, spent_usd, calls, unpriced_calls, total, "
    "setup, (SELECT count(*) FROM results WHERE run = id) AS done FROM runs"
)
_ONE_RESULT = "run = ? AND number = ? AND variant = ?"


class Store:
    def __init__(self, db: Database) -> None:
        self._db = db

    def criteria(self) -> Criteria:
        rows = self._db.query("SELECT criteria FROM criteria")
        return Criteria.model_validate_json(rows[0][0]) if rows else Criteria()

    def save_criteria(self, criteria: Criteria) -> None:
        self._db.query("REPLACE INTO criteria VALUES (1, ?)", (criteria.model_dump_json(),))

    def set_names(self) -> list[str]:
        """Return the names of the question sets, the last saved first."""
        rows = self._db.query("SELECT name FROM question_sets ORDER BY rowid DESC")
        return [row[0] for row in rows]

    def question_set(self, name: str) -> QuestionSet:
        for row in self._db.query("SELECT * FROM question_sets WHERE name = ?", (name,)):
            questions = _QUESTIONS.validate_json(row["questions"])
            return QuestionSet(**{**row, "questions": questions})
        return QuestionSet(name=name, questions=())

    def save_set(self, saved: QuestionSet, *, is_new: bool = False) -> None:
        if not saved.name.strip() or (is_new and saved.name in self.set_names()):
            raise UsageError(phrase("Give the set a name that no other set has."))
        questions = _QUESTIONS.dump_json(saved.questions).decode()
        sql = "REPLACE INTO question_sets VALUES (?, ?, ?)"
        self._db.query(sql, (saved.name, questions, saved.is_model_written))

    def add_question(self, name: str, question: Question) -> None:
        saved = self.question_set(name)
        if question not in saved.questions:
            self.save_set(saved.replace(questions=(*saved.questions, question)))

    def delete_set(self, name: str) -> None:
        self._db.query("DELETE FROM question_sets WHERE name = ?", (name,))

    def create_run(
        self,
        setup: Setup,
        questions: Sequence[Question],
        cap_usd: float,
        max_calls: int,
        command: str | None = None,
    ) -> int:
        total = len(questions) * len(setup.variants)
        with self._db.transaction() as connection:
            [(run_id,)] = connection.execute(
                "INSERT INTO runs (created_at, cap_usd, max_calls, command, total, setup) "
                "VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
                (now().isoformat(), cap_usd, max_calls, command, total, setup.model_dump_json()),
            )
            listed = _QUESTIONS.dump_json(tuple(questions)).decode()
            connection.execute("INSERT INTO run_questions VALUES (?, ?)", (run_id, listed))
        return run_id

    def runs(self) -> list[Run]:
        return [self._run(row) for row in self._db.query(f"{_RUNS} ORDER BY id DESC")]

    def run(self, run_id: int) -> Run:
        for row in self._db.query(f"{_RUNS} WHERE id = ?", (run_id,)):
            return self._run(row)
        raise UsageError(phrase("This run has been deleted."))

    def run_of_command(self, command: str) -> int | None:
        return self._db.query("SELECT max(id) FROM runs WHERE command = ?", (command,))[0][0]

    def questions(self, run_id: int) -> tuple[Question, ...]:
        rows = self._db.query("SELECT questions FROM run_questions WHERE run = ?", (run_id,))
        return _QUESTIONS.validate_json(rows[0][0])

    def update_run(self, run_id: int, **columns: object) -> None:
        changes = ", ".join(f"{column} = ?" for column in columns)
        self._db.query(f"UPDATE runs SET {changes} WHERE id = ?", (*columns.values(), run_id))

    def switch_state(self, run_id: int, state: RunState) -> None:
        """Change the state of a run under way. A request to stop is never overwritten."""
        sql = "UPDATE runs SET state = ? WHERE id = ? AND state IN ('running', 'waiting')"
        self._db.query(sql, (state, run_id))

    def add_spend(self, run_id: int, spend: Spend) -> None:
        self._db.query(
            "UPDATE runs SET spent_usd = spent_usd + ?, calls = calls + ?, "
            "unpriced_calls = unpriced_calls + ? WHERE id = ?",
            (spend.spent_usd, spend.calls, spend.unpriced_calls, run_id),
        )

    def delete_run(self, run_id: int) -> None:
        self._db.query("DELETE FROM runs WHERE id = ?", (run_id,))

    def lock(self, run_id: int) -> BaseFileLock:
        """Whoever works on a run holds this. The system frees it when that process dies."""
        return FileLock(self._db.path.parent / "locks" / f"run-{run_id}.lock", thread_local=False)

    def save_result(self, run: Run, result: Result, answer: Answer) -> None:
        with self._db.transaction() as connection:
            key = (run.id, result.number)
            connection.execute(
                "INSERT INTO results VALUES (?, ?, ?, NULL, ?, ?)",
                (*key, result.variant, result.model_dump_json(), answer.model_dump_json()),
            )
            connection.execute(
                "DELETE FROM held_searches WHERE run = ? AND number = ? AND "
                "(SELECT count(*) FROM results WHERE run = ? AND number = ?) = ?",
                (*key, *key, len(run.setup.variants)),
            )

    def results(self, run_id: int) -> list[Result]:
        """Return the scores in force, without the bulky answer records."""
        sql = "SELECT result, overruled FROM results WHERE run = ? ORDER BY number, variant"
        results = []
        for text, overruled in self._db.query(sql, (run_id,)):
            result = Result.model_validate_json(text)
            if overruled is not None:
                result = result.replace(correct=bool(overruled), scored_by="person", reason="")
            results.append(result)
        return results

    def answer(self, run_id: int, number: int, variant: int) -> Answer:
        sql = f"SELECT record FROM results WHERE {_ONE_RESULT}"
        return Answer.model_validate_json(self._db.query(sql, (run_id, number, variant))[0][0])

    def overrule(self, run_id: int, number: int, variant: int, correct: bool | None) -> None:
        """Set a person's score. None brings the automatic score back."""
        sql = f"UPDATE results SET overruled = ? WHERE {_ONE_RESULT}"
        self._db.query(sql, (correct, run_id, number, variant))

    def vote(self, run_id: int, number: int, pair: Sequence[int], winner: int | None) -> None:
        sql = "REPLACE INTO votes VALUES (?, ?, ?, ?, ?)"
        self._db.query(sql, (run_id, number, *sorted(pair), winner))

    def votes(self, run_id: int, pair: Sequence[int]) -> dict[int, int | None]:
        """Return the winning variant of each question that got a vote, or None for a tie."""
        sql = "SELECT number, winner FROM votes WHERE run = ? AND first = ? AND second = ?"
        return {row[0]: row[1] for row in self._db.query(sql, (run_id, *sorted(pair)))}

    def held_search(self, run_id: int, number: int) -> str | None:
        sql = "SELECT max(held) FROM held_searches WHERE run = ? AND number = ?"
        return self._db.query(sql, (run_id, number))[0][0]

    def hold_search(self, run_id: int, number: int, held: str) -> None:
        self._db.query("INSERT INTO held_searches VALUES (?, ?, ?)", (run_id, number, held))

    def _run(self, row: sqlite3.Row) -> Run:
        run = Run(**{**row, "setup": Setup.model_validate_json(row["setup"])})
        if run.is_active:
            try:
                with self.lock(run.id).acquire(blocking=False):
                    # Nobody holds the lock: the run has died, unless it ended a moment ago.
                    [(state,)] = self._db.query("SELECT state FROM runs WHERE id = ?", (run.id,))
                    run = run.replace(state=state)
                    return run.replace(state="interrupted") if run.is_active else run
            except Timeout:
                pass
        return run
