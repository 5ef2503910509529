"""Tries each configured part for real, and says how to mend what fails."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

from services.common.errors import FootnoteError, UsageError
from services.common.locales import Bilingual, Phrase, phrase
from services.common.threads.pools import TASKS, relay
from services.common.threads.stopping import Stop
from services.llm.client import ModelClient
from services.llm.endpoints import find_endpoint
from services.llm.messages import build_messages
from services.reading.fetching import check_address
from services.records import SearchRequest
from services.retrieval.documents.library import take_inventory
from services.retrieval.providers import load, provider_name
from services.retrieval.providers.faults import ProviderError
from services.runtime import Policy, Runtime
from services.settings import Settings
from services.setup.passwords import find_bad_passwords
from services.setup.uploads import describe_use
from services.setup.variants import known_models
from services.storage import Database


@dataclass(frozen=True)
class Checkup:
    part: Phrase
    problem: FootnoteError | None = None
    notes: tuple[Bilingual, ...] = ()  # worth knowing, though the part works
    is_tried: bool = True


def examine(runtime: Runtime, stop: Stop | None = None) -> list[Checkup]:
    """Once `stop` is set, this returns what has been found so far."""
    settings, stop = runtime.settings, stop or Stop()
    # First, since the other checks write what they spend to it.
    database = _attempt(phrase("Database"), partial(_check_database, runtime.db))
    checks: dict[Phrase, Callable[[], object]] = {}
    for model in models_to_check(settings):
        checks[phrase("Model {model}", model=model)] = partial(check_model, runtime, model, stop)
    for name in settings.provider_chain:
        part = phrase("Search: {name}", name=provider_name(name))
        checks[part] = partial(check_provider, runtime, name)
    if settings.provider_chain != ("folder",):
        checks[phrase("Page reading")] = partial(_check_page_addresses, settings)
    if settings.dify_base_url or settings.dify_api_key:
        from services.answering.modes.dify import check_connection

        checks[Phrase.as_is("Dify")] = partial(check_connection, settings)
    if settings.redis_url:
        from services.retrieval.worker import check_redis

        checks[Phrase.as_is("Redis")] = partial(check_redis, settings)
    if settings.rerank_model:
        check = partial(_check_extra, "sentence_transformers", "rerank")
        checks[Phrase.as_is("FOOTNOTE_RERANK_MODEL")] = check
    if settings.browser:
        checks[Phrase.as_is("FOOTNOTE_BROWSER")] = partial(_check_extra, "playwright", "browser")

    def attempt(part: Phrase) -> Iterator[Checkup]:
        yield _attempt(part, checks[part])

    documents = [examine_documents(settings)] if settings.folder else []  # index before the search
    findings = relay([partial(attempt, part) for part in checks], stop)
    in_order = sorted(findings, key=lambda finding: list(checks).index(finding.part))
    passwords = [Checkup(phrase("Settings"), UsageError(p)) for p in find_bad_passwords(settings)]
    return [*passwords, database, *in_order, *_unused_endpoints(settings), *documents]


def examine_documents(settings: Settings, timeout_s: float = math.inf) -> Checkup:
    """Read the whole folder, and name each file that is not searched."""
    try:
        inventory = take_inventory(settings, timeout_s)
    except FootnoteError as error:
        return Checkup(phrase("Documents"), error)
    notes: list[Bilingual] = [describe_use(settings), inventory.summary]
    notes += inventory.warnings
    problem = UsageError(phrase("FOOTNOTE_FOLDER holds no document that can be read."))
    is_usable = inventory.searched or inventory.is_reading
    return Checkup(phrase("Documents"), None if is_usable else problem, tuple(notes))


def models_to_check(settings: Settings) -> list[str]:
    """Return every model that the settings name, even one that they give no endpoint."""
    helpers = filter(None, (settings.small_model, settings.fallback_model))
    named = [find_endpoint(settings, model).full_name for model in helpers]
    return list(dict.fromkeys([*known_models(settings), *named]))


def check_model(runtime: Runtime, model: str, stop: Stop | None = None) -> None:
    """Make one tiny call through the chat's client. No fallback may answer for this model."""
    ctx = runtime.context("cli")
    assert isinstance(ctx.client, ModelClient)
    client = replace(ctx.client, fails_over=False)
    ctx = replace(ctx, model=model, client=client, stop=stop or ctx.stop)
    ctx.complete("check", build_messages("Reply with OK.", "Are you there?"), max_tokens=16)


def check_provider(runtime: Runtime, name: str) -> None:
    """Make one real search, past the cache and the breaker."""
    retrieval = runtime.retrieval("check", Policy(providers=(name,)))
    guard, timeout_s = retrieval.guard(retrieval.chain[0]), runtime.settings.search_timeout_s
    request = SearchRequest(query="weather forecast", num_results=1)
    send = partial(load(name).search, request, runtime.settings, timeout_s)
    with Stop(None, timeout_s, runtime.state.clock) as stop:
        if not stop.wait_for([call := TASKS.submit(guard.pay, send, stop)]):
            raise ProviderError(name, "timeout")
    call.result()
    guard.breaker.record(None)
    runtime.journal.add_call(name, None, timeout_s - stop.left_s)


def _attempt(part: Phrase, check: Callable[[], object]) -> Checkup:
    """A check raises its problem. It returns a phrase if it could not be made, to say why."""
    try:
        why_not = check()
    except FootnoteError as error:
        return Checkup(part, error)
    return _untried(part, why_not) if isinstance(why_not, Phrase) else Checkup(part)


def _untried(part: Phrase, why: Phrase) -> Checkup:
    return Checkup(part, notes=(why,), is_tried=False)


def _unused_endpoints(settings: Settings) -> Iterator[Checkup]:
    tried = {settings.endpoint_of(model) for model in models_to_check(settings)}
    for name in sorted(settings.endpoints.keys() - tried):
        note = phrase("It was not tried, since no setting names a MODEL@{name}.", name=name)
        yield _untried(phrase("Address of the endpoint {name}", name=name), note)


def _check_database(db: Database) -> None:
    if fault := db.find_fault(thorough=True):
        raise fault
    with db.transaction():  # fails if another process keeps the lock
        pass


def _check_page_addresses(settings: Settings) -> Phrase | None:
    """Look up a public name, without requesting it. A VPN may answer with a private address."""
    try:
        check_address("https://example.com/", settings)
    except FootnoteError as error:
        if error.code in ("private_address", "unchecked"):
            raise
        return phrase("It was not tried, since no web site's address could be looked up.")
    return None


def _check_extra(module: str, extra: str) -> None:
    if not find_spec(module):
        raise UsageError(
            phrase("This needs the extra '{extra}'. Run: uv sync --extra {extra}", extra=extra)
        )
