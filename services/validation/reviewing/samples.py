"""What a reviewer is given: the blind sample, blind ballots and scores to check."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass

from services.checks.citations import check_citations
from services.validation.findings.weighing import Findings
from services.validation.records import Question, Result, Run
from services.validation.store import Place, Store


@dataclass(frozen=True)
class SampleItem:
    """One answer of the sample. Only `place` tells its variant, and nobody is shown that."""

    id: str  # of this answer in this run, so that a sheet can be sorted, split and sent around
    place: Place
    question: Question
    blind_score: bool | None


@dataclass(frozen=True)
class Ballot:
    number: int  # of the question
    texts: dict[int, str]  # by variant, in the order to show them


def sample_items(findings: Findings, *, everyone: bool = False) -> list[SampleItem]:
    """Return the deciding variants' sample, mixed so that neither variant nor score shows.

    `everyone` adds the samples of variants that decided earlier.
    """
    deciding = findings.deciding
    drawn = [r for r in findings.results if r.is_sampled and (everyone or r.variant in deciding)]
    drawn.sort(key=lambda result: _digest(result.number, result.variant))
    return [
        SampleItem(
            id=_item_id(findings.run, result),
            place=(result.number, result.variant),
            question=findings.questions[result.number],
            blind_score=result.blind_score,
        )
        for result in drawn
    ]


def next_item(findings: Findings, reviewer: str, skipped: Sequence[str] = ()) -> SampleItem | None:
    """Return an answer that waits for a score. Each reviewer has an order of their own."""
    left = {(result.number, result.variant) for result in findings.left_to_review}
    waiting = [item for item in sample_items(findings) if item.place in left]
    turns = {item_id: turn for turn, item_id in enumerate(skipped, 1)}
    return min(waiting, key=lambda i: (turns.get(i.id, 0), _digest(reviewer, i.id)), default=None)


def blind_text(store: Store, run_id: int, place: Place) -> str:
    """Return an answer without its citations, which would give away that it searched."""
    return check_citations(store.answer(run_id, *place).answer, ())


def numbers_with_outcome(results: Sequence[Result], outcome: str, keeping: int | None) -> list[int]:
    """Return the questions that have an answer with this outcome, or with "" any answer."""
    return sorted({r.number for r in results if outcome in ("", r.outcome) or r.number == keeping})


def waiting_for_votes(store: Store, run_id: int, pair: Sequence[int]) -> list[int]:
    """Return the questions without a vote that both variants answered. A failure is no rival."""
    answered = [result for result in store.results(run_id) if not result.failure]
    first, second = ({r.number for r in answered if r.variant == variant} for variant in pair)
    return sorted((first & second) - store.votes(run_id, pair).keys())


def next_ballot(store: Store, run_id: int, pair: Sequence[int], voter: str) -> Ballot | None:
    """Draw a question and its sides by chance."""
    if not (waiting := waiting_for_votes(store, run_id, pair)):
        return None
    dice = random.Random(f"{voter} {run_id} {len(waiting)}")
    number = dice.choice(waiting)
    return Ballot(number, {v: blind_text(store, run_id, (number, v)) for v in dice.sample(pair, 2)})


def _item_id(run: Run, result: Result) -> str:
    # It opens with a letter, or a spreadsheet could take it for a number.
    return f"r{run.id}-{_digest(run.created_at.isoformat(), result.number, result.variant)[:10]}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
