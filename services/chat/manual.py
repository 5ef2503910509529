"""The manual's pages, and the local documents that citations link to."""

import posixpath
import re
from base64 import b64encode
from html import escape
from urllib.parse import quote, urlsplit

from services.chat.rendering import document_link, to_html
from services.retrieval.documents.listing import MANUAL
from services.retrieval.providers.folder import list_files, open_document
from services.settings import Settings

REFERENCE = "reference/"
_TASKS = ("start.md", "demo.md", "prompts.md", "two-week-plan.md")
_PICTURE = re.compile(r"(?m)^!\[(.+)\]\((.+\.png)\)$")


def manual_titles(settings: Settings, language: str) -> dict[str, str]:
    """Return the title of each page: the tasks in this language, the reference, then the rest."""
    settings = _without_folder(settings)
    files = list_files(settings)
    tasks = [f"zh/{name}" if language == "zh" else name for name in _TASKS]
    names = dict.fromkeys([*tasks, *(name for name in files if name.startswith(REFERENCE)), *files])
    return {name: open_document(name, settings).title for name in names}


def manual_html(name: str, settings: Settings) -> str:
    """Return a page of the manual, with its pictures and its links to pages and sections."""
    settings = _without_folder(settings)
    pages, folder = list_files(settings), posixpath.dirname(name)

    def find_link(address: str) -> str:
        parts = urlsplit(address)
        if (page := posixpath.normpath(posixpath.join(folder, parts.path))) in pages:
            return f"document?manual={page}&section={parts.fragment}"
        # Any other path is a file of the source code, which the app does not serve.
        return address if address.startswith(("http://", "https://", "#")) else ""

    # `to_html` shows no image, since it also renders text from the web.
    text, html, end = open_document(name, settings).text, "", 0
    for picture in _PICTURE.finditer(text):
        data = b64encode((MANUAL / folder / picture[2]).read_bytes()).decode()
        html += to_html(text[end : picture.start()], document_links=find_link)
        html += f'<img alt="{escape(picture[1])}" src="data:image/png;base64,{data}">'
        end = picture.end()
    return html + to_html(text[end:], document_links=find_link)


def document_html(name: str, settings: Settings) -> str:
    """Return a file of the folder that is searched: the user's, or else the manual."""
    if not settings.folder:
        # A stored answer may cite a page of the reference without its folder.
        has_moved = REFERENCE + name in list_files(settings)
        return manual_html(REFERENCE + name if has_moved else name, settings)
    links = {quote(file): document_link(file) for file in list_files(settings)}
    return to_html(open_document(name, settings).text, document_links=links.get)


def _without_folder(settings: Settings) -> Settings:
    return settings.model_copy(update={"folder": None})
