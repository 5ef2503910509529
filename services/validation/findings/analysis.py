"""From a run's results to a verdict on each criterion, and the recommendation that follows."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from services.storage import Database
from services.validation.feedback import Rating, current_ratings
from services.validation.findings import calibration, statistics
from services.validation.findings.calibration import Scores
from services.validation.findings.statistics import MIN_EVIDENCE, Statistic
from services.validation.records import SHARES, Kind, Result, Setup
from services.validation.store import Store

Doubt = Literal["no_data", "too_few", "too_close", "failures", "unconfirmed", "judge", "match"]
Verdict = Literal["met", "not_met"] | Doubt
LOWER_IS_BETTER = ("wrong", "p95_s", "cost_usd")
_RECOMMENDATIONS = {  # by their reason. Any other leaves it undecided
    "all_met": "build",
    "only_bought_meets": "buy",
    "bought_is_better": "buy",
    "not_met": "do_not_build",
    "search_is_worse": "do_not_build",
}
# Guesses at the time to score one answer: against an expected one, and against the evidence.
_REVIEW_S, _REVIEW_OPEN_S = 20, 40
_JUDGE_ERROR = 0.1  # how far off a judge's share may be, until people have checked it


class Check(NamedTuple):
    """One criterion's verdict. That of an undecided one says why it is so."""

    name: str
    target: float
    verdict: Verdict

    @property
    def status(self) -> str:
        return self.verdict if self.verdict in ("met", "not_met") else "undecided"


class VariantSummary:
    """How one variant did."""

    def __init__(
        self, setup: Setup, index: int, results: list[Result], ratings: list[Rating], repeats: float
    ) -> None:
        self.index, self.variant = index, setup.variants[index]
        self.label, self.results, self._repeats = self.variant.label, results, repeats
        self.outcomes = Counter(result.outcome for result in results)
        self.often_fails = calibration.often_fails(results)
        self.is_reviewed = any(r.blind_score is not None for r in results)  # at least in part
        self.is_calibrated = calibration.is_calibrated(results)
        self.unconfirmed = 0 if self.is_calibrated else self.count("is_unconfirmed")
        self.views = {name: calibration.views_of(results, mark) for name, mark in SHARES.items()}
        self._answered = [result for result in results if not result.failure]
        self.figures = {
            **{name: calibration.share(views, repeats) for name, views in self.views.items()},
            **self._citations_and_times(results),
            "cost_usd": statistics.mean_cost([result.cost_usd for result in self._answered]),
            "thumbs_up": statistics.share(r.is_up for r in ratings if r.is_of(self.variant)),
        }
        self.checks = {
            name: Check(name, target, self._verdict(name, target))
            for name, target in setup.criteria
            if target is not None
        }
        # The criteria that there is data for. Another system's answers have no time or cost.
        self.measured = [n for n in self.checks if n in SHARES or self.figures[n].count]
        self.meets_measured = bool(self.measured) and set(self.measured) <= set(self.having("met"))

    def having(self, status: str) -> list[str]:
        return [name for name, check in self.checks.items() if check.status == status]

    def count(self, flag: str) -> int:
        return sum(bool(getattr(result, flag)) for result in self.results)

    def falls_short(self, names: Sequence[str]) -> bool:
        """Tell whether it misses a criterion, or has data on one of these and has not met it."""
        verdicts = {self.checks[name].verdict for name in names}
        return bool(self.having("not_met") or verdicts - {"met", "no_data", "failures"})

    def views_beside(self, other: "VariantSummary") -> list[Scores]:
        """Return the views of its right answers, for a comparison with another variant.

        If only this one was reviewed, its uncorrected scores count too, so that the review itself
        does not look like a difference.
        """
        if self.is_reviewed and not other.is_calibrated:
            return [*self.views["accuracy"], calibration.automatic_view(self.results)]
        return self.views["accuracy"]

    def _citations_and_times(self, results: Sequence[Result]) -> dict[str, Statistic]:
        times = [result.total_s for result in results if result.total_s is not None]
        cited = [r.has_citation for r in results if not r.is_declined]  # a decline cites nothing
        return {
            "citations": statistics.share(cited, self._repeats),
            "median_s": statistics.quantile(times, 0.5),
            "p95_s": statistics.quantile(times, 0.95),
        }

    def _verdict(self, name: str, target: float) -> Verdict:
        """Frequent failures are a fault of the run, so a verdict must also hold without them."""
        verdict = _decide(name, target, self.figures[name])
        if self.often_fails and name in ("citations", "p95_s"):
            without = _decide(name, target, self._citations_and_times(self._answered)[name])
            if verdict != without and {verdict, without} & {"met", "not_met"}:
                return "failures"
        if name in SHARES and verdict in ("met", "not_met"):
            return self._scoring_doubt(name, target) or verdict
        if name in SHARES and verdict == "too_close":  # but more questions might not help
            if self.unconfirmed:
                return "unconfirmed"
            as_counted = calibration.share(self.views[name][:1], self._repeats)
            if self.often_fails and _decide(name, target, as_counted) == "not_met":
                return "failures"
        return verdict

    def _scoring_doubt(self, name: str, target: float) -> Doubt | None:
        """Say whether a scorer's errors could be why a share is on this side of the target."""
        figure = self.figures[name]
        if self.is_calibrated or figure.value is None:
            return None
        # The scores that put it there. A judge is seldom wrong where word matching agrees.
        scores = [r for r in self.results if (r.mark == SHARES[name]) == (figure.value >= target)]
        matched = sum(r.scored_by == "match" and bool(r.correct) for r in scores)
        judged = sum(r.scored_by == "judge" and not (r.correct and r.is_match) for r in scores)
        margin = abs(figure.value - target)
        if margin < matched / figure.count:
            return "match"
        return "judge" if margin < min(_JUDGE_ERROR, judged / figure.count) else None


class Comparison(NamedTuple):
    """The first variant's share of right answers, less the second's."""

    first: VariantSummary
    second: VariantSummary
    difference: Statistic

    @property
    def winner(self) -> VariantSummary | None:
        if self.difference.count < MIN_EVIDENCE or self.difference.low <= 0 <= self.difference.high:
            return None
        return self.first if self.difference.low > 0 else self.second


class Findings:
    """What a run shows. Its leader is the variant closest to the criteria, a built one if any."""

    def __init__(self, db: Database, run_id: int) -> None:
        store, self.ratings = Store(db), current_ratings(db)
        self.run, self.results = store.run(run_id), store.results(run_id)
        self.questions, setup = store.questions(run_id), self.run.setup
        repeats = statistics.count_repeats([question.question for question in self.questions])
        self.summaries = []
        for index in range(len(setup.variants)):
            own = [result for result in self.results if result.variant == index]
            self.summaries.append(VariantSummary(setup, index, own, self.ratings, repeats))

        self.bought = max(self._of_kind("buy"), key=_leader_key, default=None)
        candidates = self._of_kind("build") or self._of_kind("buy") or self.summaries
        self.leader = leader = max(candidates, key=_leader_key)
        self.comparisons: dict[int | None, Comparison] = {}  # by the index of the second variant
        for other in (others := [summary for summary in self.summaries if summary is not leader]):
            views = leader.views_beside(other), other.views_beside(leader)
            difference = calibration.difference(*views, repeats, len(others))
            self.comparisons[other.index] = Comparison(leader, other, difference)

        rivals = [] if self.bought else setup.rivals(leader.index)
        next_best = max(rivals, key=lambda i: _accuracy_key(self.summaries[i]), default=None)
        self.against_next_best = self.comparisons.get(next_best)
        self.against_bought = self.comparisons.get(self.bought.index) if self.bought else None
        self.against_no_search = self.comparisons.get(setup.baseline(leader.index))
        self.reason = self._find_reason()
        self.recommendation = _RECOMMENDATIONS.get(self.reason, "undecided")
        # The recommendation is about this variant.
        self.subject = self.bought if self.bought and self.recommendation == "buy" else leader

        against = (self.against_next_best, self.against_bought, self.against_no_search)
        self.deciding = [leader, *(each.second for each in against if each)]  # people review these
        self.left_to_review = [
            result for each in self.deciding for result in calibration.left_to_review(each.results)
        ]
        is_reviewed = all(summary.is_calibrated for summary in self.deciding)
        self.is_provisional = not (self.run.is_finished and is_reviewed)

    @property
    def review_minutes(self) -> int:
        left = (self.questions[result.number] for result in self.left_to_review)
        seconds = sum(_REVIEW_S if question.expected else _REVIEW_OPEN_S for question in left)
        return seconds and max(2, math.ceil(seconds / 60))

    def _of_kind(self, kind: Kind) -> list[VariantSummary]:
        return [summary for summary in self.summaries if summary.variant.kind == kind]

    def _find_reason(self) -> str:
        """Return the code that summary.json gives. conclusions.py has the words for each."""
        leader, bought, gain = self.leader, self.bought, self.against_no_search
        if not self.run.is_finished:
            return "unfinished"
        if leader.variant.mode == "off":
            return "no_search"
        if not (leader.variant.model or leader.variant.mode == "dify" or leader is bought):
            return "no_model"
        if bought and bought.meets_measured:
            if all(built.falls_short(bought.measured) for built in self._of_kind("build")):
                return "only_bought_meets"
            if self.against_bought and self.against_bought.winner is bought:
                return "bought_is_better"
        if self.against_next_best and not gain:
            return "comparison"
        if leader.having("not_met"):
            return "not_met"
        if gain and gain.winner is gain.second:
            return "search_is_worse"
        if leader.having("undecided") or not leader.checks:
            return "undecided"
        if not gain:
            return "no_baseline"
        return "all_met" if gain.winner else "no_gain_shown"


def analyze(db: Database, run_id: int) -> Findings:
    """Return what a run shows. Once it is finished, each deciding variant gets its sample."""
    findings = Findings(db, run_id)
    undrawn = [summary for summary in findings.deciding if not summary.count("is_sampled")]
    if not (findings.run.is_finished and undrawn):
        return findings
    for summary in undrawn:
        drawn = calibration.draw_sample(summary.results, seed=summary.index)
        Store(db).save_sample(run_id, summary.results, drawn)
    return Findings(db, run_id)


def _decide(name: str, target: float, figure: Statistic) -> Verdict:
    """A criterion is decided only when the whole interval lies on one side of its target."""
    if figure.count < MIN_EVIDENCE:
        return "too_few" if figure.count else "no_data"
    if name in LOWER_IS_BETTER:
        passes, fails = figure.high <= target, figure.low > target
    else:
        passes, fails = figure.low >= target, figure.high < target
    return "met" if passes else "not_met" if fails else "too_close"


def _leader_key(summary: VariantSummary) -> tuple[float, ...]:
    # Ratings are left out, or the chat's usual mode would lead just because it has some.
    met = set(summary.having("met")) - {"thumbs_up"}
    is_reviewed, accuracy = _accuracy_key(summary)
    return (
        summary.variant.kind == "buy" and summary.meets_measured,
        -len(summary.having("not_met")),
        is_reviewed,
        len(met),
        not summary.having("undecided"),
        accuracy,
        summary.variant.mode != "box",  # in a tie, prefer the fuller mode
    )


def _accuracy_key(summary: VariantSummary) -> tuple[bool, float]:
    """A variant that people have begun to score ranks above any with an uncorrected share."""
    return summary.is_reviewed, summary.figures["accuracy"].value or 0
