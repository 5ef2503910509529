"""Looks for an expected answer in a text, by its words and figures.

Neither settles an answer: a match may stand in a wrong one, and a miss be right in other words.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from opencc import OpenCC

from services.checks.citations import check_citations
from services.common.text import CJK, is_chinese
from services.common.text.dates import Date
from services.common.text.figures import find_figures, plain_digits
from services.common.text.numerals import Number
from services.common.text.words import words

LONG_REFERENCE_WORDS = 12  # two Chinese characters count as one
_WORD = re.compile(rf"[{CJK}]|[^\W\d_{CJK}]+(?:\+\+|#)?")
_NOT_PROSE = re.compile(r"https?://[!-~]+|^ {0,8}\d\d?[.)] (?=\S)", re.MULTILINE)
_YES_AND_NO = ("yes|true|是的?|对的?", "no|false|否|不|不是的?|不对|错")
_SIGNS = {"$": "dollar", "€": "euro", "£": "pound", "百分之": "percent"}  # before a number
_UNIT = re.compile(  # after a number
    r"[ -]?(?:(?P<km>km|kilomet(?:re|er)s?|公里|千米)|(?P<metre>m|met(?:re|er)s?|米)"
    r"|(?P<kg>kg|kilograms?|公斤|千克)|(?P<percent>%|per ?cent)|(?P<dollar>dollars?|usd|美元)"
    r"|(?P<euro>euros?|欧元)|(?P<pound>pounds?|英镑)|(?P<celsius>°c|degrees celsius|摄氏度)"
    r"|(?<=\d{4})年)(?![a-z])",
    re.IGNORECASE,
)
_DIGIT_IN_WORD = re.compile(f"[一二两三四五六七八九十](?![个名位人次座家条种届项天年岁])[{CJK}]")
_SHORT_CAPITALS = re.compile("(?=.*[AEIOU])[A-Z]{2,3}")  # only capitals tell US from us
_NEGATION = re.compile(r"\b(?:not|no|never|except)\b|(?<![会是有能])[不没未]", re.IGNORECASE)
_DENIAL_BEFORE = re.compile(
    r"\b(?:not|never|neither|nor|no longer|rather than|instead of)"
    r"(?: (?:in|on|at|by|of|from|to|the|an?|be|been|actually|called|located|based))* [\"'“‘$€£]?$"
    r"|(?:(?<![会有能])[不没]|未|[并而绝]非|不再|没有)(?:[是在为叫会能]|位于|属于)*[“《]?$",
    re.IGNORECASE,
)
_DENIAL_AFTER = re.compile(
    r"(?: (?:is|are|was|were|did|does|do|has|had) (?:not|never|no longer)\b(?! only| just)"
    r"|并?不再?是|并非|并?没有)(?:right|correct|answer|the|正确|答案| )*([^,.;:!?。\n]{0,100})"
)
_converter = cache(OpenCC)  # its tables load on first use


class _Term(NamedTuple):
    """A word, a Chinese character or a figure. Two terms match if they share a form."""

    forms: set[str]
    span: tuple[int, int]
    is_exact: bool = False  # a figure, a unit or the II of a name, which no answer may leave out


def alternatives(expected: str) -> list[str]:
    """A text of several lines is one reference, whose bars belong to a table or a signature."""
    parts = [expected] if "\n" in expected else re.split("[|｜]", expected)
    return [part.strip() for part in parts if part.strip()]


def yes_or_no(alternative: str) -> str | None:
    """If this is a bare yes or no, return a pattern of the ways to say it."""
    word = _normalize(alternative).casefold().rstrip(".。")
    return next((forms for forms in _YES_AND_NO if re.fullmatch(forms, word)), None)


def is_long_reference(expected: str) -> bool:
    """Tell whether every alternative is so long that a right answer will not repeat it."""
    parts = [_NOT_PROSE.sub("", part) for part in alternatives(expected)]
    lengths = (len(re.findall(rf"[{CJK}]{{1,2}}|[^\W{CJK}]+", part)) for part in parts)
    return min(lengths, default=0) > LONG_REFERENCE_WORDS


def holds_answer(source: str, expected: str) -> bool:
    """Tell whether a source has an alternative in one place. Scattered words do not count."""
    return any(not all(denials) for denials in _mentions(source, expected))


def gives_answer(answer: str, expected: str, question: str) -> bool:
    """Tell whether an answer has an alternative, or half of its words, and never denies it."""
    asked = {form for term in _terms(_normalize(question)) for form in term.forms}
    may_deny = _NEGATION.search(_normalize(question))  # as in "Which of them is not a planet?"
    mentions = _mentions(answer, expected, asked)
    return any(denials and (may_deny or not any(denials)) for denials in mentions)


def _mentions(text: str, expected: str, asked: set[str] | None = None) -> Iterator[list[bool]]:
    """Yield for each alternative its places in the text, as whether each one is denied.

    `asked` has the question's terms. With them, half of an alternative's other words will do.
    """
    terms = _terms(text := _normalize(check_citations(text, ())))
    whole = list(map(_normalize, alternatives(expected)))
    whole = [each.title() if each.isupper() and len(each) > 3 else each for each in whole]
    # "Mercury (planet)" is also found as "Mercury".
    for wording in {*whole, *(re.sub(r"\([^()]*\)", "", each).strip() for each in whole)} - {""}:
        wanted = _terms(wording)
        if forms := yes_or_no(wording):  # it must stand alone, unlike the "no" of "no fee"
            found = re.finditer(rf"(?i)(?<!\w)(?:{forms})(?= ?(?:[,.!;:。—–]|- |$))", text)
            spans = [match.span() for match in found]
        elif "://" in wording or _SHORT_CAPITALS.fullmatch(wording) or not wanted:  # or The Who
            exact = rf"(?<![A-Za-z]){re.escape(wording.removeprefix('The '))}(?![A-Za-z])"
            spans = [match.span() for match in re.finditer(exact, text)]
        else:
            spans = [
                (terms[start].span[0], terms[start + len(wanted) - 1].span[1])
                for start in range(len(terms) - len(wanted) + 1)
                if all(term.forms & terms[i].forms for i, term in enumerate(wanted, start))
            ]
            # Half of the characters prove nothing in Chinese: 北京大学 is not 南京大学.
            if not (spans or asked is None or is_chinese(wording) or is_long_reference(wording)):
                spans = _find_half(terms, [term for term in wanted if not term.forms & asked])
        yield [_is_denied(text, span, asked) for span in spans]


def _find_half(terms: list[_Term], wanted: list[_Term]) -> list[tuple[int, int]]:
    """Find all of the figures and half of the words, in any order."""
    found = [(term, [t.span for t in terms if t.forms & term.forms]) for term in wanted]
    has_word = [bool(spans) for term, spans in found if not term.is_exact]
    if 2 * sum(has_word) < len(has_word) or not all(s for term, s in found if term.is_exact):
        return []
    return [span for _, spans in found for span in spans]


def _is_denied(text: str, span: tuple[int, int], asked: set[str] | None) -> bool:
    """Detect "not Sydney" and, if the capital was asked for, "Sydney is not the capital"."""
    if _DENIAL_BEFORE.search(text, max(0, span[0] - 60), span[0]):
        return True
    after = _DENIAL_AFTER.match(text, span[1])
    return bool(asked and after and all(term.forms & asked for term in _terms(after[1])))


def _terms(text: str) -> list[_Term]:
    """Return the figures and the words, less stop words, addresses and the numbers of a list."""
    text = _NOT_PROSE.sub(lambda match: " " * len(match[0]), text)
    terms, rest = list[_Term](), list(text)
    for figure in find_figures(text):
        unit = _UNIT.match(text, figure.end)
        if parts := _figure_forms(figure, text, unit and unit.lastgroup):
            terms += [_Term(forms, (figure.start, figure.end), True) for forms in parts if forms]
            end = unit.end() if unit else figure.end
            rest[figure.start : end] = " " * (end - figure.start)
    for match in _WORD.finditer("".join(rest)):
        is_label = bool(match.start() and re.fullmatch("[A-Z]|[IVX]+", match[0]))  # vitamin A
        if stems := [match[0].casefold()] if is_label else words(match[0]):
            terms.append(_Term({stems[0]}, match.span(), is_label and match.end() == len(text)))
    return sorted(terms, key=lambda term: term.span)


def _figure_forms(figure: Date | Number, text: str, unit: str | None) -> list[set[str]]:
    """Return the forms of a number and of its unit, or of a date's year, month and day."""
    if isinstance(figure, Date):
        months = {f"month {month}" for month, _ in figure.readings()}
        days = {f"day {month}/{day}" for month, day in figure.readings() if day}
        return [{str(figure.year)} if figure.year else set(), months, days]
    is_single = len(figure.text) == 1
    is_in_word = is_single and not figure.is_ordinal and _DIGIT_IN_WORD.match(text, figure.start)
    if not unit and (figure.is_implied or is_in_word or figure.text.lower() in ("first", "second")):
        return []  # it counts nothing, as in "one of them", 三星 and "first opened"
    sign = "-" if figure.is_negative else ""
    values = {v if isinstance(v, str) else f"{sign}{v.normalize():f}" for v in figure.values}
    if is_single and not sign:  # the 五 that ends 星期五 may be a character elsewhere
        values.add(figure.text)
    signs = {name for mark, name in _SIGNS.items() if text.endswith(mark, 0, figure.start)}
    return [values, {unit} if unit else signs]


def _normalize(text: str) -> str:
    """Even out widths, accents, bold marks, "isn't", "U.S." and traditional characters."""
    text = unicodedata.normalize("NFD", plain_digits(text))
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f*`・]|(?<=\\w)['’]s\\b", "", text))
    text = re.sub(r"(?i)n['’]t\b", " not", text)
    text = re.sub(r"\b(?:[A-Z]\.){2,6}", lambda match: match[0].replace(".", ""), text)
    text = re.sub(r"(?<=\d):(?=\d\d)", ".", text)  # 7:30 is one figure
    text = re.sub(r"\b([a-z]{2,20})(?=[A-Z])", r"\1 ", text)  # pages lose spaces: "byMichael"
    return _converter("t2s").convert(text) if is_chinese(text) else text
