"""Finds an expected answer in a text, whatever its case, width, punctuation or number format."""

import re

from services.checks.citations import check_citations
from services.text import fold
from services.validation.tokens import Token, tokenize

_NOT_PROSE = re.compile(r"https?://[!-~]+|^ {0,8}\d\d?[.)] (?=\S)", re.MULTILINE)
# A yes or no counts only where it stands alone: "no fee" and 不是 hold the word, not the answer.
_YES_AND_NO = ("yes|true|是的?|对的?", "no|false|否|不|不是的?|不对|错")


def alternatives(expected: str) -> list[str]:
    return [part.strip() for part in re.split("[|｜]", expected) if part.strip()]


def yes_or_no(alternative: str) -> str | None:
    """Return the pattern of the ways to say this, if it is a bare yes or no."""
    word = fold(alternative).rstrip(".。")
    return next((forms for forms in _YES_AND_NO if re.fullmatch(forms, word)), None)


def holds_answer(text: str, expected: str) -> bool:
    """Tell whether the text has one of the alternatives, as whole words and whole numbers."""
    text = check_citations(text, ())
    prose = tokenize(_NOT_PROSE.sub(" ", text))
    for alternative in alternatives(expected):
        if forms := yes_or_no(alternative):
            if re.search(rf"(?<!\w)(?<!not )(?:{forms})\** ?(?:[,.!;:。—–]|- |$)", fold(text)):
                return True
            continue
        tokens = tokenize(alternative)
        if not tokens or "://" in alternative:
            if fold(alternative) in fold(text):
                return True
            continue
        if len(tokens) > 1 and tokens[0].text == "the":
            del tokens[0]
        for start in range(len(prose)):
            if _stands_at(prose, start, tokens) and not _is_denied(prose, start):
                return True
    return False


def _stands_at(prose: list[Token], start: int, wanted: list[Token]) -> bool:
    found = prose[start : start + len(wanted)]
    if len(found) == len(wanted) and all(
        token.means & other.confirms for token, other in zip(wanted, found, strict=True)
    ):
        return True
    # Letters may be parted or joined: Wi-Fi and WiFi, U.S. and US.
    letters, joined = "".join(token.text for token in wanted), ""
    for token in prose[start : start + len(letters)]:
        joined += token.text
        if joined == letters or not letters.startswith(joined):
            break
    return joined == letters and letters.isalpha()


def _is_denied(prose: list[Token], start: int) -> bool:
    before = " ".join(token.text for token in prose[max(0, start - 2) : start])
    return bool(re.search(r"(?:\bnot|[不没]|不 是)$", before))
