"""A model that searches by itself answers: what a team could buy in place of building."""

import re
from collections.abc import Sequence
from contextlib import closing
from urllib.parse import urlsplit

from services.answering.context import RunContext
from services.answering.events import Events, SearchDone, Sources
from services.answering.steps.writing import report_ending, system_prompt
from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.common.text import well_formed
from services.llm.completion import Completion
from services.llm.endpoints import find_endpoint
from services.llm.messages import build_messages
from services.llm.responses import PROVIDER, Json, SearchingCall
from services.records import ModelCall, Notice, Search, SearchRequest, Source, Step, Text, now
from services.retrieval.failures import untrusted
from services.retrieval.queries import is_wanted, within_sites

SITES_IGNORED = Notice.of(
    "sites_ignored", phrase("The model's own search could not be held to the chosen sites.")
)
FILTERS_IGNORED = Notice.of(
    "filter_ignored", phrase("The model's own search takes no region, language or time range.")
)
# OpenAI cites by a link, as in " ([example.com](https://example.com/page))".
_LINK = re.compile(r"\(?\[([^\[\]\n]*)\]\((?:[^\s()]|\([^\s()]*\))*\)\)?")
_BRACKETED_MARKS = re.compile(r"\(((?:\[\d+\](?:[,;] ?)?)+)\)")
_LAST_LINK = re.compile(r" ?(?:\(?\[[^\[\]\n]{0,200}(?:\](?:\(\S{0,2000}[,;]? ?)?)?|\()\Z")


def answer(question: str, ctx: RunContext) -> Events:
    filters = SearchRequest(query="filters", **ctx.filters.model_dump())
    wanted, outside = within_sites(filters, ctx.settings.sites)
    if outside:
        yield untrusted(outside)
    sites = tuple(site for site in wanted.include_domains if is_wanted(site, wanted))
    if wanted.include_domains and not sites:
        raise UsageError(phrase("The search filters leave none of the trusted sites."))
    system = system_prompt(["builtin"], (), ctx)
    messages = build_messages(system, question, ctx.history.public.messages())
    model = find_endpoint(ctx.settings, ctx.settings.builtin_model).full_name
    call = ModelCall(job="builtin", model=model, messages=tuple(messages))
    request = SearchingCall(call, sites, ctx.tally.calls, ctx.wallet)
    reply, failure = _CitedReply(), None
    yield Step.of(phrase("The model searches by itself"))
    try:
        with closing(request.events(ctx.stop)) as events:
            for event in events:
                yield from reply.follow(event)
    except FootnoteError as error:
        failure = error
    yield from reply.show(is_last=True)
    for query in request.queries:
        search = Search(query=well_formed(query) or question, provider=PROVIDER, origin="primary")
        yield SearchDone(search=search.replace(paid_calls=1, cost_usd=request.fee_usd))
    if failure and not reply.shown:
        raise failure
    hosts = (urlsplit(source.url).hostname or "" for source in reply.sources.values())
    if request.sites != sites or not all(is_wanted(h, wanted) for h in hosts):
        yield SITES_IGNORED
    if wanted.region or wanted.language or wanted.time_range:
        yield FILTERS_IGNORED
    ending = "stop" if request.is_whole else None
    yield from report_ending(Completion(reply.shown, finish_reason=ending))


class _CitedReply:
    """Turns a stream's events into sources, and into text that cites them by number."""

    def __init__(self) -> None:
        self.shown = ""
        self.sources: dict[int, Source] = {}
        self._texts: dict[tuple[int, int], str] = {}  # by output item and part
        self._marks: dict[tuple[int, int], dict[tuple[int, int, int], None]] = {}

    def follow(self, event: Json) -> Events:
        known = len(self.sources)
        part = event.get("output_index", 0), event.get("content_index", 0)
        match event.get("type"):
            case "response.output_text.delta":
                self._texts[part] = self._texts.get(part, "") + event["delta"]
            case "response.output_text.annotation.added":
                self._cite(part, [event.get("annotation") or {}])
            case "response.reasoning.search_results":
                self._take(0, event)
            case "response.output_item.done":
                self._take(part[0], event["item"])
            case "response.completed" | "response.incomplete":
                for place, item in enumerate(event["response"].get("output") or []):
                    self._take(place, item)
        if len(self.sources) > known:
            yield Sources(sources=tuple(self.sources.values()))
        yield from self.show()

    def show(self, *, is_last: bool = False) -> Events:
        """Yield the new text. A link at its end waits, since it may turn out to be a citation."""
        text = "\n\n".join(self._cited(part) for part in self._texts)
        text = text if is_last else _LAST_LINK.sub("", text)
        if text.startswith(self.shown):
            yield Text(text=text[len(self.shown) :])
        elif is_last:
            yield Text(text=text, restart=True)
        else:
            return
        self.shown = text

    def _take(self, place: int, item: Json) -> None:
        if item.get("type") != "web_search_call":  # Perplexity's text cites results by their id
            for result in item.get("results") or []:
                self._add_source(result, result.get("id"))
        for number, content in enumerate(item.get("content") or []):
            if (place, number) in self._texts:
                self._cite((place, number), content.get("annotations") or [])

    def _cite(self, part: tuple[int, int], annotations: Sequence[Json]) -> None:
        for note in annotations:
            if (index := self._add_source(note)) and note.get("end_index"):
                span = note.get("start_index") or 0, note["end_index"]
                self._marks.setdefault(part, {})[*span, index] = None

    def _add_source(self, found: Json, index: int | None = None) -> int | None:
        url = well_formed(str(found.get("url")))
        if not re.match(r"https?://[^\s/\[\]]+(?:/|$)", url):
            return None
        known = next((source.index for source in self.sources.values() if source.url == url), None)
        index = index or known or max(self.sources, default=0) + 1
        title, text = (well_formed(found.get(name) or "") for name in ("title", "snippet"))
        source = Source(index=index, title=title or url, url=url, snippet=text, content=text)
        labels = {"provider": PROVIDER, "origin": "primary", "retrieved_at": now()}
        self.sources.setdefault(index, source.replace(date=found.get("date"), **labels))
        return index

    def _cited(self, part: tuple[int, int]) -> str:
        """Put each citation's number after the words that it covers, or in place of its link."""
        text, pieces, done = self._texts[part], [], 0
        for start, end, index in sorted(self._marks.get(part, ()), key=lambda mark: mark[1]):
            start = max(start, done)
            covered = text[start:end]
            if link := _LINK.fullmatch(covered):
                is_site = "." in link[1] and " " not in link[1]
                covered = "" if is_site or covered.startswith("(") else f"{link[1]} "
            elif re.fullmatch(r"\[(?:web:)?\d+\]", covered):
                covered = ""
            pieces += [text[done:start], covered, f"[{index}]"]
            done = end
        text = well_formed("".join([*pieces, text[done:]]))
        return _BRACKETED_MARKS.sub(lambda marks: re.sub("[,; ]", "", marks[1]), text)
