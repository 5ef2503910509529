"""An answer as a Markdown or HTML file, with its evidence. They name no setting."""

import re
from html import escape
from urllib.parse import quote

from markdown_it import MarkdownIt

from services.answering.labels import cited_pages, describe_uncited, made_on, site_of, source_kind
from services.chat.display import describe_evidence, plainly
from services.chat.rendering import link_to, to_html
from services.checks.citations import outside_code
from services.checks.links import break_images, disarm_links
from services.checks.masking import mask_personal_data
from services.common.locales import in_language, phrase
from services.records import Answer, Source
from services.setup.branding import Brand

_NAME_CHARS = 50
_STYLE = (
    "body{font:16px/1.6 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem}"
    "td,th{border:1px solid #ccc;padding:.3rem .6rem}table{border-collapse:collapse}"
    "a{overflow-wrap:anywhere}.cite{font-size:.8em;text-decoration:none}"
    "blockquote{margin:.4rem 0;padding-left:.9rem;border-left:3px solid #ccc;color:#555}"
    "math[display=block]{margin:.7rem 0;padding:.2rem 0;overflow:auto hidden}"
    "td ul,td ol{margin:0;padding-left:1.2rem}"
)
UNCHECKED = phrase(
    "The closest passage for each cited sentence, found by matching words. Nothing here has been "
    "checked yet."
)


def file_name(answer: Answer, suffix: str, brand: Brand) -> str:
    words = "-".join(re.findall(r"[^\W_]+", answer.question))
    if len(words) > _NAME_CHARS:
        words = words[: _NAME_CHARS + 1].rsplit("-", 1)[0]
    parts = [*re.findall(r"[^\W_]+", brand.name), made_on(answer), words]
    return f"{'-'.join(filter(None, parts))}.{suffix}"


def to_markdown(answer: Answer, language: str = "en", brand: Brand | None = None) -> str:
    """Return the answer with its notices, sources and evidence, safe in any Markdown viewer."""
    links = {source.url for source in answer.sources if link_to(source, is_file=True)}
    text = answer.answer
    if len(links) < len(answer.sources):  # the text may link to a document that only the app has
        text = disarm_links(text, links)
    parts = [f"# {_one_line(answer.question)}", _without_tags(text)]
    notices = dict.fromkeys(in_language(plainly(notice), language) for notice in answer.notices)
    parts += [f"*{_one_line(notice)}*" for notice in notices]
    if rows := [_source_row(source, language) for source in answer.sources if source.cited]:
        parts += ["## " + in_language(phrase("Sources"), language), "\n".join(rows)]
    if uncited := describe_uncited(answer):
        parts.append(f"*{in_language(uncited, language)}*")
    parts += _evidence(answer, language)
    if brand:
        parts += ["---", _one_line(f"{brand.name} · {made_on(answer)}")]
    markdown = "\n\n".join(filter(None, parts)) + "\n"
    return break_images(markdown) if "<img" in MarkdownIt().render(markdown).lower() else markdown


def to_html_file(answer: Answer, language: str = "en", brand: Brand | None = None) -> str:
    body = to_html(to_markdown(answer, language), answer.sources, is_file=True)
    if brand:
        logo = f'<img src="{brand.header}" alt="{escape(brand.name)}">'
        tagline = f"<p>{escape(brand.tagline)}</p>" * bool(brand.tagline)
        body = f"<style>a{{color:{brand.color}}}</style><header>{logo}{tagline}</header>{body}"
    return (
        f'<!doctype html><html lang="{language}"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(answer.question[:80])}</title><style>{_STYLE}</style>{body}</html>"
    )


def _source_row(source: Source, language: str) -> str:
    if link := link_to(source, is_file=True):
        place = f"<{quote(link, safe='%/:?#[]@!$&()*+,;=')}>"
    else:
        place = _one_line(site_of(source)) if site_of(source) != source.title else ""
    title = _one_line(mask_personal_data(source.title))
    facts = [title, in_language(source_kind(source), language), place, source.date]
    facts.insert(1, in_language(cited_pages(source), language))
    return f"- [{source.index}] " + " · ".join(filter(None, facts))


def _evidence(answer: Answer, language: str) -> list[str]:
    parts = []
    for sentence, labels, passage in describe_evidence(answer):
        marks = (f"**{_one_line(in_language(label.words, language))}**" for label in labels)
        parts.append(" ".join([_one_line(sentence), *marks]))
        parts.append(f"> {_one_line(mask_personal_data(passage))}")
    if not parts:
        return []
    caution = "" if answer.verdicts else f"*{in_language(UNCHECKED, language)}*"
    return ["## " + in_language(phrase("Evidence"), language), caution, *parts]


def _one_line(text: str) -> str:
    return _without_tags(disarm_links(" ".join(text.split()), ()))


def _without_tags(text: str) -> str:
    """Put in code spans the tags that a viewer might act on. `List<String>` is left as it is."""
    active = r"<(?:[A-Za-z][\w-]*[\s/][^<>`]*=[^<>`]*|/?(?i:script|style)\b[^<>`]*)>"
    return outside_code(text, lambda prose: re.sub(active, r"`\g<0>`", prose))
