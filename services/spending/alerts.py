"""Announces an alert when it begins, and not again while it lasts."""

import logging
from collections.abc import Sequence

import requests

from services.records import Notice

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self) -> None:
        self._raised: set[str] = set()

    def announce(self, alerts: Sequence[Notice], webhook: str) -> None:
        """Take the alerts that hold now. Log the new ones, and post them if there is a webhook."""
        earlier, self._raised = self._raised, {alert.code for alert in alerts}
        for alert in alerts:
            if alert.code not in earlier:
                log.warning("Alert: %s", alert.text)
                if webhook:
                    _post(alert, webhook)


def _post(alert: Notice, webhook: str) -> None:
    try:
        requests.post(webhook, json=alert.model_dump(), timeout=5).raise_for_status()
    except requests.RequestException as error:
        log.warning("FOOTNOTE_ALERT_WEBHOOK did not take the alert: %s", type(error).__name__)
