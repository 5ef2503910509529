"""Keeps criteria, question sets, runs, results and samples in the database."""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import TypeAdapter
from pydantic_core import to_json

from services.common.errors import UsageError
from services.common.locales import phrase
from services.records import Answer, Record, Source, now
from services.storage import Database
from services.validation.records import (
    Criteria,
    Mark,
    Place,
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
    "SELECT *, (SELECT count(*) FROM results WHERE run = id) AS done, "
    "(SELECT count(*) FROM unjudged WHERE run = id) AS unjudged FROM runs"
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

    def yuan_amounts(self) -> dict[tuple[str, str], tuple[float, float]]:
        """Return the amounts that were typed in yuan, each with the dollars that it became."""
        rows = self._db.query("SELECT * FROM yuan_amounts")
        return {(kind, owner): (yuan, dollars) for kind, owner, yuan, dollars in rows}

    def save_yuan_amounts(
        self, amounts: Mapping[tuple[str, str], float | None], rate: float
    ) -> None:
        with self._db.transaction() as connection:
            for name, yuan in amounts.items():
                connection.execute("DELETE FROM yuan_amounts WHERE kind = ? AND owner = ?", name)
                if yuan:
                    sql = "INSERT INTO yuan_amounts VALUES (?, ?, ?, ?)"
                    connection.execute(sql, (*name, yuan, yuan / rate))

    def set_names(self) -> list[str]:
        """Return the names of the question sets, the last saved first."""
        rows = self._db.query("SELECT name FROM question_sets ORDER BY rowid DESC")
        return [row[0] for row in rows]

    def question_set(self, name: str) -> QuestionSet:
        rows = self._db.query("SELECT * FROM question_sets WHERE name = ?", (name,))
        return _set(rows[0]) if rows else QuestionSet(name=name, questions=())

    def save_set(self, *sets: QuestionSet, replacing: QuestionSet | None = None) -> None:
        """Add sets, all or none, in place of the one that the editor started from, if any.

        If that one has changed meanwhile, the error has the code "conflict".
        """
        with self._db.transaction() as connection:
            if replacing:
                sql = "DELETE FROM question_sets WHERE name = ? RETURNING *"
                if [*map(_set, connection.execute(sql, (replacing.name,)))] != [replacing]:
                    raise UsageError(
                        phrase(
                            "Someone else changed or deleted this set meanwhile, so nothing was "
                            "saved. Your edits are still here."
                        ),
                        code="conflict",
                    )
            sql = "SELECT 1 FROM question_sets WHERE name = ?"
            for saved in sets:
                if not saved.name.strip() or connection.execute(sql, (saved.name,)).fetchall():
                    raise UsageError(phrase("Give the set a name that no other set has."))
                _write_set(connection, saved)

    def add_question(self, name: str, question: Question) -> None:
        with self._db.transaction() as connection:
            rows = connection.execute("SELECT * FROM question_sets WHERE name = ?", (name,))
            saved = next(map(_set, rows.fetchall()), QuestionSet(name=name, questions=()))
            if not saved.holds(question.question, question.asked_at):
                _write_set(connection, saved.replace(questions=(*saved.questions, question)))

    def delete_set(self, name: str) -> None:
        self._db.query("DELETE FROM question_sets WHERE name = ?", (name,))

    def create_run(
        self,
        setup: Setup,
        questions: Sequence[Question],
        cap_usd: float,
        max_calls: int,
        *,
        name: str = "",
    ) -> int:
        total = len(setup.places(questions))
        with self._db.transaction() as connection:
            [(run_id,)] = connection.execute(
                "INSERT INTO runs (created_at, cap_usd, max_calls, name, total, setup) "
                "VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
                (now().isoformat(), cap_usd, max_calls, name, total, setup.model_dump_json()),
            )
            sql = "INSERT INTO run_questions VALUES (?, ?)"
            connection.execute(sql, (run_id, _json(questions)))
        return run_id

    def runs(self) -> list[Run]:
        return [self._checked_run(row) for row in self._db.query(f"{_RUNS} ORDER BY id DESC")]

    def run(self, run_id: int) -> Run:
        for row in self._db.query(f"{_RUNS} WHERE id = ?", (run_id,)):
            return self._checked_run(row)
        raise UsageError(phrase("This run has been deleted."))

    def run_of_command(self, command: str) -> int | None:
        return self._db.query("SELECT max(id) FROM runs WHERE command = ?", (command,))[0][0]

    def questions(self, run_id: int) -> tuple[Question, ...]:
        rows = self._db.query("SELECT questions FROM run_questions WHERE run = ?", (run_id,))
        return _masked_questions(rows[0][0])

    def update_run(self, run_id: int, **columns: object) -> None:
        changes = ", ".join(f"{column} = ?" for column in columns)
        values = [_json(v) if isinstance(v, Record | dict | tuple) else v for v in columns.values()]
        self._db.query(f"UPDATE runs SET {changes} WHERE id = ?", (*values, run_id))

    def switch_state(self, run_id: int, state: RunState) -> None:
        """Change the state of a run under way. A request to stop is never overwritten."""
        sql = "UPDATE runs SET state = ? WHERE id = ? AND state IN ('running', 'waiting')"
        self._db.query(sql, (state, run_id))

    def add_spend(self, run_id: int, spend: Spend) -> None:
        self._db.query(
            "UPDATE runs SET spent_usd = spent_usd + ?, calls = calls + ?, "
            "unpriced_calls = unpriced_calls + ?, assumed_usd = assumed_usd + ? WHERE id = ?",
            (spend.spent_usd, spend.calls, spend.unpriced_calls, spend.assumed_usd, run_id),
        )

    def delete_run(self, run_id: int) -> None:
        self._db.query("DELETE FROM runs WHERE id = ?", (run_id,))

    def lock(self, run_id: int) -> BaseFileLock:
        """Whoever works on a run holds this. The system frees it when that process dies."""
        return FileLock(self._db.path.parent / "locks" / f"run-{run_id}.lock", thread_local=False)

    def save_result(
        self, run: Run, result: Result, answer: Answer, *, needs_judge: bool = False
    ) -> None:
        with self._db.transaction() as connection:
            key = (run.id, result.number)
            connection.execute(
                "INSERT INTO results VALUES (?, ?, ?, NULL, ?, ?)",
                (*key, result.variant, result.model_dump_json(), answer.model_dump_json()),
            )
            if needs_judge:
                connection.execute("INSERT INTO unjudged VALUES (?, ?, ?)", (*key, result.variant))
            connection.execute(
                "DELETE FROM held_searches WHERE run = ? AND number = ? AND "
                "(SELECT count(*) FROM results WHERE run = ? AND number = ?) = ?",
                (*key, *key, len(run.setup.variants)),
            )

    def save_score(self, run_id: int, result: Result) -> None:
        """Replace an answer's automatic score. It no longer waits for the judge."""
        key = (run_id, result.number, result.variant)
        with self._db.transaction() as connection:
            sql = f"UPDATE results SET result = ? WHERE {_ONE_RESULT}"
            connection.execute(sql, (result.model_dump_json(), *key))
            connection.execute(f"DELETE FROM unjudged WHERE {_ONE_RESULT}", key)

    def unjudged(self, run_id: int) -> list[Place]:
        rows = self._db.query("SELECT number, variant FROM unjudged WHERE run = ?", (run_id,))
        return [(number, variant) for number, variant in rows]

    def change_judge(self, run_id: int, setup: Setup) -> None:
        with self._db.transaction() as connection:
            sql = "UPDATE runs SET setup = ?, state = 'interrupted' WHERE id = ?"
            connection.execute(sql, (setup.model_dump_json(), run_id))
            sql = "REPLACE INTO unjudged SELECT run, number, variant FROM results WHERE run = ?"
            connection.execute(sql, (run_id,))

    def results(self, run_id: int) -> list[Result]:
        """Return the scores. People's replace the automatic ones."""
        rows = self._db.query(
            "SELECT result, overruled, stratum, is_sampled, blind_score "
            "FROM results LEFT JOIN samples USING (run, number, variant) "
            "WHERE run = ? ORDER BY number, variant",
            (run_id,),
        )
        results = []
        for text, overruled, stratum, is_sampled, blind_score in rows:
            result = Result.model_validate_json(text)
            result = result.replace(
                stratum=stratum or result.automatic_stratum,
                is_sampled=bool(is_sampled),
                is_overruled=overruled is not None,
                blind_score=None if blind_score is None else Mark(blind_score),
            )
            by_person = blind_score if overruled is None else overruled
            if by_person is not None:
                result = result.scored_by_person(Mark(by_person))
            results.append(result)
        return results

    def save_sample(self, run_id: int, results: Sequence[Result], drawn: Collection[int]) -> None:
        """Fix one variant's strata and sample. Once saved, they never change."""
        rows = [(run_id, r.number, r.variant, r.stratum, r.number in drawn) for r in results]
        with self._db.transaction() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO samples (run, number, variant, stratum, is_sampled) "
                "VALUES (?, ?, ?, ?, ?)",
                rows,
            )

    def save_blind_scores(
        self, run_id: int, scores: Mapping[Place, Mark], seen: Mapping[Place, Mark | None]
    ) -> list[Place]:
        """Save each score, unless it would undo a correction that its reviewer has not seen.

        `seen` has the score that each answer had before the reviewer's eyes. Without one, a score
        is refused only if it has been corrected before. Returns the places that were refused.
        """
        refused = []
        with self._db.transaction() as connection:
            for place, mark in scores.items():
                sql = f"SELECT blind_score, replaced_scores FROM samples WHERE {_ONE_RESULT}"
                row = connection.execute(sql, (run_id, *place)).fetchone()
                if not row or row[0] == mark:  # the run may have been deleted
                    continue
                stored, replaced = row
                if stored is not None:
                    if seen[place] != stored if place in seen else replaced & 1 << mark:
                        refused.append(place)
                        continue
                    replaced |= 1 << stored
                sql = f"UPDATE samples SET blind_score = ?, replaced_scores = ? WHERE {_ONE_RESULT}"
                connection.execute(sql, (mark, replaced, run_id, *place))
        return refused

    def open_answer(self, run_id: int, reviewer: str, places: Sequence[Place]) -> Place | None:
        """Give a reviewer the first of these answers that no colleague has open.

        If all are open, it is the one that has been so for longest, since its reviewer may be gone.
        """
        with self._db.transaction() as connection:
            sql = "UPDATE samples SET reviewer = ?, opened_at = ? WHERE blind_score IS NULL AND "
            connection.execute(f"{sql} run = ? AND reviewer = ?", (None, None, run_id, reviewer))
            rows = connection.execute(
                "SELECT number, variant, coalesce(opened_at, 0) FROM samples "
                "WHERE run = ? AND is_sampled AND blind_score IS NULL",
                (run_id,),
            )
            opened = {(number, variant): at for number, variant, at in rows}
            place = min((p for p in places if p in opened), key=opened.__getitem__, default=None)
            if place:
                connection.execute(sql + _ONE_RESULT, (reviewer, now().timestamp(), run_id, *place))
        return place

    def scored_by(self, run_id: int, reviewer: str) -> list[Place]:
        """Return the scored answers that a reviewer opened, in that order."""
        rows = self._db.query(
            "SELECT number, variant FROM samples WHERE run = ? AND reviewer = ? "
            "AND blind_score IS NOT NULL ORDER BY opened_at",
            (run_id, reviewer),
        )
        return [(number, variant) for number, variant in rows]

    def evidence(self, run_id: int, number: int) -> list[Source]:
        """Return what any variant cited for a question. It is the same for all, and so blind."""
        sql = "SELECT record FROM results WHERE run = ? AND number = ? ORDER BY variant"
        answers = (Answer.model_validate_json(r[0]) for r in self._db.query(sql, (run_id, number)))
        cited = [source for answer in answers for source in answer.sources if source.cited]
        return list({s.url: s for s in sorted(cited, key=lambda s: len(s.content))}.values())[::-1]

    def answer(self, run_id: int, number: int, variant: int) -> Answer:
        sql = f"SELECT record FROM results WHERE {_ONE_RESULT}"
        return Answer.model_validate_json(self._db.query(sql, (run_id, number, variant))[0][0])

    def overrule(
        self, run_id: int, number: int, variant: int, mark: Mark | None, seen: Mark | None = None
    ) -> bool:
        """Replace the overrule that a person saw, if it is still there. None takes it back."""
        sql = f"UPDATE results SET overruled = ? WHERE {_ONE_RESULT} AND "
        sql += "(overruled IS ? OR overruled IS ?) RETURNING 1"
        return bool(self._db.query(sql, (mark, run_id, number, variant, seen, mark)))

    def votes(self, run_id: int) -> list[sqlite3.Row]:
        """Count the blind votes that an older database may hold: a, b, a's wins, b's, ties."""
        return self._db.query(
            "SELECT second, first, sum(winner IS second), sum(winner IS first), "
            "sum(winner IS NULL) FROM votes WHERE run = ? GROUP BY second, first",
            (run_id,),
        )

    def held_search(self, run_id: int, number: int) -> str | None:
        sql = "SELECT max(held) FROM held_searches WHERE run = ? AND number = ?"
        return self._db.query(sql, (run_id, number))[0][0]

    def hold_search(self, run_id: int, number: int, held: str) -> None:
        self._db.query("INSERT INTO held_searches VALUES (?, ?, ?)", (run_id, number, held))

    def _checked_run(self, row: sqlite3.Row) -> Run:
        run = _run(row)
        if run.is_active:
            try:
                with self.lock(run.id).acquire(blocking=False):
                    # Nobody holds the lock: the run has died, unless it ended a moment ago.
                    run = _run(self._db.query(f"{_RUNS} WHERE id = ?", (run.id,))[0])
                    return run.replace(state="interrupted") if run.is_active else run
            except Timeout:
                pass
        return run


@lru_cache(maxsize=4)
def _masked_questions(listed: str) -> tuple[Question, ...]:
    """A stored set may hold personal data, which a run must neither search for nor print."""
    return tuple(question.masked() for question in _QUESTIONS.validate_json(listed))


def _run(row: sqlite3.Row) -> Run:
    parsed = {name: json.loads(row[name] or "null") for name in ("setup", "cause", "dearest")}
    return Run(**{**row, **parsed})


def _set(row: sqlite3.Row) -> QuestionSet:
    return QuestionSet(**{**row, "questions": _QUESTIONS.validate_json(row["questions"])})


def _write_set(connection: sqlite3.Connection, saved: QuestionSet) -> None:
    sql = "REPLACE INTO question_sets VALUES (?, ?, ?)"
    connection.execute(sql, (saved.name, _json(saved.questions), saved.is_model_written))


def _json(value: object) -> str:
    return to_json(value).decode()
