"""From a run's results to a verdict on each criterion, and the recommendation that follows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from services.locales import Phrase, phrase
from services.records import Turn
from services.storage import Database
from services.validation import statistics
from services.validation.feedback import rated_turns
from services.validation.records import CRITERIA, Criteria, Question, Result, Run, Variant
from services.validation.statistics import MIN_EVIDENCE, SIGNIFICANCE, Statistic
from services.validation.store import Store

Status = Literal["met", "not_met", "undecided"]
Doubt = Literal["no_data", "too_few", "too_close", "failures"]
Reason = Literal[
    "unfinished", "no_search", "not_met", "search_is_worse", "undecided", "no_gain_shown", "all_met"
]
RECOMMENDATIONS: dict[Reason, Phrase] = {
    "all_met": phrase("Build it"),
    "not_met": phrase("Do not build it as it stands"),
    "search_is_worse": phrase("Do not build it as it stands"),
    "unfinished": phrase("Not enough evidence to decide"),
    "no_search": phrase("Not enough evidence to decide"),
    "undecided": phrase("Not enough evidence to decide"),
    "no_gain_shown": phrase("Not enough evidence to decide"),
}
_LIMITS = ("p95_s", "cost_usd")  # where lower is better
_TOLERATED_FAILURES = 0.05


@dataclass(frozen=True)
class Check:
    name: str
    target: float
    figure: Statistic
    status: Status
    doubt: Doubt | None = None


@dataclass(frozen=True)
class Standing:
    """How one variant did, on all questions or on one category."""

    variant: Variant
    results: Sequence[Result]
    figures: dict[str, Statistic]  # by criterion, and median_s
    checks: dict[str, Check]
    often_fails: bool

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(result.outcome for result in self.results)

    def having(self, status: Status) -> list[str]:
        return [name for name, check in self.checks.items() if check.status == status]


@dataclass(frozen=True)
class Comparison:
    """Variant `first` against `second`, over the questions on which both were scored."""

    first: int
    second: int
    count: int
    wins: int
    losses: int
    p_value: float

    @property
    def winner(self) -> int | None:
        if self.count < MIN_EVIDENCE or self.p_value >= SIGNIFICANCE:
            return None
        return self.first if self.wins > self.losses else self.second


@dataclass(frozen=True)
class Findings:
    run: Run
    questions: Sequence[Question]
    results: Sequence[Result]
    rated: Sequence[Turn]
    standings: Sequence[Standing]
    leader: int  # the searching variant that comes closest to the criteria
    comparisons: Sequence[Comparison]
    votes: Sequence[Comparison]

    @property
    def gain(self) -> Comparison | None:
        """The leader against the model without search."""
        pair = (self.leader, self.run.setup.baseline(self.leader))
        return next((c for c in self.comparisons if (c.first, c.second) == pair), None)

    @property
    def reason(self) -> Reason:
        leader, gain = self.standings[self.leader], self.gain
        if self.run.done < self.run.total:
            return "unfinished"
        if leader.variant.mode == "off":
            return "no_search"
        if leader.having("not_met"):
            return "not_met"
        if gain and gain.winner == gain.second:
            return "search_is_worse"
        if leader.having("undecided") or not leader.checks:
            return "undecided"
        if gain and (gain.winner is None or self.standings[gain.second].often_fails):
            return "no_gain_shown"  # beating a broken baseline shows nothing
        return "all_met"


def find(db: Database, run_id: int) -> Findings:
    store = Store(db)
    run, results = store.run(run_id), store.results(run_id)
    rated, indexes = rated_turns(db), range(len(run.setup.variants))
    standings = [
        measure(variant, [r for r in results if r.variant == index], rated, run.setup.criteria)
        for index, variant in enumerate(run.setup.variants)
    ]
    leader = max(indexes, key=lambda index: _merit(standings[index]))
    pairs = [(leader, other) for other in indexes if other != leader]
    for index in indexes:
        if (baseline := run.setup.baseline(index)) is not None and baseline != index != leader:
            pairs.append((index, baseline))
    scores = [{r.number: r.correct for r in s.results if r.correct is not None} for s in standings]
    winners = {
        (a, b): [
            None if scores[a][n] == scores[b][n] else a if scores[a][n] else b
            for n in scores[a].keys() & scores[b].keys()
        ]
        for a, b in pairs
    }
    votes = {(a, b): list(store.votes(run_id, (a, b)).values()) for a in indexes for b in range(a)}
    return Findings(
        run=run,
        questions=store.questions(run_id),
        results=results,
        rated=rated,
        standings=standings,
        leader=leader,
        comparisons=_compare(winners),
        votes=_compare({pair: cast for pair, cast in votes.items() if cast}),
    )


def measure(
    variant: Variant, results: Sequence[Result], rated: Sequence[Turn], criteria: Criteria
) -> Standing:
    times = [result.total_s for result in results]
    ratings = [bool(turn.rating) for turn in rated if turn.answer.mode == variant.mode]
    figures = {
        "accuracy": statistics.share([result.correct for result in results]),
        "citations": statistics.share([result.has_citation for result in results]),
        "median_s": statistics.quantile(times, 0.5),
        "p95_s": statistics.quantile(times, 0.95),
        "cost_usd": statistics.mean_cost([result.cost_usd for result in results]),
        "thumbs_up": statistics.share(ratings),
    }
    often_fails = sum(bool(r.failure) for r in results) > _TOLERATED_FAILURES * len(results)
    checks = {
        name: _check(name, target, figures[name], often_fails=often_fails)
        for name in CRITERIA
        if (target := getattr(criteria, name)) is not None
    }
    return Standing(variant, results, figures, checks, often_fails)


def _check(name: str, target: float, figure: Statistic, *, often_fails: bool) -> Check:
    """A criterion is decided only when the whole interval lies on one side of its target."""
    if figure.count < MIN_EVIDENCE:
        return Check(name, target, figure, "undecided", "too_few" if figure.count else "no_data")
    if name in _LIMITS:
        passes, fails = figure.high <= target, figure.low > target
    else:
        passes, fails = figure.low >= target, figure.high < target
    if passes and often_fails and name in _LIMITS:  # failing is quick and cheap
        return Check(name, target, figure, "undecided", "failures")
    if passes or fails:
        return Check(name, target, figure, "met" if passes else "not_met")
    return Check(name, target, figure, "undecided", "too_close")


def _merit(standing: Standing) -> tuple[float, ...]:
    # Ratings do not lift a variant: the chat's usual mode would lead for having collected them.
    met = set(standing.having("met")) - {"thumbs_up"}
    return (
        standing.variant.mode != "off",
        -len(standing.having("not_met")),
        len(met),
        not standing.having("undecided"),
        standing.figures["accuracy"].value or 0,
    )


def _compare(winners: dict[tuple[int, int], list[int | None]]) -> list[Comparison]:
    splits = [(won.count(a), won.count(b)) for (a, b), won in winners.items()]
    tests = zip(winners.items(), splits, statistics.paired_p_values(splits), strict=True)
    return [Comparison(a, b, len(won), *split, p) for ((a, b), won), split, p in tests]
