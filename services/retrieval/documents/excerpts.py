"""What a search result carries of its document."""

import json
from collections.abc import Sequence

from services.retrieval.documents.index import Match

# Ranking reads all that it is given for every question, which takes seconds for a long price list.
WHOLE_CHARS = 100_000
_BEST_STRETCHES = 50


def snippet_of(text: str, match: Match, *, with_header: bool) -> str:
    """Return the stretch. `with_header` puts a table's header before its rows."""
    stretch = text[match.start : match.end]
    labels = [text[start:end] for start, end in json.loads(match.labels)]
    if with_header and labels and labels[-1].startswith("|"):
        return f"{labels[-1].splitlines()[0]}\n{stretch}"
    return stretch


def content_of(text: str, matches: Sequence[Match]) -> str:
    """Return the whole text, or of a long one its best stretches under their headings."""
    if len(text) <= WHOLE_CHARS:
        return text
    spans = set()
    for match in matches[:_BEST_STRETCHES]:
        spans |= {(match.start, match.end), *map(tuple, json.loads(match.labels))}
    excerpt, reached = "", 0
    for start, end in sorted(spans):
        # A mark between two rows would cut the second off from its header.
        if excerpt and start > reached and text[start] != "|":
            excerpt = f"{excerpt.rstrip()}\n\n…\n\n"
        excerpt += text[max(start, reached) : end]
        reached = max(reached, end)
    return excerpt
