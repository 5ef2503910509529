import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.common.text import fold
from services.common.text.passages import split_passages
from services.common.text.words import _TOKEN, _WORD, words
from services.common.threads.pools import ANSWERS
from services.common.threads.stopping import Stop
from services.reading.formats import workers
from services.reading.ranking import GAP, PAGE_CHARS, default_budget_chars
from services.reading.reader import Reader
from services.records import Source
from services.settings import Settings, load_settings

select = Reader(Settings()).select
markdown = st.lists(
    st.sampled_from(
        [
            *["# ", "## Tolls\n", "| a | b |\n", "|---|---|\n", "```\n", "\n", "\r\n", " ", "|"],
            *["The toll is 5. ", "桥很长。", "x" * 700, "word " * 150, "\u2028"],
        ]
    ),
    max_size=40,
).map("".join)


def source(content="", **fields):
    return Source(**{"title": "Page", "url": "https://a.example", **fields}, content=content)


def filler(count, topic="Gulls circle over the quay"):
    return "".join(f"{topic} on day {n}, as they often do in spring.\n\n" for n in range(count))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What happens when providers FAILED?", ["happen", "provid", "fail"]),
        ("C, C++ or C#", ["c", "c++", "c#"]),
        ("Ｐｙｔｈｏｎ 3.13 costs 1,200", ["python", "3.13", "cost", "1200"]),
        ("Café's not open", ["cafe", "not", "open"]),
        ("请问iPhone的发布会是什么时候？", ["iphon", "发布", "布会"]),
        ("猫", ["猫"]),
        ("What is it?", []),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


@given(markdown)
def test_passages_join_up_to_the_text(text):
    passages = split_passages(text)
    assert "".join(passage.text for passage in passages) == text
    assert all(text.startswith(passage.text, passage.start) for passage in passages)


@given(
    st.lists(markdown, max_size=7),
    st.integers(0, 3000),
    st.sampled_from(["toll", "", "桥"]),
)
def test_selection_fits_the_budget_and_only_quotes(texts, budget, question):
    sources = [source(text, url=str(n)) for n, text in enumerate(texts)]
    chosen = select(question, [], sources, budget)
    assert sum(len(s.content) for s in chosen) <= budget
    assert [s.url for s in chosen] == sorted(s.url for s in chosen)
    assert all(s.content for s in chosen)
    for s in chosen:
        assert all(fold(part) in fold(texts[int(s.url)]) for part in s.content.split(GAP))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([], 16_000),
        (["The bridge is long. " * 100_000], 16_000),
        (["大桥很长。" * 100_000], 6000),
        (["long" * 250, "大桥很长。" * 200], 9000),
    ],
)
def test_default_budget_is_about_4000_tokens(texts, expected):
    assert default_budget_chars(texts) == expected


@pytest.mark.parametrize("form", ["{}\n\n", "**{}**\n", "{}:\n", "{}\nHarbour master\n\n"])
def test_a_bold_or_plain_heading_stays_with_its_text(form):
    said = [form.format("Kari Berg"), "Tolls must stay.\n\n", filler(40)]
    said += [form.format("Ola Dahl"), filler(40), "Tolls must go.\n\n", filler(40)]
    [chosen] = select("tolls must", [], [source("".join(said))], 850)
    assert re.findall("Kari|Ola|stay|go", chosen.content) == ["Kari", "stay", "Ola", "go"]


def test_an_unrelated_result_is_not_sent_to_fill_the_budget():
    texts = {
        "match": "The bridge toll for a lorry is 40 kroner.",
        "unrelated": "Whisk three eggs, then fold in the flour.",
        "in other words": "A lorry pays 40 kroner to cross.",
        "in another script": "货车过桥收费四十克朗。",
    }
    found = [source(text, url=name, title="") for name, text in texts.items()]
    assert {s.url for s in select("bridge toll", [], found, 5000)} == texts.keys() - {"unrelated"}
    assert len(select("péage", [], found, 5000)) == len(texts)


def test_a_page_that_shares_one_common_word_is_unrelated_too():
    match = source(filler(30, "The bridge toll for a lorry rose in spring"), url="match")
    other = source(
        "Whisk three eggs, then fold in flour. " * 40 + "Bake it in spring.", url="other"
    )
    chosen = select("bridge toll lorry rose spring", [], [match, other.replace(title="Cake")], 9000)
    assert [s.url for s in chosen] == ["match"]


def test_snippet_stays_beside_a_page_that_lacks_it():
    page = source(filler(900), snippet="瓦恩大桥全长4127米。")
    [chosen] = select("Vaen Bridge", [], [page], 700)
    assert chosen.content.startswith(f"瓦恩大桥全长4127米。{GAP}Gulls")


def test_snippet_that_quotes_the_page_points_to_its_passage_and_is_not_repeated():
    text = f"{filler(200)}Cars pay  40 kroner.\n\n{filler(200)}"
    [chosen] = select("toll", [], [source(text, snippet="... Cars pay 40 kroner ...")], 2500)
    assert chosen.content.count("40 kroner") == 1


def test_new_names_win_over_a_story_that_is_told_again():
    retold = [source(f"The toll {verb}, said Kari Berg.") for verb in ("rose", "grew", "jumped")]
    news = source("The toll, said Ola Dahl of Vaen Roads.")
    assert news in select("toll", [], [*retold, news], 80)


def test_one_page_is_capped_and_stays_in_page_order():
    text = f"The toll rose.\n\n{filler(900)}The toll is now 40 kroner."
    [chosen] = select("toll kroner", [], [source(text)], 50_000)
    assert PAGE_CHARS - 600 < len(chosen.content) <= PAGE_CHARS
    assert chosen.content.startswith("The toll rose.")
    assert chosen.content.endswith("40 kroner.")


def test_heading_counts_for_the_passages_beneath_it():
    text = f"# Manual\n\n## Cache\n\n{filler(40)}## Refunds\n\nAllow ten days.\n\n## End\n\nBye."
    [chosen] = select("How do refunds work?", [], [source(text)], 60)
    assert "## Refunds\n\nAllow ten days." in chosen.content


@pytest.mark.parametrize("rule", ["|---|---|\n", ""])
def test_table_row_comes_whole_and_with_its_header(rule):
    rows = "".join(f"| Model {n} | ${n}9 |\n" for n in range(500))
    [chosen] = select("model 412 price", [], [source(f"| Name | Price |\n{rule}{rows}")], 400)
    assert chosen.content.startswith("| Name | Price |\n")
    assert "| Model 412 | $4129 |" in chosen.content


def test_chinese_passage_is_found_in_text_without_full_stops():
    text = (
        "今天天气很好我们去公园散步" * 300 + "，港珠澳大桥全长五十五公里，" + "晚上回家吃饭" * 300
    )
    [chosen] = select("港珠澳大桥有多长？", [], [source(text)], 400)
    assert "全长五十五公里" in chosen.content


def test_each_query_gets_its_best_passage():
    oslo = source(filler(60, "The population of Oslo city grows"))
    rome = source(f"{filler(200)}罗马人口约二百八十万。")
    chosen = select("Compare them", ["Oslo city population", "罗马 人口"], [oslo, rome], 700)
    assert "Oslo" in chosen[0].content
    assert "二百八十万" in chosen[1].content


def test_copies_and_unrelated_late_results_earn_no_place():
    story = "The bridge toll rises to 40 kroner in May, the roads agency said. " * 2
    sources = [source(story, url=str(n)) for n in range(5)]
    sources += [source("Soup recipes.", url="5"), source(snippet="No toll for bikes.", url="6")]
    assert [s.url for s in select("bridge toll", [], sources, 6000)] == ["0", "6"]


def test_images_and_link_targets_take_no_room():
    text = (
        "![Logo](https://a.example/l.png)See [tolls](https://a.example/Toll_(road)).\n \n\nf[0](x)"
    )
    assert select("toll", [], [source(text)], 500)[0].content == "See tolls.\n\nf[0](x)"


def test_newer_page_wins_between_equals():
    best = source("The bridge toll.")
    old = source("The toll is 30.", date="2019-01-01")
    new = source("The toll is 40.", date="2024-01-01T08:00:00Z")
    undated = source("Soup of the day.", date="last week")
    chosen = select("bridge toll", [], [best, old, new, undated], 40)
    assert [s.content for s in chosen] == [best.content, new.content]


def test_question_in_another_language_gets_the_openings():
    [chosen] = select("大桥多长", [], [source(f"The bridge is long.\n\n{filler(99)}")], 400)
    assert chosen.content.startswith("The bridge is long.")


def test_reranker_that_does_not_load_is_reported_and_keywords_answer(tmp_path):
    reader = Reader(Settings(rerank_model=str(tmp_path)))
    reader.warm_up()
    sources = [source("The toll is 40.")]
    assert [notice.code for notice in reader.fill(sources, "toll").notices] == [
        "rerank_unavailable"
    ]
    assert reader.select("toll", [], sources, 500) == sources


@pytest.mark.skipif(not os.getenv("TEST_RERANK_MODEL"), reason="opt in with TEST_RERANK_MODEL=name")
def test_cross_encoder_finds_an_answer_in_another_language():
    reader = Reader(Settings(rerank_model=os.environ["TEST_RERANK_MODEL"]))
    question = "港珠澳大桥有多长？"
    answer = "The Hong Kong-Zhuhai-Macau Bridge is 55 kilometres long."
    sources = [source("Simmer the soup for an hour, then add salt and pepper."), source(answer)]
    assert reader.select(question, [], sources, 70) == sources[:1]  # still loading
    reader.warm_up()
    assert reader.select(question, [], sources, 70) == sources[1:]


def test_under_a_crowd_a_worker_ranks_and_gives_the_same_passages(cleanup):
    reader = Reader(load_settings())
    reader.warm_up()
    sources = [Source(title="Bridge", url="https://a.example/", content="It is 41 km long. " * 90)]
    alone = reader.select("How long?", [], sources, 600)
    crowd = cleanup(Stop())
    for _ in range(10):
        ANSWERS.start(crowd.wait)
    assert workers.compute(os.getpid) != os.getpid()
    assert reader.select("How long?", [], sources, 600) == alone


@given(st.lists(st.sampled_from(["a", "x" * 39, "1", "é", "桥", *" ,.+#_"])).map("".join))
def test_the_quick_way_to_a_usual_word_finds_the_same_words(text):
    assert _TOKEN.findall(text) == re.findall(_WORD, text)
