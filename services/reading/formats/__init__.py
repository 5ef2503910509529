"""From the bytes of a web page, a PDF, an Office file or a table to its text."""

import re


def raised(text: str, *, is_low: bool = False) -> str:
    """Write a superscript, or a subscript, so that 10⁵ does not read as 105."""
    if re.fullmatch(r"[0-9+−() -]+", text):
        signs = "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎" if is_low else "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾"
        return text.translate(str.maketrans("0123456789+−-()", signs))
    if is_low or re.fullmatch(r"(?i)\W*|st|nd|rd|th|tm|\[.*\]", text):  # 1st, ® and a note's [4]
        return text
    return f"^{text}" if len(text) == 1 else f"^({text})"
