"""One page run inside the test's process, by Streamlit's AppTest: the cheap way to test its logic.

    def test_an_unchanged_draft_is_not_published():
        page = Page("prompts")
        page.click("Publish")
        assert page.notices == ["The draft is the same as the live prompt."]

The menu is open. It has no navigation, sign-in, style or streaming. For those, see `browser.py`.
"""

import html
import re

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Widget

from tests.fakes.server import wait_until

_SCRIPT = """
import streamlit as st
from pages import widgets, {name}
from pages.widgets.menu import show_menu
with widgets.reporting_errors():
    widgets.identify_visitor()
    {name}.show()
    if "{name}" in ("chat", "compare"):
        st.session_state["menu"] = True
        show_menu("{name}", [])
"""


class Page:
    """A new visitor on a module of `pages/`. `state` presets the session; `app` is the AppTest."""

    def __init__(self, name, **state):
        self.app = AppTest.from_string(_SCRIPT.format(name=name), default_timeout=60)
        # Or each AppTest would spend a second searching every installed package for components.
        self.app._bidi_component_manager = BidiComponentManager()
        for key, value in state.items():
            self.app.session_state[key] = value
        self.run()

    def run(self):
        assert not self.app.run().exception

    def widgets(self, label):
        """Return the widgets with this label or key."""
        widgets = [node for node in self.app if isinstance(node, Widget)]
        return [w for w in widgets if label in (getattr(w, "label", None), w.key)]

    def widget(self, label):
        found = self.widgets(label)
        assert found, f"the page has no widget {label!r}"
        return found[0]

    def fill(self, label, value):
        """Enter a value without Enter: the page gets it with the next click."""
        self.widget(label).set_value(value)

    def choose(self, label, value):
        self.fill(label, value)
        self.run()

    def click(self, label):
        self.widget(label).click()
        self.run()

    def ask(self, question):
        """Ask in the chat, and wait for the answer."""
        self.choose("typed", question)
        self.finish()

    def finish(self):
        """Redraw until no answer is under way."""

        def is_finished():
            if self.html("answer live"):
                self.run()
                return False
            return True

        wait_until(is_finished, 60)

    def html(self, marker=""):
        """Return the HTML elements whose source holds the marker, such as a class name."""
        return [element.value for element in self.app.get("html") if marker in element.value]

    def texts(self, marker=""):
        """Return the same elements as plain text."""
        bare = (re.sub(r"<[^>]+>", "", source) for source in self.html(marker))
        return [html.unescape(text).strip() for text in bare]

    @property
    def notices(self):
        return self.texts('class="notice')
