"""The units that may follow a number, so that 41 km is 41公里 and is not 41 miles."""

import re

_UNITS = {
    "kilometre": "km|kms|kilometres?|kilometers?|公里|千米",
    "metre": "m|metres?|meters?|米|公尺",
    "centimetre": "cm|centimetres?|centimeters?|厘米|公分",
    "millimetre": "mm|millimetres?|millimeters?|毫米",
    "tonne": "tonnes?|tons?|吨",
    "kilogram": "kg|kilos?|kilograms?|公斤|千克",
    "gram": "g|grams?|克",
    "week": "weeks?|周(?![年岁])|个?星期",
    "day": "days?|天",
    "hour": "hours?|hrs?|个?小时",
    "minute": "minutes?|mins?|分钟",
    "second": "seconds?|secs?|秒钟?",
    "year": "years?(?:[ -]old| of age)?|周?[年岁]",
    "month": "months?|个月",
    "mile": "miles?|mi|英里",
    "foot": "feet|foot|ft|英尺",
    "inch": "inch(?:es)?|英寸",
    "celsius": "° ?c|(?:degrees? )?(?:celsius|centigrade)|degrees? c|摄氏度",
    "fahrenheit": "° ?f|(?:degrees? )?fahrenheit|degrees? f|华氏度",
    "percent": "%|per ?cent",
    "dollar": r"(?:u\.?s\.? )?dollars?|usd|美元|美金",
    "euro": "euros?|eur|欧元",
    "pound": "pounds?|gbp|lbs?|英?[镑磅]",
    "yuan": "yuan|rmb|cny|元?人民币|元",
    "yen": "yen|jpy|日元",
    "count": "[个名位人次座家所条只种届枚项部颗辆架艘本张件场层块根台门首篇支倍]",
}
_NAMES = "|".join(f"(?P<{unit}>{names})" for unit, names in _UNITS.items())
_UNIT = re.compile(rf"[ -]?(?:{_NAMES})(?!(?<=[a-z])[a-z])", re.IGNORECASE)
_SIGNS = {
    **{"$": ["dollar"], "€": ["euro"], "£": ["pound"], "¥": ["yuan", "yen"]},
    "百分之": ["percent"],
}


def read_unit(text: str, start: int, end: int) -> tuple[list[str], int]:
    """Return each unit that the number at this place may have, and where the unit ends."""
    if (unit := _UNIT.match(text, end)) and unit.lastgroup:
        return [unit.lastgroup], unit.end()
    before = text[max(0, start - 4) : start].rstrip()
    return next((units for sign, units in _SIGNS.items() if before.endswith(sign)), []), end
