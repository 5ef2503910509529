"""Measures passage choice and the number flag on crowd-labelled claims from WiCE.

    python -m benchmarks.claims claims.jsonl.gz

A line has id, claim, evidence (sentences), label, supporting (indexes) and supporting_sets. The
first line and every second one after it were used for tuning; the others were held out.
"""

import argparse
import gzip
import json
import random
import re
import statistics
from pathlib import Path

from services.checks.evidence import EVIDENCE_CHARS, find_evidence
from services.records import Answer, Source


def squeeze(text):
    return " ".join(text.split())


def evidence_for(claim, row):
    """Return the passage and the flags, with the claim as one cited table row."""
    source = Source(index=1, title="", url="", content="\n".join(row["evidence"]))
    answer = Answer(question="", mode="fast", answer=f"| {squeeze(claim)} [1]", sources=(source,))
    return find_evidence(answer)[0]


def falsify(row):
    """Return the claim with one digit of one number changed, or None if it has no number."""
    chance = random.Random(row["id"])
    if not (numbers := list(re.finditer(r"\d+", row["claim"]))):
        return None
    place = chance.choice(numbers).end() - 1
    digit = (int(row["claim"][place]) + chance.randint(1, 9)) % 10
    return f"{row['claim'][:place]}{digit}{row['claim'][place + 1 :]}"


def share(outcomes):
    outcomes = [bool(outcome) for outcome in outcomes]
    return f"{statistics.mean(outcomes):.1%} ({sum(outcomes)}/{len(outcomes)})"


def holds_support(passage, row):
    return any(squeeze(row["evidence"][i]) in squeeze(passage) for i in row["supporting"])


def holds_whole_set(passage, row):
    return any(
        all(squeeze(row["evidence"][i]) in squeeze(passage) for i in indexes)
        for indexes in filter(None, row["supporting_sets"])
    )


def measure(rows):
    found = {row["id"]: evidence_for(row["claim"], row) for row in rows}
    supported, partly, unsupported = (
        [row for row in rows if row["label"] == label]
        for label in ("supported", "partially_supported", "not_supported")
    )
    lengths = [len(found[row["id"]].passage) for row in supported]
    numbered = [row for row in supported if falsify(row)]
    unflagged = [row for row in numbered if not found[row["id"]].missing]

    def hits(group):
        return share(holds_support(found[row["id"]].passage, row) for row in group)

    def flags(group):
        return share(found[row["id"]].missing for row in group)

    return {
        "supporting sentence shown, supported claims": hits(supported),
        "  the same for the page's opening": share(
            holds_support("\n".join(row["evidence"])[:EVIDENCE_CHARS], row) for row in supported
        ),
        "  a whole set of supporting sentences shown": share(
            holds_whole_set(found[row["id"]].passage, row) for row in supported
        ),
        "supporting sentence shown, partly supported": hits(partly),
        "passage characters, mean / longest": f"{statistics.mean(lengths):.0f} / {max(lengths)}",
        "false flags, supported claims": flags(supported),
        "  of those that hold a digit": flags(numbered),
        "flags, partly supported": flags(partly),
        "flags, not supported": flags(unsupported),
        "one changed digit is flagged": share(
            evidence_for(falsify(row), row).missing for row in unflagged
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claims", type=Path)
    with gzip.open(parser.parse_args().claims, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    columns = {"tuning": measure(rows[::2]), "held out": measure(rows[1::2]), "all": measure(rows)}
    print(" " * 46, *(f"{name:>18}" for name in columns))
    for line in columns["all"]:
        print(f"{line:46}", *(f"{column[line]:>18}" for column in columns.values()))


if __name__ == "__main__":
    main()
