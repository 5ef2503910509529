"""The real server behind the shipped nginx.conf, over HTTPS and under a sub-path."""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import threading

import pytest
import requests
import yaml
from playwright.sync_api import expect

from services.chat.conversations import Conversations
from services.operations.alerts import Watcher
from services.records import Answer
from services.runtime import Runtime
from services.settings import load_settings
from services.storage import Database
from tests.conftest import ROOT, require
from tests.fakes.browser import ask, choose, click, finished, go_to, send
from tests.fakes.model import Say
from tests.fakes.server import free_port, wait_until

PASSWORDS = {"FOOTNOTE_PASSWORD": "guest pass", "FOOTNOTE_ADMIN_PASSWORD": "editor pass"}
INVITATION, KEY = "an-invitation-for-the-board", {"Authorization": "Bearer caller-key"}
PHONE = {"viewport": {"width": 390, "height": 844}, "ignore_https_errors": True}
AROUND = """daemon off; master_process off; pid nginx.pid; events {}
http { client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
       scgi_temp_path .; access_log off; include footnote.conf; }"""


@contextlib.contextmanager
def nginx(folder, port, app_url):
    """Run nginx.conf with only what its user fills in, and free ports. Yields the plain port."""
    program = require(shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx")
    certificate = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -keyout privkey.pem -out"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", *certificate.split(), "fullchain.pem", *names]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    text, plain_port = (ROOT / "nginx.conf").read_text(encoding="utf-8"), free_port()
    for shipped, filled in {
        "listen 80;": f"listen 127.0.0.1:{plain_port};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        "/etc/ssl/footnote": str(folder),
        "location / {": "location /assistant/ {",
        "http://127.0.0.1:8501": app_url,
    }.items():
        assert shipped in text
        text = text.replace(shipped, filled)
    (folder / "footnote.conf").write_text(text, encoding="utf-8")
    (folder / "around.conf").write_text(AROUND, encoding="utf-8")

    def is_listening():
        assert process.poll() is None, "nginx refused the configuration"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "around.conf", "-e", "stderr"]) as process:
        try:
            wait_until(is_listening)
            yield plain_port
        finally:
            process.terminate()


@pytest.fixture
def hosted(model, tavily, env, shared_app, tmp_path, cleanup):
    """The app's public address."""
    port = free_port()
    url = f"https://127.0.0.1:{port}/assistant"
    env(**PASSWORDS, FOOTNOTE_PUBLIC_URL=url, FOOTNOTE_INVITATIONS=f"board:{INVITATION}")
    env(FOOTNOTE_API_KEYS="bot:caller-key", REQUESTS_CA_BUNDLE=tmp_path / "fullchain.pem")
    plain_port = cleanup(nginx(tmp_path, port, shared_app().url))
    moved = requests.get(f"http://127.0.0.1:{plain_port}/assistant/?a=b", allow_redirects=False)
    assert moved.headers["Location"] == "https://127.0.0.1/assistant/?a=b"
    return url


def test_an_invited_phone_uploads_asks_and_shares_until_it_is_revoked(
    hosted, model, env, shared_app, visit, cleanup
):
    go_on = threading.Event()
    model.reply = Say(["The bridge is painted vermilion [1]. ", "It is long. " * 9, go_on, "End."])
    phone = visit(f"{hosted}/?invite={INVITATION}", **PHONE)
    expect(phone.locator(".hero")).to_be_visible()
    expect(phone).not_to_have_url(re.compile("invite"))
    [cookie] = [each for each in phone.context.cookies() if each["name"] == "footnote_visitor"]
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/assistant", True, True)

    # Larger than the 1 MB that nginx takes by default.
    text = b"<p>The bridge is painted vermilion.</p><p>Our floor: secret.</p><!--" + b"x" * 2**21
    file = {"name": "notes.html", "mimeType": "text/html", "buffer": text + b"-->"}
    phone.locator("input[type=file]").set_input_files(file)
    expect(phone.get_by_test_id("stChatInputSubmitButton")).to_be_enabled()
    send(phone, "What colour is the bridge?")
    expect(phone.locator(".answer.live")).to_contain_text("vermilion")
    go_on.set()
    expect(finished(phone, 1)).to_contain_text("Our floor")
    phone.reload()
    finished(phone, 1)

    choose(phone, "Share")
    expect(phone.locator(".st-key-share_preview")).to_contain_text("painted vermilion")
    click(phone, "Create a link")
    link = phone.get_by_text(f"{hosted}/shared?link=").inner_text()
    reader = cleanup(phone.context.new_page())
    reader.goto(link)
    expect(finished(reader, 1)).to_contain_text("notes.html")
    assert "Our floor" not in reader.content()
    reader.close()

    model.reply = Say(
        ["It has six lanes [1]. ", "It is wide. " * 9, never_ends := threading.Event()]
    )
    send(phone, "How wide is it?")
    expect(phone.locator(".answer.live")).to_contain_text("six lanes")
    env(FOOTNOTE_INVITATIONS="")
    shared_app()
    expect(phone.get_by_label("Password", exact=True)).to_be_visible()  # checked in mid-answer
    never_ends.set()
    phone.goto(f"{hosted}/?invite={INVITATION}")
    expect(phone.get_by_text("This invitation has been revoked")).to_be_visible()


def test_pages_documents_and_links_keep_the_sub_path(hosted, env, shared_app, visit):
    env(FOOTNOTE_PROVIDERS="folder")
    shared_app()
    page = visit(f"{hosted}/setup/", ignore_https_errors=True)
    page.get_by_label("Password", exact=True).fill("editor pass")
    click(page, "Sign in")
    click(page, page.get_by_role("tab", name="Share"))
    expect(page.get_by_text(f"{hosted}/?invite={INVITATION}")).to_be_visible()
    go_to(page, "Chat", "assistant/?")
    with page.expect_popup() as opened:
        click(page, ask(page, "What happens when a provider fails?").locator("a.cite").first)
    expect(opened.value.locator(".prose.document")).to_be_visible()
    assert opened.value.url.startswith(f"{hosted}/document?path=")
    env(FOOTNOTE_PUBLIC_URL="")  # the open tab's own address must then do
    shared_app()
    choose(page, "Share")
    click(page, "Create a link")
    expect(page.get_by_text(f"{hosted}/shared?link=")).to_be_visible()


def test_the_api_streams_and_mcp_answers_under_the_sub_path(hosted, model):
    for path in ("/v1/models", "/mcp", "/metrics", "/_stcore/metrics"):
        assert requests.get(hosted + path).status_code == 401
    assert requests.get(f"{hosted}/openapi.json").json()["servers"] == [{"url": hosted}]

    go_on = threading.Event()
    model.reply = Say(["The bridge is 41 km long [1]. ", "It is long. " * 9, go_on, "End."])
    body = {
        "model": "footnote-fast",
        "stream": True,
        "messages": [{"role": "user", "content": "How long?"}],
    }
    reply = requests.post(
        f"{hosted}/v1/chat/completions", json=body, headers=KEY, stream=True, timeout=30
    )
    with contextlib.closing(reply):
        assert any(b"bridge" in line for line in reply.iter_lines(chunk_size=None))
    go_on.set()

    call = {"name": "web_search", "arguments": {"query": "strait bridge"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    headers = KEY | {"Accept": "application/json, text/event-stream"}
    found = requests.post(f"{hosted}/mcp", json=message, headers=headers).json()
    assert found["result"]["structuredContent"]["origin"] == "primary"


def test_any_proxy_may_pass_the_sub_path_on_or_take_it_off(env, shared_app):
    env(**PASSWORDS, FOOTNOTE_PUBLIC_URL="https://team.example/assistant")
    app = shared_app()

    def get(path):
        headers = {"Host": "team.example", "Accept": "text/html"}
        return requests.get(app.url + path, headers=headers, allow_redirects=False)

    for start in ("", "/assistant"):
        assert get(f"{start}/healthz").json() and get(f"{start}/v1/models").status_code == 401
        assert re.search("Path=/assistant;.*Secure", get(f"{start}/").headers["Set-Cookie"])
    assert get("/assistant?invite=a").headers["Location"] == "/assistant/?invite=a"
    assert "Path=/;" in requests.get(app.url).headers["Set-Cookie"]


@pytest.mark.parametrize("name", PASSWORDS)
def test_a_short_password_opens_the_app_on_its_own_computer_only(env, shared_app, name):
    env(**PASSWORDS | {name: "1"}, FOOTNOTE_API_KEYS="bot:caller-key")
    url, proxied = shared_app().url, {"X-Forwarded-For": "192.0.2.7"}
    assert requests.get(url).ok and requests.get(f"{url}/v1/models", headers=KEY | proxied).ok
    refused = requests.get(url, headers=proxied)
    assert (refused.status_code, "footnote doctor" in refused.text) == (403, True)


def test_compose_starts_one_container_by_default():
    services = yaml.safe_load((ROOT / "compose.yaml").read_bytes())["services"]
    assert [name for name, service in services.items() if "profiles" not in service] == ["app"]
    assert "redis" not in str(services["app"]).lower()


@pytest.mark.skipif(sys.platform == "win32", reason="terminate() is a crash there")
@pytest.mark.parametrize("server", [("serve", "--no-open"), ("api",)])
def test_a_clean_stop_leaves_no_deleted_text_in_the_data_folder(start_app, server, cleanup):
    app, folder = start_app(server=server), load_settings().data_dir
    other_process = cleanup(contextlib.closing(Database(folder)))
    store = Conversations(other_process)
    store.add_turn("ann", "c", Answer(question="my private matter", mode="fast"))
    store.delete("ann", "c")
    app.process.terminate()
    app.process.wait(30)
    assert [f.name for f in folder.glob("*.db*") if b"private matter" in f.read_bytes()] == []
    assert "Traceback" not in app.log


def test_a_running_server_empties_the_log_at_its_next_look(cleanup):
    runtime = cleanup(contextlib.closing(Runtime(load_settings())))
    store, log = Conversations(runtime.db), runtime.db.path.with_name("footnote.db-wal")
    store.add_turn("ann", "c", Answer(question="my private matter", mode="fast"))
    store.delete("ann", "c")
    assert b"private matter" in log.read_bytes()
    Watcher().look(runtime)
    assert b"private matter" not in log.read_bytes() + runtime.db.path.read_bytes()
