"""Corrects automatic scores by a sample that people score blind.

This is double sampling for stratification. The automatic score sorts one variant's answers into
strata, people score a random part of each, and each stratum counts with its full size.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from services.validation.findings import statistics
from services.validation.findings.statistics import Statistic
from services.validation.records import Mark, Result, Stratum

SAMPLE_SIZE = 60
_FEW_MISSES = 20  # with fewer, matches fill the sample, or too few would represent the rest
_USABLE_PART = 1 / 3  # how much of a sample must be scored before it corrects the share
_TOLERATED_FAILURES = 0.05
_MARKS = {"match": Mark.RIGHT, "judged_right": Mark.RIGHT, "declined": Mark.DECLINED}  # or wrong
# The expected standard deviation of people's scores in each stratum, to allocate the sample.
_SPREADS: dict[Stratum, float] = {
    "match": 0.2,
    "judged_right": 0.35,
    "judged_wrong": 0.5,
    "disputed": 0.4,
    "declined": 0.25,
    "miss": 0.5,
    "unscored": 0.5,
}


@dataclass(frozen=True)
class Scores:
    """One view of a variant's answers: for each question, the chance that it has some mark.

    Where scores are in doubt, as with unconfirmed misses, each possibility is a view of its own,
    and an interval covers them all.
    """

    chances: Mapping[int, float]
    review_variance: float = 0  # the variance of their mean that comes from sampling


def draw_sample(results: Sequence[Result], seed: int) -> set[int]:
    """Return the questions whose answers people should score. A failure needs no reading."""
    strata = {name: group for name, group in _strata(results).items() if name != "failed"}
    places = _allocate({name: len(group) for name, group in strata.items()})
    rng = random.Random(seed)
    return {r.number for name, group in strata.items() for r in rng.sample(group, places[name])}


def left_to_review(results: Sequence[Result]) -> list[Result]:
    groups = [group for group in _strata(results).values() if not _is_known(group)]
    return [r for group in groups for r in group if r.is_sampled and r.blind_score is None]


def is_calibrated(results: Sequence[Result]) -> bool:
    return any(result.is_sampled for result in results) and not left_to_review(results)


def often_fails(results: Sequence[Result]) -> bool:
    return sum(bool(result.failure) for result in results) > _TOLERATED_FAILURES * len(results)


def views_of(
    results: Sequence[Result], mark: Mark = Mark.RIGHT, *, corrected: bool = True
) -> list[Scores]:
    """Return the best view of one variant's scores, then the others that the evidence allows."""
    views, if_not_wrong = [], float(mark != Mark.WRONG)  # a miss's chance, were it not wrong
    scored = [result.blind_score is not None for result in results if result.is_sampled]
    is_usable = is_calibrated(results) or sum(scored) > _USABLE_PART * len(scored)
    if corrected and is_usable:
        views.append(_corrected(results, mark))
    if not (corrected and is_calibrated(results)):
        # Rows left blank may differ from the scored ones, so the uncorrected views still count.
        as_scored = {r.number: float(r.mark == mark) for r in results if r.mark is not None}
        unconfirmed = {r.number: if_not_wrong for r in results if r.is_unconfirmed}
        views += [Scores(as_scored), Scores(as_scored | unconfirmed)]
    if often_fails(results):  # the run is at fault, so the failed answers might have been right
        known = views[0].chances
        failed = {r.number: if_not_wrong for r in results if r.failure and r.number in known}
        views += [Scores({**view.chances, **failed}, view.review_variance) for view in views]
    return views


def automatic_view(results: Sequence[Result]) -> Scores:
    """Return the scores as they were before people gave any."""
    scored = (result for result in results if result.stratum != "unscored")
    return Scores(
        {result.number: float(_MARKS.get(result.stratum) == Mark.RIGHT) for result in scored}
    )


def share(views: Sequence[Scores], repeats: float = 1) -> Statistic:
    """Return the share of answers with the mark, with an interval that covers every view."""
    return _cover([statistics.share(v.chances.values(), repeats, v.review_variance) for v in views])


def difference(
    first: Sequence[Scores], second: Sequence[Scores], repeats: float = 1, comparisons: int = 1
) -> Statistic:
    """Return the first's share less the second's, over the questions that both have a score for."""
    figures = []
    for a, b in product(first, second):
        pairs = [(chance, b.chances[n]) for n, chance in a.chances.items() if n in b.chances]
        variance = a.review_variance + b.review_variance
        figures.append(statistics.paired_difference(pairs, repeats, variance, comparisons))
    return _cover(figures)


def _strata(results: Sequence[Result]) -> dict[Stratum, list[Result]]:
    strata = defaultdict(list)
    for result in results:
        strata[result.stratum].append(result)
    return strata


def _allocate(sizes: Mapping[Stratum, int]) -> dict[Stratum, int]:
    """Return each stratum's sample size. Each answer goes where it narrows the interval most."""
    if sum(sizes.values()) <= SAMPLE_SIZE:
        return dict(sizes)
    limits = dict(sizes)
    misses = sum(size for name, size in sizes.items() if name != "match")
    if "match" in limits:
        most = SAMPLE_SIZE - misses if misses < _FEW_MISSES else min(misses, SAMPLE_SIZE // 2) - 1
        limits["match"] = min(limits["match"], most)
    places = {name: min(2, limit) for name, limit in limits.items()}

    def gain(name: Stratum) -> float:
        return (sizes[name] * _SPREADS[name]) ** 2 / (places[name] * (places[name] + 1))

    while sum(places.values()) < min(SAMPLE_SIZE, sum(limits.values())):
        places[max((name for name in sizes if places[name] < limits[name]), key=gain)] += 1
    return places


def _is_known(stratum: Sequence[Result]) -> bool:
    return all(result.failure or result.scored_by == "person" for result in stratum)


def _corrected(results: Sequence[Result], mark: Mark) -> Scores:
    """Extrapolate from the blind scores only. Overrules are not a random sample."""
    chances: dict[int, float] = {}
    variance = 0.0
    for name, group in _strata(results).items():
        if _is_known(group):
            chances |= {
                result.number: float((result.mark or Mark.WRONG) == mark) for result in group
            }
            continue
        scores = [r.blind_score == mark for r in group if r.blind_score is not None]
        if scores:
            rate = sum(scores) / len(scores)
        elif name == "unscored":
            rate = 0 if mark == Mark.DECLINED else 0.5
        else:
            rate = _MARKS.get(name, Mark.WRONG) == mark
        chances |= {result.number: rate for result in group}
        # Smoothed, or a sample in which people agree with every score would claim certainty.
        smoothed = (sum(scores) + 0.5) / (len(scores) + 1)
        weight, unread = len(group) / len(results), 1 - len(scores) / len(group)
        variance += weight**2 * unread * smoothed * (1 - smoothed) / max(1, len(scores))
    return Scores(chances, variance)


def _cover(figures: Sequence[Statistic]) -> Statistic:
    best, known = figures[0], [figure for figure in figures if figure.count]
    if not best.count:
        return best
    return Statistic(best.value, best.count, min(f.low for f in known), max(f.high for f in known))
