import ast
import re
from string import Formatter

import jinja2
import polib
import pytest

from services.common.locales import CATALOGUE, Phrase, phrase, sentences
from services.common.locales.wording import describe_age, listed
from tests.conftest import ROOT

MARKERS = ("phrase", "t")


def marked_calls():
    for path in [ROOT / "app.py", *ROOT.glob("pages/**/*.py"), *ROOT.glob("services/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in MARKERS:
                yield node


def template_phrases():
    for path in ROOT.glob("services/**/templates/*.html"):
        tree = jinja2.Environment().parse(path.read_text(encoding="utf-8"))
        for call in tree.find_all(jinja2.nodes.Call):
            if getattr(call.node, "name", "") in MARKERS:
                yield call.args[0].value


def blanks(text):
    named = {(name, form) for _, name, form, _ in Formatter().parse(text) if name}
    return named, re.findall(r"%[sd]", text)


@pytest.fixture(scope="module")
def calls():
    return list(marked_calls())


@pytest.fixture(scope="module")
def used(calls):
    literals = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    return literals | set(template_phrases())


@pytest.fixture(scope="module")
def catalogue():
    entries = polib.pofile(str(CATALOGUE), encoding="utf-8", check_for_duplicates=True)
    return {entry.msgid: entry.msgstr for entry in entries.translated_entries()}


def test_every_phrase_has_its_chinese(used, catalogue):
    assert sorted(used - catalogue.keys()) == []


def test_the_catalogue_holds_no_unused_entry(used, catalogue):
    assert sorted(catalogue.keys() - used) == []


def test_both_languages_have_the_same_blanks(catalogue):
    assert [text for text, chinese in catalogue.items() if blanks(text) != blanks(chinese)] == []


def test_a_phrase_is_one_literal_so_that_the_catalogue_can_know_it(calls):
    computed = [call for call in calls if not isinstance(call.args[0], ast.Constant)]
    passed_on = {"english"}  # by the two functions called t
    assert {ast.unparse(call.args[0]) for call in computed} == passed_on
    assert [ast.unparse(call) for call in calls if len(call.args) > 1] == []


def test_a_call_fills_in_exactly_the_blanks_of_its_phrase(calls):
    filled = [call for call in calls if call.keywords and isinstance(call.args[0], ast.Constant)]
    for call in filled:
        wanted = {name for name, _ in blanks(call.args[0].value)[0]}
        assert {keyword.arg for keyword in call.keywords} == wanted, ast.unparse(call)


def test_a_value_follows_the_language_and_is_never_read_as_a_template():
    assert phrase("mode: {mode}", mode=phrase("Fast")) == ("mode: Fast", "模式：快速")
    assert phrase("mode: {mode}", mode="{mode.__class__}").text == "mode: {mode.__class__}"


def test_each_language_joins_in_its_own_way():
    assert sentences(Phrase("One.", "一。"), Phrase("Two.", "二。")) == ("One. Two.", "一。二。")
    assert listed("a", Phrase("b", "乙")) == ("a, b", "a、乙")


@pytest.mark.parametrize(
    ("seconds", "english", "chinese"),
    [
        (-3, "1 second", "1 秒"),
        (59.9, "59 seconds", "59 秒"),
        (60, "1 minute", "1 分钟"),
        (7300, "2 hours", "2 小时"),
        (86400, "1 day", "1 天"),
    ],
)
def test_an_age_is_told_in_its_largest_whole_unit(seconds, english, chinese):
    assert describe_age(seconds) == (english, chinese)
