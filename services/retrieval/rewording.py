"""Other forms of a query: a simpler one, and one with its sites as operators."""

import re

from services.records import SearchRequest
from services.retrieval.queries import QUOTES, clean_query

_FILLER = re.compile(
    r"(?<!\S)(?:an?|the|of|in|on|at|to|for|and|OR|is|are|was|were|do|does|did|me|about|please"
    r"|[Tt]ell|[Ww](?:hat|ho|hen|here|hich|hy)|[Hh]ow)(?!\S)"
    r"|请问|请告诉我|帮我查一下|是什么|是多少|是谁|有哪些|怎么样|[吗呢]|[\"“”()（）《》?？!！，。、]"
)


def simplify(query: str) -> str:
    """Return the query without quotes and filler, or else without its last plain words."""
    words = _FILLER.sub(" ", query).split()
    keep = 6 if words != query.split() else min(6, max(2, len(words) - 1))
    plain = [i for i, word in enumerate(words) if not re.search(r"[A-Z\d:]|^-", word)]
    dropped = set(plain[::-1][: max(0, len(words) - keep)])
    return " ".join(word for i, word in enumerate(words) if i not in dropped) or query


def sites_as_operators(request: SearchRequest) -> str:
    """Return the query with as many of the site filters as fit. The rest apply afterwards."""
    query = request.query
    if query.count('"') > 1:  # an engine would take what lies between two inch marks for a phrase
        query = QUOTES.sub(lambda match: match["phrase"] or "″", query)
    wanted = " OR ".join(f"site:{domain}" for domain in request.include_domains)
    operators = [f"({wanted})" if " " in wanted else wanted]
    for operator in operators + [f"-site:{domain}" for domain in request.exclude_domains]:
        if clean_query(longer := f"{query} {operator}") == longer:
            query = longer
    return query
