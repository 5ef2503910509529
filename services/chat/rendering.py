"""An answer as safe HTML, and as a Markdown or HTML file."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from typing import Any
from urllib.parse import quote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from mdit_py_cjk_friendly import cjk_friendly

from services.chat.tags import harmless_tags
from services.chat.typesetting import formulas
from services.checks.citations import find_citations, outside_code
from services.checks.links import break_images, disarm_links
from services.locales import in_language, phrase
from services.records import Answer, Source

_NEW_TAB = 'target="_blank" rel="noopener noreferrer"'
_DOCUMENT_STYLE = (
    "body{font:16px/1.6 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem}"
    "td,th{border:1px solid #ccc;padding:.3rem .6rem}table{border-collapse:collapse}"
    ".cite{font-size:.8em;text-decoration:none}"
    "math[display=block]{margin:.7rem 0;padding:.2rem 0;overflow:auto hidden}"
    "td ul,td ol{margin:0;padding-left:1.2rem}"
)


def site_of(source: Source) -> str:
    if source.url.startswith("folder:"):
        return source.url.removeprefix("folder:")
    if source.url.startswith("database:"):
        return urlsplit(source.url).path
    return (urlsplit(source.url).hostname or "").removeprefix("www.")


def link_to(source: Source) -> str | None:
    """Return where a click leads. A browser cannot open a local document, so the app shows it."""
    if source.url.startswith("folder:"):
        return _document_link(site_of(source))
    return source.url if source.url.lower().startswith(("http://", "https://")) else None


def _document_link(name: str) -> str:
    return f"document?path={quote(name)}"


def anchor(source: Source, text: str, css_class: str) -> str:
    """Return the text as a link to a source, where that has an address."""
    href = f'href="{escape(link)}" {_NEW_TAB}' if (link := link_to(source)) else ""
    return f'<a class="{css_class}" {href} title="{escape(source.title)}">{escape(text)}</a>'


def to_html(
    text: str,
    sources: Sequence[Source] = (),
    *,
    breaks: bool = True,
    documents: Iterable[str] = (),
    is_file: bool = False,
) -> str:
    """Render Markdown with formulas, a few harmless tags and no image.

    It links only to sources and documents. `is_file` is for HTML that the app will not show.
    """
    markdown = MarkdownIt("js-default", {"breaks": breaks}).use(cjk_friendly)
    markdown.disable(["image", "reference", "code", "replacements", "smartquotes"])
    markdown.use(harmless_tags).use(formulas, is_file=is_file).use(_citations, sources)
    links = [markdown.normalizeLink(link) for source in sources if (link := link_to(source))]
    allowed = {link: link for link in links} | {quote(n): _document_link(n) for n in documents}
    markdown.validateLink = allowed.__contains__  # type: ignore[assignment]

    def render_link(_: Any, tokens: Any, at: int, *__: Any) -> str:
        return f'<a href="{escape(allowed[tokens[at].attrs["href"]])}" {_NEW_TAB}>'

    markdown.add_render_rule("link_open", render_link)
    return markdown.render(text)


def _citations(markdown: MarkdownIt, sources: Sequence[Source]) -> None:
    """Link citations. They are found in the Markdown itself, as the filter found them."""
    by_index = {str(source.index): source for source in sources}

    @cache
    def by_position(text: str) -> dict[int, re.Match[str]]:
        return {citation.start(): citation for citation in find_citations(text)}

    def read_citation(state: StateInline, is_probe: bool) -> bool:
        if is_probe or state.linkLevel or state.src[state.pos] != "[":
            return False
        citation = by_position(state.src).get(state.pos)
        if not citation or citation["index"] not in by_index:
            return False
        link = anchor(by_index[citation["index"]], citation[0], "cite")
        state.push("html_inline", "", 0).content = link
        state.pos = citation.end()
        return True

    markdown.inline.ruler.after("link", "citation", read_citation)


def to_markdown(answer: Answer, language: str = "en") -> str:
    """Return the answer with its notices and sources, safe to open in any Markdown viewer."""
    parts = [f"# {_one_line(answer.question)}", _without_tags(answer.answer)]
    parts += [f"*{_one_line(in_language(n, language))}*" for n in answer.notices]
    if answer.sources:
        rows = [
            f"- [{source.index}] {_one_line(source.title)} "
            f"<{quote(source.url, safe='%/:?#[]@!$&()*+,;=')}> {source.date or ''}".rstrip()
            for source in answer.sources
        ]
        parts += ["## " + in_language(phrase("Sources"), language), "\n".join(rows)]
    markdown = "\n\n".join(filter(None, parts)) + "\n"
    return break_images(markdown) if "<img" in MarkdownIt().render(markdown).lower() else markdown


def to_html_file(answer: Answer, language: str = "en") -> str:
    body = to_html(to_markdown(answer, language), answer.sources, is_file=True)
    return (
        f'<!doctype html><html lang="{language}"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(answer.question[:80])}</title><style>{_DOCUMENT_STYLE}</style>{body}</html>"
    )


def _one_line(text: str) -> str:
    return _without_tags(disarm_links(" ".join(text.split()), ()))


def _without_tags(text: str) -> str:
    """Put in code spans the tags that a viewer might act on. `List<String>` is left as it is."""
    active = r"<(?:[A-Za-z][\w-]*[\s/][^<>`]*=[^<>`]*|/?(?i:script|style)\b[^<>`]*)>"
    return outside_code(text, lambda prose: re.sub(active, r"`\g<0>`", prose))
