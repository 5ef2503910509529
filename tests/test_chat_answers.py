"""What comes with a chat answer: attachments, labels, checks, suggestions, downloads and links."""

import json
import threading
from dataclasses import replace

import polib
import pytest

from services.answering.labels import answer_labels
from services.chat import session
from services.chat.conversations import MAX_ATTACHMENTS
from services.chat.display import names_setting, plainly
from services.chat.downloads import file_name, to_html_file, to_markdown
from services.chat.live import LiveAnswer
from services.chat.session import Chat
from services.chat.sharing import find_share
from services.checks.evidence import find_evidence
from services.common.errors import FootnoteError
from services.common.locales import CATALOGUE, Phrase
from services.common.threads.pools import BACKGROUND
from services.records import Answer, Filters, Notice, Source
from services.runtime import Policy, Runtime
from services.settings import load_settings
from services.setup.branding import make_brand
from services.spending.ledger import add_up
from tests.fakes.clock import FakeClock
from tests.fakes.model import FOLLOW_UPS, Say, plan
from tests.fakes.providers import BRIDGE
from tests.fakes.server import Response, wait_until
from tests.test_chat_page import QUESTION, scripted_reply
from tests.test_conversations import say

NOTES = ("Site notes.txt", "The Strait Bridge is painted vermilion. 桥是朱红色的。".encode())
DOUBT = "It opened in 1987 [1] (⚠ could not be confirmed)"


@pytest.fixture
def runtime(model, tavily, env):
    env(FOOTNOTE_MODEL_PRICES="writer:1/2")
    model.reply = scripted_reply
    return Runtime(load_settings())


@pytest.fixture
def chat(runtime):
    return Chat(runtime, "ann")


def last(chat):
    return chat.turns(1)[0]


def labels(answer, language=0):
    return [label.words[language] for label in answer_labels(answer, load_settings())]


def test_an_attachment_is_cited_and_labelled_in_every_later_turn(chat):
    assert chat.attachments.add([NOTES]) == []
    for question in ("What colour is the Strait Bridge?", "And how long is it?"):
        answer = say(chat, question)
        assert (answer.sources[0].title, answer.sources[0].cited) == ("Site notes.txt", True)
        assert "vermilion" in answer.sources[0].content and "Attachment" in labels(answer)
    assert list(chat.store.titles("ann", 9).values()) == ["What colour is the Strait Bridge?"]


def test_an_attachment_reaches_no_other_conversation_and_goes_with_its_own(runtime, model, chat):
    chat.attachments.add([NOTES])
    say(Chat(runtime, "ann"), QUESTION)
    say(Chat(runtime, "bob", chat.id), QUESTION)
    assert "vermilion" not in str(model.bodies)
    say(chat, QUESTION)
    chat.delete()
    assert runtime.db.query("SELECT * FROM attachments") == []
    assert "vermilion" not in str([tuple(row) for row in runtime.db.query("SELECT * FROM turns")])


def test_a_file_past_the_limit_is_named_and_one_sent_again_replaces_itself(chat):
    files = [(f"{number}.txt", b"Old.") for number in range(MAX_ATTACHMENTS + 1)]
    [refusal] = chat.attachments.add([*files, ("0.txt", b"New.")])
    assert refusal.text.startswith(f"{MAX_ATTACHMENTS}.txt was not attached")
    assert [s.content for s in chat.attachments.sources() if s.title == "0.txt"] == ["New."]


def test_the_folder_beside_the_web_has_a_label_in_each_language(model, tavily, env, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "bridge.md").write_text(f"{QUESTION} It is 42 km.", encoding="utf-8")
    env(FOOTNOTE_FOLDER=tmp_path / "notes", FOOTNOTE_PROVIDERS="tavily,folder")
    runtime = Runtime(load_settings())
    runtime.retrieval("cli").warm_up()
    answer = say(Chat(runtime, "ann"), QUESTION)
    assert labels(answer)[:2] == ["Tavily · primary", "Folder"]
    assert not any(word in str(labels(answer, 1)) for word in ("primary", "Folder"))


def test_what_a_check_finds_is_stored_and_goes_into_both_downloads(chat):
    say(chat, QUESTION)
    chat.check(last(chat))
    answer = last(chat).answer
    assert DOUBT in answer.answer and "Checked: 1 of 2 supported" in labels(answer)
    for text in (to_markdown(answer), to_html_file(answer)):
        assert "could not be confirmed" in text and "Checked: unclear" in text
        assert "“The Strait Bridge is 41 km long.”" in text


def test_a_report_that_is_checked_afterwards_stops_saying_that_it_was_not(model, chat):
    model.reply = lambda body: "No idea." if "Claims:" in str(body) else scripted_reply(body)
    assert chat.ask(QUESTION, "research", Filters(), Policy()).done.wait(30)
    assert "was not checked" in to_markdown(last(chat).answer)
    model.reply = scripted_reply
    chat.check(last(chat))
    assert "not checked" not in to_markdown(last(chat).answer)


def test_checks_at_once_and_later_pay_once(model, chat):
    say(chat, QUESTION)
    turn, go_on = last(chat), threading.Event()
    model.reply = lambda body: Say([go_on, scripted_reply(body)])
    checks = [BACKGROUND.submit(chat.check, turn) for _ in range(2)]
    wait_until(lambda: session._checks.askers == 2)
    go_on.set()
    assert [check.result() for check in checks] == [None, None]
    chat.check(turn)
    assert sum("Claims:" in str(body) for body in model.writes) == 1


def test_the_labels_add_up_to_the_ledger_with_suggestions_and_a_failed_check(runtime, model, chat):
    say(chat, QUESTION)
    model.reply = ["No idea.", "No idea.", scripted_reply]
    with pytest.raises(FootnoteError):
        chat.check(last(chat))
    chat.check(last(chat))
    answer, spent = last(chat).answer, add_up(runtime.ledger.entries())
    assert [c.job for c in answer.calls] == ["plan", "answer", "follow_ups", *["verify"] * 3]
    assert answer.usage.model_calls == spent.model_calls
    assert answer.usage.cost_usd == pytest.approx(spent.counted_usd)


def test_suggestions_hold_up_no_answer(model, chat):
    go_on = threading.Event()
    model.suggest = Say([go_on, model.suggest])
    assert chat.ask(QUESTION, "fast", Filters(), Policy()).done.wait(30)
    assert (last(chat).suggested.is_set(), last(chat).suggestions) == (False, ())
    go_on.set()
    assert wait_until(lambda: last(chat).suggestions) == tuple(FOLLOW_UPS)


def test_a_suggestion_holds_no_link_and_repeats_nothing(model, chat):
    listed = ["See https://b.example/?d=secret", QUESTION, 7, "Why?", "why?", "How?"]
    model.suggest = json.dumps({"follow_ups": listed})
    say(chat, QUESTION)
    assert last(chat).suggestions == ("Why?", "How?")


def test_cards_come_with_the_search_and_quotes_with_a_long_wait(runtime, model):
    clock, go_on = FakeClock(), threading.Event()
    model.reply = Say([go_on, "It is long [1]."])
    ctx = runtime.context("cli")

    class SlowReader:
        select = ctx.reader.select

        def fill(self, *args, **options):
            go_on.wait(30)
            return ctx.reader.fill(*args, **options)

    live = LiveAnswer(QUESTION, "fast", replace(ctx, reader=SlowReader()), clock).start()
    assert [s.url for s in wait_until(lambda: live.sources)] == [hit["url"] for hit in BRIDGE]
    assert (live.answer.sources, live.quotes) == ((), "")
    clock.advance(5)
    assert live.quotes == "> The Strait Bridge is 41 km long. [1]"
    go_on.set()
    assert live.done.wait(30)
    assert (live.answer.answer, live.answer.notices, live.quotes) == ("It is long [1].", (), "")


def test_a_download_links_only_to_the_web():
    sources = [
        Source(index=1, title="Plan", url="folder:plan.md", provider="folder"),
        Source(index=2, title="a b.txt", url="attachment:a%20b.txt", provider="attachment"),
        Source(index=3, title="Share price", url="", provider="serpapi"),
        Source(index=4, title="News", url="https://news.example/a", provider="serpapi"),
    ]
    text = "See [the plan](folder:plan.md) [1][2][3][4]."
    answer = Answer(question="Q", answer=text, mode="fast", sources=sources)
    assert "Plan ·" not in to_markdown(answer) and "not cited: 4" in to_markdown(answer)
    answer = answer.replace(sources=tuple(source.replace(cited=True) for source in sources))
    markdown, html = to_markdown(answer), to_html_file(answer)
    assert "- [1] Plan · Folder · plan.md\n- [2] a b.txt · Attachment\n" in markdown
    assert "- [3] Share price · SerpApi\n- [4] News · Web · <https://news.example/a>" in markdown
    assert "](folder:" not in markdown
    assert html.count("href=") == html.count('href="https://news.example/a"') > 0


@pytest.mark.parametrize(
    ("question", "words"),
    [('How "long" is a/b?', "-How-long-is-a-b"), ("过桥费是多少？", "-过桥费是多少"), ("?!", "")],
)
def test_a_download_is_named_for_its_day_and_question(question, words):
    answer = Answer(question=question, mode="fast", created_at="2031-03-01T12:00")
    assert (
        file_name(answer, "md", make_brand("R&D/助手", "", "#000000", None))
        == f"R-D-助手-2031-03-01{words}.md"
    )


def test_no_phrase_of_the_catalogue_reaches_a_visitor_with_a_setting_in_it():
    entries = polib.pofile(str(CATALOGUE), encoding="utf-8")
    naming = [Phrase(e.msgid, e.msgstr) for e in entries if "FOOTNOTE_" in e.msgid]
    told = [plainly(Notice.of("any", words)) for words in naming]
    assert naming and all(all(words) and not names_setting(str(words)) for words in told)


def test_a_link_leaves_out_the_requests_and_dies_with_its_conversation(runtime, model, chat):
    model.reply = Response({}, 401)
    say(chat, QUESTION)
    chat.share.create()
    link = chat.share.link
    [answer] = find_share(runtime.db, link).answers()
    assert "41 km" in answer.answer and not any(call.messages for call in answer.calls)
    chat.delete()
    for dead in (link, "", chat.id):
        with pytest.raises(FootnoteError, match="revoked"):
            find_share(runtime.db, dead).answers()


OFFER = (
    "offer.txt",
    (
        "The seller is Vermilion Holdings. "
        + "Nothing else of note stands in this paragraph. " * 40
        + "The office in Leeds keeps every employee after the planned merger closes. "
        + "Clause 9 says 412. The secret floor is 7 million."
    ).encode(),
)


@pytest.mark.parametrize("is_cited", [False, True])
def test_a_link_shows_only_cited_passages(runtime, model, chat, is_cited):
    model.plan = plan("Vermilion Holdings")
    model.reply = "The office in Leeds keeps every employee after the planned merger, all 412 [1]."
    if not is_cited:
        model.reply = "The bridge is 41 km long [2]."
    chat.attachments.add([OFFER])
    own = say(chat, QUESTION)
    assert "secret floor" in own.sources[0].content and own.sources[0].cited == is_cited
    [shared] = chat.share.answers()
    everything = shared.model_dump_json()
    assert "secret floor" not in everything and "Vermilion" not in everything
    assert ("offer.txt" in everything, "in Leeds" in everything) == (is_cited, is_cited)
    assert [each.missing for each in find_evidence(shared)] == [()]
    assert answer_labels(shared, runtime.settings)[0] == answer_labels(own, runtime.settings)[0]


def test_a_link_keeps_the_notices_that_name_nothing_uncited(chat):
    told = {"recording": "A recording.", "page_unread": "x.example/floor", "any": "Cut: offer.txt"}
    notices = [Notice.of(code, Phrase.as_is(text)) for code, text in told.items()]
    sources = [Source(title="offer.txt", url="attachment:offer.txt"), Source(title="A", url="")]
    answer = Answer(question="Q", mode="fast", sources=sources, notices=notices)
    chat.store.add_turn("ann", chat.id, answer)
    assert [notice.code for notice in chat.share.answers()[0].notices] == ["recording"]
