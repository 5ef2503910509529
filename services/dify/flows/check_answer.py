"""Checks the answer's citations, links and personal data, and lists its sources."""

import json
import re
from urllib.parse import quote

URL = r"(?i:https?://|www\.)[!#-'*-;=?-Z\\^_a-~]+(?<![.,;:!?'*_])"
CODE = r"(?m:^[ >]*)(?P<fence>```+|~~~+)[^`\n]*\n(?s:.*?)(?:(?P=fence)|\Z)|``.+?``|`[^`\n]+`"
INDEX = r"(?a:\b)[A-Za-z]{1,3}(?:\[\d+\])+|= ?\[[\d, ]+\]"  # as in a[0], or x = [1, 2]
MARKS = re.compile(
    rf"(?P<code>{CODE}|{INDEX})"
    rf"| ?[\[【](?P<numbers>\d\d?(?: ?[,，–-] ?\d\d?)*)[\]】](?:\({URL}\))?"
    rf"|\[(?P<label>[^\[\]`\n]*)\]\((?P<target>{URL})\)|(?P<url>{URL})|\](?=\()"
)
BUSINESS = r"(?i:[$¥€£]|order\D{0,9}|订单\D{0,3}|about |约)\d+|\d+ ?(?:yuan|years|元)|://\S+"
PERSONAL = re.compile(
    rf"{BUSINESS}|(?a:(?<![\w.+-]))(?P<name>(?a:[\w.+-]+))@(?a:[\w-]+(?:\.[\w-]+)+)"
    r"|(?a:(?<![\w])(?<!\d[.-]))(?P<number>1[3-9]\d(?:[ -]?\d{4}){2}|\d{17}[\dXx]|\d{3}-\d\d-\d{4}"
    r"|[3-6]\d{3}(?:[ -]?\d{4}){3}(?:[ -]?\d{3})?)(?a:(?!\w))"
)
ROLES = ("info", "support", "help", "sales", "press", "contact", "service", "hello", "admin")
PROVIDERS = {"tavily": "Tavily", "serpapi": "SerpApi", "bocha": "Bocha"}
WORDS = {
    "sources": ("Sources", "来源"),
    "primary": ("primary", "主搜索源"),
    "fallback": ("fallback", "备用搜索源"),
    "unavailable": ("search unavailable", "搜索不可用"),
    "snippets_only": ("This answer rests on search snippets only.", "此回答只依据搜索摘要。"),
    "rewrite_failed": ("The question could not be rewritten.", "问题未能改写，已按原样搜索。"),
    "link_unread": ("A link in the question was not read.", "问题中有链接未被读取。"),
    "uncited": (
        "This answer could not be tied to its sources: it has no valid citation.",
        "这个回答没有有效的引用，无法与来源对应。",
    ),
    "masked": ("Personal data in this answer was masked.", "回答中的个人信息已被遮盖。"),
}


def main(text: str, question: str, record: str, rewritten: str) -> dict:
    found, language = json.loads(record), 1 if re.search("[一-鿿]", question) else 0
    urls = [source["url"] for source in found["sources"]]
    checked = MARKS.sub(lambda mark: check_mark(mark, urls), text).strip()
    masked = PERSONAL.sub(mask, checked)
    applies = {
        "rewrite_failed": not rewritten,
        "snippets_only": urls and not any(source["has_text"] for source in found["sources"]),
        "link_unread": set(re.findall(URL, question)) - set(urls),
        "uncited": urls and not re.search(r"\[\d+\]", checked),
        "masked": masked != checked,
    }
    codes = [code for code in applies if applies[code]]
    parts = []
    for search in found["searches"]:
        label = f"{PROVIDERS.get(search['provider'], '')} ({WORDS[search['origin']][language]})"
        parts.append(f"**{WORDS['sources'][language]}** · {label.strip()}")
    parts += [
        "\n".join(map(link_to, found["sources"])),
        *(f"*{WORDS[c][language]}*" for c in codes),
    ]
    footer = "\n\n".join(filter(None, parts))
    notices = [{"code": c, "text": WORDS[c][0], "text_zh": WORDS[c][1]} for c in codes]
    # An image loads without a click, so an invisible joiner breaks each one, even in code.
    tags = "a|img|image|picture|video|audio|source|svg|iframe|object|embed|link|style|input"
    return {
        "answer": re.sub(rf"(?i)!(?=\[)|<(?=(?:{tags})\b)", "\\g<0>\u2060", masked),
        "source_list": footer and f"\n\n---\n{footer}",
        "footnote_notices": json.dumps(notices),
    }


def check_mark(mark: re.Match, urls: list[str]) -> str:
    """Keep the citations of real sources and the links to them. Other links become plain code."""
    if mark["numbers"]:
        ranges = re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", mark["numbers"])
        numbers = [n for first, last in ranges for n in range(int(first), int(last or first) + 1)]
        cited = "".join(f"[{n}]" for n in numbers if 1 <= n <= len(urls))
        after = mark.string[mark.end() : mark.end() + 1]
        is_plausible = max(numbers, default=0) <= len(urls) or after in ".,。，\n"
        if len(numbers) > 1 and (0 in numbers or not cited or not is_plausible):  # a range, [0, 1]
            return mark[0].partition("(")[0]
        keeps_space = mark[0].startswith(" ") and (cited or after.isalnum())
        return f" {cited}" if keeps_space else cited
    url = mark["url"] or mark["target"]
    if mark["code"] or url in urls:
        return mark[0]
    if mark["target"]:
        return f"{MARKS.sub(lambda inner: check_mark(inner, urls), mark['label'])} (`{url}`)"
    return f"`{url}`" if url else "] "


def mask(match: re.Match) -> str:
    if number := match["number"]:
        return number[:3] + re.sub(r"\d", "•", number[3:-2]) + number[-2:]
    if match["name"] and match["name"].lower() not in ROLES:
        return f"{match[0][0]}•••@{match[0].partition('@')[2]}"
    return match[0]


def link_to(source: dict) -> str:
    title = re.sub(r"[][<>`*_$~&\\\n]", lambda mark: f"&#{ord(mark[0])};", source["title"])
    return f"{source['index']}. [{title}]({quote(source['url'], safe='%/:?#@&=+,;')})"
