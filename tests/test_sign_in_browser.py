import re
import threading
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.fakes.browser import ask, click, finished, open_menu, send
from tests.fakes.model import Say


def test_the_editor_who_sets_the_passwords_stays_signed_in(shared_app, visit):
    page = visit(f"{shared_app().url}/setup")
    click(page, page.get_by_role("tab", name="Share"))
    page.get_by_label("For visitors").fill("guest pass")
    page.get_by_label("For editors").fill("editor pass")
    click(page, "Save the passwords")
    expect(page.get_by_text("Saved to .env")).to_be_visible()
    open_menu(page)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text("Setup")
    expect(page.get_by_text(f"--host 0.0.0.0 --port {urlsplit(page.url).port}")).to_be_attached()
    assert "editor pass" not in page.content()


def test_the_visitors_password_opens_the_chat_and_no_editors_page(env, shared_app, visit):
    env(FOOTNOTE_PASSWORD="guest pass", FOOTNOTE_ADMIN_PASSWORD="editor pass")
    app = shared_app()
    guest = visit(f"{app.url}/setup")
    for password, outcome in [("wrong", "not the password"), ("guest pass", "Editor's password")]:
        guest.get_by_label("Password", exact=True).fill(password)
        click(guest, "Sign in")
        expect(guest.get_by_text(outcome)).to_be_visible()
    guest.goto(app.url)
    click(guest, "What happens when a search provider fails?")
    expect(finished(guest, 1)).to_contain_text("next provider")
    open_menu(guest)
    expect(guest.get_by_text(re.compile("^(Outage drill|Prompts|Open in Prompts)$"))).to_have_count(
        0
    )
    expect(guest.get_by_role("link", name="For editors")).to_be_visible()


def test_signing_out_clears_every_tab_and_the_code_brings_it_back(env, shared_app, visit, cleanup):
    env(FOOTNOTE_PASSWORD="guest pass")
    page = visit(shared_app().url)

    def sign_in():
        page.get_by_label("Password", exact=True).fill("guest pass")
        click(page, "Sign in")

    sign_in()
    ask(page, "my private matter")
    other_tab = cleanup(page.context.new_page())
    other_tab.goto(page.url)
    finished(other_tab, 1)
    open_menu(page)
    click(page, "Sign out")
    page.get_by_label("Personal code").fill("my own code")
    with page.expect_event("load"):
        click(page, "Lock them and sign out")
    expect(other_tab.get_by_role("button", name="Sign in")).to_be_visible()
    expect(other_tab.get_by_text("my private matter")).to_have_count(0)
    other_tab.close()

    sign_in()
    click(page, page.get_by_text("Unlock my conversations"))
    expect(page.get_by_text("my private matter")).to_have_count(0)
    page.get_by_label("Personal code").fill("my own code")
    click(page, "Unlock")
    expect(page.get_by_text("my private matter").first).to_be_visible()


def test_signing_out_does_not_wait_for_an_answer(model, tavily, env, shared_app, visit):
    env(FOOTNOTE_PASSWORD="guest pass")
    go_on = threading.Event()
    model.reply = Say(["It is ", go_on, "long, and ", model.closed])
    page = visit(shared_app().url)
    page.get_by_label("Password", exact=True).fill("guest pass")
    click(page, "Sign in")
    send(page, "How long is the bridge?")
    expect(page.locator(".answer.live")).to_contain_text("It is")
    open_menu(page)
    click(page, "Sign out")
    click(page, "Close")
    go_on.set()
    expect(page.locator(".answer.live")).to_contain_text("long, and")
    open_menu(page)
    click(page, "Sign out")
    click(page, "Delete them and sign out")
    expect(page.get_by_label("Password", exact=True)).to_be_visible()
