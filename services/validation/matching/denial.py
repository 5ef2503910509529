"""Tells whether a text names something only to rule it out."""

import re

from services.validation.matching.tokens import Token

_REACH = 12  # tokens that are read on either side
_LINK = "(?:in|on|at|by|of|from|to|the|an?|be|been|actually|really|currently|called|located|based)"
_DENIAL_BEFORE = re.compile(
    rf"\b(?:not|never|neither|nor|no longer|rather than|instead of)(?: {_LINK}| city of)*$"
    r"|(?:[不没未]|并非|而非|绝非|不再|没有)(?:是|在|为|叫|位于|属于|会|能)*$"
)
_DENIAL_AFTER = re.compile(
    r"(?:(?:is|are|was|were|did|does|do|has|had) (?:not|never|no longer)\b(?! only| just)"
    r"|并?不再?是|并非|并?没有|并?未)(?P<denied>.*)"
)
_NEGATION = re.compile(r"\b(?:not|no|never|except)\b|[不没未]")
_WHETHER = re.compile(r"(?<![但可])(\w)[不没]\1")  # 会不会 and 有没有 ask, and deny nothing
_OF_AN_ANSWER = re.compile(r"right|correct|answer|one|[正确答案]")


def is_denied(prose: list[Token], place: range, question: list[Token]) -> bool:
    """Tell "not Sydney" and, to a question about the capital, "Sydney is not the capital"."""
    if _NEGATION.search(_spell(question)):  # "Which is not a planet?" asks for a denial
        return False
    if _DENIAL_BEFORE.search(_spell(_clause_before(prose, place.start))):
        return True
    after = _clause_after(prose, place.stop)
    denial = _DENIAL_AFTER.match(_spell(after))
    if not denial or not question:
        return False
    asked = {form for token in question for form in token.confirms}
    denied = [token for token in after if token.folded in _pieces(denial["denied"])]
    return all(
        token.kind == "filler" or token.means & asked or _OF_AN_ANSWER.fullmatch(token.folded)
        for token in denied
    )


def _clause_before(prose: list[Token], start: int) -> list[Token]:
    first = start
    while first > max(0, start - _REACH) and not prose[first].opens_clause:
        first -= 1
    return prose[first:start]


def _clause_after(prose: list[Token], stop: int) -> list[Token]:
    clause = []
    for token in prose[stop : stop + _REACH]:
        if token.opens_clause:
            break
        clause.append(token)
    return clause


def _spell(tokens: list[Token]) -> str:
    """Write tokens in lower case, with spaces around English words only."""
    spaced = (f" {token.folded} " if token.text.isascii() else token.text for token in tokens)
    return _WHETHER.sub(r"\1", " ".join("".join(spaced).split()))


def _pieces(spelled: str) -> list[str]:
    return re.findall(r"[!-~]+|\S", spelled)
