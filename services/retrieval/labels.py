"""The origin of a search record, and the notices that explain it."""

from collections.abc import Iterable

from services.errors import FootnoteError
from services.records import Notice, Origin, SearchRecord, SearchRequest, now
from services.retrieval.cache import age_s
from services.retrieval.failover import Served
from services.retrieval.faults import LIMITED
from services.retrieval.providers import provider_label

DRILL = Notice(
    code="drill",
    text="This is an outage drill: providers were switched off for this conversation only.",
    text_zh="这是一次故障演练：搜索服务仅在本对话中被关闭。",
)
_FILTERS = {"region": "地区", "language": "语言", "time_range": "时间范围"}
_UNITS = ((86400, "day", "天"), (3600, "hour", "小时"), (60, "minute", "分钟"), (1, "second", "秒"))


def relabel(record: SearchRecord, origin: Origin) -> SearchRecord:
    label = {"origin": origin, "provider": record.provider, "retrieved_at": record.retrieved_at}
    results = tuple(source.replace(**label) for source in record.results)
    return record.replace(origin=origin, results=results)


def primary(found: Served, request: SearchRequest) -> SearchRecord:
    """Return the record as it is cached: its notices are those that stay true of the results."""
    label = provider_label(found.provider)
    notices = [
        Notice(
            code="filter_ignored",
            text=f"{label} could not apply the {name.replace('_', ' ')} filter.",
            text_zh=f"{label} 无法按{_FILTERS[name]}筛选。",
        )
        for name in found.ignored
        if getattr(request, name)
    ]
    if found.sources and found.query != request.query:
        notices.append(
            Notice(
                code="simplified",
                text="The query found nothing, so these are the results of a simpler one.",
                text_zh="原查询没有结果，以下是简化查询后的结果。",
            )
        )
    if found.unread:
        notices.append(
            Notice(
                code="folder_unread",
                text=f"Documents still being read, and so not searched: {found.unread:,}.",
                text_zh=f"还有 {found.unread:,} 个文档正在读取，未纳入本次搜索。",
            )
        )
    record = SearchRecord(
        query=request.query,
        provider=found.provider,
        origin="primary",
        retrieved_at=now(),
        notices=tuple(notices),
        results=tuple(found.sources),
    )
    return relabel(record, "primary")


def fallback(record: SearchRecord, faults: Iterable[FootnoteError]) -> SearchRecord:
    label = provider_label(record.provider or "")
    notice = _explain("fallback", f"{label} answered instead.", f"已改用 {label}。", faults)
    return relabel(record, "fallback").replace(notices=(notice, *record.notices))


def last_resort(query: str, old: SearchRecord | None, faults: list[FootnoteError]) -> SearchRecord:
    """Return the expired results with their age, or say that search is unavailable."""
    if old:
        seconds = max(1, age_s(old))
        size, unit, unit_zh = next(unit for unit in _UNITS if seconds >= unit[0])
        count = int(seconds // size)
        notice = _explain(
            "stale",
            f"These results are {count} {unit}{'s' * (count > 1)} old, and may be out of date.",
            f"这些结果是 {count} {unit_zh}前的，可能已经过时。",
            faults,
        )
        return relabel(old, "stale").replace(notices=(notice, *old.notices))
    waits = [
        getattr(fault, "retry_after_s", None) or 1 for fault in faults if fault.code in LIMITED
    ]
    only_limits = all(fault.code in LIMITED for fault in faults)
    return SearchRecord(
        query=query,
        origin="unavailable",
        notices=(_explain("unavailable", "Search is unavailable.", "搜索暂不可用。", faults),),
        retry_after_s=min(waits) if waits and only_limits else None,
    )


def _explain(code: str, text: str, text_zh: str, faults: Iterable[FootnoteError]) -> Notice:
    causes = {fault.text: fault.text_zh for fault in faults}
    return Notice(
        code=code, text=" ".join([text, *causes]), text_zh="".join([text_zh, *causes.values()])
    )
