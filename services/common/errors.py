"""The failures that Footnote expects. Their messages are safe to show, in both languages."""

from services.common.locales import Bilingual, phrase


class FootnoteError(Exception):
    """Says what failed and what to do. Never holds a key or a raw upstream body.

    Words that are not in the catalogue, such as those of a user's skill, can bring their Chinese.
    """

    def __init__(self, text: Bilingual | str, text_zh: str = "", *, code: str = "error") -> None:
        if isinstance(text, str):
            self.text, self.text_zh = text, text_zh or text
        else:
            self.text, self.text_zh = text.text, text.text_zh
        self.code = code
        super().__init__(self.text)


class UsageError(FootnoteError):
    """The call, its input or a setting is wrong: exit status 2, HTTP 400."""


class RateLimitError(FootnoteError):
    """A limit was reached. The same call may work after `retry_after_s`."""

    def __init__(
        self, text: Bilingual | str, *, retry_after_s: float = 1, code: str = "rate_limited"
    ) -> None:
        super().__init__(text, code=code)
        self.retry_after_s = retry_after_s


class BusyError(RateLimitError):
    def __init__(self) -> None:
        super().__init__(phrase("The assistant is too busy. Try again shortly."))
