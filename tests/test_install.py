"""Footnote installed outside the checkout, as a user would."""

import json
import shutil
import subprocess
import sys

import pytest
import requests
from playwright.sync_api import expect

from tests.conftest import ROOT, require
from tests.fakes.browser import click, settle
from tests.fakes.server import Response

pytestmark = pytest.mark.xdist_group("install")  # one worker, and so one build

# Each link of the navigation bar, and its page's heading.
PAGES = {
    "Compare": "Compare live",
    "Manual": "Get started",
    "Prompts": "Prompts",
    "Validation": "Validation",
    "Dify": "Take it to Dify",
    "Operations": "Operations",
    "Setup": "Setup",
}
UI_PARTS = ["app.py", "pages", "docs", "dify_workflows", ".streamlit"]


def run(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments):
    run(require(shutil.which("uv"), "uv on PATH"), *arguments, "--python", sys.executable)


def install(package, target):
    """Only Footnote is installed afresh. Its dependencies come from the running environment."""
    uv("pip", "install", "--no-deps", "--target", target, package)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder).as_posix() for path in files}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that the wheel is installed in."""
    dist, target = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("installed")
    uv("build", "--wheel", "--out-dir", dist, ROOT)
    install(next(dist.glob("*.whl")), target)
    return target


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """The folder that the last commit is installed in, by its URL."""
    require((ROOT / ".git").exists(), "a git checkout")
    install(f"git+{ROOT.as_uri()}", target := tmp_path_factory.mktemp("from_git"))
    return target


@pytest.fixture
def footnote(installed, env):
    return command_in(installed, env)


def command_in(folder, env):
    """Return the installed command, with the checkout out of its reach."""
    env(PYTHONPATH=folder, PYTHONIOENCODING="utf-8")
    location = run(sys.executable, "-c", "import services; print(services.__file__)")
    assert location.startswith(str(folder))
    return shutil.which("footnote", path=folder / "bin")


def test_the_wheel_answers_from_its_manual(footnote):
    reply = run(footnote, "ask", "What happens when a search provider fails?", "--json")
    assert "next provider" in json.loads(reply)["answer"]


@pytest.fixture
def chinese_web(model, site, add_provider):
    """A search whose one page, in GBK, holds the fact. The model knows it only from there."""
    page = "<meta charset=gbk><p>这座桥的历史很长。</p><p>瓦恩大桥全长4127米。</p>"
    site.routes["/"] = Response(page.encode("gbk"), headers={"Content-Type": "text/html"})
    add_provider("serpapi", hits=[{"title": "瓦恩大桥", "url": site.url, "snippet": "瓦恩大桥"}])
    model.reply = lambda body: (
        "全长4127米【1】。" if "4127" in str(body["messages"]) else "不知道。"
    )


def test_the_wheel_answers_in_chinese_from_the_web(footnote, chinese_web):
    assert run(footnote, "ask", "瓦恩大桥有多长？").startswith("全长4127米[1]。\n\n[1] 瓦恩大桥\n")


def test_an_install_from_git_measures_chinese_questions(from_git, chinese_web, env, tmp_path):
    (tmp_path / "问题.csv").write_bytes("问题,正确答案\n瓦恩大桥有多长？,4127米".encode("gbk"))
    options = ["--modes", "off,fast", "--judge", "none", "--language", "zh", "--out", "结果"]
    run(command_in(from_git, env), "eval", "问题.csv", *options)
    summary = json.loads((tmp_path / "结果" / "summary.json").read_bytes())
    assert [variant["accuracy"]["value"] for variant in summary["variants"]] == [0, 1]


def test_the_wheel_exports_the_chatflows(footnote, tmp_path):
    run(footnote, "dify", "export", "--out", "flows")
    assert files_in(tmp_path / "flows") == files_in(ROOT / "dify_workflows")


def test_the_wheel_serves_every_page(footnote, start_app, visit):
    app = start_app(command=[footnote])
    page = visit(app.url)
    expect(page.locator(".hero")).to_be_visible()
    for link, heading in PAGES.items():
        click(page, page.get_by_role("link", name=link).first)
        expect(page.get_by_role("heading", level=1).first).to_contain_text(heading)
        settle(page)
        expect(page.locator("[data-testid=stException], .notice.failure")).to_have_count(0)
    assert "Traceback" not in app.log


def test_an_install_from_git_holds_every_committed_part(from_git):
    def committed(*paths):
        return run("git", "-C", ROOT, "ls-tree", "-r", "--name-only", "HEAD", *paths).splitlines()

    expected = {path.removeprefix("services/") for path in committed("services")}
    expected |= {f"_ui/{path}" for path in committed(*UI_PARTS)}
    assert files_in(from_git / "services") == expected


def test_streamlit_run_serves_the_app_behind_the_same_gate(start_app, visit):
    server = ["run", ROOT / "app.py", "--server.headless", "true"]
    app = start_app(command=[sys.executable, "-m", "streamlit"], server=server)
    expect(visit(app.url).locator(".hero")).to_be_visible()
    assert requests.get(app.url, headers={"Host": "evil.example"}).status_code == 403
