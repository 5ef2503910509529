"""Connects a published Dify app, and disconnects it."""

from services.answering.modes.dify import check_connection
from services.common.errors import UsageError
from services.common.locales import phrase
from services.settings import Settings, load_settings
from services.setup.saving import check_changeable, save_settings


def connect(settings: Settings, url: str, key: str) -> str:
    """Return the app's name. The address and key are saved only once they have worked.

    A blank key keeps the saved one, but only for the server that it was saved for.
    """
    changes = {"DIFY_BASE_URL": url, "DIFY_API_KEY": key} if key.strip() else {}
    if not changes and url.strip().rstrip("/") != settings.dify_base_url:
        raise UsageError(phrase("Enter the key for this server."))
    check_changeable(changes)  # or the test could send the environment's key to this server
    app = check_connection(load_settings(changes))
    if changes:
        save_settings(changes)
    return app


def disconnect() -> None:
    save_settings({"DIFY_BASE_URL": "", "DIFY_API_KEY": ""})
