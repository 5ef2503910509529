"""The one place where untrusted Markdown becomes HTML that is safe to show."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape
from typing import Any
from urllib.parse import quote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.rules_inline import StateInline
from mdit_py_cjk_friendly import cjk_friendly

from services.answering.labels import cited_pages, site_of
from services.chat.markup import formulas, harmless_tags
from services.checks.citations import find_citations
from services.checks.masking import mask_personal_data
from services.common.text import split_sentences
from services.common.text.page_marks import find_page
from services.records import Source

_NEW_TAB = 'target="_blank" rel="noopener noreferrer"'
_PLAIN_LINES = re.compile(r"(?:(?![\s#>=-])[^*_`~\[<&\\|\0\r\n]++(?<!\s)(?:\n(?!\Z)|\Z))++")
_PASSAGES = MarkdownIt("js-default", {"breaks": True}).use(cjk_friendly)
_PASSAGES.disable(["code", "list", "reference", "replacements", "smartquotes"])
_PASSAGES.add_render_rule("image", lambda _, tokens, at, *__: escape(tokens[at].content))
_PASSAGES.add_render_rule("link_open", lambda *_: "")
_PASSAGES.add_render_rule("link_close", lambda *_: "")
_PASSAGES.render("a")  # see _renderer


def link_to(source: Source, *, is_file: bool = False) -> str | None:
    """Return where a click leads. Only the app can show a local document, so a file has no link."""
    if source.url.startswith("folder:") and not is_file:
        return document_link(site_of(source))
    return source.link if source.url.lower().startswith(("http://", "https://")) else None


def document_link(name: str) -> str:
    return f"document?path={quote(name)}"


def anchor(source: Source, text: str, css_class: str, *, is_file: bool = False) -> str:
    """Return the text as a link to a source, where that has an address."""
    link = link_to(source, is_file=is_file)
    href = f'href="{escape(link)}" {_NEW_TAB}' if link else ""
    title = escape(f"{mask_personal_data(source.title)} {cited_pages(source).text}".strip())
    attributes = f'class="{css_class}" {href} title="{title}" data-index="{source.index}"'
    return f"<a {attributes}>{escape(text)}</a>"


def to_html(
    text: str,
    sources: Sequence[Source] = (),
    *,
    is_file: bool = False,
    document_links: Callable[[str], str | None] | None = None,
) -> str:
    """Render Markdown with formulas, a few harmless tags and no image.

    An answer links only to its sources. `is_file` is for HTML that the app will not show.
    For a document, `document_links` returns where an address leads: "" for nowhere, and None to
    show the link as typed.
    """
    return _renderer(tuple(sources), is_file, document_links).render(text)


@lru_cache(maxsize=64)  # a live answer is rendered again and again
def _renderer(
    sources: tuple[Source, ...], is_file: bool, document_links: Callable[[str], str | None] | None
) -> MarkdownIt:
    markdown = MarkdownIt("js-default", {"breaks": not document_links}).use(cjk_friendly)
    markdown.disable(["image", "reference", "code", "replacements", "smartquotes"])
    markdown.use(harmless_tags).use(formulas, is_file=is_file).use(_citations, sources, is_file)
    both = (each for source in sources for each in (source, source.replace(pages=())))
    targets = filter(None, (link_to(source, is_file=is_file) for source in both))
    find_link = document_links or {link: link for link in map(markdown.normalizeLink, targets)}.get
    markdown.validateLink = lambda url: find_link(url) is not None  # type: ignore[method-assign]

    def render_link(_: Any, tokens: Any, at: int, *__: Any) -> str:
        if not (link := find_link(tokens[at].attrs["href"])):
            return "<a>"
        if document_links and not urlsplit(link).scheme:
            return f'<a href="{escape(link)}">'
        return f'<a href="{escape(link)}" {_NEW_TAB}>'

    markdown.add_render_rule("link_open", render_link)
    if document_links:
        markdown.add_render_rule("heading_open", _render_heading)
    markdown.render("a")  # the first use builds its tables of rules, which is not thread-safe
    return markdown


def passage_to_html(text: str) -> str:
    """Render a source's text. A link or an image is only its words; a list keeps its numbers."""
    text = re.sub(r"#(?<=\S #)#{1,5} ", "", text)  # a heading that was joined to the line before
    text = re.sub(r"(?a)\*(?<=\w.)(?=\w)", r"\\*", text)  # 2*3*4 is no emphasis
    paragraphs = [text] if "```" in text or "~~~" in text else text.split("\n\n")
    return "".join(map(_paragraph_to_html, paragraphs))


def _paragraph_to_html(text: str) -> str:
    """Most of what a source says has no Markdown in it, and the parser is slow."""
    if _PLAIN_LINES.fullmatch(text):
        return "<p>" + escapeHtml(text).replace("\n", "<br>\n") + "</p>\n"
    return _PASSAGES.render(text)


def _render_heading(_: Any, tokens: Any, at: int, *__: Any) -> str:
    """Name a section as GitHub does, so that one link works in both places."""
    section = re.sub(r"[^\w -]", "", tokens[at + 1].content.lower()).replace(" ", "-")
    return f'<{tokens[at].tag} id="{section}">'


@lru_cache(maxsize=1024)  # a live answer is drawn again and again, with most paragraphs as before
def _citations_by_position(paragraph: str) -> dict[int, re.Match[str]]:
    return {citation.start(): citation for citation in find_citations(paragraph)}


def _citations(markdown: MarkdownIt, sources: Sequence[Source], is_file: bool) -> None:
    """Link citations. They are found in the raw Markdown, the same way as by the output filter."""
    by_index = {str(source.index): source for source in sources}

    def read_citation(state: StateInline, is_probe: bool) -> bool:
        if is_probe or state.linkLevel or state.src[state.pos] != "[":
            return False
        citation = _citations_by_position(state.src).get(state.pos)
        if not citation or citation["index"] not in by_index:
            return False
        source = by_index[citation["index"]]
        if len(source.pages) > 1:  # each citation opens the page of its own sentence
            sentences = split_sentences(re.sub(r"\[\d+\]", "", state.src[: state.pos]).rstrip())
            page = find_page(source.content, "".join(sentences[-1:]))
            source = source.replace(pages=(page,)) if page in source.pages else source
        link = anchor(source, citation[0], "cite", is_file=is_file)
        state.push("html_inline", "", 0).content = link
        state.pos = citation.end()
        return True

    markdown.inline.ruler.after("link", "citation", read_citation)
