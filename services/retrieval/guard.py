"""What stands before a provider: its breaker, its rate, its quota, and the daily cap."""

from collections.abc import Callable

from services.common.failover import Breaker
from services.common.threads.stopping import Stop
from services.records import SearchRequest
from services.retrieval.providers import PROVIDERS, Reply, account, default_rate, load, search_price
from services.retrieval.providers.faults import BLAMELESS, LASTING, ProviderError
from services.spending.budget import Payment, Wallet

# Calls do not take equally long to arrive, so our window is a little longer than the provider's.
_MARGIN_S = 0.25
_PACE_S = 2
_QUOTA_KEPT_S = 3600


class Guard:
    """One caller's way to one provider. `payments` collects what its calls are charged.

    One that `defers` is for a batch job, which can come back later: it takes half of the rate, and
    is refused where others would queue.
    """

    def __init__(
        self,
        name: str,
        wallet: Wallet,
        *,
        is_recorded: bool = True,
        is_switched_off: bool = False,
        defers: bool = False,
    ) -> None:
        self.name, self.provider, self.wallet = name, PROVIDERS[name], wallet
        self.is_switched_off, self.defers = is_switched_off, defers
        self.payments: list[Payment] = []
        self._settings, self._state = settings, state = wallet.settings, wallet.state
        self.account = account(name, settings)
        self.breaker = Breaker(
            self.account,
            state,
            settings.breaker_wait_s,
            settings.breaker_failures,
            LASTING,
            BLAMELESS,
            is_read_only=not is_recorded,
        )
        self._rate = settings.provider_rates.get(name) or default_rate(name, settings)
        self._price_usd = search_price(name, settings)
        self._is_paid = self.provider.price_usd != 0 or self._price_usd != 0

    def search(self, request: SearchRequest, timeout_s: float) -> Reply:
        """Call the provider: on a queue worker where one runs, and otherwise here."""
        if self._state.is_shared:
            from services.retrieval.worker import WorkerLostError, search_on_worker

            try:
                reply = search_on_worker(self.name, request, timeout_s, self._settings, self._state)
            except WorkerLostError:  # it may have made its call, so this one is paid for too
                reply = None
                self.payments += [self._charge()] if self._is_paid else []
            if reply:
                return reply
        return load(self.name).search(request, self._settings, timeout_s)

    def book(self, max_wait_s: float) -> float:
        """Join the queue and return the wait, or refuse at once if the turn would come too late."""
        max_wait_s = 0 if self.defers else max_wait_s
        paused_s = float(self._state.get(f"pause:{self.account}") or 0) - self._state.clock.time()
        if paused_s > max_wait_s:
            raise ProviderError(self.name, "rate", paused_s)
        wait_s = 0.0
        if self._rate:
            limit, window_s = self._rate
            booked, wait_s = self._state.book(
                f"rate:{self.account}",
                max(1, limit // 2) if self.defers else limit,
                window_s + _MARGIN_S,
                max_wait_s,
                self._settings.queue_size,
            )
            if not booked:
                raise ProviderError(self.name, "queue", wait_s)
        return max(wait_s, paused_s)

    def pay(self, call: Callable[[], Reply], stop: Stop) -> Reply:
        """Make the call within the day's limits and the provider's rate."""
        payment = None
        # Pay before pacing, or a wait for the ledger would bunch the calls up again.
        if self._is_paid and not stop.is_over:
            payment = self._charge(stop)
        try:
            self._pace(stop)
        except ProviderError:
            if payment:
                payment.cancel()
            raise
        if payment:
            self.payments.append(payment)
        try:
            reply = call()
        except ProviderError as fault:
            # After a timeout, or once the answer has been charged for it, the fee stands.
            if payment and fault.code != "timeout" and not stop.is_set():
                payment.cancel()
            if fault.retry_after_s:
                until = self._state.clock.time() + fault.retry_after_s
                self._state.put(f"pause:{self.account}", until, fault.retry_after_s)
            raise
        if payment:
            payment.settle(None if self._price_usd is None else self._price_usd * reply.credits)
        if reply.quota_left is not None:
            self.set_quota(reply.quota_left)
        elif self._is_paid:
            # Counted apart from the reading, so that losing Redis cannot pass for a spent quota.
            self._state.count(f"used:{self.account}", reply.credits, _QUOTA_KEPT_S)
        return reply

    def _charge(self, stop: Stop | None = None) -> Payment:
        payment = self.wallet.pay("search", self.name, self._price_usd, stop)
        payment.settle(self._price_usd)  # it is billed even if we stop waiting for it
        return payment

    def _pace(self, stop: Stop) -> None:
        """Check the rate again at the last moment: on a busy machine, calls can bunch up."""
        with Stop(stop, _PACE_S) as pacing:
            while self._rate:
                limit, window_s = self._rate
                key = f"sent:{self.account}"
                booked, wait_s = self._state.book(key, limit, window_s + _MARGIN_S)
                if booked:  # not booked ahead, since a late wake-up would bunch the calls again
                    break
                if wait_s > pacing.left_s or pacing.wait(wait_s):
                    raise ProviderError(self.name, "queue", wait_s)
        if stop.is_over:  # nobody would use the reply
            raise ProviderError(self.name, "queue")

    def quota_left(self) -> int | None:
        if (reading := self._state.get(f"quota:{self.account}")) is None:
            return None
        return max(0, int(float(reading) - float(self._state.get(f"used:{self.account}") or 0)))

    def is_nearly_spent(self) -> bool:
        return (left := self.quota_left()) is not None and left <= self._settings.quota_reserve

    def set_quota(self, left: float | None) -> None:
        self._state.delete(f"used:{self.account}")
        if left is None:
            self._state.delete(f"quota:{self.account}")
        else:
            self._state.put(f"quota:{self.account}", left, _QUOTA_KEPT_S)
