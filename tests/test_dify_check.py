"""The standalone chatflow's short check, on the cases of Footnote's own."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from services.dify.flows.check_answer import main
from tests import test_output as footnotes

SOURCES = [{**source.model_dump(mode="json"), "has_text": True} for source in footnotes.SOURCES]
# What the manual says that the short check does not do, and the marks of such a case.
NOT_CLAIMED = {
    "citations with odd brackets": ["\\[2"],
    "broken or nested citations": ["broke off", "[[9]7]", "```a", "`a`[7]"],
    "telling every citation from an index or a list": ["3 g[9]", "结果为[2, 3]"],
    "removing dangerous links, which it only makes plain text": ["setup.exe", "paypal"],
    "showing an image as code, which it only breaks": ["!["],
    "telling a round figure without a unit from a mobile number": ["15000000000 by"],
    "other phone numbers, and addresses in commands": ["(202)", "138‑1234", "root@"],
}
CASES = [
    *footnotes.CITATIONS,
    *footnotes.LINKS,
    *footnotes.PERSONAL_DATA,
    *((text, text) for text in (*footnotes.NOT_CITATIONS, *footnotes.NOT_PERSONAL_DATA)),
]


def check(text):
    return main(text, "How long?", json.dumps({"searches": [], "sources": SOURCES}), "yes")[
        "answer"
    ]


def is_claimed(written):
    has_label = re.search(
        r"[\[【](?=[^\]】]*\d)[^\]】]*[^\W\d][^\]】]*[\]】](?!\()", written
    )  # [Source 2]
    return not has_label and not any(
        mark in written for marks in NOT_CLAIMED.values() for mark in marks
    )


@pytest.mark.parametrize(("written", "shown"), [case for case in CASES if is_claimed(case[0])])
def test_it_gives_what_footnotes_check_gives(written, shown):
    assert check(written) == shown.strip()


@pytest.mark.parametrize("written", [written for written, _ in footnotes.LINKS])
def test_it_leaves_no_image_and_no_link_but_to_a_source(written):
    html = MarkdownIt().render(check(written))
    assert "<img" not in html
    assert html.count("<a ") == html.count('<a href="https://s1.example/p"')
