"""Serves one conversation with a Python callable. Each line of stdin names a file with a turn."""

from __future__ import annotations

import asyncio
import importlib
import inspect
import json
import os
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any

ALIASES = {"history": "messages", "session_id": "conversation_id"}


def find(name: str) -> Any:
    """`module:function`, `module:Class.method` or `module:variable.method`."""
    module, _, path = name.partition(":")
    found: Any = importlib.import_module(module)
    for part in path.split("."):
        found = getattr(found() if inspect.isclass(found) else found, part)
    return found() if inspect.isclass(found) else found


def call(agent: Any, turn: dict[str, Any]) -> Any:
    """Passes the turn's fields by name. A first parameter of another name gets the input."""
    by_position, by_name = [], {}
    for index, (name, parameter) in enumerate(inspect.signature(agent).parameters.items()):
        field = ALIASES.get(name, name)
        if parameter.kind is parameter.VAR_KEYWORD:
            by_name.update(
                {key: value for key, value in turn.items() if key != "input" or not index}
            )
        elif field in turn and parameter.kind is not parameter.POSITIONAL_ONLY:
            by_name[name] = turn[field]
        elif index == 0:
            by_position.append(turn if name in ("request", "turn") else turn["input"])
        elif name == "metadata":
            by_name[name] = turn
    return agent(*by_position, **by_name)


def fields_of(value: Any) -> Any:
    """The fields of a dataclass, a model or a plain object."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return getattr(value, "__dict__", None) or str(value)


def as_reply(answer: Any) -> Any:
    if isinstance(answer, tuple) and len(answer) == 2:
        return {"output": answer[0], "tool_calls": answer[1]}
    if isinstance(answer, dict):
        return answer
    if answer is None or isinstance(answer, (str, int, float, list)):
        return {"output": answer}
    if hasattr(answer, "model_dump") and not hasattr(answer, "tool_calls"):
        return answer.model_dump()
    if hasattr(answer, "output"):
        return {"output": answer.output, "tool_calls": getattr(answer, "tool_calls", None)}
    if hasattr(answer, "model_dump"):
        return answer.model_dump()
    raise TypeError(f"the agent returned a {type(answer).__name__}, which has no `output`")


async def collect(parts: Any) -> list[Any]:
    return [part async for part in parts]


def as_stream(parts: list[Any]) -> Any:
    """Text is joined. Anything else is an event, and testloop puts those together."""
    if all(isinstance(part, (str, int, float)) for part in parts):
        return {"output": "".join(map(str, parts))}
    return {"testloop_events": parts}


def main() -> None:
    # What the agent prints must not be taken for an answer, nor may it read the next turn.
    answers, turns = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0))
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:0] = [os.getcwd(), os.path.join(os.getcwd(), "src")]
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    agent = find(sys.argv[1])
    for path in turns:
        with open(path.rstrip("\n"), encoding="utf-8") as file:
            answer = call(agent, json.load(file))
        if inspect.isawaitable(answer):
            answer = loop.run_until_complete(answer)
        if isinstance(answer, AsyncIterator):
            answer = as_stream(loop.run_until_complete(collect(answer)))
        elif isinstance(answer, Iterator):
            answer = as_stream(list(answer))
        print(json.dumps(as_reply(answer), default=fields_of), file=answers, flush=True)


main()
