"""The `footnote` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import errno
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from services import stream
from services.cli import dify, validation
from services.common.console import say, warn
from services.common.errors import FootnoteError, UsageError

if TYPE_CHECKING:
    from services.records import Notice, Record
    from services.runtime import Runtime
    from services.setup.doctor import Checkup

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
_MAKE_ROOM = "Make room on the disk, and run the same command again."
_REMEDIES = {
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EROFS: "Choose a folder that can be written to.",
    errno.EACCES: "Close it if it is open, see that it is not read-only, and try again.",
}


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
    from services.api.serving import serve_app

    serve_app(host, port, open_browser=open_browser)


@cli.command()
def api(host: Host = "127.0.0.1", port: Port = 8501) -> None:
    """Run the API and MCP without the UI."""
    from services.api.serving import serve_api, set_up_logging

    set_up_logging()
    serve_api(host, port)


@cli.command()
def mcp() -> None:
    """Run the MCP server on standard input and output."""
    from services.api.mcp_server import build_server
    from services.api.serving import announce_problems, set_up_logging

    set_up_logging()
    announce_problems()
    build_server("key:mcp").run()


@cli.command()
def worker() -> None:
    """Run a queue worker for searches. Needs REDIS_URL."""
    from services.retrieval.worker import run_worker
    from services.settings import load_settings
    from services.setup.oddities import announce_oddities

    announce_oddities()
    run_worker(load_settings())


@cli.command()
def ask(
    question: str,
    mode: Annotated[str, typer.Option(help="off, box, fast, agent, research or dify.")] = "fast",
    as_json: AsJson = False,
) -> None:
    """Answer one question."""
    from services.answering.events import Done, Text
    from services.answering.labels import answer_labels, cited_pages, describe_uncited

    runtime, shown = _start(), ""
    for event in stream(question, mode):
        if isinstance(event, Text) and sys.stdout.isatty() and not as_json:
            say("\n\n" * bool(event.restart and shown) + event.text, end="")
            shown += event.text
        elif isinstance(event, Done):
            answer = event.answer
    if as_json:
        _say_json(answer)
    else:
        sources = "".join(
            f"[{s.index}] {s.title} {cited_pages(s).text}".rstrip() + f"\n    {s.link}\n"
            for s in answer.sources
            if s.cited
        )
        if uncited := describe_uncited(answer):
            sources += f"{uncited.text}\n"
        labels = " | ".join(label.words.text for label in answer_labels(answer, runtime.settings))
        say(("" if shown else answer.answer) + "\n\n" * bool(answer.answer) + sources + labels)
        _warn(answer.notices)
    could_not_search = any(notice.code == "search_unavailable" for notice in answer.notices)
    raise typer.Exit(int(answer.status == "failed" or could_not_search))


@cli.command()
def search(query: str, as_json: AsJson = False) -> None:
    """Run one search."""
    from services.api.tools import search_web
    from services.records import SearchRequest

    record = search_web(_start(), SearchRequest(query=query), "cli", waits_for_documents=True)
    if as_json:
        _say_json(record)
    else:
        for result in record.results:
            say(f"[{result.index}] {result.title}\n    {result.url}\n    {result.snippet[:300]}")
        say(f"{len(record.results)} found | {record.provider or 'no provider'} | {record.origin}")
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
        say(f"{page.title}\n\n{page.text}".strip())


@cli.command()
def doctor() -> None:
    """Check each configured part, and say how to mend it."""
    from services.setup.doctor import examine, examine_settings

    def report(findings: list["Checkup"]) -> bool:
        for finding in findings:
            part, problem = finding.part.text, finding.problem
            say(f"FAIL  {part}: {problem}" if problem else f"ok    {part}")
            for note in finding.notes:
                say(f"note  {note.text}")
        return any(finding.problem for finding in findings)

    has_failed = report(examine_settings())  # first, since a misspelling can stop all the rest
    runtime = _open_runtime()
    has_failed |= report(examine(runtime))
    if not runtime.settings.has_model:
        say("note  No model is set up, so answers are quotations. Set OPENAI_API_KEY to add one.")
    raise typer.Exit(int(has_failed))


def _start() -> "Runtime":
    """Return a command's runtime, after saying what is wrong with its settings and database."""
    from services.api.serving import describe_fault
    from services.setup.oddities import announce_oddities

    announce_oddities()
    runtime = _open_runtime()
    if words := describe_fault(runtime.db):
        warn(words.text)
    return runtime


def _open_runtime() -> "Runtime":
    from services.api.serving import set_up_logging
    from services.runtime import shared_runtime
    from services.settings import load_settings

    set_up_logging(logging.ERROR)  # what matters to the user is printed as notices
    return shared_runtime(load_settings())


def _say_json(record: "Record") -> None:
    say(json.dumps(record.model_dump(mode="json"), indent=2))  # ASCII suits every console


def _warn(notices: Iterable["Notice"]) -> None:
    for notice in notices:
        warn(notice.text)


validation.add_commands(cli, _start)
dify.add_commands(cli, _start)


def main() -> None:
    # By default, garbage collection during imports takes a third of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a GBK console cannot print every character
    try:
        # Unless it is given the arguments, Typer expands %KEY%, $KEY and * in them on Windows.
        cli(sys.argv[1:], prog_name="footnote")
    except OSError as error:
        _fail(UsageError(explain_file_error(error), code="file"))
    except FootnoteError as error:
        _fail(error)


def _fail(error: FootnoteError) -> NoReturn:
    try:
        if "--json" in sys.argv:
            print(json.dumps({"error": {"code": error.code, "text": error.text}}))
        sys.stdout.flush()
    except OSError:
        abandon_output()
    warn(error.text)
    sys.exit(2 if isinstance(error, UsageError) else 1)


def explain_file_error(error: OSError) -> str:
    """An error of opening names its file. One of writing does not."""
    file = error.filename2 or error.filename
    what = f"Could not use {file}" if file else "Could not write the output"
    return f"{what}: {error.strerror or error}. {_REMEDIES.get(error.errno or 0, '')}".strip()


def abandon_output() -> None:
    """Drop what standard output could not take, or Python would fail on it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
