"""Figures with their 95% intervals."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy import stats

from services.common.text import fold

MIN_EVIDENCE = 20  # below this many answers, no figure settles anything
_SIGNIFICANCE = 0.05
_KNOWN_COSTS = 0.95  # the share of answers that must have a cost
_Z = NormalDist().inv_cdf(1 - _SIGNIFICANCE / 2)


@dataclass(frozen=True)
class Statistic:
    """`value` is None when nothing is known. `high` is infinite if the data sets no bound."""

    value: float | None = None
    count: int = 0
    low: float = 0
    high: float = math.inf

    @property
    def ends(self) -> tuple[float | None, float | None]:
        return (self.low, self.high) if self.count else (None, None)


def share(
    chances: Iterable[float | None], repeats: float = 1, review_variance: float = 0
) -> Statistic:
    """Return the mean of the known flags or chances, with Wilson's interval.

    Repeats and a review's variance widen it, to that of fewer answers which are as precise.
    """
    if not (known := [chance for chance in chances if chance is not None]):
        return Statistic()
    count, total = len(known), math.fsum(known)
    smoothed = (total + 2) / (count + 4)
    widening = repeats + review_variance * count / (smoothed * (1 - smoothed))
    return Statistic(total / count, count, *wilson(total / count, count / widening))


def count_repeats(questions: Sequence[str]) -> float:
    """Return how often an answer's question is asked, on average.

    Answers to one question tend to be alike, so a share's variance is up to this much larger.
    """
    times = Counter(map(fold, questions)).values()
    return sum(count**2 for count in times) / len(questions) if questions else 1


def wilson(value: float, count: float) -> tuple[float, float]:
    """Return Wilson's interval. Unlike SciPy's, it takes an effective count that is not whole."""
    pull = _Z**2 / count
    centre = (value + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return (max(0, centre - margin) if value else 0), (min(1, centre + margin) if value < 1 else 1)


def paired_difference(
    pairs: Sequence[tuple[float, float]], repeats: float, review_variance: float, comparisons: int
) -> Statistic:
    """Return the difference of two shares, with Bonett and Price's interval.

    Bonferroni's adjustment keeps all of the `comparisons` right 95% of the time.
    """
    if not pairs:
        return Statistic()
    wins, losses = sum(a * (1 - b) for a, b in pairs), sum(b * (1 - a) for a, b in pairs)
    count = len(pairs) + 2
    centre, discordant = (wins - losses) / count, (wins + losses + 2) / count
    variance = (discordant - centre**2) / count * repeats + review_variance
    margin = NormalDist().inv_cdf(1 - _SIGNIFICANCE / 2 / comparisons) * math.sqrt(variance)
    value = (wins - losses) / len(pairs)
    return Statistic(value, len(pairs), max(-1, centre - margin), min(1, centre + margin))


def count_to_settle(value: float, target: float, review_variance: float = 0) -> float:
    """Return the count at which the interval around this share would leave the target out.

    More questions do not enlarge the review's sample, so its variance stays.
    """
    room = ((value - target) / _Z) ** 2 - review_variance
    spread = target * (1 - target)
    return spread / room if spread and room > 0 else math.inf


def quantile(values: Sequence[float], p: float) -> Statistic:
    """Return a quantile, with an interval that assumes no distribution."""
    if not values:
        return Statistic()
    low, high = stats.quantile_test(values, p=p).confidence_interval()
    ends = float(np.nan_to_num(low)), math.inf if np.isnan(high) else float(high)
    return Statistic(float(np.quantile(values, p)), len(values), *ends)


def mean_cost(costs: Sequence[float | None]) -> Statistic:
    """Return the mean with Student's interval, or nothing if more than a few costs are unknown."""
    known = [cost for cost in costs if cost is not None]
    if not known or len(known) < _KNOWN_COSTS * len(costs) or (None in costs and not any(known)):
        return Statistic()
    mean = float(np.mean(known))
    if len(known) == 1:
        return Statistic(mean, 1)
    margin = float(stats.t.ppf(0.975, len(known) - 1) * np.std(known, ddof=1) / len(known) ** 0.5)
    return Statistic(mean, len(known), max(0, mean - margin), mean + margin)
