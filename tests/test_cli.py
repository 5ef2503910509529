import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.app import FOOTNOTE
from tests.fakes.server import Response


def footnote(*arguments, encoding="utf-8"):
    run = subprocess.run(
        [*FOOTNOTE, *arguments], capture_output=True, encoding=encoding, timeout=90
    )
    assert "Traceback" not in run.stderr
    assert "secret-key" not in run.stdout + run.stderr
    return run


def test_ask_prints_the_answer_and_a_second_process_finds_the_cache(model, tavily):
    run = footnote("ask", "How long is the Strait Bridge?")
    assert run.returncode == 0
    assert run.stdout.startswith("The bridge is 41 km long [1].\n\n[1] The Strait Bridge")
    assert "Tavily · primary" in run.stdout
    assert "tolls.example" not in run.stdout and "Read, but not cited: 1" in run.stdout
    record = json.loads(footnote("ask", "How long is the Strait Bridge?", "--json").stdout)
    assert (record["searches"][0]["origin"], len(tavily.queries)) == ("cached", 1)


def test_search_and_read(tavily, site):
    site.routes["/a"] = Response(
        b"Tolls end in 2031.\x1b[2J", headers={"Content-Type": "text/plain"}
    )
    assert len(json.loads(footnote("search", "bridge", "--json").stdout)["results"]) == 2
    run = footnote("read", f"{site.url}/a")
    assert "Tolls end in 2031." in run.stdout
    assert "\x1b" not in run.stdout


def test_a_failure_is_status_1_and_still_json(tavily, site):
    tavily.fault = Response({}, 401)
    for arguments in (["ask", "bridge"], ["search", "bridge"], ["read", f"{site.url}/gone"]):
        run = footnote(*arguments, "--json")
        assert run.returncode == 1
        assert json.loads(run.stdout).keys() & {"notices", "error"}


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["ask", "q", "--mode", "off"], {}, "OPENAI_API_KEY"),
        (["search", "q"], {"FOOTNOTE_PROVIDERS": "tavly"}, "tavily, serpapi"),
        (["serve", "--host", "0.0.0.0"], {}, "FOOTNOTE_PASSWORD"),
        (["serve", "--host", "0.0.0.0"], {"FOOTNOTE_PASSWORD": "1"}, "needs 8 characters"),
        (["api", "--host", "0.0.0.0"], {}, "FOOTNOTE_API_KEYS"),
    ],
)
def test_a_wrong_call_or_setting_is_status_2_and_one_line(env, arguments, settings, cause):
    env(**settings)
    run = footnote(*arguments)
    assert (run.returncode, run.stderr.count("\n"), cause in run.stderr) == (2, 1, True)


def test_a_port_in_use_is_named(site):
    assert "--port" in footnote("serve", "--port", site.url.rpartition(":")[2]).stderr


def test_a_gbk_console_gets_what_it_can_show(model, env):
    env(PYTHONIOENCODING="gbk")
    model.reply = "你好 😀"
    assert footnote("ask", "hi", "--mode", "off", encoding="gbk").stdout.startswith("你好 ?")


def test_doctor_names_what_to_mend(model):
    model.reply = Response({"error": {"message": "bad key model-secret-key"}}, 401)
    run = footnote("doctor")
    assert run.returncode == 1
    assert (
        "FAIL  Model writer: The model endpoint rejected the key. Check OPENAI_API_KEY."
        in run.stdout
    )
    assert "ok    Search: Folder" in run.stdout


def test_a_misspelt_setting_and_a_damaged_database_are_named_beside_clean_json(tmp_path, env):
    env(FOOTNOTE_DAILY_PAID_SEARCH=50, FOOTNOTE_DATA_DIR=tmp_path)
    (tmp_path / "footnote.db").write_bytes(b"not a database" * 100)
    run = footnote("search", "When a search provider fails", "--json")
    assert json.loads(run.stdout)["results"]
    assert "Did you mean FOOTNOTE_DAILY_PAID_SEARCHES?" in run.stderr
    assert "it is damaged" in run.stderr


def test_doctor_names_a_misspelling_that_makes_the_settings_invalid(tmp_path, env):
    env(FOOTNOTE_PROVIDERS="tavily")
    (tmp_path / ".env").write_text("TAVILY_APIKEY=secret-key", encoding="utf-8")
    assert "FAIL  Settings: TAVILY_APIKEY is not a setting" in footnote("doctor").stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_cannot_be_written_ends_in_one_line():
    with Path("/dev/full").open("wb") as full:
        run = subprocess.run(
            [*FOOTNOTE, "search", "failover", "--json"], stdout=full, stderr=subprocess.PIPE
        )
    assert (run.returncode, run.stderr.count(b"\n")) == (2, 1)
    assert b"Make room on the disk" in run.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import services.cli", "streamlit pydantic requests"),
        (
            "from streamlit.testing.v1 import AppTest; import services.runtime.current as r;"
            "r.warm_up = lambda _: None;"
            "assert AppTest.from_string('import app; app.main()').run(timeout=60).chat_input",
            "",
        ),
    ],
    ids=["help", "first page"],
)
def test_no_heavy_library_is_loaded_before_it_is_needed(code, unwanted):
    heavy = (
        f"{unwanted} openai tavily ddgs trafilatura pypdf pandas scipy mcp fastapi celery".split()
    )
    report = f"; import sys; print([name for name in {heavy} if name in sys.modules])"
    run = subprocess.run([sys.executable, "-c", code + report], capture_output=True, text=True)
    assert run.stdout == "[]\n", run.stderr
