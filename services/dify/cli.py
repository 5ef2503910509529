"""The options of `footnote dify`. The work is imported only when a command runs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from services.runtime import Runtime

Out = Annotated[Path, typer.Option(help="The folder to write to.", file_okay=False)]


def add_commands(
    cli: typer.Typer, start: Callable[[], "Runtime"], say: Callable[[str], None]
) -> None:
    dify = typer.Typer(help="Take the workflow to Dify.", no_args_is_help=True)
    cli.add_typer(dify, name="dify")

    @dify.command()
    def export(
        out: Out = Path("dify_workflows"),
        model_provider: Annotated[str | None, typer.Option(help="Dify's model provider.")] = None,
        model: Annotated[str | None, typer.Option(help="The model's name in Dify.")] = None,
    ) -> None:
        """Write the Dify workflows, with the live prompts."""
        from services.dify.export import export_workflows

        runtime = start()
        files = export_workflows(
            runtime.settings, runtime.prompts.live(), model_provider=model_provider, model=model
        )
        out.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (out / name).write_text(text, encoding="utf-8", newline="\n")
            say(str(out / name))
