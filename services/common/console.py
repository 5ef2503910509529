"""What the commands and servers print."""

import sys

# Web text must not move the cursor, retitle the window or write to the clipboard.
_CONTROL_CHARACTERS = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10})


def say(text: str, end: str = "\n") -> None:
    print(text.translate(_CONTROL_CHARACTERS), end=end, flush=True)


def warn(text: str) -> None:
    """Write to standard error, since standard output may carry JSON or MCP."""
    print(text.translate(_CONTROL_CHARACTERS), file=sys.stderr, flush=True)
