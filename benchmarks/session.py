"""A browser session without the browser: it speaks Streamlit's own protocol to the app.

Thirty Chromium tabs would measure the machine that draws them, and not the server.
"""

import contextlib
import secrets
import time

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from benchmarks.upstream import ANSWER

_TIMEOUT_S = 60


class Session(contextlib.AbstractContextManager):
    def __init__(self, app):
        self._socket = connect(
            f"{app.url.replace('http', 'ws')}/_stcore/stream",
            subprotocols=["streamlit"],
            origin=app.url,
            additional_headers={"Cookie": f"footnote_visitor={secrets.token_urlsafe(32)}"},
            max_size=None,
            compression=None,
            max_queue=None,
        )
        self._timers, self._cached = {}, set()
        self._rerun(BackMsg())
        for message in self._messages():
            if box := message.delta.new_element.chat_input.id:
                self._box = box
            if message.HasField("script_finished"):
                break

    def __exit__(self, *_):
        self._socket.close()

    def ask(self, text):
        """Return the seconds to the first word, once the whole answer has been drawn."""
        typed, started, first_word_s = BackMsg(), time.perf_counter(), None
        typed.rerun_script.widget_states.widgets.add(id=self._box).chat_input_value.data = text
        self._rerun(typed)
        for message in self._messages():
            drawn = message.delta.new_element.html.body
            if f"<p>{ANSWER.split()[0]}" in drawn:
                first_word_s = first_word_s or time.perf_counter() - started
            if "answer done" in drawn:
                assert first_word_s, drawn
                return first_word_s
        return None

    def _rerun(self, request):
        request.rerun_script.SetInParent()
        request.rerun_script.cached_message_hashes.extend(self._cached)
        self._socket.send(request.SerializeToString())

    def _messages(self):
        """Meanwhile cache large elements and run the fragments' timers, as a browser does."""
        give_up_at = time.monotonic() + _TIMEOUT_S
        while (now := time.monotonic()) < give_up_at:
            wake_at = min([give_up_at, *(due_at for _, due_at in self._timers.values())])
            try:
                message = ForwardMsg.FromString(self._socket.recv(max(0, wake_at - now)))
            except TimeoutError:
                self._rerun_due_fragments()
                continue
            if message.metadata.cacheable:
                self._cached.add(message.hash)
            if message.HasField("new_session") and not message.metadata.run.fragment_ids:
                self._timers.clear()
            if every_s := message.auto_rerun.interval:
                self._timers[message.auto_rerun.fragment_id] = every_s, time.monotonic() + every_s
            yield message
        raise TimeoutError

    def _rerun_due_fragments(self):
        for fragment, (every_s, due_at) in self._timers.items():
            if due_at <= time.monotonic():
                self._timers[fragment] = every_s, due_at + every_s
                request = BackMsg()
                request.rerun_script.fragment_id = fragment
                request.rerun_script.is_auto_rerun = True
                self._rerun(request)
