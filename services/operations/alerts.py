"""What is wrong right now: the alerts, announcing them, and the condition of model and search."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

import requests

from services.common.errors import FootnoteError
from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import listed
from services.common.redis_state import SharedState
from services.common.threads.pools import BACKGROUND
from services.common.threads.stopping import Stop
from services.llm.attempt import model_breaker
from services.llm.endpoints import main_model
from services.operations.figures import todays_allowances
from services.operations.searches import measure, provider_guards, read_journal, refresh_quotas
from services.records import Notice
from services.retrieval.providers import provider_name
from services.retrieval.providers.faults import BLAMELESS, ProviderError
from services.retrieval.worker import find_worker_fault
from services.runtime import Runtime
from services.runtime.current import current_runtime, wait_for_first_page
from services.spending.ledger import add_up, day
from services.storage import BACKUPS, Database

_WATCH_EVERY_S = 10
NEARLY_SPENT = 0.8
_WINDOW_S, _FALLBACK_WINDOW_S = 900, 300
# Below these counts, one unlucky search would decide an alert.
_ENOUGH_FOR_P50, _ENOUGH_FOR_SHARES, _ENOUGH_FOR_P99 = 20, 50, 100
_ENOUGH_FOR_HALF, _FAILURES_IN_A_ROW = 3, 2
_SLOW = phrase("Searches are slow: {name} is {seconds:.1f} s, over {limit_s:g} s.")
_LOW = phrase("The {name} is {share:.1%}, under {least:.0%}.")
MEASURES = {
    "usd": phrase("Today's budget"),
    "model_calls": phrase("Today's model calls"),
    "searches": phrase("Today's paid searches"),
}
_LAST_QUESTIONS = 20
_BACKUP_KEPT_S = 30 * 86400
log = logging.getLogger(__name__)


def find_alerts(runtime: Runtime) -> list[Notice]:
    kinds = (_storage_alerts, _budget_alerts, _model_alerts, _provider_alerts, _search_alerts)
    return [alert for kind in kinds for alert in kind(runtime)]


class Watcher:
    """Announces an alert when it begins, and not again while it lasts."""

    def __init__(self) -> None:
        self.stop = Stop()
        self._raised: set[str] = set()

    def watch(self) -> None:
        """Look from time to time, on the settings in force, until `stop` is set."""
        wait_for_first_page()
        while not self.stop.is_set():
            try:
                self.look(current_runtime())
            except Exception:
                log.exception("Watching for alerts failed")
            self.stop.wait(_WATCH_EVERY_S)

    def look(self, runtime: Runtime) -> None:
        refresh_quotas(runtime)
        runtime.ledger.add()  # what could not be stored earlier
        runtime.db.empty_log()  # also for a server that is killed later
        _expire_backups(runtime.db)
        alerts = find_alerts(runtime)
        earlier, self._raised = self._raised, {alert.code for alert in alerts}
        for alert in alerts:
            if alert.code not in earlier:
                log.warning("Alert: %s", alert.text)
                if webhook := runtime.settings.alert_webhook:
                    _post(alert, webhook)


@cache  # once in a server
def start_watcher() -> Watcher:
    watcher = Watcher()
    BACKGROUND.start(watcher.watch)
    return watcher


def _expire_backups(db: Database) -> None:
    """Delete an old copy from before a migration, since it keeps what was deleted later."""
    for backup in db.path.parent.glob(BACKUPS):
        with suppress(OSError):  # it is open elsewhere, and the next look tries again
            is_old = time.time() - backup.stat().st_mtime > _BACKUP_KEPT_S
            if is_old and not db.find_fault(thorough=True):
                backup.unlink()


def _post(alert: Notice, webhook: str) -> None:
    try:
        requests.post(webhook, json=alert.model_dump(), timeout=5).raise_for_status()
    except requests.RequestException as error:
        log.warning("FOOTNOTE_ALERT_WEBHOOK did not take the alert: %s", type(error).__name__)


def _storage_alerts(runtime: Runtime) -> Iterator[Notice]:
    if fault := runtime.db.find_fault():
        yield Notice.of("storage", sentences(fault, phrase("No paid call is made until then.")))
    state = runtime.state
    if isinstance(state, SharedState) and (error := find_worker_fault(runtime.settings, state)):
        yield Notice.from_error(error)


def _budget_alerts(runtime: Runtime) -> Iterator[Notice]:
    for allowance in todays_allowances(runtime):
        name = MEASURES[allowance.measure]
        if allowance.is_spent and (allowance.used or allowance.refused):
            words = phrase("{name}: used up. The limit lifts at midnight UTC.", name=name)
            yield Notice.of(f"{allowance.measure}_spent", words)
        elif allowance.used and allowance.used >= NEARLY_SPENT * allowance.limit:
            words = phrase(
                "{name}: {share:.0%} used.", name=name, share=allowance.used / allowance.limit
            )
            yield Notice.of(f"{allowance.measure}_nearly_spent", words)


def _model_alerts(runtime: Runtime) -> Iterator[Notice]:
    settings = runtime.settings
    models = {"model": main_model(settings), "fallback_model": settings.fallback_model}
    for code, model in models.items() if settings.has_model else ():
        if model and (fault := model_breaker(model, settings, runtime.state).look()[1]):
            failing = phrase("The model {model} is failing.", model=model)
            yield Notice.of(code, sentences(failing, fault))


def _provider_alerts(runtime: Runtime) -> Iterator[Notice]:
    for guard in provider_guards(runtime):
        label = provider_name(guard.name)
        if fault := guard.breaker.look()[1]:
            skipped = phrase("{label} keeps failing, so searches skip it.", label=label)
            yield Notice.of(f"breaker_{guard.name}", sentences(skipped, fault))
        elif cause := _last_calls_fault(runtime, guard.name):
            words = phrase("The last searches at {label} failed.", label=label)
            yield Notice.of(f"failing_{guard.name}", sentences(words, cause))
        if (left := guard.quota_left()) is None:
            continue
        # A day's use is that of the busier day, of today and yesterday.
        paid = [e for e in runtime.ledger.entries(day(1)) if e.name == guard.name and e.is_capped]
        daily = max(add_up(e for e in paid if e.day == day(ago)).searches for ago in (0, 1))
        if left < daily * runtime.settings.alert_quota_days or guard.is_nearly_spent():
            words = phrase("{label} has {left:,} searches left, and a day uses about {daily:,}.")
            yield Notice.of(f"quota_{guard.name}", words.fill(label=label, left=left, daily=daily))


def _last_calls_fault(runtime: Runtime, provider: str) -> FootnoteError | None:
    """In a quiet pilot, it may take days until a breaker opens or a share can be trusted."""
    rows = runtime.db.query_or_nothing(
        "SELECT fault FROM provider_calls WHERE provider = ? AND at > ? ORDER BY id DESC LIMIT ?",
        provider,
        time.time() - 86400,
        _FAILURES_IN_A_ROW,
    )
    faults = [row["fault"] for row in rows if row["fault"] and row["fault"] not in BLAMELESS]
    return ProviderError(provider, faults[0]) if len(faults) == _FAILURES_IN_A_ROW else None


def _search_alerts(runtime: Runtime) -> Iterator[Notice]:
    settings, rows = runtime.settings, read_journal(runtime, "searches", _WINDOW_S)
    figures = measure(rows)
    timed = len(rows) - figures.origins["cached"]
    for name, seconds, limit_s, enough in (
        ("P50", figures.p50_s or 0, settings.alert_p50_s, _ENOUGH_FOR_P50),
        ("P99", figures.p99_s or 0, settings.alert_p99_s, _ENOUGH_FOR_P99),
    ):
        if timed >= enough and seconds > limit_s:
            yield Notice.of(name.lower(), _SLOW.fill(name=name, seconds=seconds, limit_s=limit_s))
    success, hits = figures.success or 0, figures.cache_hits or 0
    is_enough = len(rows) >= _ENOUGH_FOR_SHARES
    mostly_fails = len(rows) >= _ENOUGH_FOR_HALF and success <= 0.5
    if (is_enough or mostly_fails) and success < (least := settings.alert_success):
        words = _LOW.fill(name=phrase("success rate"), share=success, least=least)
        yield Notice.of("success", words)
    if is_enough and hits < (least := settings.alert_cache_hits):
        words = _LOW.fill(name=phrase("cache hit rate"), share=hits, least=least)
        yield Notice.of("cache_hit", words)
    since = time.time() - _FALLBACK_WINDOW_S
    count = sum(row["origin"] == "fallback" for row in rows if row["at"] > since)
    if count >= settings.alert_fallbacks:
        words = phrase("{count} searches went to a fallback in the last 5 minutes.", count=count)
        yield Notice.of("fallbacks", words)


class Condition(NamedTuple):
    level: Literal["good", "troubled", "failing", "unknown"]
    words: Phrase


def model_condition(runtime: Runtime, alerts: Sequence[Notice]) -> Condition:
    codes, settings = {alert.code for alert in alerts}, runtime.settings
    if not settings.has_model:
        return Condition("unknown", phrase("None is connected, so answers quote their sources."))
    if "model" not in codes:
        return _from_last_questions(runtime, "model")
    if settings.fallback_model and "fallback_model" not in codes:
        return Condition("troubled", phrase("It is failing, so the fallback model is asked."))
    return Condition("failing", phrase("It is failing. Test it on the Setup page."))


def search_condition(runtime: Runtime, alerts: Sequence[Notice]) -> Condition:
    codes, chain = {alert.code for alert in alerts}, runtime.settings.provider_chain
    failing = [
        provider_name(name) for name in chain if codes & {f"breaker_{name}", f"failing_{name}"}
    ]
    if len(failing) == len(chain) or ("success" in codes and failing):
        return Condition("failing", phrase("It is failing. Test it on the Setup page."))
    if failing:
        words = phrase("Failing: {names}. The next provider is asked.", names=listed(*failing))
        return Condition("troubled", words)
    if codes & {"success", "fallbacks", "p50", "p99"}:
        return Condition("troubled", phrase("Some searches are slow or fail. See the alerts."))
    return _from_last_questions(runtime, "search")


def _from_last_questions(runtime: Runtime, part: str) -> Condition:
    """A question that was refused or stopped says nothing of either part."""
    rows = runtime.db.query(
        "SELECT outcome FROM asked WHERE day = ? AND outcome NOT IN ('limit', 'stopped') "
        "ORDER BY id DESC LIMIT ?",
        (day(), _LAST_QUESTIONS),
    )
    if not rows:
        return Condition("unknown", phrase("No question has tried it today."))
    if failed := sum(row["outcome"] == part for row in rows):
        words = phrase("Today's latest questions: it failed {failed} of {count}.")
        return Condition("troubled", words.fill(failed=failed, count=len(rows)))
    if part == "model" and (failed := sum(row["outcome"] == "unrewritten" for row in rows)):
        words = phrase(
            "Today's latest questions: the rewrite failed for {failed} of {count}, which were "
            "searched as typed. Check the small model and the prompt plan."
        )
        return Condition("troubled", words.fill(failed=failed, count=len(rows)))
    return Condition("good", phrase("It failed none of today's latest questions."))
