"""The `footnote` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import errno
import gc
import io
import json
import logging
import os
import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from services import stream
from services.cli import dify, validation
from services.common.console import say, warn
from services.common.errors import FootnoteError, UsageError

if TYPE_CHECKING:
    from services.records import Record
    from services.runtime import Runtime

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
    lines = [("" if shown else answer.answer) + "\n"] if answer.answer else []
    for source in (source for source in answer.sources if source.cited):
        lines.append(f"[{source.index}] {source.title} {cited_pages(source).text}".rstrip())
        lines.append(f"    {source.link}")
    if uncited := describe_uncited(answer):
        lines.append(uncited.text)
    lines.append(" | ".join(label.words.text for label in answer_labels(answer, runtime.settings)))
    _show(answer, lines, as_json=as_json)
    could_not_search = any(notice.code == "search_unavailable" for notice in answer.notices)
    raise typer.Exit(int(answer.status == "failed" or could_not_search))


@cli.command()
def search(query: str, as_json: AsJson = False) -> None:
    """Run one search."""
    from services.api.tools import search_web
    from services.records import SearchRequest

    record = search_web(_start(), SearchRequest(query=query), "cli", waits_for_documents=True)
    lines = [f"[{r.index}] {r.title}\n    {r.url}\n    {r.snippet[:300]}" for r in record.results]
    lines.append(f"{len(lines)} found | {record.provider or 'no provider'} | {record.origin}")
    _show(record, lines, as_json=as_json)
    raise typer.Exit(int(record.origin == "unavailable"))


@cli.command()
def read(url: str, as_json: AsJson = False) -> None:
    """Print the text of one page."""
    page = _start().reader.read(url)
    _show(page, [f"{page.title}\n\n{page.text}".strip()], as_json=as_json)


@cli.command()
def doctor() -> None:
    """Check each configured part, and say how to mend it."""
    from services.setup.doctor import examine
    from services.setup.oddities import find_oddities

    for oddity in (oddities := find_oddities()):  # first, since a misspelling can stop all the rest
        say(f"FAIL  Settings: {oddity.text}")
    runtime = _open_runtime()
    for checkup in (checkups := examine(runtime)):
        part, problem = checkup.part.text, checkup.problem
        say(f"FAIL  {part}: {problem}" if problem else f"ok    {part}")
        for note in checkup.notes:
            say(f"note  {note.text}")
    if not runtime.settings.has_model:
        say("note  No model is set up, so answers are quotations. Set OPENAI_API_KEY to add one.")
    raise typer.Exit(int(bool(oddities) or any(checkup.problem for checkup in checkups)))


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


def _show(record: "Record", lines: list[str], *, as_json: bool) -> None:
    """Print a record as JSON, or else its lines and then its notices."""
    if as_json:
        say(json.dumps(record.model_dump(mode="json"), indent=2))  # ASCII suits every console
        return
    say("\n".join(lines))
    for notice in getattr(record, "notices", ()):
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
        _fail(UsageError(_explain_file_error(error), code="file"))
    except FootnoteError as error:
        _fail(error)


def _fail(error: FootnoteError) -> NoReturn:
    try:
        if "--json" in sys.argv:
            print(json.dumps({"error": {"code": error.code, "text": error.text}}))
        sys.stdout.flush()
    except OSError:  # drop what could not be written, or Python would fail on it again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    warn(error.text)
    sys.exit(2 if isinstance(error, UsageError) else 1)


def _explain_file_error(error: OSError) -> str:
    """Python names the file when opening it fails, but not when a write does."""
    file = error.filename2 or error.filename
    what = f"Could not use {file}" if file else "Could not write the output"
    return f"{what}: {error.strerror or error}. {_REMEDIES.get(error.errno or 0, '')}".strip()
