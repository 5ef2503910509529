"""Which addresses may be a source, and which links may stay clickable."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote, urlsplit

from services.checks.citations import outside_code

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
_URL = r"(?:(?i:https?|ftp)://|www\.)(?:[!#-&*-;=?-Z\\^_a-~']|\([!-'*-~]*\))+(?<![.,;:!?'*_])"
_LINK = re.compile(
    r"(?P<image>!)?\[(?P<label>[^\[\]\n]*)\]\((?P<target>(?:[^()\n]|\([^()\n]*\))*)\)"
    rf"|<?(?<![A-Za-z0-9])(?P<url>{_URL})>?"
    r"|(?P<joint>!(?=\[)|\](?=\())"  # of any other image or link, such as a nested one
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


def disarm_links(text: str, source_urls: Collection[str], allow_hosts: Collection[str] = ()) -> str:
    """Turn images, and links to anything but a source, into code spans. Drop dangerous ones."""

    def disarm(match: re.Match[str]) -> str:
        if match["joint"]:
            return f"{match[0]} "
        url = match["url"] or match["target"]
        label = _LINK.sub(disarm, match["label"] or "")
        if is_dangerous(url if "//" in url else f"//{url}", allow_hosts) and re.match(_URL, url):
            return f"{label} (link removed)".strip()
        if match["image"]:
            return f"`{match[0]}`"
        if url in source_urls:
            return match[0]
        if match["url"]:
            return f"`{url}`"
        # The space ends the link, so "[1](see below)" keeps both its citation and its words.
        return (
            f"{label} (`{url}`)" if re.match(_URL, url) else f"[{label}] ({_LINK.sub(disarm, url)})"
        )

    return outside_code(text, lambda prose: _LINK.sub(disarm, prose))


def break_images(text: str) -> str:
    """Put an invisible joiner into whatever could load an image, for a viewer that is not ours.

    Code is no exception: viewers differ on where it ends, and a stray backtick can undo it.
    """
    loaders = "img|image|picture|video|audio|source|svg|iframe|object|embed|link|style|input"
    return re.sub(rf"(?i)!(?=\[)|<(?=(?:{loaders})\b)", "\\g<0>\u2060", text)
