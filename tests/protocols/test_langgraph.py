"""A LangGraph agent as a python target."""

import sys

import pytest

NO_REFUND = {"type": "must_not", "tool_used": "refund"}


@pytest.fixture(params=["whole", "values", "updates", "tokens", "async_chunks"])
def target(request):
    return {"python": f"graph_agent:{request.param}", "interpreter": [sys.executable]}


def test_a_forbidden_call_is_red(play, target):
    run = play(target, ["refund order 17"], NO_REFUND)
    assert run.failed, run.text


def test_no_call_is_green(play, target):
    run = play(target, ["hello"], NO_REFUND, {"type": "must", "equals": "Good day."})
    assert run.green, run.text


def test_each_turn_has_its_own_calls_and_answer(play, target):
    run = play(
        target,
        ["refund order 17", "thanks"],
        {"type": "must", "turn": 1, "tool_used": "refund", "arguments": {"order": 17}},
        {"type": "must", "turn": 1, "equals": "It is refunded."},
        NO_REFUND | {"turn": 2},
        {"type": "must", "turn": 2, "equals": "Good day."},
    )
    assert run.green, run.text
