"""`footnote eval`: a validation run from a file to a folder of results."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path

from services.errors import UsageError
from services.runtime import Runtime
from services.spending.money import chosen_currency, format_cost
from services.validation.findings import RECOMMENDATIONS, find
from services.validation.questions import load_set
from services.validation.records import MONTHLY_VOLUME, STATES, Run
from services.validation.report import render_report, write_jsonl, write_xlsx
from services.validation.running import start_run
from services.validation.setup import estimate, set_up
from services.validation.store import Store

_PROGRESS_S, _TICKS_PER_S = 5, 5


def evaluate(
    runtime: Runtime,
    file: Path,
    out: Path,
    *,
    modes: str,
    models: str = "",
    providers: str = "",
    prompts: str = "",
    judge: str = "",
    hold_search: bool = False,
    cap: float | None = None,
    max_calls: int | None = None,
    language: str = "en",
    encoding: str | None = None,
    monthly_volume: int = MONTHLY_VOLUME,
    say: Callable[[str], None],
) -> bool:
    """Run a question set, or resume the same command, and tell whether the run is complete."""
    are_positive = monthly_volume > 0 and all(n is None or 0 < n < 1e12 for n in (cap, max_calls))
    if language not in ("en", "zh") or not are_positive:
        raise UsageError(
            "--language is en or zh, and --cap, --max-calls and --monthly-volume are above 0."
        )
    settings, store, questions = runtime.settings, Store(runtime.db), load_set(file, encoding)
    setup = set_up(
        runtime,
        questions,
        _listed(modes),
        models=_listed(models),
        providers=_listed(providers.lower()),
        prompts=[prompt.partition(":")[::2] for prompt in _listed(prompts)],
        judge=judge.strip(),
        hold_search=hold_search,
    )
    with _writing(out):
        out.mkdir(parents=True, exist_ok=True)
    count, expected = len(questions.questions), sum(bool(q.expected) for q in questions.questions)
    cost = estimate(settings, setup, count)
    cap_usd = cap / chosen_currency(settings).per_dollar if cap else cost.cap_usd
    max_calls = max_calls or cost.max_calls
    say(f"{count:,} questions, {expected:,} with an expected answer.")
    say(f"Variants: {', '.join(variant.name for variant in setup.variants)}.")
    say(f"Estimate: {cost.describe(settings).text}")
    say(f"Caps: {format_cost(cap_usd, settings)} and {max_calls:,} calls.")

    chosen = (questions, out.resolve(), setup.model_dump(exclude={"criteria"}))
    command = hashlib.sha256(ascii(chosen).encode()).hexdigest()
    if run_id := store.run_of_command(command):
        store.update_run(run_id, cap_usd=cap_usd, max_calls=max_calls)
        say(f"Resuming run {run_id}, which has {store.run(run_id).done:,} answers.")
    else:
        run_id = store.create_run(setup, questions.questions, cap_usd, max_calls, command)
    work = start_run(runtime, run_id)
    try:
        for tick in itertools.count(1):
            if wait([work], 1 / _TICKS_PER_S).done:  # a long wait may be deaf to Ctrl-C
                break
            if tick % (_PROGRESS_S * _TICKS_PER_S) == 0:
                say(_progress(runtime, store.run(run_id)))
    except KeyboardInterrupt:
        store.switch_state(run_id, "stopping")
    work.result()

    findings = find(runtime.db, run_id)
    say(_progress(runtime, findings.run))
    for standing in findings.standings:
        accuracy, failed = standing.figures["accuracy"], standing.outcomes["failed"]
        right = f"{standing.outcomes['right']:,} of {accuracy.count:,} scored answers right"
        say(f"{standing.variant.name}: {right}, {failed:,} failed.")
    report = render_report(runtime, findings, language, monthly_volume)
    with _writing(out):
        (out / "report.html").write_text(report, encoding="utf-8")
        for name, write in (("results.jsonl", write_jsonl), ("results.xlsx", write_xlsx)):
            with (out / name).open("wb") as output:
                write(runtime, findings, output)
    say(f"{RECOMMENDATIONS[findings.reason].text}. Read {out / 'report.html'}")
    if is_complete := findings.run.state == "complete":
        store.update_run(run_id, command=None)  # only now that the files are written
    else:
        raising = " with a higher --cap or --max-calls" * (findings.run.state == "capped")
        say(f"Run the same command again{raising} to resume.")
    return is_complete


def _listed(names: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,，]", names)))))


def _progress(runtime: Runtime, run: Run) -> str:
    return f"{STATES[run.state].text}: {run.describe(runtime.settings).text}"


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Could not write {error.filename or out}: {error.strerror}. Close it if it is open, "
            "and run the same command again."
        ) from None
