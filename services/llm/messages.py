"""What goes to a model, and the JSON that may come back."""

import json
import re
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]


def build_messages(system: str, user: str, history: Sequence[Message] = ()) -> list[Message]:
    """Return the messages of a call. Only our own prompts go in `system`."""
    return [{"role": "system", "content": system}, *history, {"role": "user", "content": user}]


def find_json(text: str) -> dict[str, Any]:
    """Return the JSON object in a reply, whatever stands around it, or {} if there is none."""
    if not (opening := re.search(r'\{\s*"', text)):
        return {}
    try:
        found = json.JSONDecoder().raw_decode(text, opening.start())[0]
        # An escape can stand for half a character, which could be neither stored nor sent.
        return json.loads(json.dumps(found, ensure_ascii=False).encode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return {}
