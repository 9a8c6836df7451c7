"""Builds the project that a replay case describes, and prints what testloop decides there.

`base` holds the files of a commit, `files` those written after it, and `arguments` the command.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

BINARY = Path(__file__).parents[1] / "target/debug/testloop"
AUTHOR = "-c user.name=t -c user.email=t@example.com"
COMMIT = f"git init -qb main && git add -A && git {AUTHOR} commit -qm base"

case = json.load(sys.stdin)
with tempfile.TemporaryDirectory() as root:
    for part in ("base", "files"):
        for name, content in case.get(part, {}).items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(content)
        if part == "base" and part in case:
            subprocess.run(["sh", "-c", COMMIT], cwd=root, check=True)
    subprocess.run([BINARY, *case["arguments"], "--json"], cwd=root)
