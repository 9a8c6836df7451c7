"""OpenAI's Responses API, as Codex uses it."""

import json

USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


def history(request):
    """For each item, whether it is the model's, and its text."""
    return [
        (
            item.get("role") == "assistant" or item.get("type", "").endswith("_call"),
            text_of(item.get("content") or item.get("output") or ""),
        )
        for item in request["input"]
    ]


def item_of(turn, number):
    if turn["type"] == "text":
        content = [{"type": "output_text", "text": turn["text"]}]
        return {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    namespace, _, name = turn["name"].rpartition(".")
    call = {"call_id": f"call_{number}", "name": name}
    if namespace:
        call["namespace"] = namespace
    # This tool takes plain text, not JSON.
    if name == "apply_patch":
        return {**call, "type": "custom_tool_call", "input": turn["input"]["patch"]}
    return {**call, "type": "function_call", "arguments": json.dumps(turn["input"])}


def events(turn, request, number):
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item_of(turn, number)},
        {"type": "response.completed", "response": {**response, "usage": USAGE}},
    ]
