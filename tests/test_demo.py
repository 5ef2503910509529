"""The rehearsed demo."""

import threading
from datetime import date
from functools import partial
from itertools import combinations

import pytest

from services.answering.labels import is_recording
from services.chat.comparing import Comparisons
from services.chat.session import Chat
from services.common.errors import FootnoteError, UsageError
from services.demo.rehearsal import last_outcome, start_rehearsal
from services.demo.script import Cue, Demo, Opening, Script
from services.llm.attempt import model_breaker
from services.operations.alerts import find_alerts
from services.records import Answer, Filters, Usage
from services.runtime import Policy, Runtime
from services.runtime.current import current_runtime
from services.settings import load_settings
from services.setup.variants import AnswerVariant
from services.spending.ledger import add_up
from tests.fakes.clock import FakeClock, wait_for_pools
from tests.fakes.model import FakeModel, Say
from tests.fakes.page import Page
from tests.fakes.server import HANG, RESET, Response, wait_until
from tests.test_chat_page import QUESTION, last_answer, scripted_reply
from tests.test_conversations import say

FOLLOW_UP = "When did it open?"
COMPARED = (AnswerVariant("mode", "off"), AnswerVariant("mode", "fast"))
SCRIPT = Script(openings=[Opening(question=QUESTION, follow_ups=[FOLLOW_UP], compared=COMPARED)])
CUE = Cue(QUESTION, AnswerVariant("mode", "fast"))


def rehearse(runtime):
    assert start_rehearsal(runtime, date(2031, 3, 1)).done.wait(60)


@pytest.fixture(autouse=True)
def _no_lookup(env):
    env(FOOTNOTE_ALLOW_HOSTS="example.com")  # or the check of the connections would resolve it


@pytest.fixture
def runtime(model, tavily, env):
    """The runtime after a rehearsal."""
    env(FOOTNOTE_FRESH_TTL=0, FOOTNOTE_STALE_TTL=0)
    runtime = Runtime(load_settings())
    Demo(runtime.db).save(SCRIPT, Script(), runtime.settings)
    rehearse(runtime)
    model.reply = "Live [1]."
    return runtime


def ask(chat, question=QUESTION, **options):
    return chat.ask(question, "fast", Filters(), Policy(), **options)


def test_the_manuals_demo_works_offline_after_a_rehearsal(model, tavily, add_provider, env):
    env(FOOTNOTE_FRESH_TTL=0)
    serpapi, model.reply = add_provider("serpapi"), scripted_reply
    editor = Page("demo")
    editor.fill("Title", "Bridges <live>")
    editor.fill("Opening question", QUESTION)
    editor.fill("Follow-ups, one a line", FOLLOW_UP)
    editor.fill("Also on Compare", ["mode:off", "mode:fast"])
    editor.click("Save and rehearse")
    wait_until(lambda: editor.run() or editor.texts("Ready: "))
    assert "Search: SerpApi" in editor.texts("checklist")[0]
    model.plan = model.reply = tavily.fault = serpapi.fault = RESET

    compare = Page("compare")
    compare.click(QUESTION)
    compare.finish()
    assert ["recording · " in variant for variant in compare.texts("answer done")] == [True, True]

    chat = Page("chat")
    assert chat.texts("hero")[0].startswith("Bridges <live>")
    chat.click(QUESTION)
    chat.finish()
    assert "This is a recording from" in last_answer(chat) and "41 km" in last_answer(chat)
    chat.choose("Details", "evidence")
    assert "Checked: supported" in chat.texts('class="evidence"')[0]
    chat.click(FOLLOW_UP)
    chat.finish()
    assert "Searched for" in last_answer(chat) and "Tavily · primary" in last_answer(chat)
    chat.choose("Switch off Tavily", True)
    chat.click("Regenerate")
    chat.finish()
    assert "SerpApi · fallback" in last_answer(chat) and "a recording from" in last_answer(chat)
    assert chat.html("notice failure") == []
    chat.widgets("Details")[-1].set_value("share")
    chat.run()
    chat.click("Create a link")
    assert "shared?link=" in chat.app.code[0].value
    assert Page("validation").html("notice failure") == Page("dify").html("notice failure") == []
    wait_for_pools("WRITES")
    assert current_runtime().db.query("SELECT * FROM asked") == []


def test_a_live_answer_comes_first(runtime):
    chat = Chat(runtime, "ann")
    say(chat, QUESTION)
    [turn] = chat.turns(9)
    assert (turn.answer.answer, turn.is_recording) == ("Live [1].", False)
    assert chat.suggestions(turn, [QUESTION])[0] == FOLLOW_UP


def test_a_chosen_recording_sends_nothing_costs_nothing_and_takes_no_rating(runtime, model, tavily):
    def traffic():
        return len(model.requests), len(tavily.requests), add_up(runtime.ledger.entries())

    chat, before = Chat(runtime, "ann"), traffic()
    ask(chat, f" {QUESTION.lower()[:-1]} ", prefers_recording=True)
    ask(chat, FOLLOW_UP, prefers_recording=True)
    chat.rate(chat.turns(1)[0], 1, "")
    turns = [(turn.is_recording, turn.answer.usage, turn.rating) for turn in chat.turns(9)]
    assert (turns, traffic()) == ([(True, Usage(), None)] * 2, before)


def test_a_follow_up_or_a_filtered_question_is_not_the_rehearsed_one(runtime):
    alone = ask(Chat(runtime, "ann"), FOLLOW_UP, prefers_recording=True)
    filtered = Chat(runtime, "ann").ask(
        QUESTION, "fast", Filters(time_range="day"), Policy(), prefers_recording=True
    )
    assert all(live.done.wait(30) for live in (alone, filtered))
    assert (alone.answer.answer, filtered.answer.answer) == ("Live [1].", "Live [1].")


def test_a_hung_network_gives_way_in_nine_seconds_and_at_once_when_that_is_known(runtime, model):
    clock = FakeClock()
    hung, model.plan, model.reply = Runtime(runtime.settings, clock=clock), HANG, HANG
    for seconds in (9, 0):
        chat, sent = Chat(hung, "ann"), len(model.bodies)
        live = ask(chat)
        if seconds:
            wait_until(lambda sent=sent: len(model.bodies) > sent)
            clock.advance(4)  # the planner is given up, which opens the breaker
            wait_until(partial(find_alerts, hung))
            clock.advance(seconds - 4)
        assert live.done.wait(30)
        assert chat.turns(1)[0].is_recording
    assert len(model.bodies) == sent


def test_the_fallback_model_answers_live_when_the_first_is_known_down(runtime, env, cleanup):
    spare = cleanup(FakeModel())
    spare.reply = "From the spare [1]."
    env(FOOTNOTE_ENDPOINT_SECOND_URL=spare.base_url, FOOTNOTE_FALLBACK_MODEL="spare@second")
    runtime = Runtime(load_settings())
    breaker = model_breaker(runtime.settings.model, runtime.settings, runtime.state)
    breaker.record(FootnoteError("Silent.", code="model_timeout"))
    assert ask(chat := Chat(runtime, "ann")).done.wait(30)
    assert chat.turns(1)[0].answer.answer == "From the spare [1]."


def test_silence_that_no_breaker_hears_of_gives_way_in_nine_seconds(runtime, model):
    clock, model.reply, writes = FakeClock(), HANG, len(model.writes)
    chat = Chat(Runtime(runtime.settings, clock=clock), "ann")
    live = ask(chat)
    wait_until(lambda: len(model.writes) > writes)
    clock.advance(9)
    assert live.done.wait(30) and chat.turns(1)[0].is_recording


def test_a_model_that_is_thinking_is_waited_for(runtime, model):
    clock, go_on, writes = FakeClock(), threading.Event(), len(model.writes)
    model.reply = Say([{"reasoning_content": "Hm."}, go_on, "Live [1]."])
    chat = Chat(Runtime(runtime.settings, clock=clock), "ann")
    live = ask(chat)
    wait_until(lambda: len(model.writes) > writes and live._client.is_replying)
    clock.advance(20)
    wait_until(lambda: any(20 < alarm < 21 for alarm in clock.alarms))
    go_on.set()
    assert live.done.wait(30) and chat.turns(1)[0].answer.answer == "Live [1]."


def test_a_recording_never_takes_a_good_answers_place(runtime, model):
    chat = Chat(runtime, "ann")
    say(chat, QUESTION)
    model.reply = Response({}, 401)
    say(chat, QUESTION, instead_of=chat.turns(1)[0])
    [turn] = chat.turns(9)
    assert (turn.answer.answer, chat.failed_attempt(turn).status) == ("Live [1].", "failed")


def test_recordings_never_take_a_good_comparisons_place(runtime, model):
    comparisons = Comparisons(runtime, "ann", is_editor=False)

    def compare():
        started = comparisons.start(QUESTION, COMPARED, Policy())
        wait_until(lambda: comparisons.open() is not started)
        return comparisons.open()

    good = compare()
    model.reply = Response({}, 401)
    played = compare()
    assert all(map(is_recording, played.answers))
    assert comparisons.better_than(played).id == good.id


def test_a_rehearsal_that_fails_says_why_and_keeps_the_recordings(runtime, model):
    recording, model.reply = Demo(runtime.db).recording(CUE), Response({}, 401)
    rehearse(runtime)
    outcome = last_outcome(runtime)
    assert Demo(runtime.db).recording(CUE) == recording
    assert outcome.failures[CUE.key][-1].code == "model_key"
    assert [c.part.text for c in outcome.connections if c.problem] == ["Model writer"]
    assert "met a fault" in Page("demo").notices[0]


def test_a_rehearsal_stops_while_its_connections_hang(runtime, model):
    model.reply, asked = HANG, len(model.writes)
    rehearsal = start_rehearsal(runtime, date(2031, 3, 1))
    wait_until(lambda: len(model.writes) > asked)
    rehearsal.stop.set()
    wait_until(rehearsal.done.is_set)
    outcome = last_outcome(runtime)
    assert "Model writer" not in [each.part.text for each in outcome.connections]
    assert not outcome.is_flawless and len(model.writes) == asked + 1


def test_an_edited_question_keeps_its_recordings_until_a_rehearsal_succeeds(runtime, model):
    demo, edited = Demo(runtime.db), Script(openings=[Opening(question="Another?")])
    recording, offered = demo.recording(CUE), []

    def edit_and_undo(meanwhile=lambda: None):
        demo.save(edited, SCRIPT, runtime.settings)
        assert not demo.recording(CUE)
        meanwhile()
        demo.save(SCRIPT, edited, runtime.settings)
        return demo.recording(CUE)

    assert edit_and_undo(lambda: offered.append(demo.has_recordings())) == recording
    assert offered == [False]
    model.reply = Response({}, 400)
    assert edit_and_undo(lambda: rehearse(runtime)) == recording
    model.reply = "Live [1]."
    assert edit_and_undo(lambda: rehearse(Runtime(runtime.settings))) is None


@pytest.mark.parametrize(
    ("earlier", "plays"),
    [
        ([QUESTION], True),
        (["Who built the Louvre?", QUESTION, FOLLOW_UP], True),
        ([QUESTION, "Who built the Louvre?"], False),
        ([QUESTION, "Who built the Louvre?", FOLLOW_UP], False),
    ],
)
def test_a_follow_up_plays_only_after_its_own_opening(earlier, plays):
    demo, cue = Demo(current_runtime().db), CUE._replace(question=FOLLOW_UP)
    demo.save(Script(openings=[SCRIPT.openings[0].replace(compared=())]), Script(), load_settings())
    demo.record(cue._replace(opening=QUESTION), Answer(question=FOLLOW_UP, mode="fast"))
    assert bool(demo.find_recording(cue, earlier)) == plays


def test_every_drill_has_a_recording_that_plays_when_the_network_hangs(model, add_provider):
    chain = [add_provider(name).name for name in ("tavily", "serpapi", "brave")]
    runtime = Runtime(load_settings())
    Demo(runtime.db).save(Script(openings=[Opening(question=QUESTION)]), Script(), runtime.settings)
    rehearse(runtime)
    served = {}
    for drill in (drill for count in (1, 2, 3) for drill in combinations(chain, count)):
        chat, policy = Chat(runtime, "ann", is_editor=True), Policy(drill=frozenset(drill))
        assert chat.ask(QUESTION, "fast", Filters(), policy, prefers_recording=True) is None
        search = chat.turns(1)[0].answer.searches[0]
        served[drill] = search.origin if search.origin == "stale" else search.provider
    assert served == {
        drill: next((n for n in chain if n not in drill), "stale") for drill in served
    }

    clock, model.reply, writes = FakeClock(), HANG, len(model.writes)
    chat = Chat(Runtime(runtime.settings, clock=clock), "ann", is_editor=True)
    live = chat.ask(QUESTION, "fast", Filters(), Policy(drill=frozenset(chain)))
    wait_until(lambda: len(model.writes) > writes)
    clock.advance(9)
    assert live.done.wait(30) and chat.turns(1)[0].is_recording


def test_ready_needs_the_drill_of_a_lone_provider_and_is_reached_without_any_key():
    editor = Page("demo")
    editor.fill("Opening question", "What happens when a search provider fails?")
    editor.click("Save and rehearse")
    wait_until(lambda: editor.run() or editor.texts("checklist"))
    assert editor.notices[-1].startswith("Ready: ")
    chat, off = Chat(current_runtime(), "ann", is_editor=True), Policy(drill=frozenset(["folder"]))
    assert chat.ask(editor.widget("Opening question").value, "fast", Filters(), off).done.wait(30)
    assert not chat.turns(1)[0].is_recording
    current_runtime().db.query("DELETE FROM recordings WHERE cue LIKE '%[\"folder\"]%'")
    editor.run()
    assert editor.notices[-1] == "Not ready: 1 of 2 answers have no recording."


def test_ready_is_reached_beside_documents_that_lack_the_answer(model, tavily, env, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "canteen.md").write_text("The canteen opens at noon.", encoding="utf-8")
    env(FOOTNOTE_FOLDER=tmp_path / "notes", FOOTNOTE_PROVIDERS="tavily,folder")
    editor = Page("demo")
    editor.fill("Opening question", QUESTION)
    editor.click("Save and rehearse")
    wait_until(lambda: editor.run() or editor.texts("checklist"))
    assert editor.notices[-1].startswith("Ready: ")


def test_the_pages_open_when_the_scripts_model_is_gone(runtime, env):
    env(OPENAI_BASE_URL="", OPENAI_API_KEY="", FOOTNOTE_MODEL="")
    assert Page("demo").widget("Opening question").value == QUESTION
    compare = Page("compare")
    compare.choose("compared_kind", "model")
    compare.click("Compare")
    assert compare.notices[0].startswith("Choose two or three")


def test_a_second_editor_does_not_overwrite_the_first_unawares(runtime):
    with pytest.raises(UsageError, match="Another editor"):
        Demo(runtime.db).save(Script(title="Mine"), Script(), runtime.settings)


def test_two_editors_changes_are_joined_after_a_warning():
    first, second = Page("demo"), Page("demo")
    second.choose("Opening question", QUESTION)
    first.fill("Title", "Bridges")
    first.click("Save")
    second.click("Save")
    assert second.notices[0].startswith("Another editor")
    second.click("Save")
    saved = Demo(current_runtime().db).script()
    assert saved == Script(title="Bridges", openings=[Opening(question=QUESTION)])
