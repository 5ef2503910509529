"""The manual's links, pictures and labels, on disk and in the app."""

import re
from html import unescape
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from services.chat.manual import document_html, manual_html, manual_titles
from services.chat.rendering import to_html
from services.settings import Settings
from tests.conftest import ROOT
from tests.fakes.page import Page

DOCS = ROOT / "docs"
FILES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS.rglob("*.md")]
TASKS = ["start.md", "demo.md", "prompts.md", "two-week-plan.md"]


def local_targets(file):
    """Return the file and the section that each link and picture leads to."""
    html = MarkdownIt("js-default").render(file.read_text("utf-8"))
    addresses = map(urlsplit, re.findall(r'<(?:a href|img src)="([^"]*)"', html))
    return [
        ((file.parent / each.path).resolve() if each.path else file, unquote(each.fragment))
        for each in addresses
        if not each.scheme
    ]


def test_every_link_and_picture_resolves_on_disk_and_nothing_is_unreachable():
    targets = [(file, *target) for file in FILES for target in local_targets(file)]
    for file, target, section in targets:
        assert target.is_file(), (file, target)
        if section:
            html = to_html(target.read_text("utf-8"), document_links=lambda _: "")
            assert f'id="{section}"' in html, (file, target, section)
    linked = {target for _, target, _ in targets}
    assert {*DOCS.rglob("*.md"), *DOCS.rglob("*.png")} - linked == set()


def test_every_link_and_picture_works_in_the_app_even_beside_a_folder(tmp_path):
    settings = Settings(folder=tmp_path)
    pages = {name: manual_html(name, settings) for name in manual_titles(settings, "en")}
    links = []
    for name, html in pages.items():
        assert "](" not in re.sub(r"(?s)<code.*?</code>", "", html), name
        kinds = [target.suffix for target, _ in local_targets(DOCS / name)]
        found = re.findall(r'href="(#.*?|document.*?)"', unescape(html))
        assert len(found) == kinds.count(".md"), name
        assert html.count('src="data:image/png;base64,iVBOR') == kinds.count(".png"), name
        links += [link.replace("#", f"document?manual={name}&section=") for link in found]
    for file in (ROOT / "pages").rglob("*.py"):
        links += re.findall(r"document\?manual=[\w/.&=-]+", file.read_text("utf-8"))
    for link in links:
        query = parse_qs(urlsplit(link).query)
        html = pages[query["manual"][0]]
        assert all(f'id="{section}"' in html for section in query.get("section", [])), link


@pytest.mark.parametrize(("language", "title"), [("en", "Get started"), ("zh", "快速上手")])
def test_the_manual_opens_at_the_start_in_the_readers_language(language, title):
    page = Page("document")
    page.app.session_state["language"] = language
    page.run()
    assert title in page.html("prose document")[0]


def test_a_page_can_be_chosen():
    page = Page("document")
    page.choose("Manual", "reference/hosting.md")
    assert 'href="document?manual=start.md&amp;section=' in page.html("prose document")[0]


@pytest.mark.parametrize("name", ["providers.md", "reference/providers.md"])
def test_a_stored_citation_of_the_manual_opens(name):
    assert "Search providers</h1>" in document_html(name, Settings())


@pytest.mark.parametrize("name", [*TASKS, *(f"zh/{name}" for name in TASKS)])
def test_the_words_in_bold_are_labels_of_the_app(name):
    catalogue = (ROOT / "services/common/locales/zh.po").read_text("utf-8").replace('"\n"', "")
    labels = re.findall(r"\*\*(.+?)\*\*", " ".join((DOCS / name).read_text("utf-8").split()))
    assert labels and [label for label in labels if label not in catalogue] == []
