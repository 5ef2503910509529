"""The two requests of the chatflow `footnote-backed.yml`: for the sources, and for the check.

They are forms, because Dify pastes a value into a JSON body without escaping it.
"""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from fastapi.responses import PlainTextResponse
from pydantic import Json

from services.answering.context import HISTORY_TURNS, LINKS, READ_PRIVATE, History, RunContext
from services.answering.events import Events, SearchDone, Sources, Text, final_answer
from services.answering.run import run_checked
from services.answering.steps.planning import (
    NO_QUERIES,
    explain_failed_rewrite,
    parse_plan,
    plan_as_typed,
)
from services.answering.steps.writing import explain_no_sources, format_sources
from services.api.asking import admit, context_for
from services.api.bodies import Body, ContextBody
from services.api.messages import MessageWriter
from services.api.tools import gather_context
from services.common.errors import UsageError
from services.common.state import State
from services.common.text.addresses import find_links
from services.llm.dify import asked_last
from services.llm.messages import find_json
from services.operations.counting import count_question
from services.records import Answer, Notice, Record, Search, Source
from services.runtime import Policy

router = APIRouter(prefix="/v1/chatflow", include_in_schema=False)
# Dify's model rewrites a follow-up from answers that may repeat the team's documents. To keep their
# words from the web, the last turns of each conversation are remembered here. So are links.
_conversations = State()
_REMEMBERED_S = 86400
_PRIVATE = {READ_PRIVATE: "yes"}


class Found(Record):
    """What the first request returns, and the second is given back."""

    question: str
    conversation: str = ""
    searches: tuple[Search, ...] = ()
    sources: tuple[Source, ...] = ()
    notices: tuple[Notice, ...] = ()


class SourcesForm(Body):
    question: str
    rewrite: str = ""  # the reply of the model that rewrote the question
    include_domains: str = ""
    conversation: str = ""
    turn: int = 1  # this question's place in the conversation


class CheckForm(Body):
    answer: str = ""
    context: Json[Found]


@router.post("/sources")
def find_sources(form: Annotated[SourcesForm, Form()], request: Request) -> dict[str, Any]:
    """Return the sources as the model gets them, and the name of any prompt to add to its own."""
    runtime, question = admit(request), asked_last(form.question)
    rewritten = parse_plan(find_json(form.rewrite))
    plan = rewritten or plan_as_typed(question)
    found = Found(question=question, conversation=form.conversation)
    turns = _conversations.get(form.conversation) or ()
    if runtime.settings.folder and len(turns) < min(form.turn - 1, HISTORY_TURNS):
        # Turns are missing, as after a restart, so any word of the rewrite may be a document's.
        written = " ".join(plan.queries)
        turns = [*turns, Answer(question="", answer=written, mode="dify", state=_PRIVATE)]
    history = History(turns)
    if not (plan.queries or find_links(question) or history.links):
        return {"prompt": "answer_without_search", "text": "", "record": found}
    notices = [] if rewritten else [explain_failed_rewrite(NO_QUERIES)]
    fields = {"queries": plan.queries, "stable": plan.stable, "time_range": plan.time_range}
    body = ContextBody.model_validate(
        {"question": question, "include_domains": form.include_domains, **fields}
    )
    try:
        ctx = context_for(request, runtime, notices, filters=body.filters, history=history)
        answer = gather_context(body, ctx)
    except UsageError as error:  # such as a mistyped site, which the reader should be told of
        failed = Search(query=question[:400], origin="unavailable")
        found = found.replace(searches=(failed,), notices=(Notice.from_error(error),))
    else:
        count_question(runtime, request.state.caller, answer, Policy())
        found = Found(**dict(answer), conversation=form.conversation)
    if not found.sources:
        return {"prompt": explain_no_sources(found.searches).code, "text": "", "record": found}
    prompt = "stale_results" if any(source.origin == "stale" for source in found.sources) else ""
    return {"prompt": prompt, "text": format_sources(found.sources), "record": found}


@router.post("/check", response_class=PlainTextResponse)
def check_answer(form: Annotated[CheckForm, Form()], request: Request) -> str:
    """Return the checked answer as a chat message, with its notices, sources and labels."""
    found = form.context
    ctx = context_for(request, admit(request))

    def replay(question: str, ctx: RunContext) -> Events:
        yield from found.notices
        yield from (SearchDone(search=search) for search in found.searches)
        yield Sources(sources=found.sources)
        yield Text(text=form.answer.strip())

    answer = final_answer(run_checked(found.question, "dify", replay, ctx))
    earlier = History(_conversations.get(found.conversation) or ())
    links = " ".join(dict.fromkeys([*find_links(found.question), *earlier.links]))
    if found.conversation and (ctx.settings.folder or links):
        private = tuple(filter(ctx.is_private, found.sources))
        state = (_PRIVATE if private else earlier.state) | {LINKS: links}
        turns = [*earlier.turns, answer.replace(sources=private, state=state)]
        _conversations.put(found.conversation, turns[-HISTORY_TURNS:], _REMEMBERED_S)
    return MessageWriter(found.question, ctx.settings.name).finish(answer)
