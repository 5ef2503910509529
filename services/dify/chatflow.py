"""The flow that both chatflows share: plan, search with failover, number, write and check."""

from collections.abc import Sequence

from services.dify import scripts
from services.dify.graph import (
    Graph,
    Json,
    branches,
    code,
    first_of,
    for_each,
    http,
    llm,
    on_failure,
    ref,
)
from services.locales import Phrase, phrase
from services.prompts import Prompts
from services.retrieval import provider_label

_UNAVAILABLE = '{"origin": "unavailable", "results": []}'
_SERPAPI_PARAMS = (
    "engine:google",
    f"q:{ref('search.item')}",
    f"hl:{ref('request.serpapi_language')}",
    f"tbs:{ref('request.serpapi_period')}",
    f"api_key:{ref('env.SERPAPI_API_KEY')}",
)
# Each service's path, and what else its request needs.
SERVICES: dict[str, tuple[str, Json]] = {
    "tavily": ("/search", {"body": ref("request.tavily")}),
    "serpapi": ("/search.json", {"params": _SERPAPI_PARAMS}),
    "bocha": ("/v1/web-search", {"body": ref("request.bocha")}),
    "footnote": ("/v1/search", {"body": ref("request.footnote"), "read_s": 20}),
}
# Each outcome of the search, and the title and prompts of the node that writes its answer.
_WRITERS = {
    "no_search": (phrase("No search needed"), ["answer_without_search"]),
    "found": (phrase("Write the answer"), ["answer"]),
    "stale": (phrase("Write from old results"), ["answer", "stale_results"]),
    "nothing_found": (phrase("Nothing found"), ["nothing_found"]),
    "search_unavailable": (phrase("Search unavailable"), ["search_unavailable"]),
}


def build_chatflow(services: Sequence[str], prompts: Prompts, model: Json, planner: Json) -> Graph:
    graph = Graph()
    _add_planning(graph, prompts, planner)
    column = _add_search(graph, services)
    outcomes = [outcome for outcome in _WRITERS if outcome != "stale" or "footnote" in services]
    _add_writing(graph, column, outcomes, prompts, model)
    _add_checking(graph, column + 3, outcomes)
    return graph


def _add_planning(graph: Graph, prompts: Prompts, planner: Json) -> None:
    graph.add(
        "start",
        (0, 0),
        phrase("Question"),
        phrase("The user's message"),
        {"type": "start", "variables": []},
    )
    graph.add(
        "prepare",
        (1, 0),
        phrase("Today's date"),
        phrase("Fills in the prompts' variables"),
        code(scripts.prepare, {}, "today blank"),
    )
    graph.add(
        "plan",
        (2, 0),
        phrase("Plan the search"),
        _describe(prompts, "plan"),
        llm(planner, prompts["plan"].text, "Question: ") | on_failure(text=""),
    )
    graph.add(
        "queries",
        (3, 0),
        phrase("Read the plan"),
        phrase("Without a usable plan, searches for the question as typed"),
        code(
            scripts.read_plan,
            {"reply": "plan.text", "question": "sys.query"},
            "queries[] time_range lifetime",
        ),
    )
    graph.add(
        "needs_search",
        (4, 0),
        phrase("Search needed?"),
        phrase("A greeting or a rewording needs none"),
        branches("queries.queries", "array[string]", "not empty", {"true": ""}),
    )
    graph.link("start", "prepare", "plan", "queries", "needs_search")


def _add_search(graph: Graph, services: Sequence[str]) -> int:
    """Add the loop over the queries, with a row for each service. Return the next free column."""
    width = 3 + 2 * len(services)
    loop = graph.add(
        "search",
        (5, 1),  # the top row is left free for the branch that does not search
        phrase("Search each query"),
        phrase("Up to three queries, side by side"),
        for_each("queries.queries", "record.output"),
    )
    graph.link("needs_search", "search", by="true")
    start = graph.open_loop(loop, width - 0.3, 0.9 + 0.5 * len(services))
    graph.add(
        "request",
        (0.4, 0.3),
        phrase("Build the request"),
        phrase("Writes the JSON, so that quotes stay text"),
        code(
            scripts.build_requests,
            {
                "query": "search.item",
                "time_range": "queries.time_range",
                "lifetime": "queries.lifetime",
            },
            "tavily bocha footnote serpapi_period serpapi_language",
        ),
    )
    graph.link(start, "request")
    for position in range(len(services)):
        _add_service(graph, services, position)
    graph.add(
        "record",
        (width - 1.6, 0.3),
        phrase("Take the results"),
        phrase("From the first service that answered"),
        first_of([f"read_{name}.record" for name in services]),
    )
    for name in services:
        graph.link(f"read_{name}", "record")
    graph.close_loop()
    return 5 + width


def _add_service(graph: Graph, services: Sequence[str], position: int) -> None:
    name, earlier = services[position], services[:position]
    label = "Footnote" if name == "footnote" else provider_label(name)
    path, request = SERVICES[name]
    url, key = ref(f"env.{name.upper()}_BASE_URL") + path, ref(f"env.{name.upper()}_API_KEY")
    column, row = 1.4 + 2 * position, 0.3 + 0.5 * position
    graph.add(
        f"ask_{name}",
        (column, row),
        phrase("Ask {label}", label=label),
        phrase("Skipped if its key is empty"),
        http(url, key, **request) | on_failure(body=""),
    )
    errors = {f"{other}_error": f"ask_{other}.error_type" for other in earlier}
    reading = code(
        getattr(scripts, f"read_{name}"), {"body": f"ask_{name}.body", **errors}, "record"
    )
    if name == services[-1]:
        about = phrase("If this fails, search is unavailable")
        reading |= on_failure(record=_UNAVAILABLE)
    else:
        about = phrase("If this fails, the next provider is asked")
        reading["error_strategy"] = "fail-branch"
    graph.add(
        f"read_{name}", (column + 1, row), phrase("Read {label}", label=label), about, reading
    )
    if earlier:
        graph.link(f"read_{earlier[-1]}", f"ask_{name}", f"read_{name}", by="fail-branch")
    else:
        graph.link("request", f"ask_{name}", f"read_{name}")


def _add_writing(
    graph: Graph, column: int, outcomes: Sequence[str], prompts: Prompts, model: Json
) -> None:
    inputs = {"records": "search.output", "queries": "queries.queries", "question": "sys.query"}
    graph.add(
        "sources",
        (column, 1),
        phrase("Number the sources"),
        phrase("Drops repeats and dangerous links, and trims the text"),
        code(
            scripts.number_sources,
            {**inputs, "budget": "env.CONTEXT_CHARS"},
            "outcome passages source_list footnote_record",
        ),
    )
    cases = {outcome: outcome for outcome in outcomes[1:-1]}  # the last is the else
    graph.add(
        "outcome",
        (column + 1, 1),
        phrase("What was found?"),
        phrase("Chooses the prompt that answers"),
        branches("sources.outcome", "string", "is", cases),
    )
    graph.link("search", "sources", "outcome")
    for row, outcome in enumerate(outcomes):
        title, names = _WRITERS[outcome]
        text = "\n\n".join(prompts[name].text for name in names)
        preamble = f"{ref('sources.passages')}\n\nQuestion: " if "answer" in names else ""
        about = _describe(prompts, names[-1])
        graph.add(f"write_{outcome}", (column + 2, row), title, about, llm(model, text, preamble))
        source = "needs_search" if outcome == "no_search" else "outcome"
        graph.link(source, f"write_{outcome}", by=cases.get(outcome, "false"))


def _add_checking(graph: Graph, column: int, outcomes: Sequence[str]) -> None:
    graph.add(
        "written",
        (column, 1),
        phrase("Take the answer"),
        phrase("From the branch that ran"),
        first_of([f"write_{outcome}.text" for outcome in outcomes]),
    )
    inputs = {name: f"sources.{name}" for name in ("footnote_record", "source_list")}
    graph.add(
        "check",
        (column + 1, 1),
        phrase("Check the citations"),
        phrase("Drops invalid citations, and lists the sources"),
        code(scripts.check_answer, {"text": "written.output", **inputs}, "answer"),
    )
    graph.add(
        "reply",
        (column + 2, 1),
        phrase("Answer"),
        phrase("Arrives whole, because it is checked first"),
        {"type": "answer", "answer": ref("check.answer"), "variables": []},
    )
    for outcome in outcomes:
        graph.link(f"write_{outcome}", "written")
    graph.link("written", "check", "reply")


def _describe(prompts: Prompts, name: str) -> Phrase:
    prompt = prompts[name]
    return prompt.purpose._replace(text=f"{prompt.purpose.text} ({name}: {prompt.version})")
