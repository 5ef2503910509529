"""Turns a text into the words and figures that an expected answer is compared with."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from services.text import CJK
from services.text.dates import Date
from services.text.figures import find_figures, plain_digits
from services.text.numerals import Number
from services.validation.units import read_unit

_WORD = re.compile(rf"per cent\b|[{CJK}%‰&]|[^\W\d_{CJK}]+(?:\+\+|#)?", re.IGNORECASE)
_SYNONYMS = {"&": "and", "percent": "%", "per cent": "%"}


@dataclass(frozen=True)
class Token:
    text: str
    means: frozenset[str]  # as part of an expected answer, one of these must be found
    confirms: frozenset[str]  # a whole date also confirms its year and its month
    is_figure: bool = False


def tokenize(text: str) -> list[Token]:
    text = re.sub("[\u0300-\u036f*`・]", "", unicodedata.normalize("NFD", plain_digits(text)))
    text = " ".join(unicodedata.normalize("NFC", text).split())
    tokens: list[Token] = []
    position = 0
    for figure in find_figures(text):
        if isinstance(figure, Number) and figure.is_implied:
            continue
        gap = text[position : figure.start]
        position = figure.end
        if gap == ":" and tokens and len(figure.text) == 2:  # 7:30 holds neither 7 nor 30
            tokens[-1] = _plain(f"{tokens[-1].text.lstrip('0')}:{figure.text}", is_figure=True)
            continue
        tokens += _words(re.sub("(?:百分之|零下|minus )$", "", gap))
        if isinstance(figure, Date):
            tokens.append(_date(figure))
        else:
            units, position = read_unit(text, figure.start, figure.end)
            tokens.append(_number(figure, units))
    return [*tokens, *_words(text[position:])]


def _plain(text: str, *, is_figure: bool = False) -> Token:
    return Token(text, frozenset([text]), frozenset([text]), is_figure)


def _words(text: str) -> Iterator[Token]:
    for word in _WORD.findall(text.casefold()):
        yield _plain(_SYNONYMS.get(word, word))


def _number(number: Number, units: list[tuple[str, Decimal]]) -> Token:
    sign = -1 if number.is_negative else 1
    values = [sign * value for value in number.values if isinstance(value, Decimal)]
    bare = frozenset(f"{value.normalize():f}" for value in values) or frozenset([number.text])
    measured = frozenset(
        f"{(value * size).normalize():f} {measure}" for value in values for measure, size in units
    )
    is_year = re.fullmatch(r"\d{4}", number.text)
    return Token(number.text, bare if is_year else measured or bare, bare | measured, True)


def _date(date: Date) -> Token:
    means = {f"{date.year}/{month}/{day}" for month, day in date.readings()}
    parts = {
        f"{year}/{month}/{part}"
        for month, day in date.readings()
        for year in (date.year, None)
        for part in (day, None)
    }
    return Token(date.text, frozenset(means), frozenset({*parts, str(date.year)}), is_figure=True)
