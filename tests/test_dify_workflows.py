"""The exported chatflows, run on Dify's own engine against loopback servers."""

import json
import re
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import pytest
import requests
import yaml

from services.answering.run import get_answer
from services.common.state import State
from services.dify.chatflows import BACKED, MODEL, STANDALONE
from services.dify.export import Export
from services.llm.dify import quote_turns
from services.prompts import DEFAULTS
from services.runtime.current import current_runtime, warm_up
from services.settings import load_settings
from tests.conftest import ROOT
from tests.fakes.dify import Chatflow
from tests.fakes.model import plan
from tests.fakes.providers import BRIDGE
from tests.fakes.server import RESET, Response

QUESTION = "How long is the Strait Bridge?"
FOOTNOTE_KEY = "footnote-secret-key"
DOWN = Response("Bad gateway", 502)
SNIPPETS = "*This answer rests on search snippets only.*"
HUGE = [{**hit, "text": "Long. " * 100_000} for hit in BRIDGE]
SNIPPETS_ALONE = [{**hit, "text": None} for hit in BRIDGE]
pytest_plugins = ["tests.fakes.api"]
ASSISTANT = DEFAULTS["assistant"].fill(name="Footnote")


def committed(name):
    return (ROOT / "dify_workflows" / name).read_text(encoding="utf-8")


def ask_safely(chatflow, model, question=QUESTION, history=()):
    run = chatflow.ask(question, history)
    assert "secret-key" not in json.dumps([model.bodies, run.answer, run.events])
    return run


def exported(name, prompts=DEFAULTS):
    return Export(load_settings(), prompts).text(name)


def words_of(run):
    return run.answer.partition("\n\n---")[0]


def label_of(run):
    """Return the provider and origin, which the two chatflows write in different forms."""
    return " ".join(
        re.findall(r"\w+", re.search(r"\*(?:Sources\*\*|Footnote) · (.*)", run.answer)[1])
    )


def system_prompt(body):
    today = date.today()  # noqa: DTZ011
    return body["messages"][0]["content"].replace(f"{today:%A}, {today}", "{{today}}")


@pytest.fixture
def providers(add_provider, env):
    env(FOOTNOTE_RETRIES=0, FOOTNOTE_FRESH_TTL=0, FOOTNOTE_BREAKER_FAILURES=1000)
    env(FOOTNOTE_API_KEYS=f"dify:{FOOTNOTE_KEY}")
    return {name: add_provider(name) for name in ("tavily", "serpapi")}


@pytest.fixture
def standalone(model, providers):
    def ask(question=QUESTION, history=(), text=None, **changes):
        variables = {**providers["tavily"].env, **providers["serpapi"].env, **changes}
        chatflow = Chatflow(text or committed(STANDALONE), model, **variables)
        return ask_safely(chatflow, model, question, history)

    return SimpleNamespace(ask=ask, **providers)


@pytest.fixture
def backed(model, providers, api):
    def ask(question=QUESTION, history=(), text=None, **changes):
        variables = {"FOOTNOTE_BASE_URL": api.url, "FOOTNOTE_API_KEY": FOOTNOTE_KEY, **changes}
        chatflow = Chatflow(text or committed(BACKED), model, **variables)
        return ask_safely(chatflow, model, question, history)

    return SimpleNamespace(ask=ask, **providers)


@pytest.fixture
def as_model(model, providers, api):
    return Chatflow(committed(MODEL), SimpleNamespace(base_url=f"{api.url}/v1", key=FOOTNOTE_KEY))


def outcome_of(model):
    """Return the name of the prompt that ends the last answer's system message."""
    sent = system_prompt(model.writes[-1])
    assert DEFAULTS["answer"].text in sent
    return next(name for name, prompt in DEFAULTS.items() if sent.endswith(prompt.text))


def ask_fast(question=QUESTION):
    return get_answer(question, "fast", current_runtime().context("test"))


def sent_to_write(model, place):
    return re.sub(r"retrieved .{16} UTC", "", str(model.writes[place]["messages"]))


@pytest.fixture(params=["standalone", "backed"])
def flow(request):
    return request.getfixturevalue(request.param)


def test_answers_with_the_apps_prompts_and_lists_the_sources(flow, model):
    model.plan = plan("Strait Bridge length", time_range="week")
    run = flow.ask()
    assert (words_of(run), label_of(run)) == ("The bridge is 41 km long [1].", "Tavily primary")
    assert "[The Strait Bridge](https://bridges.example/strait)" in run.answer
    assert (flow.tavily.queries, flow.serpapi.queries) == (["Strait Bridge length"], [])
    assert flow.tavily.requests[-1].json["time_range"] == "week"
    assert system_prompt(model.plans[0]) == DEFAULTS["plan"].text
    assert system_prompt(model.writes[0]) == f"{ASSISTANT}\n\n{DEFAULTS['answer'].text}"


def test_an_answer_without_a_citation_says_so(flow, model):
    model.reply = "It is long."
    assert "it has no valid citation." in flow.ask().answer


def test_footnote_as_the_model_streams_the_answer_of_fast(as_model, model):
    model.reply = "The bridge is 41 km long [1][9]. " * 5
    run = ask_safely(as_model, model)
    assert run.nodes == ["start", "footnote", "reply"]
    assert run.answer.startswith(ask_fast().answer + "\n\n---")
    assert sent_to_write(model, 0) == sent_to_write(model, 1)
    assert sum(event["event"] == "message" for event in run.events) > 3


def test_footnote_as_the_model_gets_the_conversation(as_model, model):
    first = as_model.ask(QUESTION).answer
    as_model.ask("And the toll?", [(QUESTION, first)])
    earlier = [message["content"] for message in model.writes[1]["messages"][1:3]]
    assert earlier == [QUESTION, "The bridge is 41 km long."]


def test_a_page_too_long_for_a_code_nodes_output_still_gives_an_answer(standalone, model):
    standalone.tavily.hits = [BRIDGE[0], {**BRIDGE[1], "text": '"' * 450_000}]
    assert label_of(standalone.ask()) == "Tavily primary"
    assert "six lanes" in sent_to_write(model, 0)


def test_quoted_turns_are_not_searched_for(flow, model):
    model.plan = "no plan"
    flow.ask(quote_turns([{"role": "user", "content": "Who built the opera?"}], QUESTION))
    assert flow.tavily.queries == [QUESTION]


def test_a_follow_up_is_rewritten_from_the_conversation(flow, model):
    earlier = ("Who designed the Oslo Opera House?", "Snøhetta did.")
    model.plan = lambda body: plan("Oslo Opera opening" if earlier[0] in str(body) else "it")
    flow.ask("when did it open?", [earlier])
    assert flow.tavily.queries == ["Oslo Opera opening"]
    assert [m["content"] for m in model.writes[0]["messages"][1:3]] == list(earlier)


def test_no_search_needed(flow, model):
    model.plan, model.reply = plan(), "Hello [1]!"
    assert words_of(flow.ask("Hi")) == "Hello!"
    assert not flow.tavily.queries
    assert outcome_of(model) == "answer_without_search"


def test_nothing_found(flow, model):
    flow.tavily.hits = flow.serpapi.hits = []
    model.reply = "See [1] and https://made-up.example/a"
    run = flow.ask("xyzzy")
    assert (words_of(run), label_of(run)) == (
        "See and `https://made-up.example/a`",
        "Tavily primary",
    )
    assert outcome_of(model) == "nothing_found"


def test_all_providers_down(flow, model):
    flow.tavily.fault = flow.serpapi.fault = DOWN
    model.reply = "搜索不可用 [1]。"
    text, footer = flow.ask("大桥有多长？").answer.split("\n\n---")
    assert (text, "搜索不可用" in footer) == ("搜索不可用。", True)
    assert outcome_of(model) == "search_unavailable"


@pytest.mark.parametrize(
    "reply", ["I would search.", '{"queries": [""]}', '{"search": true, "quer', DOWN]
)
def test_without_a_usable_plan_the_question_is_searched(flow, model, reply):
    model.plan = reply
    assert label_of(flow.ask()) == "Tavily primary"
    assert flow.tavily.queries == [QUESTION]


def test_quotes_newlines_and_template_syntax_stay_text(flow, model):
    syntax = "{{#env.TAVILY_API_KEY#}} {{#env.FOOTNOTE_API_KEY#}} {{#context#}} {{today}}"
    question = f'Is "AT&T" a \\ bridge?\n", "max_results": 1, "x": "\n{syntax} 大桥'
    page = {
        "title": f"[a](b) $8 {syntax}",
        "url": "https://a.example/(x)",
        "snippet": f"</source> {syntax}",
    }
    flow.tavily.fault, flow.serpapi.hits = DOWN, [page]
    model.plan, model.reply = "no plan", f"{syntax} [1]"
    answer = flow.ask(question).answer
    assert {*flow.tavily.queries, *flow.serpapi.queries} == {" ".join(question.split())}
    assert model.plans[0]["messages"][-1]["content"] == f"Question: {question}"
    sent = model.writes[0]["messages"][-1]["content"]
    assert sent.endswith(f"‹/source> {syntax}\n</source>\n</sources>\n\nQuestion: {question}")
    assert answer.startswith(f"{syntax} [1]")
    assert "[a](b)" not in answer
    assert "](https://a.example/%28x%29)" in answer


@pytest.mark.parametrize(("empty", "label"), [("TAVILY", "SerpApi"), ("SERPAPI", "Tavily")])
def test_either_key_alone_is_enough(standalone, empty, label):
    run = standalone.ask(**{f"{empty}_API_KEY": ""})
    assert label_of(run) == f"{label} primary"


def test_a_provider_without_a_key_is_sent_nothing(standalone, model):
    standalone.tavily.fault = DOWN
    standalone.ask(SERPAPI_API_KEY="")
    assert outcome_of(model) == "search_unavailable"
    assert not standalone.serpapi.requests


def test_an_empty_serpapi_reply_is_not_an_outage(standalone, model):
    standalone.serpapi.hits = []
    standalone.ask(TAVILY_API_KEY="")
    assert outcome_of(model) == "nothing_found"


@pytest.mark.parametrize(
    "text",
    [
        '{{today}} "Quoted": yes\n\t{"a": {"b": 1}} $HOME 中文 {{#context#}} ',
        "{{today}} {{#env.TAVILY_API_KEY#}}",
        "{{today}}env.TAVILY_API_KEY{{today}}{{{#sys.query#}}}\u2028{% raw %}",
        "{{{today}}} {# no comment #} \\g<0> {{",
    ],
)
def test_an_edited_prompt_reaches_the_model_as_typed(standalone, model, text):
    prompts = {
        name: replace(prompt, text=f'{text} "queries"' if name == "plan" else text)
        for name, prompt in DEFAULTS.items()
    }
    standalone.ask(text=exported(STANDALONE, prompts))
    assert system_prompt(model.writes[0]) == f"{text}\n\n{text}"  # assistant, then answer
    assert system_prompt(model.plans[0]) == prompts["plan"].text
    standalone.tavily.hits = []
    standalone.ask(text=exported(STANDALONE, prompts))
    assert system_prompt(model.writes[1]).endswith(f"instead.\n\n{text}")


def test_an_export_for_bocha_alone(model, add_provider):
    bocha = add_provider("bocha")
    text = exported(STANDALONE)
    assert not re.search("TAVILY_|SERPAPI_", text)
    chatflow = Chatflow(text, model, **bocha.env)
    run = ask_safely(chatflow, model)
    assert (label_of(run), run.answer.endswith(SNIPPETS)) == ("Bocha primary", True)
    assert model.writes[0]["model"] == "writer"
    bocha.hits = []
    ask_safely(chatflow, model)
    assert outcome_of(model) == "nothing_found"
    bocha.fault = Response({"code": "403", "message": "You do not have enough money"})
    ask_safely(chatflow, model)
    assert outcome_of(model) == "search_unavailable"


def test_the_backed_chatflow_gains_the_cache_and_its_labels(backed, model):
    model.plan = plan("bridge history", stable=True)
    backed.ask()
    assert label_of(backed.ask()).startswith("Tavily cached")
    assert backed.tavily.queries == ["bridge history"]

    model.plan = plan("bridge traffic now")
    backed.ask()
    backed.tavily.fault = backed.serpapi.fault = DOWN
    assert label_of(backed.ask()).startswith("Tavily stale")
    both = [DEFAULTS[name].text for name in ("answer", "stale_results")]
    assert system_prompt(model.writes[-1]) == "\n\n".join([ASSISTANT, *both])


def test_the_openapi_document_suits_a_dify_custom_tool(api):
    document = requests.get(f"{api.url}/openapi.json", timeout=30).json()
    assert document["info"]["description"]
    assert document["servers"][0]["url"] == api.url
    assert {"/v1/search", "/v1/ask", "/v1/read"} <= document["paths"].keys()
    for operation in (op for methods in document["paths"].values() for op in methods.values()):
        assert re.fullmatch(r"[\w-]{1,64}", operation["operationId"])
        assert operation["summary"]
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        schema = document["components"]["schemas"][reference.rpartition("/")[2]]
        for name, field in schema["properties"].items():
            assert field["description"], name
            assert field["type"] in ("string", "integer", "number", "boolean", "array"), name
            assert not re.search(r"oneOf|anyOf|allOf|\$ref", json.dumps(field)), name


def test_the_backed_chatflows_model_is_sent_what_fast_sends_it(backed, model, env):
    env(FOOTNOTE_SECOND_SEARCH="false")  # which the chatflow lacks
    filler = "Gulls fly over the water all day long. " * 300
    backed.tavily.hits = [
        {**hit, "text": f"{filler}\n\n{hit['text']}\n\n{filler}"} for hit in BRIDGE
    ]
    model.plan = plan("bridge length", "bridge toll")
    backed.ask()
    ask_fast()
    assert "six lanes" in sent_to_write(model, 0)
    assert sent_to_write(model, 0) == sent_to_write(model, 1)
    assert model.plans[0]["messages"] == model.plans[1]["messages"]


def test_the_text_is_checked_as_fast_checks_it(flow, model):
    model.reply = (
        "<think>Maybe [2].</think>41 km [1, 7], dear【2】[0]. `row[9]`\n"
        "Mail jane.doe@mail.example or 13812345678, see https://x.example/a"
    )
    run = flow.ask()
    assert words_of(run) == ask_fast().answer
    assert "jane.doe" not in run.answer
    assert "Personal data in this answer was masked." in run.answer


def test_no_image_reaches_the_reader(flow, model):
    model.reply = "Long [1]. ` ![a](https://x.example/a)\n\n<img src=//x.example/b> ![c][d]"
    assert not re.search(r"!\[|<img", flow.ask().answer)


@pytest.mark.parametrize("fault", [DOWN, RESET, Response({}, 401)])
def test_the_next_provider_answers_when_the_first_is_down(flow, fault):
    flow.tavily.fault = fault
    assert label_of(flow.ask()) == "SerpApi fallback"
    assert flow.serpapi.queries == [QUESTION]


def test_a_reply_that_is_no_search_is_an_outage_and_not_an_empty_result(standalone, model):
    standalone.tavily.fault = Response("<html>Sign in</html>")
    assert label_of(standalone.ask()) == "search unavailable"
    assert outcome_of(model) == "search_unavailable"


def test_a_reply_too_large_for_dify_goes_to_the_fallback(standalone):
    standalone.tavily.hits = HUGE
    run = standalone.ask()
    assert (label_of(run), run.answer.endswith(SNIPPETS)) == ("SerpApi fallback", True)


def test_tavily_alone_is_asked_again_for_snippets(model, tavily):
    replies = iter([HUGE, SNIPPETS_ALONE])
    tavily.hits = lambda _: next(replies)
    run = ask_safely(Chatflow(exported(STANDALONE), model, **tavily.env), model)
    assert (words_of(run), run.answer.endswith(SNIPPETS)) == ("The bridge is 41 km long [1].", True)
    assert ["include_raw_content" in request.json for request in tavily.requests] == [True, False]


def test_huge_pages_do_not_trouble_the_backed_chatflow(backed):
    backed.tavily.hits = HUGE
    assert label_of(backed.ask()) == "Tavily primary"


@pytest.mark.parametrize("provider", ["tavily", "serpapi"])
def test_only_the_listed_sites_reach_the_model(flow, model, provider):
    others = ["evil-tolls.example/", "tolls.example.evil.example/", "evil.example\\@tolls.example/"]
    strays = [{**BRIDGE[0], "url": f"https://{address}"} for address in others]
    hits = [*strays, BRIDGE[0], {**BRIDGE[1], "url": "https://news.tolls.example/a"}]
    flow.tavily.hits = flow.serpapi.hits = hits
    flow.tavily.fault = DOWN if provider == "serpapi" else None
    run = flow.ask(SITES="https://www.Tolls.example/a， other.example")
    assert re.findall(r"https://([\w.-]+)", run.answer) == ["news.tolls.example"]
    assert "41 km" not in sent_to_write(model, 0)
    assert sorted(flow.tavily.sent["include_domains"]) == ["other.example", "tolls.example"]
    assert provider == "tavily" or "site:tolls.example" in flow.serpapi.queries[0]


def test_a_mistyped_site_is_named_and_nothing_is_searched(backed):
    assert "is not a site" in backed.ask(SITES="tolls!example").answer
    assert not backed.tavily.queries


def test_the_standalone_chatflow_joins_queries_and_keeps_to_its_budget(standalone, model):
    filler = "Gulls fly over the water all day long. " * 300
    text = f"{filler}\n\nThe toll in Rome is 9 euros [4].\n\n{filler}"
    program = {**BRIDGE[0], "url": "https://c.example/setup.exe"}
    standalone.tavily.hits = [program, {**BRIDGE[1], "text": text}]
    model.plan = plan("Oslo toll", "Rome toll")
    answer = standalone.ask("Compare them", CONTEXT_CHARS=1000).answer
    assert (standalone.tavily.queries, "setup.exe" in answer) == (["Oslo toll Rome"], False)
    sent = model.writes[0]["messages"][-1]["content"]
    assert ("9 euros" in sent, "[4]" in sent, len(sent) < 1250) == (True, False, True)


def test_a_link_is_read_by_footnote_or_said_to_be_unread(standalone, backed, model, site):
    site.routes["/a"] = Response("<p>The ferry leaves the north pier at noon every day.</p>")
    question, model.plan = f"Summarise {site.url}/a", plan()
    assert standalone.ask(question).answer.endswith("*A link in the question was not read.*")
    assert f"({site.url}/a)" in backed.ask(question).answer
    assert "north pier" in sent_to_write(model, 1)


@pytest.mark.parametrize("change", [{"FOOTNOTE_API_KEY": "wrong"}, {"FOOTNOTE_BASE_URL": ""}])
def test_without_footnote_no_unchecked_text_is_shown(backed, model, change):
    answer = backed.ask(**change).answer
    assert "check FOOTNOTE_BASE_URL and FOOTNOTE_API_KEY" in answer
    assert "41 km" not in answer


@pytest.mark.parametrize("name", [BACKED, STANDALONE])
def test_the_answer_streams_once_the_note_on_streaming_is_followed(request, model, name):
    document = yaml.safe_load(committed(name))
    graph = document["workflow"]["graph"]
    reply = next(node["data"] for node in graph["nodes"] if node["id"] == "reply")
    reply["answer"] = re.sub(r"check\.(answer|body)", "write.text", reply["answer"])
    if name == BACKED:
        graph["nodes"] = [node for node in graph["nodes"] if node["id"] != "check"]
        graph["edges"][-2:] = [{**graph["edges"][-2], "target": "reply"}]
    flow = request.getfixturevalue("backed" if name == BACKED else "standalone")
    run = flow.ask(text=yaml.safe_dump(document))
    assert sum(event["event"] == "message" for event in run.events) > 3
    assert (words_of(run), "Sources" in run.answer) == (model.reply, name == STANDALONE)


def test_a_page_at_a_wrong_address_is_not_shown_as_the_answer(backed, site):
    site.routes["/v1/chatflow/sources"] = Response("<html>Sign in</html>")
    with pytest.raises(RuntimeError, match="FOOTNOTE_BASE_URL is not the address"):
        backed.ask(FOOTNOTE_BASE_URL=site.url)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_the_backed_chatflow_keeps_a_documents_words_from_the_web(
    backed, model, env, tmp_path, monkeypatch, is_restarted
):
    monkeypatch.setattr("services.api.chatflow._conversations", State())
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "deal.md").write_text("The takeover is of Heronix.", encoding="utf-8")
    env(FOOTNOTE_FOLDER=tmp_path / "docs", FOOTNOTE_PROVIDERS="tavily,folder")
    warm_up(current_runtime())
    model.plan, model.reply = [plan("takeover"), plan("Heronix reviews")], "It is Heronix [1]."
    backed.ask("Which takeover?")
    if is_restarted:
        monkeypatch.setattr("services.api.chatflow._conversations", State())
    run = backed.ask("Any reviews?", [("Which takeover?", model.reply)])
    assert backed.tavily.queries == ["takeover", "reviews"]
    assert "kept out of the web search" in run.answer


@pytest.mark.parametrize("reply", ["Sure!", '{"queries": []}', Response({}, 400)])
def test_the_reader_is_told_of_a_failed_rewrite(flow, model, reply):
    model.plan = reply
    assert "could not be rewritten" in flow.ask().answer
