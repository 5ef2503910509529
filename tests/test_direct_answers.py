import pytest

from services.reading.reader import Reader
from services.settings import load_settings
from tests.fakes.providers import BRIDGE
from tests.fakes.retrieval import Service

PICTURE = "https://pictures.example/a.png"
FINANCE = {
    "type": "finance_results",
    "stock": "VAEN",
    "price": 84.15,
    "price_movement": {"percentage": 0, "movement": "Up"},
    "thumbnail": PICTURE,
}
WEATHER = {
    "type": "weather_result",
    "forecast": [{"day": f"Day {n}", "weather": "Rain and wind, " * 9} for n in range(20)],
    "temperature": "12",
    "unit": "Celsius",
}
GAME = {"teams": [{"name": "Vaen", "score": "2", "thumbnail": PICTURE}, {"name": "Os", "score": 0}]}
INFOBOX = {"title": "Vaen", "attributes": [["Length", "<b>4127 m</b>"]], "images": [PICTURE]}


@pytest.mark.parametrize(
    ("name", "blocks", "words"),
    [
        ("serpapi", {"answer_box": FINANCE}, "price: 84.15; price movement: (percentage: 0, "),
        ("serpapi", {"answer_box": [{"type": "calculator_result", "result": "3.14"}]}, "3.14"),
        ("serpapi", {"answer_box": WEATHER}, "temperature: 12; unit: Celsius"),
        ("serpapi", {"answer_box_list": [{"table": [["Car", "$8"], ["Bus", "$9"]]}]}, "(Bus, $9)"),
        ("serpapi", {"knowledge_graph": {"title": "Vaen", "opened": "2019"}}, "opened: 2019"),
        (
            "serpapi",
            {"sports_results": {"game_spotlight": GAME}},
            "(name: Vaen, score: 2), (name: Os, score: 0)",
        ),
        ("brave", {"infobox": {"type": "graph", "results": [INFOBOX]}}, "(Length, 4127 m)"),
        ("searxng", {"answers": ["1 EUR = 11.7 NOK"]}, "1 EUR = 11.7 NOK"),
        ("searxng", {"answers": [{"answer": "42", "url": None, "engine": "sums"}]}, "answer: 42"),
        ("searxng", {"infoboxes": [{"infobox": "Vaen", "content": "A bridge."}]}, "A bridge."),
    ],
)
def test_an_answer_with_no_link_reaches_the_model_and_is_not_fetched(
    add_provider, name, blocks, words
):
    provider = add_provider(name)
    provider.hits, provider.blocks = [], blocks
    [result] = Service().ask("vaen & co").results
    assert result.url.endswith("/search?q=vaen+%26+co")
    assert result.content  # or the next step would ask a real host for it
    reader = Reader(load_settings())
    reading = reader.fill([result], "多少？")
    [source] = reader.select("多少？", [], reading.sources, 6000)
    assert words in source.content
    assert PICTURE not in source.content
    assert (reading.notices, provider.queries) == ([], ["vaen & co"])


def test_a_featured_snippet_is_cited_to_its_page(add_provider):
    serpapi = add_provider("serpapi")
    box = {"type": "organic_result", "title": "Tolls", "link": BRIDGE[1]["url"], "answer": "$8"}
    serpapi.blocks = {"answer_box": box}
    first, second = Service().ask().results
    assert (first.url, first.content, second.url) == (BRIDGE[1]["url"], "", BRIDGE[0]["url"])
    assert first.snippet == f"answer: $8 … {BRIDGE[1]['snippet']}"


STORY = {"title": "Tolls end", "link": "https://news.example/a", "date": "Jan 2, 2026"}
NEWS = {"title": "Tolls end", "url": STORY["link"], "description": "Tolls end"}


@pytest.mark.parametrize(
    ("name", "blocks"),
    [
        ("serpapi", {"top_stories": [STORY]}),
        ("serpapi", {"top_stories": {"carousel": [STORY]}}),
        ("brave", {"news": {"results": [NEWS]}}),
        ("brave", {"faq": {"results": [{"url": STORY["link"], "answer": "Tolls end"}]}}),
    ],
)
def test_stories_follow_the_leading_results(add_provider, name, blocks):
    add_provider(name).blocks = blocks
    *_, story = Service().ask().results
    assert (story.index, story.url) == (3, STORY["link"])
    assert "Tolls end" in story.snippet


@pytest.mark.parametrize(
    ("name", "blocks"),
    [
        ("serpapi", {"ai_overview": {"text_blocks": [{"snippet": "It is 9 km."}]}}),
        ("serpapi", {"knowledge_graph": {"ai_overview": {"snippet": "It is 9 km."}}}),
        ("serpapi", {"answer_box": {"type": "ai_overview", "snippet": "It is 9 km."}}),
        ("serpapi", {"answer_box": "odd", "top_stories": 7, "knowledge_graph": [None]}),
        ("tavily", {"answer": "It is 9 km."}),
        ("brave", {"summarizer": {"key": "It is 9 km."}, "infobox": []}),
    ],
)
def test_a_models_answer_or_an_odd_block_is_no_source(add_provider, name, blocks):
    add_provider(name).blocks = blocks
    assert [result.url for result in Service().ask().results] == [hit["url"] for hit in BRIDGE]


def test_a_site_filter_keeps_out_an_answer_from_elsewhere(add_provider):
    serpapi = add_provider("serpapi")
    serpapi.blocks = {"answer_box": FINANCE}
    results = Service().ask(include_domains=("tolls.example",)).results
    assert [result.url for result in results] == [BRIDGE[1]["url"]]
