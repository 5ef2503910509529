"""The pilot in figures. Use comes from the counts of questions, and all money from the ledger."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from sqlite3 import Row

from services.common.locales import Phrase, phrase
from services.operations.counting import FAILURES
from services.runtime import Runtime
from services.settings import Settings
from services.spending.budget import DAY_S, Allowance, allowances, counter_key, reserved_usd
from services.spending.ledger import Amounts, Entry, add_up, caller_label, day
from services.spending.money import format_total
from services.storage import Database

_COUNTS = """
    SELECT day, caller, outcome, rating, sum(NOT is_repeat) AS questions, count(*) AS tries
    FROM asked WHERE day >= ? GROUP BY day, caller, outcome, rating
"""


@dataclass
class Activity:
    """What was asked and paid: in all, on one day or by one caller."""

    askers: set[str] = field(default_factory=set)
    outcomes: Counter[str] = field(default_factory=Counter)
    ratings: Counter[int] = field(default_factory=Counter)
    entries: list[Entry] = field(default_factory=list)
    last_day: str = ""  # on which a question was asked

    @property
    def people(self) -> int:
        return sum(asker.startswith("visitor:") for asker in self.askers)

    @property
    def questions(self) -> int:
        return self.outcomes.total()

    @property
    def failures(self) -> int:
        return sum(self.outcomes[outcome] for outcome in FAILURES)

    @property
    def spend(self) -> Amounts:
        return add_up(self.entries)

    @property
    def budgeted_spend(self) -> Amounts:
        return add_up(entry for entry in self.entries if entry.is_capped)

    @property
    def validation_spend(self) -> Amounts:
        return add_up(entry for entry in self.entries if not entry.is_capped)

    @property
    def spend_by_service(self) -> dict[tuple[str, str], Amounts]:
        """What each model and provider was paid, by its kind and name."""
        keys = sorted({(entry.kind, entry.name) for entry in self.entries})
        return {key: add_up(e for e in self.entries if (e.kind, e.name) == key) for key in keys}

    def add_count(self, row: Row) -> None:
        self.askers.add(row["caller"])
        self.outcomes[row["outcome"]] += row["questions"]
        if row["rating"] is not None:
            self.ratings[row["rating"]] += row["tries"]
        self.last_day = max(self.last_day, row["day"])


@dataclass(frozen=True)
class PilotFigures:
    total: Activity
    days: dict[str, Activity]  # every day from the first with any activity until today
    callers: dict[str, Activity]  # by their label in the ledger; who asked most comes first

    @property
    def api_questions(self) -> int:
        return sum(use.questions for label, use in self.callers.items() if label.startswith("key:"))


def question_counts(db: Database, since: str = "") -> list[Row]:
    """Return the rows that an Activity adds up, from this day on."""
    return db.query(_COUNTS, (since,))


def measure_pilot(runtime: Runtime, since: str = "") -> PilotFigures:
    """Return the figures from this day on. A database that cannot be read raises, and is no 0."""
    total = Activity()
    days, callers = defaultdict[str, Activity](Activity), defaultdict[str, Activity](Activity)
    for row in question_counts(runtime.db, since):
        for activity in (total, days[row["day"]], callers[caller_label(row["caller"])]):
            activity.add_count(row)
    for entry in runtime.ledger.entries(since):
        if entry.calls or entry.cost_usd:  # skip an entry whose calls were all refunded
            payer = entry.caller if entry.is_capped else "validation"
            for activity in (total, days[entry.day], callers[payer]):
                activity.entries.append(entry)
    by_use = sorted(callers.items(), key=lambda item: -item[1].questions)
    return PilotFigures(total, {name: days[name] for name in _span([*days])}, dict(by_use))


def has_uncounted_calls(runtime: Runtime) -> bool:
    """Tell whether today's budget misses calls that have neither a cost nor an estimate."""
    today = runtime.ledger.entries(day())
    return any(e.is_capped and e.unpriced_calls and e.held_usd < 1e-9 for e in today)


def share_used(runtime: Runtime, label: str) -> float | None:
    """Return how much of today's share a visitor has used, by the limit that is nearest."""
    if not label.startswith("visitor:"):
        return None
    limits = todays_allowances(runtime, label)
    return max((1 if a.is_spent else a.used / a.limit for a in limits if a.limit), default=None)


def describe_spend(amounts: Amounts, settings: Settings) -> Phrase:
    """Return the amount, marked as a lower bound if some costs are unknown."""
    cost = format_total(amounts.cost_usd, settings)
    if not amounts.unpriced_calls:
        return Phrase.as_is(cost)
    return phrase("at least {cost}", cost=cost) if amounts.cost_usd else phrase("unknown")


def _span(days: Sequence[str]) -> list[str]:
    if not days:
        return []
    first, last = date.fromisoformat(min(days)), date.fromisoformat(max(*days, day()))
    return [(first + timedelta(step)).isoformat() for step in range((last - first).days + 1)]


def todays_allowances(runtime: Runtime, owner: str = "") -> list[Allowance]:
    """Return today's limits, with what other machines have used, and without what is set aside."""
    found, refusals, state = [], runtime.ledger.refusals(), runtime.state
    for allowance in allowances(runtime.ledger.entries(day()), runtime.settings, owner):
        used = allowance.used
        if state.is_shared:
            used = state.count(counter_key(day(), allowance), 0, DAY_S, at_least=used)
        used = max(0, round(used - reserved_usd(state, day(), allowance), 10))
        found.append(allowance._replace(used=used, refused=refusals.get(allowance.key, 0)))
    return found
