"""A provider's direct answers, such as a share price or a score, as results that can be cited.

They come in dozens of shapes that keep changing, so every field is written out but for those that
are known to say nothing.
"""

import re
from collections.abc import Sequence
from typing import Any

from services.retrieval.providers import Hit

MAX_STORIES = 3
_ANSWER_CHARS, _MAX_ITEMS, _MAX_DEPTH = 1500, 20, 8
_LEADING_RESULTS = 3
_SAYS_NOTHING = re.compile(
    r"(?:^|_)(?:links?|urls?|thumbnails?|images?|img|icon|favicon|logo|id|kgmid|token|stick"
    r"|videos?|audio|highlighted|engines?|template|positions?|priority|chart|hourly|profiles)(?:_|$)"
    r"|^(?:people_also|see_results|related|serpapi|entity_type|(?:precipitation|wind)_forecast)"
)
_WRITTEN_BY_A_MODEL = re.compile(r"(?:^|_)(?:ai|generative|summarizer)(?:_|$)")


def entries(block: Any) -> list[dict[str, Any]]:
    """Return the objects of a block, which may be one, a list of them, or missing."""
    items = block if isinstance(block, list) else [block]
    return [item for item in items if isinstance(item, dict)]


def describe(block: Any) -> str:
    """Return a direct answer as one line of names and values."""
    fields = sorted(_fields(block), key=lambda field: len(field) > _ANSWER_CHARS / 3)
    line = "; ".join(fields)  # long lists come last, so that they crowd out no single figure
    if len(line) <= _ANSWER_CHARS:
        return line
    return re.sub(r"[;, ]+[^;, ]*$", "", line[:_ANSWER_CHARS])


def unlinked(title: str, results_url: str, blocks: Sequence[Any]) -> list[Hit]:
    """Return the answers that name no page as one result, which cites the page of results."""
    text = " … ".join(filter(None, map(describe, blocks)))
    return [Hit(title, results_url, text, is_whole=True)] if text else []


def arrange(answers: list[Hit], results: list[Hit], stories: list[Hit]) -> list[Hit]:
    """Put direct answers first, and a few news stories after the leading results."""
    leading, rest = results[:_LEADING_RESULTS], results[_LEADING_RESULTS:]
    return [*answers, *leading, *stories[:MAX_STORIES], *rest]


def _fields(value: Any, depth: int = 0) -> list[str]:
    if isinstance(value, str | int | float):
        text = str(value).strip()
        return [text] if text and not text.startswith(("http://", "https://", "data:")) else []
    if depth > _MAX_DEPTH or not isinstance(value, dict | list):
        return []
    if isinstance(value, list):
        return [text for item in value[:_MAX_ITEMS] if (text := _grouped(item, depth + 1))]
    if _WRITTEN_BY_A_MODEL.search(str(value.get("type", "")).lower()):
        return []
    fields = []
    for name, inner in value.items():
        is_wanted = not (_SAYS_NOTHING.search(name) or _WRITTEN_BY_A_MODEL.search(name))
        if is_wanted and (text := _grouped(inner, depth + 1)):
            fields.append(f"{name.replace('_', ' ')}: {text}")
    return fields


def _grouped(value: Any, depth: int) -> str:
    parts = _fields(value, depth)
    return f"({', '.join(parts)})" if len(parts) > 1 else "".join(parts)
