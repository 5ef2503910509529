"""Queries and their filters: cleaning them, and keeping them to the allowed sites."""

import re
import unicodedata
from collections.abc import Sequence

from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.text import is_chinese
from services.common.text.addresses import parse_site
from services.records import SearchRequest

MAX_CHARS, MAX_WORDS = 400, 50  # the strictest provider's limits
MAX_RESULTS, MAX_DOMAINS = 20, 100

# Joiners stay, since Persian words and emoji need them.
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SITE = re.compile(
    r"(?<!\S)(?:OR )?\(?(-?)site:(?:www\.)?((?:[a-z\d-]+\.)+[a-z\d-]+)/?\)?(?!\S)", re.IGNORECASE
)
# A phrase, or else a mark that follows a number and so means inches or seconds.
QUOTES = re.compile(r'(?P<phrase>(?<![\d½¼¾])"[^"]+")|(?<=[\d½¼¾])"')


def clean_query(text: str) -> str:
    """Return the query on one line and within every provider's limits. Punctuation is meaning."""
    words = _CONTROL.sub(" ", _INVISIBLE.sub("", text)).split(maxsplit=MAX_WORDS)
    query = " ".join(words[:MAX_WORDS])
    if len(query) <= MAX_CHARS:
        return query
    last_space = query.rfind(" ", MAX_CHARS // 2, MAX_CHARS + 1)
    return query[: last_space if last_space > 0 else MAX_CHARS].rstrip()


def fold_query(query: str) -> str:
    """Fold case and width only. `text.fold` would also make 10² the same query as 102."""
    return re.sub("[\uff00-\uffef]+", lambda m: unicodedata.normalize("NFKC", m[0]), query).lower()


def clean_request(request: SearchRequest) -> SearchRequest:
    """Return the request in its one normal form, or raise UsageError."""
    if not (query := clean_query(request.query)):
        raise UsageError(phrase("The query is empty."))
    if not 1 <= request.num_results <= MAX_RESULTS:
        raise UsageError(
            phrase("num_results must be from 1 to {max_results}.", max_results=MAX_RESULTS)
        )
    request = request.replace(
        query=query,
        region=_region(request.region),
        language=_language(request.language),
        include_domains=_domains(request.include_domains),
        exclude_domains=_domains(request.exclude_domains),
    )
    # The filters are the user's, and a `site:` may be a model's: it may only narrow them.
    named = sites_as_filters(request.replace(include_domains=()))
    allowed = tuple(site for site in named.include_domains if is_wanted(site, request))
    if named.include_domains and (request.include_domains or allowed != named.include_domains):
        return named.replace(include_domains=allowed or request.include_domains)
    return request


def within_sites(request: SearchRequest, trusted: Sequence[str]) -> tuple[SearchRequest, list[str]]:
    """Return a clean request that keeps to the trusted sites, and the sites that it had to drop.

    A request can narrow the list, and never widen it.
    """
    asked = _domains(request.include_domains)
    if not trusted:
        return clean_request(request), []
    inside = [site for site in asked if _is_under(site, trusted)]
    inside += [site for site in trusted if _is_under(site, asked)]
    outside = [site for site in asked if not any(_is_under(kept, [site]) for kept in inside)]
    return clean_request(request.replace(include_domains=tuple(inside or trusted))), outside


def is_wanted(host: str, request: SearchRequest) -> bool:
    """Tell whether the request's site filters let this host through."""
    is_included = _is_under(host, request.include_domains) or not request.include_domains
    return is_included and not _is_under(host, request.exclude_domains)


def _is_under(host: str, domains: Sequence[str]) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains)


def follow_query(request: SearchRequest) -> SearchRequest:
    """Give a Chinese query its language and region: most providers would assume American ones."""
    if not is_chinese(request.query):
        return request
    language = request.language or ("zh-tw" if request.region in ("tw", "hk") else "zh-cn")
    return request.replace(language=language, region=request.region or "cn")


def has_phrase(query: str) -> bool:
    """Tell whether the query asks for some words exactly, by putting them in quotes."""
    return any(match["phrase"] for match in QUOTES.finditer(query))


def sites_as_filters(request: SearchRequest) -> SearchRequest:
    """Move `site:` operators into the filters, for a provider that would take them for words."""
    sites = _SITE.findall(request.query)
    wanted = tuple(domain.lower() for minus, domain in sites if not minus)
    unwanted = tuple(domain.lower() for minus, domain in sites if minus)
    return request.replace(
        query=clean_query(_SITE.sub("", request.query)) or " ".join(wanted) or request.query,
        include_domains=wanted or request.include_domains,
        exclude_domains=request.exclude_domains + unwanted,
    )


def _region(text: str | None) -> str | None:
    region = (text or "").strip().lower()
    if not re.fullmatch("([a-z]{2})?", region):
        raise UsageError(phrase("region must be a two-letter country code, such as us or cn."))
    return "gb" if region == "uk" else region or None


def _language(text: str | None) -> str | None:
    language = (text or "").strip().lower().replace("_", "-")
    if not re.fullmatch(r"([a-z]{2}(-[a-z\d]{2,4}){0,2})?", language):
        raise UsageError(phrase("language must be a language code, such as en or zh-cn."))
    if language.startswith("zh"):
        return "zh-tw" if re.match("zh-(tw|hk|mo|hant)", language) else "zh-cn"
    return language[:2] or None


def _domains(entries: tuple[str, ...]) -> tuple[str, ...]:
    if len(entries) > MAX_DOMAINS:
        raise UsageError(
            phrase("A site filter holds at most {max_domains} sites.", max_domains=MAX_DOMAINS)
        )
    domains = {entry: parse_site(entry) for entry in entries if entry.strip()}
    if wrong := [entry for entry, domain in domains.items() if not domain]:
        words = phrase("“{shown}” is not a site; write it like example.com.")
        raise UsageError(words.fill(shown=clean_query(wrong[0][:60])))
    return tuple(sorted(set(domains.values())))
