"""Steps in Chromium, for what needs a browser: streaming, signing in, rendering and clicks.

    def test_an_answer_names_its_provider(model, tavily, shared_app, visit):
        page = visit(shared_app().url)
        expect(ask(page, "How long is the bridge?")).to_contain_text("Tavily")

A click on a page that is still moving can miss, so each step first waits until the page is at
rest. Follow a click with an `expect` of its effect, and never click a second time. `settle` is no
substitute: just after a click, the page is still at rest because its rerun has not begun.
"""

import re

from playwright.sync_api import expect

# A page keeps running while it streams an answer. An expander has a fixed height while it moves.
_IS_AT_REST = """() =>
    document.querySelector('[data-test-connection-state=CONNECTED]')?.matches(`
        [data-test-script-state=notRunning],
        :has(.answer.live):not(:has([data-stale=true] :is(button, .stHtml)))
    `)
    && !document.querySelector('[data-testid=stSkeleton], details[style*=height]')
    && !document.getAnimations().some(animation =>
        animation.playState == 'running' && animation.effect.getTiming().iterations != Infinity
    )
"""


def settle(page):
    """Wait until Streamlit is idle, every element has loaded, and nothing moves."""
    page.wait_for_function(_IS_AT_REST)


def click(page, target):
    """Click a locator, or the last button with this label."""
    if isinstance(target, str):
        label = re.compile(f"(^|icon ){re.escape(target)}$")  # an icon's name comes first
        target = page.get_by_role("button", name=label).last
    expect(target).to_be_visible()
    settle(page)
    target.click()


def expand(page, title):
    summary = page.get_by_test_id("stExpander").locator("summary", has_text=title)
    click(page, summary)
    expect(summary.locator("..")).to_have_attribute("open", "")
    settle(page)


def tick(page, label):
    """Switch on a checkbox or a toggle."""
    click(page, page.get_by_text(label))
    expect(page.get_by_label(label)).to_be_checked()


def choose(page, label):
    """Choose the last pill or segment with this label."""
    option = page.get_by_test_id("stButtonGroup").locator("button", has_text=label).last
    click(page, option)
    expect(option).to_have_attribute("data-selected", "true")


def choose_mode(page, title):
    button = page.locator(".st-key-modes button:visible")
    click(page, button)
    click(page, page.get_by_role("menuitem").filter(has_text=title))
    expect(button).to_contain_text(title)


def open_menu(page):
    click(page, page.locator(".st-key-menu button:visible"))
    expect(page.locator(".st-key-menu_items")).to_be_visible()


def close_menu(page):
    settle(page)
    page.keyboard.press("Escape")
    expect(page.locator(".st-key-menu_items")).to_have_count(0)


def choose_language(page, title):
    open_menu(page)
    click(page, page.locator(".st-key-menu_items button", has_text=title))
    expect(page.locator(".st-key-menu_items")).to_have_count(0)


def go_to(page, title, path=None):
    """Follow a link of the navigation bar. `path` is the page's, where it is not the title."""
    click(page, page.get_by_role("link", name=title).first)
    path = title.lower() if path is None else path
    expect(page).to_have_url(re.compile(rf"/{path}(\?|$)"))


def download(page, label):
    """Click a download button, and return the file's text."""
    with page.expect_download() as started:
        click(page, label)
    return started.value.path().read_text(encoding="utf-8")


def send(page, question):
    box = page.get_by_test_id("stChatInputTextArea")
    expect(box).to_be_visible()
    settle(page)
    box.fill(question)
    box.press("Enter")


def finished(page, count):
    """Wait until the page shows this many finished answers, and return the last."""
    expect(page.locator(".answer.done")).to_have_count(count)
    expect(page.locator(".answer.live")).to_have_count(0)
    settle(page)
    return page.locator(".answer.done").last


def ask(page, question):
    """Ask in the chat, and return the finished answer."""
    expect(page.locator(".hero, .answer.done").first).to_be_attached()
    settle(page)
    earlier = page.locator(".answer.done").count()
    send(page, question)
    return finished(page, earlier + 1)
