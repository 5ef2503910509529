"""Stores the documents that editors upload, and adds their folder to the providers."""

import threading
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from pathvalidate import sanitize_filename

from services.common.errors import FootnoteError, UsageError
from services.common.locales import Bilingual, Phrase, phrase
from services.common.text import well_formed
from services.reading.files import read_document
from services.retrieval.documents.library import open_library
from services.retrieval.documents.listing import list_folder
from services.settings import Settings, load_settings
from services.setup.saving import save_settings

# In the user's own folder, uploads are kept apart, so no other file can be replaced or deleted.
UPLOADS = "footnote-uploads"
_STEM_BYTES = 120  # leaves room for the folder within Windows' 260 characters
_changing = threading.Lock()


@dataclass(frozen=True)
class Receipt:
    words: Bilingual
    is_done: bool


def upload_folder(settings: Settings) -> Path:
    default = settings.data_dir.absolute() / "documents"
    if settings.folder and settings.folder.absolute() != default:
        return settings.folder / UPLOADS
    return default


def uploaded_names(settings: Settings) -> list[str]:
    folder = upload_folder(settings)
    return sorted(list_folder(folder).documents) if settings.folder and folder.is_dir() else []


def is_keyless_by_default(settings: Settings) -> bool:
    """Tell whether connecting a folder would end the keyless search, unless it is listed."""
    return not settings.providers and "ddgs" in settings.provider_chain


def describe_use(settings: Settings) -> Phrase:
    """Say how the user's documents take part in a search."""
    chain = settings.provider_chain
    if not settings.folder:
        return phrase("Upload documents, and answers will cite them.")
    if "folder" not in chain:
        return phrase("Your documents are not searched, since Folder is not in the failover order.")
    if len(chain) == 1:
        return phrase("Only your documents are searched, and not the web.")
    if chain[0] == "folder":
        return phrase("Your documents are searched first, and the web only when none matches.")
    if "ddgs" in chain:
        return phrase("Your documents are searched beside the web. The keyless search is in use.")
    return phrase("Your documents are searched beside the web.")


def store_uploads(
    files: Iterable[tuple[str, bytes]], *, may_replace: bool = False, keep_keyless: bool = False
) -> list[Receipt]:
    """Store each readable file, given by name and content. One that is refused stops no other."""
    receipts = []
    for sent_name, body in files:
        name = safe_name(sent_name)
        try:
            read_document(name, body)
            with _changing:
                settings = _connect_folder(keep_keyless)
                words = _write(upload_folder(settings) / name, body, may_replace)
        except FootnoteError as error:
            receipts.append(Receipt(error, is_done=False))
        except OSError as error:
            words = phrase("Could not store {name}: {why}.", name=name, why=error.strerror)
            receipts.append(Receipt(words, is_done=False))
        else:
            open_library(settings).forget_listing()
            receipts.append(Receipt(words, is_done=True))
    return receipts


def delete_uploads(names: Iterable[str], settings: Settings) -> None:
    """Delete these uploaded documents. No other file can be named."""
    with _changing:
        for name in sorted(set(names).intersection(uploaded_names(settings))):
            try:
                (upload_folder(settings) / name).unlink(missing_ok=True)
            except OSError as error:
                raise UsageError(
                    phrase("Could not delete {name}: {why}.", name=name, why=error.strerror)
                ) from None
            open_library(settings).forget_listing()


def safe_name(name: str) -> str:
    """Return a file name that every system takes, and that the listing does not pass over."""
    path = PureWindowsPath(unicodedata.normalize("NFC", well_formed(name)).replace(":", "_"))
    stem = path.stem.lstrip(". ").encode()[:_STEM_BYTES].decode(errors="ignore")
    return sanitize_filename(f"{stem or 'document'}{path.suffix}", "_", platform="universal")


def _connect_folder(keep_keyless: bool) -> Settings:
    """Make the folder for uploads, put it among the providers, and return the new settings."""
    settings = load_settings()
    folder, changes = upload_folder(settings), {}
    if folder.name != UPLOADS:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    if not settings.folder:
        changes["FOOTNOTE_FOLDER"] = str(folder)
    if keep_keyless and is_keyless_by_default(settings):
        changes["FOOTNOTE_PROVIDERS"] = "ddgs,folder"
    elif settings.providers and "folder" not in settings.providers:
        changes["FOOTNOTE_PROVIDERS"] = ",".join([*settings.providers, "folder"])
    if changes:
        save_settings(changes)
    return load_settings()


def _write(path: Path, body: bytes, may_replace: bool) -> Phrase:
    # Windows and macOS take names that differ only in case for the same.
    namesakes = (p for p in path.parent.iterdir() if p.name.casefold() == path.name.casefold())
    path = next(namesakes, path)
    is_taken = path.exists() and path.read_bytes() != body
    if is_taken and not may_replace:
        raise UsageError(
            phrase(
                "{name} was not stored, since another file has that name. Rename it, or choose "
                "to replace files of the same name.",
                name=path.name,
            )
        )
    if is_taken or not path.exists():
        draft = path.with_name(f".{path.name}")  # hidden, so half a file is never searched
        try:
            draft.write_bytes(body)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    outcome = phrase("Replaced {name}.") if is_taken else phrase("Stored {name}.")
    return outcome.fill(name=path.name)
