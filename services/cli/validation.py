"""`footnote eval` and `footnote review`. They import late, so that `--help` is quick."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from services.common.console import say
from services.common.errors import UsageError

if TYPE_CHECKING:
    from services.runtime import Runtime

Out = Annotated[Path, Option(help="The folder of the run's files.", file_okay=False)]
Encoding = Annotated[str | None, Option(help="The file's, such as gbk.")]


def add_commands(cli: typer.Typer, start: Callable[[], "Runtime"]) -> None:
    @cli.command("eval")
    def evaluate(
        file: Annotated[
            Path, Argument(help="A question set, or starter-en, starter-zh or starter-manual.")
        ],
        out: Out = Path("validation"),
        question_column: Annotated[
            str | None, Option(help="The column of the questions, in any table.")
        ] = None,
        expected_column: Annotated[
            str | None, Option(help="The column of the expected answers or replies.")
        ] = None,
        modes: Annotated[str, Option(help="The modes to compare.")] = "off,fast",
        models: Annotated[str, Option(help="The models to compare.")] = "",
        providers: Annotated[str, Option(help="The providers to compare.")] = "",
        prompts: Annotated[str, Option(help="Versions, as answer:default,answer:2.")] = "",
        judge: Annotated[
            str, Option(help="The model that scores answers, or none. Default: the chat's.")
        ] = "",
        hold_search: Annotated[
            bool, Option("--hold-search", help="Give every variant the same search results.")
        ] = False,
        cap: Annotated[float | None, Option(help="Stop at this cost, in your currency.")] = None,
        max_calls: Annotated[int | None, Option(help="Stop at this many calls.")] = None,
        language: Annotated[str, Option(help="The report's language: en or zh.")] = "en",
        encoding: Encoding = None,
        monthly_volume: Annotated[int, Option(help="Questions a month, to project.")] = 10_000,
        name: Annotated[str, Option(help="A name for the run.")] = "",
        against: Annotated[
            int | None, Option(help="An earlier run's number, to compare with.")
        ] = None,
    ) -> None:
        """Run a question set, and write the report.

        The same command resumes an unfinished run. With another --judge, it scores the stored
        answers again, and asks no question twice.
        """
        from services.validation.command import run_set
        from services.validation.questions import load_set
        from services.validation.records import MAX_NAME_CHARS
        from services.validation.setup import set_up
        from services.validation.store import Store

        are_positive = all(n is None or 0 < n < 1e12 for n in (cap, max_calls, monthly_volume))
        if language not in ("en", "zh") or not are_positive:
            raise UsageError(
                "--language is en or zh, and --cap, --max-calls and --monthly-volume are above 0."
            )
        runtime = start()
        if against is not None and against not in [run.id for run in Store(runtime.db).runs()]:
            raise UsageError(f"There is no run {against}. A report names its run under its title.")
        columns = {"question": question_column or None, "expected": expected_column}
        assigned = {field: title for field, title in columns.items() if title is not None}
        questions, note = load_set(file, encoding, assigned)
        setup = set_up(
            runtime,
            questions,
            _split(modes),
            models=_split(models),
            providers=_split(providers.lower()),
            prompts=[prompt.partition(":")[::2] for prompt in _split(prompts)],
            judge=judge,
            hold_search=hold_search,
            systems=questions.systems,
        )
        count = len(questions.questions)
        say(f"{count:,} questions, {questions.with_expected:,} with an expected answer.")
        if note:
            say(note.text)
        name = name.strip()[:MAX_NAME_CHARS]
        own = {"monthly_volume": monthly_volume, "name": name, "earlier": against}
        given = {column: value for column, value in own.items() if value}
        if not run_set(runtime, questions, setup, out, language, cap, max_calls, **given):
            raise typer.Exit(1)

    @cli.command()
    def review(
        file: Annotated[Path, Argument(help="The filled review sheet, as xlsx or CSV.")],
        out: Out = Path("validation"),
        encoding: Encoding = None,
    ) -> None:
        """Correct a run's scores by those that people gave, and write its files again."""
        from services.validation.command import take_review

        take_review(start(), file, out, encoding)


def _split(names: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,，]", names)))))
