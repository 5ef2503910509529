"""The labels under an answer: provider, origin, model, time, tokens and cost."""

from dataclasses import dataclass

from services.answering.modes import MODES
from services.records import Answer, Search
from services.retrieval import provider_label
from services.settings import Settings

ORIGINS_ZH = {
    "primary": "主搜索源",
    "fallback": "备用搜索源",
    "cached": "缓存命中",
    "stale": "过期缓存",
    "unavailable": "搜索不可用",
}
_AGE_UNITS = [(86400, "d", "天"), (3600, "h", "小时"), (60, "min", "分钟"), (1, "s", "秒")]


@dataclass(frozen=True)
class Label:
    text: str
    text_zh: str
    kind: str = "plain"  # or an origin, or "drill"


def answer_labels(answer: Answer, settings: Settings) -> list[Label]:
    mode, usage, seconds = MODES.get(answer.mode), answer.usage, answer.timings.total_s
    labels = search_labels(answer) or [Label("not searched", "未搜索")]
    if mode:
        labels.append(Label(f"mode: {mode.label}", f"模式：{mode.label_zh}"))
    labels.append(Label(answer.model or "no model", answer.model or "无模型"))
    labels.append(Label(f"{seconds:.1f} s", f"{seconds:.1f} 秒"))
    if usage.input_tokens is None or usage.output_tokens is None:
        labels.append(Label("tokens unknown", "token 数未知"))
    elif usage.model_calls:
        tokens = f"{usage.input_tokens + usage.output_tokens:,}"
        labels.append(Label(f"{tokens} tokens", f"{tokens} token"))
    costs = (
        settings.format_cost(usage.cost_usd, unknown) for unknown in ("cost unknown", "费用未知")
    )
    return [*labels, Label(*costs)]


def search_labels(answer: Answer) -> list[Label]:
    """Return one label for each provider and origin that served this answer."""
    distinct = {(search.provider, search.origin): search for search in answer.searches}
    labels = [_label_search(search, answer) for search in distinct.values()]
    if any(search.drill for search in answer.searches):
        labels.append(Label("outage drill", "故障演练", "drill"))
    return labels


def _label_search(search: Search, answer: Answer) -> Label:
    if not search.provider or search.origin == "unavailable":
        return Label("search unavailable", ORIGINS_ZH["unavailable"], "unavailable")
    name = provider_label(search.provider)
    text, text_zh = f"{name} · {search.origin}", f"{name} · {ORIGINS_ZH[search.origin]}"
    if search.retrieved_at and search.origin in ("cached", "stale"):
        age_s = max(1, (answer.created_at - search.retrieved_at).total_seconds())
        unit_s, unit, unit_zh = next(row for row in _AGE_UNITS if age_s >= row[0])
        count = int(age_s // unit_s)
        text, text_zh = f"{text} · {count} {unit} old", f"{text_zh} · {count} {unit_zh}前"
    return Label(text, text_zh, search.origin)
