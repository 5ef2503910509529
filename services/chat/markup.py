"""Markdown plugins: a few harmless HTML tags, and LaTeX formulas typeset as MathML."""

import re
from functools import lru_cache
from html import escape
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from services.checks.formulas import FORMULA

_TAG = re.compile(
    r"<(?P<slash>/?)(?P<name>br|sub|sup|b|strong|i|em|u|kbd|ul|ol|li) ?/?>", re.IGNORECASE
)
_LISTS = ("ul", "ol")
_FORMULA = re.compile(FORMULA)
_DISPLAY_OPENERS = ("$$", "\\[")
_MAX_LINES = 60
# The converter recurses in compiled code, where a full stack ends the process: at about 540
# levels in a thread of 1 MB. Each command or brace adds one at most, unless a macro is defined.
_MAX_COMMANDS_AND_BRACES = 250
_DEFINES_MACRO = re.compile(
    r"\\(?:[egx]?def|(?:future)?let|[A-Za-z]*(?:ommand|nvironment)|Declare)"
)
_STRIKES_OUT = re.compile(r"\\(?:[bx]?cancel|sout)")  # the stroke would be lost, and the term stay
_ELEMENTS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom"),
    *("mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"),
    *("mmultiscripts", "mprescripts", "mtable", "mtr", "mtd"),
}
# No colour, position or size: a formula cannot hide text or cover the page.
_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "linethickness", "style"),
    *("form", "stretchy", "symmetric", "largeop", "movablelimits", "accent", "accentunder"),
    *("lspace", "rspace", "width", "minsize", "maxsize"),
}
_STYLES = {"text-align", "justify-items", "padding-left", "padding-right"}
_LARGE_OR_NEGATIVE = re.compile(r"\d\d\.|(?<![.\d])\d\d|-\.?\d")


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


def formulas(markdown: MarkdownIt, *, is_file: bool) -> None:
    """Typeset `$…$`, `\\(…\\)`, `$$…$$` and `\\[…\\]`. What is not LaTeX is shown as typed."""

    def read_formula(state: StateInline, is_probe: bool) -> bool:
        if not (formula := _FORMULA.match(state.src, state.pos, state.posMax)):
            return False
        if not is_probe:
            state.push("html_inline", "", 0).content = _formula_html(formula[0], is_file)
        state.pos = formula.end()
        return True

    markdown.inline.ruler.before("escape", "formula", read_formula)
    markdown.block.ruler.before("table", "formula", _read_lines, {"alt": ["paragraph"]})


def _read_lines(state: StateBlock, first: int, end: int, is_probe: bool) -> bool:
    """Keep a formula's lines in one paragraph, though one of them looks like a list or a rule."""
    if not state.src.startswith(_DISPLAY_OPENERS, state.bMarks[first] + state.tShift[first]):
        return False
    lines = state.getLines(first, min(end, first + _MAX_LINES), state.blkIndent, False)
    if not (formula := _FORMULA.match(lines.lstrip())) or "\n" not in formula[0]:
        return False
    if not is_probe:
        state.line = first + formula[0].count("\n") + 1
        state.push("paragraph_open", "p", 1)
        inline = state.push("inline", "", 0)
        inline.content = state.getLines(first, state.line, state.blkIndent, False).strip()
        inline.children = []
        state.push("paragraph_close", "p", -1)
    return True


@lru_cache(maxsize=512)  # a live answer is drawn again and again
def _formula_html(typed: str, is_file: bool) -> str:
    if not (mathml := _to_mathml(typed)):
        return escape(typed)
    if is_file:
        return mathml
    # st.html removes MathML, so it travels in an attribute until pages/assets/formulas.js sets it.
    return f'<span class="formula" data-mathml="{quote(mathml)}">{escape(typed)}</span>'


def _to_mathml(typed: str) -> str | None:
    import nh3
    from math_core import LatexError, LatexToMathML

    if len(re.findall(r"\\[A-Za-z]|\{", typed)) > _MAX_COMMANDS_AND_BRACES:
        return None
    if _DEFINES_MACRO.search(typed) or _STRIKES_OUT.search(typed):
        return None
    is_display = typed.startswith(_DISPLAY_OPENERS)
    latex = typed[2:-2] if is_display or typed.startswith("\\(") else typed[1:-1]
    latex = re.sub(r"(?<!\\)%", r"\\%", latex)  # a model means per cent, never a comment
    converter = LatexToMathML(allow_unreliable_rendering=True)
    try:
        mathml = converter.convert_with_local_state(latex, displaystyle=is_display)
    except LatexError:
        return None
    return nh3.clean(
        mathml,
        tags=_ELEMENTS,
        attributes={"*": _ATTRIBUTES},
        attribute_filter=lambda _tag, _name, value: (
            None if _LARGE_OR_NEGATIVE.search(value) else value
        ),
        filter_style_properties=_STYLES,
    )
