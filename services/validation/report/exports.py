"""A run's findings for programs and spreadsheets: summary.json, results.jsonl and results.xlsx."""

import json
import re
from collections.abc import Iterator
from typing import Any

from services.common.workbooks import Sheet, write_workbook
from services.records import Timings, Usage
from services.validation.findings.analysis import Comparison, Findings
from services.validation.findings.conclusions import explain_gaps, headline
from services.validation.findings.statistics import Statistic
from services.validation.records import OUTSIDE, SHARES
from services.validation.store import Store

_SHEET_COLUMNS = (
    *("question", "expected", "category", "variant", "mode", "answer", "correct", "outcome"),
    *("scored_by", "reason", "failure", "has_citation", *Timings.model_fields, *Usage.model_fields),
    *("sources", "rubric"),
)
_FIGURE_COLUMNS = ("variant", "figure", "value", "count", "low", "high", "target", "status")


def summary_json(findings: Findings, language: str) -> str:
    run = findings.run

    def compare(comparison: Comparison | None) -> dict[str, Any] | None:
        if not comparison:
            return None
        return {
            "first": comparison.first.variant.name,
            "second": comparison.second.variant.name,
            "better": comparison.winner and comparison.winner.variant.name,
            "difference": _with_interval(comparison.difference, unknown_low=-1),
        }

    document = {
        "recommendation": findings.recommendation,
        "provisional": findings.is_provisional,
        "variants": [
            {
                "name": summary.variant.name,
                "mode": summary.variant.mode,
                "kind": summary.variant.kind,
                **{name: _with_interval(summary.figures[name], unknown_low=0) for name in SHARES},
                "reviewed": summary.is_calibrated,
                "answers": len(summary.results),
                "failed": summary.count("failure"),
                "second_searches": summary.count("has_second_search"),
                "failed_rewrites": summary.count("rewrite_failed"),
                "unread_verdicts": summary.count("judge_failed"),
                "cost_per_answer_usd": summary.figures["cost_usd"].value,
            }
            for summary in findings.summaries
        ],
        "headline": headline(findings).text,
        "reason": findings.reason,
        "leader": findings.leader.variant.name,
        "best_bought": findings.bought and findings.bought.variant.name,
        "gaps": [gap.text for gap in explain_gaps(findings)],
        "against_bought": compare(findings.against_bought),
        "against_no_search": compare(findings.against_no_search),
        "against_next_best": compare(findings.against_next_best),
        "left_to_review": len(findings.left_to_review),
        "review_minutes": findings.review_minutes,
        "run": {
            "id": run.id,
            "name": run.name,
            "created_at": run.created_at.isoformat(),
            "state": run.state,
            "cause": run.cause and run.cause.text,
            "judge": run.setup.judge or None,
            "sites": run.setup.sites,
            "language": language,
        },
    }
    return json.dumps(document, indent=2) + "\n"


def results_jsonl(store: Store, findings: Findings) -> Iterator[bytes]:
    for row in _rows(store, findings):
        line = json.dumps(row, ensure_ascii=False)
        # Some readers take these three for line ends.
        line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
        yield f"{line}\n".encode()


def results_xlsx(store: Store, findings: Findings) -> bytes:
    def cells(row: dict[str, Any]) -> list[Any]:
        row["sources"] = "\n".join(f"[{s['index']}] {s['url']}" for s in row["sources"])
        row |= row["usage"] | ({} if row["mode"] == OUTSIDE else row["timings"])
        return [row.get(name) for name in _SHEET_COLUMNS]

    widths = {n: 60 if n in ("question", "answer", "sources") else 15 for n in _SHEET_COLUMNS}
    figures = [
        [summary.variant.name, name, figure.value, figure.count, *figure.ends]
        + ([check.target, check.status] if (check := summary.checks.get(name)) else [])
        for summary in findings.summaries
        for name, figure in summary.figures.items()
    ]
    return write_workbook(
        Sheet("results", widths, map(cells, _rows(store, findings))),
        Sheet("summary", dict.fromkeys(_FIGURE_COLUMNS, 15), figures),
    )


def _with_interval(figure: Statistic, unknown_low: float) -> dict[str, float | None]:
    if not figure.count:
        return {"value": None, "low": unknown_low, "high": 1}
    return {"value": figure.value, "low": figure.low, "high": figure.high}


def _rows(store: Store, findings: Findings) -> Iterator[dict[str, Any]]:
    """Yield each answer record with its score, reading one at a time."""
    run = findings.run
    for result in findings.results:
        yield {
            **findings.questions[result.number].model_dump(exclude={"answers", "asked_at"}),
            "number": result.number + 1,
            "variant": run.setup.variants[result.variant].name,
            "outcome": result.outcome,
            **result.model_dump(include={"correct", "scored_by", "reason", "has_citation"}),
            "failure": result.failure and result.failure.text,
            **store.answer(run.id, *result.place).model_dump(mode="json"),
        }
