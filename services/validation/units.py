"""The units that may follow a number, so that 41 km is 41公里 and is not 41 miles."""

import re
from decimal import Decimal

# For each measure, the names of its units by their size in it.
_UNITS = {
    "metre": {
        "1000": "km|kms|kilometres?|kilometers?|公里|千米",
        "1": "m|metres?|meters?|米|公尺",
        "0.01": "cm|centimetres?|centimeters?|厘米|公分",
        "0.001": "mm|millimetres?|millimeters?|毫米",
    },
    "gram": {
        "1000000": "tonnes?|tons?|吨",
        "1000": "kg|kilos?|kilograms?|公斤|千克",
        "1": "g|grams?|克",
    },
    "second": {
        "604800": "weeks?|周(?![年岁])|个?星期",
        "86400": "days?|天",
        "3600": "hours?|hrs?|个?小时",
        "60": "minutes?|mins?|分钟",
        "1": "seconds?|secs?|秒钟?",
    },
    "month": {"12": "years?(?:[ -]old| of age)?|周?[年岁]", "1": "months?|个月"},
    "mile": {"1": "miles?|mi|英里"},
    "foot": {"1": "feet|foot|ft|英尺"},
    "inch": {"1": "inch(?:es)?|英寸"},
    "celsius": {"1": "° ?c|(?:degrees? )?(?:celsius|centigrade)|degrees? c|摄氏度"},
    "fahrenheit": {"1": "° ?f|(?:degrees? )?fahrenheit|degrees? f|华氏度"},
    "percent": {"1": "%|per ?cent"},
    "dollar": {"1": r"(?:u\.?s\.? )?dollars?|usd|美元|美金"},
    "euro": {"1": "euros?|eur|欧元"},
    "pound": {"1": "pounds?|gbp|lbs?|英?[镑磅]"},
    "yuan": {"1": "yuan|rmb|cny|元?人民币|元"},
    "yen": {"1": "yen|jpy|日元"},
}
_SIZES = [(measure, Decimal(size)) for measure, sizes in _UNITS.items() for size in sizes]
_NAMES = "|".join(f"({names})" for sizes in _UNITS.values() for names in sizes.values())
_UNIT = re.compile(rf"[ -]?(?:{_NAMES})(?!(?<=[a-z])[a-z])", re.IGNORECASE)
_SIGNS = {
    **{"$": ["dollar"], "€": ["euro"], "£": ["pound"], "¥": ["yuan", "yen"]},
    "百分之": ["percent"],
}


def read_unit(text: str, start: int, end: int) -> tuple[list[tuple[str, Decimal]], int]:
    """Return each measure and size that a number's unit may have, and where the unit ends."""
    if unit := _UNIT.match(text, end):
        return [_SIZES[(unit.lastindex or 1) - 1]], unit.end()
    before = text[max(0, start - 4) : start].rstrip()
    measures = next((names for sign, names in _SIGNS.items() if before.endswith(sign)), [])
    return [(measure, Decimal(1)) for measure in measures], end
