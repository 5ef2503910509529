"""How quickly a folder of documents is searched, beside another checkout of Footnote.

    python -m benchmarks.folder DATA_DIR [--documents 1000] [--against CHECKOUT]

The documents are the page texts in DATA_DIR's web-qa files, repeated if there are too few, and the
queries are their questions. Each checkout runs in a process of its own, twice: the second run is
the restart. Times are those of `Retrieval.search`, with the folder as the only provider.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.context import load

SETS = ("web-qa-en", "web-qa-en-later", "web-qa-zh")
# It uses only what every version has. As the caller "cli", a search waits for the whole folder.
_SEARCHER = """
import json, sys, time
from tests.fakes.retrieval import Service

service, searches = Service(), []
for query in json.load(sys.stdin):
    started = time.perf_counter()
    record = service.ask(query, "key:a" if searches else "cli")
    seconds = time.perf_counter() - started
    assert record.origin == "primary" and not record.notices, record.notices
    searches.append({"seconds": seconds, "urls": [source.url for source in record.results]})
json.dump(searches, sys.stdout)
"""


def build_folder(data: Path, folder: Path, count: int) -> list[str]:
    """Write the documents, and return the questions that they were found for."""
    sets = [load(data / f"{name}.jsonl.gz") for name in SETS]
    questions = [question for turn in zip(*sets, strict=False) for question in turn]
    pages = [(q["question"], result) for q in questions for result in q["results"]]
    asked = []
    for number, (question, page) in zip(range(count), cycle(pages)):
        path = folder / f"{number // 100}" / f"{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {page['title']}\n\n{page['text']}", "utf-8", "replace")
        asked.append(question)
    return list(dict.fromkeys(asked))


def run(checkout: Path, folder: Path, work: Path, queries: list[str]) -> list[dict[str, Any]]:
    work.mkdir(exist_ok=True)
    settings = {"PROVIDERS": "folder", "FOLDER": str(folder), "DATA_DIR": str(work)}
    env = os.environ | {f"FOOTNOTE_{name}": value for name, value in settings.items()}
    output = subprocess.check_output(
        [sys.executable, "-c", _SEARCHER],
        input=json.dumps(queries).encode(),
        cwd=work,
        env=env | {"PYTHONPATH": str(checkout.absolute())},
    )
    return json.loads(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, default=1000)
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--against", type=Path)
    args = parser.parse_args()
    checkouts = {"this": Path(__file__).parent.parent, "other": args.against}
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        queries = build_folder(args.data, root / "folder", args.documents)[: args.queries + 1]
        megabytes = sum(file.stat().st_size for file in root.rglob("*.md")) / 1e6
        print(f"{args.documents:,} documents, {megabytes:.1f} MB, {len(queries) - 1} queries")
        print("| checkout | first ever | first after a restart | median | slowest | data folder |")
        print("|---|---|---|---|---|---|")
        found = []
        for name, checkout in checkouts.items():
            if not checkout:
                continue
            [first] = run(checkout, root / "folder", root / name, queries[:1])
            restarted, *later = run(checkout, root / "folder", root / name, queries)
            times = [search["seconds"] for search in later]
            figures = (first["seconds"], restarted["seconds"], statistics.median(times), max(times))
            stored_mb = sum(file.stat().st_size for file in (root / name).rglob("*")) / 1e6
            cells = [name, *(f"{seconds:.3f} s" for seconds in figures), f"{stored_mb:.0f} MB"]
            print(f"| {' | '.join(cells)} |")
            found.append([search["urls"] for search in later])
        print(f"Queries with results: {sum(map(bool, found[0]))}")
        if args.against:
            same = sum(ours == theirs for ours, theirs in zip(*found, strict=True))
            print(f"Queries with the same results in the same order: {same}")


if __name__ == "__main__":
    main()
