"""The options of `footnote eval` and `footnote review`. Their work is imported late."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from services.runtime import Runtime


def add_commands(
    cli: typer.Typer, start: Callable[[], "Runtime"], say: Callable[[str], None]
) -> None:
    @cli.command("eval")
    def evaluate(
        file: Annotated[
            Path,
            typer.Argument(help="A question set, or starter-en, starter-zh or starter-manual."),
        ],
        out: Annotated[Path, typer.Option(help="The folder to write to.", file_okay=False)] = Path(
            "validation"
        ),
        modes: Annotated[str, typer.Option(help="The modes to compare.")] = "off,fast",
        models: Annotated[str, typer.Option(help="The models to compare.")] = "",
        providers: Annotated[str, typer.Option(help="The providers to compare.")] = "",
        prompts: Annotated[str, typer.Option(help="Versions, as answer:default,answer:2.")] = "",
        judge: Annotated[
            str,
            typer.Option(
                help="The model that scores what matching cannot, or none. Default: the chat's."
            ),
        ] = "",
        hold_search: Annotated[
            bool, typer.Option("--hold-search", help="Give every variant the same search results.")
        ] = False,
        cap: Annotated[
            float | None, typer.Option(help="Stop at this cost, in your currency.")
        ] = None,
        max_calls: Annotated[int | None, typer.Option(help="Stop at this many calls.")] = None,
        language: Annotated[str, typer.Option(help="The report's language: en or zh.")] = "en",
        encoding: Annotated[str | None, typer.Option(help="The file's, such as gbk.")] = None,
        monthly_volume: Annotated[
            int, typer.Option(help="Questions a month, to project.")
        ] = 10_000,
        name: Annotated[str, typer.Option(help="A name for the run.")] = "",
        against: Annotated[
            int | None, typer.Option(help="An earlier run's number, to compare with.")
        ] = None,
    ) -> None:
        """Run a question set, and write the report.

        The same command resumes an unfinished run. With another --judge, it scores the stored
        answers again, and asks no question twice.
        """
        from services.validation.command import actions

        is_complete = actions.evaluate(
            start(),
            file,
            out,
            modes=modes,
            models=models,
            providers=providers,
            prompts=prompts,
            judge=judge,
            hold_search=hold_search,
            cap=cap,
            max_calls=max_calls,
            language=language,
            encoding=encoding,
            monthly_volume=monthly_volume,
            name=name,
            against=against,
            say=say,
        )
        raise typer.Exit(0 if is_complete else 1)

    @cli.command()
    def review(
        file: Annotated[Path, typer.Argument(help="The filled review sheet, as xlsx or CSV.")],
        out: Annotated[Path, typer.Option(help="The folder of its run.", file_okay=False)] = Path(
            "validation"
        ),
        encoding: Annotated[str | None, typer.Option(help="The file's, such as gbk.")] = None,
    ) -> None:
        """Correct a run's scores by those that people gave, and write its files again."""
        from services.validation.command import actions

        actions.review(start(), file, out, encoding=encoding, say=say)
