"""The mode builtin, through the openai client, against a server that speaks the Responses API."""

import json
import threading

import pytest

from services import ask, stream
from services.common.errors import UsageError
from services.records import Answer, Filters, Text
from services.runtime.current import current_runtime
from services.spending.ledger import add_up, day
from tests.fakes.model import event
from tests.fakes.page import Page
from tests.fakes.server import Response, Server, wait_until
from tests.test_validation_runs import Trial, bridge_questions, judging

QUESTION, URL = "How long is the bridge?", "https://example.com/bridge_(strait)?utm_source=openai"
USAGE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
SEARCHES = [
    {"type": "web_search_call", "status": "completed", "action": action}
    for action in (
        {"type": "search", "queries": ["bridge length"]},
        {"type": "open_page", "url": URL},
        {"type": "search", "query": "bridge km"},
    )
]


def replying(pieces, items=SEARCHES, usage=USAGE, ending="completed"):
    """A piece is text, (text, url) for a citation, an event, or a threading.Event to wait for."""

    def events():
        yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
        for place, item in enumerate(items):
            yield {"type": "response.output_item.done", "output_index": place, "item": item}
        text, notes, part = "", [], {"output_index": len(items), "content_index": 0}
        for piece in pieces:
            if isinstance(piece, threading.Event):
                piece.wait(30)
            elif isinstance(piece, dict):
                yield piece
            else:
                words, url = (piece, None) if isinstance(piece, str) else piece
                for start in range(0, len(words), 7):
                    yield {
                        "type": "response.output_text.delta",
                        "delta": words[start : start + 7],
                        **part,
                    }
                span = {"start_index": len(text), "end_index": len(text := text + words)}
                if url:
                    notes.append(
                        {"type": "url_citation", "url": url, "title": "The bridge", **span}
                    )
                    yield {
                        "type": "response.output_text.annotation.added",
                        "annotation": notes[-1],
                        **part,
                    }
        message = {"type": "message", "content": [{"text": text, "annotations": notes}]}
        response = {"status": ending, "output": [*items, message], "usage": usage, "error": None}
        if ending:
            yield {"type": f"response.{ending}", "response": response}

    return lambda _: Response(map(event, events()), headers={"Content-Type": "text/event-stream"})


CITED = ["It is 41 km 🌉 long ", (f"([example.com]({URL}))", URL), ". Ask ann@example.net."]


@pytest.fixture
def vendor(env, cleanup):
    server = cleanup(Server({"/v1/responses": replying(CITED)}))
    for name in ("VENDOR", "PERPLEXITY"):
        env(
            **{
                f"FOOTNOTE_ENDPOINT_{name}_URL": server.url,
                f"FOOTNOTE_ENDPOINT_{name}_KEY": "secret-key",
            }
        )
    env(FOOTNOTE_BUILTIN_MODEL="seeker@vendor", FOOTNOTE_MODEL_PRICES="seeker@vendor:1/10")
    env(FOOTNOTE_SEARCH_PRICES="builtin:0.01")
    return server


def spent():
    return add_up(current_runtime().ledger.entries(day()))


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_citations_become_sources_the_text_is_checked_and_the_fee_counts(vendor):
    events = list(stream(QUESTION, "builtin"))
    answer, texts = events[-1].answer, [each for each in events if isinstance(each, Text)]
    assert answer.answer == "It is 41 km 🌉 long [1]. Ask a•••@example.net."
    assert len(texts) > 2 and not any(text.restart for text in texts)
    assert [(source.url, source.cited) for source in answer.sources] == [(URL, True)]
    assert [search.query for search in answer.searches] == ["bridge length", "bridge km"]
    assert (answer.status, answer.model, codes(answer)) == ("complete", "seeker@vendor", ["masked"])
    assert answer.usage.cost_usd == pytest.approx(0.002 + 2 * 0.01)
    assert (spent().counted_usd, spent().searches) == (pytest.approx(0.022), 2)
    [request] = vendor.requests
    assert request.headers["Authorization"] == "Bearer secret-key"
    assert request.json["input"] == [{"type": "message", "role": "user", "content": QUESTION}]
    assert (request.json["tools"][0]["type"], request.json["store"]) == ("web_search", False)


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        ([("It is 41 km.", URL), " Or so."], "It is 41 km.[1] Or so."),
        (["See ", (f"[the plan]({URL})", URL), "."], "See the plan [1]."),
        (
            [
                "41 km (",
                (f"[a.com]({URL})", URL),
                ", ",
                ("[b.com](https://b.com)", "https://b.com"),
                ").",
            ],
            "41 km [1][2].",
        ),
        (["41 km ", ("([x](javascript:alert(1)))", "javascript:alert(1)")], None),
    ],
)
def test_each_form_of_citation_becomes_a_number(vendor, pieces, text):
    vendor.routes["/v1/responses"] = replying(pieces)
    answer = ask(QUESTION, "builtin")
    assert answer.answer == text if text else not answer.sources


def test_perplexity_cites_by_id_takes_its_own_filter_and_names_its_cost(vendor, env):
    env(FOOTNOTE_BUILTIN_MODEL="sonar@perplexity", FOOTNOTE_SITES="example.com")
    results = [
        {"id": n, "url": f"https://example.com/{n}", "title": "T", "snippet": "41 km"}
        for n in (1, 2)
    ]
    found = {"type": "search_results", "queries": ["bridge"], "results": results}
    usage = USAGE | {"cost": {"total_cost": 0.007, "tool_calls_cost": 0.005}}
    vendor.routes["/v1/responses"] = replying(["It is 41 km [web:2]."], [found], usage)
    answer = ask(QUESTION, "builtin")
    assert (answer.answer, [s.cited for s in answer.sources]) == ("It is 41 km [2].", [False, True])
    assert answer.usage.cost_usd == spent().counted_usd == pytest.approx(0.007)
    assert vendor.requests[0].json["tools"] == [
        {"type": "web_search", "filters": {"search_domain_filter": ["example.com"]}}
    ]


def test_an_unknown_fee_makes_the_cost_unknown(vendor, env):
    env(FOOTNOTE_SEARCH_PRICES="")
    assert ask(QUESTION, "builtin").usage.cost_usd is None


@pytest.mark.parametrize(
    ("filters", "sent"),
    [
        ({}, ["example.com", "help.acme.com"]),
        (
            {"include_domains": ["docs.example.com", "acme.com", "else.org"]},
            ["docs.example.com", "help.acme.com"],
        ),
        ({"exclude_domains": ["acme.com"]}, ["example.com"]),
        ({"include_domains": ["else.org"]}, ["example.com", "help.acme.com"]),
        ({"exclude_domains": ["acme.com", "example.com"]}, None),
    ],
)
def test_it_gets_the_trusted_sites_narrowed_by_the_filters(vendor, env, ask, filters, sent):
    env(FOOTNOTE_SITES="example.com,help.acme.com")
    answer = ask(QUESTION, "builtin", filters=Filters(**filters))
    asked = [request.json["tools"][0]["filters"]["allowed_domains"] for request in vendor.requests]
    assert (asked, answer.status) == (([sent], "complete") if sent else ([], "failed"))


@pytest.mark.parametrize("how", ["refuses", "ignores", "obeys"])
def test_the_report_says_if_it_could_not_be_held_to_the_trusted_sites(
    vendor, model, tavily, env, how
):
    env(FOOTNOTE_SITES="acme.com" if how == "ignores" else "example.com")
    refusal = Response({"error": {"message": "Parameter 'filters' not supported with model"}}, 400)
    vendor.routes["/v1/responses"] = lambda request: (
        refusal
        if how == "refuses" and "filters" in request.json["tools"][0]
        else replying(CITED)(request)
    )
    model.reply = judging('{"correct": true}')
    trial = Trial(bridge_questions(1), "off,fast,builtin", judge="writer").finish()
    page = trial.report().partition('id="details"')[0]
    assert "<b>Buy</b>: Built-in search" in page and trial.results[2].has_citation
    assert ("could not be held to the trusted sites" in page) == (how != "obeys")


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Response({"error": {"message": "Bad secret-key"}}, 401), "model_key"),
        (Response({"error": {"code": "insufficient_quota"}}, 429), "model_quota"),
        (Response({}, 429, {"Retry-After": 7}), "rate_limited"),
        (Response("Not found", 404), "model_name"),
    ],
)
def test_a_refusal_is_explained_as_any_models_and_is_free(vendor, reply, code):
    vendor.routes["/v1/responses"] = reply
    answer = ask(QUESTION, "builtin")
    assert (answer.status, codes(answer), answer.usage.cost_usd) == ("failed", [code], 0)
    assert "secret-key" not in answer.model_dump_json() and spent().model_calls == 0
    assert answer.retry_after_s == (7 if code == "rate_limited" else None)


@pytest.mark.parametrize(
    ("pieces", "ending", "status", "code"),
    [
        (["It is"], "incomplete", "cut_off", "cut_off"),
        (["It is"], None, "cut_off", "cut_off"),
        (
            [{"type": "error", "code": "rate_limit_exceeded", "message": ""}],
            None,
            "failed",
            "rate_limited",
        ),
        (
            [{"type": "response.failed", "response": {"error": {"code": "server_error"}}}],
            None,
            "failed",
            "model_failed",
        ),
        ([], "completed", "failed", "model_empty"),
    ],
)
def test_a_stream_that_ends_badly_says_so_and_its_searches_are_paid(
    vendor, pieces, ending, status, code
):
    vendor.routes["/v1/responses"] = replying(pieces, ending=ending)
    answer = ask(QUESTION, "builtin")
    assert (answer.status, codes(answer), spent().searches) == (status, [code], 2)


def test_stopping_ends_the_answer_at_once_and_settles_its_payment(vendor):
    never = threading.Event()
    vendor.routes["/v1/responses"] = replying(["It is long and ", never, "more"])
    events = stream(QUESTION, "builtin")
    next(each for each in events if isinstance(each, Text))
    events.close()
    wait_until(lambda: spent().searches == 2)
    assert spent().model_calls == 1 and not never.is_set()
    never.set()


def test_a_spent_budget_sends_nothing(vendor, env):
    env(FOOTNOTE_DAILY_BUDGET=0.011)
    assert codes(ask(QUESTION, "builtin")) == ["cap"]
    assert not vendor.requests and spent().counted_usd == 0


def test_what_a_document_said_stays_from_a_model_that_writes_queries(vendor, env, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "pay.md").write_text("Ann earns nine coins a day.", "utf-8")
    env(FOOTNOTE_FOLDER=tmp_path / "docs")
    private = ask("How many coins does Ann get?")
    public = Answer(question="Which bridge?", answer="The Strait Bridge.", mode="fast")
    ask(QUESTION, "builtin", [public, private])
    sent = json.dumps(vendor.requests[0].json)
    assert "nine" in private.answer and "Strait Bridge" in sent and "nine" not in sent


def test_it_needs_its_setting(model):
    with pytest.raises(UsageError, match="FOOTNOTE_BUILTIN_MODEL"):
        ask(QUESTION, "builtin")


def test_it_shows_on_compare_as_having_searched(vendor, model, tavily):
    page = Page(
        "compare", compared_modes=["fast", "builtin"], compared_question=QUESTION, is_compared=True
    )
    page.finish()
    assert "Built-in search · primary" in str(page.texts()) and "not searched" not in str(
        page.texts()
    )
