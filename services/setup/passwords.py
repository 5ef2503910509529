"""The rules for passwords: long enough, and made of characters that people can type."""

from collections.abc import Iterable, Iterator

from services.common.locales import Phrase, phrase
from services.settings import Settings, env_name

LEAST_PASSWORD_CHARS = 8
FIELDS = ("password", "admin_password")


def find_short_password(settings: Settings) -> Phrase | None:
    """Say why the pages are served to this computer only, although a password is set."""
    found = (describe_short_password(env_name(name), getattr(settings, name)) for name in FIELDS)
    return next(filter(None, found), None)


def find_bad_passwords(settings: Settings, fields: Iterable[str] = FIELDS) -> Iterator[Phrase]:
    untypable = phrase(  # a pasted password may hold a no-break space, which looks like a plain one
        "{name} holds a special space or an invisible character, so people could not type it. "
        "Type it afresh."
    )
    for field in fields:
        name, password = env_name(field), getattr(settings, field)
        if not password.isprintable():
            yield untypable.fill(name=name)
        elif problem := describe_short_password(name, password):
            yield problem


def describe_short_password(name: str | Phrase, password: str) -> Phrase | None:
    if not 0 < len(password) < LEAST_PASSWORD_CHARS:
        return None
    words = phrase("{name} needs {count} characters or more before other computers may come in.")
    return words.fill(name=name, count=LEAST_PASSWORD_CHARS)
