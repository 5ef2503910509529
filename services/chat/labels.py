"""The labels of an answer (provider, origin, model, time, cost), its evidence and its notices."""

from dataclasses import dataclass
from typing import Literal

from services.answering.modes import MODES
from services.checks.evidence import Evidence
from services.locales import Phrase, describe_age, phrase
from services.records import Answer, Notice, Search, Verdict
from services.retrieval import provider_label
from services.retrieval.labels import ORIGINS
from services.settings import Settings
from services.spending.money import format_cost


@dataclass(frozen=True)
class Label:
    words: Phrase
    kind: str = "plain"  # or an origin, or "drill"


_VERDICTS = {
    "supported": Label(phrase("Checked: supported"), "supported"),
    "not_supported": Label(phrase("Checked: not supported"), "not_supported"),
    "unclear": Label(phrase("Checked: unclear"), "unclear"),
}
_QUIET_NOTICES = {"quoted", "stopped", "masked", "page_unread", "simplified"}
_MENDED_IN_SETUP = {
    *("model_key", "model_quota", "model_name", "model_url", "model_region", "model_refused"),
    *("model_unreachable", "model_timeout", "model_empty", "unavailable"),
}


def answer_labels(answer: Answer, settings: Settings) -> list[Label]:
    mode, usage = MODES.get(answer.mode), answer.usage
    facts = [phrase("{seconds:.1f} s", seconds=answer.timings.total_s)]
    if usage.input_tokens is None or usage.output_tokens is None:
        facts.append(phrase("tokens unknown"))
    elif usage.model_calls:
        facts.append(phrase("{tokens:,} tokens", tokens=usage.input_tokens + usage.output_tokens))
    if usage.cost_usd is None:
        facts.append(phrase("cost unknown"))
    else:
        facts.append(Phrase.as_is(format_cost(usage.cost_usd, settings)))
    searched = search_labels(answer) or [Label(phrase("not searched"))]
    named = [Label(phrase("mode: {mode}", mode=mode.label))] if mode else []
    return [*searched, *named, model_label(answer), *map(Label, facts)]


def model_label(answer: Answer) -> Label:
    if not answer.model:
        return Label(phrase("no model"))
    own_calls = (call for call in answer.calls if call.model == answer.model)
    if any(notice.code == "model_fallback" for call in own_calls for notice in call.notices):
        return Label(phrase("{model} · fallback", model=answer.model), "fallback")
    return Label(Phrase.as_is(answer.model))


def search_labels(answer: Answer) -> list[Label]:
    """Return one label for each provider and origin that served this answer."""
    distinct = {(search.provider, search.origin): search for search in answer.searches}
    labels = [_label_search(search, answer) for search in distinct.values()]
    if any(search.drill for search in answer.searches):
        labels.append(Label(phrase("outage drill"), "drill"))
    return labels


def evidence_labels(evidence: Evidence, verdict: Verdict | None) -> list[Label]:
    labels = [_VERDICTS[verdict.verdict]] if verdict else []
    if missing := ", ".join(evidence.missing):
        labels.append(Label(phrase("Not in the source: {missing}", missing=missing), "unclear"))
    return labels


def notice_tone(notice: Notice, answer: Answer) -> Literal["quiet", "warning", "failure"]:
    """The last notice of a failed answer is the cause of its failure."""
    if notice.code in _QUIET_NOTICES:
        return "quiet"
    return "failure" if answer.status == "failed" and notice == answer.notices[-1] else "warning"


def is_mended_in_setup(notice: Notice) -> bool:
    return notice.code in _MENDED_IN_SETUP


def _label_search(search: Search, answer: Answer) -> Label:
    if not search.provider or search.origin == "unavailable":
        return Label(phrase("search unavailable"), "unavailable")
    name, origin = provider_label(search.provider), ORIGINS[search.origin]
    words = phrase("{name} · {origin}", name=name, origin=origin)
    if search.retrieved_at and search.origin in ("cached", "stale"):
        age = describe_age((answer.created_at - search.retrieved_at).total_seconds())
        words = phrase("{words} · {age} old", words=words, age=age)
    return Label(words, search.origin)
