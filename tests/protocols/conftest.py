import json
import os
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
import uvicorn


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    """Keeps the caller's keys, endpoints and proxies from the client libraries."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def play(tmp_path):
    """Publishes a scenario of one conversation, runs it once and returns the run."""

    def play(target, turns, *contracts, **keys):
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        if "python" in target:
            module = target["python"].split(":")[0] + ".py"
            (root / module).write_text(Path(__file__).with_name(module).read_text())
        folder = root / ".testloop/scenarios/talk"
        folder.mkdir(parents=True)
        scenario = {
            "goal": "Answers",
            "target": target,
            "inputs": [{"id": "only", "turns": turns}],
            "contracts": contracts,
        }
        (folder / "scenario.yaml").write_text(json.dumps(scenario | keys))

        def testloop(*arguments):
            return subprocess.run(
                [os.environ["TESTLOOP_BINARY"], "--root", root, "scenario", *arguments],
                env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
                capture_output=True,
                text=True,
            )

        published = testloop("publish")
        assert published.returncode == 0, published.stdout + published.stderr
        ran = testloop("run", "--json", "--repeats", "1")
        return Run(ran)

    return play


class Run:
    def __init__(self, process):
        self.text = process.stdout + process.stderr
        self.fields = json.loads(process.stdout or "{}")
        self.green = process.returncode == 0 and self.fields["verdict"] == "green"
        # A broken contract, as opposed to a target that gave no answer.
        self.failed = process.returncode == 1 and self.fields["counts"]["failed"] == 1

    def __repr__(self):
        return self.text


@pytest.fixture(scope="session")
def serve():
    """Serves an ASGI application on a free port, and returns its address."""
    servers = []

    def serve(app):
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        servers.append((server, thread))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield serve
    for server, thread in servers:
        server.should_exit = True
        thread.join(5)
