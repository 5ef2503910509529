"""The web addresses that people type into a message."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

NOT_IN_AN_ADDRESS = r"\s<>\"`，。；：！？、（）“”‘’《》【】「」"
_START = r"(?<!site:)(?:https?://|(?<![a-z\d@./-])www\.)"
_CHINESE = rf"[^!-~{NOT_IN_AN_ADDRESS}]"
# Chinese belongs to a link where a path or a value begins with it, as in /wiki/北京.
# Anywhere else it may be the sentence going on, without a space. So is all before the next link.
_BODY = (
    r"(?:(?![,;]?https?://(?<![=/]http://)(?<![=/]https://))(?!\]\()"
    rf"(?![{NOT_IN_AN_ADDRESS}])(?:[!-~\u00c0-\u0dff\u1e00-\u1fff]|[‐-–](?=\w))"
    rf"|(?<=[/=#_(+-]){_CHINESE}++(?!https?://))"
)
# Where spaces set a link off, its last part may also end in a Chinese noun, as in /item/5G网络.
_NOUN = r"(?:(?![的了吗呢吧是这那哪什怎请和与里])[一-鿿]){1,12}+(?![一-鿿])"
_LINK = re.compile(
    rf"(?<!{_CHINESE}){_START}[\w.:-]++(?:/(?![^/]*[?#]){_BODY}*?(?<=[a-z\d])(?<!\.html)(?<!\.pdf)"
    rf"{_NOUN}(?!https?://)){_BODY}*|{_START}{_BODY}+",
    re.IGNORECASE,
)
_HAS_HOST = re.compile(r"https?://[\w\[]|www\.[\w-]+\.\w", re.IGNORECASE)
_SITE_NAME = re.compile(r"www\.[\w.-]+", re.IGNORECASE)


def find_links(text: str) -> list[str]:
    """Return what is plainly a link: it starts with http://, https:// or www."""
    links = map(trim_address, _LINK.findall(text))
    return list(dict.fromkeys(with_scheme(link) for link in links if _HAS_HOST.match(link)))


def without_links(text: str) -> str:
    """Return the words to search for. A bare name, as in "Who owns www.a.example?", is one."""
    return " ".join(_LINK.sub(_drop_link, text).split())


def with_scheme(url: str) -> str:
    return url if re.match(r"(?i)https?://|[a-z]+:(?!\d)", url) else f"https://{url}"


def _drop_link(link: re.Match[str]) -> str:
    url = trim_address(link[0])
    if _SITE_NAME.fullmatch(url) or not _HAS_HOST.match(url):
        return link[0]
    return f" {link[0].removeprefix(url)}"


def trim_address(url: str) -> str:
    """Take off the sentence's punctuation, but not a bracket that the address itself opened."""
    url = url.rstrip(".,;:!?'*]")
    surplus = url.count(")") - url.count("(")
    return re.sub(rf"[.,;:!?]?\){{1,{surplus}}}$", "", url) if surplus > 0 else url


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def host_of(url: str) -> str:
    """Return the host in lower-case ASCII without `www.`, or "" if there is none."""
    with suppress(ValueError):
        host = (urlsplit(url).hostname or "").strip(".")
        return host.encode("idna").decode().removeprefix("www.")
    return ""


def split_sites(text: str) -> list[str]:
    """Spaces, or English or Chinese marks, separate the sites of a typed list."""
    return re.findall(r"[^\s,，;；、]+", text)


def parse_site(entry: str) -> str:
    """Return the host that a typed name or address stands for, or "" if it is no site."""
    address = entry[:300].strip().lower().removeprefix("site:").removeprefix("*.")
    host = host_of(address if "://" in address else f"//{address}")
    return host if re.fullmatch(r"[a-z\d_.-]+", host) else ""
