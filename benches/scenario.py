"""What 1,000 single-turn inputs cost over merely starting their target 1,000 times."""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from harness import interleave, row, serve, spread

INPUTS, AT_ONCE = 1000, 4
TARGET = ["sh", "-c", "read turn; echo fine"]


def spawn_all() -> None:
    def spawn(_: int) -> None:
        assert subprocess.run(TARGET, input=b"{}\n", capture_output=True).stdout == b"fine\n"

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(spawn, range(INPUTS)))


with tempfile.TemporaryDirectory() as scratch:
    file = Path(scratch, ".testloop/scenarios/many/scenario.yaml")
    file.parent.mkdir(parents=True)
    inputs = [{"input": f"question {number}"} for number in range(INPUTS)]
    scenario = {"target": {"command": TARGET}, "concurrency": AT_ONCE, "inputs": inputs}
    file.write_text(json.dumps({**scenario, "contracts": [{"contains": "fine"}]}))
    with serve(Path(scratch)) as server:
        server.call("scenario", "published", action="publish")
        ours, bare = interleave(7, lambda: server.call("run_scenario", "green: 1000"), spawn_all)
    outcome = f"{median(ours) / median(bare):.2f} times"
    row("1,000 scenario inputs", spread(ours), f"spawning the target: {spread(bare)}", outcome)
