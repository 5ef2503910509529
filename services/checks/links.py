"""Which links and images of an answer may stay as they are."""

import re
from collections.abc import Collection

from services.checks.citations import outside_code
from services.checks.danger import is_dangerous

_URL = r"(?:(?i:https?|ftp)://|www\.)(?:[!#-&*-;=?-Z\\^_a-~']|\([!-'*-~]*\))+(?<![.,;:!?'*_])"
_LINK = re.compile(
    r"(?P<image>!)?\[(?P<label>[^\[\]\n]*)\]\((?P<target>(?:[^()\n]|\([^()\n]*\))*)\)"
    rf"|<?(?<![A-Za-z0-9])(?P<url>{_URL})>?"
    r"|(?P<joint>!(?=\[)|\](?=\())"  # of any other image or link, such as a nested one
)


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
