"""Links in a question, and attached files."""

import json

import pytest
import requests

from services.common.text.addresses import find_links, without_links
from services.records import Source
from tests.fakes.model import plan
from tests.fakes.server import Response, wait_until

pytest_plugins = ["tests.fakes.api"]

A, B = "https://a.example/x", "https://b.example/y"
FILE = Source(
    title="fares.txt",
    url="attachment:fares.txt",
    content="A ticket is 7 euros.",
    provider="attachment",
)


@pytest.fixture
def shop(site):
    site.routes["/one"] = Response(
        "<html><head><title>One</title></head><body><p>The red kettle costs 19 "
        "euros.</p></body></html>"
    )
    site.routes["/two"] = Response("<p>The blue kettle costs 24 euros.</p>")
    return site


@pytest.mark.parametrize(
    ("text", "links"),
    [
        (f"对比一下{A}和{B}，哪个便宜？", [A, B]),
        (f"对比{A}/和{B}哪个便宜", [f"{A}/", B]),
        (f"See {A}, {B}.", [A, B]),
        (f"{A},{B}", [A, B]),
        (f"Read [this]({A}) (or {B}).", [A, B]),
        (f"What is {A}_(film)?", [f"{A}_(film)"]),
        ("总结 https://zh.example/wiki/北京 这篇", ["https://zh.example/wiki/北京"]),
        ("介绍一下 https://zh.example/item/5G网络", ["https://zh.example/item/5G网络"]),
        (f"总结 {A}这篇文章", [A]),
        (f"Who won in {A}/2030–31_season ? {B}—maybe", [f"{A}/2030–31_season", B]),
        ("Sum up https://de.example/wiki/Köln", ["https://de.example/wiki/Köln"]),
        (f"{A}?to={B} please", [f"{A}?to={B}"]),
        ("Is www.a.example/x right?", ["https://www.a.example/x"]),
        ("Node.js or site:www.a.example, and what is https://?", []),
        ("Do I need www., www.* or https://… in front?", []),
    ],
)
def test_links_are_found_as_people_type_them(text, links):
    assert find_links(text) == links


def test_the_words_around_a_link_are_kept():
    assert without_links(f"对比一下{A}和{B}，哪个便宜？") == "对比一下 和 ，哪个便宜？"


@pytest.mark.parametrize("mode", ["box", "fast", "agent", "research"])
def test_links_are_read_and_come_first_in_every_searching_mode(ask, model, tavily, shop, mode):
    def reply(body):
        is_planning = '"parts"' in body["messages"][0]["content"]
        return json.dumps({"parts": [{"topic": "kettles"}]}) if is_planning else "Red [1][2]."

    model.reply = reply
    answer = ask(f"对比一下{shop.url}/one和{shop.url}/two，哪个便宜？", mode)
    assert [(s.url, s.cited) for s in answer.sources[:2]] == [
        (f"{shop.url}/one", True),
        (f"{shop.url}/two", True),
    ]
    assert "19 euros" in str(model.writes)
    assert shop.url not in " ".join(tavily.queries)


def test_the_search_does_not_wait_for_a_link_and_the_answer_does(ask, model, tavily, site):
    def after_the_search(request):
        wait_until(lambda: tavily.queries)
        return Response("<p>The red kettle costs 19 euros.</p>")

    site.routes["/slow"] = after_the_search
    answer = ask(f"Is {site.url}/slow a good price?")
    assert "19 euros" in answer.sources[0].content and len(answer.sources) > 1
    assert f"{site.url}/slow (may be too long to read whole)" in str(model.plans)


def test_a_question_that_the_link_answers_costs_no_search(ask, model, tavily, shop):
    model.plan = plan()
    answer = ask(f"Summarise {shop.url}/one")
    assert ([source.title for source in answer.sources], tavily.queries) == (["One"], [])


def test_a_link_that_cannot_be_read_is_named(ask, model, tavily, shop):
    answer = ask(f"Compare {shop.url}/one and {shop.url}/gone")
    assert answer.sources[0].title == "One"
    assert f"{shop.url}/gone is not among the sources" in answer.notices[0].text


def test_a_lone_link_that_cannot_be_read_is_not_answered_from_memory(ask, model, tavily, shop):
    model.plan = plan()
    answer = ask(f"Summarise {shop.url}/gone")
    assert (answer.status, model.writes) == ("failed", [])


def test_a_link_to_an_unlisted_private_address_is_not_requested(ask, model, tavily, shop, env):
    env(FOOTNOTE_ALLOW_HOSTS="")
    ask(f"Summarise {shop.url}/one")
    assert shop.requests == []


@pytest.mark.parametrize("mode", ["box", "fast", "agent"])
def test_a_link_stays_a_source_and_is_fetched_once(ask, model, tavily, shop, mode):
    turns = [ask(f"Is this vegetarian? {shop.url}/one", mode)]
    turns.append(ask("How long is the Strait Bridge?", mode, after=turns))
    answer = ask("Which allergens does it list?", mode, after=turns[-1:])  # the first is forgotten
    assert ("19 euros" in answer.sources[0].content, len(shop.requests)) == (True, 1)
    ask(f"And now? {shop.url}/one", mode, after=[answer])
    assert len(shop.requests) == 2


def test_a_link_stays_a_source_through_the_api_however_long_ago(api, model, tavily, shop):
    said = [f"Is this vegetarian? {shop.url}/one", *["Fine.", "And the bridge?"] * 15]
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(said)]
    for _ in range(2):
        api.client().chat.completions.create(model="footnote-fast", messages=messages)
        assert "19 euros" in str(model.writes[-1])
    assert len(shop.requests) == 1


def test_a_link_stays_a_source_in_the_backed_chatflow(api, tavily, shop):
    def post(path, **form):
        return requests.post(f"{api.url}/v1/chatflow/{path}", form, timeout=30)

    found = post("sources", question=f"Is this red? {shop.url}/one", conversation=shop.url).json()
    post("check", answer="Yes [1].", context=json.dumps(found["record"]))
    later = post("sources", question="Its price?", conversation=shop.url, rewrite=plan())
    assert "19 euros" in later.json()["text"]


def test_an_earlier_page_is_not_taken_for_a_new_link_that_fails(ask, model, tavily, shop):
    model.plan = plan()
    first = ask(f"Summarise {shop.url}/one")
    failed = ask(f"Summarise {shop.url}/gone", after=[first])
    later = ask("And the kettle?", after=[first, failed])
    assert (failed.status, later.sources[0].title, later.notices) == ("failed", "One", ())


def test_chinese_after_a_link_is_the_sentence_if_the_site_has_no_such_page(ask, shop):
    assert ask(f"总结 {shop.url}/one内容", "box").sources[0].title == "One"


@pytest.mark.parametrize("paragraphs", [5, 400])
@pytest.mark.parametrize("place", ['<h2 id="ice">Winter</h2>', '<a name="ice"></a><h2>Winter</h2>'])
def test_the_section_of_a_links_anchor_comes_first(ask, site, place, paragraphs):
    def prose(topic):
        return "".join(
            f"<p>{topic} number {n} has a long story. {'Truly so. ' * 9}</p>"
            for n in range(paragraphs)
        )

    parts = ["<h2>Summer</h2>", prose("Gull"), place, "<p>The lake freezes in May.</p>"]
    parts += ["<h2>Autumn</h2>", prose("Ferry")]
    site.routes["/lake"] = Response(f"<html><article>{''.join(parts)}</article></html>")
    content = ask(f"Explain {site.url}/lake#ice", "box").sources[0].content
    assert content.startswith("## Winter\n\nThe lake freezes in May.")
    assert ("Gull number 0" in content, content.count("freezes")) == (True, 1)


@pytest.mark.parametrize("mode", ["box", "fast", "agent"])
def test_an_attached_file_is_the_first_source(ask, model, tavily, mode):
    answer = ask("What does it say?", mode, attachments=(FILE,))
    assert (answer.sources[0].title, answer.sources[0].content) == (FILE.title, FILE.content)


def test_the_planner_sees_a_files_name_and_not_its_text(ask, model, tavily):
    ask("What does it say?", attachments=(FILE,))
    assert ("fares.txt" in str(model.plans), "euros" in str(model.plans)) == (True, False)


def test_the_bare_name_of_a_site_stays_in_the_query():
    assert without_links(f"Who owns www.a.example? See {B}") == "Who owns www.a.example? See"


def test_a_linked_page_that_the_search_finds_too_is_fetched_once(ask, add_provider, shop):
    hit = {"title": "One", "url": f"{shop.url}/one", "snippet": "The red kettle"}
    add_provider("serpapi").hits = [hit]
    ask(f"What does the red kettle cost at {shop.url}/one ?")
    assert len(shop.requests) == 1


def test_an_attached_file_does_not_cost_a_reworded_answer_its_sources(ask, model, tavily):
    model.reply = "It is 41 km long [2]."
    first = ask(attachments=(FILE,))
    model.plan = plan(reuse_sources=True)
    shorter = ask("Shorter, please", after=[first], attachments=(FILE,))
    assert [source.url for source in shorter.sources] == [first.sources[1].url]


def test_two_links_to_one_page_make_one_source(ask, shop):
    answer = ask(f"Is {shop.url}/one#top the same as {shop.url}/one?utm_source=x ?", "box")
    assert [source.provider for source in answer.sources].count("link") == 1


def test_a_planner_that_only_repeats_the_link_causes_no_search(ask, model, tavily, shop):
    model.plan = plan(f"{shop.url}/one")
    assert (ask(f"Sum up {shop.url}/one").status, tavily.queries) == ("complete", [])


def test_without_a_model_a_linked_page_is_quoted_from_its_opening(ask, tavily, shop):
    tavily.hits = []
    assert ask(f"总结一下{shop.url}/two").answer == "> The blue kettle costs 24 euros. [1]"
