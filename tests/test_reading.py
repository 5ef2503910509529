import contextlib
import gzip
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urljoin

import psutil
import pytest

from services.common.errors import FootnoteError, UsageError
from services.common.threads.pools import BACKGROUND, TASKS
from services.common.threads.stopping import Stop
from services.reading.fetching import check_address
from services.reading.files import read_document, read_file
from services.reading.formats import workers
from services.reading.formats.parsing import Document, parse
from services.reading.problems import ReadError
from services.reading.ranking import GAP
from services.reading.reader import Reader
from services.records import Filters, Source
from services.settings import load_settings
from tests.conftest import require
from tests.fakes.clock import FakeClock, wait_for_pools
from tests.fakes.documents import pdf
from tests.fakes.server import HANG, RESET, Response, Server, wait_until

FACT = "The Harbour Bridge is 41 km long."
QUESTION = "How long is the Harbour Bridge?"
PROSE = "<p>Gulls circle over the quay while the ferries come and go through the morning.</p>"
WALL = "Checking your browser before accessing the site. Verify you are human."
STUB = "<p>正在跳转，请稍候……</p>"
CONSENT = f"""<div role="dialog"><p>{"Vi og våre partnere lagrer informasjonskapsler. " * 20}</p>
    <button>Godta alle</button></div>"""
PUBLIC_IP = "93.184.215.14"  # never contacted: see `web`


def article(text=FACT, head=""):
    return f"<html><head>{head}</head><body><article><p>{text}</p></article></body></html>"


def refresh(url):
    return f'<html><meta http-equiv="Refresh" content="0; URL={url}"><body>{STUB}</body></html>'


def typed(body, content_type, **headers):
    return Response(body, headers={"Content-Type": content_type, **headers})


def redirect(location, body=b"", **headers):
    return Response(body, 302, {"Location": location, **headers})


def results(base, *paths):
    return [Source(title="Harbour Bridge", url=base + p, snippet=f"Snippet of {p}") for p in paths]


def paths(server):
    return sorted(request.path for request in server.requests)


def wait_for_quiet():
    """Wait until no thread is left on a page and no worker is left parsing."""
    wait_for_pools("TASKS")


def busy_workers(pool):
    return [worker._process.pid for worker in pool._all - set(pool._idle.queue)]


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def reader(site, clock):
    return Reader(load_settings(), clock)


@pytest.fixture
def web(monkeypatch, cleanup):
    """A loopback server that every *.example name leads to, by way of a public-looking address."""
    server = cleanup(Server())
    server.addresses = {}  # a name's next DNS answers
    server.connected = []
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def fake_resolve(host, port, *arguments, **options):
        if host.endswith(".example"):
            host = (server.addresses.get(host) or [PUBLIC_IP]).pop(0)
        return resolve(host, port, socket.AF_UNSPEC, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)

    def loopback_only(sock, address):
        server.connected.append(address[0])
        if address[0] == PUBLIC_IP:
            address = server._http.server_address
        assert address[0] == "127.0.0.1"
        return connect(sock, address)

    monkeypatch.setattr(socket, "getaddrinfo", fake_resolve)
    monkeypatch.setattr(socket.socket, "connect", loopback_only)
    return server


def test_page_comes_with_its_metadata_and_without_its_furniture(site, reader):
    head = """<title>Bridge opens</title><meta name="author" content="Kari Berg">
        <meta property="article:published_time" content="2024-05-06T10:00:00Z">"""
    body = f"{FACT} Set <b>max_span</b> to [2] * 3 in C:\\*.ini.</p><h2>Quay</h2>{PROSE * 5}<p>"
    site.routes["/"] = Response(article(body, head).replace("<body>", "<body><nav>Sign in</nav>"))
    page = reader.read(site.url)
    assert (page.title, page.date, page.author) == ("Bridge opens", "2024-05-06", "Kari Berg")
    assert page.text.startswith(f"{FACT} Set max_span to [2] * 3 in C:\\*.ini.\n\n## Quay\n")


@pytest.mark.parametrize("declared_in", ["header", "meta", "late meta"])
@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ("今日气温十二度", "gbk", "GBK"),
        ("朱镕基说今日气温十二度", "gbk", "gb2312"),
        ("本日は晴天です", "shift_jis", "Shift_JIS"),
        ("“Café” costs €5", "cp1252", "iso-8859-1"),
        ("“Café” costs €5", "utf-8", "iso-8859-1"),
        ("今日气温十二度", "utf-8", "gb2312"),
    ],
)
def test_charset_gives_the_exact_text(site, reader, text, encoding, label, declared_in):
    script, meta = f"<script>{'var a = 1;' * 2100}</script>", f'<meta charset="{label}">'
    head = {"header": script, "meta": meta + script, "late meta": script + meta}[declared_in]
    content_type = f"text/html; charset={label}" if declared_in == "header" else "text/html"
    site.routes["/"] = typed(article(text, head).encode(encoding), content_type)
    assert reader.read(site.url).text == text


def test_fact_at_the_end_of_two_megabytes_reaches_the_model(site, reader):
    prose = "".join(f"<p>Day {n}. {'The harbour is calm today. ' * 20}</p>" for n in range(3700))
    assert len(prose) > 2_000_000
    site.routes["/long"] = Response(article(f"Log</p>{prose}<p>{FACT}"))
    reading = reader.fill(results(site.url, "/long"), QUESTION)
    [source] = reader.select(QUESTION, [], reading.sources, 1500)
    assert FACT in source.content
    assert len(source.content) <= 1500


@pytest.mark.parametrize("around", ["<h1>Plans</h1>{}", f"<main>{PROSE * 9}{{}}</main>"])
def test_table_rows_keep_their_cells(site, reader, around):
    table = """<table><tr><th>Plan</th><th>Price</th></tr><tr><td>Basic</td><td>$8</td></tr>
        <tr><td><p>Pro</p></td><td><ul><li>$15</li><li>monthly</li></ul></td></tr></table>"""
    site.routes["/"] = Response(f"<html><body>{around.format(table)}</body></html>")
    rows = [line.strip() for line in reader.read(site.url).text.splitlines()]
    assert rows[-4:] == ["| Plan | Price |", "|---|---|", "| Basic | $8 |", "| Pro | $15 monthly |"]


@pytest.mark.parametrize(
    "response",
    [
        typed(pdf(FACT), "application/pdf"),
        typed(pdf(FACT, password=""), "application/octet-stream"),
        typed(FACT.encode(), "text/plain"),
        typed(gzip.compress(article().encode()), "text/html", **{"Content-Encoding": "gzip"}),
        Response(article().encode()),
        Response(f"<p>{FACT}</p>"),
    ],
)
def test_each_kind_of_document_gives_its_text(site, reader, response):
    site.routes["/"] = response
    assert reader.read(site.url).text == FACT


def gzip_bomb(_):
    packer = zlib.compressobj(wbits=31)
    first, more = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return typed(first + more * 1023, "text/html", **{"Content-Encoding": "gzip"})


UNREADABLE = {
    "scan": (typed(pdf(None), "application/pdf"), "no text layer"),
    "locked PDF": (typed(pdf(FACT, password="secret"), "application/pdf"), "password"),
    "broken PDF": (typed(b"%PDF-1.7 junk", "application/pdf"), "damaged"),
    "image": (typed(b"\x89PNG\r\n\x1a\n\0\0", "image/png"), "not a web page"),
    "mislabelled image": (typed(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "text/html"), "not a web page"),
    "403": (Response(article(), 403), "turns automated readers away"),
    "challenge": (Response(article(WALL)), "turns automated readers away"),
    "challenge by title": (Response(article("", "<title>Just a moment...</title>")), "turns"),
    "Chinese challenge": (Response(article("请完成安全验证后继续访问")), "turns"),
    "script only": (Response("<nav>Home</nav><noscript>Enable JavaScript.</noscript>"), "no text"),
    "sign-in words": (Response(article("登录后查看全文。打开App，阅读体验更佳。")), "sign in"),
    "sign-in form": (Response("<p>Bitte anmelden.</p><form><input type=password></form>"), "sign"),
    "consent box": (Response(CONSENT), "accept cookies"),
    "worked-out redirect": (Response(f"{STUB}<script>location = next()</script>"), "JavaScript"),
    "redirect by a loaded script": (Response(f"{STUB}<script src=/go></script>"), "JavaScript"),
    "stub that leads to a file": (Response(refresh("file:///notes.txt")), "not an http(s) address"),
    "500": (Response("Oops", 500), "HTTP 500"),
    "reset": (RESET, "connection failed"),
    "redirect loop": (redirect("/bad"), "redirects too many"),
    "redirect to a file": (redirect("file:///notes.txt"), "not an http(s) address"),
    "gzip bomb": (gzip_bomb, "larger than 10 MB"),
    "huge PDF": (lambda _: Response(b"%PDF-" + bytes(30 * 2**20)), "larger than 30 MB"),
    "million rows": (lambda _: Response("<table>" + "<tr><td>1" * 10**6), "HTML tags"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_unreadable_page_leaves_its_snippet_and_a_notice(site, reader, kind):
    response, reason = UNREADABLE[kind]
    site.routes |= {"/bad": response, "/good": Response(article())}
    reading = reader.fill(results(site.url, "/bad", "/good"), QUESTION)
    [notice] = reading.notices
    assert notice.code == "page_unread"
    assert reason in notice.text
    assert "摘要" in notice.text_zh
    assert reading.read == [f"{site.url}/good"]
    chosen = reader.select(QUESTION, [], reading.sources, 6000)
    assert [source.content for source in chosen] == [
        "Snippet of /bad",
        f"Snippet of /good{GAP}{FACT}",
    ]
    assert paths(site).count("/bad") == (9 if kind == "redirect loop" else 1)
    wait_for_quiet()


@pytest.mark.parametrize(
    "stub",
    [
        refresh("/real"),
        """<meta http-equiv=refresh content="2;url='real'"><p>Un instant.</p>""",
        f'{STUB}<script>window.location.href = "\\/real";</script>',
        "<p>Einen Moment.</p><script>setTimeout(function () {location.replace('/real')})</script>",
        f"""<html><body onload="location='/real'">{STUB}<!-- {"x" * 30_000} --></body></html>""",
    ],
    ids=["refresh", "quoted refresh", "assignment", "timer", "parsed by a worker"],
)
def test_redirect_inside_a_page_is_followed(site, reader, stub):
    site.routes |= {"/": Response(stub), "/real": Response(article())}
    page = reader.read(site.url)
    assert (page.url, page.text) == (f"{site.url}/real", FACT)


def test_redirect_inside_a_page_gets_the_address_check_and_cannot_loop(site, reader, cleanup):
    private = cleanup(Server({"/": Response(article())}))
    site.routes["/"] = Response(refresh(private.url.replace("127.0.0.1", "localhost")))
    site.routes |= {"/a": Response(refresh("/b")), "/b": Response(refresh("/a"))}
    with pytest.raises(ReadError, match="FOOTNOTE_ALLOW_HOSTS"):
        reader.read(site.url)
    with pytest.raises(ReadError, match="redirects too many"):
        reader.read(f"{site.url}/a")
    assert private.requests == []


@pytest.mark.parametrize(
    "extra",
    [
        '<meta http-equiv="refresh" content="300; url=/next">',
        '<noscript><meta http-equiv="refresh" content="0; url=/plain"></noscript>',
        "<script>if (isPhone) location.href = '/mobile'</script>",
        "<script>var location = 'Oslo'</script>",
        "<script>shop.location = 'Oslo'</script>",
        "<script>const leave = () => location.assign('/bye')</script>",
        "<form><input type=password></form>",
        CONSENT,
    ],
    ids=[
        "slow refresh",
        "noscript",
        "condition",
        "variable",
        "field",
        "function",
        "form",
        "consent",
    ],
)
def test_short_page_is_not_taken_for_a_stub_or_a_block_page(site, reader, extra):
    site.routes["/"] = Response(article().replace("<body>", f"<body>{extra}"))
    assert reader.read(site.url).text == FACT


@pytest.mark.parametrize("from_provider", [False, True])
@pytest.mark.parametrize(
    "wall", ["登录后查看全文。打开App，阅读体验更佳。", "Abonnez-vous pour lire la suite. " * 20]
)
def test_block_page_in_any_language_leaves_the_snippet(site, reader, wall, from_provider):
    site.routes["/"] = Response(article(wall))
    snippet, content = "瓦恩大桥全长4127米。", wall if from_provider else ""
    sources = [Source(title="大桥", url=site.url, snippet=snippet, content=content)]
    reading = reader.fill(sources, "瓦恩大桥有多长？")
    assert (reading.read, [notice.code for notice in reading.notices]) == ([], ["page_unread"])
    assert reader.select("瓦恩大桥有多长？", [], reading.sources, 6000)[0].content == snippet


def test_page_that_changed_since_its_snippet_is_still_read(site, reader):
    site.routes["/"] = Response(article())
    sources = [Source(title="News", url=site.url, snippet="Ferries stop running at nine tonight.")]
    assert reader.fill(sources, QUESTION).sources[0].content == FACT


@pytest.mark.parametrize("prose", [PROSE, PROSE * 9], ids=["short", "long"])
@pytest.mark.parametrize(
    ("html", "words"),
    [
        ("<table><tr><td>Opens</td><td><time>2 June 2030</time></td></tr></table>", "2 June 2030"),
        ("<p>It opens on <time>2 June</time> at noon.</p>", "It opens on 2 June at noon."),
        ("<ul><li><time>2 June</time></li><li>Noon</li></ul>", "2 June"),
        ("<h3><button><span>Refunds</span></button></h3><p>Allow ten days.</p>", "Refunds"),
        ("<div><button>Can I cycle?</button><p>Yes, for free.</p></div>", "Can I cycle?"),
        ("<p>Tick <label>Remember</label>, then <button>Pay</button>.</p>", "Remember, then Pay."),
        ("<p>So <math><msup><mn>10</mn><mn>2</mn></msup></math> cars fit.</p>", "So 10^2 cars"),
        ("<p>So <math><mfrac><mn>1</mn><mi>ab</mi></mfrac></math> is left.</p>", "So 1/(ab) is"),
        ("<div id=consent><p>Patients must agree.</p><button>Print</button></div>", "must agree."),
        ("<p>The toll is <output>12</output> euros.</p>", "The toll is 12 euros."),
        ("<figure><pre><code>pip install tolls</code></pre></figure>", "pip install tolls"),
        ("<figure><blockquote>It will hold, she said.</blockquote></figure>", "It will hold"),
        ('<aside class="note"><p>Lorries pay double.</p></aside>', "Lorries pay double."),
        ("<p>So <math>x = 3</math> holds.</p>", "So x = 3 holds."),
        ('<p>So <span style="display: none"><math alttext="x^2"></math></span> holds.</p>', "x^2"),
    ],
)
def test_words_in_unusual_elements_stay_and_controls_go(html, words, prose):
    controls = "<div><button>Share</button> <label>Email</label></div>"
    body = f"<html><body><article>{prose}{html}{controls}{PROSE}</article></body></html>"
    text = parse(Document("http://a.example/", "a.example", "text/html", body.encode())).text
    assert words in text
    assert "Share" not in text
    assert "Email" not in text


@pytest.mark.parametrize("around", ["{}", "<div>{}</div>", '<div id="content">{}</div>'])
def test_tables_keep_their_headings_on_a_page_without_a_frame(around):
    table = """<h2>Fares {}</h2><table><tr><th>Car</th><th>Van</th></tr>
        <tr><td>8</td><td>{}</td></tr></table>"""
    tables = table.format(2031, 15) + table.format(2030, 14)
    body = f"<html><body>{around.format(tables + PROSE)}</body></html>"
    text = parse(Document("http://a.example/", "a.example", "text/html", body.encode())).text
    assert re.findall(r"(?m)^## .*|1[45]", text) == ["## Fares 2031", "15", "## Fares 2030", "14"]


def test_article_about_bot_challenges_is_read(site, reader):
    site.routes["/"] = Response(article(f"Sites say: {WALL} " + "That annoys people. " * 99))
    assert WALL in reader.read(site.url).text


def test_providers_bot_challenge_is_never_a_source_unless_asked_about(site, reader):
    site.routes["/"] = Response("", 403)
    sources = [Source(title="Bridge", url=site.url, snippet=WALL, content=WALL)]
    assert reader.select(QUESTION, [], reader.fill(sources, QUESTION).sources, 6000) == []
    assert reader.fill(sources, 'Why do I see "verify you are human"?').sources == sources


@pytest.mark.parametrize(
    "start",
    [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"],
    ids=["headers", "body"],
)
def test_dripping_page_is_cut_off_once_another_is_in(site, reader, clock, cleanup, start):
    listener = cleanup(socket.create_server(("127.0.0.1", 0)))
    dripping, cut = threading.Event(), threading.Event()

    def drip():
        with contextlib.suppress(ConnectionError), listener.accept()[0] as connection:
            connection.sendall(start)
            dripping.set()
            while not site.closed.wait(0.02):
                connection.sendall(b"a")
        cut.set()

    threading.Thread(target=drip, daemon=True).start()
    site.routes["/good"] = lambda _: dripping.wait(20) and Response(article())
    slow = results(f"http://127.0.0.1:{listener.getsockname()[1]}", "/")
    filling = BACKGROUND.submit(reader.fill, [*slow, *results(site.url, "/good")], QUESTION)
    wait_until(lambda: any(alarm < 1 for alarm in clock.alarms))
    clock.advance(0.8)
    reading = filling.result(20)
    assert [source.content for source in reading.sources] == ["", FACT]
    assert "took too long" in reading.notices[0].text
    assert cut.wait(10)
    wait_for_quiet()


def test_endless_parse_is_killed_and_holds_up_no_other_page(site, reader):
    reader.warm_up()
    wait_for_quiet()
    cells = "<tr><td colspan=99999 rowspan=9999>1<td colspan=1000>2" * 20_000
    site.routes |= {"/table": Response(f"<table>{cells}"), "/pdf": Response(pdf(FACT))}
    stop = Stop()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(reader.fill, results(site.url, "/table"), QUESTION, stop=stop)
        busy = wait_until(lambda: busy_workers(workers.PAGES))
        assert reader.read(f"{site.url}/pdf").text == FACT
        stop.set()
        assert stuck.result(10).read == []
    wait_for_quiet()
    assert not any(map(psutil.pid_exists, busy))


def test_endless_files_leave_the_workers_for_pages_free_and_are_killed(site, reader):
    site.routes["/pdf"] = Response(pdf(FACT))
    with Stop(timeout_s=60) as stop:
        parses = [TASKS.submit(workers.FILES.run, partial(time.sleep, 60), stop) for _ in range(5)]
        wait_until(lambda: len(busy_workers(workers.FILES)) == 2, 30)
        busy = busy_workers(workers.FILES)
        assert reader.read(f"{site.url}/pdf").text == FACT
    assert all(isinstance(each.exception(20), TimeoutError) for each in parses)
    assert not any(map(psutil.pid_exists, busy))


def test_a_large_file_leaves_no_thread_and_no_process_behind():
    pool = workers.Workers(1, keeps_warm=False)
    pids = [pool.run(os.getpid, Stop(timeout_s=30), size_bytes=3_000_000) for _ in range(2)]
    wait_for_quiet()
    assert len(set(pids)) == 2
    assert not any(map(psutil.pid_exists, pids))


def test_a_worker_that_dies_fails_only_its_own_work():
    with pytest.raises(ChildProcessError):
        workers.FILES.run(partial(os._exit, 1), Stop(timeout_s=30))
    assert read_document("a.pdf", pdf(FACT)).text == FACT


def test_command_exits_with_a_page_hanging_and_its_main_module_runs_once(site, tmp_path):
    site.routes |= {"/hang": HANG, "/pdf": Response(pdf(FACT))}
    script = tmp_path / "unguarded.py"
    script.write_text(
        f"""
import sys
from services.reading.reader import Reader
from services.reading.ranking import GAP
from services.reading.formats.parsing import Document, parse
from services.records import Source
from services.settings import load_settings
print([name for name in ("trafilatura", "liteparse", "playwright", "numpy") if name in sys.modules])
reader = Reader(load_settings())
page = reader.read("{site.url}/pdf")
sources = [Source(title="", url="{site.url}/hang"), Source(title="", url="", content="Text")]
print(page.text, reader.fill(sources, "").notices[0].code)
""",
        encoding="utf-8",
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == (f"[]\n{FACT} page_unread\n", "")


def test_eight_pages_have_text_and_a_matching_snippet_moves_one_up(site, reader):
    names = [f"/{n}" for n in range(10)]
    site.routes |= dict.fromkeys(names, Response(article()))
    sources = [source.replace(title="News") for source in results(site.url, *names)]
    sources[1] = sources[1].replace(content="From the provider.")
    sources[9] = sources[9].replace(snippet="A long Harbour Bridge")
    reading = reader.fill(sources, QUESTION)
    assert reading.sources[1] == sources[1]
    assert reader.fill(sources, QUESTION) == reading
    assert paths(site) == ["/0", "/2", "/3", "/4", "/5", "/6", "/9"]


def test_nothing_is_fetched_when_the_provider_gave_the_top_pages(site, reader):
    sources = results(site.url, "/1", "/2", "/3", "/4")
    sources[:3] = [source.replace(content=FACT) for source in sources[:3]]
    assert (reader.fill(sources, QUESTION).sources, site.requests) == (sources, [])


def test_documents_are_never_fetched_and_take_no_pages_place(site, reader):
    site.routes["/a"] = Response(article())
    documents = [Source(title="Bridge", url=f"folder:{n}.md", content=FACT) for n in range(8)]
    sources = [*documents, Source(title="Bridge", url="file:a.md"), *results(site.url, "/a")]
    reading = reader.fill(sources, QUESTION)
    assert (reading.read, reading.notices) == ([f"{site.url}/a"], [])


@pytest.mark.parametrize("long_timeout", [False, True])
def test_further_page_that_hangs_costs_a_moment_and_no_notice(site, reader, clock, long_timeout):
    site.routes |= {**dict.fromkeys(["/1", "/2", "/3"], Response(article())), "/4": HANG}
    sources = results(site.url, "/1", "/2", "/3", "/4")
    filling = BACKGROUND.submit(reader.fill, sources, QUESTION, long_timeout=long_timeout)
    wait_until(lambda: len(site.requests) == 4 and 0.25 in clock.alarms)  # the best 3 are done
    clock.advance(0.8)
    reading = filling.result(20)
    assert (len(reading.read), reading.notices) == (3, [])


def test_further_pages_are_on_other_sites(web):
    web.routes["/"] = Response(article())
    hosts = [f"{name}.example/?{n}" for n, name in enumerate("abcabdde")]
    reading = Reader(load_settings(), FakeClock()).fill(results("http://", *hosts), QUESTION)
    assert [url[7] for url in reading.read] == list("abcde")
    assert (len(web.requests), reading.notices) == (5, [])


def test_a_listed_site_gives_six_pages_at_once(web, env):
    env(FOOTNOTE_SITES="a.example")
    together = threading.Barrier(6, timeout=10)
    web.routes["/"] = lambda _: (together.wait(), Response(article()))[1]
    found = results("http://", *(f"{'docs.' * (n % 2)}a.example/?{n}" for n in range(9)))
    reading = Reader(load_settings(), FakeClock()).fill(found, QUESTION)
    assert (len(reading.read), len(web.requests), reading.notices) == (6, 6, [])


@pytest.mark.parametrize("path", ["http://nota.example/", "/moved", "/stub"])
def test_no_address_outside_the_listed_sites_is_requested(web, env, path):
    env(FOOTNOTE_SITES="a.example")
    outside = "http://nota.example/"
    web.routes |= {"/moved": redirect(outside), "/stub": Response(refresh(outside))}
    url, reader = urljoin("http://a.example", path), Reader(load_settings())
    with pytest.raises(ReadError, match=r"nota\.example.*FOOTNOTE_SITES"):
        reader.read(url)
    extracted = []
    reader.fill(results(url, ""), QUESTION, extract=lambda urls, _: extracted.append(urls) or {})
    assert ("/" in paths(web), extracted) == (False, [])


@pytest.mark.parametrize("excluded", [(), ("b.example",)])
def test_a_result_that_leads_to_another_site_is_that_sites_page(web, ask, add_provider, excluded):
    web.routes |= {"/go": redirect("http://b.example/"), "/": Response(article())}
    hit = {"title": "Harbour Bridge", "url": "http://a.example/go", "snippet": FACT}
    add_provider("serpapi").hits = [hit]
    answer = ask(QUESTION, filters=Filters(exclude_domains=excluded))
    assert [source.url for source in answer.sources] == ([] if excluded else ["http://b.example/"])


def test_pages_are_cached_for_their_lifetime_only(site, reader, clock):
    site.routes["/a"] = Response(article())
    sources, fetches = results(site.url, "/a"), []
    for ttl_s in (0, 90, 90, 0, 30):
        clock.advance(60)
        assert reader.fill(sources, QUESTION, ttl_s=ttl_s).sources[0].content == FACT
        fetches.append(len(site.requests))
    assert fetches == [1, 2, 2, 3, 4]


def test_page_that_hung_is_waited_for_again_only_by_the_patient(site, reader, clock):
    site.routes["/a"] = HANG
    sources = results(site.url, "/a")
    filling = BACKGROUND.submit(reader.fill, sources, QUESTION)
    wait_until(lambda: site.requests)
    clock.advance(4)
    first = filling.result(20)
    site.routes["/a"] = Response(article())
    assert reader.fill(sources, QUESTION) == first
    assert reader.fill(sources, QUESTION, long_timeout=True).sources[0].content == FACT


def test_askers_share_a_visit_and_one_who_stops_spoils_nothing(site, reader):
    release, stop = threading.Event(), Stop()
    site.routes["/a"] = lambda _: release.wait(20) and Response(article())
    sources = results(site.url, "/a")
    with ThreadPoolExecutor() as pool:
        leaves = pool.submit(reader.fill, sources, QUESTION, stop=stop)
        stays = pool.submit(reader.fill, sources, QUESTION)
        wait_until(lambda: reader.fetcher.visits.flights.askers == 2)
        stop.set()
        assert leaves.result(10).notices == []
        release.set()
        assert stays.result(20).sources[0].content == FACT
    assert paths(site) == ["/a"]


def test_one_question_reads_eight_pages_at_once(site, reader):
    names, stop = [f"/{n}" for n in range(10)], Stop()
    site.routes |= {**dict.fromkeys(names, HANG), "/other": Response(article())}
    with ThreadPoolExecutor() as pool:
        for part in (names[:5], names[5:]):
            pool.submit(reader.fill, results(site.url, *part), QUESTION, stop=stop)
        wait_until(lambda: len(site.requests) >= 8)
        reader.read(f"{site.url}/other")
        requested = len(site.requests)
        stop.set()
    assert requested == 8 + 1


@pytest.mark.parametrize("url", ["file:///notes.txt", "ftp://127.0.0.1/a", "bridge", "http://", ""])
def test_reading_something_that_is_no_web_address_is_a_usage_error(reader, url):
    with pytest.raises(UsageError, match="https://"):
        reader.read(url)


def test_unlisted_private_address_is_never_requested(site, reader, cleanup, tmp_path):
    private = cleanup(Server({"/": Response(article())}))
    port = private.url.rpartition(":")[2]
    (tmp_path / "notes.txt").write_text(FACT, encoding="utf-8")
    site.routes["/hop"] = redirect(f"http://localhost:{port}/")
    urls = [f"http://localhost:{port}/", f"{site.url}/hop", (tmp_path / "notes.txt").as_uri()]
    extracted = []
    reading = reader.fill(results("", *urls), QUESTION, extract=lambda *a: extracted.append(a))
    assert (reading.read, private.requests, extracted) == ([], [], [])
    assert "FOOTNOTE_ALLOW_HOSTS" in reading.notices[0].text


@pytest.mark.parametrize("host", ["127.0.0.1", "LOCALHOST", "[::ffff:127.0.0.1]", "a@127.0.0.1"])
def test_loopback_is_refused_by_default_however_it_is_written(host):
    with pytest.raises(ReadError) as refusal:
        check_address(f"http://{host}/", load_settings())
    assert refusal.value.code == "private_address"


def test_vpn_addresses_are_explained_and_the_providers_text_still_answers(web):
    web.addresses["a.example"] = ["198.18.0.7"]
    with pytest.raises(ReadError, match="VPN") as refusal:
        check_address("https://a.example/", load_settings())
    assert refusal.value.code == "private_address"
    sources = [Source(title="Bridge", url="https://a.example/", content=FACT)]
    assert Reader(load_settings(), FakeClock()).fill(sources, QUESTION).sources == sources
    assert web.connected == []


def test_connection_goes_to_the_address_that_was_checked(web):
    web.routes["/"] = Response(article())
    web.addresses["a.example"] = [PUBLIC_IP, "127.0.0.1"]
    assert Reader(load_settings(), FakeClock()).read("http://a.example/").text == FACT
    assert web.connected == [PUBLIC_IP]
    assert web.requests[0].headers["Host"] == "a.example"


def test_certificate_is_checked_against_the_name(web, env, tmp_path):
    options = "-x509 -newkey rsa:2048 -nodes -keyout key.pem -out site.pem -subj /CN=a.example"
    openssl = require(shutil.which("openssl"), "openssl on PATH")
    command = [openssl, "req", *options.split(), "-addext", "subjectAltName=DNS:a.example"]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("site.pem", "key.pem")
    web._http.socket = context.wrap_socket(web._http.socket, server_side=True)
    web.routes["/"] = Response(article())
    env(REQUESTS_CA_BUNDLE=tmp_path / "site.pem")
    reader = Reader(load_settings(), FakeClock())
    assert reader.read("https://a.example/").text == FACT
    with pytest.raises(ReadError, match="could not be verified"):
        reader.read("https://b.example/")


def test_pages_use_the_proxy_after_the_address_check(web, site, env, cleanup):
    proxy = cleanup(Server({"/": Response(article()), "/hop": redirect("http://inside.example/")}))
    site.routes["/"] = Response(article("Direct."))
    web.addresses["inside.example"] = ["127.0.0.1"]
    env(HTTP_PROXY=proxy.url, NO_PROXY="127.0.0.1")
    reader = Reader(load_settings(), FakeClock())
    assert reader.read("http://a.example/").text == FACT
    assert reader.read(site.url).text == "Direct."
    with pytest.raises(ReadError, match="private"):
        reader.read("http://b.example/hop")
    web.addresses["c.example"] = ["unknown to the local DNS"]
    with pytest.raises(ReadError, match="cannot be checked before the proxy"):
        reader.read("http://c.example/")
    assert [r.target for r in proxy.requests] == ["http://a.example/", "http://b.example/hop"]
    assert web.requests == []


def test_redirect_keeps_its_cookie_within_the_site_and_its_body_is_not_read(web):
    endless = iter(lambda: b"a" * 1000, None)
    web.routes |= {
        "/": redirect("/桥".encode().decode("latin-1"), endless, **{"Set-Cookie": "seen=1"}),
        "/%E6%A1%A5": redirect("http://b.example/end"),
        "/end": Response(article()),
    }
    assert (
        Reader(load_settings(), FakeClock()).read("http://a.example/").url == "http://b.example/end"
    )
    assert [request.headers["Cookie"] for request in web.requests] == [None, "seen=1", None]


def test_fast_takes_the_snippet_instead_of_waiting_for_a_site(web):
    web.routes |= dict.fromkeys(["/1", "/2", "/3"], Response(article()))
    sources = results("http://", "a.example/1", "www.a.example/2", "b.example/3")
    reading = Reader(load_settings(), FakeClock()).fill(sources, QUESTION)
    assert [source.content for source in reading.sources] == [FACT, "", FACT]
    assert "a moment ago" in reading.notices[0].text


def test_patient_reader_waits_its_turn(web, clock):
    web.routes |= dict.fromkeys(["/1", "/2"], Response(article()))
    sources, reader = results("http://a.example", "/1", "/2"), Reader(load_settings(), clock)
    filling = BACKGROUND.submit(reader.fill, sources, QUESTION, long_timeout=True)
    wait_until(lambda: web.requests and 3 in clock.alarms)
    assert paths(web) == ["/1"]
    clock.advance(3)
    assert len(filling.result(20).read) == 2


def test_extract_is_called_once_for_failed_pages_but_not_for_refusals(web):
    web.routes |= {"/500": Response("", 500), "/reset": RESET, "/403": Response("", 403)}
    sources = results("http://", "a.example/500", "b.example/reset", "c.example/403")
    calls = []

    def extract(urls, stop):
        calls.append(urls)
        assert stop.left_s == 4
        return dict(zip(urls, [FACT, WALL], strict=True))

    reader = Reader(load_settings(), FakeClock())
    for _ in range(2):
        reading = reader.fill(sources, QUESTION, extract=extract)
        assert [source.content for source in reading.sources] == [FACT, "", ""]
        assert len(reading.notices) == 2
    assert calls == [["http://a.example/500", "http://b.example/reset"]]


def test_failing_extract_leaves_the_snippet_and_never_hears_of_the_intranet(web, site):
    web.routes["/"] = site.routes["/"] = Response("", 500)
    calls = []

    def extract(urls, stop):
        calls.append(urls)
        raise FootnoteError("Quota spent.")

    sources = results("", "http://a.example/", site.url)
    reading = Reader(load_settings(), FakeClock()).fill(sources, QUESTION, extract=extract)
    assert (reading.sources, calls) == (sources, [["http://a.example/"]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_markdown_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "# 报销制度\n\n## 差旅\n\n员工出差住宿每晚不得超过五百元，写 <html> 也只是文字。"
    (path := tmp_path / "a.md").write_text(text, encoding=encoding, newline="\r\n")
    assert (read_file(path).title, read_file(path).text) == ("报销制度", text)


def test_files_of_other_kinds(tmp_path):
    (tmp_path / "a.PDF").write_bytes(pdf(FACT))
    (tmp_path / "b.html").write_text(article(), encoding="utf-16")
    (tmp_path / "c.txt").write_bytes(b" " * (10 * 2**20 + 1))
    pages = [read_file(tmp_path / name) for name in ("a.PDF", "b.html")]
    assert [(page.title, page.text) for page in pages] == [("a", FACT), ("b", FACT)]
    for name, reason in {"c.txt": "larger than 10 MB", "d.txt": "could not be opened"}.items():
        with pytest.raises(ReadError, match=f"{re.escape(name)}.*{reason}"):
            read_file(tmp_path / name)


def test_browser_reads_a_scripted_page_and_reaches_no_unlisted_address(
    site, env, chromium, cleanup
):
    private = cleanup(Server())
    inside = private.url.replace("http://127.0.0.1", "//localhost")
    script = f"""fetch("{inside}/fetch"); new WebSocket("ws:{inside}/socket");
        new WebSocket("{private.url.replace("http", "ws")}"); fetch("/hop");
        fetch("/data").then(reply => reply.text()).then(text => app.innerText = text)"""
    site.routes |= {
        "/app": Response(
            f'<p id=app></p><iframe src="{inside}"></iframe><script src=/js></script>'
        ),
        "/js": typed(script, "text/javascript"),
        "/data": Response(f"{FACT} 桥"),
        "/hop": redirect(f"{inside}/hop"),
        "/wall": Response(article(WALL)),
    }
    env(FOOTNOTE_BROWSER=chromium)
    reader = Reader(load_settings(), FakeClock())
    off_topic = Source(title="Soup", url=f"{site.url}/app?soup")
    sources = [*results(site.url, "/app", "/wall"), off_topic]
    reading = reader.fill(sources, QUESTION, long_timeout=True)
    assert [source.content for source in reading.sources] == [f"{FACT} 桥", "", ""]
    assert private.requests == []
    assert paths(site) == ["/app", "/app", "/data", "/hop", "/js", "/wall"]


def test_browser_is_closed_when_a_script_never_yields(site, env, chromium):
    script = "r = new XMLHttpRequest(); r.open('GET', '/busy', false); r.send(); while (true);"
    site.routes |= {"/": Response(f"<script>{script}</script>"), "/busy": Response("")}
    env(FOOTNOTE_BROWSER=chromium)
    stop, before = Stop(), set(psutil.Process().children())
    with ThreadPoolExecutor() as pool:
        pool.submit(
            Reader(load_settings(), FakeClock()).fill, results(site.url, "/"), QUESTION, stop=stop
        )
        wait_until(lambda: "/busy" in paths(site), 50)
        drivers = [p for p in set(psutil.Process().children()) - before if p.children()]
        stop.set()
    wait_for_quiet()
    assert drivers
    assert not any(driver.is_running() for driver in drivers)


def test_missing_browser_is_named(site, env):
    site.routes["/"] = Response("<div id=app></div><script src=/js></script>")
    env(FOOTNOTE_BROWSER="no-such-browser")
    with pytest.raises(ReadError, match="FOOTNOTE_BROWSER"):
        Reader(load_settings(), FakeClock()).read(site.url)
