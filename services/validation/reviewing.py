"""What a person who reviews a run is given: scores to check, blind ballots and data files."""

import io
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

from services.checks.citations import check_citations
from services.runtime import Runtime
from services.validation.findings import Findings
from services.validation.records import Result
from services.validation.store import Store


@dataclass(frozen=True)
class Ballot:
    number: int  # of the question
    texts: dict[int, str]  # by variant, in the order to show them


@dataclass(frozen=True)
class Voting:
    voted: int
    left: int
    ballot: Ballot | None


def numbers_with_outcome(results: Sequence[Result], outcome: str) -> list[int]:
    """Return the questions that have an answer with this outcome, or with "" any answer."""
    return sorted({result.number for result in results if outcome in ("", result.outcome)})


def next_vote(store: Store, run_id: int, pair: Sequence[int], voter: str) -> Voting:
    """Draw a question and its sides by chance. A voter gets the same draw until a vote is cast."""
    results, voted = store.results(run_id), store.votes(run_id, pair)
    first, second = ({r.number for r in results if r.variant == variant} for variant in pair)
    waiting = sorted((first & second) - voted.keys())
    if not waiting:
        return Voting(len(voted), 0, None)
    dice = random.Random(f"{voter} {run_id} {len(voted)}")
    number = dice.choice(waiting)
    texts = {
        # Citations would give away which answer searched.
        variant: check_citations(store.answer(run_id, number, variant).answer, ())
        for variant in dice.sample(pair, 2)
    }
    return Voting(len(voted), len(waiting), Ballot(number, texts))


def data_file(
    write: Callable[[Runtime, Findings, IO[bytes]], None], runtime: Runtime, findings: Findings
) -> bytes:
    """Return what one of the report's writers would put in a file."""
    file = io.BytesIO()
    write(runtime, findings, file)
    return file.getvalue()
