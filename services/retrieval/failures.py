"""Labels a search that did not go as it was asked, with each cause."""

from collections.abc import Iterable, Mapping, Sequence

from services.common.errors import FootnoteError
from services.common.locales import Phrase, phrase, sentences
from services.common.locales.wording import describe_age, listed
from services.records import Notice, SearchRecord
from services.retrieval.cache import age_s
from services.retrieval.labels import relabel
from services.retrieval.providers import provider_name
from services.retrieval.providers.faults import LIMITED, ProviderError

_UNAVAILABLE = phrase("Search is unavailable.")


def explain_faults(
    query: str,
    record: SearchRecord | None,
    old: SearchRecord | None,
    providers: Sequence[str],
    faults: Mapping[str, FootnoteError],
) -> SearchRecord:
    """Return what a later provider found, or else the `old` results, or that there are none."""
    if record:
        earlier = providers[: providers.index(record.provider)]
        return fallback(record, (faults[name] for name in earlier if name in faults))
    # With no fault at all, the time ran out before any provider's turn.
    causes = [faults[name] for name in providers if name in faults]
    causes = causes or [ProviderError(name, "queue") for name in providers]
    if old and (fault := faults.get(old.provider or "")) and fault.code == "nothing":
        old = None  # the file that it came from has changed or gone
    return last_resort(query, old, [cause for cause in causes if cause.code != "nothing"])


def fallback(record: SearchRecord, faults: Iterable[FootnoteError]) -> SearchRecord:
    label = provider_name(record.provider or "")
    notice = _explain("fallback", phrase("{label} answered instead.", label=label), faults)
    return relabel(record, "fallback").replace(notices=(notice, *record.notices))


def last_resort(query: str, old: SearchRecord | None, faults: list[FootnoteError]) -> SearchRecord:
    """Return the expired results with their age, or say that search is unavailable."""
    if old:
        age = describe_age(age_s(old))
        warning = phrase("These results are {age} old, and may be out of date.", age=age)
        notice = _explain("stale", warning, faults)
        return relabel(old, "stale").replace(notices=(notice, *old.notices))
    waits = [
        getattr(fault, "retry_after_s", None) or 1 for fault in faults if fault.code in LIMITED
    ]
    causes = {fault.code for fault in faults}
    code = "cap" if causes == {"cap"} else "unpaid" if "storage" in causes else "unavailable"
    return SearchRecord(
        query=query,
        origin="unavailable",
        notices=(_explain(code, _UNAVAILABLE, faults),),
        retry_after_s=min(waits) if waits and causes <= LIMITED else None,
    )


def cause_of(unavailable: SearchRecord) -> FootnoteError:
    """Return why a search was unavailable, for a record in which another source makes up for it."""
    notice = unavailable.notices[0]
    text = notice.text.removeprefix(_UNAVAILABLE.text).strip()
    return FootnoteError(text, notice.text_zh.removeprefix(_UNAVAILABLE.text_zh))


def _explain(code: str, outcome: Phrase, faults: Iterable[FootnoteError]) -> Notice:
    causes = {fault.text: fault for fault in faults}
    return Notice.of(code, sentences(outcome, *causes.values()))


def untrusted(sites: Iterable[str]) -> Notice:
    words = phrase("Not among the trusted sites, and so not searched: {sites}.")
    return Notice.of("untrusted_sites", words.fill(sites=listed(*sites)))
