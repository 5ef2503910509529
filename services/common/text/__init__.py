"""Text handling that every layer needs: decoding, folding, words and sentences."""

import re
import unicodedata
from contextlib import suppress
from itertools import pairwise

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
# The lines that `page_marks` puts into the text of a PDF.
PAGE_MARK = re.compile(r"(?m)^--- Page (\d{1,6}) ---$")
SCANS_MARK = re.compile(r"--- (\d{1,6}) of (\d{1,6}) pages are pictures, and were not read ---")

_ENCODINGS = ["utf_8", "utf_16", "gb2312", "gb18030", "cp1252"]
_NO_VOWEL = "[b-df-hj-np-tv-xz]"
# It opens with one class of characters, which lets the engine skip quickly to each candidate.
_SENTENCE_END = re.compile(
    r"[.!?。！？\n](?:(?<=\n)(?!(?<=[a-z,]\n)[a-z])\s*|(?<=[。！？])[”’」）]*(?:\[\d+\])*\s*"
    # A full stop after an initial or a title ("J. Doe", "U.S. Army", "Dr. Doe") ends nothing.
    # A capitalised word with no vowel is one too: "Sgt.", "Ltd.".
    rf"|(?<!\n)(?<!\b[A-Zv].)(?<!\b(?:[A-Z]{_NO_VOWEL}|No|vs).)"
    rf"(?<!\b(?:[A-Z]{_NO_VOWEL}{{2}}|Sen|Rep|Gov|Gen|Inc|Col|Rev|Hon|Maj|Adm|Fig|Mme).)"
    r"(?<!\b(?:Prof|Capt|Pres|Supt|Insp|Corp|Dept).)(?<!\bAssoc.)"
    r"[\"'”’)]*(?:\[\d+\])*\s+(?![a-z\d\[])"
    r"|(?<=\].)\s+|(?<!\n)(?: ?\[\d+\])+\s+)"
)


def decode(data: bytes) -> str:
    """Return the text of a file as English and Chinese systems save it, or "" for binary data."""
    # A file may have only a sign or two beyond ASCII, which is too little for the library to go by.
    # Common Chinese has its high bytes in pairs. So a lone one is the ° of 20°C, not half of 癈.
    legacy = "gb2312" if re.search(rb"[\x80-\xff]{2}", data) else "cp1252"
    for encoding in () if b"\0" in data else ("utf-8-sig", legacy):
        with suppress(UnicodeError):
            return data.decode(encoding)
    import charset_normalizer

    best = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    return str(best or "")


def well_formed(text: str) -> str:
    """Return text that can be stored and sent. JSON and arguments can hold half a character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def fold(text: str) -> str:
    """Return the text without its differences of case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_chinese(text: str) -> bool:
    """Tell whether the text has Chinese characters and no Japanese kana."""
    return bool(re.search("[\u4e00-\u9fff]", text)) and not re.search("[\u3040-\u30ff]", text)


def estimate_tokens(text: str) -> int:
    """Err on the high side: a token for three English characters, or for one Chinese one."""
    return len(text.encode(errors="replace")) // 3 + 1


def split_sentences(text: str) -> list[str]:
    """Split after sentences, their citations and unwrapped lines. The parts join up again."""
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(ends) if start < end]
