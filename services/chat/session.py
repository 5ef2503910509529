"""One visitor's conversation: asking in the background, and storing what comes back."""

import contextlib
import logging
import secrets
import threading
from dataclasses import dataclass, replace

from cachetools import LRUCache

from services.answering.context import History, RunContext, Tally
from services.answering.run import add_usage
from services.answering.steps.verifying import verify
from services.chat.conversations import Conversations
from services.chat.live import LiveAnswer
from services.chat.memory import Topics, update_summary
from services.errors import FootnoteError
from services.locales import phrase
from services.records import Answer, Filters, Notice, Turn
from services.retrieval import Policy
from services.runtime import Runtime
from services.storage import StorageError
from services.threads import Stop
from services.threads.pools import MEMORIES

log = logging.getLogger(__name__)
INTERRUPTED = Notice.of(
    "interrupted", phrase("The app stopped before this answer was finished. Regenerate it.")
)


@dataclass(eq=False)
class LiveTurn:
    id: int | None
    live: LiveAnswer
    is_saved: bool = False


# By visitor and conversation: answers under way, and those that the database could not take.
_unsaved: LRUCache[tuple[str, str], list[LiveTurn]] = LRUCache(1000)
_lock = threading.Lock()


class Chat:
    def __init__(self, runtime: Runtime, visitor: str, conversation: str | None = None) -> None:
        """Open a conversation. No id, or someone else's, starts a new one."""
        self._runtime, self._visitor = runtime, visitor
        self.store = Conversations(runtime.db)
        self.topics = Topics(runtime.db, visitor)
        with contextlib.suppress(StorageError):
            if conversation and self.store.is_taken(visitor, conversation):
                conversation = None
        self.id = conversation or secrets.token_hex(8)

    def turns(self, limit: int) -> list[Turn | LiveTurn]:
        # In this order, a turn that is saved between the two reads is not missed.
        with _lock:
            unsaved = list(_unsaved.get((self._visitor, self.id), ()))
        stored = []
        with contextlib.suppress(StorageError):
            stored = self.store.turns(self._visitor, self.id, limit)
        by_id = {turn.id: turn for turn in unsaved}
        return [*(by_id.get(t.id, t) for t in stored), *(t for t in unsaved if t.id is None)]

    def ask(
        self,
        question: str,
        mode: str,
        filters: Filters,
        policy: Policy,
        *,
        instead_of: int | None = None,
    ) -> LiveAnswer:
        """Start an answer. It finishes and is stored even if the page goes away."""
        history = History()
        with contextlib.suppress(StorageError):
            history = self.store.history(self._visitor, self.id, before=instead_of)
            history = replace(history, topics=self.topics.recall(self.id, question))
        ctx = replace(self.context(policy), filters=filters, history=history)
        live, turn_id = LiveAnswer(question, mode, ctx), None
        with contextlib.suppress(StorageError):
            # This is what a crash in mid-answer leaves behind.
            stub = live.answer.replace(status="failed", notices=(INTERRUPTED,))
            turn_id = self.store.add_turn(self._visitor, self.id, stub, instead_of=instead_of)
        turn = LiveTurn(turn_id, live)
        with _lock:
            _unsaved.setdefault((self._visitor, self.id), []).append(turn)
        return live.start(lambda answer: self._save(turn, answer, ctx))

    def context(self, policy: Policy | None = None) -> RunContext:
        return self._runtime.context(f"visitor:{self._visitor}", policy)

    def rate(self, turn: Turn, rating: int | None, comment: str) -> None:
        self.store.rate(self._visitor, turn.id, rating, comment)

    def check(self, turn: Turn) -> None:
        """Run the verifier on an answer, and store its verdicts and what they cost."""
        ctx = self.context()
        checked = turn.answer.replace(verdicts=verify(turn.answer, ctx))
        self.store.save_answer(self._visitor, turn.id, add_usage(checked, ctx.tally))

    def delete(self) -> None:
        with _lock:
            for turn in _unsaved.pop((self._visitor, self.id), ()):
                turn.live.stop()
        self._runtime.forget(self.store.queries(self._visitor, self.id))
        self.store.delete(self._visitor, self.id)

    def _save(self, turn: LiveTurn, answer: Answer, ctx: RunContext) -> Answer:
        try:
            if turn.id is None:
                self.store.add_turn(self._visitor, self.id, answer)
            else:
                self.store.save_answer(self._visitor, turn.id, answer)
        except StorageError as error:
            return answer.replace(notices=(*answer.notices, Notice.from_error(error)))
        turn.is_saved = True
        with _lock:
            others = [t for t in _unsaved.pop((self._visitor, self.id), ()) if t is not turn]
            if others:
                _unsaved[self._visitor, self.id] = others
        MEMORIES.start(self._update_memory, answer, ctx)
        return answer

    def _update_memory(self, answer: Answer, ctx: RunContext) -> None:
        try:
            if answer.searches:
                self.topics.remember(self.id, answer.question)
            ctx = replace(ctx, stop=Stop(), tally=Tally())
            update_summary(self._runtime.db, self.id, ctx)
        except FootnoteError as error:
            log.warning("Memory was not updated; the next turn tries again. %s", error)
