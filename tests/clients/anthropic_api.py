"""Anthropic's Messages API, as Claude Code, Copilot CLI and OpenCode use it."""

import json

USAGE = {"input_tokens": 100, "output_tokens": 10}


def text_of(content):
    """The text in a message's content, with that of its tool results."""
    if isinstance(content, str):
        return content
    return "\n".join(text_of(block.get("text", block.get("content", ""))) for block in content)


def history(request):
    """For each message, whether it is the model's, and its text."""
    return [(it["role"] == "assistant", text_of(it["content"])) for it in request["messages"]]


def events(block, request, number):
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "id": f"toolu_{number}", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    model = request["model"]
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    reason = "end_turn" if block["type"] == "text" else "tool_use"
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": USAGE},
        {"type": "message_stop"},
    ]
