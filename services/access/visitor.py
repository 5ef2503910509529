"""Who is at the browser, and what they may open."""

import hashlib
import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from sqlite3 import Connection
from typing import Literal

from services.access import profiles
from services.common.errors import FootnoteError, RateLimitError, UsageError
from services.common.locales import phrase, sentences
from services.common.locales.wording import describe_age
from services.common.state import State
from services.settings import Settings
from services.storage import Database, StorageError

COOKIE = "footnote_visitor"
LEAST_CODE_CHARS = 6
Role = Literal["stranger", "visitor", "editor"]
_TIMEOUT_S = 2
# Sign-ins that a faulty database could not store: the proof and a temporary id, by browser.
_unstored: dict[str, tuple[str, str]] = {}
# How many wrong guesses, in how many seconds. A guesser can drop their cookie, so an address has a
# limit too. It is wide, since a whole office, or everyone behind a proxy, has one address.
_GUESS_LIMITS = {"browser": (10, 300), "address": (100, 600)}
_wrong_guesses = State()


def new_token() -> str:
    return secrets.token_urlsafe(32)


class Visitor:
    """The holder of a cookie. Only its hash is stored, so a copy of the database signs nobody in.

    `id` is the person's, and owns what they store. It changes when they sign out.
    """

    def __init__(self, token: str, settings: Settings, db: Database) -> None:
        self._token, self.settings, self._db = token, settings, db
        self._browser = hashlib.sha256(token.encode()).hexdigest()[:32]
        self._look_up()

    @property
    def role(self) -> Role:
        password, admin_password = self.settings.password, self.settings.admin_password
        if not (password or admin_password) or self._proves(self._proof, admin_password):
            return "editor"
        return "visitor" if not password or self.is_signed_in else "stranger"

    @property
    def is_signed_in(self) -> bool:
        return self._is_right(self._proof)

    @property
    def can_gain_access(self) -> bool:
        """False for a visitor while no editor's password exists: there is nothing to type."""
        return self.role != "visitor" or bool(self.settings.admin_password)

    @property
    def can_unlock(self) -> bool:
        """Tell whether someone has left conversations in this browser under a personal code."""
        return self.role != "stranger" and bool(self._locks() - {profiles.EDITORS_LOCK})

    def may_open(self, *, is_for_editors: bool) -> bool:
        return self.role == "editor" if is_for_editors else self.role != "stranger"

    def language_for(self, browser_locale: str | None) -> str:
        """Return the language that the visitor chose, or else the browser's."""
        return self.language or ("zh" if str(browser_locale).startswith("zh") else "en")

    def sign_in(self, password: str, address: str) -> None:
        """Remember a right password, until it is changed in the settings."""
        # An editor's own browser skips the address's limit, so no guesser can lock them out.
        counted_address = None if profiles.EDITORS_LOCK in self._locks() else address
        proof = self._prove(password.strip())
        if not self._guess(self._is_right(proof), counted_address):
            raise UsageError(phrase("That is not the password."))
        if self.role == "visitor" and not self._proves(proof, self.settings.admin_password):
            raise UsageError(phrase("That is the visitors' password. Editors have their own."))
        self.remember_password(password.strip())
        self._look_up()

    def accept_invitation(self, key: str) -> None:
        """Let a stranger in as a visitor, until it is revoked. A key is too long to guess."""
        if self.role != "stranger":
            return
        proof = self._prove(key)
        if not any(self._proves(proof, each) for each in self.settings.invitations.values()):
            raise UsageError(
                phrase("This invitation has been revoked, or is not whole. Ask for a new one.")
            )
        self.remember_password(key)
        self._look_up()

    def remember_password(self, password: str) -> None:
        """Store a proof of this password. It grants access while that password is in force."""
        proof = self._prove(password)
        try:
            self._save("sign_in", proof)
            _unstored.pop(self._browser, None)
        except StorageError as error:
            if error.is_passing:
                raise
            _unstored[self._browser] = proof, secrets.token_hex(16)

    def sign_out(self, code: str | None = None) -> None:
        """Lock this person's profile with their code, or else with the editor's password."""
        if code is not None and len(code.strip()) < LEAST_CODE_CHARS:
            words = phrase("Choose a code of {count} characters or more.", count=LEAST_CODE_CHARS)
            raise UsageError(words)
        lock = profiles.EDITORS_LOCK if self.role == "editor" else None
        if code:
            lock = self._prove(code.strip())
        try:
            with self._changing() as db:
                # A second click or tab must not lock the profile of the next person.
                sql = "UPDATE visitors SET sign_in = NULL WHERE id = ? AND coalesce(person, id) = ?"
                if db.execute(sql, (self._browser, self.id)).rowcount:
                    profiles.lock_profile(db, self._browser, lock)
        except StorageError as error:
            if not _unstored.pop(self._browser, None):
                words = sentences(phrase("You are still signed in."), error)
                raise FootnoteError(words, code=error.code) from None
        self._look_up()

    def unlock(self, code: str) -> None:
        lock = self._prove(code.strip())
        if not self._guess(lock in self._locks(), address=None):  # it works only with this cookie
            raise UsageError(phrase("Nothing in this browser is locked with that code."))
        with self._changing() as db:
            profiles.unlock(db, self._browser, lock)
        self._look_up()

    def choose_language(self, language: str) -> None:
        with suppress(StorageError):  # the choice holds for the tab all the same
            self._save("language", language)

    def _guess(self, is_right: bool, address: str | None) -> bool:
        """Count a wrong guess. After too many, raise even for a right one."""
        guessers = {"browser": self._browser, "address": address}
        limits = [
            (f"{kind}:{name}", *_GUESS_LIMITS[kind]) for kind, name in guessers.items() if name
        ]
        if wait_s := max(_wrong_guesses.wait_s(*limit) for limit in limits):
            words = phrase("Too many wrong tries. Try again in about {wait}.")
            raise RateLimitError(words.fill(wait=describe_age(wait_s)), retry_after_s=wait_s)
        if not is_right:
            for limit in limits:
                _wrong_guesses.book(*limit)
        return is_right

    def _look_up(self) -> None:
        self.language: str | None = None
        self._proof, temporary_id = _unstored.get(self._browser, ("", f"{self._browser}-unknown"))
        try:
            if self._proof:  # the database may have been mended since
                self._save("sign_in", self._proof)
                _unstored.pop(self._browser, None)
            was_editor = self._read()
            if self.role == "editor" and not was_editor:
                with suppress(StorageError):  # the next look tries again
                    self._follow_role(timeout_s=0)
            elif was_editor and self.role != "editor" and self.settings.admin_password:
                self._follow_role(_TIMEOUT_S)
        except StorageError:
            self.id = temporary_id  # show no stored conversation: its owner is unknown

    def _read(self) -> bool:
        """Read the browser's row, and tell whether an editor was the last to use it."""
        self.id = self._browser
        for row in self._db.query("SELECT * FROM visitors WHERE id = ?", (self._browser,)):
            self.id, self.language = row["person"] or self._browser, row["language"]
            self._proof = row["sign_in"] or ""
            return bool(row["is_editor"])
        return False

    def _follow_role(self, timeout_s: float) -> None:
        with self._changing(timeout_s) as db:
            profiles.follow_role(db, self._browser, is_editor=self.role == "editor")
        self._read()

    def _locks(self) -> set[str]:
        with suppress(StorageError):
            rows = self._db.query("SELECT lock FROM lockers WHERE browser = ?", (self._browser,))
            return {row["lock"] for row in rows}
        return set()

    def _is_right(self, proof: str) -> bool:
        settings = self.settings
        known = (settings.password, settings.admin_password, *settings.invitations.values())
        return any(self._proves(proof, password) for password in known)

    def _proves(self, proof: str, password: str) -> bool:
        return bool(password) and hmac.compare_digest(proof, self._prove(password))

    def _prove(self, password: str) -> str:
        return hmac.new(self._token.encode(), password.encode(), "sha256").hexdigest()

    def _save(self, column: Literal["sign_in", "language"], value: str) -> None:
        with self._changing() as db:
            db.execute(f"UPDATE visitors SET {column} = ? WHERE id = ?", (value, self._browser))

    @contextmanager
    def _changing(self, timeout_s: float = _TIMEOUT_S) -> Iterator[Connection]:
        with self._db.transaction(timeout_s) as db:
            db.execute("INSERT OR IGNORE INTO visitors (id) VALUES (?)", (self._browser,))
            yield db
