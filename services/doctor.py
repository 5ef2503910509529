"""Tries each configured part for real, and says how to mend what fails."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

from services.errors import FootnoteError, UsageError
from services.llm.messages import build_messages
from services.locales import Bilingual, phrase
from services.reading import check_address
from services.retrieval import provider_label
from services.retrieval.documents.library import take_inventory
from services.retrieval.documents.uploads import describe_use
from services.runtime import Runtime
from services.settings import Settings, env_name
from services.threads import Stop, relay
from services.threads.pools import STEPS

_EXTRAS = {
    "rerank_model": ("sentence_transformers", "rerank"),
    "browser": ("playwright", "browser"),
}


@dataclass(frozen=True)
class Checkup:
    part: str
    problem: FootnoteError | None = None
    notes: tuple[Bilingual, ...] = ()  # worth knowing, though the part works


def examine(runtime: Runtime) -> list[Checkup]:
    settings = runtime.settings
    checks: dict[str, Callable[[], object]] = {"Database": partial(_check_database, runtime)}
    for model in model_names(runtime):
        checks[f"Model {model}"] = partial(check_model, runtime, model)
    for name in settings.provider_chain:
        checks[f"Search: {provider_label(name)}"] = partial(runtime.retrieval.check, name)
    if settings.provider_chain != ("folder",):
        checks["Page reading"] = partial(_check_page_addresses, settings)
    if settings.dify_base_url or settings.dify_api_key:
        from services.answering.modes.dify import check_connection

        checks["Dify"] = partial(check_connection, settings)
    if settings.redis_url:
        from services.retrieval.worker import check_redis

        checks["Redis"] = partial(check_redis, settings)
    for field in _EXTRAS:
        if getattr(settings, field):
            checks[env_name(field)] = partial(_check_extra, *_EXTRAS[field])

    def attempt(part: str) -> Iterator[Checkup]:
        try:
            checks[part]()
            yield Checkup(part)
        except FootnoteError as error:
            yield Checkup(part, error)

    documents = [examine_documents(settings)] if settings.folder else []  # before it is searched
    findings = relay(STEPS, [partial(attempt, part) for part in checks], Stop())
    return sorted(findings, key=lambda finding: list(checks).index(finding.part)) + documents


def examine_documents(settings: Settings) -> Checkup:
    """Read the whole folder, and name each file that is not searched."""
    try:
        inventory = take_inventory(settings)
    except FootnoteError as error:
        return Checkup("Documents", error)
    notes: list[Bilingual] = [describe_use(settings), inventory.summary]
    notes += inventory.skipped.values()
    problem = UsageError(phrase("FOOTNOTE_FOLDER holds no document that can be read."))
    return Checkup("Documents", None if inventory.searched else problem, tuple(notes))


def model_names(runtime: Runtime) -> list[str]:
    ctx = runtime.context("cli")
    return [name for name in dict.fromkeys([ctx.model, ctx.small_model]) if name]


def check_model(runtime: Runtime, model: str) -> None:
    """Make one tiny call through the client that the chat uses, so that the two agree."""
    ctx = replace(runtime.context("cli"), model=model)
    ctx.complete("check", build_messages("Reply with OK.", "Are you there?"), max_tokens=16)


def _check_database(runtime: Runtime) -> None:
    with runtime.db.transaction():  # takes the write lock
        pass


def _check_page_addresses(settings: Settings) -> None:
    """Look up a public name, without requesting it. A VPN may answer with a private address."""
    try:
        check_address("https://example.com/", settings)
    except FootnoteError as error:
        if error.code in ("private_address", "unchecked"):
            raise


def _check_extra(module: str, extra: str) -> None:
    if not find_spec(module):
        raise UsageError(
            phrase("This needs the extra '{extra}'. Run: uv sync --extra {extra}", extra=extra)
        )
