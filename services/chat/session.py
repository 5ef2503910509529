"""One visitor's conversation: asking in the background, and storing what comes back."""

import contextlib
import logging
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date

from cachetools import LRUCache

from services.answering.context import HISTORY_TURNS, History, RunContext, without_citations
from services.answering.run import add_usage
from services.answering.steps.verifying import check_answer, with_verdicts
from services.chat.conversations import Attachments, Conversations, ShownTurn
from services.chat.live import LiveAnswer, in_bursts
from services.chat.memory import Topics, update_summary, without_topics
from services.chat.playback import play, prepare_answer
from services.chat.sharing import Share
from services.checks.masking import mask_personal_data
from services.common.errors import FootnoteError
from services.common.locales import in_language
from services.common.text import fold, is_chinese, well_formed
from services.common.text.addresses import find_links
from services.common.threads.pools import ANSWERS
from services.common.threads.single_flight import SingleFlight
from services.common.threads.stopping import Stop
from services.demo.script import Cue, Demo, as_rehearsed
from services.llm.client import ModelClient
from services.llm.messages import build_messages, find_json
from services.operations.counting import count_question, is_sound
from services.records import Answer, Filters, Notice, Turn
from services.runtime import Policy, Runtime
from services.setup.first_screen import folder_examples
from services.setup.variants import AnswerVariant, require_mode
from services.storage import StorageError

log = logging.getLogger(__name__)
_UNANSWERED = "(not answered yet)"  # history leaves out a question whose answer is empty
SUGGESTIONS = 3
_QUESTION_CHARS, _ANSWER_CHARS, _SUGGESTION_CHARS = 500, 1500, 160
_MAX_TOKENS, _SILENCE_S = 400, 10


@dataclass(eq=False)
class LiveTurn:
    id: int | None  # None: the database could not take it
    live: LiveAnswer
    instead_of: ShownTurn | None
    is_saved: bool = False

    @property
    def place(self) -> int | None:
        return self.instead_of.place if self.instead_of else self.id

    @property
    def answer(self) -> Answer:
        return self.live.answer


# By visitor and conversation: answers under way, and those that the database could not take.
_unsaved: LRUCache[tuple[str, str], list[LiveTurn]] = LRUCache(1000)
_suggesting: dict[tuple[str, int], threading.Event] = {}  # by conversation and turn
_checks = SingleFlight[None]()
_lock = threading.Lock()


class Chat:
    def __init__(
        self,
        runtime: Runtime,
        visitor: str,
        conversation: str | None = None,
        *,
        is_editor: bool = False,
        today: date | None = None,
    ) -> None:
        """Open a conversation. No id, or someone else's, starts a new one."""
        self._runtime, self._visitor = runtime, visitor
        self._is_editor, self._today = is_editor, today
        self.store, self.demo = Conversations(runtime.db), Demo(runtime.db)
        with contextlib.suppress(StorageError):
            if conversation and self.store.is_taken(visitor, conversation):
                conversation = None
        self.id = conversation or secrets.token_hex(8)
        self.topics = Topics(runtime.db, visitor)
        self.attachments = Attachments(runtime.db, visitor, self.id)
        self.share = Share(runtime.db, visitor, self.id)

    def turns(self, limit: int, *, before: int | None = None) -> list[ShownTurn | LiveTurn]:
        # Read memory before the database, so that a turn saved between the reads is not missed.
        unsaved = self._unsaved_turns()
        suggesting, stored = _suggesting.copy(), []
        with contextlib.suppress(StorageError):
            stored = self.store.turns(self._visitor, self.id, limit, before=before)
        stored = [turn.replace(suggested=suggesting.get((self.id, turn.id))) for turn in stored]
        by_place = {turn.place: turn for turn in unsaved}
        unplaced = [turn for turn in unsaved if turn.place is None and not before]
        return [*(by_place.get(turn.place, turn) for turn in stored), *unplaced]

    def reload(self, turn: ShownTurn | LiveTurn) -> ShownTurn | None:
        """Return a turn as it is stored, if it is the last and no other version is on show."""
        last = self.turns(1)[-1:]
        return next((t for t in last if isinstance(t, ShownTurn) and t.id == turn.id), None)

    def history(self, *, before: int | None = None) -> History:
        """Return what a mode knows of the conversation. An answer under way counts as it stands."""
        answers = [turn.answer for turn in self.turns(HISTORY_TURNS, before=before)]
        summary = ""
        with contextlib.suppress(StorageError):
            summary = self.store.summary(self._visitor, self.id)
        return History([a if a.answer else a.replace(answer=_UNANSWERED) for a in answers], summary)

    def ask(
        self,
        question: str,
        mode: str,
        filters: Filters,
        policy: Policy,
        *,
        instead_of: ShownTurn | None = None,
        prefers_recording: bool = False,
        was_told: bool = False,
    ) -> LiveAnswer | None:
        """Start an answer. It finishes and is stored even if the page goes away.

        Returns None if a recording was played at once. Whatever is refused leaves no turn.
        """
        require_mode(mode, self._runtime.settings, is_editor=self._is_editor)
        if not self._is_editor:
            policy = replace(policy, drill=frozenset())
        place = instead_of.place if instead_of else None
        for turn in self._unsaved_turns():
            if place and turn.place == place and not turn.live.done.is_set():
                return turn.live  # Regenerate was pressed twice
        ctx = replace(self.context(policy), filters=filters, history=self.history(before=place))
        with contextlib.suppress(StorageError):
            history = replace(ctx.history, topics=self.topics.recall(self.id, question))
            ctx = replace(ctx, history=history, attachments=self.attachments.sources())
        earlier = [turn.question for turn in ctx.history.turns]
        recording = self.find_recording(question, mode, filters, policy.drill, earlier)
        if recording and prefers_recording:
            self._play(recording, place, is_chosen=True)
            return None
        live = prepare_answer(question, mode, ctx, self._runtime, recording)
        if not recording:
            ctx.admit()
        turn = LiveTurn(None, live, instead_of)
        with contextlib.suppress(StorageError):
            turn.id = self.store.add_turn(self._visitor, self.id, live.stub, place=place)
        with _lock:
            _unsaved.setdefault((self._visitor, self.id), []).append(turn)

        def finish(answer: Answer) -> Answer:
            answer = self._save(turn, without_topics(answer))
            if not live.fallback:
                count_question(
                    self._runtime,
                    ctx.caller,
                    answer,
                    policy,
                    turn_id=turn.id,
                    instead_of=instead_of.id if instead_of else None,
                    was_told=was_told,
                )
            return answer

        return live.start(finish)

    def context(self, policy: Policy | None = None) -> RunContext:
        ctx = self._runtime.context(f"visitor:{self._visitor}", policy)
        assert isinstance(ctx.client, ModelClient)
        client = replace(ctx.client, pace=in_bursts)
        return replace(ctx, client=client, today=self._today or ctx.today)

    def find_recording(
        self, question: str, mode: str, filters: Filters, drill: frozenset[str], earlier: list[str]
    ) -> Answer | None:
        """Files or filters make it another question than the one that was rehearsed."""
        if self.attachments.names() or filters != Filters():
            return None
        drill = as_rehearsed(drill, self._runtime.settings)
        cue = Cue(question, AnswerVariant("mode", mode), drill=drill)
        return self.demo.find_recording(cue, earlier)

    def failed_attempt(self, turn: ShownTurn) -> Answer | None:
        """Return the newest version, if it went wrong and so did not take this one's place."""
        if turn.id == turn.newest:
            return None
        newest = self.store.answer(self._visitor, turn.newest)
        return newest if newest and not is_sound(newest) else None

    def suggestions(self, turn: ShownTurn, questions: list[str]) -> list[str]:
        """Return what to offer after the last of these questions. A demo's follow-ups lead."""
        offered = [*self.demo.script().follow_ups(questions), *turn.suggestions]
        return [each for each in dict.fromkeys(offered) if each not in questions][:SUGGESTIONS]

    def show_version(self, turn_id: int) -> None:
        self.store.show_version(self._visitor, turn_id)

    def rate(self, turn: Turn, rating: int | None, comment: str) -> None:
        self.store.rate(self._visitor, turn.id, rating, comment)

    def check(self, turn: Turn) -> None:
        """Run the verifier on an answer. Two who ask at once share one check."""

        def check(_: Stop) -> None:
            if answer := self.store.answer(self._visitor, turn.id):
                with self._charging(turn.id) as ctx:
                    verdicts = check_answer(answer, ctx)
                self._amend(turn.id, lambda stored: with_verdicts(stored, verdicts))

        with Stop() as asker:
            checking, _ = _checks.join((self._visitor, self.id, turn.id), check, asker)
            checking.result()

    def delete(self) -> None:
        with _lock:
            for turn in _unsaved.pop((self._visitor, self.id), ()):
                turn.live.stop()
        self._runtime.forget(self.store.queries(self._visitor, self.id))
        self.store.delete(self._visitor, self.id)

    def _unsaved_turns(self) -> list[LiveTurn]:
        with _lock:
            return list(_unsaved.get((self._visitor, self.id), ()))

    def _play(self, recording: Answer, place: int | None, *, is_chosen: bool) -> None:
        played = play(recording, self._runtime.settings, is_chosen=is_chosen)
        self.show_version(
            self.store.add_turn(self._visitor, self.id, played, place=place, is_recording=True)
        )

    def _save(self, turn: LiveTurn, answer: Answer) -> Answer:
        """Store an answer, or play its recording. An earlier, better version stays on show."""
        earlier, recording, key = turn.instead_of, turn.live.fallback, (self._visitor, self.id)
        if turn not in self._unsaved_turns():  # the conversation was deleted meanwhile
            return answer
        try:
            if turn.id is None:
                turn.id = self.store.add_turn(*key, answer, place=turn.place)
            else:
                self._amend(turn.id, lambda _: answer)
            if recording and not (earlier and _can_stay(earlier.answer, recording)):
                self._play(recording, turn.place, is_chosen=False)
            elif earlier and _quality(answer) >= _quality(earlier.answer):
                self.show_version(turn.id)
        except StorageError as error:
            if recording:
                answer = play(recording, self._runtime.settings, is_chosen=False)
            return answer.replace(notices=(*answer.notices, Notice.from_error(error)))
        if answer.status == "complete":
            suggested = _suggesting[self.id, turn.id] = threading.Event()
            ANSWERS.start(self._suggest, turn.id, answer, suggested)
        if not recording:
            ANSWERS.start(self._update_memory, turn.id, answer)
        turn.is_saved = True
        with _lock:
            if others := [each for each in _unsaved.pop(key, ()) if each is not turn]:
                _unsaved[key] = others
        return answer

    def _suggest(self, turn_id: int, answer: Answer, suggested: threading.Event) -> None:
        try:
            with self._charging(turn_id) as ctx:
                self.store.suggest(self._visitor, turn_id, suggest_follow_ups(answer, ctx))
        except FootnoteError as error:
            log.info("No follow-ups were suggested: %s", error.code)
        finally:
            _suggesting.pop((self.id, turn_id), None)
            suggested.set()

    def _update_memory(self, turn_id: int, answer: Answer) -> None:
        try:
            if answer.searches:
                self.topics.remember(self.id, answer.question)
            with self._charging(turn_id) as ctx:
                update_summary(self._runtime.db, self.id, ctx)
        except FootnoteError as error:
            log.warning("Memory was not updated; the next turn tries again. %s", error)

    @contextlib.contextmanager
    def _charging(self, turn_id: int) -> Iterator[RunContext]:
        """Give a context whose model calls are added to a stored answer, even if they fail."""
        ctx = self.context()
        try:
            yield ctx
        finally:
            if ctx.tally.calls:
                self._amend(turn_id, lambda stored: add_usage(stored, ctx.tally))

    def _amend(self, turn_id: int, change: Callable[[Answer], Answer]) -> None:
        self.store.amend(self._visitor, turn_id, change)


def _quality(answer: Answer) -> tuple[bool, bool]:
    return is_sound(answer), bool(answer.answer)


def _can_stay(shown: Answer, recording: Answer) -> bool:
    """The shown answer is kept before a recording if it is sound, and the drill is the same."""
    drills = {any(search.drill for search in answer.searches) for answer in (shown, recording)}
    return is_sound(shown) and len(drills) == 1


def suggest_follow_ups(answer: Answer, ctx: RunContext) -> list[str]:
    """Ask the small model. Without one, offer web pages' titles, or what the folder answers."""
    if answer.state.get("read_database"):  # a suggestion could carry its rows into a search
        return []
    if not ctx.small_model:
        pages = [source for source in answer.sources if source.url.startswith("http")]
        titles = [page.title for page in sorted(pages, key=lambda page: page.cited)]
        language = "zh" if is_chinese(answer.question) else "en"
        examples = [in_language(each, language) for each in folder_examples(ctx.settings)]
        return _usable(titles, answer, ctx) or examples
    said = without_citations(answer.answer)[:_ANSWER_CHARS]
    messages = build_messages(
        ctx.prompt("follow_ups"), f"Answer: {said}\n\nQuestion: {answer.question[:_QUESTION_CHARS]}"
    )
    reply = ctx.complete(
        "follow_ups", messages, small=True, max_tokens=_MAX_TOKENS, silence_s=_SILENCE_S
    )
    listed = find_json(reply.text).get("follow_ups")
    return _usable(listed if isinstance(listed, list) else (), answer, ctx)


def _usable(candidates: Iterable[object], answer: Answer, ctx: RunContext) -> list[str]:
    """Drop any with a link or private words: a click asks it as if the visitor had typed it."""
    ctx = replace(ctx, history=History([*ctx.history.turns, answer]))
    questions: dict[str, str] = {}
    for candidate in candidates:
        text = " ".join(well_formed(candidate).split()) if isinstance(candidate, str) else ""
        is_harmless = not find_links(text) and mask_personal_data(text) == text
        is_harmless &= ctx.without_private_words(text) == text
        if is_harmless and 0 < len(text) <= _SUGGESTION_CHARS:
            questions.setdefault(fold(text), text)
    questions.pop(fold(answer.question), None)
    return list(questions.values())[:SUGGESTIONS]
