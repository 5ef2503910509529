"""Tells an answer that only says that nothing was found, and so has nothing to cite."""

import re

from services.common.text import split_sentences

_DENIES = re.compile(
    r"(?i)\b(?:no|not|none|nothing|cannot|unable|lacks?)\b|n['’]t\b|[不没沒未无無]"
)
_OF_SOURCES = re.compile(
    r"(?i)\b(?:source|result|document|page|file|information|find|found|know|answer|tell)"
    r"|资料|来源|结果|文档|网页|文件|信息|找到|知道|回答|确定"
)


def is_decline(text: str, question: str) -> bool:
    opening = "".join(split_sentences(text)[:1])
    has_new_figure = set(re.findall(r"\d+", text)) - set(re.findall(r"\d+", question))
    return not has_new_figure and bool(_DENIES.search(opening) and _OF_SOURCES.search(opening))
