"""Which addresses may be a source or a link."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote, urlsplit

_EXECUTABLE = re.compile(r"\.(?:exe|msi|msix|scr|bat|cmd|vbs|hta|lnk|jar|apk|dmg|pkg|appimage)$")
_PAGE_ABOUT_A_FILE = re.compile(
    r"https://(?:\w+\.wikipedia\.org/wiki|github\.com(?:/[^/]+){2}/blob)/"
)
_ASKS_FOR_ACCOUNT = re.compile(r"log-?in|sign-?in|verif|password|account|wallet")
_BORROWED_NAME = re.compile(
    r"\.com[.-][^.]+\.[^.]+$"  # paypal.com.evil.example
    r"|(?:paypa[l1]|apple|icloud|microsoft|google|amazon|alipay|taobao|icbc)(?:-\w+)?"
    r"-(?:log-?in|sign-?in|verify|secure|account)[^.]*\.[^.]+$"
)


def is_dangerous(url: str, allow_hosts: Collection[str]) -> bool:
    """Tell whether an address leads to a program, or shows plain signs of phishing."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode("idna")
    except ValueError:
        return True
    path = unquote(parts.path).lower()
    if _EXECUTABLE.search(path) and (parts.query or not _PAGE_ABOUT_A_FILE.match(url)):
        return True
    if host in allow_hosts or parts.netloc in allow_hosts:
        return False
    is_bare_address = re.fullmatch(r"(?!127\.|192\.168\.)[\d.]+|.*:.*", host)  # but a router's
    return bool(
        "@" in parts.netloc
        or _BORROWED_NAME.search(host)
        or (is_bare_address and _ASKS_FOR_ACCOUNT.search(path))
        or any(map(_mixes_alphabets, host.split(".")))
    )


def _mixes_alphabets(label: str) -> bool:
    alphabets = {unicodedata.name(letter, "").partition(" ")[0] for letter in label}
    return "LATIN" in alphabets and bool(alphabets & {"CYRILLIC", "GREEK"})
