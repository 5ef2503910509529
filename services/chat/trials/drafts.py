"""Chooses how a draft prompt is tried: by answering, or only by filling it in."""

from dataclasses import dataclass, field, replace

from services.answering.context import History, RunContext
from services.chat.live import LiveAnswer
from services.chat.trials.pairing import fill_in, start_trial, trial_mode
from services.llm.messages import Message
from services.prompts import Prompt


@dataclass(frozen=True)
class OpenedQuestion:
    """A question that was brought over from the chat, with how it was asked there."""

    question: str
    mode: str
    history: History


@dataclass(frozen=True)
class DraftTrial:
    """Each list holds the live prompt's side, then the draft's."""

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
