"""Question by question: the variants side by side, and a run beside an earlier one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from services.locales import Phrase, joined, phrase
from services.storage import Database
from services.text import fold
from services.validation.findings import Comparison, Findings, Standing, calibration, find
from services.validation.findings.calibration import Scores
from services.validation.records import Question, Result

Change = Literal["worse", "better", "missed", "same"]
CHANGES: dict[Change, Phrase] = {
    "worse": phrase("Got worse"),
    "better": phrase("Got better"),
    "missed": phrase("Missed by all"),
    "same": phrase("No change"),
}


@dataclass(frozen=True)
class EarlierRun:
    """A run's leader against its nearest match in an earlier run, on their common questions."""

    findings: Findings
    numbers: dict[int, int]  # of each common question: now, and then
    comparison: Comparison  # its second variant is one of the earlier run's

    @property
    def standing(self) -> Standing:
        return self.findings.standings[self.comparison.second]

    @property
    def label(self) -> Phrase:
        return joined(Phrase.as_is(" · "), self.findings.run.title, self.standing.variant.label)


@dataclass(frozen=True)
class GridRow:
    number: int
    question: Question
    results: Sequence[Result | None]  # one for each column
    change: Change


@dataclass(frozen=True)
class Grid:
    labels: Sequence[Phrase]  # the first column is what the others are measured against
    rows: Sequence[GridRow]  # regressions first


def find_earlier(db: Database, findings: Findings) -> EarlierRun | None:
    """Return the run that the editor chose to compare with. Questions are paired by their text."""
    if findings.run.earlier is None:
        return None
    then, leader = find(db, findings.run.earlier), findings.standings[findings.leader]
    asked_then = {fold(question.question): n for n, question in enumerate(then.questions)}
    numbers = {
        number: asked_then.pop(text)
        for number, question in enumerate(findings.questions)
        if (text := fold(question.question)) in asked_then
    }

    def likeness(index: int) -> tuple[bool, bool]:
        return then.standings[index].variant.mode == leader.variant.mode, index == then.leader

    match = max(range(len(then.standings)), key=likeness)
    renumbered = [
        Scores(
            {n: view.chances[m] for n, m in numbers.items() if m in view.chances},
            view.review_variance,
        )
        for view in then.standings[match].views
    ]
    # Positions in two runs may be equal, so this run's side is marked by one that no run has.
    return EarlierRun(
        then, numbers, Comparison(-1, match, calibration.difference(leader.views, renumbered))
    )


def build_grid(findings: Findings, earlier: EarlierRun | None = None) -> Grid:
    """Measure against the earlier run, or else the first rival, or else the first variant."""
    rivals = findings.run.setup.rivals(findings.leader)
    first = min(findings.leader, *rivals) if rivals else 0
    order = sorted(range(len(findings.standings)), key=lambda index: index != first)
    labels = [findings.standings[index].variant.label for index in order]
    columns = [{r.number: r for r in findings.standings[index].results} for index in order]
    # That the model alone misses what search gets right is no regression.
    modes = [findings.standings[index].variant.mode for index in order]
    is_measured = [mode != "off" or set(modes) == {"off"} for mode in modes]
    if earlier:
        then = {result.number: result for result in earlier.standing.results}
        columns.insert(0, {n: then[m] for n, m in earlier.numbers.items() if m in then})
        labels.insert(0, earlier.label)
        is_measured = [False, *(index == findings.leader for index in order)]
    rows = []
    for number, question in enumerate(findings.questions):
        results = [column.get(number) for column in columns]
        measured = [r for r, counts in zip(results[1:], is_measured[1:], strict=True) if counts]
        if any(results):
            rows.append(GridRow(number, question, results, _change(results, measured)))
    return Grid(labels, sorted(rows, key=lambda row: list(CHANGES).index(row.change)))


def _change(results: Sequence[Result | None], measured: Sequence[Result | None]) -> Change:
    before = results[0] and results[0].correct
    after = {result.correct for result in measured if result}
    if before is True and False in after:
        return "worse"
    if before is False and True in after:
        return "better"
    return "missed" if {result.correct for result in results if result} == {False} else "same"
