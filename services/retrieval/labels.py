"""The origin of a search record, and the notices that explain it."""

from services.common.locales import Phrase, phrase
from services.records import Notice, Origin, SearchRecord, SearchRequest, now
from services.retrieval.attempt import Served
from services.retrieval.providers import provider_name

DRILL = Notice.of(
    "drill",
    phrase("This is an outage drill: providers were switched off for this conversation only."),
)
HELD_BACK = Notice.of(
    "held_back",
    phrase(
        "A web search was held back, because its words came from a private file. To search for "
        "them, type them in your question."
    ),
)
WORDS_HELD_BACK = Notice.of(
    "words_held_back",
    phrase(
        "Some words were kept out of the web search, because they may come from a private file. "
        "To search for them, type them in your question."
    ),
)
STOPPED = Notice.of("unavailable", phrase("The search was stopped."))
ORIGINS: dict[Origin, Phrase] = {
    "primary": phrase("primary"),
    "fallback": phrase("fallback"),
    "cached": phrase("cached"),
    "stale": phrase("stale"),
    "unavailable": phrase("unavailable"),
}
_FILTERS = {
    "region": phrase("region"),
    "language": phrase("language"),
    "time_range": phrase("time range"),
}


def relabel(record: SearchRecord, origin: Origin) -> SearchRecord:
    label = {"origin": origin, "retrieved_at": record.retrieved_at}
    results = tuple(
        source.replace(provider=source.provider or record.provider, **label)
        for source in record.results
    )
    return record.replace(origin=origin, results=results)


def primary(found: Served, request: SearchRequest) -> SearchRecord:
    """Return the record as it is cached: its notices are those that stay true of the results."""
    label = provider_name(found.provider)
    notices = [
        Notice.of(
            "filter_ignored",
            phrase("{label} could not apply the {name} filter.", label=label, name=_FILTERS[name]),
        )
        for name in found.ignored
        if getattr(request, name)
    ]
    if found.sources and found.query != request.query:
        words = phrase("The query found nothing, so these are the results of a simpler one.")
        notices.append(Notice.of("simplified", words))
    if found.unread:
        words = phrase("Documents still being read, and so not searched: {unread:,}.")
        notices.append(Notice.of("folder_unread", words.fill(unread=found.unread)))
    record = SearchRecord(
        query=request.query,
        provider=found.provider,
        origin="primary",
        retrieved_at=now(),
        notices=tuple(notices),
        results=tuple(found.sources),
    )
    return relabel(record, "primary")
