"""Really runs each planted fault of tests/data/failures, and prints the confusion table.

Arguments narrow it to the cases whose names hold them.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import BINARY, ENVIRONMENT, REPOSITORY, TOOLS

CLASSES = ["real_defect", "flake", "test_bug", "infra", "stale_dep", "config_drift"]


def classify(case: dict[str, Any]) -> str:
    """The case's label if every red case got it, and otherwise the first other answer."""
    with tempfile.TemporaryDirectory() as scratch:
        root, state = Path(scratch, "project"), Path(scratch, "state")
        Path(scratch, "node_modules").symlink_to(TOOLS / "node/node_modules")
        for step in case["step"]:
            if step.get("reset_state"):
                shutil.rmtree(state, ignore_errors=True)
            state.mkdir(exist_ok=True)
            for path in (root / name for name in step.get("delete", [])):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            for name, content in step.get("files", {}).items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(content)
            environment = {**ENVIRONMENT, "CASE_STATE": str(state), "GOPROXY": "off"}
            environment |= {"CARGO_NET_OFFLINE": "true", **step.get("env", {})}
            test = [BINARY, "test", "--timeout-seconds", "60"]
            subprocess.run(test, cwd=root, env=environment, capture_output=True)
        reply = subprocess.run([BINARY, "classify", "--json"], cwd=root, capture_output=True).stdout
    answers = [found["class"] for found in json.loads(reply).get("cases", [])] or ["none"]
    answer = str(next((other for other in answers if other != case["class"]), case["class"]))
    if answer != case["class"]:
        print(f"{case['name']}: {case['class']}, read as {answer}", file=sys.stderr, flush=True)
        print(json.dumps(json.loads(reply).get("cases", [])[:2]), file=sys.stderr, flush=True)
    return answer


files = sorted((REPOSITORY / "tests/data/failures").glob("*.toml"))
cases = [case for file in files for case in tomllib.loads(file.read_text())["case"]]
cases = [case for case in cases if any(part in case["name"] for part in sys.argv[1:] or [""])]
with ThreadPoolExecutor(3) as pool:
    table = Counter(zip([case["class"] for case in cases], pool.map(classify, cases), strict=True))
print(f"\n| Label | {' | '.join([*CLASSES, 'none'])} |")
for label in CLASSES:
    print(f"| {label} | {' | '.join(str(table[label, read]) for read in [*CLASSES, 'none'])} |")
print(f"Right: {sum(table[label, label] for label in CLASSES)} of {len(cases)}")
