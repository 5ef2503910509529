"""What a validation is made of. Nothing here needs a heavy library."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from services.answering.modes import MODES
from services.locales import Phrase, joined, phrase
from services.records import Record
from services.settings import Settings, Share
from services.spending.money import format_cost

MONTHLY_VOLUME = 10_000
Positive = Annotated[float, Field(gt=0)]
Outcome = Literal["right", "search_miss", "answering_miss", "wrong", "failed", "unscored"]
RunState = Literal[
    "running", "waiting", "stopping", "stopped", "capped", "rate_limited", "interrupted", "complete"
]

OUTCOMES: dict[Outcome, Phrase] = {
    "right": phrase("Right"),
    "search_miss": phrase("Search miss"),
    "answering_miss": phrase("Answering miss"),
    "wrong": phrase("Wrong"),
    "failed": phrase("Failed"),
    "unscored": phrase("Not scored"),
}
SCORERS = {
    "match": phrase("matched against the expected answer"),
    "judge": phrase("model-judged"),
    "person": phrase("scored by a person"),
}
STATES: dict[RunState, Phrase] = {
    "running": phrase("Running"),
    "waiting": phrase("Paused at a rate limit"),
    "stopping": phrase("Stopping"),
    "stopped": phrase("Cancelled"),
    "capped": phrase("Stopped at its cap"),
    "rate_limited": phrase("Stopped by a lasting rate limit"),
    "interrupted": phrase("Interrupted"),
    "complete": phrase("Complete"),
}
CRITERIA = {
    "accuracy": phrase("Right answers"),
    "citations": phrase("Valid citations"),
    "p95_s": phrase("P95 time"),
    "cost_usd": phrase("Cost per answer"),
    "thumbs_up": phrase("Thumbs up"),
}


class Question(Record):
    question: str
    expected: str = ""  # alternatives are separated by |
    category: str = ""


class QuestionSet(Record):
    name: str
    questions: tuple[Question, ...]
    is_model_written: bool = False


class Criteria(Record):
    """What success means. None leaves a criterion out."""

    accuracy: Share | None = 0.8
    citations: Share | None = 0.9
    p95_s: Positive | None = 15
    cost_usd: Positive | None = 0.03
    thumbs_up: Share | None = 0.7


class Variant(Record):
    """One way to answer, spelled out so that a resumed run ignores later changes of settings."""

    mode: str
    model: str | None = None
    small_model: str | None = None
    providers: tuple[str, ...] = ()
    prompts: dict[str, str] = Field(default_factory=dict)  # the version of each
    details: tuple[str, ...] = ()  # what tells it from the other variants of its mode

    @property
    def name(self) -> str:
        return " · ".join((self.mode, *self.details))

    @property
    def label(self) -> Phrase:
        return joined(Phrase.as_is(" · "), MODES[self.mode].label, *self.details)


class Setup(Record):
    """Everything that is fixed when a run starts, the criteria included."""

    set_name: str
    is_model_written: bool
    variants: tuple[Variant, ...]
    criteria: Criteria
    context_chars: int | None
    judge: str = ""
    hold_search: bool = False

    def baseline(self, index: int) -> int | None:
        """Return the variant without search to set against this one: on the same model, if any."""
        unsearched = [i for i, variant in enumerate(self.variants) if variant.mode == "off"]
        model = self.variants[index].model
        return min(unsearched, key=lambda i: self.variants[i].model != model, default=None)


class Spend(Record):
    """Model calls and searches. `spent_usd` leaves out the calls whose price is unknown."""

    spent_usd: float = 0
    calls: int = 0
    unpriced_calls: int = 0


class Run(Spend):
    id: int
    created_at: datetime
    state: RunState
    setup: Setup
    cap_usd: float
    max_calls: int
    done: int
    total: int

    @property
    def is_active(self) -> bool:
        return self.state in ("running", "waiting", "stopping")

    def describe(self, settings: Settings) -> Phrase:
        cost = Phrase.as_is(format_cost(self.spent_usd, settings))
        if self.unpriced_calls:
            cost = phrase("at least {cost}", cost=cost) if self.spent_usd else phrase("unknown")
        progress = phrase("{done:,} of {total:,} answers, calls: {calls:,}, cost: {cost}.")
        return progress.fill(done=self.done, total=self.total, calls=self.calls, cost=cost)


class Result(Record):
    """One answer's score, and the figures of its record that the statistics need."""

    number: int
    variant: int
    correct: bool | None
    scored_by: Literal["match", "judge", "person"] | None
    reason: str = ""  # the judge's
    failure: Phrase | None  # why the answer failed, in both languages
    reached_model: bool | None  # whether the expected answer was in the sources, if that is known
    has_citation: bool
    used_fallback: bool = False
    total_s: float
    cost_usd: float | None

    @property
    def outcome(self) -> Outcome:
        if self.correct:
            return "right"
        if self.failure:
            return "failed"
        if self.correct is None:
            return "unscored"
        if self.reached_model is None:
            return "wrong"
        return "answering_miss" if self.reached_model else "search_miss"
