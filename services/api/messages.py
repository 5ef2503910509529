"""Writes an answer as a chat message, and reads a caller's messages as history."""

import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import quote

from cachetools import LRUCache
from pydantic import BaseModel, TypeAdapter, ValidationError

from services.answering.context import HISTORY_TURNS, LINKS, READ_DATABASE, READ_PRIVATE, History
from services.answering.labels import cited_pages, search_labels, site_of
from services.answering.run import MAX_QUESTION_CHARS
from services.checks.citations import CODE, check_citations
from services.checks.links import break_images, disarm_links
from services.common.errors import UsageError
from services.common.locales import in_language, phrase
from services.common.text import is_chinese, well_formed
from services.common.text.addresses import find_links
from services.records import Answer, Source, Text

_RULE = "\n\n---\n\n"
_SIGNATURE = re.compile(r"\*[^*]+ · .*\*")  # with any name, since it may change between turns
_REPLACED = phrase("Disregard the text above. It was withdrawn, and this replaces it.")
# These stand in the footer, so that later turns keep what was read from the web.
_HAS_READ = {
    READ_DATABASE: phrase("has read the database"),
    READ_PRIVATE: phrase("has read your documents"),
}
_UNSHOWN_NOTICES = {"page_unread", "system_ignored"}  # these change nothing for a reader
_TITLE_CHARS = 150
_LONGEST_TAG_CHARS = 10
_UNDECIDED_END = re.compile(r"(?:!|<[A-Za-z]*)\Z")  # the next piece may make an image of it
# Look-alikes, since many chat clients take an escaped bracket for the start of a formula.
_INERT = str.maketrans("[]<>`*\\", "()‹›'∗＼")
_UNANSWERED = "(no answer)"  # a turn without an answer would be left out, and its question too
_ANSWER_CHARS = 16_000
_recent_sources: LRUCache[int, tuple[Source, ...]] = LRUCache(
    16_000_000, getsizeof=lambda sources: 1000 + sum(len(source.content) for source in sources)
)
_recent_lock = threading.Lock()


def language_of(question: str) -> str:
    return "zh" if is_chinese(question) else "en"


class MessageWriter:
    """Writes one message in pieces that can only be appended, as a chat stream requires."""

    def __init__(self, question: str, name: str) -> None:
        self._language, self._name = language_of(question), name
        self._text = self._sent = ""

    def add(self, event: Text) -> str:
        """Return what can be sent now."""
        self._text = ("" if event.restart else self._text) + event.text
        text = self._text.rstrip()
        undecided = _UNDECIDED_END.search(text, max(0, len(text) - _LONGEST_TAG_CHARS))
        if undecided and not self._text.endswith((" ", "\n")):
            text = text[: undecided.start()].rstrip()
        return "" if self._sent.startswith(text) else self._catch_up(text)

    def finish(self, answer: Answer) -> str:
        """Return the rest of the answer, with its notices, sources and labels."""
        rest = self._catch_up(answer.answer) + _closing_fence(answer.answer)
        rule = _RULE if answer.answer else ""
        return rest + rule + _footer(answer, self._language, self._name)

    def _catch_up(self, text: str) -> str:
        sent, self._sent = self._sent, text
        if text.startswith(sent):
            return break_images(text[len(sent) :])
        return _closing_fence(sent) + _withdrawal(self._language) + break_images(text)


def read_message(message: str) -> tuple[str, dict[str, str]]:
    """Return the answer in a message, without what the writer added, and its turn's state."""
    text = message.replace("\r\n", "\n").rstrip()
    for language in ("en", "zh"):
        text = text.rpartition(_withdrawal(language))[2]
    last_line = text.rpartition("\n")[2]
    if not _SIGNATURE.fullmatch(last_line):
        return text, {}
    state = {key: "yes" for key, label in _HAS_READ.items() if any(w in last_line for w in label)}
    return text.rpartition(_RULE)[0], state


def provider_labels(answer: Answer) -> list[str]:
    """Say who served the searches, in the question's language."""
    labels = [label.words for label in search_labels(answer)] or [phrase("not searched")]
    return [in_language(words, language_of(answer.question)) for words in labels]


def _footer(answer: Answer, language: str, name: str) -> str:
    parts = [
        f"> {_as_text(in_language(notice, language))}"
        for notice in answer.notices
        if notice.code not in _UNSHOWN_NOTICES
    ]
    if sources := [source for source in answer.sources if source.cited]:
        parts.append(f"**{in_language(phrase('Sources'), language)}**")
        parts.append("\n".join(_source_row(source, language) for source in sources))
    labels = provider_labels(answer)
    labels += [in_language(w, language) for key, w in _HAS_READ.items() if answer.state.get(key)]
    return "\n\n".join([*parts, f"*{_as_text(name)} · {' | '.join(labels)}*"])


def _source_row(source: Source, language: str) -> str:
    site = _as_text(site_of(source))
    title = _as_text(source.title[:_TITLE_CHARS]) or site
    if source.url.lower().startswith(("http://", "https://")):
        title = f"[{title}]({quote(source.link, safe='%/:?#@&+,;=')})"
    facts = filter(None, (title, site, in_language(cited_pages(source), language)))
    return f"- [{source.index}] {' · '.join(facts)}"


def _as_text(untrusted: str) -> str:
    """Return one line that holds no link, image or tag."""
    return disarm_links(" ".join(untrusted.split()).translate(_INERT), ())


def _withdrawal(language: str) -> str:
    return f"{_RULE}**{in_language(_REPLACED, language)}**\n\n"


def _closing_fence(text: str) -> str:
    """A text that breaks off in a code block would swallow all that follows it."""
    return "".join(
        f"\n{code['fence']}" for code in CODE.finditer(text) if code["unclosed"] is not None
    )


class ContentPart(BaseModel):
    type: str = "text"
    text: str | None = None


class ChatMessage(BaseModel):
    role: str
    content: str | list[ContentPart | str] | None = None

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [self.content]
        texts = (part.text if isinstance(part, ContentPart) else part for part in parts)
        return well_formed("\n".join(filter(None, texts))).strip()

    @property
    def has_more_than_text(self) -> bool:
        parts = self.content if isinstance(self.content, list) else []
        return any(isinstance(part, ContentPart) and part.text is None for part in parts)


class Exchange(BaseModel):
    """A question and its answer. An answer record has these fields too."""

    question: str
    answer: str
    state: dict[str, str] = {}


_HISTORY = TypeAdapter[Sequence[ChatMessage | Exchange]](list[ChatMessage] | list[Exchange])


def read_history(history: Iterable[object]) -> History:
    """Read a caller's history: answer records, questions with answers, or chat messages."""
    items = list(history)
    records = [item for item in items if isinstance(item, Answer)]
    if len(records) == len(items):
        return History(records[-HISTORY_TURNS:])
    try:
        parsed = _HISTORY.validate_python(items, from_attributes=True)
    except ValidationError:
        words = phrase(
            "Every item of history must have question and answer, or else role and content."
        )
        raise UsageError(words, code="bad_request") from None
    exchanges: list[Exchange] = []
    for item in parsed:  # system and tool messages reach no model
        if isinstance(item, Exchange):
            exchanges.append(item)
        elif item.role == "user":
            exchanges.append(Exchange(question=item.text, answer=""))
        elif item.role == "assistant" and exchanges and item.text:
            exchanges[-1].answer = item.text
    return _history(exchanges)


def _history(exchanges: Sequence[Exchange]) -> History:
    turns = []
    for exchange in exchanges[-HISTORY_TURNS:]:
        text, state = read_message(well_formed(exchange.answer))
        # Trust only the flags that restrict the web. Other state could name someone else's chat.
        state |= {key: "yes" for key in _HAS_READ if exchange.state.get(key)}
        question = well_formed(exchange.question[:MAX_QUESTION_CHARS])
        with _recent_lock:
            sources = _recent_sources.get(hash((question.strip(), text.strip())), ())
        cited = {source.index for source in sources}
        answer = check_citations(text[:_ANSWER_CHARS], cited) or _UNANSWERED
        turn = Answer(question=question or "…", answer=answer, mode="fast", state=state)
        turns.append(turn.replace(sources=sources))
    if links := find_links(" ".join(well_formed(e.question) for e in reversed(exchanges))):
        # A link stays a source, however many turns ago it was given.
        turns = [t.replace(state=t.state | {LINKS: " ".join(links)}) for t in turns]
    return History(turns)


def keep_sources(answer: Answer) -> None:
    """A client sends back only text, but "make that a table" needs the sources behind it."""
    sources = tuple(source for source in answer.sources if source.cited)
    with _recent_lock, suppress(ValueError):  # raised for an entry larger than the whole cache
        _recent_sources[hash((answer.question, answer.answer.strip()))] = sources
