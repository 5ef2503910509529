"""`from services import ask, stream`, as the README and docs/reference/api.md show it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from services import FootnoteError, ask, stream
from services.records import Step
from services.runtime import Runtime
from services.settings import Settings, load_settings
from services.spending.ledger import add_up
from tests.conftest import ROOT
from tests.fakes.clock import wait_for_pools
from tests.fakes.providers import FakeProvider
from tests.fakes.server import HANG, Response, wait_until

QUESTION = "How long is the Strait Bridge?"
PAGE_PACKAGES = {"chat", "demo", "validation", "dify", "operations", "setup", "access"}


def origins(answer):
    return [search.origin for search in answer.searches]


def test_the_readme_example_loads_little_and_leaves_its_ledger_and_cache(model, tavily):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    [example] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    report = (
        "import sys; ours = [m for n, m in sys.modules.items() if n.startswith('services')];"
        "print(*(m.__file__ for m in ours), sep='\\n', file=sys.stderr)"
    )
    run = subprocess.run(
        [sys.executable, "-c", example + report], capture_output=True, text=True, timeout=60
    )
    assert run.stdout.startswith("The bridge is 41 km long [1]."), run.stderr
    files = [Path(line) for line in run.stderr.splitlines()]
    assert not {file.relative_to(ROOT / "services").parts[0] for file in files} & PAGE_PACKAGES
    assert sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files) <= 7000
    paid = add_up(Runtime(load_settings()).ledger.entries())
    assert (paid.searches, paid.model_calls) == (1, 2)
    assert origins(ask(QUESTION)) == ["cached"]


def test_a_keyword_wins_over_the_environment_and_env_file_for_that_call_alone(model, tmp_path):
    (tmp_path / ".env").write_text("FOOTNOTE_FALLBACK_MODEL=spare", encoding="utf-8")
    assert ask("Hello", "off", model="other").model == "other"
    assert ask("Hello", "off", model=None).model == "writer"
    model.reply = lambda body: "Hello." if body["model"] == "spare" else Response({}, 404)
    assert ask("Hello", "off").model == "spare"
    assert ask("Hello", "off", fallback_model="").status == "failed"


def test_a_keyword_can_complete_the_environment(env, cleanup):
    tavily = cleanup(FakeProvider("tavily"))
    env(FOOTNOTE_PROVIDERS="tavily")
    answer = ask(QUESTION, **{name.lower(): value for name, value in tavily.env.items()})
    assert answer.searches[0].provider == "tavily"


@pytest.mark.parametrize("call", [Settings, lambda **given: stream(QUESTION, **given)])
@pytest.mark.parametrize("name", ["tavily_key", "TAVILY_APIKEY", "footnote_tavily_api_key"])
@pytest.mark.parametrize("value", ["secret", None])
def test_a_misspelt_keyword_is_named_with_the_nearest_setting(call, name, value):
    with pytest.raises(FootnoteError) as raised:
        call(**{name: value})
    assert str(raised.value) == f"{name} is not a setting. Did you mean tavily_api_key?"


def test_a_misspelt_variable_is_named_once(tavily, env, capsys):
    env(FOOTNOTE_RETRYS=1)
    ask(QUESTION), ask(QUESTION)
    assert capsys.readouterr().err.count("Did you mean FOOTNOTE_RETRIES?") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"question": " "}, "A question must have"),
        ({"mode": "quick"}, "fast"),
        ({"retries": -1}, "^retries is not valid"),
        ({"history": ["What crosses the strait?"]}, "role and content"),
    ],
)
def test_a_wrong_argument_raises_before_the_first_event(tavily, arguments, cause):
    with pytest.raises(FootnoteError, match=cause):
        stream(**{"question": QUESTION} | arguments)
    assert not tavily.queries


def test_history_may_be_answers_or_exchanges_or_messages(model, tavily):
    first = ask(QUESTION)
    exchange = {"question": QUESTION, "answer": first.answer}
    messages = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": first.answer},
    ]
    for history in ([first], [exchange], [first, exchange], iter(messages)):
        sent = ask("And in miles?", history=history).calls[-1].messages
        assert [each["content"] for each in sent[1:3]] == [QUESTION, "The bridge is 41 km long."]


def test_calls_share_the_cache_and_the_breakers_whatever_their_keywords(tavily):
    assert origins(ask(QUESTION)) + origins(ask(QUESTION, retries=0)) == ["primary", "cached"]
    tavily.fault = Response({}, 401)
    assert origins(ask("Tolls?")) + origins(ask("Lanes?", retries=1)) == ["unavailable"] * 2
    assert len(tavily.requests) == 2


def test_leaving_the_stream_pays_for_no_fallback_or_answer(model, add_provider):
    first, second = add_provider("tavily"), add_provider("serpapi")
    first.fault = HANG
    for event in stream(QUESTION, slow_after_s=50, search_timeout_s=60, attempt_timeout_s=60):
        if isinstance(event, Step) and event.detail:  # the query
            wait_until(lambda: first.queries)
            break
    first.close()
    wait_for_pools("TASKS")
    assert (len(first.queries), second.queries, model.writes) == (1, [], [])
