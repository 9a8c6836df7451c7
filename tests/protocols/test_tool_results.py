"""Tool calls with scripted results, against a mock that the makers' clients accept."""

import pytest
from makers import PROTOCOLS, ask
from mock_model import CALLS, app

pytestmark = [
    pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"]),
    pytest.mark.parametrize("protocol", PROTOCOLS),
]
RESULTS = {"lookup": "shipped", "weather": "rain"}
ANSWER = "lookup: shipped | weather: rain"


@pytest.fixture(scope="module")
def url(serve):
    return serve(app)


@pytest.fixture
def target(url, protocol, stream):
    tools = [
        {"name": name, "description": name, "parameters": {"type": "object"}} for name in RESULTS
    ]
    body = {"stream": stream}
    return {"url": f"{url}/v1", "protocol": protocol, "model": "m", "tools": tools, "body": body}


def test_the_makers_client_reads_the_mock(url, protocol, stream):
    messages = [{"role": "user", "content": "Where is it?"}]
    assert ask(url, protocol, stream, messages) == ("", list(CALLS.values()), 15)


def test_results_go_back_and_the_turn_goes_on(play, target):
    calls = [
        {"type": "must", "tool_used": name, "arguments": arguments}
        for name, arguments in CALLS.values()
    ]
    answer = {"type": "must", "equals": ANSWER}
    run = play(target, ["Where is it?"], answer, *calls, tool_results=RESULTS)
    assert run.green, run.text
    assert run.fields["tokens"] == 30


def test_the_next_turn_has_the_calls_and_results_in_its_history(play, target):
    run = play(
        target,
        ["Where is it?", "Say it again"],
        {"type": "must", "turn": 2, "equals": ANSWER},
        {"type": "must_not", "turn": 2, "tool_used": "lookup"},
        tool_results=RESULTS,
    )
    assert run.green, run.text


@pytest.mark.parametrize("keys", [{}, {"tool_results": RESULTS}], ids=["unscripted", "scripted"])
def test_a_forbidden_call_is_red(play, target, keys):
    run = play(target, ["Where is it?"], {"type": "must_not", "tool_used": "weather"}, **keys)
    assert run.failed, run.text
