"""Citations, links and masking, under any chunking of the stream; and rendering."""

import re

import lxml.html
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from services.chat import rendering
from services.chat.downloads import to_markdown
from services.chat.rendering import to_html
from services.checks import masking
from services.checks.citations import CODE, check_citations, cited_indexes
from services.checks.danger import is_dangerous
from services.checks.output import OutputFilter
from services.llm.filtering import ReplyFilter
from services.records import Answer, Source

SOURCES = [Source(index=n, title=f"T{n}", url=f"https://s{n}.example/p") for n in (1, 2, 3)]


def streamed(chunks):
    output = OutputFilter((), checks_citations=True)
    output.sources = SOURCES
    return "".join(map(output.feed, chunks)) + output.finish()


def assert_becomes(written, shown):
    assert streamed([written]) == shown
    assert streamed(written) == shown
    for cut in range(len(written)):
        assert streamed([written[:cut], written[cut:]]) == shown


CITATIONS = [
    ("Yes [1, 3].", "Yes [1][3]."),
    ("Yes [1][3].", "Yes [1][3]."),
    ("Yes [1-3].", "Yes [1][2][3]."),
    ("Yes [2–9].", "Yes [2][3]."),
    ("Yes [1, 2, 9], and so [Sources 2–9] say.", "Yes [1][2], and so [2][3] say."),
    ("```a [9] b ` c\n", "```a b ` c\n"),
    ("Yes [3, 1].", "Yes [3][1]."),
    ("是[网页2]，对【文档2】，好［参考资料 3］。", "是[2]，对[2]，好[3]。"),
    ("Yes [web:2], [doc 1], [citation:3] [web:9].", "Yes [2], [1], [3]."),
    ("Yes [Document 2 – Harbour notice 1999].", "Yes [2]."),
    ("Yes [Doc 1: Fares; Doc 3: Tolls].", "Yes [1][3]."),
    ('Yes [id=2], [ref_id: 3] and [doc_id="1"] [id=9].', "Yes [2], [3] and [1]."),
    ("Dues rose in May [Snippet 2][Context 1].", "Dues rose in May [2][1]."),
    ("Dues rose in May [chunk_no=1, chunk_no=3].", "Dues rose in May [1][3]."),
    ("港口费上涨了[片段2]。", "港口费上涨了[2]。"),
    ("Yes [2, p. 14], [1, pp. 2-3; 3, §1].", "Yes [2], [1][3]."),
    ("是的[2，第3页]。", "是的[2]。"),
    ("是的【2】。", "是的[2]。"),
    ("是的［１，３］，对[来源2]。", "是的[1][3]，对[2]。"),
    ("Yes【3:1†source】 [^2] [[1]] (Source 2).", "Yes[3] [2] [1] [2]."),
    ("Yes [Sources 1 and 3].", "Yes [1][3]."),
    ("Yes \\[2\\].", "Yes [2]."),
    ("Yes [1](https://made-up.example/7).", "Yes [1]."),
    ("Fares rose [1][6][0].", "Fares rose [1]."),
    ("Fares rose[6], then fell[2].", "Fares rose, then fell[2]."),
    ("Tolls end [17] soon [2].", "Tolls end soon [2]."),
    ("Nested [[9]7] marks.", "Nested marks."),
    ("A stray ` tick [9] here [1].", "A stray ` tick here [1]."),
    ("Tolls [7]end, `a`[7]`b`.", "Tolls end, `a` `b`."),
    ("At https://x.example/a[7].", "At `https://x.example/a`."),
    ("It is 41 m[1], 3 g[9].", "It is 41 m[1], 3 g."),
    ("It broke off [1", "It broke off"),
]


@pytest.mark.parametrize(("written", "shown"), CITATIONS)
def test_citations_take_one_form_and_only_real_ones_stay(written, shown):
    assert_becomes(written, shown)


NOT_CITATIONS = [
    "```python\nrow[1] = row[0] + row[9]\n\nx = [1, 2]\n```\nDone.",
    "1. Run:\n   ~~~\n   print([7])\n   ~~~\n",
    "Use `row[1] = row[0] + row[9]` or ``a ` [9]``.",
    "The first is a[0], then a[1], my_list[2] and row[0][1].",
    "Dear [Name 1], it is due on [May 2]. Dues rose [Figure 2]. Try the new [Model 7].",
    "Select div[id=2] here.\n[Verse 1]",
    "The Act [2024] covers the range [0, 1].",
    "The range is [10, 20], x = [1, 2], with shape  [3, 224, 224] and [100-200] mg.",
    "区间[1,10]内，结果为[2, 3]。",
    r"So $x \in [1, 5]$, $\sqrt[3]{8}$ and \[ 42 \]; arr[5] and total[1] = dp[2].",
    "> ```\n> a [9]\n> ~~~\n> b [9]\n> ```\n````\n```\nc [9]\n````\n",
    "```\nnever closed [9]\nhttps://x.example 13812345",
]


@pytest.mark.parametrize("text", NOT_CITATIONS)
def test_code_and_other_brackets_are_not_citations(text):
    assert_becomes(text, text)
    assert cited_indexes(text) == []


LINKS = [
    ("See https://made-up.example/a.", "See `https://made-up.example/a`."),
    (
        "See [this page](https://made-up.example/a)",
        "See this page (`https://made-up.example/a`)",
    ),
    ("See [it](https://s1.example/p).", "See [it](https://s1.example/p)."),
    ("![a](https://s1.example/p)", "`![a](https://s1.example/p)`"),
    ("访问https://made-up.example/a获取。", "访问`https://made-up.example/a`获取。"),
    ("Get https://x.example/setup.exe now", "Get (link removed) now"),
    ("[Log in](https://paypal.com.evil.example/)", "Log in (link removed)"),
    ("![a [b]](//x.example/i) ![a][r]", "! [a [b]] (//x.example/i) ! [a][r]"),
    ("Open http://192.168.1.1/login now", "Open `http://192.168.1.1/login` now"),
    ("[x](javascript:alert(1))", "[x] (javascript:alert(1))"),
]


@pytest.mark.parametrize(("written", "shown"), LINKS)
def test_only_sources_stay_links(written, shown):
    assert_becomes(written, shown)


PERSONAL_DATA = [
    (
        "Call 13812345678, or the hotline 400-810-8888. Revenue was 13812345678 yuan.",
        "Call 138••••••78, or the hotline 400-810-8888. Revenue was 13812345678 yuan.",
    ),
    ("手机138 1234 5678，谢谢", "手机138 •••• ••78，谢谢"),
    ("身份证11010519491231002X。", "身份证110•••••••••••••2X。"),
    ("Card 4111 1111 1111 1111 expired", "Card 411• •••• •••• ••11 expired"),
    ("Card 6222 0212 3456 7890 128.", "Card 622• •••• •••• •••• •28."),
    ("Card 4111 1111 1111 1111 737.", "Card 411• •••• •••• •••• •37."),
    ("13812345678,13912345678/13712345678", "138••••••78,139••••••78/137••••••78"),
    ("138‑1234‑5678 or 138\u202f1234\xa05678", "138‑••••‑••78 or 138\u202f••••\xa0••78"),
    ("邮箱:li@qq.example/wu@qq.example", "邮箱:l•••@qq.example/w•••@qq.example"),
    ("Call 13800000000 now.", "Call 138••••••00 now."),
    ("13812345678 belongs to Li.", "138••••••78 belongs to Li."),
    ("SSN 078-05-1120.", "SSN 078-••-••20."),
    ("Her mobile is (202) 555-0143.", "Her mobile is (20•) •••-••43."),
    ("Write to li.na@mail.example today", "Write to l•••@mail.example today"),
]


@pytest.mark.parametrize(("written", "shown"), PERSONAL_DATA)
def test_personal_data_is_masked(written, shown):
    assert_becomes(written, shown)


NOT_PERSONAL_DATA = [
    "13800000000 years",
    "It is about 13812345678 parsecs, 约13787654321年, or 15000000000 by another count.",
    "ISBN 978-0-306-40615-7 or 9780306406157, from 2026-01-02, costs $13812345678.",
    "Order number 4111111111111111 and 订单号：13812345678 shipped.",
    "营收达13812345678元，客服电话95588，总机 010-12345678。",
    "Ask support@shop.example or call 1-800-555-0199.",
    "`ssh root@db.example`, you@example.com, logo@2x.png, `redis://a:pw@db.example/13812345678`",
    "Pi is 3.13812345678 in 2019 2020 2021 2023.",
]


@pytest.mark.parametrize("text", NOT_PERSONAL_DATA)
def test_business_numbers_stay(text):
    assert_becomes(text, text)


@pytest.mark.parametrize(
    ("url", "is_bad"),
    [
        ("https://a.example/get/Setup.EXE?x=1", True),
        ("https://bank.example@evil.example/", True),
        ("https://xn--pple-43d.example/", True),
        ("https://paypal-login.example/", True),
        ("http://203.0.113.9/login", True),
        ("http://10.0.0.5/login", False),
        ("https://en.wikipedia.org/wiki/Cmd.exe", False),
        ("https://github.com/a/b/blob/main/run.bat", False),
        ("https://github.com/a/b/raw/main/run.bat", True),
        ("https://www.sina.com.cn/a", False),
        ("https://xn--fiqs8s.example/about-exe", False),
        ("https://accounts.google.com/login", False),
        ("folder:notes/plan.md", False),
    ],
)
def test_programs_and_phishing_are_told_from_ordinary_addresses(url, is_bad):
    assert is_dangerous(url, ["10.0.0.5"]) is is_bad


PIECES = st.sampled_from(
    [
        *"[]【】()`\n -,.!中元a19",
        *["[1]", "[7]", "[1, 9]", "```", "~~~", "word ", "138", "12345678", "yuan", "Source "],
        *["https://x.example/", "https://s1.example/p", "@b.example", "](", "\\", "<", ">"],
        *["$", "$$", "\\[", "\\]", "\\(", "\\)", "^", "section ", "items", " of "],
        *["order ", "far " * 25, " =", "is ", "‑", "/", "\n```\n", "-" * 210],
    ]
)


@settings(max_examples=600)
@given(st.lists(PIECES, max_size=14))
def test_any_chunking_gives_the_same_text_with_only_real_citations(pieces):
    text = "".join(pieces)
    whole = streamed([text])
    assert streamed(pieces) == streamed(text) == whole
    assert set(cited_indexes(whole)) <= {1, 2, 3}


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=14).map("".join))
def test_checking_piece_by_piece_lets_no_stray_link_through(text):
    assume("`" not in text)
    assert not re.search(r"(?<![A-Za-z0-9])https://x\.example", CODE.sub("", streamed(text)))


def test_words_are_shown_before_their_line_ends():
    output = OutputFilter((), checks_citations=True)
    assert output.feed("Fares rose in Mar") == "Fares rose in"
    assert output.feed("ch，票价上涨") == " March，票价上涨"


def test_a_long_line_is_filtered_like_a_short_one():
    written = "Order 13812345678 [9] left, so call 13812345678 or see https://x.example/ [1, 2]. "
    shown = "Order 13812345678 left, so call 138••••••78 or see `https://x.example/` [1][2]. "
    assert streamed(written * 40) == shown * 40


@given(st.lists(st.integers(1, 9)), st.sampled_from(["<think>", "\n<think>", ""]))
def test_reasoning_is_dropped_under_any_chunking(sizes, opener):
    rest, visible, shown = (
        f"{opener}Maybe [2] fits.</think>\nIt is 4 < 5 [1].",
        ReplyFilter(),
        "",
    )
    for size in [*sizes, len(rest)]:
        for text in visible.feed(rest[:size]):
            shown = ("" if text.restart else shown) + text.text
            assert not opener or "Maybe" not in shown
        rest = rest[size:]
    assert shown == "It is 4 < 5 [1]."


@pytest.mark.parametrize("text", ["Use <think> and </think> tags.", "It is `<think>…</think>`."])
def test_an_answer_may_speak_of_reasoning_tags(text):
    visible = ReplyFilter()
    for char in f"<think>Hm.</think>{text}":
        visible.feed(char)
    assert visible.text == text


MARKUP = st.sampled_from(
    [
        *["![a](", "[b](", ")", "https://evil.example/x", "https://s1.example/p", "[1]", "[r]"],
        *["<img src=x onerror=y>", "<script>", '"', "\n", "\n\n[r]: ", "`", "<", ">", "![a][r]"],
        *["javascript:x", "data:text/html,x", "| a |\n|-|\n", ":red[x]", "&lt;", "**"],
    ]
)


@settings(max_examples=300)
@given(st.lists(MARKUP, max_size=10).map("".join))
def test_rendered_text_has_no_markup_of_its_own(text):
    sources = [source.replace(title=text) for source in SOURCES]
    tree = lxml.html.fromstring(f"<div>{to_html(text, sources)}</div>")
    assert not tree.xpath("//img | //script | //*[@onerror or @src]")
    assert set(tree.xpath("//a/@href")) <= {source.url for source in SOURCES}


def test_prices_and_directives_are_shown_as_typed():
    text = 'Plans cost $8 [1] or $15 [2], 3~5 or 7~9 -> :red[x] `$HOME` (c) -- "a" 中**文：**字'
    tree = lxml.html.fromstring(to_html(text, SOURCES))
    assert tree.text_content() == text.replace("`", "").replace("**", "")
    assert tree.xpath("//a/@href") == [SOURCES[0].url, SOURCES[1].url]


@pytest.mark.parametrize("before", ["`", "a `\n", "\\`", "> ```\n\n", "    ```\n"])
@pytest.mark.parametrize("image", ["![a](https://evil.example/i)`", "<img src=//evil.example>"])
def test_no_stray_backtick_lets_an_image_into_a_download(before, image):
    markdown = to_markdown(Answer(question="Q", answer=streamed([before + image]), mode="fast"))
    assert "<img" not in MarkdownIt().render(markdown)


def test_a_download_has_no_stray_backslash_and_no_image():
    source = SOURCES[0].replace(title="![a](https://evil.example/i.png) <img src=//evil.example>")
    markdown = to_markdown(Answer(question="Q", answer="$8 [1].", mode="fast", sources=[source]))
    assert "$8 [1]." in markdown
    assert "\\" not in markdown
    assert "evil" not in re.sub("`.*?`", "", markdown)


def test_a_label_that_a_source_itself_has_is_no_citation():
    text = "It runs on modern systems [Python 3]."
    assert check_citations(text, {3}, texts=["It needs Python 3."]) == text


PASSAGE_PARTS = [
    *["Plain words", "桥", "1. ", ".", '"', "'", "!", "(", "]", "+", ":", "http://a.example"],
    *["\n", "\n\n", " ", "  ", "\t", "\r", "\xa0", "\u3000", "\x0b", "\x1c", "\ufeff", "\0"],
    *["-", "---", "=", "# ", ">", "|", "*", "_", "`", "```", "~~~", "[a](b)", "<b>", "&amp;", "\\"],
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PASSAGE_PARTS), max_size=8).map("".join))
def test_a_passage_looks_as_if_all_of_it_had_been_parsed(text):
    assume(not re.search(r"\w\*\w", text))  # which is kept from being emphasis
    assert rendering.passage_to_html(text) == rendering._PASSAGES.render(text)


@given(st.from_regex(masking._NUMBER, fullmatch=True))
def test_the_quick_look_for_a_long_number_misses_none_that_could_be_masked(number):
    assume(not number.startswith("://"))
    assert masking._LONG_NUMBER.search(number)
