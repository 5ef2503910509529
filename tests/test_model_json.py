"""Reading the JSON in a model's reply, as the judge, the planner and the verifier do."""

import pytest

from services import ask
from services.answering.steps.planning import parse_plan
from services.answering.steps.verifying import verify
from services.common.errors import FootnoteError
from services.llm.messages import find_json
from services.runtime.current import current_runtime


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        (
            '{"reason": "回答中的"四公里"与参考答案一致。", "correct": true,}',
            {"reason": '回答中的"四公里"与参考答案一致。', "correct": True},
        ),
        (
            '```json\n{"queries": ["who wrote "Hamlet" first", "b",],}\n```\nOr {"queries": ["c"]}',
            {"queries": ['who wrote "Hamlet" first', "b"]},
        ),
        ("Here it is: {'correct': False}", {"correct": False}),
        ('{"reason": "a } and\\ud83d"} {"reason": "b"}', {"reason": "a } and?"}),
        ('{"reason": "two\nlines"}', {"reason": "two\nlines"}),
        ("No JSON {at all}", {}),
        ('{"a":' + "[" * 5000 + "}", {}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_slip_in_the_json_is_repaired(reply, fields):
    assert find_json(reply) == fields


def test_a_plan_that_was_cut_off_anywhere_gives_no_query():
    reply = '{"search": true, "queries": ["python f-string {name} format", "红楼梦 作者"]}'
    assert parse_plan(find_json(reply)).queries == ("python f-string {name} format", "红楼梦 作者")
    assert [end for end in range(len(reply)) if parse_plan(find_json(reply[:end]))] == []


@pytest.mark.parametrize("second", ['{"claim": 1, "verdict": "not_supported",}', "Hmm."])
def test_the_verifier_is_asked_once_more_and_then_its_failure_is_reported(model, tavily, second):
    answer, ctx = ask("How long is the bridge?"), current_runtime().context("cli")
    model.reply, before = ["Let me see.", second], len(model.bodies)
    if second == "Hmm.":
        with pytest.raises(FootnoteError, match="held no verdicts"):
            verify(answer, ctx)
    else:
        assert [each.verdict for each in verify(answer, ctx)] == ["not_supported"]
    first, again = (body["messages"] for body in model.bodies[before:])
    assert first != again
