"""Cited answers from the live web, for any Python program: `from services import ask, stream`."""

from collections.abc import Generator, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from services.common.errors import FootnoteError

if TYPE_CHECKING:  # every import of a module passes through here, so the rest loads on first use
    from services.answering.context import RunContext
    from services.answering.events import Event
    from services.records import Answer

__all__ = ["FootnoteError", "ask", "stream"]


def ask(
    question: str,
    mode: str = "fast",
    history: Iterable["Answer | Mapping[str, Any]"] = (),
    **settings: Any,
) -> "Answer":
    """Answer a question, and return the answer record.

    `history` holds the earlier answers, or chat messages with `role` and `content`. Settings come
    from `.env` and the environment, and a keyword such as `model="..."` overrides one.

    A wrong argument or setting raises FootnoteError before anything is spent. A failure of the
    search or the model does not raise: it is in the record's `status` and `notices`.
    """
    from services.answering.events import final_answer

    return final_answer(stream(question, mode, history, **settings))


def stream(
    question: str,
    mode: str = "fast",
    history: Iterable["Answer | Mapping[str, Any]"] = (),
    **settings: Any,
) -> Generator["Event", None, None]:
    """Answer like `ask`, and yield the events as they happen. The last is always `Done`.

    Leaving the loop early, or closing the generator, stops the work.
    """
    from services.common.env_file import read_variables
    from services.runtime import Policy, shared_runtime
    from services.settings import load_settings, unknown_variables

    if unknown_variables() or not "".join(read_variables().values()).isascii():
        from services.setup.oddities import announce_oddities

        announce_oddities()
    runtime = shared_runtime(load_settings(keywords=settings))
    ctx = runtime.context("cli", Policy(waits_for_documents=True))
    return stream_with(ctx, question, mode, history)


def stream_with(
    ctx: "RunContext", question: str, mode: str, history: Iterable[object]
) -> Generator["Event", None, None]:
    """`stream` with a given context. The HTTP API enters here, with its caller's key and stop."""
    from services.answering.run import stream_answer

    if history:
        from services.api.messages import read_history

        ctx = replace(ctx, history=read_history(history))
    events = stream_answer(question, mode, ctx)  # raises now, and not at the first event

    def until_closed() -> Generator["Event", None, None]:
        with ctx.stop:
            yield from events

    return until_closed()
