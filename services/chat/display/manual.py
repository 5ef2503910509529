"""The manual's pages, and the local documents that citations link to."""

from services.chat.display.rendering import to_html
from services.retrieval.providers.folder import list_files, open_document
from services.settings import Settings

_GUIDES = {"en": "guide.md", "zh": "guide.zh.md"}


def manual_titles(settings: Settings, language: str) -> dict[str, str]:
    """Return the title of each file of the manual, the guide in this language first."""
    settings = _without_folder(settings)
    names = sorted(list_files(settings), key=lambda name: name != _GUIDES[language])
    return {name: open_document(name, settings).title for name in names}


def manual_html(name: str, settings: Settings) -> str:
    return document_html(name, _without_folder(settings))


def document_html(name: str, settings: Settings) -> str:
    """Return a file of the folder that is searched: the user's, or else the manual."""
    text = open_document(name, settings).text
    return to_html(text, breaks=False, documents=list_files(settings))


def _without_folder(settings: Settings) -> Settings:
    return settings.model_copy(update={"folder": None})
