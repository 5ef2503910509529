"""Lists and lengths of time, in both languages."""

from services.common.locales import Bilingual, Phrase, phrase


def joined(separator: Phrase, *parts: Bilingual | str) -> Phrase:
    phrases = [Phrase.as_is(part) if isinstance(part, str) else part for part in parts]
    return Phrase(
        separator.text.join(part.text for part in phrases),
        separator.text_zh.join(part.text_zh for part in phrases),
    )


def listed(*parts: Bilingual | str) -> Phrase:
    return joined(phrase(", "), *parts)


def describe_age(seconds: float) -> Phrase:
    """Return a length of time in its largest whole unit."""
    seconds = max(seconds, 0)
    if days := int(seconds // 86400):
        return phrase("{count} days", count=days) if days > 1 else phrase("1 day")
    if hours := int(seconds // 3600):
        return phrase("{count} hours", count=hours) if hours > 1 else phrase("1 hour")
    if minutes := int(seconds // 60):
        return phrase("{count} minutes", count=minutes) if minutes > 1 else phrase("1 minute")
    return phrase("{count} seconds", count=int(seconds)) if seconds >= 2 else phrase("1 second")
