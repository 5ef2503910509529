"""How well the article of a page is read, beside trafilatura's own settings.

    python -m benchmarks.pages DATA_DIR

DATA_DIR/pages holds ID.html.gz and gold.json.gz, from scrapinghub/article-extraction-benchmark.
Precision and recall are over runs of four words, and averaged over the pages.
"""

import argparse
import contextlib
import gzip
import json
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import trafilatura

from services.reading.problems import ReadError
from services.reading.reader import Reader
from services.settings import Settings
from tests.fakes.server import Response, Server

TRAFILATURA_SETTINGS: dict[str, dict] = {
    "default": {},
    "fast": {"fast": True},
    "precision": {"favor_precision": True},
    "recall": {"favor_recall": True},
    "no tables": {"include_tables": False},
    "precision, no tables": {"favor_precision": True, "include_tables": False},
}


def shingles(text: str) -> Counter[tuple[str, ...]]:
    found = re.findall(r"\w+", text)
    return Counter(zip(found, found[1:], found[2:], found[3:], strict=False))


def report(name: str, read: Callable[[bytes], str | None], pages: list[tuple[bytes, str]]) -> None:
    precisions, recalls, times_ms = [], [], []
    for html, gold in pages:
        started, text = time.perf_counter(), None
        with contextlib.suppress(ReadError):
            text = read(html)
        times_ms.append((time.perf_counter() - started) * 1000)
        got, wanted = shingles(text or ""), shingles(gold)
        precisions += [(got & wanted).total() / got.total()] if got else []
        recalls.append((got & wanted).total() / wanted.total())
    means = [statistics.mean(precisions), statistics.mean(recalls)]
    scores = " | ".join(f"{score:.3f}" for score in (statistics.harmonic_mean(means), *means))
    print(f"| {name} | {scores} | {statistics.median(times_ms):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    folder = parser.parse_args().data_dir / "pages"
    gold = json.loads(gzip.decompress((folder / "gold.json.gz").read_bytes()))
    pages = [
        (gzip.decompress((folder / f"{name}.html.gz").read_bytes()), page["articleBody"])
        for name, page in gold.items()
    ]
    print(f"| {len(pages)} pages | F1 | precision | recall | median ms |\n|---|---|---|---|---|")
    for name, options in TRAFILATURA_SETTINGS.items():
        extract = partial(trafilatura.extract, include_comments=False, **options)
        report(f"trafilatura, {name}", extract, pages)
    settings = Settings.model_validate({"allow_hosts": "127.0.0.1"})
    reader = Reader(settings)
    with Server() as site:
        reader.warm_up()

        def read(html: bytes) -> str:
            site.routes["/"] = Response(html, headers={"Content-Type": "text/html; charset=utf-8"})
            return reader.read(site.url).text

        report("Footnote, over loopback HTTP", read, pages)


if __name__ == "__main__":
    main()
