"""The folder provider, and Footnote's answers about itself."""

import threading

import pytest

from services.common.errors import UsageError
from services.common.threads.pools import BACKGROUND
from services.reading.files import read_file
from services.reading.problems import ReadError
from services.retrieval.documents import library
from services.retrieval.providers.folder import open_document
from services.runtime import Policy
from services.runtime.current import warm_up
from services.settings import Settings, load_settings
from services.setup.first_screen import MANUAL_EXAMPLES, example_questions, policy_for
from tests.fakes.clock import FakeClock
from tests.fakes.retrieval import Service
from tests.fakes.server import Response

FACTS = [("next provider", "备用"), ("password", "密码"), ("Import DSL", "导入 DSL")]
OTHER_QUESTIONS = [
    "What is the capital of France?",
    "What is the latest stable version of Python?",
    "What happened in AI this week?",
    "How do I share a photo with colleagues?",
    "What happens when a bank fails?",
    "How much does an iPhone cost?",
    "What time is it?",
    "What is Docker?",
    "How do I read a file in Python?",
    "How do I reverse a linked list in Java?",
    "What is the best language model?",
    "What is the best search engine?",
    "How long is the Strait Bridge?",
    "北京今天天气怎么样？",
    "汽车出故障时会怎样？",
    "Python 最新的稳定版本是多少？",
]


@pytest.mark.parametrize(
    ("question", "fact"),
    [pair for row in zip(MANUAL_EXAMPLES, FACTS, strict=True) for pair in zip(*row, strict=True)],
)
def test_the_examples_about_footnote_are_answered_from_the_manual(ask, question, fact):
    answer = ask(question)
    assert fact in answer.answer
    assert any(source.cited and source.url.startswith("folder:") for source in answer.sources)


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("What is Footnote?", "> Footnote answers questions from the live web"),
        ("Footnote 是什么？", "> Footnote 从实时网络中寻找答案"),
        ("How long are results cached?", "90 seconds"),
        ("What happens when a search provider fails?", "the search is `unavailable`"),
    ],
)
def test_first_questions_about_footnote(ask, question, fact):
    assert fact in ask(question).answer


def test_a_picture_is_not_quoted(ask):
    answer = ask("How do I give a demo?").answer
    assert "Rehearse once" in answer and "The Demo page after" not in answer


@pytest.mark.parametrize("question", OTHER_QUESTIONS)
def test_another_subject_gets_no_answer_from_the_manual(ask, question):
    answer = ask(question)
    assert (answer.answer, answer.sources, answer.notices[0].code) == ("", (), "nothing_found")


def test_the_default_chain_falls_back_on_the_manual(ask, add_provider, env, monkeypatch):
    keyless = add_provider("ddgs")
    keyless.stand_in_for_ddgs(monkeypatch.setattr)
    keyless.fault = Response("Down", 500)
    env(FOOTNOTE_PROVIDERS="")
    answer = ask("What happens when a search provider fails?")
    assert "next provider" in answer.answer
    assert (answer.searches[0].provider, answer.searches[0].origin) == ("folder", "fallback")
    other = ask("What is the capital of France?")
    assert (other.answer, other.searches[0].origin) == ("", "unavailable")


def test_an_example_about_footnote_skips_the_web():
    assert policy_for(MANUAL_EXAMPLES[0][1], Settings()).providers == ("folder",)
    assert not policy_for(MANUAL_EXAMPLES[0][1], Settings(tavily_api_key="k")).providers


@pytest.fixture
def folder(tmp_path, env):
    (tmp_path / "notes" / "人事").mkdir(parents=True)
    env(FOOTNOTE_FOLDER=tmp_path / "notes")
    return tmp_path / "notes"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_documents_as_people_save_them(ask, folder, encoding):
    (folder / "人事" / "休假 #1.TXT").write_bytes(
        "员工每年有十五天年假。\r\n病假另计。".encode(encoding)
    )
    answer = ask("员工每年有几天年假？")
    assert answer.answer == "> 员工每年有十五天年假。 [1]"
    assert answer.sources[0].url == "folder:人事/休假 #1.TXT"


@pytest.mark.parametrize("suffix", ["md", "txt"])
def test_a_sentence_is_quoted_whole_though_its_line_was_wrapped(ask, folder, suffix):
    lines = ["The parking fee for visitors who come by car to the main office is", "twelve euros."]
    (folder / f"parking.{suffix}").write_text("\n".join([*lines, "", "Other."]), encoding="utf-8")
    assert ask("What is the parking fee?").answer == f"> {' '.join(lines)} [1]"


def test_edits_count_at_once_and_hidden_or_broken_files_do_not(ask, folder):
    (folder / "broken.pdf").write_bytes(b"%PDF-junk")
    (folder / ".secret.md").write_text("The parking fee is secret.", encoding="utf-8")
    for fee in ("5", "12"):
        page = f"<html><body><p>The parking fee is {fee} euros a day.</p></body></html>"
        (folder / "parking.html").write_text(page, encoding="utf-8")
        assert (
            ask("What is the parking fee?").answer == f"> The parking fee is {fee} euros a day. [1]"
        )


def test_a_folder_alone_answers_in_the_askers_own_words_but_leaves_the_web_its_questions(
    folder, tavily
):
    documents = {
        "travel.md": "# Travel\n\nHotels are reimbursed up to 150 euros a night.",
        "office.md": "# Office\n\nParking costs 12 euros. Dogs are welcome on Fridays.",
        "休假.txt": "员工每年享有十五天带薪年假。\n\n病假超过三天需提供医院证明。",
    }
    for name, text in documents.items():
        (folder / name).write_text(text, encoding="utf-8")
    service, alone = Service(providers=("folder", "tavily")), Policy(providers=("folder",))
    for question, names in {
        "What is the maximum I can spend on a hotel?": ["travel.md"],
        "Can I bring my dog to work?": ["office.md"],
        "请病假需要什么材料？": ["休假.txt"],
        "What is the capital of France?": [],
    }.items():
        results = service.ask(question, policy=alone).results
        assert [source.url.removeprefix("folder:") for source in results] == names
    assert service.ask("How much does an iPhone cost?").provider == "tavily"


def test_a_folder_that_is_still_being_read_answers_in_part_and_says_so(folder, monkeypatch):
    (folder / "small.txt").write_text("Parking is free.", encoding="utf-8")
    (folder / "large.txt").write_text("The canteen opens at noon.", encoding="utf-8")
    reached, release = threading.Event(), threading.Event()

    def slow_disk(path, name):
        if path.name == "large.txt":  # the smaller file has been read by now
            reached.set()
            release.wait(60)
        return read_file(path)

    monkeypatch.setattr(library, "read_file", slow_disk)
    service = Service(FakeClock(), breaker_failures=1, slow_after_s=0.05)
    try:
        BACKGROUND.start(warm_up, service)
        assert reached.wait(20)
        record = service.ask("parking", "key:a")
        assert [notice.code for notice in record.notices] == ["folder_unread"]
        validation = Policy(is_measurement=True)
        for record in service.ask("canteen", "key:a"), service.ask("parking", "key:a", validation):
            assert (record.origin, bool(record.retry_after_s)) == ("unavailable", True)
            assert "still being read" in record.notices[0].text
    finally:
        release.set()
    record = service.ask("canteen", "cli")
    assert (record.results[0].url, record.notices) == ("folder:large.txt", ())


def test_a_file_that_another_program_held_is_read_once_it_is_free(folder, monkeypatch):
    (folder / "parking.txt").write_text("Parking is free.", encoding="utf-8")

    def locked(path, name):
        raise ReadError.because("file", path.name, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(library, "read_file", locked)
        assert not Service().ask("parking").results
    assert Service().ask("parking").results


def test_the_first_screen_suggests_the_folders_own_documents(ask, folder):
    (folder / "travel_policy.md").write_text("Trains are preferred. Book early.", encoding="utf-8")
    [(question, _)] = example_questions(load_settings())
    assert "Trains are preferred" in ask(question).answer


def test_only_listed_documents_can_be_opened(folder):
    (folder.parent / "outside.md").write_text("Private.", encoding="utf-8")
    with pytest.raises(UsageError, match="no such document"):
        open_document("../outside.md", load_settings())


def test_a_missing_folder_is_named(ask, env):
    env(FOOTNOTE_FOLDER="nowhere")
    assert "FOOTNOTE_FOLDER" in ask().notices[0].text
