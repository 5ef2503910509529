"""The search providers.

Each is a module of this package, imported on first use, with one function:

    def search(request: SearchRequest, settings: Settings, timeout_s: float) -> Reply

It makes one attempt, and raises a FootnoteError when that fails. Finding nothing is no failure.
A provider with a usage endpoint adds `read_quota(settings, timeout_s) -> float | None`.
"""

import hashlib
import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from services.common.locales import Phrase, phrase
from services.settings import PROVIDER_SETTINGS, Settings


@dataclass(frozen=True)
class Hit:
    """One result as the provider sent it. `results.tidy` checks and cleans every field."""

    title: Any
    url: Any
    snippet: Any = ""
    content: Any = ""
    date: Any = None
    author: Any = None
    score: Any = None
    is_whole: bool = False  # a direct answer with no page behind it: the snippet is all there is


@dataclass(frozen=True)
class Reply:
    hits: Sequence[Hit] = ()
    ignored: Sequence[str] = ()  # those of region, language and time_range that were not applied
    credits: float = 1  # how many times the provider's price this call cost
    quota_left: float | None = None
    unread: int = 0  # documents that were not searched, since they are still being read


@dataclass(frozen=True)
class Provider:
    label: str
    price_usd: float | None = 0  # the list price of one search; None when it is not known
    transient: bool = False  # its results stay in memory
    local: bool = False


PROVIDERS = {
    "tavily": Provider("Tavily", 0.008),
    "serpapi": Provider("SerpApi", 0.015),
    "bocha": Provider("Bocha", None),
    "brave": Provider("Brave", 0.005, transient=True),
    "searxng": Provider("SearXNG"),
    "folder": Provider("Folder", transient=True, local=True),
    "ddgs": Provider("Keyless search"),
}


def provider_name(name: str) -> Phrase:
    """Return the label for a reader. Only those that are no brand are translated."""
    own = {"folder": phrase("Folder"), "ddgs": phrase("Keyless search")}
    own["builtin"] = phrase("Built-in search")
    return own.get(name) or Phrase.as_is(PROVIDERS[name].label if name in PROVIDERS else name)


def search_price(name: str, settings: Settings) -> float | None:
    """Return the dollars that one search costs: the user's own price, or else the list price."""
    return settings.search_prices.get(name, PROVIDERS[name].price_usd)


def default_rate(name: str, settings: Settings) -> tuple[int, float] | None:
    """Return the calls that a provider allows, and in how many seconds."""
    if name == "tavily":
        return (100 if settings.tavily_api_key.startswith("tvly-dev-") else 1000), 60
    return (50, 1) if name == "brave" else None


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def account(name: str, settings: Settings) -> str:
    """Name a provider's key and address without showing them, so that a new key starts afresh."""
    fields = (PROVIDER_SETTINGS[name] or "", f"{name}_base_url")
    values = repr([getattr(settings, field, "") for field in fields])
    return f"{name}-{hashlib.sha256(values.encode()).hexdigest()[:12]}"
