"""The changes of settings that connect a published Dify app."""

from services.errors import UsageError
from services.locales import phrase
from services.settings import Settings


def dify_changes(settings: Settings, url: str, key: str) -> dict[str, str]:
    """A blank key keeps the saved one, but only for the server that it was saved for."""
    if key.strip():
        return {"DIFY_BASE_URL": url, "DIFY_API_KEY": key}
    if url.strip().rstrip("/") != settings.dify_base_url:
        raise UsageError(phrase("Enter the key for this server."))
    return {}
