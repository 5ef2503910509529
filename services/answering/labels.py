"""The labels of an answer: provider, origin, mode, model, time and cost."""

from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from services.answering.context import ATTACHMENT
from services.answering.modes import MODES
from services.answering.steps.given import LINK
from services.common.locales import Phrase, phrase
from services.common.locales.wording import describe_age
from services.records import Answer, Search, Source
from services.retrieval.labels import HELD_BACK, ORIGINS
from services.retrieval.providers import provider_name
from services.settings import Settings
from services.spending.money import format_cost


@dataclass(frozen=True)
class Label:
    words: Phrase
    kind: str = "plain"  # the style sheet gives the other kinds their colours


_WEB = phrase("Web")
# By the provider of a source. Any other provider's are the web's.
_OWN_KINDS = {
    "folder": provider_name("folder"),
    LINK: phrase("Your link"),
    ATTACHMENT: phrase("Attachment"),
}


def answer_labels(answer: Answer, settings: Settings) -> list[Label]:
    """Return every label. The chat shows those of the kind "plain" under Details."""
    labels = search_labels(answer) or [Label(phrase("not searched"), "unsearched")]
    if is_recording(answer):
        labels.insert(0, Label(phrase("recording · {date}", date=made_on(answer)), "recording"))
    if answer.verdicts:
        labels.append(_check_label(answer))
    if answer.mode in MODES:
        labels.append(Label(phrase("mode: {mode}", mode=mode_name(answer.mode))))
    return [*labels, model_label(answer), *map(Label, _figures(answer, settings))]


def is_recording(answer: Answer) -> bool:
    return any(notice.code == "recording" for notice in answer.notices)


def made_on(answer: Answer) -> str:
    return f"{answer.created_at.astimezone():%Y-%m-%d}"


def source_kind(source: Source) -> Phrase:
    if source.url.startswith("database:"):
        return phrase("Database")
    if source.provider in _OWN_KINDS:
        return _OWN_KINDS[source.provider]
    return _WEB if source.url else provider_name(source.provider or "")


def cited_pages(source: Source) -> Phrase:
    """Name the pages of a PDF that the answer rests on. It is empty for any other source."""
    pages = ", ".join(map(str, sorted(source.pages)))
    return phrase("p. {pages}", pages=pages) if pages else Phrase.as_is("")


def model_label(answer: Answer) -> Label:
    if not answer.model:
        return Label(phrase("no model"))
    own_calls = (call for call in answer.calls if call.model == answer.model)
    if any(notice.code == "model_fallback" for call in own_calls for notice in call.notices):
        return Label(phrase("{model} · fallback", model=answer.model), "fallback")
    return Label(Phrase.as_is(answer.model))


def search_labels(answer: Answer) -> list[Label]:
    """Return a label for each provider and origin that served, and for each other source."""
    distinct = {(search.provider, search.origin): search for search in answer.searches}
    labels = [_label_search(search, answer) for search in distinct.values()]
    unnamed = {source.provider for source in answer.sources} - {name for name, _ in distinct}
    labels += [Label(words, "own") for name, words in _OWN_KINDS.items() if name in unnamed]
    if any(search.is_second for search in answer.searches):
        labels.append(Label(phrase("searched twice"), "own"))
    if any(search.drill for search in answer.searches):
        labels.append(Label(phrase("outage drill"), "drill"))
    return labels


def _check_label(answer: Answer) -> Label:
    verdicts = [verdict.verdict for verdict in answer.verdicts]
    words = phrase(
        "Checked: {supported} of {count} supported",
        supported=verdicts.count("supported"),
        count=len(verdicts),
    )
    worst = next(kind for kind in ("not_supported", "unclear", "supported") if kind in verdicts)
    return Label(words, worst)


def _figures(answer: Answer, settings: Settings) -> list[Phrase]:
    if is_recording(answer):
        return [phrase("no cost")]
    usage, figures = answer.usage, [phrase("{seconds:.1f} s", seconds=answer.timings.total_s)]
    if usage.input_tokens is None or usage.output_tokens is None:
        figures.append(phrase("tokens unknown"))
    elif usage.model_calls:
        figures.append(phrase("{tokens:,} tokens", tokens=usage.input_tokens + usage.output_tokens))
    if usage.cost_usd is None:
        return [*figures, phrase("cost unknown")]
    return [*figures, Phrase.as_is(format_cost(usage.cost_usd, settings))]


def _label_search(search: Search, answer: Answer) -> Label:
    if search.origin == "unavailable" and any(notice.code == "cap" for notice in search.notices):
        return Label(phrase("limit reached"), "limited")
    if search.origin == "unavailable" and HELD_BACK in search.notices:
        return Label(phrase("search held back"), "unsearched")
    if not search.provider or search.origin == "unavailable":
        return Label(phrase("search unavailable"), "unavailable")
    name, origin = provider_name(search.provider), ORIGINS[search.origin]
    words = phrase("{name} · {origin}", name=name, origin=origin)
    if search.retrieved_at and search.origin in ("cached", "stale"):
        age = describe_age((answer.created_at - search.retrieved_at).total_seconds())
        words = phrase("{words} · {age} old", words=words, age=age)
    return Label(words, search.origin)


def mode_name(name: str) -> Phrase:
    return MODES[name].label if name in MODES else Phrase.as_is(name)


def describe_uncited(answer: Answer) -> Phrase | None:
    """Count the sources that were read and not cited, where only the cited are listed."""
    if count := sum(not source.cited for source in answer.sources):
        return phrase("Read, but not cited: {count}", count=count)
    return None


def site_of(source: Source) -> str:
    if source.url.startswith("folder:"):
        return source.url.removeprefix("folder:")
    if source.url.startswith("attachment:"):
        return unquote(source.url.removeprefix("attachment:"))
    if source.url.startswith("database:"):
        return urlsplit(source.url).path
    return (urlsplit(source.url).hostname or "").removeprefix("www.")
