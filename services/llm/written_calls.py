"""Tool calls that a model wrote into its reply as text."""

import re

from services.common.errors import FootnoteError
from services.common.locales import phrase

_TOOL = r"(?:web_search|read_page|query_database)\b"
# Each family of models has its own markup for a call, so a call is known by its kind of tag.
_CALL_TAGS = (
    r"[|｜][^<>\s]{0,30}(?:tool|call|func|python)[^<>\s]{0,30}",  # such as <|python_tag|>
    r"[\w:]{0,20}(?:tool|function)_(?:calls?|use)|function(?==)",
    _TOOL,
    rf"[\w:]{{1,30}}(?=(?: \w+=|>\s*\{{\s*\"name\":\s*)\"{_TOOL})",  # any that names our tool
)
CALL_OPENER = rf"<(?P<tag>{'|'.join(_CALL_TAGS)})[>= ]|\[TOOL_CALLS\]|\A\{{\s*\"name\":\s*\"{_TOOL}"
# Arguments follow, or nothing has yet. "The <tool_call> tag is…" only speaks of the markup.
_ARGUMENTS = r"(?=\s*[\w.]*\s*(?:[{\[(<>=\"]|```|`{0,2}\Z))"
_CODE = r"(?P<fence>```|~~~)[\s\S]*?(?:(?P=fence)|\Z)|`[^`\n]+`"
_CODE_OR_CALL = re.compile(
    rf"{_CODE}|(?<!`)(?P<call>(?:{CALL_OPENER}){_ARGUMENTS}[\s\S]*?(?:</(?P=tag)>|\Z))"
)
_BARE_OPENER = re.compile(r"[^>\]]+[>\]]\s*\w*\s*")  # the answer may only be naming the tag
_PREAMBLE_CHARS = 200


def without_calls(text: str, *, is_last: bool) -> str:
    """Drop the calls outside code, and a short, uncited "Let me search" before the first.

    Raises FootnoteError if a call was all that the whole reply held.
    """
    first = next((match for match in _CODE_OR_CALL.finditer(text) if match["call"]), None)
    if first and not _BARE_OPENER.fullmatch(first[0]):
        preamble = text[: first.start()]
        if len(preamble) < _PREAMBLE_CHARS and not re.search(r"\d[\]】]", preamble):
            text = text[len(preamble) :]
    text = _CODE_OR_CALL.sub(lambda match: "" if match["call"] else match[0], text).lstrip()
    if is_last and not text:
        words = phrase(
            "The model wrote a tool call as text, and no answer. Turn on tool calling at the "
            "endpoint, or choose another FOOTNOTE_MODEL."
        )
        raise FootnoteError(words, code="no_tool_calling")
    return text
