"""The `footnote` command. Each command imports what it needs, so that `--help` is quick."""

import io
import json
import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from services.dify import cli as dify_cli
from services.errors import FootnoteError, UsageError
from services.validation import cli as validation_cli

if TYPE_CHECKING:
    from services.records import Notice, Record
    from services.runtime import Runtime

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
# Web text must not move the cursor, retitle the window or write to the clipboard.
_CONTROL_CHARACTERS = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10})


@cli.callback(invoke_without_command=True)
def footnote(context: typer.Context) -> None:
    """Cited answers from the live web. With no command, opens the app."""
    if not context.invoked_subcommand:
        serve()


@cli.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8501,
    open_browser: Annotated[bool, typer.Option("--open/--no-open", help="Open a browser.")] = True,
) -> None:
    """Run the app, with the API and MCP on the same port."""
    from services.serving import serve_app

    serve_app(host, port, open_browser=open_browser)


@cli.command()
def api(host: Host = "127.0.0.1", port: Port = 8501) -> None:
    """Run the API and MCP without the UI."""
    from services.serving import serve_api, set_up_logging

    set_up_logging()
    serve_api(host, port)


@cli.command()
def mcp() -> None:
    """Run the MCP server on standard input and output."""
    from services.api.mcp_server import build_server
    from services.serving import set_up_logging

    set_up_logging()
    build_server("key:mcp").run()


@cli.command()
def worker() -> None:
    """Run a queue worker for searches. Needs REDIS_URL."""
    from services.retrieval.worker import run_worker
    from services.settings import load_settings

    run_worker(load_settings())


@cli.command()
def ask(
    question: str,
    mode: Annotated[str, typer.Option(help="off, box, fast, agent, research or dify.")] = "fast",
    as_json: AsJson = False,
) -> None:
    """Answer one question."""
    from services.answering.events import Done, Text
    from services.answering.run import stream_answer
    from services.chat.labels import answer_labels

    runtime, shown = _start(), ""
    for event in stream_answer(question, mode, runtime.context("cli")):
        if isinstance(event, Text) and sys.stdout.isatty() and not as_json:
            _say("\n\n" * bool(event.restart and shown) + event.text, end="")
            shown += event.text
        elif isinstance(event, Done):
            answer = event.answer
    if as_json:
        _say_json(answer)
    else:
        sources = "".join(f"[{s.index}] {s.title}\n    {s.url}\n" for s in answer.sources)
        labels = " | ".join(label.words.text for label in answer_labels(answer, runtime.settings))
        _say(("" if shown else answer.answer) + "\n\n" * bool(answer.answer) + sources + labels)
        _warn(answer.notices)
    could_not_search = any(notice.code == "search_unavailable" for notice in answer.notices)
    raise typer.Exit(int(answer.status == "failed" or could_not_search))


@cli.command()
def search(query: str, as_json: AsJson = False) -> None:
    """Run one search."""
    from services.api.tools import search_web
    from services.records import SearchRequest

    record = search_web(_start(), SearchRequest(query=query), "cli")
    if as_json:
        _say_json(record)
    else:
        for result in record.results:
            _say(f"[{result.index}] {result.title}\n    {result.url}\n    {result.snippet[:300]}")
        _say(f"{len(record.results)} found | {record.provider or 'no provider'} | {record.origin}")
        _warn(record.notices)
    raise typer.Exit(int(record.origin == "unavailable"))


@cli.command()
def read(url: str, as_json: AsJson = False) -> None:
    """Print the text of one page."""
    runtime = _start()
    page = runtime.reader.read(url)
    if as_json:
        _say_json(page)
    else:
        _say(f"{page.title}\n\n{page.text}".strip())


@cli.command()
def doctor() -> None:
    """Check each configured part, and say how to mend it."""
    from services.doctor import examine

    runtime = _start()
    findings = examine(runtime)
    for finding in findings:
        _say(
            f"FAIL  {finding.part}: {finding.problem}"
            if finding.problem
            else f"ok    {finding.part}"
        )
    if not runtime.settings.has_model:
        _say("note  No model is set up, so answers are quotations. Set OPENAI_API_KEY to add one.")
    raise typer.Exit(int(any(finding.problem for finding in findings)))


def _start() -> "Runtime":
    from services.runtime import Runtime
    from services.serving import set_up_logging
    from services.settings import load_settings

    set_up_logging(logging.ERROR)  # what matters to the user is printed as notices
    return Runtime(load_settings())


def _say(text: str, end: str = "\n") -> None:
    print(text.translate(_CONTROL_CHARACTERS), end=end, flush=True)


def _say_json(record: "Record") -> None:
    print(json.dumps(record.model_dump(mode="json"), indent=2))  # ASCII suits every console


def _warn(notices: Iterable["Notice"]) -> None:
    for notice in notices:
        print(notice.text.translate(_CONTROL_CHARACTERS), file=sys.stderr)


validation_cli.add_commands(cli, _start, _say)
dify_cli.add_commands(cli, _start, _say)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a GBK console cannot print every character
    try:
        # Left to find them, Typer would expand %KEY%, $KEY and * in a question on Windows.
        cli(sys.argv[1:], prog_name="footnote")
    except (FootnoteError, OSError) as error:
        if "--json" in sys.argv:
            print(
                json.dumps({"error": {"code": getattr(error, "code", "file"), "text": str(error)}})
            )
        print(str(error).translate(_CONTROL_CHARACTERS), file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError | OSError) else 1)


if __name__ == "__main__":
    main()
