"""A model that calls two tools at once, then repeats their results, in each of three protocols.

As the real services do, it refuses a result that answers no call in the request's own history.
"""

import json

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

CALLS = {"call_1": ("lookup", {"order": 17}), "call_2": ("weather", {"city": "Zürich"})}


def answer(made, results):
    """The text to answer with, or None while the calls are still to be made."""
    if not made and not results:
        return None
    if made != CALLS or results.keys() != CALLS.keys():
        raise ValueError(f"the calls {made} do not fit the results {results}")
    return " | ".join(f"{CALLS[id][0]}: {results[id]}" for id in CALLS)


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(body):
    assert all(tool["function"]["parameters"] for tool in body.get("tools", []))
    text = answer(
        {
            call["id"]: (call["function"]["name"], json.loads(call["function"]["arguments"]))
            for message in body["messages"]
            for call in message.get("tool_calls") or []
        },
        {m["tool_call_id"]: m["content"] for m in body["messages"] if m["role"] == "tool"},
    )
    message = {"role": "assistant", "content": text}
    deltas = [{"role": "assistant"}]
    if text:
        deltas += [{"content": half} for half in halves(text)]
    else:
        message["tool_calls"] = []
        for index, (id, (name, arguments)) in enumerate(CALLS.items()):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": id, "type": "function", "function": function}
            message["tool_calls"].append(call)
            pieces = [call | {"function": function | {"arguments": ""}}]
            pieces += [{"function": {"arguments": half}} for half in halves(function["arguments"])]
            deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
    end = {"index": 0, "finish_reason": "stop" if text else "tool_calls"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    head = {"id": "chat_1", "object": "chat.completion", "created": 1, "model": "small"}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(chunk | {"choices": [end | {"delta": {}}]})
    if body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    return head | {"choices": [end | {"message": message}], "usage": usage}, events


def responses(body):
    assert all(tool["type"] == "function" and tool["parameters"] for tool in body.get("tools", []))
    sent = body["input"]
    text = answer(
        {i["call_id"]: (i["name"], json.loads(i["arguments"])) for i in sent if "arguments" in i},
        {i["call_id"]: i["output"] for i in sent if i.get("type") == "function_call_output"},
    )
    if text:
        part = {"type": "output_text", "text": text, "annotations": []}
        items = [{"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}]
    else:
        items = [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
            | {"arguments": json.dumps(arguments)}
            for id, (name, arguments) in CALLS.items()
        ]
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "small", "error": None}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events = []

    def emit(kind, **fields):
        events.append({"type": f"response.{kind}", "sequence_number": len(events), **fields})

    emit("created", response=head | {"status": "in_progress", "output": []})
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if text else {"arguments": ""}
        emit("output_item.added", output_index=index, item=item | empty)
        if text:
            emit("content_part.added", **at, content_index=0, part=part | {"text": ""})
            for half in halves(text):
                emit("output_text.delta", **at, content_index=0, delta=half, logprobs=[])
            emit("output_text.done", **at, content_index=0, text=text, logprobs=[])
        else:
            for half in halves(item["arguments"]):
                emit("function_call_arguments.delta", **at, delta=half)
            emit("function_call_arguments.done", **at, arguments=item["arguments"])
        emit("output_item.done", output_index=index, item=item)
    emit("completed", response=whole)
    return whole, events


def messages(body):
    assert body["max_tokens"] and all(tool["input_schema"] for tool in body.get("tools", []))
    sent = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
    text = answer(
        {b["id"]: (b["name"], b["input"]) for b in sent if b["type"] == "tool_use"},
        {b["tool_use_id"]: b["content"] for b in sent if b["type"] == "tool_result"},
    )
    blocks = [
        {"type": "tool_use", "id": id, "name": name, "input": arguments}
        for id, (name, arguments) in CALLS.items()
    ]
    if text:
        blocks = [{"type": "text", "text": text}]
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "small"}
    end = {"stop_reason": "end_turn" if text else "tool_use", "stop_sequence": None}
    start = head | {"content": [], "usage": {"input_tokens": 10, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        empty = block | ({"text": ""} if text else {"input": {}})
        kind, field = ("text_delta", "text") if text else ("input_json_delta", "partial_json")
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        for half in halves(text or json.dumps(block["input"])):
            delta = {"type": kind, field: half}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": 5}})
    events.append({"type": "message_stop"})
    usage = {"input_tokens": 10, "output_tokens": 5}
    return head | end | {"content": blocks, "usage": usage}, events


def route(path, reply):
    async def endpoint(request):
        body = await request.json()
        try:
            whole, events = reply(body)
        except (AssertionError, KeyError, ValueError) as error:
            return JSONResponse({"error": {"message": f"{error!r} in {body}"}}, 400)
        if not body.get("stream"):
            return JSONResponse(whole)
        if reply is chat:
            lines = [f"data: {json.dumps(event)}\n\n" for event in events] + ["data: [DONE]\n\n"]
        else:
            lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
        return Response("".join(lines), media_type="text/event-stream")

    return Route(f"/v1/{path}", endpoint, methods=["POST"])


app = Starlette(
    routes=[
        route("chat/completions", chat),
        route("responses", responses),
        route("messages", messages),
    ]
)
