"""1,000 inputs with one `contains` check each, beside promptfoo, on one loopback target."""

import json
import platform
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from harness import BINARY, SEARCH_PATH, TOOLS, mebibytes, row, run, spread

INPUTS, AT_ONCE, ROUNDS = 1000, 4, 3
QUESTIONS = [f"question {number}" for number in range(INPUTS)]
VERSION, SQLITE_VERSION = "0.126.0", "0.5.29"
PROMPTFOO = TOOLS / "promptfoo"
CHOICE = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "fine"}}
ANSWER = json.dumps({"choices": [CHOICE]}).encode()
asked: list[str] = []


class Target(BaseHTTPRequestHandler):
    """A chat completions endpoint that answers at once."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked.append(request["messages"][-1]["content"])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(ANSWER)))
        self.end_headers()
        self.wfile.write(ANSWER)

    def log_message(self, format: str, *args: object) -> None:
        pass


def install() -> None:
    manifest = PROMPTFOO / "node_modules/promptfoo/package.json"
    if manifest.exists() and json.loads(manifest.read_text())["version"] == VERSION:
        return
    PROMPTFOO.mkdir(parents=True, exist_ok=True)
    # Of its optional packages, a run needs only the build of SQLite for this processor.
    processor = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    packages = [f"promptfoo@{VERSION}", f"@libsql/linux-{processor}-gnu@{SQLITE_VERSION}"]
    options = ["--omit=optional", "--ignore-scripts", "--save-exact", "--no-audit", "--no-fund"]
    run(["npm", "install", "--prefix", str(PROMPTFOO), *options, *packages], PROMPTFOO)


def measure(
    command: list[str], root: Path, watch_memory: bool, **variables: str
) -> tuple[float, float]:
    """Milliseconds, and peak MiB. Watching takes time, so the two come from different runs."""
    asked.clear()
    # Nothing else is inherited, so that neither side finds a key or a setting of the user's.
    # The pinned Node comes first, since promptfoo refuses an older one.
    environment = {"PATH": f"{TOOLS}/programs/bin:{SEARCH_PATH}", "HOME": str(root), **variables}
    start, peak = time.perf_counter(), 0.0
    with open(root / "output", "w") as output:
        process = subprocess.Popen(command, cwd=root, env=environment, stdout=output)
        while watch_memory and process.poll() is None:
            # A process that has just ended has no figure.
            with suppress(IndexError):
                peak = mebibytes(process.pid, "VmHWM")
            time.sleep(0.001)
        assert process.wait() == 0, (root / "output").read_text()
    elapsed = (time.perf_counter() - start) * 1000
    assert sorted(asked) == sorted(QUESTIONS), len(asked)
    return elapsed, peak


def ours(root: Path, url: str, watch_memory: bool) -> tuple[float, float]:
    scenario = {
        "target": {"url": f"{url}/v1", "protocol": "openai", "model": "bench"},
        "concurrency": AT_ONCE,
        "inputs": [{"input": question} for question in QUESTIONS],
        "contracts": [{"contains": "fine"}],
    }
    file = root / ".testloop/scenarios/many/scenario.yaml"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(scenario))
    run([BINARY, "scenario", "publish"], root)
    figures = measure([BINARY, "scenario", "run"], root, watch_memory)
    output = (root / "output").read_text()
    assert f"green: {INPUTS}" in output, output
    return figures


def promptfoo(root: Path, url: str, watch_memory: bool) -> tuple[float, float]:
    provider = {"apiBaseUrl": f"{url}/v1", "apiKey": "unused"}
    config = {
        "prompts": ["{{question}}"],
        "providers": [{"id": "openai:chat:bench", "config": provider}],
        "tests": [{"vars": {"question": question}} for question in QUESTIONS],
        "defaultTest": {"assert": [{"type": "contains", "value": "fine"}]},
    }
    (root / "promptfooconfig.json").write_text(json.dumps(config))
    switches = ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"]
    variables = {f"PROMPTFOO_DISABLE_{switch}": "1" for switch in switches}
    # It reports that telemetry is off. As its proxy, the target refuses to pass that on.
    variables |= {"HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
    variables |= {"PROMPTFOO_CONFIG_DIR": str(root / "config")}
    command = [str(PROMPTFOO / "node_modules/.bin/promptfoo"), "eval", "-j", str(AT_ONCE)]
    command += ["--no-cache", "--no-share", "--no-table", "--no-progress-bar"]
    figures = measure(command, root, watch_memory, **variables)
    output = (root / "output").read_text()
    assert f"{INPUTS:,} passed" in output, output
    return figures


install()
times: list[list[float]] = [[], []]
memory = [0.0, 0.0]
with ThreadingHTTPServer(("127.0.0.1", 0), Target) as target:
    threading.Thread(target=target.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{target.server_port}"
    for round_number in range(ROUNDS + 1):
        for side, inputs in enumerate([ours, promptfoo]):
            with tempfile.TemporaryDirectory() as scratch:
                elapsed, peak = inputs(Path(scratch), address, round_number == 0)
            if round_number == 0:
                memory[side] = peak
            else:
                times[side].append(elapsed)
    target.shutdown()
faster = f"{median(times[1]) / median(times[0]):.1f} times faster"
row("1,000 inputs over HTTP", spread(times[0]), f"promptfoo: {spread(times[1])}", faster)
share = f"1/{memory[1] / memory[0]:.1f}"
row("Their peak memory", f"{memory[0]:.1f} MiB", f"promptfoo: {memory[1]:.1f} MiB", share)
