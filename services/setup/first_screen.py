"""The first screen's example questions, and its line on what is connected."""

from contextlib import suppress

from services.common.errors import FootnoteError
from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import joined, listed
from services.llm.endpoints import main_model
from services.retrieval.providers import provider_name
from services.runtime import Policy
from services.settings import Settings
from services.storage import Database, StorageError

MANUAL_EXAMPLES = [
    phrase("What happens when a search provider fails?"),
    phrase("How do I share Footnote with colleagues?"),
    phrase("How do I import the workflow into Dify?"),
]
_NAMED_SITES = 5
_WEB_EXAMPLES = [
    phrase("What is the latest stable version of Python?"),
    phrase("What happened in AI this week?"),
    phrase("Who won the most recent Nobel Prize in Physics?"),
]


def example_questions(settings: Settings) -> list[Phrase]:
    """Return questions that can be answered with these settings."""
    web = [] if settings.sites else _WEB_EXAMPLES  # a team's own sites would not have them
    if any(name not in ("folder", "ddgs") for name in settings.provider_chain):
        return web
    if "ddgs" not in settings.provider_chain or (settings.folder and folder_examples(settings)):
        web = []
    return [*folder_examples(settings), *web][:4]


def folder_examples(settings: Settings) -> list[Phrase]:
    """Return questions that the folder is known to answer."""
    if "folder" not in settings.provider_chain:
        return []
    return _document_examples(settings) if settings.folder else MANUAL_EXAMPLES


def describe_setup(settings: Settings) -> Phrase:
    """Return one line on what is connected, and what a key would add."""
    own = {} if settings.folder else {"folder": phrase("Footnote's manual")}
    own |= {"ddgs": phrase("keyless web search")}
    names = [own.get(name, provider_name(name)) for name in settings.provider_chain]
    model = main_model(settings)
    parts = [
        phrase("Search: {chain}.", chain=joined(Phrase.as_is(" → "), *names)),
        phrase("Model: {model}.", model=model or phrase("none, so answers are quotations")),
    ]
    if model and settings.fallback_model:
        parts.append(phrase("Fallback model: {model}.", model=settings.fallback_model))
    if (sources := describe_sources(settings)).text:
        parts.append(sources)
    if not model:
        parts.append(phrase("A model key in Setup adds written answers and the deeper modes."))
    if set(settings.provider_chain) <= {"ddgs", "folder"}:
        parts.append(phrase("A search key adds dependable web results."))
    return sentences(*parts)


def describe_sources(settings: Settings) -> Phrase:
    """Return what a visitor should know before asking. It may be nothing."""
    parts = []
    if sites := settings.sites:
        shown = listed(*sites[:_NAMED_SITES], *["…"] * (len(sites) > _NAMED_SITES))
        parts.append(phrase("Only these sites are searched: {sites}.", sites=shown))
    if "ddgs" in settings.provider_chain:
        parts.append(phrase("The keyless search sends queries to DuckDuckGo, Yahoo and Startpage."))
    return sentences(*parts)


def policy_for(question: str, settings: Settings, drill: frozenset[str] = frozenset()) -> Policy:
    """Search only the folder for an example question about the documents.

    The web would find another "Footnote", and must not be sent the titles of a user's files.
    """
    if not drill and any(question in example for example in folder_examples(settings)):
        return Policy(providers=("folder",))
    return Policy(drill=drill)


def is_review_open(db: Database) -> bool:
    """Tell whether an editor has asked colleagues to score a run."""
    with suppress(StorageError):
        return bool(db.query("SELECT 1 FROM runs WHERE is_shared LIMIT 1"))
    return False


def _document_examples(settings: Settings) -> list[Phrase]:
    """Return the first documents' titles, unless a web provider is connected."""
    from services.retrieval.providers.folder import document_titles

    if set(settings.provider_chain) <= {"folder", "ddgs"}:
        with suppress(FootnoteError):  # a search says what is wrong with the folder
            return [Phrase.as_is(title) for title in document_titles(settings)[:3]]
    return []
