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
        self._fragment = None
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
            if message.HasField("auto_rerun") and message.auto_rerun != self._fragment:
                self._fragment, self._timer_at = message.auto_rerun, time.monotonic()
            if message.HasField("script_finished") and message.script_finished in _SUCCESSES:
                self._poll()
        return None

    def _poll(self):
        """Rerun the page's fragment at the next tick of its timer, as the browser does.

        A tick that came while the script was running is served at once.
        """
        self._timer_at = max(self._timer_at + self._fragment.interval, time.monotonic())
        time.sleep(max(0, self._timer_at - time.monotonic()))
        request = BackMsg()
        request.rerun_script.fragment_id = self._fragment.fragment_id
        request.rerun_script.is_auto_rerun = True
        self._rerun(request)

    def _rerun(self, request):
        request.rerun_script.SetInParent()
        self._socket.send(request.SerializeToString())

    def _messages(self):
        while True:
            yield ForwardMsg.FromString(self._socket.recv(60))


_SUCCESSES = (ForwardMsg.FINISHED_SUCCESSFULLY, ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY)
