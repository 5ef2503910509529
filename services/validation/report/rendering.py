"""Writes the report: a first page that stands alone, then the details and the method."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jinja2

from services.answering.modes import MODES
from services.checks.citations import check_citations
from services.common.locales import in_language, phrase
from services.common.text import fold, is_chinese
from services.common.text.words import words
from services.operations.figures import measure_pilot
from services.records import now
from services.retrieval.providers import provider_name
from services.runtime import Runtime
from services.settings import Settings
from services.setup.branding import brand_of
from services.validation import records
from services.validation.findings import calibration, conclusions
from services.validation.findings.analysis import LOWER_IS_BETTER, Findings
from services.validation.findings.grid import CHANGES, build_grid, find_earlier
from services.validation.findings.statistics import MIN_EVIDENCE, Statistic
from services.validation.matching import holds_answer
from services.validation.records import Question, Result
from services.validation.running.runner import ANSWERS_AT_ONCE
from services.validation.store import Store

_CATEGORIES, _EXCERPT_CHARS = 10, 160
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(
    template: str, findings: Findings, settings: Settings, language: str, **values: object
) -> str:
    """Return a page about a run, as one HTML file that needs no script and no network."""
    say = partial(in_language, language=language)
    settings = findings.run.setup.at_its_rate(settings)
    return _TEMPLATES.get_template(template).render(
        **{name: getattr(records, name) for name in ("CRITERIA", "KINDS", "OUTCOMES", "DECLINE")},
        t=lambda english, **blanks: say(phrase(english, **blanks)),
        say=say,
        show=lambda name, value: say(conclusions.format_figure(name, value, settings)),
        language=language,
        settings=settings,
        findings=findings,
        run=findings.run,
        setup=findings.run.setup,
        **values,
    )


def render_report(runtime: Runtime, findings: Findings, language: str) -> str:
    run, store = findings.run, Store(runtime.db)
    earlier = find_earlier(runtime.db, findings)
    return render_page(
        "report.html",
        findings,
        runtime.settings,
        language,
        CHANGES=CHANGES,
        LOWER_IS_BETTER=LOWER_IS_BETTER,
        brand=brand_of(runtime.settings),
        words=conclusions,
        earlier=earlier,
        votes=store.votes(run.id),
        days={day: use for day, use in measure_pilot(runtime).days.items() if use.askers},
        grid=build_grid(findings, earlier),
        categories=_by_category(findings, other=in_language(phrase("Other"), language)),
        win=pick_example(findings, is_win=True),
        failure=pick_example(findings, is_win=False),
        excerpt=lambda result: excerpt(
            store.answer(run.id, *result.place).answer,
            findings.questions[result.number],
            result.reason,
        ),
        causes=Counter(result.failure for result in findings.results if result.failure),
        scorers=Counter(result.scored_by for result in findings.results),
        repeats=len(findings.questions) - len({fold(q.question) for q in findings.questions}),
        provider_name=provider_name,
        modes=MODES,
        min_evidence=MIN_EVIDENCE,
        sample_size=calibration.SAMPLE_SIZE,
        answers_at_once=ANSWERS_AT_ONCE,
        written_at=now().astimezone(),
    )


def excerpt(answer: str, question: Question, reason: str) -> str:
    """Return the part of an answer that its score rests on, as one line of plain text."""
    text = re.sub(r"(?m)^[#> ]+|\*\*|^[|: -]+$|^\| ?| ?\|$", "", check_citations(answer, ()))
    text = " ".join(text.replace(" | ", " · ").split())
    size = _EXCERPT_CHARS // (2 if is_chinese(text) else 1)
    telling = set(words(f"{question.expected} {reason}")) - set(words(question.question))
    # A sentence's start is the best place to begin. A long sentence is entered at a word.
    sentences = {end.end() for end in re.finditer(r"^|[.!?] |[。！？]", text)}
    steps = range(size // 3, len(text), size // 3)
    starts = {*sentences, *(text.find(" ", step, step + 15) + 1 or step for step in steps)}

    def rate(start: int) -> tuple[int, ...]:
        part = text[start : start + size * 3 // 4]  # the rest shows how the sentence goes on
        holds = holds_answer(part, question.expected)
        shared = 0 if holds else len(telling.intersection(words(part)))
        return holds, shared, not start, start in sentences, start

    start = max(starts, key=rate) if len(text) > size else 0
    return "…" * bool(start) + text[start : start + size] + "…" * (start + size < len(text))


def pick_example(findings: Findings, *, is_win: bool) -> Sequence[Result]:
    """Return the clearest win or failure of the report's subject, and another's opposite result."""
    others = [s for s in (*findings.deciding, *findings.summaries) if s is not findings.subject]
    opposed = {
        result.number: result
        for result in (others[0].results if others else ())
        if result.correct is (not is_win) and not result.failure
    }

    def weight(result: Result) -> tuple[bool, ...]:
        other = opposed.get(result.number)
        return (
            not result.failure,
            not result.is_unconfirmed,
            not (result.is_declined or findings.questions[result.number].may_decline),
            bool(other and not other.is_unconfirmed),
            bool(other),
            result.scored_by == "person",
            bool(result.has_citation),
        )

    own = [r for r in findings.subject.results if r.correct is is_win]
    if not (best := max(own, key=weight, default=None)):
        return []
    return [best, opposed[best.number]] if best.number in opposed else [best]


def _by_category(findings: Findings, other: str) -> dict[str, list[Statistic]]:
    """Return the deciding variants' shares of right answers. No sample could correct these."""
    sizes = Counter(question.category for question in findings.questions if question.category)
    groups: dict[str, list[Result]] = {name: [] for name, _ in sizes.most_common(_CATEGORIES)}
    for result in findings.results:
        name = findings.questions[result.number].category
        groups.setdefault(name if name in groups else other, []).append(result)

    def share(results: list[Result], variant: int) -> Statistic:
        own = [result for result in results if result.variant == variant]
        return calibration.share(calibration.views_of(own, corrected=False))

    return {
        name: [share(results, summary.index) for summary in findings.deciding]
        for name, results in groups.items()
        if results and len(groups) > 1
    }
