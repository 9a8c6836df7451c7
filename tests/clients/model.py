"""A stand-in for a model on loopback, which plays a fixed list of turns over any of three APIs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic_api
import gemini_api
import openai_api

# By how the path of a request ends.
APIS = {"/messages": anthropic_api, "/responses": openai_api, ":streamGenerateContent": gemini_api}


def say(text):
    return {"type": "text", "text": text}


def use(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


class Model:
    def __init__(self, turns, url):
        self.turns, self.url = turns, url
        self.requests, self.history = [], []

    def answer(self, api, request):
        """A conversation's own length picks its turn, so several can go on at once."""
        if not request.get("tools"):
            return api.events(say("A side request, such as for a title."), request, 0)
        self.requests.append(request)
        self.history = history = api.history(request)
        taken = sum(is_mine for is_mine, _ in history)
        turn = self.turns[taken] if taken < len(self.turns) else say("I have no turn left.")
        return api.events(turn, request, len(self.requests))

    def heard(self):
        """What the client sent before the first turn of the last conversation, and after each."""
        texts = [""]
        for is_mine, text in self.history:
            if is_mine:
                texts.append("")
            else:
                texts[-1] += text
        return texts


def frame(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        if api:
            events = self.server.model.answer(api, request)
            self.reply("text/event-stream", "".join(map(frame, events)))
        elif path == "/v1/messages/count_tokens":
            self.reply("application/json", '{"input_tokens": 100}')
        else:
            self.send_error(404)

    def reply(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def scripted_model(sandbox, turns):
    """Yields the model. Claude Code reaches it from the sandbox; other clients need its `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.model = Model(turns, f"http://127.0.0.1:{server.server_port}")
        sandbox.env["ANTHROPIC_BASE_URL"] = server.model.url
        sandbox.env["ANTHROPIC_API_KEY"] = "dummy"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.model
        finally:
            server.shutdown()
