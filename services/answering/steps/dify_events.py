"""Turns the events of a Dify answer into ours. Our chatflows also report their sources."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from services.answering.context import RunContext
from services.answering.events import Events, Remember, SearchDone, Sources, Text
from services.answering.steps.gathering import drop_dangerous
from services.answering.steps.writing import (
    CUT_OFF,
    NOTHING_FOUND,
    SEARCH_UNAVAILABLE,
    UNCITED,
    explain_no_sources,
)
from services.common.errors import FootnoteError
from services.common.locales import Phrase, phrase
from services.llm.dify import Json, failure, split_title
from services.records import ModelCall, Notice, Record, Search, Source, Step
from services.retrieval.providers import PROVIDERS, search_price
from services.spending.money import find_currency

log = logging.getLogger(__name__)
CONVERSATION, MESSAGE = "dify_conversation", "dify_message"
_NOT_STEPS = (
    "start",
    "answer",
    "if-else",
    "variable-aggregator",
    "iteration-start",
    "loop-start",
)
_NOTICES = TypeAdapter(list[Notice])
# A message that ends with Footnote's footer, and a row of the footer's list of sources.
_SIGNED = re.compile(
    r"(?s)(?:(?P<answer>.*)\n\n---\n\n)?"
    r"(?P<footer>(?:[>*-][^\n]*\n+)*)\*[^*\n]+? · (?P<label>[^\n]*)\*"
)
_SOURCE_ROW = re.compile(
    r"(?m)^- \[(?P<index>\d+)\] (?:\[(?P<linked>.*)\]\((?P<url>\S+)\)|(?P<title>.*)) · .*$"
)

NO_SOURCES = Notice.of(
    "dify_no_sources",
    phrase("The Dify app reported no sources, so Footnote checked no citation in this answer."),
)
NEW_CONVERSATION = Notice.of(
    "dify_new_conversation",
    phrase(
        "Dify could not go on from the turn before, so it began a new conversation, with the last "
        "turns quoted."
    ),
)


class _Gathered(Record):
    """The output `footnote_record` of our chatflows."""

    searches: tuple[Search, ...]
    sources: tuple[Source, ...]


class DifyAnswer:
    """The state of one answer while its events arrive."""

    def __init__(self, question: str, ctx: RunContext) -> None:
        self.has_ended = False
        self._question, self._ctx = question, ctx
        self._conversation = self._text = self._source_list = self._failed_node = ""
        self._steps: set[str] = set()
        sent = {"role": "user", "content": question}
        self.call = ModelCall(job="dify", model="Dify", messages=(sent,))
        self._has_sources = self._is_ours = self._has_failed = self._was_stopped = False
        self._is_agent = False
        self._notices = [NOTHING_FOUND, SEARCH_UNAVAILABLE, UNCITED]  # a footer may repeat these

    def follow(self, event: Json) -> Events:
        data = event.get("data") or {}
        if event.get("conversation_id") and not self._conversation:
            self._conversation = event["conversation_id"]
            self._record_call()  # from here on it costs something, even if no usage arrives
            yield Remember(key=CONVERSATION, value=self._conversation)
            yield Remember(key=MESSAGE, value=event.get("message_id") or "")
            if self._ctx.history.state.get(CONVERSATION) not in (None, self._conversation):
                yield NEW_CONVERSATION
        match event.get("event"):
            case "message" | "agent_message" | "message_replace" as kind:
                yield from self._write(kind, event.get("answer") or "")
            case "node_started" if data.get("node_type") not in _NOT_STEPS:
                yield from self._step(data.get("title"))
            case "agent_thought":
                yield from self._step(event.get("tool"))
            case "node_finished":
                yield from self._finish_node(data)
            case "message_end":
                yield from self._finish_message(event.get("metadata") or {})
            case "workflow_finished":
                self._has_failed = data.get("status") == "failed"
                self._was_stopped = data.get("status") == "stopped"
            case "workflow_paused":
                raise failure("paused")
            case "error":
                raise self._explain(event.get("code"))

    def finish(self) -> Events:
        if self._has_failed or not self._text.strip():
            raise self._explain("failed")
        if self._was_stopped or not self.has_ended:
            yield CUT_OFF
        if not (self._has_sources or self._is_ours):
            yield NO_SOURCES

    def _write(self, kind: str, text: str) -> Events:
        text = text.replace(self._source_list, "")  # the page lists the sources itself
        self._is_agent |= kind == "agent_message"
        is_closing = kind == "message" and self._is_agent  # it repeats the whole answer
        if is_closing and text.strip() in ("", self._text.strip()):
            return
        restart = is_closing or kind == "message_replace"
        self._text = ("" if restart else self._text) + text
        yield Text(text=text, restart=restart)

    def _step(self, title: str | None) -> Events:
        if title and title not in self._steps:
            self._steps.add(title)
            yield Step.of(split_title(title))

    def _finish_node(self, data: Json) -> Events:
        outputs = data.get("outputs") or {}
        if data.get("status") == "failed":
            self._failed_node = data.get("title") or ""
        if name := (data.get("process_data") or {}).get("model_name"):
            self._record_call(model=name)
        try:
            if "footnote_record" in outputs:
                yield from self._report(_Gathered.model_validate_json(outputs["footnote_record"]))
            yield from _NOTICES.validate_json(outputs.get("footnote_notices", "[]"))
        except ValidationError:
            log.warning("The Dify app's footnote_record is not in the exported form")
        if outputs.keys() & {"footnote_record", "footnote_notices"}:
            self._is_ours = True
            self._source_list = outputs.get("source_list") or ""
            if self._source_list and self._source_list in self._text:  # it may arrive first
                yield from self._write("message_replace", self._text)

    def _report(self, gathered: _Gathered) -> Events:
        for search in gathered.searches:
            yield Step.of(phrase("Searched"), detail=search.query)
            yield SearchDone(search=self._priced(search))
            yield from search.notices
            self._notices += search.notices
        yield from self._show(gathered.sources)
        if gathered.searches and not gathered.sources:
            yield explain_no_sources(gathered.searches)

    def _finish_message(self, metadata: Json) -> Events:
        self.has_ended = True
        usage = metadata.get("usage") or {}
        if usage.get("total_tokens"):
            currency = find_currency(usage.get("currency", ""), self._ctx.settings)
            price = float(usage.get("total_price") or 0)  # 0 where Dify knows no price
            self._record_call(
                input_tokens=usage.get("prompt_tokens"),
                output_tokens=usage.get("completion_tokens"),
                cost_usd=price / currency.per_dollar if price and currency else None,
            )
        if signed := _SIGNED.fullmatch(self._text.rstrip()):
            yield from self._read_footer(signed["answer"] or "", signed["footer"], signed["label"])
        if not self._has_sources and (documents := metadata.get("retriever_resources")):
            yield from self._show([_document(i, found) for i, found in enumerate(documents, 1)])
            yield Text(text=self._text, restart=True)  # to be checked against them

    def _read_footer(self, text: str, footer: str, label: str) -> Events:
        """Take Footnote's notices and sources off the answer, so that only its words are scored."""
        known = {text: notice for notice in self._notices for text in (notice.text, notice.text_zh)}
        for told in re.findall(r"(?m)^> (.+)", footer):
            yield known.get(told) or Notice.of("dify_notice", Phrase.as_is(told))
            if known.get(told) == SEARCH_UNAVAILABLE and not self._has_sources:
                # So that a run counts it as a fault of the search, and not as a wrong answer.
                yield SearchDone(search=Search(query=self._question, origin="unavailable"))
        if not self._has_sources:  # Footnote was the app's model
            yield Step.of(phrase("Footnote answered"), detail=label)
            yield from self._show([_listed_source(row) for row in _SOURCE_ROW.finditer(footer)])
        self._text = text
        yield Text(text=text, restart=True)

    def _show(self, sources: Sequence[Source]) -> Events:
        safe, notices = drop_dangerous(sources, self._ctx.settings)
        self._has_sources = True
        yield from notices
        yield Sources(sources=tuple(safe))

    def _priced(self, search: Search) -> Search:
        """Footnote's API states its fee. A provider that Dify called itself charged its price."""
        if "cost_usd" in search.model_fields_set or search.provider not in PROVIDERS:
            return search
        price_usd = search_price(search.provider or "", self._ctx.settings)
        self._ctx.wallet.note("search", search.provider or "", price_usd)
        return search.replace(paid_calls=1, cost_usd=price_usd)

    def _record_call(self, **known: Any) -> None:
        self.call = self.call.replace(**known)
        self._ctx.tally.calls[:] = [self.call]

    def _explain(self, code: str | None) -> FootnoteError:
        if not self._failed_node:
            return failure(code)
        failed = phrase(
            "The Dify app failed at its step “{step}”. Its logs in Dify have the details."
        )
        return FootnoteError(failed.fill(step=split_title(self._failed_node)), code="dify_failed")


def _listed_source(row: re.Match[str]) -> Source:
    title = row["linked"] or row["title"]
    return Source(index=int(row["index"]), title=title, url=row["url"] or "", provider="Dify")


def _document(index: int, found: Json) -> Source:
    """A passage from one of the app's knowledge bases, which has no address."""
    text, title = found.get("content") or "", found.get("document_name") or "Dify"
    return Source(
        index=index, title=title, url="", snippet=text[:300], content=text, provider="Dify"
    )
