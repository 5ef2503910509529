"""One question, answered by two or three variants at once. The last comparisons are stored."""

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from cachetools import LRUCache

from services.answering.labels import is_recording
from services.chat.live import LiveAnswer
from services.chat.playback import is_fallback_recording, play, prepare_answer
from services.demo.script import Cue, Demo
from services.operations.counting import FAILURES, count_question, is_sound, outcome_of
from services.records import Answer, Filters, Notice
from services.runtime import Policy, Runtime
from services.setup.variants import AnswerVariant, require_comparable
from services.storage import StorageError

_KEPT = 20


@dataclass(eq=False)
class LiveComparison:
    id: int | None  # None: the database could not take it
    question: str
    variants: tuple[AnswerVariant, ...]
    answers: list[Answer | LiveAnswer]

    @property
    def running(self) -> list[LiveAnswer]:
        lives = (answer for answer in self.answers if isinstance(answer, LiveAnswer))
        return [live for live in lives if not live.done.is_set()]

    @property
    def quality(self) -> tuple[int, int]:
        """How many variants have a sound answer, and how many of those did not fall back."""
        sound = [each for each in self.answers if isinstance(each, Answer) and is_sound(each)]
        return len(sound), sum(not is_fallback_recording(answer) for answer in sound)

    def stop(self) -> None:
        for live in self.running:
            live.stop()


# By visitor: the comparison under way, or one that the database could not take.
_unsaved: LRUCache[str, LiveComparison] = LRUCache(1000)
_lock = threading.Lock()


class Comparisons:
    def __init__(
        self, runtime: Runtime, visitor: str, *, is_editor: bool, today: date | None = None
    ) -> None:
        self._runtime, self._db, self._visitor = runtime, runtime.db, visitor
        self._is_editor, self._today = is_editor, today

    def start(
        self,
        question: str,
        variants: tuple[AnswerVariant, ...],
        policy: Policy,
        *,
        filters: Filters | None = None,
        prefers_recording: bool = False,
        was_told: bool = False,
    ) -> LiveComparison:
        """Start the answers. The same comparison, asked again while it runs, is not paid twice."""
        require_comparable(variants, self._runtime.settings, is_editor=self._is_editor)
        question, caller = question.strip(), f"visitor:{self._visitor}"
        filters, demo = filters or Filters(), Demo(self._db)
        is_rehearsed = filters == Filters()  # filters make it another question
        recordings = [demo.recording(Cue(question, v)) if is_rehearsed else None for v in variants]
        admit = self._runtime.context(caller).admit  # shared, so that it counts as one question
        answers: list[Answer | LiveAnswer] = []
        for variant, recording in zip(variants, recordings, strict=True):
            ctx = variant.context(self._runtime, caller, policy)
            ctx = replace(ctx, admit=admit, filters=filters, today=self._today or ctx.today)
            if recording and prefers_recording:
                answers.append(play(recording, ctx.settings, is_chosen=True))
            else:
                answers.append(
                    prepare_answer(question, variant.mode, ctx, self._runtime, recording)
                )
        comparison = LiveComparison(None, question, variants, answers)
        with _lock:
            earlier = _unsaved.get(self._visitor)
            is_same = earlier and (earlier.question, earlier.variants) == (question, variants)
            if earlier and is_same and earlier.running and not prefers_recording:
                return earlier
            if not all(recordings):
                admit()
            _unsaved[self._visitor] = comparison
        if earlier:
            earlier.stop()
        self._store(comparison)

        def finish(place: int, live: LiveAnswer, answer: Answer) -> Answer:
            if live.fallback:
                answer = play(live.fallback, self._runtime.settings, is_chosen=False)
            with _lock:
                answers[place] = answer
                ended = [each for each in answers if isinstance(each, Answer)]
            counted = [each for each in ended if not is_recording(each)]
            if counted and len(ended) == len(answers):
                worst = max(counted, key=lambda each: outcome_of(each) in FAILURES)
                count_question(self._runtime, caller, worst, policy, was_told=was_told)
            self._store(comparison, place)
            return answer

        for place, live in enumerate(list(answers)):
            if isinstance(live, LiveAnswer):
                live.start(partial(finish, place, live))
        return comparison

    def questions(self) -> dict[int, str]:
        """Return the stored comparisons by id, the latest first."""
        sql = "SELECT id, question FROM comparisons WHERE visitor = ? ORDER BY id DESC"
        return {row[0]: row[1] for row in self._db.query_or_nothing(sql, self._visitor)}

    def open(self, comparison_id: int | None = None) -> LiveComparison | None:
        """Return a comparison, by default the latest."""
        with _lock:
            unsaved = _unsaved.get(self._visitor)
        if unsaved and comparison_id in (None, unsaved.id):
            return unsaved
        return next(self._load("id = coalesce(?, id)", comparison_id, limit=1), None)

    def better_than(self, comparison: LiveComparison) -> LiveComparison | None:
        """Return an earlier run of the same comparison, if fewer of its variants went wrong."""
        if comparison.running or min(comparison.quality) == len(comparison.variants):
            return None
        same = comparison.question, json.dumps(comparison.variants), comparison.id
        earlier = self._load("question = ? AND sides = ? AND id < ?", *same)
        best = max([comparison, *earlier], key=lambda each: each.quality)
        return None if best is comparison else best

    def clear(self) -> None:
        with _lock:
            unsaved = _unsaved.pop(self._visitor, None)
        if unsaved:
            unsaved.stop()
        searched = self._db.query(
            "SELECT json_extract(search.value, '$.query') FROM comparisons, "
            "json_each(answers) AS answer, json_each(answer.value, '$.searches') AS search "
            "WHERE visitor = ?",
            (self._visitor,),
        )
        self._runtime.forget(row[0] for row in searched)
        self._db.query("DELETE FROM comparisons WHERE visitor = ?", (self._visitor,))

    def _load(self, where: str, *values: object, limit: int = _KEPT) -> Iterator[LiveComparison]:
        sql = f"SELECT * FROM comparisons WHERE visitor = ? AND {where} ORDER BY id DESC LIMIT ?"
        for row in self._db.query_or_nothing(sql, self._visitor, *values, limit):
            variants = tuple(AnswerVariant(*variant) for variant in json.loads(row["sides"]))
            answers = [Answer.model_validate(answer) for answer in json.loads(row["answers"])]
            yield LiveComparison(row["id"], row["question"], variants, [*answers])

    def _store(self, comparison: LiveComparison, place: int | None = None) -> None:
        """Store a comparison that has just begun, or whose answer at this place has ended."""
        try:
            with self._db.transaction() as db:  # so that the last writer has the latest answers
                answers = [a.stub if isinstance(a, LiveAnswer) else a for a in comparison.answers]
                records = f"[{','.join(answer.model_dump_json() for answer in answers)}]"
                is_whole = all(isinstance(answer, Answer) for answer in comparison.answers)
                if place is None:
                    [[comparison.id]] = db.execute(
                        "INSERT INTO comparisons VALUES (NULL, ?, ?, ?, ?) RETURNING id",
                        (
                            self._visitor,
                            comparison.question,
                            json.dumps(comparison.variants),
                            records,
                        ),
                    ).fetchall()
                    db.execute(
                        "DELETE FROM comparisons WHERE id IN (SELECT id FROM comparisons "
                        "WHERE visitor = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
                        (self._visitor, _KEPT),
                    )
                else:
                    sql = "UPDATE comparisons SET answers = ? WHERE id = ?"
                    db.execute(sql, (records, comparison.id))
        except StorageError as error:
            if place is not None and isinstance(answer := comparison.answers[place], Answer):
                notices = (*answer.notices, Notice.from_error(error))
                comparison.answers[place] = answer.replace(notices=notices)
            return
        with _lock, contextlib.suppress(KeyError):
            if is_whole and comparison.id and _unsaved[self._visitor] is comparison:
                del _unsaved[self._visitor]
