"""Finds numbers and dates by value, so that `1.2k` is `1,200` and `1200万` is `12 million`."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?<![a-z])(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May|MAY)|june?"
    r"|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_DAY = r"(?<!\d)(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?(?!\d|[.,:]\d{1,3}(?!\d)|%)"
_YEAR = r"(?<!\d)(?P<year>[12]\d{3})(?!\d)"
_MONTH_NUMBER = r"(?<!\d)(?P<month>1[0-2]|0?[1-9])"
_DATES = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_YEAR}[-/.]{_MONTH_NUMBER}[-/.]{_DAY}",
        rf"(?<![\d.])(?P<day>[0-3]?\d)[-/.](?P<month>[0-3]?\d)[-/.]{_YEAR}(?P<either_way>)",
        rf"(?:{_YEAR} ?年 ?)?{_MONTH_NUMBER} ?月(?: ?{_DAY} ?[日号])?",
        rf"{_DAY}(?: of |[ -]){_MONTH}(?!\.? \d\d?\b(?!:))(?:\.?,?[ -]{_YEAR})?",
        rf"{_MONTH}\.? {_DAY}(?:(?:, ?| ){_YEAR})?",
        rf"{_MONTH}(?:\.?,? (?:of )?{_YEAR})?",
    )
]

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_WORDS = {word: value for value, word in enumerate(_UNITS.split())}
_WORDS |= {f"{word}th": value for word, value in _WORDS.items() if value > 12}
_WORDS |= {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_WORDS |= {"a": 1, "twice": 2, "dozen": 12, "twentieth": 20, "half": 50}
_CHINESE_DIGITS = dict(zip("零〇一二两三四五六七八九", "001223456789", strict=True))
_SCALES = {"十": 10.0, "百": 1e2, "千": 1e3, "万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8}
_SCALES |= {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SCALES |= {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "t": 1e12, "tn": 1e12}
_SCALE = rf"(?:[ -]?(?:{'|'.join(filter(str.isascii, _SCALES))})(?![a-z]))"
_NUMBER = re.compile(
    rf"(?P<version>\d+(?:\.\d+){{2,5}})"
    rf"|(?:\d{{1,3}}(?:,\d{{3}}){{1,6}}(?!\d)|\d{{1,30}})(?:\.\d{{1,30}})?"
    rf"(?:{_SCALE}{{1,2}}| ?[亿億]\d{{1,4}}[万萬]"
    r"| ?(?:[百千]?[万萬亿億]{1,2}|[百千](?![米克瓦卡分])))?"  # 千米 is a unit, not a thousand
    rf"|(?P<spelled>\b(?:(?:{_TENS.replace(' ', '|')})[ -])?(?:{'|'.join(_WORDS)})\b{_SCALE}{{0,2}}"
    r"|[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万萬亿億]{0,15})",
    re.IGNORECASE | re.ASCII,
)
_ROUGHLY = re.compile(
    r"(?:about|around|roughly|nearly|almost|approximately|some|over|than|under|[约近超逾~≈]过?)"
    r"\W{0,3}$",
    re.IGNORECASE,
)
_RANGE_SIGN = re.compile(r" ?(?:[-–—~/至到]|to|and) ?[$€£¥]?")


@dataclass(frozen=True)
class Number:
    text: str
    values: frozenset[float | str]  # "5m" may be five or five million
    rounding: float = 0  # how far off a value may be that is written like this
    is_exact: bool = True  # not so "one of them" or "十分", which are never flagged

    def is_in(self, held: "Quantities") -> bool:
        return any(
            value == other
            if isinstance(value, str) or isinstance(other, str)
            else abs(value - other) <= self.rounding
            for number in held.numbers
            for other in number.values
            for value in self.values
        )


@dataclass(frozen=True)
class Date:
    text: str
    year: int | None
    month: int
    day: int | None
    either_way: bool = False  # 3/4/2020

    def is_in(self, held: "Quantities") -> bool:
        has_year = any(self.year in number.values for number in held.numbers)
        return any(
            (self.year in (None, other.year) or (other.year is None and has_year))
            and any(m == month and d in (None, day) for m, d in self.readings())
            for other in held.dates
            for month, day in other.readings()
        )

    def readings(self) -> list[tuple[int | None, int | None]]:
        return [(self.month, self.day), (self.day, self.month)][: 1 + self.either_way]


@dataclass(frozen=True)
class Quantities:
    numbers: list[Number]
    dates: list[Date]


def find_missing(sentence: str, held: Quantities) -> tuple[str, ...]:
    """Return the dates and numbers that a sentence writes in digits, and `held` lacks."""
    dates, rest = _cut_dates(unicodedata.normalize("NFKC", sentence))
    stated: list[Date | Number] = [date for date in dates if date.year or date.day]
    stated += [number for number in _numbers(rest) if number.is_exact]
    return tuple(dict.fromkeys(each.text for each in stated if not each.is_in(held)))


def find_quantities(text: str) -> Quantities:
    text = unicodedata.normalize("NFKC", text)
    return Quantities(list(_numbers(text)), _cut_dates(text)[0])


def _cut_dates(text: str) -> tuple[list[Date], str]:
    dates = []

    def cut(match: re.Match[str]) -> str:
        parts = match.groupdict()
        year, day = (int(parts[name]) if parts.get(name) else None for name in ("year", "day"))
        name = parts["month"][:3].casefold()
        month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name)
        dates.append(Date(match[0], year, month, day, "either_way" in parts))
        return "¦"

    for pattern in _DATES:
        text = pattern.sub(cut, text)
    return dates, text


def _numbers(text: str) -> Iterator[Number]:
    matches = list(_NUMBER.finditer(text))
    for before, match, after in zip([None, *matches], matches, [*matches[1:], None], strict=False):
        if match["version"]:
            series = ".".join(match[0].split(".")[:2])  # 3.12.1 is also a 3.12
            yield Number(match[0], frozenset([match[0]]))
            yield Number(series, frozenset([float(series)]), is_exact=False)
            continue
        written = match[0].casefold().replace(",", "")
        value, first, scale = _evaluate(written)
        values = {value, first} if re.search(r"\d ?[kmbt]$", written) else {value}
        opens_range = after and _RANGE_SIGN.fullmatch(text, match.end(), after.start())
        if after and opens_range and not after["version"] and scale == 1:
            values.add(value * _evaluate(after[0].casefold())[2])  # 3 to 5 million
        is_range_end = before and _RANGE_SIGN.fullmatch(text, before.end(), match.start())
        if before and is_range_end and re.fullmatch(r"[12]\d{3} \d\d", f"{before[0]} {written}"):
            values.add(float(before[0][:2] + written))  # 2019-20
        rounding = scale * _rounding(match[0], text[max(0, match.start() - 20) : match.start()])
        yield Number(match[0], frozenset(values), rounding, not match["spelled"])


def _rounding(written: str, before: str) -> float:
    """Return half of the last digit that counts. After "about", closing zeros do not."""
    whole, _, decimals = re.split(r"[^\d,.]", written)[0].replace(",", "").partition(".")
    if not decimals and _ROUGHLY.search(before) and not re.fullmatch(r"(19|20)\d\d", written):
        return 0.5 * 10 ** (len(whole) - len(whole.rstrip("0")))
    return 0.5 / 10 ** len(decimals)


def _evaluate(written: str) -> tuple[float, float, float]:
    """Return a number's value, its first figure, and the product of its closing scale words."""
    written = "".join(_CHINESE_DIGITS.get(char, char) for char in written.replace(",", ""))
    terms: list[float] = []
    first, scale, largest = None, 1.0, 0.0
    for token in re.findall(r"[\d.]+|[a-z]+|\w", written):
        if factor := _SCALES.get(token):
            # A scale multiplies everything smaller before it: 1亿2000万, 三千五百万, 1.2万亿.
            count = len(terms) if factor > largest else sum(term < factor for term in terms) or 1
            terms[-count:] = [(sum(terms[-count:]) or 1) * factor]
            scale, largest = scale * factor, max(largest, factor)
        else:
            terms.append(float(_WORDS.get(token, token)))
            first, scale = terms[0] if first is None else first, 1.0
    return round(sum(terms), 9), first or 0.0, scale
