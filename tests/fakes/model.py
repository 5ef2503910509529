"""An OpenAI-compatible chat endpoint that follows a script."""

import json
import re
import threading
import time
from dataclasses import dataclass, field

from tests.fakes.server import Response, Server

FOLLOW_UPS = ["Who built it?", "What is the toll?", "How many lanes has it?"]
USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


@dataclass
class Say:
    """A reply. A piece is text, a raw delta, or a threading.Event to wait for."""

    pieces: list = field(default_factory=list)
    finish_reason: str | None = "stop"
    usage: dict | None = field(default_factory=lambda: USAGE)


def call_tools(*calls):
    """A reply that calls tools, each given as (name, arguments)."""
    deltas = [
        {
            "tool_calls": [
                {
                    "index": index,
                    "id": f"call_{time.monotonic_ns()}_{index}",
                    "type": "function",
                    "function": {
                        "name": name,
                        "arguments": given if isinstance(given, str) else json.dumps(given),
                    },
                }
            ]
        }
        for index, (name, given) in enumerate(calls)
    ]
    return Say(deltas, "tool_calls")


def plan(*queries, **more):
    return json.dumps({"search": bool(queries), "queries": queries, "time_range": None, **more})


def is_planning(body):
    return '"queries"' in body["messages"][0]["content"] and "tools" not in body


def is_suggesting(body):
    return '"follow_ups"' in body["messages"][0]["content"]


def question_in(body):
    return body["messages"][-1]["content"].rpartition("Question: ")[2]


def event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


class FakeModel(Server):
    """`plan` answers the planner, `suggest` the call for follow-ups, and `reply` every other.

    Each is text, a Say or a Response; a function from the request's JSON to one of those;
    or a list of them, used in turn with the last one repeated.
    """

    def __init__(self, delay_s=0):
        super().__init__()
        self.base_url = f"{self.url}/v1"
        self.delay_s = delay_s
        self.plan = lambda body: plan(question_in(body))
        self.suggest = json.dumps({"follow_ups": FOLLOW_UPS})
        self.reply = "The bridge is 41 km long [1]."

    @property
    def bodies(self):
        return [request.json for request in self.requests if request.method == "POST"]

    @property
    def plans(self):
        return [body for body in self.bodies if is_planning(body)]

    @property
    def writes(self):
        return [body for body in self.bodies if not (is_planning(body) or is_suggesting(body))]

    def handle(self, request):
        if request.path != "/v1/chat/completions":
            return Response("404 page not found", 404)
        body = request.json
        reply = self.plan if is_planning(body) else self.reply
        if is_suggesting(body):
            reply = self.suggest
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply):
            reply = reply(body)
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, str):
            reply = Say(re.findall(r"\s*\S{1,8}|\s+", reply))
        time.sleep(self.delay_s)
        if not body.get("stream"):
            return Response(self._whole(reply, body))
        return Response(self._stream(reply, body), headers={"Content-Type": "text/event-stream"})

    def _whole(self, reply, body):
        deltas = [piece for piece in reply.pieces if isinstance(piece, dict)]
        message = {
            "role": "assistant",
            "content": "".join(piece for piece in reply.pieces if isinstance(piece, str)),
            "tool_calls": [call for delta in deltas for call in delta["tool_calls"]] or None,
        }
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        head = {"id": "c", "object": "chat.completion", "created": 1, "model": body["model"]}
        return {**head, "choices": [choice], "usage": reply.usage}

    def _stream(self, reply, body):
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}

        def chunk(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            return event({**head, "choices": [choice]})

        yield event({**head, "model": "", "choices": []})
        yield chunk({"role": "assistant", "content": None})
        for piece in reply.pieces:
            if isinstance(piece, threading.Event):
                piece.wait(60)
            else:
                yield chunk({"content": piece} if isinstance(piece, str) else piece)
        if reply.finish_reason:
            yield chunk({}, reply.finish_reason)
            if reply.usage and body.get("stream_options"):
                yield event({**head, "choices": [], "usage": reply.usage})
            yield b"data: [DONE]\n\n"
