"""Finds an expected answer in a text, whatever its case, width, punctuation or number format."""

import re
import unicodedata
from decimal import Decimal

from services.checks.citations import check_citations
from services.text import CJK, fold

_MONTHS = "january february march april may june july august september october november december"
_ONES = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(f"{_ONES} {_TEENS}".split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{char: value for value, char in enumerate("零一二三四五六七八九")},
    "两": 2,
}
_SMALL_SCALES = {"十": 10, "百": 100, "千": 1000, "hundred": 100}
_LARGE_SCALES = {
    **{"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12},
    **{"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9, "万": 10**4, "亿": 10**8},
}
_SYNONYMS = {"&": "and", "percent": "%", "per cent": "%"}


def _any_of(words: str) -> str:
    return rf"(?:{'|'.join(words.split())})(?![a-z])"


_MONTH = rf"(?<![a-z])(?P<m>{_any_of(f'{_MONTHS} jan feb mar apr jun jul aug sept? oct nov dec')})"
_DAY = r"(?<![\d.])(?P<d>\d\d?)(?:st|nd|rd|th)?(?!\d)"
_YEAR = r"(?<!\d)(?P<y>\d{4})(?!\d)"
_DATE_FORMS = [
    rf"{_YEAR}[-/.](?P<m>\d\d?)[-/.]{_DAY}",
    rf"(?:{_YEAR} ?年 ?)?(?<!\d)(?P<m>\d\d?) ?月(?: ?{_DAY} ?[日号])?",
    rf"{_DAY}(?: of |[ -]){_MONTH}(?! \d\d?(?!\d))(?:\.?,?[ -]{_YEAR})?",
    rf"{_MONTH}\.? {_DAY}(?:,? {_YEAR})?",
    rf"{_MONTH}\.?,? {_YEAR}",
]
_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,24})(?:\.\d{1,24})?"
_SCALE = _any_of("hundred thousand million billion trillion bn")
_SMALL = rf"(?:{_any_of(_TENS)}(?:[ -]{_any_of(_ONES)})?|{_any_of(f'{_ONES} {_TEENS}')})"
_HAN_DIGIT = "[一二两三四五六七八九]"
_HAN_SCALE = "(?:[十百万亿]|千(?![米克瓦卡]))"  # 千米 is a unit: 5千米 holds the number 5
_NUMBER_FORMS = [
    rf"(?<=[$£€¥]){_DIGITS}[mb](?![a-z])",  # without a currency, 7m is seven metres
    rf"(?:(?:{_DIGITS} ?|{_HAN_DIGIT}|(?=十)){_HAN_SCALE}{{1,3}}零?){{1,8}}{_HAN_DIGIT}?",
    rf"{_DIGITS}(?:k(?![a-z])|(?: ?{_SCALE}){{0,2}})",
    rf"(?<!no )(?!one of){_SMALL}(?: {_SCALE}(?:(?: and)? {_SMALL})?){{0,6}}",
    rf"(?!(?<=[之唯统])一|一[些直般定样起种]){_HAN_DIGIT}",
]
_TOKEN = re.compile(
    r"(?P<code>@d\d+|\d{1,9}(?:\.\d{1,9}){2,9}|\d\d?:\d\d(?!\d))"
    r"|(?P<share>百分之)?(?P<minus>(?<![a-z\d%])[-−][$£€¥]?|零下|minus )?"
    rf"(?P<number>{'|'.join(_NUMBER_FORMS)})(?:(?:st|nd|rd|th)(?![a-z]))?"
    rf"|per cent\b|[{CJK}%‰&]|[^\W\d_{CJK}]+(?:\+\+|#)?"
)
_NOT_PROSE = re.compile(r"https?://[!-~]+|^ {0,8}\d\d?[.)] (?=\S)", re.MULTILINE)
# A yes or no counts only where it stands alone: "no fee" and 不是 hold the word, not the answer.
_YES_AND_NO = ("yes|true|是的?|对的?", "no|false|否|不|不是的?|不对|错")
_NOT_DENIED = "(?<! not)(?<![不没])(?<!不 是)"


def alternatives(expected: str) -> list[str]:
    return [part.strip() for part in re.split("[|｜]", expected) if part.strip()]


def yes_or_no(alternative: str) -> str | None:
    """Return the pattern of the ways to say this, if it is a bare yes or no."""
    word = fold(alternative).rstrip(".。")
    return next((forms for forms in _YES_AND_NO if re.fullmatch(forms, word)), None)


def holds_answer(text: str, expected: str) -> bool:
    """Tell whether the text has one of the alternatives, as whole words and whole numbers."""
    text = check_citations(text, ())
    prose = f" {' '.join(_tokens(_NOT_PROSE.sub(' ', text)))} "
    for alternative in alternatives(expected):
        if forms := yes_or_no(alternative):
            if re.search(rf"(?<!\w)(?<!not )(?:{forms})\** ?(?:[,.!;:。—–]|- |$)", fold(text)):
                return True
            continue
        tokens = _tokens(alternative)
        if not tokens or "://" in alternative:
            if fold(alternative) in fold(text):
                return True
            continue
        if len(tokens) > 1 and tokens[0] == "the":
            del tokens[0]
        # Letters may be parted or joined: Wi-Fi and WiFi, U.S. and US.
        pattern = re.sub(r"(?<=[a-z])(?:\\ )?(?=[a-z])", " ?", re.escape(" ".join(tokens)))
        if re.search(f"{_NOT_DENIED} {pattern} ", prose):
            return True
    return False


def _tokens(text: str) -> list[str]:
    text = re.sub("[\u0300-\u036f*`@・]", "", unicodedata.normalize("NFD", fold(text)))
    text = unicodedata.normalize("NFC", text)
    for form in _DATE_FORMS:
        text = re.sub(form, _spell_date, text)
    tokens = []
    for match in _TOKEN.finditer(text):
        if match["number"]:
            value = _value(match["number"]) * (-1 if match["minus"] else 1)
            tokens += [f"{value.normalize():f}", *(["%"] if match["share"] else [])]
        else:
            tokens.append(_SYNONYMS.get(match[0], match[0]))
    return tokens


def _spell_date(match: re.Match[str]) -> str:
    """Write every date from the year down, so that a part of a date is found in the whole."""
    year, month, day = (match.groupdict().get(part) for part in "ymd")
    for number, name in enumerate(_MONTHS.split(), 1):
        if month and (month.lstrip("0") == str(number) or name.startswith(month)):
            # The @ keeps a day from passing for a number, and the date from being read again.
            return f" {f'{year}年' if year else ''}@{name}{f'@d{int(day)}' if day else ''} "
    return match[0]


def _value(number: str) -> Decimal:
    total = group = last = Decimal(0)
    for part in re.findall(r"[\d.]+|[a-z]+|\w", number.replace(",", "")):
        if scale := _SMALL_SCALES.get(part):
            group, last = group + (last or 1) * scale, Decimal(0)
        elif scale := _LARGE_SCALES.get(part):
            part_value = group + last
            total = (total + part_value) * scale if scale > total else total + part_value * scale
            group = last = Decimal(0)
        elif part != "and":
            last += Decimal(_VALUES.get(part, part))
    return total + group + last
