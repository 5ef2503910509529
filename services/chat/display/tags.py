"""A Markdown plugin that lets a few tags through. Any other tag is shown as typed."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_TAG = re.compile(
    r"<(?P<slash>/?)(?P<name>br|sub|sup|b|strong|i|em|u|kbd|ul|ol|li) ?/?>", re.IGNORECASE
)
_LISTS = ("ul", "ol")


def harmless_tags(markdown: MarkdownIt) -> None:
    """A tag counts only without attributes, and only if its paragraph or cell also closes it."""
    markdown.inline.ruler.before("html_inline", "harmless_tag", _read_tag)
    markdown.core.ruler.after("inline", "pair_tags", _pair_tags)


def _read_tag(state: StateInline, is_probe: bool) -> bool:
    if not (tag := _TAG.match(state.src, state.pos, state.posMax)):
        return False
    if not is_probe:
        token = state.push("text_special", tag["name"].lower(), 0)
        token.content, token.info = tag[0], "closer" if tag["slash"] else "opener"
    state.pos = tag.end()
    return True


def _pair_tags(state: StateCore) -> None:
    for block in state.tokens:
        opened: list[list[Token]] = []  # each open tag, then the items and line ends of a list
        for token in block.children or ():
            innermost = opened[-1][0].tag if opened else ""
            if token.type == "softbreak" or token.tag == "li":
                if innermost in _LISTS:
                    opened[-1].append(token)  # an item needs no closer, but it needs its list
            elif token.tag == "br":
                _let_through(token)
            elif token.info == "opener":
                opened.append([token])
            elif token.info == "closer" and token.tag == innermost:
                for part in [*opened.pop(), token]:
                    _let_through(part)


def _let_through(token: Token) -> None:
    if token.type == "softbreak":
        token.content = " "
    elif token.info == "closer" and token.tag != "br":
        token.content = f"</{token.tag}>"
    else:
        token.content = f"<{token.tag}>"
    token.type = "html_inline"
