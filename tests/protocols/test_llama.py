"""llama.cpp's server, with a real model. Its answers are those that the makers' clients read."""

import socket
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
from makers import PROTOCOLS, ask

SERVE = Path(__file__).parents[2] / "examples/skill-small-model/serve-model"
TURNS = ["My name is Ada. Say hi.", "What is my name?"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("llama") / "log"
    # A cached prompt is computed in other batches, which can change the answer.
    command = [SERVE, str(port), "--temp", "0", "--no-cache-prompt"]
    with log.open("w") as file:
        server = subprocess.Popen(command, stdout=file, stderr=file)
    try:
        while not is_ready(port):
            assert server.poll() is None, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def is_ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_conversation_reads_as_in_the_makers_client(play, url, protocol, stream):
    messages = [{"role": "user", "content": TURNS[0]}]
    first = ask(url, protocol, False, messages)
    messages.append({"type": "message", "role": "assistant", "content": first.text})
    messages.append({"role": "user", "content": TURNS[1]})
    second = ask(url, protocol, False, messages)
    assert first.text != second.text

    limit = "max_output_tokens" if protocol == "openai-responses" else "max_tokens"
    body = {limit: 8, "stream": stream}
    target = {"url": f"{url}/v1", "protocol": protocol, "model": "small", "body": body}
    run = play(
        target,
        TURNS,
        {"type": "must", "turn": 1, "equals": first.text},
        {"type": "must", "turn": 2, "equals": second.text},
        {"type": "must_not", "contains": "SmolLM2-360M"},
    )
    assert run.green, run.text
    assert run.fields["tokens"] == first.tokens + second.tokens

    run = play(target, TURNS[:1], {"type": "must", "contains": "SmolLM2-360M"})
    assert run.failed, run.text
