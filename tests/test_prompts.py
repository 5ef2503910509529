import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.answering.run import get_answer
from services.common.errors import UsageError
from services.prompts import DEFAULTS, VARIABLE
from services.prompts.editing import export_prompts, read_changes
from services.prompts.store import PromptStore, draft
from services.runtime import Runtime
from services.settings import load_settings
from services.storage import Database

ODD = '{{today}} {"a": {"b": 1}} {x} {} ${HOME} $1 \\1 中文 {{ 7 * 7 }} {%a%} {{a.__class__}}\n'


@pytest.fixture
def store(tmp_path):
    return PromptStore(Database(tmp_path))


def publish(store, text, note=""):
    store.publish({"answer": text}, note, store.live())


def test_a_published_prompt_is_sent_as_typed_with_the_next_question(model, tavily):
    runtime = Runtime(load_settings())
    assert (
        get_answer("Bridge?", "fast", runtime.context("cli")).prompt_versions["answer"] == "default"
    )
    publish(runtime.prompts, ODD)
    ctx = runtime.context("cli")
    assert (
        get_answer("Bridge?", "fast", ctx).prompt_versions.items()
        >= {"plan": "default", "answer": "1"}.items()
    )
    expected = ODD.replace("{{today}}", f"{ctx.today:%A}, {ctx.today}")
    assert f"\n\n{expected}\n\n" in model.writes[-1]["messages"][0]["content"]


def test_history_keeps_every_version_with_restores_and_resets(store):
    for number in range(1, 11):
        publish(store, f"Take {number} {{{{today}}}}", f"note {number}")
    publish(store, store.get("answer", "2").text, "restore")
    assert store.live()["answer"].text == "Take 2 {{today}}"
    publish(store, store.get("answer", "default").text, "reset")
    versions = store.versions("answer")
    assert [(v.version, v.note, v.is_default) for v in versions[:3]] == [
        ("12", "reset", True),
        ("11", "restore", False),
        ("10", "note 10", False),
    ]
    assert versions[0].created_at >= versions[-1].created_at
    with pytest.raises(UsageError, match="no version 13"):
        store.get("answer", 13)


def test_new_defaults_replace_a_reset_but_never_an_edit(store, monkeypatch):
    store.publish({"answer": "Mine {{today}}", "plan": "Mine {{today}}"}, "", store.live())
    store.publish({"plan": DEFAULTS["plan"].text}, "reset", store.live())
    for name in ("answer", "plan"):
        monkeypatch.setitem(DEFAULTS, name, replace(DEFAULTS[name], text="New {{today}}"))
    assert [store.live()[name].text for name in ("answer", "plan")] == [
        "Mine {{today}}",
        "New {{today}}",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [("No date", "{{today}}"), ("{{today}} {{日期}}", "{{日期}}"), (" \n", "between 1 and")],
)
def test_a_bad_prompt_is_refused_by_name_and_nothing_is_saved(store, text, words):
    with pytest.raises(UsageError, match=words):
        store.publish({"plan": "Fine {{today}}", "answer": text}, "", store.live())
    assert store.live() == DEFAULTS


def test_of_editors_who_save_at_once_one_wins_and_the_others_are_told(store, tmp_path):
    seen, together = store.live(), threading.Barrier(6)

    def save(number):
        together.wait()
        try:
            PromptStore(Database(tmp_path)).publish({"answer": f"{number} {{{{today}}}}"}, "", seen)
        except UsageError as error:
            return error.code
        return "saved"

    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(save, range(6)))
    assert sorted(outcomes) == ["conflict"] * 5 + ["saved"]
    assert store.live()["answer"].text == f"{outcomes.index('saved')} {{{{today}}}}"


def test_a_conflict_in_one_prompt_saves_none(store):
    seen = store.live()
    publish(store, "First {{today}}")
    with pytest.raises(UsageError, match="version 1 of answer"):
        store.publish({"plan": "Mine {{today}}", "answer": "Mine {{today}}"}, "", seen)
    assert not store.versions("plan")


@given(
    st.text(" \n\t\r\x85\u2028#:-|'\"\\{}.a中😀", max_size=30).filter(
        lambda t: not VARIABLE.search(t)
    )
)
def test_export_and_import_keep_any_text(text):
    edited = draft("answer", f"{text}{{{{today}}}}{text}")
    data = export_prompts({**DEFAULTS, "answer": edited}).encode()
    assert read_changes(data, DEFAULTS) == {"answer": edited.text.replace("\r\n", "\n")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    text = "用中文回答。\n今天是 {{today}}。"
    exported = export_prompts({**DEFAULTS, "answer": draft("answer", text)})
    assert read_changes(exported.replace("\n", "\r\n").encode(encoding), DEFAULTS) == {
        "answer": text
    }


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not a file of prompts"),
        (b"\x89PNG\r\n\x1a\n\x00\x00", "not a file of prompts"),
        (b"[" * 5000, "not a file of prompts"),
        (b"x" * 2_000_001, "2 MB"),
        (b"answr: Hi", "no prompt called answr"),
        (b"answer: Hi", "must contain {{today}}"),
        (b"stale_results: One\nstale_results: Two", "twice. See line 2"),
        (b"stale_results: |-\n  One\nnot indented\n", "Line 3"),
        (b"stale_results: Cite like this #1 and so on", "Line 1"),
        (b"stale_results: !!python/object/apply:print [hi]", "Line 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_the_cause(data, words):
    with pytest.raises(UsageError, match=words):
        read_changes(data, DEFAULTS)
