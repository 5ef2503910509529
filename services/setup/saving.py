"""Writes settings to `.env`."""

import os
import shutil
from collections.abc import Mapping

import dotenv

from services.common import env_file
from services.common.errors import UsageError
from services.common.locales import phrase
from services.common.text import decode
from services.settings import env_name, load_settings
from services.setup.oddities import find_doubtful_encoding
from services.setup.passwords import FIELDS, find_bad_passwords


def save_settings(changes: Mapping[str, str]) -> None:
    """Write variables to `.env`, unless that would break the settings. "" clears one."""
    with env_file.changing():
        check_changeable(changes)
        changed = [field for field in FIELDS if env_name(field) in changes]
        bad_passwords = find_bad_passwords(load_settings(changes), changed)
        if problem := next(bad_passwords, None) or find_doubtful_encoding():
            raise UsageError(problem, code="settings")
        _write_variables(changes)


def check_changeable(changes: Mapping[str, str]) -> None:
    """Raise UsageError if the environment gives one of these variables another value."""
    for name, value in changes.items():
        if os.getenv(name, "").strip() not in ("", value.strip()):
            words = phrase(
                "{name} is set in the environment, which wins over .env. Change it there."
            )
            raise UsageError(words.fill(name=name))


def _write_variables(changes: Mapping[str, str]) -> None:
    """Change these variables and keep the rest of the file, which becomes UTF-8.

    It is replaced in one step, or a reader could pair a new address with the old key.
    """
    path = env_file.ENV_FILE.resolve()
    draft = path.with_name(f"{path.name}.new")
    try:
        draft.touch(mode=0o600)
        draft.write_bytes(decode(env_file.read_bytes()).encode("utf-8"))
        for name, value in changes.items():
            dotenv.set_key(draft, name, value.strip(), encoding="utf-8")
        with draft.open("ab") as written:
            os.fsync(written.fileno())  # or a power cut could leave the file empty
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
