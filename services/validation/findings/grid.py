"""Question by question: the variants side by side, and a run beside an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

from services.common.locales import Phrase, phrase
from services.common.locales.wording import joined
from services.common.text import fold
from services.storage import Database
from services.validation.findings import calibration
from services.validation.findings.analysis import Comparison, Findings, VariantSummary, analyze
from services.validation.findings.calibration import Scores
from services.validation.records import Result

CHANGES = {
    "worse": phrase("Got worse"),
    "maybe_worse": phrase("May be worse"),
    "better": phrase("Got better"),
    "maybe_better": phrase("May be better"),
    "missed": phrase("Missed by all"),
    "same": phrase("No change"),
}


class EarlierRun(NamedTuple):
    """A run's leader against its nearest match in an earlier run, on their common questions."""

    label: Phrase
    numbers: dict[int, int]  # each common question's index: from this run's to the earlier's
    comparison: Comparison


class GridRow(NamedTuple):
    number: int
    question: str
    results: Sequence[Result | None]  # one for each column
    change: str


class Grid(NamedTuple):
    labels: Sequence[Phrase]  # the first column is what the others are measured against
    rows: Sequence[GridRow]  # regressions first


def find_earlier(db: Database, findings: Findings) -> EarlierRun | None:
    """Return the run that the editor chose to compare with. Questions are paired by their text."""
    if findings.run.earlier is None:
        return None
    then, leader = analyze(db, findings.run.earlier), findings.leader
    asked_then = {fold(question.question): n for n, question in enumerate(then.questions)}
    numbers = {
        number: asked_then.pop(text)
        for number, question in enumerate(findings.questions)
        if (text := fold(question.question)) in asked_then
    }

    def likeness(summary: VariantSummary) -> tuple[bool, bool]:
        return summary.variant.mode == leader.variant.mode, summary is then.leader

    match = max(then.summaries, key=likeness)
    renumbered = [
        Scores({n: v.chances[m] for n, m in numbers.items() if m in v.chances}, v.review_variance)
        for v in match.views_beside(leader)
    ]
    difference = calibration.difference(leader.views_beside(match), renumbered)
    label = joined(Phrase.as_is(" · "), then.run.title, match.label)
    return EarlierRun(label, numbers, Comparison(leader, match, difference))


def build_grid(findings: Findings, earlier: EarlierRun | None = None) -> Grid:
    """Measure against the earlier run, or else the first rival, or else the first variant."""
    leader = findings.leader
    rivals = findings.run.setup.rivals(leader.index)
    first = min(leader.index, *rivals) if rivals else 0
    order = sorted(findings.summaries, key=lambda summary: summary.index != first)
    labels = [summary.label for summary in order]
    columns = [{result.number: result for result in summary.results} for summary in order]
    # A miss without search, or of another system, is not a regression.
    measured = {each.index for each in order if each.variant.kind == leader.variant.kind}
    if earlier:
        then = {result.number: result for result in earlier.comparison.second.results}
        columns.insert(0, {n: then[m] for n, m in earlier.numbers.items() if m in then})
        labels.insert(0, earlier.label)
        measured = {leader.index}
    rows = []
    for number, question in enumerate(findings.questions):
        if any(results := [column.get(number) for column in columns]):
            rows.append(GridRow(number, question.question, results, _change(results, measured)))
    return Grid(labels, sorted(rows, key=lambda row: list(CHANGES).index(row.change)))


def _change(results: Sequence[Result | None], measured: set[int]) -> str:
    """A change to or from an unconfirmed miss may be only a change of wording."""
    before, after = results[0], [r for r in results[1:] if r and r.variant in measured]
    misses = [result for result in after if result.correct is False]
    if before and before.correct and misses:
        return "maybe_worse" if all(miss.is_unconfirmed for miss in misses) else "worse"
    if before and before.correct is False and any(result.correct for result in after):
        return "maybe_better" if before.is_unconfirmed else "better"
    return "missed" if {result.correct for result in results if result} == {False} else "same"
