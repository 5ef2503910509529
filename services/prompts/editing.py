"""Editing prompts: drafts, their differences, and all prompts as one YAML file."""

import difflib
import re
from typing import Any, Literal

import yaml

from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.text import decode
from services.prompts import DEFAULTS, Prompt, Prompts
from services.prompts.store import draft

Change = Literal["kept", "removed", "added"]
MAX_FILE_BYTES = 2_000_000


def prompt_for_mode(mode: str) -> str:
    """Return the name of the prompt that shapes this mode's answers most."""
    usual = "answer_without_search" if mode == "off" else "answer"
    return next((name for name in DEFAULTS if name.startswith(mode)), usual)


def draft_base(text: str | None, base: Prompt | None, live: Prompt) -> tuple[Prompt, str]:
    """Return the version that a draft began from, and its text. An unedited one follows `live`."""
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


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Outside double quotes, YAML takes these three characters for line ends.
        needs_quotes = re.search("[\x85\u2028\u2029]", text)
        is_long = "\n" in text or (len(text) > 60 and " " in text)
        style = '"' if needs_quotes else "|" if is_long else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump_yaml(data: Any) -> str:
    """Return YAML for people to read: in the given order, and long texts as plain blocks."""
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10**6)


def export_prompts(prompts: Prompts) -> str:
    entries = []
    for name, prompt in prompts.items():
        entry = re.sub(r"(?m)^\.\.\.\n\Z", "", dump_yaml({name: prompt.text}))  # no end marker
        gap = "" if prompt.text.endswith("\n") else "\n"  # a blank line would join that text
        entries.append(f"# {' | '.join(prompt.purpose)} ({prompt.version})\n{entry}{gap}")
    return "".join(entries)


def read_changes(data: bytes, live: Prompts) -> dict[str, str]:
    """Return the texts of a file that differ from the live ones. One bad prompt refuses it all."""
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(phrase("A file of prompts may have 2 MB at most."))
    source, texts = decode(data), dict[str, str]()
    for key, value in _entries(source):
        line = key.start_mark.line + 1
        if not (isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)):
            raise _bad_line(line)
        rest = source[value.end_mark.index :].partition("\n")[0]
        if value.style is None and "#" in rest:  # YAML would take the rest for a comment
            raise _bad_line(value.end_mark.line + 1)
        name = key.value.strip().lower()
        if name in texts:
            raise UsageError(
                phrase(
                    "The file has the prompt {name} twice. See line {line}.", name=name, line=line
                )
            )
        texts[name] = draft(name, value.value).text
    return {name: text for name, text in texts.items() if text.strip() != live[name].text.strip()}


def _entries(source: str) -> list[tuple[yaml.Node, yaml.Node]]:
    try:
        # Composing builds no objects, and keeps a text such as "no" or "1.10" as it was typed.
        root = yaml.compose(source, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        is_unfinished = isinstance(error, yaml.scanner.ScannerError) and error.context_mark
        mark = error.context_mark if is_unfinished else error.problem_mark
        raise _bad_line(mark.line + 1 if mark else 1) from None
    except (yaml.YAMLError, RecursionError):
        root = None
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(phrase("This is not a file of prompts. Export one to see the form."))
    return root.value


def _bad_line(line: int) -> UsageError:
    return UsageError(
        phrase(
            "Line {line} of the file cannot be read. Write each prompt as “name: |-”, with its "
            "text below, indented by two spaces.",
            line=line,
        )
    )
