"""Rehearses the demo: checks every connection, asks the whole script, and keeps the answers."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial

from services.answering.context import History
from services.answering.run import add_usage, get_answer
from services.answering.steps.verifying import check_answer, with_verdicts
from services.common.errors import FootnoteError, UsageError
from services.common.locales import Phrase, phrase
from services.common.threads.pools import BACKGROUND, relay
from services.common.threads.stopping import Stop
from services.demo.script import Cue, Demo, Opening, Script, rehearsed_drills
from services.operations.counting import is_sound, outcome_of
from services.records import Answer, Notice, Record, now, total
from services.runtime import Runtime
from services.setup.doctor import examine
from services.setup.first_screen import policy_for

_CALLER = "rehearsal"
_NO_OPENING = Notice.of(
    "no_opening", phrase("The question before it was not recorded, so this one was not asked.")
)


class Connection(Record):
    part: Phrase
    problem: Notice | None


class RehearsalOutcome(Record):
    """What a rehearsal found. A question that failed keeps any earlier recording."""

    at: datetime
    connections: tuple[Connection, ...]
    failures: dict[str, tuple[Notice, ...]]  # by the key of a cue
    cost_usd: float | None  # of the answers
    was_stopped: bool = False

    @property
    def is_flawless(self) -> bool:
        has_fault = any(connection.problem for connection in self.connections)
        return not (has_fault or self.failures or self.was_stopped)


_latest: "Rehearsal | None" = None
_lock = threading.Lock()


def running_rehearsal() -> "Rehearsal | None":
    return _latest if _latest and not _latest.done.is_set() else None


def last_outcome(runtime: Runtime) -> RehearsalOutcome | None:
    rows = runtime.db.query("SELECT record FROM demo WHERE part = 'outcome'")
    return RehearsalOutcome.model_validate_json(rows[0][0]) if rows else None


def start_rehearsal(runtime: Runtime, today: date) -> "Rehearsal":
    """Rehearse the saved script in the background, or join the rehearsal that is under way."""
    global _latest
    script = Demo(runtime.db).script()
    if not script.openings:
        raise UsageError(phrase("Write at least one opening question first."))
    with _lock:
        if running := running_rehearsal():
            return running
        rehearsal = _latest = Rehearsal(runtime, today, len(list(script.cues(runtime.settings))))
    BACKGROUND.start(rehearsal.run, script)
    return rehearsal


@dataclass
class Rehearsal:
    runtime: Runtime
    today: date
    count: int  # of the answers to record
    asked: int = 0
    stop: Stop = field(default_factory=Stop)
    done: threading.Event = field(default_factory=threading.Event)

    def run(self, script: Script) -> None:
        try:
            connections = tuple(self._check_connections())
            failures, costs = {}, []
            openings = [partial(self._rehearse, opening) for opening in script.openings]
            for cue, answer in relay(openings, self.stop):
                self.asked += 1
                costs.append(answer.usage.cost_usd)
                if self._is_worth_playing(answer, cue.drill):
                    Demo(self.runtime.db).record(cue, answer)
                else:
                    failures[cue.key] = answer.notices
            if was_stopped := self.stop.is_set():
                costs.append(None)  # of the answers that were under way
            elif not failures:
                Demo(self.runtime.db).drop_unused(script)
            outcome = RehearsalOutcome(
                at=now(),
                connections=connections,
                failures=failures,
                cost_usd=total(costs),
                was_stopped=was_stopped,
            )
            sql = "REPLACE INTO demo VALUES ('outcome', ?)"
            self.runtime.db.query(sql, (outcome.model_dump_json(),))
        finally:
            self.done.set()

    def _check_connections(self) -> Iterator[Connection]:
        for checkup in examine(self.runtime, self.stop):
            if checkup.is_tried:
                problem = Notice.from_error(checkup.problem) if checkup.problem else None
                yield Connection(part=checkup.part, problem=problem)

    def _rehearse(self, opening: Opening) -> Iterator[tuple[Cue, Answer]]:
        """Ask an opening's questions in turn, and each again in every outage drill."""
        history: list[Answer] = []
        for cue in opening.chat_cues():
            answer = self._ask(cue, history, is_checked=True)
            yield cue, answer
            for drill in rehearsed_drills(self.runtime.settings):
                drilled = cue._replace(drill=drill)
                yield drilled, self._ask(drilled, history, is_checked=False)
            history.append(answer)
        for cue in opening.compare_cues():
            yield cue, self._ask(cue, [], is_checked=False)

    def _ask(self, cue: Cue, history: list[Answer], *, is_checked: bool) -> Answer:
        failed = Answer(question=cue.question, mode=cue.variant.mode, status="failed")
        if not all(map(self._is_worth_playing, history[:1])):
            return failed.replace(notices=(_NO_OPENING,))
        policy = policy_for(cue.question, self.runtime.settings, cue.drill)
        ctx = replace(
            cue.variant.context(self.runtime, _CALLER, policy),
            history=History(tuple(history)),
            today=self.today,
            stop=self.stop,
        )
        try:
            answer = get_answer(cue.question, cue.variant.mode, ctx)
        except UsageError as error:  # a mode that no longer has what it needs
            return failed.replace(notices=(Notice.from_error(error),))
        if is_checked and ctx.model and self._is_worth_playing(answer):
            with contextlib.suppress(FootnoteError):  # it is then recorded as unchecked
                answer = with_verdicts(answer, check_answer(answer, ctx))
        return add_usage(answer, ctx.tally)

    def _is_worth_playing(self, answer: Answer, drill: frozenset[str] = frozenset()) -> bool:
        """Only a sound answer from a search that worked may replace a recording.

        With every web provider off, the drill shows stale results or that none are left, unless a
        document happens to match.
        """
        if drill and drill | {"folder"} >= set(self.runtime.settings.provider_chain):
            has_model_worked = all(call.has_replied for call in answer.calls)
            return is_sound(answer) or (outcome_of(answer) == "search" and has_model_worked)
        origins = {search.origin for search in answer.searches}
        return is_sound(answer) and not origins & {"stale", "unavailable"}
