"""A published Dify app answers."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Future

from services.answering.context import RunContext
from services.answering.events import Events
from services.answering.modes import find_mode
from services.answering.steps.dify_events import CONVERSATION, MESSAGE, DifyAnswer
from services.common.threads.pools import TASKS, relay
from services.llm.dify import Json, can_continue, quote_turns, read_app_name, stop_task, stream_chat
from services.llm.endpoints import assumed_price
from services.settings import Settings


def check_connection(settings: Settings) -> str:
    """Return the app's name, or raise a FootnoteError that says what to mend."""
    find_mode("dify", settings)
    return read_app_name(settings)


def answer(question: str, ctx: RunContext) -> Events:
    # The caller's name holds the visitor's identity, which Dify's logs must not get.
    user = f"footnote-{hashlib.sha256(ctx.caller.encode()).hexdigest()[:16]}"
    task, run = Future[str](), DifyAnswer(question, ctx)
    payment = ctx.wallet.pay("dify", "Dify", None)

    def read_events() -> Iterator[Json]:
        message, state = question, ctx.history.state
        conversation = state.get(CONVERSATION, "")
        if conversation and not can_continue(
            ctx.settings, user, conversation, state.get(MESSAGE, "")
        ):
            message, conversation = quote_turns(ctx.history.public.messages(), question), ""
        if ctx.stop.is_set():
            return
        for event in stream_chat(ctx.settings, message, user, conversation):
            if event.get("task_id") and not task.done():
                task.set_result(event["task_id"])
            yield event

    try:
        for event in relay([read_events], ctx.stop):
            yield from run.follow(event)
    finally:
        call = run.call
        if call.cost_usd is None and call.input_tokens:  # Dify knows no price for its model
            payment.estimate(assumed_price(call.input_tokens, call.output_tokens or 0))
        elif ctx.tally.calls or ctx.stop.is_set():
            payment.settle(call.cost_usd)
        else:  # Dify never began
            payment.cancel()
        if ctx.stop.is_set() and not run.has_ended:
            # Now, or as soon as Dify has named the task.
            task.add_done_callback(
                lambda _: TASKS.start(stop_task, ctx.settings, task.result(), user)
            )
    if not ctx.stop.is_set():
        yield from run.finish()
