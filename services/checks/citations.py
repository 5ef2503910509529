"""Keeps the citations of real sources, in one form, and drops the rest.

Only the standard library is used here, because the Dify workflows embed this file.
"""

import re
from collections.abc import Callable, Collection

CODE = re.compile(
    r"^[ \t>]*(?:[-*+] +|\d+\. +)?(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})"
    r"(?:[\s\S]*?\n[ \t>]*(?P=fence)[`~]*[ \t\r]*$|(?P<unclosed>[\s\S]*))"
    r"|(?<!`)(?P<ticks>`+)(?!`)[^\n]*?(?<!`)(?P=ticks)(?!`)",
    re.MULTILINE,
)
# Brackets that index a variable are code even without backticks: a[1], my_list[2], row[0][1].
_INDEXING = (
    r"(?<![A-Za-z0-9_'’./%#&?-])"  # not the end of a longer word, or of an address
    r"(?:(?<!\d )[a-z]|arr|nums|dp|\\sqrt|[A-Za-z]+_[A-Za-z0-9_]*"  # but "41 m[1]" cites
    r"|[A-Za-z]+(?=\[0\]|\[\d+\] ?=))(?:\[\d+\])+"
)
# A list or an interval, told by the words before it or by a number that no source has.
_VALUES = (
    r"(?:(?:[=∈]|\\in|\b(?:is|equals|returns|interval|the range|lies? in)"
    r"|区间|数组|向量|(?:范围|结果|列表|输出)[为是]) ?\[(?=\d+ ?[,，])"
    r"|(?<![ \t])[ \t]*\[(?=\d+ ?[-–,，])(?=[-–,， \d]{0,60}\d{3}))[-–,， \d]+\]"
)
CITATION = re.compile(rf"{_INDEXING}|\[(?P<index>[1-9]\d{{0,2}})\]")

_WORD = r"(?i:sources?|refs?\.?|citations?|cite|来源|资料|引用|参考)[ :：#]{0,2}"
_NUMBER = rf"(?:{_WORD}|[\^#Ss])?\d{{1,3}}"
_NUMBERS = rf" ?{_NUMBER}(?: ?(?:[-–—~,;，；、&]|,? ?and|和) ?{_NUMBER})* ?"
_ANY_FORM = re.compile(
    rf"{_INDEXING}|{_VALUES}|(?P<space>(?<![ \t])[ \t]+)?(?P<group>(?:(?:"
    rf"\[\[{_NUMBERS}\]\]|\\\[(?! ){_NUMBERS}\\\]|[(（](?={_WORD}){_NUMBERS}[)）]"
    rf"|[\[【［〔](?!0 ?,){_NUMBERS}(?:(?::\d+)?†[^\[\]【】\n]{{0,40}})?[\]】］〕]"
    r")(?:\((?:https?://|#)(?:[^\s()]|\([^\s()]*\))*\))?)+)"
)
_NOT_A_NUMBER = re.compile(r"\((?:https?://|#)(?:[^\s()]|\([^\s()]*\))*\)|(?::\d+)?†[^\]】］〕]*")
_RANGE = re.compile(r"(\d+)(?: ?[-–—~] ?\D{0,12}?(\d+))?")


def outside_code(text: str, change: Callable[[str], str]) -> str:
    """Apply a change to everything but fenced and inline code."""
    parts, position = [], 0
    for code in CODE.finditer(text):
        parts += [change(text[position : code.start()]), code[0]]
        position = code.end()
    parts = [part for part in (*parts, change(text[position:])) if part]
    # A change may bring two code spans together, and their backticks must not run into one.
    return "".join(
        f" {part}" if before.endswith("`") and part.startswith("`") else part
        for before, part in zip(["", *parts], parts, strict=False)
    )


def check_citations(text: str, valid: Collection[int]) -> str:
    """Rewrite citations as `[1][3]`, without the numbers that are not in `valid`."""

    def rewrite(match: re.Match[str]) -> str:
        if not match["group"]:
            return match[0]
        ranges = _RANGE.findall(_NOT_A_NUMBER.sub("", match["group"]))
        numbers = [n for first, last in ranges for n in range(int(first), int(last or first) + 1)]
        kept = "".join(f"[{number}]" for number in dict.fromkeys(numbers) if number in valid)
        joins_words = re.match(r"[^\s.,;:!?)\]*。，；：！？）]", match.string[match.end() :][:1])
        return (match["space"] or "") + kept if kept or joins_words else ""

    # Dropping the inner citation of "[[9]7]" leaves a new one, so go on until nothing changes.
    while (checked := outside_code(text, lambda prose: _ANY_FORM.sub(rewrite, prose))) != text:
        text = checked
    return text


def cited_indexes(text: str) -> list[int]:
    """Return the sources that a checked text cites, in order of first use."""
    matches = CITATION.finditer(CODE.sub(" ", text))
    return list(dict.fromkeys(int(match["index"]) for match in matches if match["index"]))
