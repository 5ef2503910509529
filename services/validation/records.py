"""What a validation is made of. Nothing here needs a heavy library."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from services.answering.modes import MODES
from services.records import Record
from services.settings import Settings, Share

MONTHLY_VOLUME = 10_000
Positive = Annotated[float, Field(gt=0)]
Outcome = Literal["right", "search_miss", "answering_miss", "wrong", "failed", "unscored"]
RunState = Literal[
    "running", "waiting", "stopping", "stopped", "capped", "rate_limited", "interrupted", "complete"
]

OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "right": ("Right", "正确"),
    "search_miss": ("Search miss", "搜索未命中"),
    "answering_miss": ("Answering miss", "回答有误"),
    "wrong": ("Wrong", "错误"),
    "failed": ("Failed", "失败"),
    "unscored": ("Not scored", "未评分"),
}
SCORERS = {
    "match": ("matched against the expected answer", "与预期答案比对"),
    "judge": ("model-judged", "模型评判"),
    "person": ("scored by a person", "人工评分"),
}
STATES: dict[RunState, tuple[str, str]] = {
    "running": ("Running", "运行中"),
    "waiting": ("Paused at a rate limit", "遇到限流，暂停中"),
    "stopping": ("Stopping", "正在停止"),
    "stopped": ("Cancelled", "已取消"),
    "capped": ("Stopped at its cap", "已达上限而停止"),
    "rate_limited": ("Stopped by a lasting rate limit", "因持续限流而停止"),
    "interrupted": ("Interrupted", "已中断"),
    "complete": ("Complete", "已完成"),
}
CRITERIA = {
    "accuracy": ("Right answers", "正确率"),
    "citations": ("Valid citations", "有效引用率"),
    "p95_s": ("P95 time", "P95 耗时"),
    "cost_usd": ("Cost per answer", "单次回答成本"),
    "thumbs_up": ("Thumbs up", "点赞率"),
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
    def label(self) -> tuple[str, str]:
        mode = MODES[self.mode]
        return " · ".join((mode.label, *self.details)), " · ".join((mode.label_zh, *self.details))


class Setup(Record):
    """Everything that is fixed when a run starts, the criteria included."""

    set_name: str
    is_model_written: bool
    variants: tuple[Variant, ...]
    criteria: Criteria
    context_chars: int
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

    def describe(self, settings: Settings) -> tuple[str, str]:
        cost = settings.format_cost(self.spent_usd)
        cost_zh = f" {cost}"
        if self.unpriced_calls:
            known = (f"at least {cost}", f"至少 {cost}")
            cost, cost_zh = known if self.spent_usd else ("unknown", "未知")
        return (
            f"{self.done:,} of {self.total:,} answers, calls: {self.calls:,}, cost: {cost}.",
            f"{self.done:,} / {self.total:,} 个回答，调用 {self.calls:,} 次，费用{cost_zh}。",
        )


class Result(Record):
    """One answer's score, and the figures of its record that the statistics need."""

    number: int
    variant: int
    correct: bool | None
    scored_by: Literal["match", "judge", "person"] | None
    reason: str = ""  # the judge's
    failure: tuple[str, str] | None  # why the answer failed, in both languages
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
