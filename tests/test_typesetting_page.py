"""Formulas reach the screen, although st.html removes MathML."""

import threading

from playwright.sync_api import expect

from tests.fakes.model import Say


def test_formulas_are_typeset_in_mid_stream_and_after_a_reload(model, tavily, shared_app, visit):
    go_on = threading.Event()
    model.reply = Say(["It costs $8 [1] or $15 [2], as $r = a*b*c$ and so", go_on, " \\[ x^2 \\]"])
    page = visit(shared_app().url)
    page.get_by_test_id("stChatInputTextArea").fill("How long is the Strait Bridge?")
    page.keyboard.press("Enter")
    expect(page.locator(".answer.live math")).to_have_text(["r=a∗b∗c"])
    expect(page.locator(".answer.live .prose")).to_contain_text("It costs $8 [1] or $15 [2],")
    go_on.set()
    expect(page.locator(".answer.done math")).to_have_text(["r=a∗b∗c", "x2"])
    page.reload()
    expect(page.locator(".answer.done math")).to_have_text(["r=a∗b∗c", "x2"])
