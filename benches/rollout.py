"""60 oracle trials, four at a time, beside real Harbor. Both use bubblewrap."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import BINARY, ENVIRONMENT, REPOSITORY, TOOLS, row, run, spread

TASKS = ["binary", "count", "reverse", "sort", "sum", "upper"]
ATTEMPTS = 10
HARBOR_VARIABLES = {
    "HARBOR_TELEMETRY": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "PYTHONPATH": str(REPOSITORY / "tests/harbor"),
}


def command_of(pid: int) -> bytes:
    return Path(f"/proc/{pid}/cmdline").read_bytes()


def tree_mebibytes(pid: int, is_top: bool = False) -> float:
    """The proportional set size of a process and its descendants: shared pages count once."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for task in tasks for child in task.read_text().split()]
        # Until it starts its own program, a child of vfork shows its parent's memory again.
        children = [it for it in children if not is_top or command_of(it) != command_of(pid)]
        return int(rollup[rollup.index("Pss:") + 1]) / 1024 + sum(map(tree_mebibytes, children))
    except (OSError, ValueError):
        return 0


def measure(command: list[str], cwd: Path, watch_memory: bool) -> tuple[float, float]:
    """Milliseconds, and peak MiB. Watching takes time, so the two come from different runs."""
    start, peak = time.perf_counter(), 0.0
    with open(cwd / "output", "w") as output:
        environment = {**ENVIRONMENT, **HARBOR_VARIABLES}
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=output)
        while watch_memory and process.poll() is None:
            peak = max(peak, tree_mebibytes(process.pid, is_top=True))
        assert process.wait() == 0
    return (time.perf_counter() - start) * 1000, peak


def ours(root: Path, watch_memory: bool) -> tuple[float, float]:
    config = json.loads((root / "skillopt.config.json").read_text())
    config |= {"splits": {"selection": TASKS}, "selectionSamples": ATTEMPTS}
    (root / "skillopt.config.json").write_text(json.dumps(config))
    run([BINARY, "optimize", "init"], root)
    figures = measure([BINARY, "optimize", "rollout", "selection", "--json"], root, watch_memory)
    result = json.loads((root / "output").read_text())
    assert (result["hard"], result["trials_run"], result["isolated"]) == (1, 60, True), result
    return figures


def harbor(root: Path, watch_memory: bool) -> tuple[float, float]:
    job = {
        "n_attempts": ATTEMPTS,
        "n_concurrent_trials": 4,
        "quiet": True,
        "environment": {"import_path": "without_docker:Bubblewrap"},
        "agents": [{"name": "oracle"}],
        "tasks": [{"path": str(root / "tasks" / task)} for task in TASKS],
    }
    (root / "job.json").write_text(json.dumps(job))
    command = [str(TOOLS / "harbor/bin/harbor"), "run", "--config", "job.json"]
    figures = measure(command, root, watch_memory)
    rewards = [path.read_text().strip() for path in root.glob("jobs/*/*/verifier/reward.txt")]
    assert rewards == ["1"] * 60, rewards
    return figures


times: list[list[float]] = [[], []]
memory = [0.0, 0.0]
for round_number in range(6):
    for side, trials in enumerate([ours, harbor]):
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(REPOSITORY / "examples/skill-smoke", os.path.join(scratch, "x"))
            elapsed, peak = trials(Path(copy), round_number == 0)
        if round_number == 0:
            memory[side] = peak
        else:
            times[side].append(elapsed)
faster = f"{median(times[1]) / median(times[0]):.1f} times faster"
row("60 oracle trials", spread(times[0]), f"Harbor: {spread(times[1])}", faster)
share = f"1/{memory[1] / memory[0]:.1f}"
row("Their peak memory", f"{memory[0]:.1f} MiB", f"Harbor: {memory[1]:.1f} MiB", share)
