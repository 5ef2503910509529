"""Tells an occasional failure, which counts, from an outage, which stops the run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable

from services.errors import FootnoteError
from services.records import Notice

FAILURES_IN_A_ROW = 5
# No later question can fare better.
_LASTING = {
    *("model_quota", "model_key", "model_name", "model_region", "dify_unauthorized"),
    *("dify_not_chat_app", "dify_app_unavailable", "dify_provider_not_initialize"),
    *("dify_provider_quota_exceeded", "dify_rate_limit_error", "dify_not_found"),
}


class OutageError(FootnoteError):
    """A service is down or unusable. The failures that it caused were not saved."""


class Outages:
    """Holds back each failure until its service is seen to work again."""

    def __init__(self, working: Collection[Hashable]) -> None:
        self._has_worked = set(working)
        self._held: defaultdict[Hashable, list[tuple[Notice, Callable[[], None]]]] = defaultdict(
            list
        )

    def note_failure(self, service: Hashable, cause: Notice, save: Callable[[], None]) -> None:
        self._held[service].append((cause, save))
        if cause.code in _LASTING or len(self._held[service]) >= FAILURES_IN_A_ROW:
            raise OutageError(cause)

    def note_success(self, service: Hashable) -> None:
        self._has_worked.add(service)
        for _, save in self._held.pop(service, []):
            save()

    def finish(self) -> None:
        """Count the last few failures, unless their service never worked at all."""
        for service, held in list(self._held.items()):
            if service not in self._has_worked:
                raise OutageError(held[-1][0])
            self.note_success(service)
