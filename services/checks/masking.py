"""Masks personal identifiers, and leaves the numbers that only look like them."""

import re

from services.checks import DASHES, LOOKBACK_CHARS

_GAP = rf"[ \xa0\u202f{DASHES}-]"
_ADDRESS = r"(?P<address>://[!-'*-{}~]*)"
_NUMBER = re.compile(
    rf"{_ADDRESS}|(?<![A-Za-z0-9_=])(?<![A-Za-z]/)(?<!\d[.-])(?:"
    r"(?P<identity>[1-9]\d{5} ?(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d ?\d{3}[\dXx]"
    rf"|\d{{3}}[{DASHES}-]\d\d[{DASHES}-]\d{{4}})"
    rf"|(?P<mobile>(?:(?:\+|00)?86{_GAP}?)?1[3-9]\d(?:{_GAP}?\d{{4}}){{2}}"
    r"|(?:\+44 ?|0)7\d{3} ?\d{3} ?\d{3})"
    rf"|(?P<card>[2-6]\d{{14,18}}|3\d{{3}}{_GAP}\d{{6}}{_GAP}\d{{5}}"
    rf"|[2-6]\d{{3}}(?:{_GAP}\d{{4}}){{3}}(?P<tail>{_GAP}\d{{3}})?)"
    rf"|(?P<phone>(?:\+\d{{1,3}}{_GAP}?)?\(?\d{{3}}\)?(?:{_GAP}|\.)?\d{{3}}(?:{_GAP}|\.)?\d{{4}}"
    rf"|(?!\d\d-\d\d-\d{{4}})(?:\+\d|0[1-9])(?:{_GAP}?\d){{7,13}})"
    r")(?![A-Za-z0-9_]|[.-]\d)"
)
_LONG_NUMBER = re.compile(r"\d(?:\W{0,2}\d){7}")  # all of those hold one, and it is quick to find
_FILLER = r"(?:[\s:：#*.为是约达号码了]|\b(?:no|number|id|is|was|of|at|about)\b){0,8}$"
_BUSINESS_BEFORE = re.compile(
    r"(?:[$¥€£￥]|\b(?:usd|rmb|cny|order|invoice|tracking|isbn|serial|revenue|hotline)"
    rf"|订单|单号|编号|流水|营收|收入|金额|热线|客服电话){_FILLER}",
    re.IGNORECASE,
)
_MOBILE_BEFORE = re.compile(rf"(?:\b(?:mobile|cell)(?: ?phone)?|手机){_FILLER}", re.IGNORECASE)
_UNIT_AFTER = re.compile(
    r"[ *]{0,3}(?:(?:yuan|dollars?|euros?|pounds|usd|rmb|cny|people|views|shares|bytes|tons|km"
    r"|years)\b"
    r"|[美欧日港]?元|人民币|人次|平方|立方|吨|股|字节|%)",
    re.IGNORECASE,
)
_CALL_BEFORE = re.compile(
    r"(?i)\b(?:call|dial|text|tel|(?:cell)?phone|mobile|number)\b|电话|手机|号码|拨打|联系"
)
_MEASURE_BEFORE = re.compile(
    r"(?i)(?:\b(?:about|around|roughly|nearly|approximately|some|over|than|for|is|are|has|of)|[约达])"
    r" ?\**$"
)
_COUNTED_AFTER = re.compile(r"\** [a-z-]{3,}s\b|[年岁次个件条米秒天]")

_MAILBOX = re.compile(
    rf"{_ADDRESS}|(?<![A-Za-z0-9._%+-])"
    r"(?P<name>[A-Za-z0-9._%+-]+)@(?P<domain>(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})"
)
# What code and commands hold: ssh root@host.org, logo@2x.png.
_NOBODY = re.compile(r"(?:root|ubuntu|user|username|you)@.*|.*\.(?:png|jpg)")
_ROLE = re.compile(
    r"(?:.*[._-])?(?:info|support|help|sales|press|media|pr|ir|hr|contact|hello|admin|office|team"
    r"|services?|billing|security|privacy|legal|jobs|careers|[ei]nquiries|feedback|no-?reply|git"
    r"|admissions|bookings?|tickets|orders|care|customer\w*|marketing|webmaster|kefu)(?:[._-].*)?",
    re.IGNORECASE,
)


def mask_personal_data(text: str, *, before: str = "", own_words: str = "") -> str:
    """Mask identity numbers, bank cards, mobile numbers and mailboxes that are not a role's.

    `before` is what led up to the text, if that is part of a stream. `own_words` is what a
    customer wrote: any mailbox or phone number in it is taken to be theirs.
    """
    if "@" in text:
        text = _MAILBOX.sub(lambda mailbox: _mask_mailbox(mailbox, own_words), text)
    if _LONG_NUMBER.search(text):
        text = _NUMBER.sub(lambda number: _mask_number(number, before, own_words), text)
    return text


def _mask_mailbox(match: re.Match[str], own_words: str) -> str:
    if match["address"]:
        return match[0]
    is_nobodys = _ROLE.fullmatch(match["name"]) or _NOBODY.fullmatch(match[0])
    if is_nobodys and match[0] not in own_words:
        return match[0]
    return f"{match['name'][0]}•••@{match['domain']}"


def _mask_number(match: re.Match[str], before: str, own_words: str) -> str:
    number, tail = match[0], match["tail"] or ""  # a card's last digits, or the code after it
    before += match.string[max(0, match.start() - LOOKBACK_CHARS) : match.start()]
    before = before[-LOOKBACK_CHARS:].rpartition("\n")[2]
    if (
        match["address"]
        or _BUSINESS_BEFORE.search(before)
        or (not tail and _UNIT_AFTER.match(match.string, match.end()))
        or _is_quantity(match, before)
        or (match["card"] and not any(map(_passes_luhn, {number, number.removesuffix(tail)})))
        # Most countries' mobile numbers look like any other, so only the words before can tell.
        or (match["phone"] and not _MOBILE_BEFORE.search(before) and number not in own_words)
    ):
        return number
    return number[:3] + re.sub(r"\d", "•", number[3:-2]) + number[-2:]


def _is_quantity(match: re.Match[str], before: str) -> bool:
    """Whatever the unit, a number counts if it is round, or stands as "about N things"."""
    if not match[0].isdigit() or match["identity"] or _CALL_BEFORE.search(before):
        return False
    is_counting = _MEASURE_BEFORE.search(before) and _COUNTED_AFTER.match(match.string, match.end())
    return match[0].endswith("00000") or bool(is_counting)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
