"""Everything that a mode may use. A draft, a drill or a variant only replaces a field."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache, partial
from typing import Any, Protocol

from services.answering.events import Text, drain
from services.checks.citations import check_citations
from services.common.errors import FootnoteError
from services.common.state import State
from services.common.text.addresses import find_links
from services.common.threads.stopping import Stop
from services.llm.completion import Completion
from services.llm.endpoints import window_tokens
from services.llm.messages import Message
from services.llm.tokens import LEAST_REPLY_TOKENS, chars_within, message_tokens
from services.prompts import Prompts
from services.reading.ranking import PAGE_CHARS, default_budget_chars
from services.reading.reader import Extract, Reading
from services.records import (
    Answer,
    Filters,
    ModelCall,
    Notice,
    Page,
    SearchRecord,
    SearchRequest,
    Source,
    now,
)
from services.settings import Settings
from services.spending.budget import Wallet

HISTORY_TURNS = 10
READ_DATABASE = "read_database"  # in a turn's state: the web is closed to this conversation
READ_PRIVATE = "read_private"  # in a turn's state: its answer may repeat a private file
LINKS = "links"  # in a turn's state: the addresses that stay sources, separated by spaces
LINK, ATTACHMENT = "link", "attachment"  # in place of a provider
_LAST_ANSWER_CHARS = 4000  # whole enough to shorten or translate
_OLDER_TURN_CHARS = 400
_FRAME_TOKENS = 1000  # for a prompt, and the title and address of each source
_LEAST_CHARS = 600


Searcher = Callable[[SearchRequest, Stop], SearchRecord]


class PageReader(Protocol):
    def read(self, url: str, stop: Stop) -> Page: ...

    def fill(
        self,
        sources: Sequence[Source],
        question: str,
        *,
        long_timeout: bool,
        ttl_s: float,
        stop: Stop,
        extract: Extract | None,
    ) -> Reading: ...

    def select(
        self, question: str, queries: Sequence[str], sources: Sequence[Source], budget_chars: int
    ) -> list[Source]: ...


class Model(Protocol):
    def stream(
        self,
        call: ModelCall,
        calls: list[ModelCall],
        stop: Stop,
        *,
        max_tokens: int | None = None,
        silence_s: float | None = None,
    ) -> Generator[Text, None, Completion]: ...


@dataclass(frozen=True)
class History:
    """What a mode knows of the conversation: its last turns, and notes on all that went before."""

    turns: Sequence[Answer] = ()
    summary: str = ""
    topics: Sequence[str] = ()  # from the visitor's long-term memory

    @property
    def state(self) -> dict[str, str]:
        return {key: value for turn in self.turns for key, value in turn.state.items()}

    @property
    def for_planner(self) -> "History":
        """Nothing, once the database has been read: a planner could put its rows into a query."""
        return History() if self.state.get(READ_DATABASE) else self

    @property
    def public(self) -> "History":
        """For a service that searches by itself: without the answers that may hold private text."""
        turns = [
            turn.replace(answer="(not shown)") if turn.state.get(READ_PRIVATE) else turn
            for turn in self.for_planner.turns
        ]
        return replace(self.for_planner, turns=turns)

    @property
    def links(self) -> list[str]:
        """The asker's earlier links, the newest first. A turn that read none has noted none."""
        unnoted = (turn.question for turn in reversed(self.turns) if LINKS not in turn.state)
        return [*self.state.get(LINKS, "").split(), *find_links(" ".join(unnoted))]

    @property
    def queries(self) -> list[str]:
        return list(
            dict.fromkeys(search.query for t in self.turns for search in t.searches if search.query)
        )

    def messages(self, last_answer_chars: int = _LAST_ANSWER_CHARS) -> list[Message]:
        messages, turns = [], [turn for turn in self.turns if turn.answer]
        for place, turn in enumerate(turns, 1):
            limit = last_answer_chars if place == len(turns) else _OLDER_TURN_CHARS
            text = without_citations(turn.answer) if turn.sources else turn.answer
            messages.append({"role": "user", "content": turn.question[:limit]})
            messages.append({"role": "assistant", "content": _ends_of(text, limit)})
        if messages and self.summary:
            messages[0]["content"] = f"(Earlier: {self.summary})\n\n{messages[0]['content']}"
        return messages


@lru_cache(maxsize=256)  # each question comes with the ten answers before it
def without_citations(answer: str) -> str:
    return check_citations(answer, ())  # their numbers mean nothing in a later turn


def _ends_of(text: str, chars: int) -> str:
    """Shorten a text in its middle, since a follow-up is often about an answer's last point."""
    return text if len(text) <= chars else f"{text[: chars * 2 // 3]}…{text[-(chars // 3 - 1) :]}"


@dataclass
class Tally:
    """What one answer has used so far."""

    question: str = ""
    sources: Sequence[Source] = ()  # all that its models have been given
    calls: list[ModelCall] = field(default_factory=list)
    prompt_versions: dict[str, str] = field(default_factory=dict)
    queries: list[str] = field(default_factory=list)  # the searches begun, finished or not
    reading_fees_usd: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    caller: str
    client: Model
    model: str | None  # None: no model is set up
    small_model: str | None
    prompts: Prompts
    searcher: Searcher
    reader: PageReader
    extract: Callable[..., dict[str, str]] | None  # an `Extract` that also takes `fees`
    wallet: Wallet
    admit: Callable[[], None]  # counts the question against its asker's rate, or raises
    expect_searches: Callable[[int], None]  # opens that many connections ahead, for free
    notices: tuple[Notice, ...] = ()  # what every answer must say, such as that storage has failed
    # Where results are held fixed: the real searcher and reader, for a search beyond those.
    unheld: tuple[Searcher, PageReader] | None = None
    attachments: tuple[Source, ...] = ()  # the asker's own files
    plans: State | None = None  # planner replies to opening questions
    filters: Filters = field(default_factory=Filters)
    history: History = field(default_factory=History)
    today: date = field(default_factory=lambda: now().astimezone().date())
    stop: Stop = field(default_factory=Stop)
    tally: Tally = field(default_factory=Tally)

    def prompt(self, name: str, **values: object) -> str:
        """Return a filled-in prompt, and note which version was used. Never pass it web text."""
        self.tally.prompt_versions[name] = self.prompts[name].version
        return self.prompts[name].fill(
            today=f"{self.today:%A}, {self.today}", name=self.settings.name, **values
        )

    def search(self, request: SearchRequest) -> SearchRecord:
        self.tally.queries.append(request.query)
        if (web_query := self.without_private_words(request.query)) != request.query:
            request = request.replace(web_query=web_query)
        return self.searcher(request, self.stop)

    def is_private(self, source: Source) -> bool:
        """Without a folder of the team's own, the provider `folder` is Footnote's manual."""
        return source.provider == ATTACHMENT or (
            source.provider == "folder" and bool(self.settings.folder)
        )

    def without_private_words(self, text: str) -> str:
        """Return a model's text without what it may have taken from private files."""
        turns = self.history.turns
        sources = [*self.tally.sources, *(source for turn in turns for source in turn.sources)]
        private = [
            *(file.title for file in self.attachments),
            *(f"{s.title} {s.content}" for s in sources if self.is_private(s)),
            *(turn.answer for turn in turns if turn.state.get(READ_PRIVATE)),
        ]
        if not private:
            return text
        from services.retrieval.privacy import PrivateWords

        public = [self.tally.question, str(self.today), *(turn.question for turn in turns)]
        public += [f"{s.title} {s.content}" for s in sources if not self.is_private(s)]
        return PrivateWords(private, public).remove_from(text)

    def budget_chars(self, texts: Sequence[str], beside: Sequence[Message] = ()) -> int:
        """Return how many characters of such source texts a model gets, beside these messages."""
        if self.settings.context_chars:
            return self.settings.context_chars
        chars = default_budget_chars(texts)
        if window := self.model and window_tokens(self.settings, self.model):
            room = window - LEAST_REPLY_TOKENS - _FRAME_TOKENS - message_tokens(beside)
            samples = [text[:PAGE_CHARS] for text in texts]
            chars = min(chars, max(_LEAST_CHARS, int(chars_within(room, samples))))
        return chars

    def stream(
        self,
        job: str,
        messages: Sequence[Message],
        *,
        small: bool = False,
        tools: Sequence[dict[str, Any]] = (),
        max_tokens: int | None = None,
        silence_s: float | None = None,
        shorter: Callable[[float], Sequence[Message]] | None = None,
    ) -> Generator[Text, None, Completion]:
        """Call a model: `reply = yield from ctx.stream(...)`.

        A request that is too long is sent again with less. `shorter` returns the messages with a
        share of their text, for a caller who can choose better than by cutting.
        """
        model = (self.small_model if small else self.model) or ""
        call = ModelCall(job=job, model=model, messages=tuple(messages), tools=tuple(tools))
        send = partial(
            self.client.stream, calls=self.tally.calls, stop=self.stop, silence_s=silence_s
        )
        try:
            return (yield from send(call, max_tokens=max_tokens))
        except FootnoteError as error:
            if error.code != "too_long":
                raise
        from services.llm.shortening import send_shorter

        return (yield from send_shorter(send, call, max_tokens, shorter))

    def complete(self, job: str, messages: Sequence[Message], **options: Any) -> Completion:
        """Call a model like `stream`, and wait for the whole reply."""
        return drain(self.stream(job, messages, **options))


def is_given(source: Source) -> bool:
    return source.provider in (LINK, ATTACHMENT)
