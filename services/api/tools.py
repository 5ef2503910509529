"""Search as the API, the MCP server and the command line offer it."""

from services.answering.steps.gathering import drop_dangerous
from services.reading import PAGE_CHARS
from services.records import SearchRecord, SearchRequest, Source
from services.retrieval.cache import lifetime_s
from services.runtime import Runtime


def search_web(runtime: Runtime, request: SearchRequest, caller: str) -> SearchRecord:
    """Search, drop dangerous results, and read the top pages if their text was asked for."""
    settings, reader = runtime.settings, runtime.reader
    record = runtime.retrieval.search(request, caller)
    results, dropped = drop_dangerous(record.results, settings)
    notices = [*record.notices, *dropped]
    if request.get_full_content:
        ttl_s = lifetime_s(settings, stable=request.stable, time_range=request.time_range)
        reading = reader.fill(results, request.query, patient=True, ttl_s=ttl_s)
        results, notices = reading.sources, notices + reading.notices

    def within_cap(result: Source) -> str:
        if len(result.content) <= PAGE_CHARS:
            return result.content
        return "".join(s.content for s in reader.select(request.query, (), [result], PAGE_CHARS))

    numbered = (r.replace(index=i, content=within_cap(r)) for i, r in enumerate(results, 1))
    return record.replace(results=tuple(numbered), notices=tuple(notices))
