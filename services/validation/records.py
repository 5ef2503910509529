"""The records of validation: questions, criteria, variants, runs and results."""

import re
from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum
from typing import Annotated, Literal

from pydantic import Field

from services.answering.modes import MODES
from services.checks.masking import mask_personal_data
from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import joined
from services.prompts import Prompt
from services.prompts.store import PromptStore, draft
from services.records import Record
from services.settings import Settings, Share
from services.spending.money import format_cost

NO_JUDGE = "none"
DRAFT = "draft"  # in place of a prompt's version
OUTSIDE = "outside"  # in place of a mode: another system's answers, from a column of the set
DECLINE = re.compile(r"(?i)[\[【(（] ?(?:declined?|拒答) ?[\]】)）]")  # as an expected answer
# Limits on what the editor writes, so that the report's first page stays one page.
MAX_DECISION_CHARS, MAX_NEXT_STEPS_CHARS, MAX_NAME_CHARS = 200, 300, 60
Positive = Annotated[float, Field(gt=0)]
Place = tuple[int, int]  # identifies an answer in a run: question index, variant index
Kind = Literal["build", "buy", "no_search"]
Outcome = Literal[
    "right", "declined", "search_miss", "answering_miss", "wrong", "failed", "unscored"
]
RunState = Literal[
    "running",
    "waiting",
    "stopping",
    "stopped",
    "capped",
    "rate_limited",
    "faulted",
    "interrupted",
    "complete",
]
# The groups that a review sample is drawn from. "match" is right with a word match, "disputed" a
# word match that the judge refused, and "miss" no word match, with no judge's score.
Stratum = Literal[
    "match", "miss", "judged_right", "judged_wrong", "disputed", "declined", "unscored", "failed"
]


class Mark(IntEnum):
    """A score, as the database holds it."""

    WRONG = 0
    RIGHT = 1
    DECLINED = 2


SHARES = {"accuracy": Mark.RIGHT, "declined": Mark.DECLINED, "wrong": Mark.WRONG}
KINDS: dict[Kind, Phrase] = {
    "build": phrase("Build"),
    "buy": phrase("Buy"),
    "no_search": phrase("No search"),
}
OUTCOMES: dict[Outcome, Phrase] = {
    "right": phrase("Right"),
    "declined": phrase("Declined"),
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
    "faulted": phrase("Stopped by a fault"),
    "interrupted": phrase("Interrupted"),
    "complete": phrase("Complete"),
}
CRITERIA = {
    "accuracy": phrase("Right answers"),
    "wrong": phrase("Wrong answers"),
    "citations": phrase("Valid citations"),
    "p95_s": phrase("P95 time"),
    "cost_usd": phrase("Cost per answer"),
    "thumbs_up": phrase("Thumbs up"),
}


class Question(Record):
    question: str
    expected: str = ""  # alternatives are separated by |
    category: str = ""
    rubric: str = ""  # what a right answer must do, for the judge and for people
    answers: tuple[tuple[str, str], ...] = ()  # other systems' names, each with its answer
    asked_at: float | None = None  # identifies the chat's question that it came from, if any

    @property
    def may_decline(self) -> bool:
        return bool(DECLINE.search(self.expected))

    @property
    def cells(self) -> dict[str, str]:
        """By their columns in a question set."""
        own = self.model_dump(exclude={"answers", "asked_at"})
        return own | {f"answer: {name}": text for name, text in self.answers}

    def masked(self) -> "Question":
        """Return it without personal data. What a customer gave is masked in the replies too."""

        def mask(text: str) -> str:
            return mask_personal_data(text, own_words=self.question)

        asks_contact = re.search("(?i)phone|mobile|card|电话|手机|号", self.question)
        is_figure = self.expected.isdecimal() and not asks_contact
        return self.replace(
            question=mask(self.question),
            expected=self.expected if is_figure else mask(self.expected),
            category=mask(self.category),
            rubric=mask(self.rubric),
            answers=tuple((name, mask(text)) for name, text in self.answers),
        )


class QuestionSet(Record):
    name: str
    questions: tuple[Question, ...]
    is_model_written: bool = False

    @property
    def with_expected(self) -> int:
        """How many questions can be scored without a judge or a person."""
        return sum(bool(question.expected) for question in self.questions)

    def holds(self, wording: str, asked_at: float | None) -> bool:
        """Tell whether it has this question of the chat, however it was reworded."""
        if asked_at and any(each.asked_at == asked_at for each in self.questions):
            return True
        text = Question(question=wording.strip()).masked().question
        return any(each.question == text for each in self.questions)

    @property
    def systems(self) -> list[str]:
        """The other systems whose answers it holds."""
        return list(dict.fromkeys(name for each in self.questions for name, _ in each.answers))


class Criteria(Record):
    """What success means. None leaves a criterion out."""

    accuracy: Share | None = 0.8
    wrong: Share | None = None
    citations: Share | None = 0.9
    p95_s: Positive | None = 15
    cost_usd: Positive | None = 0.03
    thumbs_up: Share | None = None


class Variant(Record):
    """One way to answer. It stores its settings, so that a resumed run ignores later changes."""

    mode: str
    model: str | None = None
    small_model: str | None = None
    providers: tuple[str, ...] = ()
    prompts: dict[str, str] = Field(default_factory=dict)  # the version of each
    details: tuple[str, ...] = ()  # the model or provider, if the run compares several
    system: str = ""  # whose answers an outside variant has
    compared_prompt: str = ""  # the prompt's name, if the run compares its versions
    note: str = ""  # that version's change note
    draft: str = ""  # its text, if it is not published
    conditions: dict[str, str] = Field(default_factory=dict)  # see setup.describe_conditions

    def load_prompts(self, published: PromptStore) -> dict[str, Prompt]:
        return {
            name: draft(name, self.draft) if version == DRAFT else published.get(name, version)
            for name, version in self.prompts.items()
        }

    @property
    def kind(self) -> Kind:
        if self.mode == "off":
            return "no_search"
        return "buy" if self.mode in ("builtin", OUTSIDE) else "build"

    @property
    def name(self) -> str:
        """For files and the command line."""
        if self.system:
            return f"answer: {self.system}" if self.system in MODES else self.system
        parts = [self.mode, *self.details]
        if name := self.compared_prompt:
            parts.append(f"{name}:{self.prompts[name]}")
        return " · ".join(parts) + (f" ({self.note})" if self.note else "")

    @property
    def label(self) -> Phrase:
        if self.system:
            return Phrase.as_is(self.name)
        parts: list[Phrase | str] = [MODES[self.mode].label, *self.details]
        if name := self.compared_prompt:
            unnumbered = {
                "default": phrase("default {name} prompt"),
                DRAFT: phrase("draft {name} prompt"),
            }
            version = self.prompts[name]
            words = unnumbered.get(version, phrase("{name} prompt v{version}"))
            parts.append(words.fill(name=name, version=version))
        label = joined(Phrase.as_is(" · "), *parts)
        return phrase("{label} ({note})", label=label, note=self.note) if self.note else label


class Setup(Record):
    """Everything that is fixed when a run starts, the criteria included."""

    set_name: str
    is_model_written: bool
    variants: tuple[Variant, ...]
    criteria: Criteria
    context_chars: int | None
    judge: str = ""
    judge_prompt: str = ""  # its version; if empty, the first variant's
    hold_search: bool = False
    yuan_per_dollar: float | None = None
    defaults_checksum: int | None = None  # of the default prompts when the run began
    sites: tuple[str, ...] | None = None  # the trusted ones. None: the run did not record them

    def places(self, questions: Sequence[Question]) -> set[Place]:
        """Return each (question, variant) to score. A blank cell of another system is no answer."""
        return {
            (number, index)
            for number, question in enumerate(questions)
            for index, variant in enumerate(self.variants)
            if not variant.system or variant.system in dict(question.answers)
        }

    def settings_of(self, variant: Variant, live: Settings) -> Settings:
        """Return the settings with the models, providers and sites that a variant has."""
        own = {
            "model": variant.model or live.model,
            "small_model": variant.small_model or "",
            "builtin_model": variant.model or "",
            "providers": variant.providers,
            "context_chars": self.context_chars,
            "sites": live.sites if self.sites is None else self.sites,
        }
        return live.model_copy(update=own)

    def at_its_rate(self, settings: Settings) -> Settings:
        """Return the settings with the exchange rate that this run began with."""
        rate = self.yuan_per_dollar or settings.yuan_per_dollar
        return settings.model_copy(update={"yuan_per_dollar": rate})

    def baseline(self, index: int) -> int | None:
        """Return a searching variant's counterpart without search, preferring the same model."""
        if self.variants[index].mode == "off":
            return None
        unsearched = [i for i, variant in enumerate(self.variants) if variant.mode == "off"]
        model = self.variants[index].model
        return min(unsearched, key=lambda i: self.variants[i].model != model, default=None)

    def rivals(self, index: int) -> list[int]:
        """Return the variants that differ from this one in prompt, model or provider alone.

        If there are none and the run has no baseline, return its other modes, as Dify for Fast.
        """
        modes = [variant.mode for variant in self.variants]
        kind = self.variants[index].kind
        others = [i for i, other in enumerate(self.variants) if i != index and other.kind == kind]
        if alike := [i for i in others if modes[i] == modes[index]]:
            return alike
        return [] if {"off", "box"} & set(modes) else others


class Spend(Record):
    """Model calls and searches. `spent_usd` leaves out the calls whose price is unknown."""

    spent_usd: float = 0
    calls: int = 0
    unpriced_calls: int = 0
    assumed_usd: float = 0  # what the cap counts for those. It is never shown as a cost

    @property
    def counted_usd(self) -> float:
        return self.spent_usd + self.assumed_usd

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(**{name: amount + getattr(other, name) for name, amount in self})


class Run(Spend):
    id: int
    created_at: datetime
    state: RunState
    setup: Setup
    cap_usd: float
    max_calls: int
    done: int
    total: int
    unjudged: int = 0  # answers that are done, but wait for the judge
    cause: Phrase | None = None  # the fault that stopped the run
    dearest: dict[str, Spend] = Field(default_factory=dict)  # the costliest task of each kind
    name: str = ""
    earlier: int | None = None  # the run that it is compared with
    is_shared: bool = False  # whether visitors may score its sample
    monthly_volume: int
    decision: str = ""  # written by the editor, as are the next steps
    next_steps: str = ""

    @property
    def title(self) -> str:
        return f"#{self.id} {self.name or self.setup.set_name}"

    @property
    def is_finished(self) -> bool:
        return self.done == self.total and not self.unjudged

    @property
    def is_active(self) -> bool:
        return self.state in ("running", "waiting", "stopping")

    def describe(self, settings: Settings) -> Phrase:
        cost = Phrase.as_is(format_cost(self.spent_usd, self.setup.at_its_rate(settings)))
        if self.unpriced_calls:
            cost = phrase("at least {cost}", cost=cost) if self.spent_usd else phrase("unknown")
        progress = phrase("{done:,} of {total:,} answers, calls: {calls:,}, cost: {cost}.")
        parts = [progress.fill(done=self.done, total=self.total, calls=self.calls, cost=cost)]
        if self.unjudged:
            parts.append(phrase("Waiting for the judge: {count:,}.", count=self.unjudged))
        return sentences(*parts, *filter(None, [self.cause]))

    def progress(self, settings: Settings) -> Phrase:
        return joined(phrase(": "), STATES[self.state], self.describe(settings))


class Result(Record):
    """One answer's score, and the figures of its record that the statistics need."""

    number: int  # the question's index
    variant: int  # the variant's index
    correct: bool | None
    scored_by: Literal["match", "judge", "person"] | None
    is_declined: bool = False  # it is not right, but says that it does not know
    is_match: bool = False  # whether it has the words of the expected answer
    reason: str = ""  # the judge's
    judge_failed: bool = False  # it was asked, and gave no verdict that could be read
    failure: Phrase | None  # why the answer failed, in both languages
    reached_model: bool | None  # whether the expected answer was in the sources, if that is known
    has_citation: bool | None  # None: a Dify app did not report its sources
    used_fallback: bool = False
    has_second_search: bool = False
    rewrite_failed: bool = False
    ignored_sites: bool = False  # a model that searches by itself did not keep to the trusted ones
    total_s: float | None  # None: another system's answer
    cost_usd: float | None
    # These come from the review, and are stored outside this record.
    stratum: Stratum = Field(default="unscored", exclude=True)
    is_sampled: bool = Field(default=False, exclude=True)
    is_overruled: bool = Field(default=False, exclude=True)
    blind_score: Mark | None = Field(default=None, exclude=True)

    @property
    def place(self) -> Place:
        return self.number, self.variant

    @property
    def automatic_stratum(self) -> Stratum:
        """Valid until a person's score replaces the automatic one."""
        if self.failure:
            return "failed"
        if self.correct is None:
            return "unscored"
        if self.scored_by != "judge":
            return "match" if self.correct else "miss"
        if self.correct:
            return "match" if self.is_match else "judged_right"
        if self.is_declined:
            return "declined"
        return "disputed" if self.is_match else "judged_wrong"

    @property
    def mark(self) -> Mark | None:
        if self.correct is None:
            return None
        return Mark.DECLINED if self.is_declined else Mark(self.correct)

    @property
    def is_unconfirmed(self) -> bool:
        """An answer without the expected words may be right in others."""
        return self.correct is False and self.scored_by == "match"

    @property
    def is_settled(self) -> bool:
        return self.correct is not None and not self.is_unconfirmed

    @property
    def verdict(self) -> Phrase:
        return phrase("No match, unconfirmed") if self.is_unconfirmed else OUTCOMES[self.outcome]

    def scored_by_person(self, mark: Mark) -> "Result":
        scores = {"correct": mark == Mark.RIGHT, "is_declined": mark == Mark.DECLINED}
        return self.replace(**scores, scored_by="person", reason="")

    @property
    def outcome(self) -> Outcome:
        if self.correct:
            return "right"
        if self.failure:
            return "failed"
        if self.correct is None:
            return "unscored"
        if self.is_declined:
            return "declined"
        if self.reached_model is None:
            return "wrong"
        return "answering_miss" if self.reached_model else "search_miss"
