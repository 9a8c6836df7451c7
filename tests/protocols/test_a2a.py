"""The A2A SDK's own server, with and without its support for version 0.3."""

from collections import defaultdict

import pytest
from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard
from starlette.applications import Starlette


class Recaller(AgentExecutor):
    """Repeats all that it heard in a context. The input's first word picks the kind of reply."""

    def __init__(self):
        self.heard = defaultdict(list)

    async def execute(self, context, event_queue):
        kind, word = context.get_user_input().split()
        self.heard[context.context_id].append(word)
        text = "heard " + " ".join(self.heard[context.context_id])
        if kind == "crash":
            raise RuntimeError(text)
        if kind == "message":
            await event_queue.enqueue_event(new_text_message(text, context_id=context.context_id))
            return
        if context.current_task:
            text += " in the same task"
        else:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work(task.new_agent_message([new_text_part("thinking")]))
        if kind == "ask":
            await task.requires_input(task.new_agent_message([new_text_part(text)]))
            return
        await task.add_artifact([new_text_part(text)])
        await {"task": task.complete, "fail": task.failed, "reject": task.reject}[kind]()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


@pytest.fixture(scope="module", params=[False, True], ids=["1.0", "1.0-and-0.3"])
def target(request, serve):
    card = AgentCard(name="recaller", capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Recaller(), InMemoryTaskStore(), card)
    routes = create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=request.param)
    return {"url": serve(Starlette(routes=routes)) + "/rpc", "protocol": "a2a"}


@pytest.mark.parametrize("kind", ["message", "task"])
def test_the_context_is_kept_between_turns(play, target, kind):
    run = play(
        target,
        [f"{kind} plum", f"{kind} pear"],
        {"type": "must", "turn": 1, "equals": "heard plum"},
        {"type": "must", "equals": "heard plum pear"},
    )
    assert run.green, run.text


def test_a_task_that_asks_for_input_gets_the_next_turn(play, target):
    run = play(
        target,
        ["ask plum", "task pear", "task fig"],
        {"type": "must", "turn": 1, "equals": "heard plum"},
        {"type": "must", "turn": 2, "equals": "heard plum pear in the same task"},
        {"type": "must", "turn": 3, "equals": "heard plum pear fig"},
    )
    assert run.green, run.text


def test_the_history_of_a_task_is_not_its_answer(play, target):
    run = play(target, ["task plum"], {"type": "must", "regex": "task plum|thinking"})
    assert run.failed, run.text


@pytest.mark.parametrize(
    ("kind", "reason"), [("fail", "failed"), ("reject", "rejected"), ("crash", "heard plum")]
)
def test_a_task_that_ends_badly_is_not_green(play, target, kind, reason):
    run = play(target, [f"{kind} plum"], {"type": "must", "contains": "heard"})
    assert not run.green, run.text
    assert reason in run.text.lower().replace('"failed":', "")


def test_a_contract_about_tools_is_unscored(play, target):
    run = play(target, ["task plum"], {"type": "must_not", "tool_used": "refund"})
    assert run.fields["verdict"] == "error", run.text
    assert run.fields["counts"]["unscored"] == 1
