"""What only a browser can show: streaming, rendering, clicks, downloads and signing in."""

import re
import threading
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from services.operations.searches import search_overview
from services.prompts import DEFAULTS
from services.records import now
from services.runtime.current import current_runtime
from tests.fakes.browser import (
    ask,
    choose,
    choose_language,
    choose_mode,
    click,
    close_menu,
    download,
    expand,
    finished,
    go_to,
    open_menu,
    send,
    tick,
)
from tests.fakes.model import Say
from tests.fakes.providers import BRIDGE
from tests.fakes.server import Response, wait_until
from tests.test_chat_page import scripted_reply

QUESTION = "How long is the Strait Bridge?"
PIRATE = 'Talk like a pirate. {{today}} {"cost": "$8"} <b>海盗</b>'
KEEP_SOCKET = """
    WebSocket = class extends WebSocket {
        constructor(...given) { super(...given); window.socket = this }
    }
"""


@pytest.fixture
def chat(model, tavily, shared_app, visit):
    return visit(shared_app().url)


def live_text(page):
    return page.locator(".answer.live .prose")


def test_an_answer_streams_without_its_unfinished_table(model, chat):
    go_on = threading.Event()
    model.reply = Say(["It costs $8 [1] or $15 [2] and\n\n| a |", go_on, " b"])
    send(chat, QUESTION)
    expect(live_text(chat)).to_have_text("It costs $8 [1] or $15 [2] and")
    expect(chat.locator(".hero, .st-key-examples")).to_have_count(0)
    go_on.set()
    answer = finished(chat, 1)
    expect(answer.locator("a.cite").first).to_have_attribute("href", BRIDGE[0]["url"])


def test_markup_from_outside_stays_text(site, model, tavily, chat):
    markup = f"![a]({site.url}/a) :red[x] $a$"
    tavily.hits = [{**BRIDGE[0], "title": markup}]
    model.reply = f"It is long [1] ![b]({site.url}/b.png) [9]."
    answer = ask(chat, markup)
    expect(chat.locator(".question")).to_have_text(markup)
    expect(answer.locator(".prose")).to_contain_text(f"![b]({site.url}/b.png).")
    expect(answer.locator(".card")).to_contain_text(f"1bridges.example{markup}2026-01-02")
    listed = chat.locator(".st-key-conversations button").inner_text()
    assert listed.replace("\u2060", "") == markup
    # Footnote itself reads the link in the question. The browser must ask for nothing.
    assert [(r.path, r.headers["Sec-Fetch-Dest"]) for r in site.requests] == [("/a", None)]


def test_a_panel_opens_in_view_and_offers_its_downloads(chat):
    ask(chat, QUESTION)
    choose(chat, "Details")
    expect(chat.get_by_test_id("stCode").nth(1)).to_contain_text(BRIDGE[0]["text"])
    expect(chat.get_by_test_id("stCode").first).to_be_in_viewport()
    choose(chat, "Copy")
    assert "The bridge is 41 km long [1]" in download(chat, "Download Markdown")
    assert f'href="{BRIDGE[0]["url"]}"' in download(chat, "Download HTML")


def test_the_latest_turn_is_scrolled_into_view(model, chat):
    model.reply = scripted_reply
    chat.set_viewport_size({"width": 1280, "height": 700})
    ask(chat, QUESTION)
    choose_mode(chat, "Research")
    ask(chat, "Write a report on the Strait Bridge")
    expect(chat.locator(".question").last).to_be_in_viewport()
    expect(chat.locator(".labels").last).to_be_in_viewport()
    expect(chat.locator(".question").first).not_to_be_in_viewport()


def test_a_long_follow_up_keeps_its_question_and_sources_in_view(model, chat):
    chat.set_viewport_size({"width": 1280, "height": 700})
    ask(chat, QUESTION)
    go_on = threading.Event()
    model.reply = Say(["Well, ", go_on, "it is long [1].\n\n" * 30])
    click(chat, chat.locator(".st-key-suggestions button").first)
    expect(live_text(chat)).to_have_text("Well,")
    expect(chat.locator(".st-key-suggestions")).to_have_count(0)
    go_on.set()
    finished(chat, 2)
    expect(chat.locator(".question").last).to_be_in_viewport(ratio=1)


def test_an_editor_presents_in_the_visitors_view_with_the_drill_in_reach(
    model, tavily, add_provider, shared_app, visit
):
    add_provider("serpapi")
    page = visit(shared_app().url)
    ask(page, QUESTION)
    open_menu(page)
    click(page, "Switch to the visitor's view")
    expect(page.get_by_role("link", name="Prompts")).to_have_count(0)
    page.reload()
    choose(page, "Details")
    expect(page.locator(".details")).to_contain_text("mode: Fast")
    expect(page.get_by_text(re.compile("Prompts|Sent to the model|Compare|Memory"))).to_have_count(
        0
    )
    open_menu(page)
    expand(page, "Outage drill")
    tick(page, "Switch off Tavily")
    close_menu(page)
    click(page, "Regenerate")
    expect(page.locator(".answer.done .labels")).to_contain_text("SerpApi · fallback")
    assert page.locator("body").inner_text().lower().count("drill") == 2  # "is on", and "End"
    open_menu(page)
    click(page, "Back to the editor's view")
    expect(page.get_by_role("link", name="Prompts")).to_be_visible()


def test_an_opened_passage_moves_no_card_and_stays_open_when_suggestions_arrive(model, chat):
    go_on = threading.Event()
    model.reply, model.suggest = "Tolls [2], length [1].", Say([go_on, model.suggest])
    send(chat, QUESTION)
    cards = chat.locator(".answer.done .card")
    expect(cards).to_have_count(2)
    expect(chat.locator(".st-key-stop")).to_have_count(0)
    places = "cards => cards.map(card => [card.offsetLeft, card.offsetTop, card.offsetWidth])"
    before = cards.evaluate_all(places)
    cards.first.get_by_text("Passage").click()
    go_on.set()
    expect(chat.locator(".st-key-suggestions button")).to_have_count(3)
    choose(chat, "Copy")  # the first run of the whole page since the question
    expect(chat.get_by_text("Download HTML")).to_be_visible()
    expect(chat.locator(".passage:visible")).to_contain_text("carries six lanes")
    assert cards.evaluate_all(places) == before


def test_what_a_question_replaces_is_gone_while_its_answer_streams(model, chat):
    go_on = threading.Event()
    model.reply = Say(["It is long, ", go_on, "41 km [1]."])
    expect(chat.locator(".hero")).to_be_visible()
    send(chat, QUESTION)
    expect(live_text(chat)).to_have_text("It is long,")
    expect(chat.locator(".hero, .st-key-examples, [data-stale=true] button")).to_have_count(0)
    go_on.set()
    expect(finished(chat, 1)).to_contain_text("41 km")


def test_an_answer_goes_on_through_a_rating_another_page_and_a_refresh(model, chat):
    ask(chat, QUESTION)
    go_on = threading.Event()
    model.reply = Say(["Tolls end soon, ", go_on, "in 2031 [1]."])
    send(chat, "When do the tolls end?")
    expect(live_text(chat)).to_have_text("Tolls end soon,")
    click(chat, chat.get_by_test_id("stFeedback").get_by_role("radio").first)
    expect(chat.get_by_label("Add a comment?")).to_be_visible()
    go_to(chat, "Manual", "document")
    expect(chat.locator(".document")).to_be_visible()
    go_to(chat, "Chat", "")
    expect(live_text(chat)).to_have_text("Tolls end soon,")
    chat.reload()
    expect(live_text(chat)).to_have_text("Tolls end soon,")
    go_on.set()
    expect(finished(chat, 2)).to_contain_text("Tolls end soon, in 2031 [1].")
    assert len(model.writes) == 2


def test_an_answer_goes_on_after_the_connection_drops(model, chat):
    chat.add_init_script(KEEP_SOCKET)
    chat.reload()
    go_on = threading.Event()
    model.reply = Say(["Tolls end soon, ", go_on, "in 2031 [1]."])
    send(chat, "When do the tolls end?")
    expect(live_text(chat)).to_have_text("Tolls end soon,")
    with chat.expect_websocket():
        chat.evaluate("socket.close()")
    go_on.set()
    expect(finished(chat, 1)).to_contain_text("Tolls end soon, in 2031 [1].")
    assert len(model.writes) == 1


def test_two_answers_stream_at_once_and_each_ends_in_its_place(model, chat):
    first, second = threading.Event(), threading.Event()
    model.reply = [Say(["It is ", first, "long [1]."]), Say(["They end ", second, "soon [1]."])]
    send(chat, QUESTION)
    expect(live_text(chat)).to_have_text("It is")
    send(chat, "When do the tolls end?")
    expect(live_text(chat)).to_have_text(["It is", "They end"])
    second.set()
    expect(chat.locator(".answer.done .prose")).to_have_text("They end soon [1].")
    expect(chat.locator(".st-key-stop")).to_be_visible()
    first.set()
    finished(chat, 2)
    expect(chat.locator(".prose")).to_have_text(["It is long [1].", "They end soon [1]."])
    expect(chat.locator(".st-key-stop")).to_have_count(0)


def test_a_filter_outlasts_a_look_at_the_menu_while_an_answer_streams(model, chat):
    model.reply = Say(["Half of ", model.closed])
    send(chat, QUESTION)
    expect(live_text(chat)).to_have_text("Half of")
    field = chat.get_by_label("Leave out these sites")
    open_menu(chat)
    expand(chat, "Search filters")
    field.fill("a.example")
    field.press("Enter")
    expect(chat.locator(".st-key-banner_filters")).to_be_visible()
    close_menu(chat)
    open_menu(chat)
    expect(field).to_have_value("a.example")


def test_stop_keeps_what_was_written(model, chat):
    model.reply = Say(["Half of ", model.closed])
    send(chat, QUESTION)
    expect(live_text(chat)).to_have_text("Half of")
    click(chat, "Stop")
    expect(finished(chat, 1)).to_contain_text("Half of Stopped before the end.")


def test_a_conversation_outlasts_a_crash_until_it_is_deleted(shared_app, chat):
    ask(chat, QUESTION)
    chat.goto("about:blank")
    app = shared_app()
    app.kill()
    app.start()
    chat.goto(app.url)
    conversations = chat.locator(".st-key-conversations button")
    click(chat, conversations)
    expect(finished(chat, 1)).to_contain_text("41 km")
    click(chat, chat.get_by_text("Delete this conversation"))
    click(chat, "Delete for good")
    expect(conversations).to_have_count(0)


def test_a_chinese_phone_gets_a_quoted_answer_that_fits_and_opens_its_source(shared_app, visit):
    phone = visit(shared_app().url, locale="zh-CN", viewport={"width": 375, "height": 700})
    click(phone, "搜索服务出故障时会怎样？")
    expect(finished(phone, 1)).to_contain_text("备用搜索服务")
    main = phone.get_by_test_id("stMainBlockContainer")
    assert main.evaluate("e => e.scrollWidth - e.clientWidth") == 0
    with phone.expect_popup() as document:
        click(phone, phone.locator("a.cite").first)
    expect(document.value.get_by_role("heading", name="快速上手")).to_be_visible()


def test_a_phone_attaches_a_file_keeps_its_question_and_asks_on_its_own_date(
    model, tavily, shared_app, visit
):
    # At any hour, one of these zones has another date than the server.
    zones = [ZoneInfo("Pacific/Kiritimati"), ZoneInfo("Pacific/Pago_Pago")]
    zone = next(z for z in zones if now().astimezone(z).date() != now().astimezone().date())
    phone = visit(shared_app().url, timezone_id=zone.key, viewport={"width": 390, "height": 844})
    expect(phone.locator(".hero")).to_be_visible()
    files = [{"name": n, "mimeType": "text/plain", "buffer": b"Red."} for n in ("a.doc", "b.txt")]
    phone.locator("input[type=file]").set_input_files(files)
    expect(phone.get_by_test_id("stChatInputSubmitButton")).to_be_enabled()
    send(phone, QUESTION)
    expect(phone.get_by_text("Could not read a.doc")).to_be_in_viewport()
    expect(phone.get_by_test_id("stChatInputTextArea")).to_have_value(QUESTION)
    phone.get_by_test_id("stChatInputTextArea").press("Enter")
    expect(finished(phone, 1).locator(".card").first).to_contain_text("Attachmentb.txt")
    assert str(now().astimezone(zone).date()) in str(model.writes[0])
    click(phone, phone.get_by_test_id("stExpandSidebarButton"))
    click(phone, "New conversation")
    expect(phone.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")


def test_compared_modes_stream_together_after_a_change_of_language(
    model, tavily, shared_app, visit
):
    together = threading.Event()
    model.reply = Say([together, "It is 41 km long [1]."])
    page = visit(f"{shared_app().url}/compare")
    choose(page, "Agent")
    page.get_by_role("textbox", name="Question").fill(QUESTION)
    choose_language(page, "中文")
    click(page, "对比")
    expect(page.locator(".answer.live")).to_have_count(3)
    together.set()
    finished(page, 3)
    labels = page.locator(".answer .labels")
    expect(labels).to_contain_text(["模式：不搜索", "模式：快速", "模式：智能体"])


def test_an_answer_opens_in_prompts_and_the_outcomes_come_into_view(model, chat):
    model.reply = lambda body: "Arr, 41 km [1]." if "pirate" in str(body) else "It is 41 km [1]."
    chat.set_viewport_size({"width": 1280, "height": 720})
    ask(chat, QUESTION)
    choose(chat, "Details")
    click(chat, "Open in Prompts")
    expect(chat.get_by_role("textbox", name="Question")).to_have_value(QUESTION)
    chat.get_by_role("textbox", name="Draft").fill(PIRATE)
    click(chat, "Compare with live")
    answers = chat.locator(".answer.done")
    expect(answers.locator(".prose")).to_have_text(["It is 41 km [1].", "Arr, 41 km [1]."])
    expect(answers.last).to_be_in_viewport(ratio=1)
    click(chat, "Publish")
    expect(chat.get_by_text("The next question uses it")).to_be_in_viewport()


def test_a_draft_outlasts_another_page_and_a_change_of_language(shared_app, visit):
    page = visit(f"{shared_app().url}/prompts")
    draft = page.get_by_role("textbox", name="Draft")
    draft.fill("Talk like a {{pirate}}.")
    click(page, "Publish")
    expect(page.get_by_text("has no variable {{pirate}}")).to_be_visible()
    go_to(page, "Compare")
    expect(page.get_by_role("heading", level=1)).to_have_text("Compare live")
    go_to(page, "Prompts")
    expect(draft).to_have_value("Talk like a {{pirate}}.")
    for language, purpose in [("中文", "它是谁"), ("English", "Who it is")]:
        choose_language(page, language)
        expect(page.locator(".st-key-leading [data-selected]")).to_have_text(purpose)
        expect(page.locator("textarea").first).to_have_value("Talk like a {{pirate}}.")


def test_typed_work_is_kept_over_a_page_and_a_refresh_or_back_asks_first(shared_app, visit):
    page, asked = visit(f"{shared_app().url}/setup"), []

    def stay(dialog):
        asked.append(dialog.type)
        dialog.dismiss()

    page.on("dialog", stay)
    click(page, page.get_by_role("tab", name="Assistant"))
    page.get_by_label("Tagline").fill("Ask us")
    go_to(page, "Prompts")
    expect(page.locator(".unsaved")).to_have_text("Not saved yet: Setup")
    draft = page.get_by_role("textbox", name="Draft")
    expect(draft).to_have_value(DEFAULTS["assistant"].text)
    draft.fill("Be brief.")
    for count, leave in enumerate(["history.back()", "location.reload()"], 1):
        page.evaluate(leave)
        wait_until(lambda count=count: page.wait_for_timeout(20) or len(asked) == count)
        expect(draft).to_have_value("Be brief.")
    assert asked == ["confirm", "beforeunload"]
    go_to(page, "Setup")
    expect(page.get_by_label("Tagline")).to_have_value("Ask us")
    click(page, page.locator(".st-key-save_assistant button"))
    expect(page.locator(".unsaved")).to_be_empty()
    page.reload()
    page.remove_listener("dialog", stay)
    assert len(asked) == 2


def test_the_live_prompts_are_downloaded_alone_and_in_the_drawn_chatflow(tavily, shared_app, visit):
    current_runtime().prompts.publish({"answer": PIRATE}, "", DEFAULTS)
    page = visit(f"{shared_app().url}/prompts")
    click(page, page.get_by_role("tab", name="Export and import"))
    assert "Talk like a pirate." in download(page, "Export all prompts")
    go_to(page, "Dify")
    expect(page.get_by_test_id("stMainBlockContainer")).to_have_css("max-width", "1280px")
    click(page, page.get_by_text("No, Dify must work without it", exact=True))
    expect(page.locator("svg").get_by_text("Ask Tavily", exact=True)).to_be_visible()
    assert "Talk like a pirate." in download(page, "Download footnote-standalone.yml")


def test_operations_draws_the_searches_without_their_text(tavily, add_provider, shared_app, visit):
    add_provider("serpapi")
    tavily.fault = Response({}, 401)
    app = shared_app()
    page = visit("about:blank")
    page.request.post(f"{app.url}/v1/search", data={"query": "private 1"})
    wait_until(lambda: search_overview(current_runtime(), 1).recent)
    page.goto(f"{app.url}/operations")
    choose(page, "Search details")
    expect(page.get_by_test_id("stVegaLiteChart").locator("svg.marks, canvas")).to_have_count(2)
    expect(page.get_by_role("gridcell", name="pr… (9)", include_hidden=True)).to_have_count(1)
    assert "private 1" not in page.content()
