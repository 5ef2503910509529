"""The day's limits. A paid call is entered in the ledger before it is made, or is not made."""

import random
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from services.common.errors import BusyError, RateLimitError
from services.common.state import State
from services.common.threads.stopping import Stop
from services.records import now
from services.settings import Settings
from services.spending.ledger import Entry, Kind, Ledger, add_up, caller_label, day

DAY_S = 86400
_ROUNDING = 1e-9
_UNKNOWN_USD = {"search": 0.015}  # for a call without a price: the dearest provider's
_LONGEST_WAIT_S, _POLL_S = 60, 0.1


class Allowance(NamedTuple):
    """One of the day's limits, for everyone or for one `owner`, and what is used of it."""

    measure: str  # usd, model_calls or searches
    used: float
    limit: float
    owner: str = ""
    refused: float = 0  # what the last call that it refused would have taken

    @property
    def is_spent(self) -> bool:
        return not self.has_room(self.refused)

    def has_room(self, step: float) -> bool:
        return self.used < self.limit - _ROUNDING and self.used + step <= self.limit + _ROUNDING

    @property
    def key(self) -> str:
        return f"{self.owner}:{self.measure}"


class CapError(RateLimitError):
    """One of the day's limits is reached."""

    def __init__(self, allowance: Allowance, *, names_setting: bool) -> None:
        from services.spending.money import describe_cap

        self.allowance = allowance
        wait_s = DAY_S - now().timestamp() % DAY_S
        words = describe_cap(allowance.measure, bool(allowance.owner), wait_s, names_setting)
        super().__init__(words, retry_after_s=wait_s, code="cap")


def allowances(entries: Sequence[Entry], settings: Settings, owner: str = "") -> list[Allowance]:
    """Return how a day's entries stand against its limits, or against one person's share."""
    share = settings.person_share if owner else 1
    used = add_up(e for e in entries if e.is_capped and owner in ("", e.caller))
    return [
        Allowance("usd", used.counted_usd, settings.daily_budget * share, owner),
        Allowance("model_calls", used.model_calls, settings.daily_model_calls * share, owner),
        Allowance("searches", used.searches, settings.daily_paid_searches * share, owner),
    ]


@dataclass(frozen=True)
class Wallet:
    """What one caller pays from."""

    ledger: Ledger
    state: State
    settings: Settings
    caller: str
    is_capped: bool = True

    def pay(
        self, kind: Kind, name: str, estimate_usd: float | None, stop: Stop | None = None
    ) -> "Payment":
        """Enter a call before it is made, or raise RateLimitError or StorageError.

        If only calls that are under way leave it no room, it waits for them, until `stop` is over.
        """
        held_usd = _UNKNOWN_USD.get(kind, 0) if estimate_usd is None else estimate_usd
        entry = self._entry(kind, name)._replace(calls=1, unpriced_calls=1, held_usd=held_usd)
        check = partial(self._check, entry, is_free=estimate_usd == 0)
        with Stop(stop, _LONGEST_WAIT_S if stop else 0) as waiting:
            while True:
                try:
                    self.ledger.add_if(entry, check)
                    return Payment(self, entry)
                except CapError as error:
                    self.ledger.note_refusal(error.allowance.key, error.allowance.refused)
                    raise
                except BusyError:
                    if waiting.wait(random.uniform(_POLL_S, 2 * _POLL_S)):
                        raise

    def note(self, kind: Kind, name: str, cost_usd: float | None) -> None:
        """Enter a call that someone else has made on this caller's behalf."""
        Payment(self, self._entry(kind, name)).settle(cost_usd)

    def correct(self, change: Entry) -> None:
        self.ledger.add(change)
        self._count_shared(change)

    def reserve(self, today: str, usd: float) -> None:
        """Change what is set aside for the calls that are under way."""
        for allowance in self._allowances([]) if usd and self.is_capped else ():
            if allowance.measure == "usd":
                self.state.count(f"reserved:{counter_key(today, allowance)}", usd, DAY_S)

    def _entry(self, kind: Kind, name: str) -> Entry:
        return Entry(day(), caller_label(self.caller), kind, name, self.is_capped)

    def _check(self, entry: Entry, today: list[Entry], *, is_free: bool) -> None:
        if not self.is_capped:
            return
        steps, counted = _steps(entry), []
        for allowance in self._allowances(today):
            step, used = steps[allowance.measure], allowance.used
            if not step and (allowance.measure != "usd" or is_free):
                continue
            if self.state.is_shared:  # other machines have other ledgers
                counted.append((key := counter_key(entry.day, allowance), step))
                used = self.state.count(key, step, DAY_S, at_least=used) - step
            if not allowance._replace(used=used).has_room(step):
                for key, step in counted:
                    self.state.count(key, -step, DAY_S)
                settled = used - reserved_usd(self.state, entry.day, allowance)
                if allowance._replace(used=settled).has_room(step):
                    raise BusyError  # there is room, but for what calls under way have set aside
                names_setting = not self.caller.startswith("visitor:")
                raise CapError(allowance._replace(refused=step), names_setting=names_setting)
        self.reserve(entry.day, entry.held_usd)

    def _count_shared(self, change: Entry) -> None:
        if self.is_capped and self.state.is_shared:
            for allowance in self._allowances([]):
                if step := _steps(change)[allowance.measure]:
                    self.state.count(counter_key(change.day, allowance), step, DAY_S)

    def _allowances(self, today: list[Entry]) -> Iterator[Allowance]:
        yield from allowances(today, self.settings)
        if self.caller.startswith("visitor:") and self.settings.person_share < 1:
            yield from allowances(today, self.settings, caller_label(self.caller))


class Payment:
    """One call in the ledger. Until it is settled or cancelled, its cost counts as unknown."""

    def __init__(self, wallet: Wallet, entry: Entry) -> None:
        self._wallet, self._entry, self._reserved_usd = wallet, entry, entry.held_usd
        self._lock = threading.Lock()

    @property
    def cost_usd(self) -> float | None:
        return None if self._entry.unpriced_calls else self._entry.cost_usd

    @property
    def is_cancelled(self) -> bool:
        return not self._entry.calls

    def settle(self, cost_usd: float | None) -> None:
        if cost_usd is None:
            held_usd = self._entry.held_usd or _UNKNOWN_USD.get(self._entry.kind, 0)
            self._change(calls=1, unpriced_calls=1, cost_usd=0, held_usd=held_usd)
        else:
            self._change(calls=1, unpriced_calls=0, cost_usd=cost_usd, held_usd=0)

    def estimate(self, estimate_usd: float | None) -> None:
        """Replace what was set aside for a call that has ended at an unknown cost."""
        if not self.is_cancelled:
            self._change(calls=1, unpriced_calls=1, cost_usd=0, held_usd=estimate_usd or 0)

    def cancel(self) -> None:
        """Take the call out again: it was refused, or never sent."""
        self._change(calls=0, unpriced_calls=0, cost_usd=0, held_usd=0)

    def _change(self, **amounts: Any) -> None:
        with self._lock:  # a refusal and a Stop may come at the same moment
            earlier, self._entry = self._entry, self._entry._replace(**amounts)
            released_usd, self._reserved_usd = self._reserved_usd, 0
        change = {name: amount - getattr(earlier, name) for name, amount in amounts.items()}
        if any(change.values()):
            self._wallet.correct(earlier._replace(**change))
        self._wallet.reserve(earlier.day, -released_usd)


def fees_of(payments: Sequence[Payment]) -> list[float | None]:
    """Return what the ledger holds for each of these calls that still stands."""
    return [payment.cost_usd for payment in payments if not payment.is_cancelled]


def _steps(entry: Entry) -> dict[str, float]:
    added = add_up([entry])
    return {"usd": added.counted_usd, "model_calls": added.model_calls, "searches": added.searches}


def reserved_usd(state: State, today: str, allowance: Allowance) -> float:
    return max(0, float(state.get(f"reserved:{counter_key(today, allowance)}") or 0))


def counter_key(today: str, allowance: Allowance) -> str:
    return f"spent:{today}:{allowance.key}"
