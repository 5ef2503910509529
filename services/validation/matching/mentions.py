"""Finds where a text mentions an expected answer: whole, shortened or in other words."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from services.validation.matching.tokens import Token

_ARTICLES = {"the", "a", "an", "的"}
_TITLE = re.compile(
    r"sir|dame|lord|lady|dr|mrs?|ms|prof|professor|president|king|queen|prince|princess|pope"
    r"|saint|st|captain|senator|judge|justice|minister|mount|mt"
)
_SUFFIX = re.compile(r"jr|sr|inc|ltd|limited|corp")
# Without one of these a name is another name: West Virginia, New Mexico.
_QUALIFIER = re.compile(r"(?:north|south|east|west)(?:ern)?|new|upper|lower|left|right|vice")
_REVERSAL = re.compile(r"anti|non|not|no|never|without|before|after")


def find_whole(prose: list[Token], wanted: list[Token]) -> Iterator[range]:
    """Yield each place where the answer stands word for word, articles and units aside."""
    needed = [token for token in wanted if not _is_optional(token)] or wanted
    if all(token.kind == "filler" for token in needed):  # Will and The Who need their capitals
        needed = [replace(token, means=frozenset([token.text])) for token in needed]
    letters = "".join(token.folded for token in wanted if token.folded != "the")
    for start, token in enumerate(prose):
        if needed[0].is_met_by(token) and (stop := _follow(prose, start, needed)):
            yield range(start, stop)
        elif letters.startswith(token.folded) and (stop := _spell_out(prose, start, letters)):
            is_spaced_otherwise = stop - start != len(needed)
            if is_spaced_otherwise and letters.isalpha():
                yield range(start, stop)


def find_shortened(prose: list[Token], wanted: list[Token]) -> Iterator[range]:
    """Yield each place where a name stands without its title, or with other middle names."""
    name = _telling(wanted)
    if len(name) < 2 or not all(token.kind == "word" and token.text[0].isupper() for token in name):
        return
    first, *middle, last = name
    if _list_items(wanted) or any(_QUALIFIER.fullmatch(token.folded) for token in middle):
        return
    for start, token in enumerate(prose):
        if not first.is_met_by(token) or not token.text[0].isupper():
            continue
        for place in range(start + 1, min(start + len(name) + 1, len(prose))):
            other = prose[place]
            if not other.text[0].isupper() or other.gap.strip(" .-"):
                break
            if last.is_met_by(other):
                yield range(start, place + 1)
            if len(other.text) > 1 and not any(part.is_met_by(other) for part in middle):
                break


def find_reworded(
    prose: list[Token], wanted: list[Token], question: list[Token]
) -> Iterator[range]:
    """Yield the places of the answer's words, if half are there and nothing essential is missing.

    Words that the question gave away do not count.
    """
    asked = {form for token in question for form in token.confirms}
    telling = _telling(wanted)
    needed = [token for token in telling if not token.means & asked]
    places = {token: _find_word(token, telling, prose, asked) for token in needed}
    found = {token for token in needed if places[token]}
    if not found or 2 * len(found) < len(places):
        return
    for group in _essential_groups(wanted, telling):
        if found.isdisjoint(group) and not places.keys().isdisjoint(group):
            return
    for token in found:
        yield from (range(place, place + 1) for place in places[token])


def _is_optional(token: Token) -> bool:
    return token.kind == "unit" or (token.folded in _ARTICLES and token.kind == "filler")


def _telling(tokens: list[Token]) -> list[Token]:
    """Return the words and figures that carry the answer: not "the", "Sir" or "Ltd"."""
    telling = [token for token in tokens if token.kind not in ("filler", "unit")]
    while len(telling) > 1 and _TITLE.fullmatch(telling[0].folded):
        del telling[0]
    while len(telling) > 1 and _SUFFIX.fullmatch(telling[-1].folded):
        del telling[-1]
    return telling


def _essential_groups(wanted: list[Token], telling: list[Token]) -> list[list[Token]]:
    """Return groups that each need one of their words: every figure, every item of a list."""
    groups = []
    for token in telling:
        is_qualifier = len(telling) <= 3 and _QUALIFIER.fullmatch(token.folded)
        is_label = len(token.text) == 1 and token is telling[-1]  # vitamin C
        if token.kind == "figure" or is_qualifier or is_label or _REVERSAL.fullmatch(token.folded):
            groups.append([token])
    return groups + _list_items(wanted)


def _list_items(wanted: list[Token]) -> list[list[Token]]:
    """Return the items of "A and B" or "A, B, C". "Paris, France" is no list."""
    items: list[list[Token]] = [[]]
    for token in wanted:
        if token.folded == "and" or token.gap.strip() in (",", ";"):
            items.append([])
        items[-1].append(token)
    is_list = len(items) > 2 or any(token.folded == "and" for token in wanted)
    return items if is_list else []


def _follow(prose: list[Token], start: int, needed: list[Token]) -> int | None:
    """Return where the needed tokens end, if they follow one another from `start`."""
    met = 0
    for place in range(start, min(len(prose), start + 4 * len(needed))):
        if needed[met].is_met_by(prose[place]):
            met += 1
            if met == len(needed):
                return place + 1
        elif not _is_optional(prose[place]):
            break
    return None


def _spell_out(prose: list[Token], start: int, letters: str) -> int | None:
    """Return where the letters end, however they are parted: Wi-Fi is WiFi."""
    spelled = ""
    for place in range(start, min(len(prose), start + len(letters))):
        spelled += prose[place].folded
        if spelled == letters:
            return place + 1
        if not letters.startswith(spelled):
            break
    return None


def _find_word(word: Token, telling: list[Token], prose: list[Token], asked: set[str]) -> list[int]:
    """Return where a word stands as part of the answer. In Venus Williams it is not Serena's."""
    return [
        place
        for place, token in enumerate(prose)
        if word.is_met_by(token) and not _is_something_else(word, telling, prose, place, asked)
    ]


def _is_something_else(
    word: Token, telling: list[Token], prose: list[Token], place: int, asked: set[str]
) -> bool:
    token, neighbours = prose[place], _neighbours(prose, place)
    if any(part.is_met_by(other) for other in neighbours for part in telling):
        return False
    if _QUALIFIER.fullmatch(word.folded):
        return True
    if token.text[0].isupper():
        rivals = [other for other in neighbours if other.text[0].isupper()]
    elif len(telling) != 2:
        return False
    elif token.text.islower() and _is_full_name(telling):  # a bill is not Bill Gates
        return True
    else:  # one word of two says little: carbon monoxide is not carbon dioxide
        other_place = place + 1 if word is telling[0] else place - 1
        rivals = [other for other in neighbours if other in prose[other_place : other_place + 1]]
    return any(_is_rival(other, telling, asked) for other in rivals)


def _is_full_name(telling: list[Token]) -> bool:
    return all(token.text.istitle() and not token.opens_clause for token in telling)


def _neighbours(prose: list[Token], place: int) -> list[Token]:
    """Return the tokens next to this one, unless punctuation parts them from it."""
    before = [] if place == 0 or prose[place].opens_clause else [prose[place - 1]]
    return before + [token for token in prose[place + 1 : place + 2] if not token.opens_clause]


def _is_rival(neighbour: Token, telling: list[Token], asked: set[str]) -> bool:
    """Tell whether the word next to a matching one makes something else of it."""
    if neighbour.kind == "filler" or neighbour.means & asked or _TITLE.fullmatch(neighbour.folded):
        return False
    return not any(_is_alike(neighbour, part) for part in telling)


def _is_alike(one: Token, other: Token) -> bool:
    """Tell a word from its initial, its short form or another spelling: Dmitri and Dmitry."""
    short, long = sorted((one.folded, other.folded), key=len)
    is_spelled_alike = (
        short[0] == long[0] and SequenceMatcher(None, short, long).quick_ratio() >= 0.8
    )
    return one.kind == "word" and (long.startswith(short) or is_spelled_alike)
