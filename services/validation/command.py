"""The work of `footnote eval` and `footnote review`: a run, and the folder of its files."""

import hashlib
import itertools
import json
from concurrent.futures import wait
from pathlib import Path

from services.common.console import say
from services.common.errors import UsageError
from services.runtime import Runtime
from services.spending.money import format_cost
from services.validation.findings import conclusions
from services.validation.findings.analysis import Findings, analyze
from services.validation.prices import in_dollars
from services.validation.records import NO_JUDGE, QuestionSet, Run, Setup
from services.validation.report.exports import results_jsonl, results_xlsx, summary_json
from services.validation.report.rendering import render_report
from services.validation.review import read_sheet, review_sheet, sample_items, take_sheet
from services.validation.running.estimates import estimate
from services.validation.running.runner import change_judge, start_run
from services.validation.store import Store
from services.validation.tables import read_file

_WRITTEN = "written:"  # prefixes a run's command hash once its files are complete
_PROGRESS_S, _TICKS_PER_S = 5, 5
_TO_RESUME = {"capped": " with a higher --cap or --max-calls", "faulted": ", once that is mended,"}


def run_set(
    runtime: Runtime,
    questions: QuestionSet,
    setup: Setup,
    out: Path,
    language: str,
    cap: float | None,
    max_calls: int | None,
    **columns: object,
) -> bool:
    """Start or resume a run, and tell whether it came to its end. `columns` are the run's own."""
    settings, store = runtime.settings, Store(runtime.db)
    out.mkdir(parents=True, exist_ok=True)
    cost = estimate(settings, setup, len(questions.questions))
    cap_usd = in_dollars(cap, settings) if cap else cost.cap_usd
    max_calls = max_calls or cost.max_calls
    say(f"Variants: {', '.join(variant.name for variant in setup.variants)}.")
    say(f"Judge: {setup.judge or 'none'}.")
    say(f"Estimate: {cost.describe(settings).text}")
    say(f"Caps: {format_cost(cap_usd, settings)} and {max_calls:,} calls.")

    # Two commands are the same run if they would get the same answers into the same folder.
    asking = setup.model_dump(exclude={"criteria", "judge", "judge_prompt", "yuan_per_dollar"})
    command = hashlib.sha256(ascii((questions, out.resolve(), asking)).encode()).hexdigest()
    run_id = _reopen(runtime, command, setup.judge) or store.create_run(
        setup, questions.questions, cap_usd, max_calls
    )
    if columns.get("earlier") == run_id:  # the run is judged again, and keeps its earlier one
        del columns["earlier"]
    store.update_run(run_id, command=command, cap_usd=cap_usd, max_calls=max_calls, **columns)
    _follow(runtime, run_id)
    _report(runtime, run_id, out, language)
    if (state := store.run(run_id).state) != "complete":
        say(f"Run the same command again{_TO_RESUME.get(state, '')} to resume.")
        return False
    store.update_run(run_id, command=_WRITTEN + command)
    return True


def take_review(runtime: Runtime, file: Path, out: Path, encoding: str | None) -> None:
    store = Store(runtime.db)
    run, language = _run_in(out, store)
    say(take_sheet(store, analyze(runtime.db, run.id), read_file(file), file.name, encoding).text)
    _report(runtime, run.id, out, language)


def _reopen(runtime: Runtime, command: str, judge: str) -> int | None:
    """Return the run that this command resumes or judges again, if it does either."""
    store = Store(runtime.db)
    unfinished = store.run_of_command(command)
    if not (run_id := unfinished or store.run_of_command(_WRITTEN + command)):
        return None
    run = store.run(run_id)
    if run.setup.judge != judge:
        change_judge(runtime, run_id, judge or NO_JUDGE)
        say(f"The judge has changed: scoring the {run.done:,} answers of run {run_id} again.")
        return run_id
    if unfinished:
        say(f"Resuming run {run_id}, which has {run.done:,} answers.")
    return unfinished


def _follow(runtime: Runtime, run_id: int) -> None:
    """Start a run and print its progress until it ends. Ctrl-C cancels it."""
    store, work = Store(runtime.db), start_run(runtime, run_id)
    try:
        for tick in itertools.count(1):
            if wait([work], 1 / _TICKS_PER_S).done:  # on Windows, a long wait ignores Ctrl-C
                break
            if tick % (_PROGRESS_S * _TICKS_PER_S) == 0:
                say(store.run(run_id).progress(runtime.settings).text)
    except KeyboardInterrupt:
        store.switch_state(run_id, "stopping")
    work.result()
    say(store.run(run_id).progress(runtime.settings).text)


def _report(runtime: Runtime, run_id: int, out: Path, language: str) -> None:
    """Write the run's files, and print what it found."""
    findings = analyze(runtime.db, run_id)
    if kept := write_files(runtime, findings, out, language):
        say(f"The review sheet that was there has been kept as {kept}")
    for summary in findings.summaries:
        figure, failed = summary.figures["accuracy"], summary.outcomes["failed"]
        right = "no answer scored"
        if figure.value is not None:
            right = f"{figure.value:.1%} right ({figure.low:.1%} to {figure.high:.1%})"
            for share in () if summary.unconfirmed else ("declined", "wrong"):
                right += f", {summary.figures[share].value:.1%} {share}"
        say(f"{summary.variant.name}: {right}, {failed:,} of {len(summary.results):,} failed.")
    why = conclusions.explain_headline(findings, runtime.settings)
    say(f"{conclusions.headline(findings).text}. {why.text}")
    for gap in conclusions.explain_gaps(findings):
        say(gap.text)
    say(conclusions.explain_review(findings).text)
    say(f"Read {out / 'report.html'}")
    if findings.left_to_review:
        say(f"Fill in {out / 'review.xlsx'}, and pass it to footnote review with the same --out.")


def _run_in(out: Path, store: Store) -> tuple[Run, str]:
    """Return the run that wrote this folder, and the language of its report."""
    try:
        written = json.loads((out / "summary.json").read_text(encoding="utf-8"))["run"]
        identity, language = (written["id"], written["created_at"]), written["language"]
    except (OSError, ValueError, KeyError, TypeError):
        raise UsageError(
            f"{out} has no summary.json of a run. Give --out the folder that footnote eval wrote."
        ) from None
    for run in store.runs():
        if (run.id, run.created_at.isoformat()) == identity:
            return run, language
    raise UsageError(
        f"The run in {out} was deleted, or was made with another FOOTNOTE_DATA_DIR than this one."
    )


def write_files(runtime: Runtime, findings: Findings, out: Path, language: str) -> Path | None:
    """Write a run's files. If an earlier review sheet had to be renamed, return its new path."""
    store = Store(runtime.db)
    summary = summary_json(findings, language)
    report = render_report(runtime, findings, language)
    (out / "summary.json").write_text(summary, encoding="utf-8")
    (out / "report.html").write_text(report, encoding="utf-8")
    (out / "results.xlsx").write_bytes(results_xlsx(store, findings))
    with (out / "results.jsonl").open("wb") as output:
        output.writelines(results_jsonl(store, findings))
    sheet, kept = out / "review.xlsx", None
    if sheet.exists() and (ids := _ids_if_edited(sheet)) is not None:
        if ids and {item.id for item in sample_items(findings)} <= ids:
            return None  # people are filling in this very sample
        names = (sheet.with_stem(f"review-earlier-{n}") for n in itertools.count(1))
        kept = sheet.rename(next(name for name in names if not name.exists()))
    sheet.write_bytes(review_sheet(store, findings, language))
    return kept


def _ids_if_edited(sheet: Path) -> set[str] | None:
    """Return the ids in a review sheet that people have changed, or None if nobody has."""
    try:
        rows, unused = read_sheet(sheet.read_bytes(), sheet.name)
    except UsageError:  # its columns were changed
        return set()
    is_edited = unused or any(row["right"] != row["earlier"] for row in rows.values())
    return {row["id"] for row in rows.values()} if is_edited else None
