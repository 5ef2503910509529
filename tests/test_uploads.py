"""Documents that editors upload on Setup."""

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from services.settings import load_settings
from services.setup.saving import save_settings
from services.setup.uploads import (
    delete_uploads,
    safe_name,
    store_uploads,
    upload_folder,
    uploaded_names,
)
from tests.fakes.documents import word
from tests.fakes.retrieval import Service, at_once

PARKING = ("parking.txt", b"Parking is free.")


def stored():
    return {file.name: file.read_bytes() for file in upload_folder(load_settings()).iterdir()}


def test_an_uploaded_document_is_searched_at_once():
    [receipt] = store_uploads([("停车.docx", word("员工停车免费。"))])
    assert (receipt.is_done, receipt.words.text) == (True, "Stored 停车.docx.")
    assert load_settings().folder == load_settings().data_dir / "documents"
    assert Service().ask("停车免费吗").results[0].url == "folder:停车.docx"


@pytest.mark.parametrize(
    ("saved", "keep_keyless", "chain"),
    [
        ({}, True, ("ddgs", "folder")),
        ({}, False, ("folder",)),
        ({"TAVILY_API_KEY": "key"}, True, ("tavily", "folder")),
        ({"TAVILY_API_KEY": "key", "FOOTNOTE_PROVIDERS": "tavily"}, True, ("tavily", "folder")),
        ({"FOOTNOTE_PROVIDERS": "folder,ddgs"}, False, ("folder", "ddgs")),
    ],
)
def test_the_first_upload_keeps_the_web_search_and_adds_none(env, saved, keep_keyless, chain):
    env(FOOTNOTE_PROVIDERS="")
    save_settings(saved)
    store_uploads([PARKING], keep_keyless=keep_keyless)
    assert load_settings().provider_chain == chain


def test_nothing_is_stored_that_the_environment_would_keep_from_being_searched(tavily):
    [receipt] = store_uploads([PARKING])
    assert "FOOTNOTE_PROVIDERS is set in the environment" in receipt.words.text
    assert (receipt.is_done, stored(), load_settings().folder) == (False, {}, None)


def test_an_unreadable_file_is_refused_with_its_cause_and_changes_no_setting():
    [receipt] = store_uploads([("plan.doc", b"old")])
    assert "save it as docx" in receipt.words.text
    assert (receipt.is_done, load_settings().folder) == (False, None)


def test_a_refused_file_stops_no_other():
    receipts = store_uploads([("empty.txt", b""), PARKING])
    assert ([receipt.is_done for receipt in receipts], stored()) == ([False, True], dict([PARKING]))


def test_a_double_click_stores_once():
    receipts = at_once(lambda _: store_uploads([PARKING])[0], range(2))
    assert ([receipt.is_done for receipt in receipts], stored()) == ([True, True], dict([PARKING]))


def test_a_file_of_the_same_name_is_replaced_only_on_request():
    store_uploads([PARKING])
    newer = [("Parking.TXT", b"Parking costs 5 euros.")]
    assert "another file has that name" in store_uploads(newer)[0].words.text
    assert stored() == dict([PARKING])
    assert store_uploads(newer, may_replace=True)[0].words.text == "Replaced parking.txt."
    assert stored() == {"parking.txt": b"Parking costs 5 euros."}


def test_the_users_own_files_can_be_neither_replaced_nor_deleted(tmp_path, env):
    (folder := tmp_path / "notes").mkdir()
    (folder / "parking.txt").write_bytes(b"Mine.")
    env(FOOTNOTE_FOLDER=folder)
    store_uploads([PARKING], may_replace=True)
    assert uploaded_names(load_settings()) == ["parking.txt"]
    delete_uploads(["parking.txt", "../parking.txt"], load_settings())
    assert (stored(), (folder / "parking.txt").read_bytes()) == ({}, b"Mine.")


def test_a_folder_that_has_gone_is_not_made_again(tmp_path, env):
    env(FOOTNOTE_FOLDER=tmp_path / "unplugged")
    assert "Could not store parking.txt" in store_uploads([PARKING])[0].words.text
    assert not (tmp_path / "unplugged").exists()


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../a.md", "a.md"),
        (r"C:\Users\me\a.md", "a.md"),
        ('Q1: "why"?.md', "Q1_ _why__.md"),
        ("CON.md", "CON_.md"),
        (".notes.md", "notes.md"),
        ("报" * 200 + ".md", "报" * 40 + ".md"),
    ],
)
def test_a_name_is_made_safe_for_every_system(name, safe):
    assert safe_name(name) == safe


def test_an_editor_adds_and_deletes_a_document_and_sees_what_is_skipped():
    app = AppTest.from_string(
        "from pages.setup.documents import show_documents\n"
        "from services.runtime.current import current_runtime\n"
        "show_documents(current_runtime())",
        default_timeout=60,
    )
    app._bidi_component_manager = BidiComponentManager()

    def shown():
        assert not app.exception
        return " ".join(element.proto.body for element in app.get("html"))

    app.run().file_uploader[0].upload(*PARKING).run().button[0].click().run()
    assert "Stored parking.txt." in shown()
    (load_settings().folder / "a&b.doc").touch()
    app.run().multiselect[0].select("parking.txt").run().button[1].click().run()
    assert "Documents searched: 0. Files skipped: 1." in shown()
    assert "Could not read a&amp;b.doc" in shown()
    assert list(stored()) == ["a&b.doc"]


def test_a_deleted_document_leaves_none_of_its_words_in_the_index():
    store_uploads([PARKING, ("pay.txt", b"Zanzibar earns 91000.")])
    assert Service().ask("zanzibar").results
    delete_uploads(["pay.txt"], settings := load_settings())
    Service().ask("parking")
    kept = b"".join(file.read_bytes() for file in (settings.data_dir / "index").iterdir())
    assert (b"parking" in kept, b"zanzibar" in kept.lower()) == (True, False)
