import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from services.api.serving import announce_problems
from services.common import env_file
from services.common.errors import UsageError
from services.settings import VARIABLES, load_settings
from services.setup.oddities import find_oddities
from services.setup.passwords import find_bad_passwords
from services.setup.saving import save_settings
from tests.conftest import ROOT
from tests.fakes.server import Response, Server

ENV = Path(".env")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "line", ["{}=demo1", '{} = "demo1" ', "export {}='demo1' # 密钥", '{}="demo1\\n"']
)
def test_env_files_as_people_save_them(encoding, line):
    text = f"{line.format('TAVILY_API_KEY')}\r\n# 我的设置\r\nFOOTNOTE_FOLDER=D:\\文档\\new\r\n"
    ENV.write_bytes(text.encode(encoding))
    assert (load_settings().tavily_api_key, str(load_settings().folder)) == (
        "demo1",
        "D:\\文档\\new",
    )


def test_a_windows_path_in_double_quotes():
    ENV.write_text(r'FOOTNOTE_FOLDER="D:\new\team files"', encoding="utf-8")
    assert str(load_settings().folder) == r"D:\new\team files"


def test_a_line_that_cannot_be_read_is_named():
    ENV.write_text('TAVILY_API_KEY=a\nFOOTNOTE_PASSWORD="unclosed\n', encoding="utf-8")
    with pytest.raises(UsageError, match=r"Line 2 of \.env"):
        load_settings()


def test_the_environment_wins_unless_it_is_blank(env):
    ENV.write_text("TAVILY_API_KEY=file\nBOCHA_API_KEY=file\n", encoding="utf-8")
    env(TAVILY_API_KEY="demo1\n", BOCHA_API_KEY="")
    assert (load_settings().tavily_api_key, load_settings().bocha_api_key) == ("demo1", "file")
    with pytest.raises(UsageError, match="TAVILY_API_KEY is set in the environment"):
        save_settings({"TAVILY_API_KEY": "new"})


def test_the_example_file_changes_nothing_and_shows_every_setting_with_its_default():
    without, example = load_settings(), (ROOT / ".env.example").read_text(encoding="utf-8")
    ENV.write_text(example, encoding="utf-8")
    assert load_settings() == without
    ENV.write_text(re.sub(r"(?m)^# (?=[A-Z_0-9]+=)", "", example), encoding="utf-8")
    assert load_settings() == without
    shown = set(re.findall(r"(?m)^(?:# )?([A-Z_0-9]+)=", example))
    assert shown == {*VARIABLES, "FOOTNOTE_ENDPOINT_BACKUP_URL", "FOOTNOTE_ENDPOINT_BACKUP_KEY"}
    assert find_oddities() == []


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("FOOTNOTE_DAILY_PAID_SEARCH=50", "Did you mean FOOTNOTE_DAILY_PAID_SEARCHES?"),
        ("TAVILY_APIKEY=hidden", "Did you mean TAVILY_API_KEY?"),
        ("FOOTNOTE_TAVILY_API_KEY=hidden", "Did you mean TAVILY_API_KEY?"),
        ("FOOTNOTE_ENDPOINT_B_API_URLS=x", "Did you mean FOOTNOTE_ENDPOINT_B_URL?"),
        ("FOOTNOTE_MODEL＝hidden", "Write it as FOOTNOTE_MODEL=value"),
        ("OPENAI_API_KEY：hidden", "Write it as OPENAI_API_KEY=value"),
        ("ＦOOTNOTE_MODEL=hidden", "Write it as FOOTNOTE_MODEL=value"),
    ],
)
def test_a_misspelt_setting_is_named_with_the_nearest_real_one(line, told):
    ENV.write_text(line, encoding="utf-8")
    [oddity] = find_oddities()
    assert told in oddity.text
    assert "hidden" not in oddity.text.lower()


def test_the_variables_of_other_programs_are_left_alone():
    ENV.write_text("DATABASE_URL=x\nANTHROPIC_API_KEY=y\nHTTP_PROXY=", encoding="utf-8")
    assert find_oddities() == []


@pytest.mark.parametrize("name", ["产品手册", "手册", "资料", "文档/合同"])
def test_a_short_chinese_name_saved_as_gbk_is_read_and_saved_back_whole(name):
    ENV.write_bytes(f"FOOTNOTE_FOLDER={name}\r\n".encode("gbk"))
    save_settings({"FOOTNOTE_MODEL": "m"})
    assert (load_settings().folder, find_oddities()) == (Path(name), [])


def test_a_value_in_a_doubtful_encoding_is_named_and_never_saved_back():
    ENV.write_bytes(content := "FOOTNOTE_FOLDER=Müller".encode("cp1252"))
    assert "Windows-1252" in find_oddities()[0].text
    with pytest.raises(UsageError, match="UTF-8"):
        save_settings({"FOOTNOTE_MODEL": "m"})
    assert ENV.read_bytes() == content


def test_the_provider_chain(env):
    env(FOOTNOTE_PROVIDERS="")
    assert load_settings().provider_chain == ("ddgs", "folder")
    env(FOOTNOTE_FOLDER="notes")
    assert load_settings().provider_chain == ("folder",)
    env(FOOTNOTE_PROVIDERS="Tavily, serpapi", TAVILY_API_KEY="a", SERPAPI_API_KEY="b")
    assert load_settings().provider_chain == ("tavily", "serpapi")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("FOOTNOTE_PROVIDERS", "tavly", "tavly is not one of tavily, serpapi, bocha"),
        ("FOOTNOTE_PROVIDERS", "bocha", "BOCHA_API_KEY is not set"),
        ("FOOTNOTE_PROVIDER_RATES", "tavily:0/fortnight", "100/minute"),
        ("FOOTNOTE_CONTEXT_CHARS", "many", "integer"),
        ("OPENAI_BASE_URL", "localhost:11434", "http://"),
        ("OPENAI_API_KEY", "hidden 密钥", "paste it again"),
        ("FOOTNOTE_API_KEYS", "hidden", "name:value"),
    ],
)
def test_a_bad_setting_is_named_and_no_key_is_shown(env, name, value, cause):
    env(**{name: value})
    with pytest.raises(UsageError, match=f"{name}.*{cause}") as error:
        load_settings()
    assert "hidden" not in str(error.value)


@pytest.mark.parametrize(
    "value", ["pa$$ ${HOME} #1", 'it\'s "密" \\n', "C:\\new\\", "a\nOPENAI_API_KEY=b"]
)
def test_saving_keeps_the_value_as_typed_and_the_rest_of_the_file(value):
    ENV.write_bytes("# 备注\r\nTAVILY_API_KEY=demo1".encode("utf-16"))
    save_settings({"FOOTNOTE_MODEL": value})
    settings = load_settings()
    assert (settings.model, settings.tavily_api_key, settings.openai_api_key) == (
        value,
        "demo1",
        "",
    )
    assert "# 备注" in ENV.read_text(encoding="utf-8")


SWITCH_VENDORS = """
import sys, time
from services.setup.saving import save_settings

for n in range(40):
    pair = {"OPENAI_BASE_URL": f"http://127.0.0.1:9/{n}", "OPENAI_API_KEY": f"key-{n}"}
    save_settings({**pair, f"NOTE_{sys.argv[1]}_{n}": "kept"})
    time.sleep(0.01)
"""


@pytest.mark.parametrize("readers_lock", [False, True], ids=["as on Linux", "as on Windows"])
def test_two_writing_processes_lose_nothing_and_no_reader_sees_half(monkeypatch, readers_lock):
    monkeypatch.setattr(env_file, "_READERS_LOCK", readers_lock)
    writers = [subprocess.Popen([sys.executable, "-c", SWITCH_VENDORS, name]) for name in "AB"]
    seen = set()
    while any(writer.poll() is None for writer in writers):
        settings = load_settings()
        seen.add((settings.openai_base_url.rpartition("/")[2], settings.openai_api_key[4:]))
        time.sleep(0.001)
    assert len(seen) > 2 and [pair for pair in seen if pair[0] != pair[1]] == []
    assert ENV.read_text(encoding="utf-8").count("kept") == 80


def test_a_save_that_fails_halfway_changes_nothing_and_leaves_no_copy_of_the_keys():
    ENV.write_text("OPENAI_API_KEY=old\n", encoding="utf-8")
    with pytest.raises(UnicodeError):
        save_settings({"OPENAI_BASE_URL": "http://127.0.0.1:9", "NOTE": "\ud800"})
    holding = [path for path in Path().iterdir() if b"old" in path.read_bytes()]
    assert (holding, ENV.read_text(encoding="utf-8")) == ([ENV], "OPENAI_API_KEY=old\n")


@pytest.mark.parametrize("name", ["FOOTNOTE_PASSWORD", "FOOTNOTE_ADMIN_PASSWORD"])
def test_a_short_password_is_not_saved_and_one_that_is_there_is_named(name):
    with pytest.raises(UsageError, match=f"{name} needs 8 characters"):
        save_settings({name: " 1234567 "})
    ENV.write_text(f"{name}=1", encoding="utf-8")
    save_settings({"FOOTNOTE_MODEL": "m"})
    [problem] = find_bad_passwords(load_settings())
    assert problem.text.startswith(f"{name} needs 8 characters")


def test_a_change_that_would_break_the_settings_is_not_saved():
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        save_settings({"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "nonsense"})
    assert not ENV.exists()


def test_a_local_model_is_called_directly_while_searches_use_the_proxy(
    ask, model, tavily, env, cleanup
):
    proxy = cleanup(Server({"/search": tavily.handle}))
    env(HTTP_PROXY=proxy.url, NO_PROXY="localhost")
    env(OPENAI_BASE_URL=model.base_url.replace("127.0.0.1", "localhost"))
    assert ask().sources
    assert [request.target for request in proxy.requests] == [f"{tavily.url}/search"]
    assert len(model.bodies) == 2


def test_a_key_that_a_provider_echoes_is_in_no_record_or_log(ask, tavily, caplog):
    tavily.fault = Response({"detail": {"error": "Bad key tavily-secret-key"}}, 401)
    caplog.set_level("DEBUG")
    assert "secret-key" not in ask().model_dump_json() + caplog.text + repr(load_settings())


@pytest.mark.parametrize("odd", ["\xa0", "\u3000", "\u200b"])
def test_a_password_that_cannot_be_typed_is_not_saved_and_is_named_at_the_start(odd, capsys):
    with pytest.raises(UsageError, match="FOOTNOTE_PASSWORD holds a special space"):
        save_settings({"FOOTNOTE_PASSWORD": f"open{odd}sesame"})
    Path(".env").write_text(f"FOOTNOTE_PASSWORD=open{odd}sesame", encoding="utf-8")
    announce_problems()  # all that `streamlit run app.py` does
    assert "FOOTNOTE_PASSWORD holds a special space" in capsys.readouterr().err


def test_a_name_is_one_line_and_keeps_a_joined_emoji_whole():
    name = load_settings(keywords={"name": "👩\u200d💻\u202e\n Helper"}).name
    assert name == "👩\u200d💻 Helper"
