"""Exporting the variant of a finished run."""

import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
import yaml
from typer.testing import CliRunner

from services.cli import cli
from services.common.errors import UsageError
from services.dify.chatflows import BACKED, MODEL, STANDALONE
from services.dify.export import Export
from services.dify.handover import find_handover
from services.dify.packing import ACCEPTANCE, pack_files, pack_zip
from services.prompts import DEFAULTS
from services.prompts.store import draft
from services.runtime import Runtime
from services.settings import load_settings
from services.validation.questions import load_set
from services.validation.records import Question, QuestionSet
from services.validation.running.runner import start_run
from services.validation.setup import set_up, set_up_draft
from services.validation.store import Store
from tests.fakes.model import call_tools, plan, question_in
from tests.fakes.page import Page

QUESTIONS = QuestionSet(
    name="<b>Bridges</b>",
    questions=(
        Question(question="How long is the bridge?", expected="41 km|41公里", category="Size"),
        Question(question='=1+1, "大桥"\n多少钱？', expected="0012", rubric="Names the toll"),
    ),
)
pytestmark = pytest.mark.usefixtures("model", "tavily")


def runtime():
    return Runtime(load_settings())


def hand_over(run_id, variant=""):
    return find_handover(runtime(), Export(load_settings(), DEFAULTS), run_id, variant)


def finish(setup):
    run_id = Store(runtime().db).create_run(setup, QUESTIONS.questions, 100, 1000)
    start_run(runtime(), run_id).result(60)
    return run_id


def measure(modes="off,fast", **choices):
    return finish(set_up(runtime(), QUESTIONS, modes.split(","), judge="none", **choices))


def publish(text):
    store = runtime().prompts
    store.publish({"answer": text + " {{today}}"}, "", store.live())


def node(files, name, node_id):
    nodes = yaml.safe_load(files[name])["workflow"]["graph"]["nodes"]
    return next(each["data"] for each in nodes if each["id"] == node_id)


def prompt_in(files, name, node_id):
    return node(files, name, node_id)["prompt_template"][0]["text"]


def told(run_id, variant=""):
    differences = hand_over(run_id, variant).differences
    return {name: " ".join(each.text for each in found) for name, found in differences.items()}


def test_the_command_writes_the_measured_variant_and_not_the_live_one(env):
    publish("Measured.")
    run_id = measure(models=["a", "b"])
    publish("Later.")
    options = ["--out", "out", "--run", str(run_id), "--variant", "4"]
    result = CliRunner().invoke(cli, ["dify", "export", *options])
    files = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    assert files.keys() == {MODEL, BACKED, STANDALONE, ACCEPTANCE, "guide.en.html", "guide.zh.html"}
    for name in (BACKED, STANDALONE):
        assert "\n\nMeasured." in prompt_in(files, name, "write")
        assert node(files, name, "write")["model"]["name"] == "b"
    for name in (MODEL, BACKED, STANDALONE):
        assert yaml.safe_load(files[name])["app"]["description"].startswith(f"Run #{run_id} ")
        assert b"plan: default, assistant: default, answer: 1" in files[name]
    assert "“answer” was version 1 in the run, and is version 2" in result.output
    assert [b"NOT what was measured" in files[name] for name in (MODEL, BACKED)] == [True, False]
    assert not any(b"secret-key" in content for content in files.values())


def test_the_acceptance_set_is_read_back_and_holds_the_scores():
    files = pack_files(hand_over(measure()))
    Path(ACCEPTANCE).write_bytes(files[ACCEPTANCE])
    assert load_set(Path(ACCEPTANCE))[0].questions == QUESTIONS.questions
    questions, scores = (list(sheet.values) for sheet in openpyxl.load_workbook(ACCEPTANCE))
    assert [row[4] for row in questions[1:]] == ["Right", "No match, unconfirmed"]
    assert scores[1][:2] == ("accuracy", 0.5)
    assert "provisional" in str(scores)


def test_the_guides_call_a_score_provisional_until_it_is_reviewed():
    run_id = measure("fast")

    def guides():
        with zipfile.ZipFile(io.BytesIO(pack_zip(hand_over(run_id)))) as z:
            return [z.read(f"guide.{language}.html").decode() for language in ("en", "zh")]

    english, chinese = guides()
    assert "provisional" in english and "暂定" in chinese
    assert "&lt;b&gt;Bridges" in english and "<b>Bridges" not in english
    Store(runtime().db).save_blind_scores(run_id, {(0, 0): True, (1, 0): False}, {})
    assert "provisional" not in guides()[0]


def test_an_unchanged_footnote_is_what_was_measured():
    publish("Measured.")
    run_id = measure()
    publish("Later.")
    publish("Measured.")  # the same text under a new number
    assert told(run_id) == {MODEL: "", BACKED: "", STANDALONE: ""}


@pytest.mark.parametrize(
    ("name", "value", "affected"),
    [
        ("FOOTNOTE_MODEL", "other", [MODEL]),
        ("FOOTNOTE_SMALL_MODEL", "other", [MODEL]),
        ("FOOTNOTE_PROVIDERS", "tavily,folder", [MODEL, BACKED]),
        ("FOOTNOTE_CONTEXT_CHARS", "3000", [MODEL, BACKED]),
        ("FOOTNOTE_SITES", "example.org", [MODEL, BACKED]),
        ("FOOTNOTE_RERANK_MODEL", "other", [MODEL, BACKED]),
        ("FOOTNOTE_FALLBACK_MODEL", "other", [MODEL]),
        ("FOOTNOTE_SECOND_SEARCH", "false", [MODEL]),
        ("OPENAI_BASE_URL", "http://127.0.0.1:9/v1", [MODEL, BACKED, STANDALONE]),
    ],
)
def test_a_changed_setting_is_told_for_the_chatflows_that_it_reaches(env, name, value, affected):
    run_id = measure("fast")
    env(**{name: value})
    assert [chatflow for chatflow, text in told(run_id).items() if name in text] == affected


def test_a_changed_document_is_told(env):
    Path("docs").mkdir()
    Path("docs/bridge.md").write_text("The bridge is 41 km long.", "utf-8")
    env(FOOTNOTE_FOLDER="docs", FOOTNOTE_PROVIDERS="tavily,folder")
    run_id = measure("fast")
    assert told(run_id)[BACKED] == ""
    Path("docs/bridge.md").write_text("The bridge is closed.", "utf-8")
    assert told(run_id)[BACKED].startswith("FOOTNOTE_FOLDER was 1 file(s)")


@pytest.mark.parametrize(("max_calls", "is_told"), [(0, False), (4, True)])
def test_a_setting_that_changed_before_a_resume_counts_if_answers_were_made_with_it(
    env, max_calls, is_told
):
    store, setup = Store(runtime().db), set_up(runtime(), QUESTIONS, ["fast"], judge="none")
    run_id = store.create_run(setup, QUESTIONS.questions, 100, max_calls)
    start_run(runtime(), run_id).result(60)
    assert store.run(run_id).done == is_told
    env(FOOTNOTE_SECOND_SEARCH="false")
    store.update_run(run_id, max_calls=100)
    start_run(runtime(), run_id).result(60)
    assert ("was default → false in the run" in told(run_id)[MODEL]) == is_told


def test_a_run_that_recorded_no_conditions_claims_nothing():
    store, setup = Store(runtime().db), set_up(runtime(), QUESTIONS, ["fast"], judge="none")
    store.update_run(run_id := finish(setup), setup=setup.model_dump_json())
    assert all("did not record" in text for text in told(run_id).values())


def test_the_chatflows_keep_to_the_sites_of_the_run(env):
    env(FOOTNOTE_SITES="measured.example")
    run_id = measure("fast")
    env(FOOTNOTE_SITES="later.example")
    files = hand_over(run_id).chatflow_files()
    for name in (BACKED, STANDALONE):
        variables = yaml.safe_load(files[name])["workflow"]["environment_variables"]
        assert [v["value"] for v in variables if v["name"] == "SITES"] == ["measured.example"]


def test_a_run_from_before_an_update_of_the_default_prompts_is_not_what_was_measured():
    setup = set_up(runtime(), QUESTIONS, ["fast"], judge="none").replace(defaults_checksum=None)
    reworded = "An update has reworded the default prompts since this run. Run it again."
    assert told(finish(setup)) == {MODEL: reworded, BACKED: reworded, STANDALONE: reworded}


def test_the_standalone_chatflow_tells_of_a_provider_that_it_lacks():
    differences = told(measure("fast", providers=["folder"]))[STANDALONE]
    assert differences == "It searches with Tavily, SerpApi, and the run with Folder."


def test_a_measured_draft_is_exported_with_its_text():
    drafted = draft("answer", "Drafted. {{today}}")
    run_id = finish(set_up_draft(runtime(), QUESTIONS, "fast", drafted, "").replace(judge=""))
    files = hand_over(run_id, "2").chatflow_files()
    assert "\n\nDrafted." in prompt_in(files, BACKED, "write")
    assert prompt_in(files, BACKED, "rewrite").startswith(DEFAULTS["plan"].text[:20])
    assert "an unpublished draft in the run, and is the default" in told(run_id, "2")[MODEL]


def test_the_agent_is_handed_over_only_with_footnote_as_the_model():
    files = hand_over(measure("agent"), "agent").chatflow_files()
    assert (list(files), node(files, MODEL, "footnote")["model"]["name"]) == (
        [MODEL],
        "footnote-agent",
    )


def test_a_wrong_variant_is_refused_with_the_choices():
    run_id = measure()
    for variant in ("1", "0", "3", "quick"):
        with pytest.raises(UsageError, match=r"can be exported: 2 \(fast\)"):
            hand_over(run_id, variant)


def test_an_unfinished_or_unknown_run_is_refused():
    setup = set_up(runtime(), QUESTIONS, ["fast"])
    run_id = Store(runtime().db).create_run(setup, QUESTIONS.questions, 1, 1)
    with pytest.raises(UsageError, match="not finished"):
        hand_over(run_id)
    with pytest.raises(UsageError, match=f"no run 9. The runs: {run_id}"):
        hand_over(9)


def test_the_page_warns_before_the_export_that_footnote_has_changed():
    measure()
    publish("Later.")
    page = Page("dify", measured=True)
    [warning] = page.texts("notice warning")
    assert warning.startswith("Footnote as the model: NOT what was measured.")
    assert [button.proto.label for button in page.app.get("download_button")] == ["Export to Dify"]


def test_each_gap_has_the_share_of_the_runs_answers_that_it_concerns(model):
    model.plan = lambda body: plan("a", "b") if "bridge" in question_in(body) else plan("c")
    handover = hand_over(measure("fast"))
    gaps = {gap.text: (files.text, share.text) for gap, files, share in handover.gaps}
    several = "Several queries for one question: it joins them into one search"
    assert gaps[several] == ("Standalone", "50% (1 of 2)")
    assert gaps["A fallback model"] == ("Backed by Footnote, Standalone", "0% (0 of 2)")
    assert "50%（2 条中有 1 条）" in pack_files(handover)["guide.zh.html"].decode()


def test_the_answers_that_needed_a_second_search_are_counted(model):
    def reply(body):
        wants_more = "tools" in body and "bridge" in question_in(body)
        return call_tools(("web_search", {"query": "toll"})) if wants_more else "It is 41 km [1]."

    model.reply = reply
    second, several, *_ = hand_over(measure("fast")).gaps
    assert second[0].text.startswith("A second search")
    assert (second[2].text, several[2].text) == ("50% (1 of 2)", "0% (0 of 2)")
