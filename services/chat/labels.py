"""The labels under an answer: provider, origin, model, time, tokens and cost."""

from dataclasses import dataclass

from services.answering.modes import MODES
from services.locales import Phrase, describe_age, phrase
from services.records import Answer, Search
from services.retrieval import provider_label
from services.retrieval.labels import ORIGINS
from services.settings import Settings
from services.spending.money import format_cost


@dataclass(frozen=True)
class Label:
    words: Phrase
    kind: str = "plain"  # or an origin, or "drill"


def answer_labels(answer: Answer, settings: Settings) -> list[Label]:
    mode, usage = MODES.get(answer.mode), answer.usage
    facts = [phrase("mode: {mode}", mode=mode.label)] if mode else []
    facts.append(Phrase.as_is(answer.model) if answer.model else phrase("no model"))
    facts.append(phrase("{seconds:.1f} s", seconds=answer.timings.total_s))
    if usage.input_tokens is None or usage.output_tokens is None:
        facts.append(phrase("tokens unknown"))
    elif usage.model_calls:
        facts.append(phrase("{tokens:,} tokens", tokens=usage.input_tokens + usage.output_tokens))
    if usage.cost_usd is None:
        facts.append(phrase("cost unknown"))
    else:
        facts.append(Phrase.as_is(format_cost(usage.cost_usd, settings)))
    searched = search_labels(answer) or [Label(phrase("not searched"))]
    return [*searched, *map(Label, facts)]


def search_labels(answer: Answer) -> list[Label]:
    """Return one label for each provider and origin that served this answer."""
    distinct = {(search.provider, search.origin): search for search in answer.searches}
    labels = [_label_search(search, answer) for search in distinct.values()]
    if any(search.drill for search in answer.searches):
        labels.append(Label(phrase("outage drill"), "drill"))
    return labels


def _label_search(search: Search, answer: Answer) -> Label:
    if not search.provider or search.origin == "unavailable":
        return Label(phrase("search unavailable"), "unavailable")
    name, origin = provider_label(search.provider), ORIGINS[search.origin]
    words = phrase("{name} · {origin}", name=name, origin=origin)
    if search.retrieved_at and search.origin in ("cached", "stale"):
        age = describe_age((answer.created_at - search.retrieved_at).total_seconds())
        words = phrase("{words} · {age} old", words=words, age=age)
    return Label(words, search.origin)
