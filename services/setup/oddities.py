"""Variables that look like settings, but are ignored or may be misread."""

import difflib
import re
import unicodedata
from functools import cache

from services.common import env_file
from services.common.console import warn
from services.common.locales import Phrase, phrase
from services.common.text import decode
from services.settings import VARIABLES, endpoint_variable, is_setting, unknown_variables

_LEAST_LIKENESS = 0.86
_SURE_ENCODINGS = ("utf-8-sig", "utf-16", "gb2312")


def find_oddities() -> list[Phrase]:
    """Describe each variable that looks like a setting, but is ignored or may be misread."""
    found = map(_explain_unknown, unknown_variables())
    return [problem for problem in (find_doubtful_encoding(), *found) if problem]


@cache  # once in a process
def announce_oddities() -> None:
    """Print the settings that are ignored. Call it first, since they may explain a refusal."""
    for oddity in find_oddities():
        warn(oddity.text)


def _explain_unknown(variable: str) -> Phrase | None:
    # A line with a colon or a full-width = is parsed as one name. Cut off its value: a key, maybe.
    name, *rest = re.split(r"[=:]", unicodedata.normalize("NFKC", variable), maxsplit=1)
    if rest or is_setting(name):
        return phrase(
            "{name} in .env is ignored. Write it as {name}=value, with plain = and letters.",
            name=name,
        )
    endpoint = re.match(r"FOOTNOTE_ENDPOINTS?_([A-Z\d]+)", name)
    further = [endpoint_variable(endpoint[1], part) for part in ("URL", "KEY")] if endpoint else []
    # .env may also hold the variables of other programs.
    is_ours = name.startswith("FOOTNOTE")
    known = [*VARIABLES, *further]
    nearest = [n for n in known if n in (f"FOOTNOTE_{name}", name.removeprefix("FOOTNOTE_"))]
    nearest += difflib.get_close_matches(name, known, 1, 0 if is_ours else _LEAST_LIKENESS)
    if not nearest:
        return None
    return phrase(
        "{name} is not a setting, so it is ignored. Did you mean {nearest}?",
        name=name,
        nearest=nearest[0],
    )


def find_doubtful_encoding() -> Phrase | None:
    """Warn of bytes that are valid in both GBK and Windows-1252, since a guess may be wrong."""
    content = env_file.read_bytes()
    doubtful = [name for name, value in env_file.read_variables().items() if not value.isascii()]
    if not doubtful or any(
        decode(content) == content.decode(e, "replace") for e in _SURE_ENCODINGS
    ):
        return None
    return phrase(
        ".env is saved in GBK or Windows-1252, so {name} may be misread. Save it again as UTF-8.",
        name=doubtful[0],
    )
