"""What the first screen suggests, and the changes that the Setup page makes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from urllib.parse import urlsplit

from services.answering.modes import MODES
from services.errors import UsageError
from services.llm.endpoints import PRESETS, find_endpoint
from services.locales import Phrase, joined, phrase, sentences
from services.retrieval import Policy, provider_label
from services.runtime import Runtime
from services.settings import PROVIDER_SETTINGS, Settings, env_name, load_settings

MANUAL_EXAMPLES = [
    phrase("What happens when a search provider fails?"),
    phrase("How do I share Footnote with colleagues?"),
    phrase("How do I import the workflow into Dify?"),
]
_WEB_EXAMPLES = [
    phrase("What is the latest stable version of Python?"),
    phrase("What happened in AI this week?"),
    phrase("Who won the most recent Nobel Prize in Physics?"),
]


def example_questions(settings: Settings) -> list[Phrase]:
    """Return questions that can be answered with these settings."""
    if any(name not in ("folder", "ddgs") for name in settings.provider_chain):
        return _WEB_EXAMPLES
    if settings.folder and "folder" in settings.provider_chain:
        from services.retrieval.providers.folder import document_titles

        return [Phrase.as_is(title) for title in document_titles(settings)[:3]]
    manual = MANUAL_EXAMPLES if "folder" in settings.provider_chain else []
    web = _WEB_EXAMPLES if "ddgs" in settings.provider_chain else []
    return [*manual, *web][:4]


def describe_setup(settings: Settings, *, with_advice: bool = True) -> Phrase:
    """Return one line on what is connected, and what a key would add."""
    own = {} if settings.folder else {"folder": phrase("Footnote's manual")}
    own |= {"ddgs": phrase("keyless web search")}
    names = [own.get(name, provider_label(name)) for name in settings.provider_chain]
    model = find_endpoint(settings).model if settings.has_model else None
    parts = [
        phrase("Search: {chain}.", chain=joined(Phrase.as_is(" → "), *names)),
        phrase("Model: {model}.", model=model or phrase("none, so answers are quotations")),
    ]
    if with_advice and not model:
        parts.append(phrase("A model key in Setup adds written answers and the greyed-out modes."))
    if with_advice and set(settings.provider_chain) <= {"ddgs", "folder"}:
        parts.append(phrase("A search key adds dependable web results."))
    return sentences(*parts)


def usable_modes(settings: Settings) -> list[str]:
    return [name for name, mode in MODES.items() if not mode.obstacle(settings)]


def policy_for(question: str, settings: Settings, drill: frozenset[str] = frozenset()) -> Policy:
    """Send the examples about Footnote to its manual: the web would find another "Footnote"."""
    has_manual = "folder" in settings.provider_chain and not settings.folder
    if has_manual and not drill and any(question in example for example in MANUAL_EXAMPLES):
        return Policy(providers=("folder",))
    return Policy(drill=drill)


def saved_preset(settings: Settings) -> str | None:
    """Return the name of the preset whose endpoint is in force."""
    base_url = find_endpoint(settings).base_url
    return next((name for name, preset in PRESETS.items() if preset.base_url == base_url), None)


def try_changes(changes: Mapping[str, str], check: Callable[[Runtime], None]) -> None:
    """Run a check on the settings as they would be with these changes. Nothing is saved."""
    with closing(Runtime(load_settings(changes))) as runtime:
        check(runtime)


def model_changes(
    settings: Settings, base_url: str, key: str, model: str, small_model: str
) -> dict[str, str]:
    """A blank key keeps the saved one, but only for the host that it was saved for."""
    changes = {
        "OPENAI_BASE_URL": base_url,
        "FOOTNOTE_MODEL": model,
        "FOOTNOTE_SMALL_MODEL": small_model,
    }
    if not base_url.strip():
        raise UsageError(phrase("Enter the endpoint's base URL."))
    saved_host = urlsplit(find_endpoint(settings).base_url).netloc
    if key.strip() or base_url.strip().partition("://")[2].partition("/")[0] != saved_host:
        changes["OPENAI_API_KEY"] = key
    return changes


def provider_changes(settings: Settings, name: str, value: str) -> dict[str, str]:
    """Connect a provider, or with a blank value disconnect it, and keep the order in step."""
    changes = {env_name(PROVIDER_SETTINGS[name] or ""): value}
    if settings.providers:
        others = [listed for listed in settings.providers if listed != name]
        is_listed = name in settings.providers
        order = (settings.providers if is_listed else [*others, name]) if value.strip() else others
        changes |= order_changes(order)
    return changes


def orderable_providers(settings: Settings) -> list[str]:
    """Return the providers that may stand in the failover order."""
    return list(dict.fromkeys([*settings.connected_providers, "ddgs", "folder"]))


def order_with_fallback(settings: Settings) -> list[str] | None:
    """Return a lone provider followed by the keyless search, or None if that would not help."""
    chain = settings.provider_chain
    return [*chain, "ddgs"] if len(chain) == 1 and chain != ("ddgs",) else None


def order_changes(order: Sequence[str]) -> dict[str, str]:
    return {"FOOTNOTE_PROVIDERS": ",".join(order)}


def password_changes(settings: Settings, password: str, admin_password: str) -> dict[str, str]:
    """A blank keeps the saved password. Refuse what would lock the editor out, or let all in."""
    password = password.strip() or settings.password
    admin_password = admin_password.strip() or settings.admin_password
    if not admin_password or password == admin_password:
        raise UsageError(phrase("Set an editor's password that differs from the visitors' one."))
    return {"FOOTNOTE_PASSWORD": password, "FOOTNOTE_ADMIN_PASSWORD": admin_password}
