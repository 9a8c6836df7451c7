"""Asks a server through the makers' own client libraries."""

import json
from typing import NamedTuple

import anthropic
import openai

PROTOCOLS = ["openai", "openai-responses", "anthropic"]


class Reply(NamedTuple):
    text: str
    calls: list
    tokens: int


def ask(url, protocol, stream, messages, limit=8):
    if protocol == "anthropic":
        api = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0).messages
        request = {"model": "small", "messages": messages, "max_tokens": limit}
        if stream:
            with api.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = api.create(**request)
        usage = reply.usage
        return Reply(
            "".join(block.text for block in reply.content if block.type == "text"),
            [(block.name, block.input) for block in reply.content if block.type == "tool_use"],
            usage.input_tokens + (usage.cache_read_input_tokens or 0) + usage.output_tokens,
        )

    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
    if protocol == "openai-responses":
        request = {"model": "small", "input": messages, "max_output_tokens": limit}
        if stream:
            with client.responses.stream(**request) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(**request)
        text = reply.output_text
        calls = [item for item in reply.output if item.type == "function_call"]
    else:
        api = client.chat.completions
        request = {"model": "small", "messages": messages, "max_tokens": limit}
        if stream:
            with api.stream(**request, stream_options={"include_usage": True}) as events:
                reply = events.until_done().current_completion_snapshot
        else:
            reply = api.create(**request)
        message = reply.choices[0].message
        text = message.content or ""
        calls = [call.function for call in message.tool_calls or []]
    calls = [(call.name, json.loads(call.arguments)) for call in calls]
    return Reply(text, calls, reply.usage.total_tokens)
