"""What an editor of prompts needs: where to begin, and what changed."""

import difflib
import re
from typing import Literal

from services.prompts import DEFAULTS, Prompt

Change = Literal["kept", "removed", "added"]


def prompt_for_mode(mode: str) -> str:
    """Return the name of the prompt that shapes this mode's answers most."""
    usual = "answer_without_search" if mode == "off" else "answer"
    return next((name for name in DEFAULTS if name.startswith(mode)), usual)


def draft_base(text: str | None, base: Prompt | None, live: Prompt) -> tuple[Prompt, str]:
    """Return the version that a draft rests on, and its text. Untouched, it follows `live`."""
    if base is None or text is None or text in (base.text, live.text):
        return live, live.text
    return base, text


def changed_words(old: str, new: str) -> list[tuple[Change, str]]:
    """Return both texts as one row of pieces, each kept, removed or added."""
    before, after = (re.findall(r"\w+ *|\W *", text) for text in (old, new))
    pieces: list[tuple[Change, str]] = []
    for change, i, j, k, m in difflib.SequenceMatcher(None, before, after).get_opcodes():
        gone, come = "".join(before[i:j]), "".join(after[k:m])
        pieces += [("kept", come)] if change == "equal" else [("removed", gone), ("added", come)]
    return [(change, text) for change, text in pieces if text]
