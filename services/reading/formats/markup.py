"""From HTML to text: trafilatura, after checks for block pages and fixes for what it drops."""

import contextlib
import re
from functools import partial
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

import trafilatura
from lxml import etree

from services.reading import block_pages
from services.reading.formats import raised
from services.reading.problems import ReadError, Stub
from services.records import Page

MAX_TAGS = 500_000
_FEW_CHARS = 1000
# Code, or a Markdown escape outside it. The text is read and quoted, never rendered.
_ESCAPE = re.compile(r"(?s)(```.*?```|`[^`\n]+`)|\\([*_\[\]<>~`#+.)-]|\\(?=\\[*_\[\]<~`]))")
_REFRESH = re.compile(
    r"""\s*(\d{0,9})[\d.]*\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE
)
_LONGEST_DELAY_S = 15  # a page that waits longer is meant to be read first
_GOES_TO = re.compile(
    r"(?<!var )(?<!let )(?<!const )(?<![\w.$])(?:(?:window|document|top|self|parent)\.){0,2}"
    r"location(?:(?:\.href)?\s*=(?!=)|\.(?:replace|assign)\s*\()"
    r"""\s*(?:(\\?["'])([^"'\n]+?)\1(?!\s*\+))?"""
)
_CONDITION = re.compile(
    r"\bif\s*\(|&&|\|\||click|submit|change|\bcatch\b"
    r"|\bfunction\s+\w|(?:var|let|const) \w+ ?= ?(?:function|\()"  # defined, and perhaps never run
)
_CONSENT_NAME = re.compile(
    r"cookie[-_ ]?(?:banner|bar|notice|wall|law|modal|popup|dialog|box)|consent|gdpr"
    r"|onetrust|cookiebot|didomi|usercentrics",
    re.IGNORECASE,
)
_BOX_CHARS, _REPEATED_CHARS = 3000, 100
_NOTE_NAMES = {"note", "tip", "warning", "caution", "important", "callout", "admonition"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_HOLDS_WORDS = (*_HEADINGS, "dt", "summary", "td", "th")
_INLINE = ("span", "a", "b", "strong", "i", "em", "u", "small", "time", "label", "button")
_MATH_FORMS = {
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
    "mfrac": "{}/{}",
    "mroot": "{}^(1/{})",
}
_NEEDS_SCRIPTS = re.compile(
    r"(?:enable|requires?|without|turn on|启用|开启) ?javascript"
    r"|javascript is (?:disabled|required)|^\W*(?:loading|加载中|正在加载)\W*$"
    r"|^\W*(?:redirecting\b|you (?:are being|will be) redirected)"
    r"|^\W*(?:页面)?(?:正在|即将)(?:为您)?跳转",
    re.IGNORECASE,
)


def parse_html(html: str, url: str, name: str) -> Page:
    """Return the page's main text. Errors call it by `name`."""
    if html.count("<") > MAX_TAGS:
        raise ReadError.because("too_complex", name, MAX_TAGS)
    # trafilatura takes a bare fragment for something that is not HTML.
    html = html if re.search("(?i)<html", html) else f"<html><body>{html}</body></html>"
    tree = trafilatura.load_html(html)
    if tree is None:
        raise ReadError.because("empty", name)
    # The extensive search takes any year on the page, such as a copyright's, for its date.
    about = trafilatura.extract_metadata(
        tree, date_config={"extensive_search": False, "original_date": True}
    )
    anchor = _anchor_words(tree, unquote(urldefrag(url).fragment))
    had_consent_box = _drop_consent_boxes(tree)
    _keep_words(tree)
    _keep_headings(tree)
    text = _main_text(tree)
    if not url.startswith("file:"):
        _refuse_block_page(url, name, tree, about.title or "", text)
    if not text.strip() or _needs_scripts(text):
        is_blocked = had_consent_box and not tree.xpath("//script[@src]")
        raise ReadError.because("wall" if is_blocked else "empty", name)
    page = Page(url=url, title=about.title or "", date=about.date, author=about.author, text=text)
    return page.replace(anchor=anchor)


def _anchor_words(tree: Any, fragment: str) -> str:
    """Return the first words at the element that a link's fragment names."""
    named = "(//*[@id=$name] | //a[@name=$name])[1]"
    texts = f"({named}//text() | {named}/following::text())[normalize-space()][1]"
    for text in tree.xpath(texts, name=fragment) if fragment else ():
        holder = text.getparent()
        heading = holder.xpath(" | ".join(f"ancestor-or-self::{tag}" for tag in _HEADINGS))
        return " ".join((heading[0].text_content() if heading else text).split())[:100]
    return ""


def _refuse_block_page(url: str, name: str, tree: Any, title: str, text: str) -> None:
    """Raise a ReadError for a challenge, a redirect or a sign-in form."""
    if block_pages.is_challenge(f"{title}\n{text}"):
        raise ReadError.because("blocked", name)
    if not block_pages.is_brief(text):
        return
    target = _redirect_target(tree, url)
    if target:
        stub = Stub.because("stub", name)
        stub.target = target
        raise stub
    if target is not None:  # only running its script would tell where it leads
        raise ReadError.because("empty", name)
    if block_pages.asks_to_sign_in(text) or _is_sign_in_form(tree):
        raise ReadError.because("wall", name)


def _main_text(tree: Any) -> str:
    etree.strip_elements(tree, "nav", with_tail=False)
    etree.strip_tags(tree, "b", "strong", "i", "em", "u")  # emphasis would clutter quotations
    for element in tree.xpath("//td//ul | //td//ol | //td//li"):  # trafilatura drops these
        element.tag, element.tail = "span", f" {element.tail or ''}"

    extract = partial(trafilatura.extract, tree, output_format="markdown", include_comments=False)
    text = extract() or ""
    # The default pass can flatten a table, or keep the menus of a short page. Only then is the
    # precise pass tried, since it doubles the work and loses much of some pages.
    if len(text) < _FEW_CHARS or tree.find(".//table") is not None:
        precise = extract(favor_precision=True) or ""
        if (precise.count("\n|"), len(precise)) > (text.count("\n|"), 0.7 * len(text)):
            text = precise
    return _ESCAPE.sub(lambda match: match[1] or match[2], text)


def _redirect_target(tree: Any, url: str) -> str | None:
    """Return where the page sends a browser: None for nowhere, "" if a script works it out."""
    target = _refresh_target(tree) or _script_target(tree)
    if not target:
        return target
    with contextlib.suppress(ValueError):
        target = urljoin(url, target.strip())
    return None if urldefrag(target).url == urldefrag(url).url else target


def _refresh_target(tree: Any) -> str | None:
    for meta in tree.xpath("//meta[@http-equiv][not(ancestor::noscript)]"):
        refresh = _REFRESH.match(meta.get("content", ""))
        is_soon = refresh and int(refresh[1] or 0) <= _LONGEST_DELAY_S
        if refresh and is_soon and meta.get("http-equiv").lower() == "refresh":
            return refresh[2]
    return None


def _script_target(tree: Any) -> str | None:
    for script in tree.xpath("//script/text() | //body/@onload"):
        goes_to = _GOES_TO.search(script)
        if goes_to and not _CONDITION.search(script, 0, goes_to.start()):
            return (goes_to[2] or "").replace("\\/", "/")
    return None


def _drop_consent_boxes(tree: Any) -> bool:
    """Remove dialogs and consent boxes, and tell whether there was one."""
    controls = "//button | //input[@type='submit' or @type='button'] | //a[@role='button']"
    holders = {holder for control in tree.xpath(controls) for holder in control.iterancestors()}
    boxes = [holder for holder in holders if _is_consent_box(holder)]
    for box in boxes:
        box.drop_tree()
    return bool(boxes)


def _is_consent_box(element: Any) -> bool:
    names = " ".join(element.get(name, "") for name in ("id", "class", "action"))
    is_dialog = element.tag == "dialog" or element.get("role") in ("dialog", "alertdialog")
    # Inside the article, such a name marks a part that is about consent.
    is_named = _CONSENT_NAME.search(names) and not element.xpath("ancestor::article")
    if element.tag in ("html", "body") or not (is_dialog or is_named):
        return False
    # Sites also put such names on what wraps the whole page.
    is_wrapper = element.xpath("descendant-or-self::article | descendant-or-self::main")
    return not is_wrapper and len(element.text_content()) < _BOX_CHARS


def _is_sign_in_form(tree: Any) -> bool:
    """Tell whether the page asks for a password, with no article or table beside the form."""
    field = (
        "//input[@type='password'][not(ancestor::header or ancestor::aside or ancestor::footer)]"
    )
    return bool(tree.xpath(field)) and not tree.xpath("//article | //table[not(.//input)]")


def _keep_words(tree: Any) -> None:
    """Make plain text of the elements that the extractor drops, where they are part of the text."""
    for formula in list(tree.iter("math")):
        _write_out(formula)
    for script in tree.xpath("//sup[not(*)] | //sub[not(*)]"):
        script.text = raised(script.text or "", is_low=script.tag == "sub")
        script.drop_tag()
    for cell in tree.xpath("//tr[count(*) > 1]/*[@colspan > 1 and @colspan < 20]"):
        for _ in range(1, int(float(cell.attrib.pop("colspan")))):  # its value is each column's
            cell.addnext(twin := cell.makeelement(cell.tag, cell.attrib))
            twin.text = cell.text_content()[:_REPEATED_CHARS]
    # A quotation with a class is mostly an embedded post.
    for figure in tree.xpath("//figure[.//pre or blockquote[not(@class)]]"):
        figure.tag = "div"
    for note in tree.xpath("//article//aside[p] | //main//aside[p]"):
        if _NOTE_NAMES.intersection(f"{note.get('class')} {note.get('role')}".lower().split()):
            note.tag = "div"
    verdicts: dict[Any, bool] = {}  # by block, so that a long one is looked at once
    for element in list(tree.iter("time", "label", "button", "output")):
        block = next((e for e in element.iterancestors() if e.tag not in _INLINE), tree)
        if block not in verdicts:
            verdicts[block] = block.tag in _HOLDS_WORDS or _has_own_words(block)
        if verdicts[block] or (element.tag == "time" and block.tag in ("p", "li", "dd")):
            _unwrap(element)
        elif element.text_content().rstrip().endswith(("?", "？")):  # a question of an FAQ
            element.tag = "p"
            element.attrib.clear()


def _keep_headings(tree: Any) -> None:
    """Write headings as paragraphs, which is all that the extractor keeps of a frameless page."""
    if tree.xpath("//article | //main"):
        return
    for heading in list(tree.iter(*_HEADINGS)):
        is_over_text = heading.xpath(
            "following-sibling::*[1][self::p or descendant-or-self::table]"
        )
        is_teaser = heading.xpath(".//a[not(starts-with(@href, '#'))][@href]")
        if is_over_text and not is_teaser and heading.text_content().strip():
            heading.text = f"{'#' * int(heading.tag[1])} {(heading.text or '').lstrip()}"
            heading.tag = "p"


def _has_own_words(block: Any) -> bool:
    texts = block.xpath("text() | span/text() | b/text() | strong/text() | em/text()")
    return any(character.isalnum() for text in texts for character in text)


def _unwrap(element: Any) -> None:
    for part in element.xpath(".//div | .//p"):  # a block inside a heading would be dropped
        part.drop_tag()
    element.drop_tag()


def _write_out(formula: Any) -> None:
    """Replace MathML with a line of text. The extractor itself keeps a formula that has its TeX."""
    has_tex = formula.get("alttext") or formula.xpath(".//*[@encoding='application/x-tex']")
    parent = formula.getparent()
    if parent is not None and parent.tag == "span" and len(parent) == 1:
        parent.attrib.clear()  # often hidden, behind a picture of the formula
    if not has_tex and parent is not None:
        formula.tail = _math_text(formula) + (formula.tail or "")
        formula.drop_tree()


def _math_text(element: Any) -> str:
    if not isinstance(element.tag, str) or element.tag.startswith("annotation"):
        return ""
    parts = [_math_text(child) for child in element]
    form = _MATH_FORMS.get(element.tag)
    if form and form.count("{}") == len(parts):
        return form.format(*map(_bracketed, parts))
    tails = [(child.tail or "").strip() for child in element]
    inner = "".join(part + tail for part, tail in zip(parts, tails, strict=True))
    text = (element.text or "").strip() + inner
    if element.tag in ("mtd", "mtr"):
        return f"{text} "
    return f"√{_bracketed(text)}" if element.tag == "msqrt" else text


def _bracketed(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|.", text) else f"({text})"


def _needs_scripts(text: str) -> bool:
    """Tell whether the text only says that a script must run to show the page."""
    return len(text) < 250 and bool(_NEEDS_SCRIPTS.search(text))
