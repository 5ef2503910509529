"""How many characters of sources make about 4,000 tokens."""

import re
from collections.abc import Sequence

BUDGET_TOKENS = 4000
CHARS_A_TOKEN, DENSE_CHARS_A_TOKEN = 4, 1.5
_DENSE = re.compile("[\u2e80-\ud7af\uf900-\ufaff\uff00-\uffef]")  # Chinese, Japanese and Korean
_SAMPLE_CHARS = 8000  # about what one page can give, so that a huge one does not decide alone


def default_budget_chars(texts: Sequence[str]) -> int:
    """Return 16,000 for English texts, 6,000 for Chinese ones, and in proportion for a mix."""
    sample = "".join(text[:: len(text) // _SAMPLE_CHARS + 1] for text in texts)
    if not sample:
        return BUDGET_TOKENS * CHARS_A_TOKEN
    return round(BUDGET_TOKENS * len(sample) / count_tokens(sample))


def count_tokens(text: str) -> float:
    """Return about how many tokens the text is: a measure of length that is fair to each script."""
    dense = len(_DENSE.findall(text))
    return dense / DENSE_CHARS_A_TOKEN + (len(text) - dense) / CHARS_A_TOKEN
