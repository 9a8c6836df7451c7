"""The Gemini API, as Gemini CLI uses it."""

USAGE = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}


def text_of(part):
    if "functionResponse" in part:
        return "\n".join(map(str, part["functionResponse"]["response"].values()))
    return part.get("text", "")


def history(request):
    """For each message, whether it is the model's, and its text."""
    return [
        (it["role"] == "model", "\n".join(map(text_of, it["parts"]))) for it in request["contents"]
    ]


def events(turn, request, number):
    if turn["type"] == "text":
        part = {"text": turn["text"]}
    else:
        part = {"functionCall": {"name": turn["name"], "args": turn["input"]}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": USAGE}]
