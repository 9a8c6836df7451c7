"""How often a whole optimization ends in `ship`, with a true gain and with none.

Each run has 20 evals, `minGain` 0.2 and one edit. The agent is a stand-in on loopback, which passes
by a seeded draw: half of the time with the seed, and at the given rate with the edit.

Usage: min_gain.py [RUNS]
"""

import json
import random
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import mean

from harness import serve

TASKS = 20
SEED_RATE = 0.5


class StandIn(BaseHTTPRequestHandler):
    """The last word of its instructions is its pass rate."""

    draws = random.Random(1)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        rate = float(request["messages"][0]["content"].split()[-1])
        answer = "right" if self.draws.random() < rate else "wrong"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": answer}}]}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def optimize(root: Path, url: str, rate: float) -> tuple[bool, bool, int]:
    """Whether the edit was kept, whether it shipped, and the trials spent."""
    skill = root / "skill/SKILL.md"
    skill.parent.mkdir()
    skill.write_text(f"Pass at {SEED_RATE}\n")
    evals = [{"prompt": f"Task {n}", "contracts": [{"equals": "right"}]} for n in range(TASKS)]
    (root / "evals.json").write_text(json.dumps({"evals": evals}))
    config = {
        "name": "gain",
        "skillUnderTest": "skill",
        "evals": "evals.json",
        "minGain": 0.2,
        "model": {"provider": "openai", "name": "stand-in", "base_url": url},
        "rollout": {"agent": "chat"},
    }
    (root / "skillopt.config.json").write_text(json.dumps(config))
    with serve(root) as server:
        server.call("init_optimization", "12 train, 4 selection, 4 test")
        server.fields("run_rollout", "baseline", split="selection")
        server.call("log_step", "baseline")
        skill.write_text(f"Now pass at {rate}\n")
        server.fields("run_rollout", "log_step", split="selection")
        step = server.call("log_step", "step 2", format="json")
        result = server.fields("finalize_optimization", "on test")
        status = server.call("project_status", "", format="json")
    trials = status["optimizations"][0]["trials"]
    return step["action"] != "reject", result["recommendation"] == "ship", trials


def main(runs: int) -> None:
    model = HTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{model.server_port}"
    print("| Pass rate | Runs | Kept | Shipped | Trials: mean (least to most) |")
    for rate in (0.7, SEED_RATE):
        outcomes = []
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                outcomes.append(optimize(Path(folder), url, rate))
        kept, shipped, trials = zip(*outcomes, strict=True)
        spent = f"{mean(trials):.0f} ({min(trials)} to {max(trials)})"
        change = f"{SEED_RATE:.0%} to {rate:.0%}"
        print(f"| {change} | {runs} | {sum(kept)} | {sum(shipped)} | {spent} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
