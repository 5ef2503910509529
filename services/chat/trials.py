"""Tries a draft prompt beside the live one, on one question."""

from dataclasses import dataclass, field, replace
from functools import partial

from services.answering.context import READ_DATABASE, History, RunContext, Searcher
from services.answering.holding import can_hold, gather
from services.answering.modes.research import plan_research
from services.answering.run import add_usage, check_question, get_answer
from services.answering.skills import SKILLS
from services.answering.skills.harness import MAX_ROUNDS, describe_limits
from services.answering.steps.planning import plan_search, planner_messages
from services.answering.steps.writing import answer_messages
from services.chat.live import LiveAnswer
from services.chat.memory import SUMMARY_CHARS
from services.common.text.passages import PASSAGE_CHARS
from services.common.threads.single_flight import SingleFlight
from services.common.threads.stopping import Stop
from services.llm.messages import Message
from services.prompts import DEFAULTS, Prompt
from services.records import Answer, Notice, Origin, SearchRecord, SearchRequest
from services.retrieval.labels import relabel

# The modes that send a prompt, by the start of its name. A draft is tried in the first.
_MODES_OF_PROMPT = {
    "answer_without_search": ("off", "fast"),
    "assistant": ("fast", "agent", "research", "box", "off", "builtin"),
    "trusted_sites": ("fast", "agent", "research", "box", "builtin"),
    "answer": ("fast", "box"),
    "plan": ("fast",),
    "search_again": ("fast",),
    "stale_results": ("fast", "agent", "research", "box"),
    "nothing_found": ("box", "fast", "research"),
    "search_unavailable": ("box", "fast", "research"),
    "agent": ("agent",),
    "tool_web_search": ("agent", "fast"),
    "tool": ("agent",),
    "compress": ("agent",),
    "research": ("research",),
    "verify": ("research",),
}
_SAMPLE_QUESTION = "What does a monthly pass for the Oslo metro cost this year?"


@dataclass(frozen=True)
class OpenedQuestion:
    """A question that was brought over from the chat, with how it was asked there."""

    question: str
    mode: str
    history: History


@dataclass(frozen=True)
class DraftTrial:
    """In each list, the live prompt comes first and the draft second."""

    live: Prompt
    draft: Prompt
    messages: list[list[Message]]
    answers: list[LiveAnswer] = field(default_factory=list)

    @property
    def is_running(self) -> bool:
        return not all(live.done.is_set() for live in self.answers)

    @property
    def has_used_draft(self) -> bool:
        return self.draft.name in self.answers[1].answer.prompt_versions

    def stop(self) -> None:
        for live in self.answers:
            live.stop()


def try_draft(
    draft: Prompt, question: str, ctx: RunContext, opened: OpenedQuestion | None = None
) -> DraftTrial:
    """A question from the chat keeps its conversation and its mode, until it is edited."""
    preferred = None
    if opened and opened.question == question:
        ctx, preferred = replace(ctx, history=opened.history), opened.mode
    mode = trial_mode(draft.name, preferred)
    live = ctx.prompts[draft.name]
    if not (ctx.model and mode):
        return DraftTrial(live, draft, fill_in(draft, question, ctx))
    answers = start_trial(draft, question, mode, ctx)
    return DraftTrial(live, draft, fill_in(draft, "", ctx), answers)


def modes_of(name: str) -> tuple[str, ...]:
    return next((modes for start, modes in _MODES_OF_PROMPT.items() if name.startswith(start)), ())


def trial_mode(name: str, preferred: str | None = None) -> str | None:
    """Return a mode that sends this prompt, or None if it can only be shown filled in."""
    if name in ("answer", "assistant") and preferred in modes_of(name):
        return preferred
    return next(iter(modes_of(name)), None)


def start_trial(draft: Prompt, question: str, mode: str, ctx: RunContext) -> list[LiveAnswer]:
    """Start the live prompt's answer and the draft's. Stopping one stops both.

    Where it can, this first searches once and gives both answers those results.
    """
    question = check_question(question, ctx.filters)
    ctx.admit()
    ctx = replace(ctx, searcher=_staged_search(draft.name, ctx))
    if not can_hold(mode, draft.name) or ctx.history.state.get(READ_DATABASE):
        # A remembered rewrite would make one of the two quicker and cheaper.
        variants = _variants(draft, replace(ctx, plans=None, searcher=_shared_search(ctx)))
        return [LiveAnswer(question, mode, variant).start() for variant in variants]
    held = gather(question, ctx)

    def charge(answer: Answer) -> Answer:
        return add_usage(held.charge(answer), ctx.tally)

    variants = _variants(draft, held.serve(ctx))
    return [LiveAnswer(question, mode, variant).start(charge) for variant in variants]


def find_rewrite_fault(draft: Prompt, ctx: RunContext) -> Notice | None:
    """Try a prompt that rewrites questions, and return the notice if its reply cannot be used."""
    is_edited = draft.text != DEFAULTS[draft.name].text
    if not (draft.name in ("plan", "research_plan") and is_edited and ctx.small_model):
        return None
    ctx = replace(_variants(draft, ctx)[1], plans=None)
    if draft.name == "plan":
        plans = [plan_search(_SAMPLE_QUESTION, ctx)]
    else:
        plans = [part.plan for part in plan_research(_SAMPLE_QUESTION, ctx)]
    return next((notice for plan in plans for notice in plan.notices), None)


def fill_in(draft: Prompt, question: str, ctx: RunContext) -> list[list[Message]]:
    """Return what a model would be sent, with the live prompt and with the draft.

    With a question, that includes the question and its sources.
    """
    variants = _variants(draft, ctx)
    if question.strip() and draft.name == "plan":
        return [planner_messages(question, variant) for variant in variants]
    if question.strip() and draft.name in ("answer", "stale_results"):
        searching = replace(ctx, searcher=_staged_search(draft.name, ctx))
        if sources := get_answer(question, "fast", searching).sources:
            return [answer_messages(question, sources, variant) for variant in variants]
    values: dict[str, object] = {
        "max_chars": SUMMARY_CHARS,
        "count": ctx.budget_chars([question]) // PASSAGE_CHARS,
    }
    values |= {"rounds": MAX_ROUNDS - 1, "calls": describe_limits(SKILLS)}
    return [
        [{"role": "system", "content": variant.prompt(draft.name, **values)}]
        for variant in variants
    ]


def _variants(draft: Prompt, ctx: RunContext) -> list[RunContext]:
    return [ctx, replace(ctx, prompts={**ctx.prompts, draft.name: draft})]


def _shared_search(ctx: RunContext) -> Searcher:
    """Give both variants the same results for the same search, whenever each of them asks."""
    flights: SingleFlight[SearchRecord] = SingleFlight()

    def search(request: SearchRequest, stop: Stop) -> SearchRecord:
        # Joined with the trial's own stop, so the result stays for the variant that comes later.
        flight, _ = flights.join(request, partial(ctx.searcher, request), ctx.stop)
        return flight.result()

    return search


def _staged_search(name: str, ctx: RunContext) -> Searcher:
    """Simulate the search failure that a prompt is written for, labelled as a drill."""

    def search(request: SearchRequest, stop: Stop) -> SearchRecord:
        if name in ("nothing_found", "search_unavailable"):
            origin: Origin = "primary" if name == "nothing_found" else "unavailable"
            provider = ctx.settings.provider_chain[0]
            return SearchRecord(query=request.query, provider=provider, origin=origin, drill=True)
        record = ctx.searcher(request, stop)
        if name == "stale_results" and record.results:
            return relabel(record, "stale").replace(drill=True)
        return record

    return search
