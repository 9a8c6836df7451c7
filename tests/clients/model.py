"""A stand-in for the Messages API on loopback, which plays a fixed list of turns."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"input_tokens": 100, "output_tokens": 10}


def say(text):
    return {"type": "text", "text": text}


def use(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def text_of(content):
    """The text in a message's content, with that of its tool results."""
    if isinstance(content, str):
        return content
    return "\n".join(text_of(block.get("text", block.get("content", ""))) for block in content)


class Model:
    def __init__(self, turns):
        self.turns = turns
        self.requests = []

    def answer(self, request):
        """A conversation's own length picks its turn, so several can go on at once."""
        if not request.get("tools"):
            return say("A side request of the client's, such as for a title.")
        self.requests.append(request)
        taken = sum(message["role"] == "assistant" for message in request["messages"])
        turn = self.turns[taken] if taken < len(self.turns) else say("I have no turn left.")
        return {**turn, "id": f"toolu_{taken}"} if turn["type"] == "tool_use" else turn

    def heard(self):
        """What the client sent before the first turn of the last conversation, and after each."""
        texts = [""]
        for message in self.requests[-1]["messages"]:
            if message["role"] == "assistant":
                texts.append("")
            else:
                texts[-1] += text_of(message["content"])
        return texts


def events(block, model, number):
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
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


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, model = self.path.partition("?")[0], self.server.model
        if path == "/v1/messages/count_tokens":
            self.reply("application/json", '{"input_tokens": 100}')
        elif path == "/v1/messages":
            stream = events(model.answer(request), request["model"], len(model.requests))
            frames = (f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in stream)
            self.reply("text/event-stream", "".join(frames))
        else:
            self.send_error(404)

    def reply(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def scripted_model(sandbox, turns):
    """Yields the model that Claude Code reaches from the sandbox."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model = Model(turns)
        sandbox.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
        sandbox.env["ANTHROPIC_API_KEY"] = "dummy"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.model
        finally:
            server.shutdown()
