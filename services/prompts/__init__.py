"""Prompts: the defaults in Markdown files, the live ones, and filling in `{{variables}}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from services.common.locales import Phrase
from services.storage import Database

VARIABLE = re.compile(r"\{\{ *(\w+) *\}\}")
# A default opens with a comment that says what it is for: <!-- English | Chinese -->
_DEFAULT_FILE = re.compile(r"<!-- (.+) \| (.+) -->\n([\s\S]+)")


@dataclass(frozen=True)
class Prompt:
    name: str
    purpose: Phrase
    text: str
    version: str = "default"  # or a published version's number, or "draft"

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(VARIABLE.findall(self.text)))

    def fill(self, **values: object) -> str:
        """Substitute in one pass, so that a value is never read as a template."""
        return VARIABLE.sub(lambda match: str(values.get(match[1], match[0])), self.text)


Prompts = Mapping[str, Prompt]


def _read_default(path: Path) -> Prompt:
    purpose, purpose_zh, text = _DEFAULT_FILE.findall(path.read_text(encoding="utf-8"))[0]
    return Prompt(path.stem, Phrase(purpose, purpose_zh), text.strip())


DEFAULTS: Prompts = {
    path.stem: _read_default(path) for path in sorted(Path(__file__).parent.glob("defaults/*.md"))
}


def writer_prompts(name: str, *, has_trusted_sites: bool) -> list[str]:
    """Return the names of the prompts that a writer gets, given the one for its task."""
    if not has_trusted_sites:
        return ["assistant", name]
    invites_memory = name in ("answer_without_search", "nothing_found", "search_unavailable")
    return ["assistant", *([] if invites_memory else [name]), "trusted_sites"]


def live_prompts(db: Database) -> Prompts:
    """Return every prompt as it stands now: its latest version, or else its default."""
    rows = db.query("SELECT name, text, max(version) FROM prompt_versions GROUP BY name")
    return {**DEFAULTS, **{row[0]: published(*row) for row in rows if row[0] in DEFAULTS}}


def published(name: str, text: str | None, version: int) -> Prompt:
    return replace(DEFAULTS[name], text=text or DEFAULTS[name].text, version=str(version))
