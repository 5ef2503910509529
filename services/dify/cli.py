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
        run: Annotated[
            int | None, typer.Option(help="A finished run, to export what it measured.")
        ] = None,
        variant: Annotated[
            str, typer.Option(help="That run's variant: its name, or its number from 1.")
        ] = "",
    ) -> None:
        """Write the Dify workflows, with the live prompts or with those that a run measured."""
        from services.dify.export import export_workflows

        if run is None and variant:
            raise typer.BadParameter("It needs --run too.", param_hint="--variant")
        runtime, told = start(), []
        if run is None:
            texts = export_workflows(
                runtime.settings, runtime.prompts.live(), model_provider=model_provider, model=model
            )
            files = {name: text.encode("utf-8") for name, text in texts.items()}
        else:
            from services.dify.handover import find_handover
            from services.dify.packing import pack_files

            handover = find_handover(runtime, run, variant, model_provider or "", model or "")
            files = pack_files(runtime, handover)
            told = [handover.score, *handover.verdicts]
        out.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (out / name).write_bytes(content)
            say(str(out / name))
        for words in told:
            say(words.text)
