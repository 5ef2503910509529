"""The text of a PDF as Markdown, with a mark at the top of each page."""

import re
import sys
import unicodedata
from functools import partial

from liteparse import LiteParse

from services.common.text.page_marks import join_pages
from services.reading.formats import raised
from services.reading.problems import ReadError

# With OCR off and a PDF for its input, it downloads nothing and starts no other program.
_parser = partial(
    LiteParse,
    ocr_enabled=False,
    quiet=True,
    max_pages=sys.maxsize,  # it would stop at 1,000 in silence
    output_format="markdown",
    image_mode="off",
    extract_links=False,
    keep_headers_footers=True,
)
_BATCH_PAGES = 50  # held in memory at once
_STAMP_CHARS = 40  # a scan may have a page number, or the scanner's name
# Emphasis, rules, fences, and the hashes of a sentence that was taken for a heading.
_DECORATION = re.compile(r"(?m)\\(.)|\*+|</?u>|^-{5}$|^```\w*$|^#+ (?=.*[.。!！;；]$|.{150})")
# Fonts map some characters to radicals that look the same. NFKC knows only the Kangxi block.
_RADICALS = {c: ord(unicodedata.normalize("NFKC", chr(c))) for c in range(0x2F00, 0x2FD6)}
_RADICALS |= str.maketrans(
    "⺟⺠⻁⻄⻅⻆⻉⻋⻑⻒⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲⻳",
    "母民虎西见角贝车長镸长门青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟",
)


def pdf_text(file: bytes, name: str) -> str:
    body = file[file.index(b"%PDF-") :]  # else it could pass for another format
    pages = {
        page.page_num: _plain(page.markdown)
        for batch in _parser().parse_batches(body, _BATCH_PAGES)
        for page in batch.result.pages
    }
    scans = _count_scans(body, [n for n, text in pages.items() if len(text) < _STAMP_CHARS])
    if not any(pages.values()):
        raise ReadError.because("scanned", name)
    return join_pages(pages, scans)


def _plain(markdown: str) -> str:
    text = _DECORATION.sub(lambda match: match[1] or "", markdown)
    text = re.sub(r"<su([pb])>(.*?)</su\1>", lambda m: raised(m[2], is_low=m[1] == "b"), text)
    return re.sub(r"\n{3,}", "\n\n", text).strip().translate(_RADICALS)


def _count_scans(body: bytes, numbers: list[int]) -> int:
    """Return how many of these pages, which have hardly any text, show a picture."""
    if not numbers:
        return 0
    pages = _parser(target_pages=",".join(map(str, numbers))).is_complex(body)
    return sum(
        page.full_page_image or page.image_coverage > 0.3 or "vector-text" in page.reasons
        for page in pages
    )
