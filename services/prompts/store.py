"""Published versions of prompts, which are only ever added, and each editor's own drafts."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from services.common.errors import UsageError
from services.common.locales import phrase
from services.prompts import DEFAULTS, Prompt, Prompts, live_prompts, published
from services.records import Record, now
from services.storage import Database

MAX_PROMPT_CHARS = 20_000
# Tells the defaults of one release from those of another: both are the version "default".
DEFAULTS_CHECKSUM = zlib.crc32("".join(prompt.text for prompt in DEFAULTS.values()).encode())


class Version(Record):
    version: str
    note: str
    created_at: datetime
    is_default: bool


class Draft(Record):
    """An editor's unpublished work on a prompt. It need not be a valid prompt yet."""

    base: str  # the version that it began from
    text: str
    note: str = ""


class PromptStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def live(self) -> Prompts:
        return live_prompts(self._db)

    def versions(self, name: str) -> list[Version]:
        """Return the published versions of a prompt, newest first."""
        rows = self._db.query(
            "SELECT CAST(version AS TEXT) AS version, note, created_at, text IS NULL AS is_default "
            "FROM prompt_versions WHERE name = ? ORDER BY prompt_versions.version DESC",
            (name,),
        )
        return [Version(**row) for row in rows]

    def get(self, name: str, version: str | int) -> Prompt:
        """Return one version of a prompt: a number, or "default"."""
        if name in DEFAULTS:
            if version == "default":
                return DEFAULTS[name]
            sql = "SELECT name, text, version FROM prompt_versions WHERE name = ? AND version = ?"
            for row in self._db.query(sql, (name, version)):
                return published(*row)
        raise UsageError(
            phrase("The prompt {name} has no version {version}.", name=name, version=version)
        )

    def publish(self, texts: Mapping[str, str], note: str, seen: Prompts) -> None:
        """Make these texts live, all of them or none. A restore or a reset is a publication too.

        `seen` holds the prompts that the editor started from. If one of them is no longer live,
        the error has the code "conflict".
        """
        drafts = [draft(name, text) for name, text in texts.items()]
        with self._db.transaction() as connection:
            for prompt in drafts:
                name = prompt.name
                sql = "SELECT max(version) FROM prompt_versions WHERE name = ?"
                latest = connection.execute(sql, (name,)).fetchone()[0] or 0
                if seen[name].version != str(latest or "default"):
                    raise UsageError(
                        phrase(
                            "Someone else published version {latest} of {name} meanwhile, so "
                            "nothing was saved. Look at their change, then publish again.",
                            latest=latest,
                            name=name,
                        ),
                        code="conflict",
                    )
                text = None if prompt.text == DEFAULTS[name].text else prompt.text
                connection.execute(
                    "INSERT INTO prompt_versions VALUES (?, ?, ?, ?, ?)",
                    (name, latest + 1, text, note.strip(), now().isoformat()),
                )

    def saved_draft(self, editor: str, name: str) -> Draft | None:
        sql = "SELECT base, text, note FROM prompt_drafts WHERE editor = ? AND name = ?"
        return next((Draft(**row) for row in self._db.query(sql, (editor, name))), None)

    def save_draft(self, editor: str, name: str, saved: Draft) -> None:
        sql = "REPLACE INTO prompt_drafts VALUES (?, ?, ?, ?, ?)"
        self._db.query(sql, (editor, name, saved.base, saved.text, saved.note))


def draft(name: str, text: str) -> Prompt:
    """Return an unpublished edit of a prompt. It needs the default's variables, but for `name`."""
    if name not in DEFAULTS:
        raise UsageError(phrase("There is no prompt called {name}.", name=name))
    default = DEFAULTS[name]
    prompt = replace(default, text=text.replace("\r\n", "\n"), version="draft")
    if not text.strip() or len(text) > MAX_PROMPT_CHARS:
        raise UsageError(
            phrase(
                "The prompt {name} must have between 1 and {max_prompt_chars:,} characters.",
                name=name,
                max_prompt_chars=MAX_PROMPT_CHARS,
            )
        )
    if unknown := _listed(set(prompt.variables) - set(default.variables)):
        known = _listed(set(default.variables))
        raise UsageError(
            phrase(
                "The prompt {name} has no variable {unknown}. Its variables: {known}.",
                name=name,
                unknown=unknown,
                known=known or phrase("none"),
            )
        )
    if missing := _listed(set(default.variables) - {*prompt.variables, "name"}):
        raise UsageError(
            phrase("The prompt {name} must contain {missing}.", name=name, missing=missing)
        )
    return prompt


def _listed(variables: set[str]) -> str:
    return ", ".join("{{" + variable + "}}" for variable in sorted(variables))
