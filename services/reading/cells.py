"""A workbook's cell as people see it. openpyxl gives only the stored value and its format."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

# Quoted text, an escaped character, a currency, another bracket, padding, digits, or the rest.
_FORMAT_PART = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>General|[0#?][0#?,.]*)|(?P<plain>.)"
)
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].')


def as_shown(value: Any, number_format: str) -> str:
    """Return a value in its format. Dates are written year first, which no reader mistakes."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if type(value) is float else value), number_format)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, date | time):
        return _moment(value, _LITERALS.sub("", number_format).lower())
    return str(getattr(value, "text", value))  # an array formula holds its text


def _moment(value: date | time, codes: str) -> str:
    clock = "%H:%M:%S" if "s" in codes else "%H:%M"
    if isinstance(value, time):
        return value.strftime(clock)
    if "y" in codes and "d" not in codes:
        return f"{value:%Y-%m}"
    shows_time = isinstance(value, datetime) and "h" in codes
    if shows_time and "d" not in codes:
        return value.strftime(clock)
    # A day that was typed without a year is stored with the year in which it was typed.
    day = f"{value:%B} {value.day}" if "d" in codes and "y" not in codes else f"{value:%Y-%m-%d}"
    return f"{day} {value.strftime(clock)}" if shows_time else day


def _number(value: Decimal, number_format: str) -> str:
    sections = number_format.split(";")
    has_own_sign = value < 0 and len(sections) > 1 and re.search(r"[-(]", sections[1])
    section = sections[1] if has_own_sign else sections[0]
    parts = list(_FORMAT_PART.finditer(section))
    has_condition = re.search(r"\[[<>=]", number_format)
    if has_condition or sum(bool(part["digits"]) for part in parts) != 1:
        return f"{value:f}"  # a fraction, an exponent or a pattern: the full value is never wrong
    size = abs(value) * (100 if "%" in _LITERALS.sub("", section) else 1)
    text = "".join(
        _digits(size, part["digits"]) if part["digits"] else part[part.lastgroup]
        for part in parts
        if part.lastgroup
    )
    return f"-{text.strip()}" if value < 0 and not has_own_sign else text.strip()


def _digits(size: Decimal, pattern: str) -> str:
    if pattern == "General":
        return f"{size:f}"
    unscaled = pattern.rstrip(",")  # each comma at the end stands for thousands
    size /= 1000 ** (len(pattern) - len(unscaled))
    whole, _, decimals = unscaled.partition(".")
    with localcontext(rounding=ROUND_HALF_UP):
        text = f"{size:{',' if ',' in whole else ''}.{len(decimals)}f}"
    before, _, after = text.partition(".")
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    before = before.zfill(whole.count("0"))
    return f"{before}.{after}" if after else before
