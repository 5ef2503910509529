"""Who is at the browser, and what they may open."""

import contextlib
import hashlib
import hmac
import secrets
from typing import Literal

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from services.errors import RateLimitError, UsageError
from services.locales import phrase
from services.settings import Settings
from services.storage import Database, StorageError

COOKIE = "footnote_visitor"
Role = Literal["stranger", "visitor", "editor"]
_WRONG_PASSWORDS = parse("10/minute")
_attempts = MovingWindowRateLimiter(MemoryStorage())


def new_token() -> str:
    return secrets.token_urlsafe(32)


class Visitor:
    """The holder of a cookie. Only its hash is stored, so the database grants nothing either."""

    def __init__(self, token: str, settings: Settings, db: Database) -> None:
        self._token, self._settings, self._db = token, settings, db
        self.id = hashlib.sha256(token.encode()).hexdigest()[:32]
        self.language: str | None = None
        self._proof: str | None = None
        with contextlib.suppress(StorageError):
            for row in db.query("SELECT * FROM visitors WHERE id = ?", (self.id,)):
                self.language, self._proof = row["language"], row["sign_in"]

    @property
    def role(self) -> Role:
        password, admin_password = self._settings.password, self._settings.admin_password
        if not (password or admin_password):
            return "editor"
        if admin_password and self._proof == self._prove(admin_password):
            return "editor"
        return "visitor" if not password or self._proof == self._prove(password) else "stranger"

    @property
    def is_signed_in(self) -> bool:
        return self._is_right(self._proof or "")

    @property
    def can_gain_access(self) -> bool:
        """False for a visitor while no editor's password exists: there is nothing to type."""
        return self.role != "visitor" or bool(self._settings.admin_password)

    def may_open(self, *, is_for_editors: bool) -> bool:
        return self.role == "editor" if is_for_editors else self.role != "stranger"

    def language_for(self, browser_locale: str | None) -> str:
        """Return the language that the visitor chose, or else the browser's."""
        return self.language or ("zh" if str(browser_locale).startswith("zh") else "en")

    def sign_in(self, password: str, address: str) -> None:
        """Remember a right password, until it is changed in the settings."""
        if not _attempts.test(_WRONG_PASSWORDS, address):
            raise RateLimitError(phrase("Too many wrong passwords. Wait a minute."))
        proof = self._prove(password.strip())
        if not self._is_right(proof):
            _attempts.hit(_WRONG_PASSWORDS, address)
            raise UsageError(phrase("That is not the password."))
        self._save("sign_in", proof)

    def sign_out(self) -> None:
        self._save("sign_in", None)

    def choose_language(self, language: str) -> None:
        self._save("language", language)

    def _is_right(self, proof: str) -> bool:
        known = (self._settings.password, self._settings.admin_password)
        return any(right and hmac.compare_digest(proof, self._prove(right)) for right in known)

    def _prove(self, password: str) -> str:
        return hmac.new(self._token.encode(), password.encode(), "sha256").hexdigest()

    def _save(self, column: Literal["sign_in", "language"], value: str | None) -> None:
        self._db.query(
            f"INSERT INTO visitors (id, {column}) VALUES (?, ?) "
            f"ON CONFLICT (id) DO UPDATE SET {column} = excluded.{column}",
            (self.id, value),
        )
