"""Writes a run's findings for people and for programs: HTML, xlsx and JSON Lines."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import jinja2
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font

from services.answering.modes import MODES
from services.locales import Bilingual, in_language, phrase
from services.records import now
from services.retrieval import provider_label
from services.runtime import Runtime
from services.spending.money import format_cost
from services.text import fold
from services.validation import records
from services.validation.feedback import daily_use
from services.validation.findings import RECOMMENDATIONS, Findings, Standing, measure
from services.validation.records import Result
from services.validation.running import ANSWERS_AT_ONCE
from services.validation.statistics import MIN_EVIDENCE, count_to_settle
from services.validation.store import Store

_EXAMPLES, _CATEGORIES = 4, 10
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(runtime: Runtime, findings: Findings, language: str, monthly_volume: int) -> str:
    """Return the report as one HTML file that needs no script and no network."""
    run, results, store = findings.run, findings.results, Store(runtime.db)

    def say(words: Bilingual) -> str:
        return in_language(words, language)

    def t(english: str) -> str:
        return say(phrase(english))

    def show(name: str, value: float | None) -> str:
        if name == "cost_usd":
            cost = t("unknown") if value is None else format_cost(value, runtime.settings)
            return re.sub(r"(?<=\.\d\d)00$", "", cost)
        if value is None or math.isinf(value):
            return "–"
        if name.endswith("_s"):
            return f"{value:.{2 if value < 1 else 1}f}\xa0{t('s')}"
        return f"{value:.1%}".replace(".0%", "%")

    wins, failures = _pick_examples(findings)
    return _TEMPLATES.get_template("report.html").render(
        **{name: getattr(records, name) for name in ("CRITERIA", "OUTCOMES", "SCORERS", "STATES")},
        t=t,
        say=say,
        show=show,
        language=language,
        findings=findings,
        run=run,
        setup=run.setup,
        recommendation=say(RECOMMENDATIONS[findings.reason]),
        labels=[say(variant.label) for variant in run.setup.variants],
        categories=_by_category(findings, other=t("Other")),
        wins=wins,
        failures=failures,
        answer_of=lambda result: store.answer(run.id, result.number, result.variant),
        causes=Counter(say(result.failure) for result in results if result.failure).most_common(3),
        scorers=Counter(result.scored_by for result in results),
        repeats=len(findings.questions) - len({fold(q.question) for q in findings.questions}),
        days=daily_use(runtime.db),
        monthly_volume=monthly_volume,
        settings=runtime.settings,
        provider_label=provider_label,
        count_to_settle=count_to_settle,
        modes=MODES,
        min_evidence=MIN_EVIDENCE,
        answers_at_once=ANSWERS_AT_ONCE,
        written_at=now().astimezone(),
    )


def _by_category(findings: Findings, other: str) -> dict[str, list[Standing]]:
    sizes = Counter(question.category for question in findings.questions if question.category)
    groups: dict[str, list[Result]] = {name: [] for name, _ in sizes.most_common(_CATEGORIES)}
    for result in findings.results:
        name = findings.questions[result.number].category
        groups.setdefault(name if name in groups else other, []).append(result)
    setup = findings.run.setup
    return {
        name: [
            measure(variant, [r for r in results if r.variant == index], (), setup.criteria)
            for index, variant in enumerate(setup.variants)
        ]
        for name, results in groups.items()
        if results and len(groups) > 1
    }


def _pick_examples(findings: Findings) -> tuple[list[list[Result]], list[list[Result]]]:
    """Return the leader's largest wins and failures, each with the answer that differs most."""
    rivals = defaultdict(list)
    for result in findings.results:
        if result.variant != findings.leader:
            rivals[result.number].append(result)

    def opposed(result: Result) -> list[Result]:
        return [r for r in rivals[result.number] if r.correct == (not result.correct)]

    own = findings.standings[findings.leader].results
    own = sorted(own, key=lambda r: (-len(opposed(r)), bool(r.failure), not r.has_citation))
    wins = [r for r in own if r.correct]
    failures = [r for r in own if r.outcome not in ("right", "unscored")]
    return (
        [[result, *opposed(result)[:1]] for result in wins[:_EXAMPLES]],
        [[result, *opposed(result)[:1]] for result in failures[:_EXAMPLES]],
    )


def write_jsonl(runtime: Runtime, findings: Findings, file: IO[bytes]) -> None:
    for row in _rows(runtime, findings):
        line = json.dumps(row, ensure_ascii=False)
        # Some readers take these three for line ends.
        line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
        file.write(f"{line}\n".encode())


def write_xlsx(runtime: Runtime, findings: Findings, file: IO[bytes]) -> None:
    book = Workbook(write_only=True)
    answers = (
        {
            **{name: row[name] for name in ("question", "expected", "category", "variant", "mode")},
            **{name: row[name] for name in ("answer", "correct", "outcome", "scored_by", "reason")},
            **{"failure": row["failure"], "has_citation": row["has_citation"]},
            **row["timings"],
            **row["usage"],
            "sources": "\n".join(f"[{s['index']}] {s['url']}" for s in row["sources"]),
        }
        for row in _rows(runtime, findings)
    )
    figures = (
        {"variant": standing.variant.name, "figure": name}
        | vars(figure if figure.count else type(figure)(low=math.inf))
        | {key: getattr(standing.checks.get(name), key, None) for key in ("target", "status")}
        for standing in findings.standings
        for name, figure in standing.figures.items()
    )
    _fill_sheet(book.create_sheet("results"), answers)
    _fill_sheet(book.create_sheet("summary"), figures)
    book.save(file)


def _fill_sheet(sheet: Any, rows: Iterable[dict[str, Any]]) -> None:
    def cell(value: Any, font: Font | None = None) -> Any:
        if not isinstance(value, str):
            return None if value == math.inf else value
        text = WriteOnlyCell(
            sheet, re.sub("[\ufffe\uffff]", "", ILLEGAL_CHARACTERS_RE.sub("", value))
        )
        text.data_type = "s"  # or =... would become a formula
        if font:
            text.font = font
        return text

    for number, row in enumerate(rows):
        if not number:
            sheet.freeze_panes = "A2"
            for letter, name in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", row, strict=False):
                is_long = name in ("question", "answer", "sources")
                sheet.column_dimensions[letter].width = 60 if is_long else 15
            sheet.append([cell(name, Font(bold=True)) for name in row])
        sheet.append([cell(value) for value in row.values()])


def _rows(runtime: Runtime, findings: Findings) -> Iterator[dict[str, Any]]:
    """Yield each answer record with its score, reading one at a time."""
    run, store = findings.run, Store(runtime.db)
    for result in findings.results:
        yield {
            **findings.questions[result.number].model_dump(),
            "number": result.number + 1,
            "variant": run.setup.variants[result.variant].name,
            "outcome": result.outcome,
            **result.model_dump(include={"correct", "scored_by", "reason", "has_citation"}),
            "failure": result.failure and result.failure[0],
            **store.answer(run.id, result.number, result.variant).model_dump(mode="json"),
        }
